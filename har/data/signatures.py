"""Knowing samples again, whatever their file is called and however it was saved.

Rounding and a change of unit can make two samples equal, but never swap their order. So a channel
is described by which sample is the larger in each of a fixed set of pairs, and two copies of it
never contradict each other. No sample can be recovered from that.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from har.recording import Recording

PAIRS = 128
# Samples between the two of a pair. Neighbours tell like motions apart by their noise, and pairs
# that are further apart outlast rounding.
LAGS = (1, 2, 3, 5, 8, 13, 21, 34)
MAX_CHANNELS = 160
BRIEF_CHANNELS = 7
MIN_LEVELS = 5  # A channel with fewer values is a constant, a switch or a label.
MIN_TURNS = 4  # Rising pairs, and falling ones, that two channels must share. Clocks only rise.
MIN_SHARED_PAIRS = 48  # Over all channels that agree.
MIN_VALUES = 80  # Fewer, as in a very short clip, may be in the same order by chance.


@dataclass(frozen=True)
class Signature:
    """What one source of a recording is known by. `str` gives the text that files keep.

    Attributes:
        frames: The number of samples, or 0 for a source that is known by a digest.
        first: The recording's time, in seconds, of the first sample.
        last: The same of the last sample.
        own: Whether the source belongs to this recording alone. Other recordings may share
            one that does not, such as the file of a tracked shelf.
        content: The digest, or the pairs' orders in base 64, the liveliest channel first. A sketch
            from `har.data.overlaps` is kept as a digest is.
    """

    frames: int
    first: float
    last: float
    own: bool
    content: str

    def __str__(self) -> str:
        return f"{self.frames} {self.first:.6f} {self.last:.6f} {self.own:d} {self.content}"

    @classmethod
    def parse(cls, text: str) -> "Signature":
        """The inverse of `str`."""
        frames, first, last, own, content = text.split(" ")
        return cls(int(frames), float(first), float(last), own == "1", content)

    @classmethod
    def of_digest(cls, digest: str) -> "Signature":
        """A signature of the whole recording that matches only the same digest."""
        return cls(0, 0.0, 0.0, True, digest)

    @classmethod
    def of_samples(cls, values: np.ndarray, first: float, last: float, own: bool) -> "Signature":
        """The signature of (frames, channels) values. If none of them vary, it matches nothing."""
        rows = _pair_rows(len(values))
        earlier, later = values[rows].transpose(0, 2, 1)
        rises = later > earlier
        falls = later < earlier
        levels = 1 + (np.diff(np.sort(earlier), axis=1) > 0).sum(axis=1)
        turns = np.minimum(rises.sum(axis=1), falls.sum(axis=1))
        lively = np.flatnonzero((levels >= MIN_LEVELS) & (turns >= MIN_TURNS))
        # Motion ranges far compared with its steps. The noise of a thing at rest does not.
        spreads = np.nanstd(earlier[lively], axis=1, dtype=float)
        steps = np.nanmean(np.abs(later[lively] - earlier[lively]), axis=1, dtype=float)
        kept = lively[np.argsort(-spreads / steps, kind="stable")][:MAX_CHANNELS]
        orders = np.packbits(np.hstack([rises[kept], falls[kept]]))
        return cls(len(values), first, last, own, b64encode(orders.tobytes()).decode())

    @property
    def key(self) -> int | str:
        """Only signatures with equal keys can match."""
        return self.frames or self.content

    def brief(self) -> "Signature":
        """The signature cut to its liveliest channels, which is enough to find a whole one."""
        if not self.frames:
            return self
        orders = self._orders[:BRIEF_CHANNELS]
        return replace(self, content=b64encode(orders.tobytes()).decode())

    def matches(self, whole: "Signature") -> bool:
        """Whether most of the liveliest channels are among those of `whole`."""
        if self.key != whole.key or not (self.own or whole.own):
            return False
        if not self.frames:
            return True
        ours = self._orders[:BRIEF_CHANNELS, None]
        theirs = whole._orders[None]
        contradicting = (ours & theirs[:, :, ::-1]).any(axis=(2, 3))
        if contradicting.all():
            return False
        shared = np.unpackbits((ours & theirs).view(np.uint8), axis=3).sum(axis=3)
        agreeing = ~contradicting & (shared.min(axis=2) >= MIN_TURNS)
        found = min(agreeing.any(axis=0).sum(), agreeing.any(axis=1).sum())
        shared_pairs = (shared.sum(axis=2) * agreeing).max(axis=1).sum()
        return bool(
            2 * found > min(agreeing.shape)
            and shared_pairs >= MIN_SHARED_PAIRS
            and found * self.frames >= MIN_VALUES
        )

    def time_in(self, other: "Signature", seconds: float) -> float:
        """A time of this source's recording, as a time of the recording of a matching one."""
        if (self.first, self.last) == (other.first, other.last) or self.first == self.last:
            return seconds
        share = (seconds - self.first) / (self.last - self.first)
        return other.first + share * (other.last - other.first)

    @cached_property
    def _orders(self) -> np.ndarray:
        """(channels, 2, words) with a bit for each pair that rises, and for each that falls."""
        return np.frombuffer(b64decode(self.content), np.uint64).reshape(-1, 2, PAIRS // 64)


def prepared_signature(recording: Recording) -> Signature:
    """The signature of the first stream as prepared, for where the raw files are not at hand."""
    stream = next(iter(recording.streams.values()))
    if stream.kind == "video":
        # A proxy is named after the digest of its video.
        return Signature.of_digest(stream.values.path.stem)  # type: ignore[attr-defined]
    last = (stream.frames - 1) / stream.rate
    return Signature.of_samples(stream.values[:], 0.0, last, own=True)


def _pair_rows(frames: int) -> np.ndarray:
    """(2, PAIRS) the earlier and the later sample of each pair, spread by the golden ratio."""
    numbers = np.arange(PAIRS)
    lags = np.resize(LAGS, PAIRS) % max(1, frames // 2)
    earlier = (numbers * 40503 % 65536) * (frames - lags) // 65536
    return np.stack([earlier, earlier + lags])
