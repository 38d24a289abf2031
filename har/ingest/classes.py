"""From labels as files spell them to a data set's classes: mapped, checked and without overlaps."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter

from har.errors import HarError, listing, unknown
from har.ingest.manifest import Manifest
from har.ingest.naming import like
from har.recording import Recording, Segment

# Tables whose ends are inclusive, or rounded, overlap by about a frame.
MAX_OVERLAP_FRAMES = 1.5


def classify(
    manifest: Manifest, labels: Sequence[Segment], recording: Recording, attribute_count: int
) -> tuple[list[Segment], list[tuple[float, float]]]:
    """A recording's segments in order, with the manifest's classes, and the times to `ignore`.

    Args:
        labels: As the files spell them, on the recording's clock.
        attribute_count: How many attributes the files give, for segments that lack them.
    """
    if recording.id in manifest.ignore_except:
        manifest = manifest.model_copy(update={"ignore": []})
    classes = {}
    for label in dict.fromkeys(segment.label for segment in labels):
        classes[label] = _class_of(label, manifest, recording.id)
    # The background fills what is left, so a label that is mapped to it may overlap any other.
    segments = []
    for segment in _join_respelt(labels, classes):
        if classes[segment.label] != manifest.background:
            segments.append(replace(segment, label=classes[segment.label], confidence=1.0))
    segments = _without_overlaps(segments, recording)
    if manifest.background is not None:
        segments = _with_background(segments, manifest.background, recording)
    present = {segment.label for segment in segments}
    stated = {label: _attributes(label, manifest) for label in present}
    kept, ignored = [], []
    for segment in segments:
        if segment.label in manifest.ignore:
            ignored.append((segment.start, segment.end))
        else:
            flags = stated[segment.label] or segment.attributes or (0,) * attribute_count
            kept.append(replace(segment, attributes=flags))
    return kept, ignored


@lru_cache(1024)
def _plain(label: str) -> str:
    """A label without its letter case, spacing and hyphens."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=\D)", "", unicodedata.normalize("NFKC", label).casefold())


def _class_of(label: str, manifest: Manifest, recording: str) -> str:
    """First an exact entry of `map`, then a class in any spelling, then the globs of `map`."""
    if label in manifest.map:
        return manifest.map[label]
    known = [*manifest.classes, *manifest.ignore, *filter(None, [manifest.background])]
    if label in known:
        return label
    for name in known:
        if _plain(name) == _plain(label):
            return name
    for pattern, name in manifest.map.items():
        if like(label, pattern):
            return name
    if not manifest.classes:
        return label
    raise HarError(
        f"Recording {recording}: {unknown('label', label, known)} Fix it, or add it to `classes`, "
        "`map` or `ignore`."
    )


def _join_respelt(labels: Sequence[Segment], classes: Mapping[str, str]) -> list[Segment]:
    """Join what a column of labels falls into where only its spelling changes."""
    joined = list(labels[:1])
    for before, segment in pairwise(labels):
        respelt = before.label != segment.label and _plain(before.label) == _plain(segment.label)
        touching = before.end == segment.start and before.attributes == segment.attributes
        if respelt and touching and classes[before.label] == classes[segment.label]:
            joined[-1] = replace(joined[-1], end=segment.end)
        else:
            joined.append(segment)
    return joined


def _without_overlaps(segments: Iterable[Segment], recording: Recording) -> list[Segment]:
    """The segments in order. Those that overlap and say the same are merged."""
    kept: list[Segment] = []
    for segment in sorted(segments, key=attrgetter("start", "end")):
        if not kept or kept[-1].end <= segment.start:
            kept.append(segment)
            continue
        before = kept[-1]
        is_slight = before.end - segment.start <= MAX_OVERLAP_FRAMES / recording.rate
        if is_slight and before.start < segment.start and before.end < segment.end:
            kept[-1] = replace(before, end=segment.start)
            kept.append(segment)
        elif (before.label, before.attributes) == (segment.label, segment.attributes):
            kept[-1] = replace(before, end=max(before.end, segment.end))
        else:
            raise HarError(
                f"Recording {recording.id}: the labels {before.label!r} and {segment.label!r} "
                f"overlap from {segment.start:.2f} to {min(before.end, segment.end):.2f} s. A "
                "moment has one class: correct the times, or `map` one of them to the "
                "`background`. If one source of labels corrects another, give it `replaces: true`."
            )
    return kept


def _with_background(
    segments: Sequence[Segment], background: str, recording: Recording
) -> list[Segment]:
    rounding = 1e-3 / recording.rate
    filled = []
    free_from = 0.0
    for segment in segments:
        if segment.start - free_from > rounding:
            filled.append(Segment(free_from, segment.start, background))
        filled.append(segment)
        free_from = segment.end
    if recording.duration - free_from > rounding:
        filled.append(Segment(free_from, recording.duration, background))
    return filled


def _attributes(label: str, manifest: Manifest) -> tuple[int, ...]:
    """A class's attributes by the manifest. Empty if it defines none."""
    flags = []
    for globs in manifest.attributes.values():
        flags.append(int(any(like(label, glob) for glob in globs)))
    return tuple(flags)


def check_spelling(counts: Counter[str]) -> None:
    """Refuse two labels that differ only in case, spacing or a full stop, or a rare misspelling.

    Args:
        counts: The number of segments with each label, in a data set that lists no `classes`.
    """
    for label in counts:
        meant = _probably_meant(label, counts)
        if meant:
            raise HarError(
                f"The label {label!r} looks like a misspelling of {meant!r}. Correct it, or add "
                f"`map: {{{label!r}: {meant!r}}}` to the manifest. If both are meant, list "
                f"`classes`: {listing(sorted(counts))}."
            )


def _probably_meant(label: str, counts: Counter[str]) -> str | None:
    common = []
    for other, count in counts.items():
        if other == label or count < counts[label]:
            continue
        if _plain(other).rstrip(".") == _plain(label).rstrip("."):
            return other
        # Numbered labels, such as step_1 and step_2, are meant to be alike.
        if count >= 3 * counts[label] and not re.search(r"\d", other + label):
            common.append(other)
    return next(iter(get_close_matches(label, common, n=1, cutoff=0.8)), None)
