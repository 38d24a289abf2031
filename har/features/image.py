"""The 999 colour and texture features per frame of Diete et al. (2017), "Recognizing Grabbing Actions"."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from har.io.video import Video
from har.recording import Stream

SIZE = (90, 160)  # Height and width to which every frame is scaled.
CELLS, BINS, LEVELS = 5, 9, 256
NAMES = (
    *(f"{channel}_{part}" for channel in "hsv" for part in (*range(LEVELS), "mean", "std")),
    *(f"hog_{row}_{column}_{angle}" for row in range(CELLS) for column in range(CELLS) for angle in range(BINS)),
)


def image_features(
    source: Path | Video, rate: float, start: float = 0.0, drift: float = 0.0, frames: int | None = None
) -> Stream:
    """A prepared (frames, 999) stream of kind `features`, NaN where there is no picture.

    The arguments place the video on the recording's clock exactly as those of `har.io.proxy.make_proxy` do.
    """
    video = source if isinstance(source, Video) else Video.open(source)
    shown = video.shown(rate, start, drift, frames)
    rows = np.flatnonzero(shown >= 0)
    values = np.full((len(shown), len(NAMES)), np.nan, np.float32)
    pictures = tqdm(video.pictures(shown[rows], SIZE), video.path.name, len(rows), leave=False, disable=None, delay=2)
    for row, picture in zip(rows, pictures, strict=True):
        values[row] = frame_features(picture)
    return Stream(values, NAMES, ("1",) * len(NAMES), rate, "features")


def frame_features(picture: np.ndarray) -> np.ndarray:
    """The features of one RGB uint8 picture of `SIZE`, in the order of `NAMES`."""
    return np.concatenate([_colour(picture), _texture(picture)], axis=None)


def _colour(picture: np.ndarray) -> np.ndarray:
    """(3, 258): for hue, saturation and value, the share of pixels at each level, then their mean and deviation."""
    hsv = cv2.cvtColor(picture, cv2.COLOR_RGB2HSV_FULL)
    counts = [cv2.calcHist([hsv], [channel], None, [LEVELS], [0, LEVELS]).ravel() for channel in range(3)]
    return np.hstack([np.array(counts) / (SIZE[0] * SIZE[1]), *cv2.meanStdDev(hsv)])


def _texture(picture: np.ndarray) -> np.ndarray:
    """(25, 9): each cell's histogram of unsigned gradient directions, normalised by itself with L2-Hys."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    # The mirrored border gives no gradient across the picture's edge.
    across, down = (cv2.Sobel(grey, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1)))
    bins = _direction_bins().take((down * 511 + across + 511 * 255 + 255).astype(np.intp))
    sums = np.bincount((_cell_starts() + bins).ravel(), cv2.magnitude(across, down).ravel(), CELLS * CELLS * BINS)
    return _unit_length(np.minimum(_unit_length(sums.reshape(-1, BINS) * CELLS**2 / grey.size), 0.2))


def _unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.square(rows).sum(axis=1, keepdims=True) + 1e-10)


@cache
def _direction_bins() -> np.ndarray:
    """The bin of every gradient that 8-bit pixels can have: a look-up is faster than an arctangent per pixel."""
    down, across = np.mgrid[-255:256, -255:256]
    return (np.degrees(np.arctan2(down, across)) % 180 // (180 / BINS)).astype(np.uint8).ravel()


@cache
def _cell_starts() -> np.ndarray:
    rows, columns = np.indices(SIZE)
    return (rows * CELLS // SIZE[0] * CELLS + columns * CELLS // SIZE[1]) * BINS
