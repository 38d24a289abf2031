"""What a camera on the head sees of a shelf and of the wearer's arms, as a small H.264 video.

The shelf and its wall are the plane x = 0, so each picture of them is one exact perspective warp.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from har.simulation.skeleton import Skeleton

RATE = 24
WIDTH, HEIGHT, FOCAL = 128, 72, 80
# From the head's axes (forwards, left, up) to pixels times depth.
LENS = np.array([[WIDTH / 2, -FOCAL, 0], [HEIGHT / 2, 0, -FOCAL], [1, 0, 0]])
EYE = (0.1, 0.0, 0.03)  # Metres from the base of the head.
NEAREST = 0.08
# The wall's picture has a pixel per centimetre, and its top left corner at this y and z.
WALL_SIZE, WALL_LEFT, WALL_TOP = (600, 800), 4.0, 3.5
SHELVES = (0.65, 0.95, 1.25, 1.55)  # Metres above the floor.
# Everyone wears the same work clothes. The phone's screen is lit.
SLEEVE, GLOVE, PHONE = (240, 120, 20), (60, 190, 90), (150, 240, 250)


@dataclass(frozen=True)
class Camera:
    """(frames, 3) places of the lens, and (frames, 3, 3) matrices from directions in the room to pixels times depth."""

    places: np.ndarray
    matrices: np.ndarray

    @classmethod
    def worn(cls, body: Skeleton) -> "Camera":
        return cls(body.position("head", EYE), LENS @ body.orientation("head").transpose(0, 2, 1))

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pixels (frames, 2) and depths (frames,) of points (frames, 3). Points behind the lens land far outside."""
        seen = np.einsum("fij,fj->fi", self.matrices, points - self.places)
        centre, depth = np.array([WIDTH, HEIGHT]) / 2, np.maximum(seen[:, 2], NEAREST)
        return centre + (seen[:, :2] - centre * seen[:, 2:]) / depth[:, None], depth

    def sees(self, points: np.ndarray) -> np.ndarray:
        pixels, depth = self.project(points)
        return ((pixels >= 0) & (pixels < (WIDTH, HEIGHT))).all(axis=1) & (depth > NEAREST)


def shelf(rng: np.random.Generator, boxes: bool) -> np.ndarray:
    """The wall's picture: a floor, and a long shelf with a code on each box or open compartment."""
    blotches = cv2.resize(rng.normal(0, 9, (30, 40)), WALL_SIZE[::-1], interpolation=cv2.INTER_CUBIC)
    wall = np.clip(blotches[..., None] + np.array([196, 198, 192]), 0, 255).astype(np.uint8)
    wall[round(100 * WALL_TOP) :] //= 2
    colours = [(40, 80, 170), (170, 45, 45), (205, 170, 50)] if boxes else [(150, 115, 75), (110, 125, 105)]
    for level in SHELVES:
        board = round(100 * (WALL_TOP - level))
        wall[board - 27 : board, 220:580], wall[board : board + 3, 220:580] = (75, 75, 80), (225, 225, 230)
        for left in range(224, 570, 36):
            height, width = (20, 29) if boxes else rng.integers(10, [24, 28])
            wall[board - height : board, left : left + width] = colours[rng.integers(len(colours))]
            wall[board - 9 : board - 1, left + 2 : left + 10] = (
                255 * np.kron(rng.integers(2, size=(4, 4)), np.ones((2, 2)))[..., None]
            )
    return cv2.GaussianBlur(wall, (0, 0), 0.8)


def film(body: Skeleton, phones: Mapping[str, np.ndarray], wall: np.ndarray, frames: range) -> Iterator[np.ndarray]:
    """RGB pictures at the body's `frames`. `phones` tells for each side, `L` and `R`, when that hand holds one."""
    camera = Camera.worn(body)
    corner = np.array([0, WALL_LEFT, WALL_TOP]) - camera.places
    warps = camera.matrices @ np.stack(np.broadcast_arrays((0, -0.01, 0), (0, 0, -0.01), corner), axis=2)
    strokes = []
    for side, holding in phones.items():
        elbow, wrist, tip = (body.position(f"{side}_{name}") for name in ("elbow", "wrist", "wrist_end"))
        strokes += [_stroke(camera, elbow, wrist, 0.08, SLEEVE), _stroke(camera, wrist, tip, 0.09, GLOVE)]
        strokes.append(_stroke(camera, tip, tip + np.array([0.03, 0, 0.07]), 0.09 * holding, PHONE))
    for frame in frames:
        picture = cv2.warpPerspective(wall, warps[frame], (WIDTH, HEIGHT), borderMode=cv2.BORDER_WRAP)
        for lines, colour in strokes:
            x0, y0, x1, y1, thickness = lines[frame].tolist()
            if thickness:
                cv2.line(picture, (x0, y0), (x1, y1), colour, thickness)
        yield picture


def write_video(path: Path, pictures: Iterator[np.ndarray]) -> None:
    with av.open(str(path.resolve()), "w", format="mp4") as container:
        stream = container.add_stream("libx264", RATE, {"crf": "24", "preset": "ultrafast", "threads": "1"})
        stream.width, stream.height = WIDTH, HEIGHT
        for picture in pictures:
            planes = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420).astype(np.uint8, copy=False)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())


def _stroke(
    camera: Camera, start: np.ndarray, end: np.ndarray, width: float | np.ndarray, colour: tuple[int, ...]
) -> tuple[np.ndarray, tuple[int, ...]]:
    """(frames, 5) ends and thickness in pixels of a line `width` metres wide, and its colour."""
    (first, _), (last, depth) = camera.project(start), camera.project(end)
    return np.c_[first, last, FOCAL * width / depth * (depth > NEAREST)].round().astype(int), colour
