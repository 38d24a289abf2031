"""A C3D file's header and parameters, checked against each other and against the size of the file.

ezc3d trusts all three: it returns a cut-off file short, stops at 65,535 frames, and allocates whatever a parameter's
dimensions claim. So they are walked here first, and no count is used until the bytes for it are known to exist.
"""

import itertools
import math
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from har.errors import HarError
from har.io import limits

BLOCK = 512
INTEL, DEC, MIPS = 84, 85, 86
# Counts in the header have 16 bits.
MOST = 0xFFFF
Parameters = dict[str, np.ndarray]


@dataclass(frozen=True)
class Header:
    """Each frame at `start` holds four words per point, then `analog_words` words. Words are floats if `scale < 0`."""

    processor: int
    points: int
    analog_words: int
    analog_per_frame: int
    first_frame: int
    frames: int
    scale: float
    rate: float
    start: int
    parameters: Parameters

    @property
    def word(self) -> np.dtype:
        return np.dtype("<f4" if self.scale < 0 else "<i2")

    def texts(self, name: str) -> list[str]:
        """A list of names, which goes on in `NAME2`, `NAME3` ... after 255."""
        return [text for part in self._parts(name) if part.dtype.kind == "O" for text in part]

    def numbers(self, name: str) -> np.ndarray:
        return np.concatenate([[], *(part for part in self._parts(name) if part.dtype.kind != "O")])

    def _parts(self, name: str) -> list[np.ndarray]:
        names = itertools.chain([name], (f"{name}{number}" for number in itertools.count(2)))
        return [self.parameters[part] for part in itertools.takewhile(self.parameters.__contains__, names)]


def damaged(path: Path, problem: str) -> HarError:
    return HarError(f"{path} is a damaged C3D file: {problem}. Export it again.")


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        head = file.read(2 * 256 * BLOCK)
    if len(head) < 2 * BLOCK or head[1] != 0x50 or head[0] < 2 or len(head) < head[0] * BLOCK:
        raise HarError(f"{path} is not a C3D file, or is cut off in its header. Export it again.")
    section = (head[0] - 1) * BLOCK
    processor = head[section + 3]
    if processor == MIPS:
        raise HarError(f"{path} has MIPS (big-endian) byte order, which ezc3d cannot read. Save it as an Intel C3D.")
    if processor not in (INTEL, DEC):
        raise damaged(path, f"its processor type is {processor}")
    points, analog_words, first, last, _, block, per_frame = struct.unpack_from("<5H4x2H", head, 2)
    scale, rate = _floats(head[12:16] + head[20:24], processor).tolist()
    start = (block - 1) * BLOCK
    if start <= section or not scale or not math.isfinite(scale) or not 4 * points + analog_words:
        raise damaged(path, "its header has no samples, scale or start of data")
    if analog_words and (not per_frame or analog_words % per_frame):
        raise damaged(path, "its header's analog counts disagree")
    parameters = _parameters(path, head[section + 4 : start], processor)
    if _count(parameters, "POINT:USED") not in (None, points):
        raise damaged(path, f"its header has {points} points and its parameters {_count(parameters, 'POINT:USED')}")
    limits.check_rate(path, rate)
    frame_bytes = (4 * points + analog_words) * (4 if scale < 0 else 2)
    frames = _frames(path, parameters, first, last, start, frame_bytes)
    limits.check_shape(path, frames, 3 * points + analog_words // max(per_frame, 1))
    limits.check_span(path, frames / rate, rate, frames, points)
    return Header(
        processor, points, analog_words, per_frame, first, frames, scale, float(f"{rate:.7g}"), start, parameters
    )


def _floats(data: bytes, processor: int) -> np.ndarray:
    if processor == INTEL:
        return np.frombuffer(data, "<f4")
    # A DEC float is an IEEE one with its halves swapped and four times too large.
    with np.errstate(invalid="ignore"):
        return np.frombuffer(data, "<u2").reshape(-1, 2)[:, ::-1].copy().view("<f4").ravel() / 4


def _parameters(path: Path, data: bytes, processor: int) -> Parameters:
    """`GROUP:NAME` to flat values. A record is a name's length, a group, the name, the distance on, and content."""
    groups, found, at = {}, {}, 0
    try:
        while at < len(data) and data[at]:
            length, group = struct.unpack_from("<bb", data, at)
            link = at + 2 + abs(length)
            name = data[at + 2 : link].decode("latin-1").upper()
            (distance,) = struct.unpack_from("<H", data, link)
            record = data[link + 2 : link + distance if distance else None]
            if group < 0:
                groups[-group] = name
            else:
                found[group, name], record = _values(record, processor)
            # ezc3d, which decodes DEC files, also follows each record's description and crashes on a false one.
            if processor == DEC and not (name.isidentifier() and group and _is_description(record, not distance)):
                raise ValueError
            at = link + distance if distance else len(data)
    except (struct.error, ValueError, LookupError):
        raise damaged(path, f"the parameter at byte {at} of their section has a false size or type") from None
    return {f"{groups.get(group)}:{name}": values for (group, name), values in found.items()}


def _is_description(rest: bytes, last: bool) -> bool:
    return rest[0] < 128 and (rest[0] == len(rest) - 1 or last)


def _values(record: bytes, processor: int) -> tuple[np.ndarray, bytes]:
    """A parameter's values, and what follows them in its record."""
    kind, rank = struct.unpack_from("<bB", record)
    shape = struct.unpack_from(f"{rank}B", record, 2)
    end = 2 + rank + abs(kind) * math.prod(shape)
    if end > len(record) or rank > 7:
        raise ValueError
    data, rest = record[2 + rank : end], record[end:]
    if kind == -1:
        width = shape[0] if shape else 1
        texts = [data[at : at + width] for at in range(0, len(data), width or 1)]
        return np.array([text.decode(errors="replace").strip(" \0") for text in texts], object), rest
    return _floats(data, processor) if kind == 4 else np.frombuffer(data, {1: "i1", 2: "<i2"}[kind]), rest


def _count(parameters: Parameters, name: str) -> int | None:
    """A count stored as a float, as one unsigned word, or as two with the low one first."""
    values = parameters.get(name, np.zeros(0))
    if not len(values) or values.dtype.kind == "O" or not np.isfinite(values[0]):
        return None
    if values.dtype.kind == "f":
        return int(values[0])
    return sum((int(word) & MOST) << (16 * place) for place, word in enumerate(values[:2]))


def _frames(path: Path, parameters: Parameters, first: int, last: int, start: int, frame_bytes: int) -> int:
    """The true number of frames. Past 65,535 the header saturates or wraps, and writers put it in various places."""
    frames = (last - first + 1) & MOST
    size = path.stat().st_size
    held = max(size - start, 0) // frame_bytes
    ends = _count(parameters, "TRIAL:ACTUAL_START_FIELD"), _count(parameters, "TRIAL:ACTUAL_END_FIELD")
    stated = [_count(parameters, "POINT:LONG_FRAMES"), _count(parameters, "POINT:FRAMES")]
    stated.append(None if ends[0] is None or ends[1] is None else ends[1] - ends[0] + 1)
    longer = [n for n in stated if n and n > frames and (last == MOST or n & MOST == frames)]
    padding = BLOCK // frame_bytes
    if longer:
        frames = max(longer)
    elif held > frames and last == MOST:
        if _count(parameters, "ROTATION:USED"):
            raise HarError(f"{path} has rotations and over {MOST:,} frames but no count of them. Export it in parts.")
        frames = held - _blank_frames(path, start + (held - padding) * frame_bytes, padding, frame_bytes)
    elif held > frames and (held - frames) & MOST <= padding:
        frames = held - ((held - frames) & MOST)
    if held < frames:
        raise HarError(
            f"{path} is cut short: its header says {frames:,} frames but it holds {held:,}. Export or copy it again."
        )
    if not frames:
        raise HarError(f"{path} has no frames. Export it again.")
    return frames


def _blank_frames(path: Path, offset: int, frames: int, frame_bytes: int) -> int:
    """How many of the last frames are only the zeros that fill the last block."""
    with path.open("rb") as file:
        file.seek(max(offset, 0))
        tail = file.read(frames * frame_bytes)
    return (len(tail) - len(tail.rstrip(b"\0"))) // frame_bytes
