"""Looking at an unknown folder: its families of files, and the patterns that tie them together."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from har.errors import HarError
from har.ingest.path_scheme import Field, Scheme
from har.ingest.path_words import Meaning, words_of
from har.ingest.patterns import Index, Match, find, literal
from har.io.contents import Contents
from har.io.read import SUFFIXES, read_file
from har.io.timing import EPOCH
from har.recording import Stream

# Words in a path that tell what a file holds rather than which recording it is of.
ROLES = re.compile(
    r"(?i)(?<![a-z])(label|annot|segment|event|scanner|printer|marker|traject|gravity|gyr"
    r"|acc(?=el|[^a-z])|mag(?=net|n?[^a-z])|(?:left|right)(?=wrist|hand|arm|leg|foot|[^a-z]))"
)
MAX_DEVICES = 12
CHECKED_RECORDINGS = 3


@dataclass(eq=False)
class Family:
    """Files that play the same part, each in another recording.

    Attributes:
        roles: The `ROLES` in their paths.
        contents: Those of the first file, with a rate of NaN if it states none.
        lacks_time_unit: Whether the file does not say it, so that one was assumed to read it.
        device: What tells the files from those of a like device in the same recording.
        optional: Whether some recordings have no such file.
    """

    files: list[str]
    roles: tuple[str, ...]
    contents: Contents
    lacks_time_unit: bool = False
    device: str = ""
    pattern: str = ""
    optional: bool = False

    @property
    def named_as_labels(self) -> bool:
        """Whether the paths say that these are labels."""
        return "label" in self.roles or "annot" in self.roles

    @property
    def stream(self) -> Stream | None:
        """The samples, unless these are labels or events. A body comes before all else."""
        streams = [stream for stream in self.contents.streams.values() if stream.channels]
        if self.named_as_labels and all(len(stream.channels) == 1 for stream in streams):
            return None
        bodies = [stream for stream in streams if stream.kind in ("body", "markers")]
        return next(iter(bodies or streams), None)


def find_families(root: Path, files: Sequence[str]) -> tuple[list[Family], list[str]]:
    """The readable families, the largest first, and why the other files could not be read."""
    families: dict[tuple, Family] = {}
    problems = []
    for (place, roles, _), names in _alike_by_name(files).items():
        try:
            contents, lacks_time_unit = _open(root / names[0])
        except HarError as error:
            problems.append(str(error))
            continue
        kinds = tuple(stream.kind for stream in contents.streams.values())
        key = (place, roles, contents.format, kinds)
        family = families.setdefault(key, Family([], roles, contents, lacks_time_unit))
        family.files += names
    return sorted(families.values(), key=lambda family: -len(family.files)), problems


def _alike_by_name(files: Sequence[str]) -> dict[tuple, list[str]]:
    """Files by their suffix and depth, their roles, and the number of words in their name."""
    groups = defaultdict(list)
    for name in files:
        path = PurePosixPath(name)
        if path.suffix.lower() not in SUFFIXES or re.match(r"(?i)readme|licen[cs]e", path.name):
            continue
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
        roles = tuple(role.lower() for role in ROLES.findall(spaced))
        place = (path.suffix.lower(), len(path.parts))
        groups[place, roles, len(words_of(path.stem))].append(name)
    return groups


def _open(path: Path) -> tuple[Contents, bool]:
    """A file's contents, and whether the unit of its times had to be assumed."""
    try:
        return read_file(path, rate=float("nan")), False
    except HarError as error:
        if "`time_unit`" not in str(error):
            raise
    return read_file(path, rate=float("nan"), time_unit="ms"), True


def by_device(
    root: Path, family: Family, labels: Collection[str], label_files: int
) -> list[Family]:
    """A family for each device, where several files are of one person at one time.

    Args:
        labels: The names of activities, in lower case.
        label_files: How many label files there are.
    """
    scheme = Scheme(family.files, labels)
    person, _ = scheme.people(has_labels=True)
    for candidate in reversed(scheme.varying):
        may_be_person = candidate.meaning is Meaning.NAME and not person
        if candidate is person or may_be_person or len(candidate.distinct) > MAX_DEVICES:
            continue
        if candidate.meaning in (Meaning.PERSON, Meaning.PERSON_OR_SESSION, Meaning.OCCASION):
            continue
        if not _tells_devices_apart(root, family, scheme, candidate, label_files):
            continue
        files = defaultdict(list)
        for name, value in zip(family.files, candidate.values, strict=True):
            files[value].append(name)
        devices = []
        for value, names in files.items():
            contents, lacks_time_unit = _open(root / names[0])
            device = "_".join(filter(None, [value.lower(), family.device]))
            one = Family(names, family.roles, contents, lacks_time_unit, device)
            devices += by_device(root, one, labels, label_files)
        return devices
    return [family]


def _tells_devices_apart(
    root: Path, family: Family, scheme: Scheme, candidate: Field, label_files: int
) -> bool:
    """Whether files that differ only in this field were recorded side by side."""
    others = [other for other in scheme.varying if other.values != candidate.values]
    recordings = defaultdict(list)
    for row, name in enumerate(family.files):
        recordings[tuple(other.values[row] for other in others)].append(name)
    sets = [names for names in recordings.values() if len(names) > 1]
    if 2 * len(sets) <= len(recordings):
        return False
    is_named = candidate.meaning is Meaning.DEVICE
    if is_named and not re.search(r"\d", candidate.values[0]):
        return True
    if label_files > len(recordings) or not others:
        return False  # Each has labels of its own, or may as well be another person's.
    is_dated = family.stream is not None and family.stream.first_stamp > EPOCH[0]
    if not (is_named or is_dated or label_files == len(recordings)):
        return False
    return all(_side_by_side(root / a, root / b) for a, b, *_ in sets[:CHECKED_RECORDINGS])


def _side_by_side(first: Path, second: Path) -> bool:
    """Whether two files span the same time, and say the same of it where both have labels."""
    spans = []
    labels = []
    for path in (first, second):
        contents, _ = _open(path)
        if not contents.streams:
            return False
        stamps = next(iter(contents.streams.values())).stamps
        spans.append((stamps[0], stamps[-1]))
        labels.append([segment.label for segment in contents.segments])
    starts, ends = zip(*spans, strict=True)
    overlap = min(ends) - max(starts)
    # Files whose times start at 0 always overlap, so those must also be equally long.
    needed = 0.5 if min(starts) > EPOCH[0] else 0.95
    return overlap > needed * (max(ends) - min(starts)) and (
        labels[0] == labels[1] or not all(labels)
    )


def tie_to(recordings: Sequence[Match], family: Family, root: Path) -> None:
    """Give a family the pattern that finds one of its files for the most recordings.

    It gets none if it is a sensor's and serves under half of them.
    """
    candidates = set()
    for name in family.files[:3]:
        for recording in recordings[:200]:
            candidates.add(_with_tags(name, recording, repeats=False))
            candidates.add(_with_tags(name, recording, repeats=True))
    served = {}
    for pattern in sorted(candidates):
        matches = find([pattern], root, family.files)
        # A pattern without tags gives one file to all recordings.
        if matches and (matches[0].tags or len(family.files) == 1):
            index = Index(matches)
            count = sum(len(index.agreeing(recording.tags)) == 1 for recording in recordings)
            served[pattern] = (len(matches), len(matches[0].tags), count)
    if not served:
        return
    best = max(served, key=served.__getitem__)
    count = served[best][-1]
    if count and (family.stream is None or 2 * count >= len(recordings)):
        family.pattern = best
        family.optional = count < len(recordings)


def _with_tags(name: str, recording: Match, repeats: bool) -> str:
    """A pattern of a file's name, with a recording's tags in place of their values.

    Args:
        repeats: Replace each value wherever it is, and not only the first time.
    """
    pieces = [name]  # Text at the even places, and tags between.
    for tag, value in sorted(recording.tags.items(), key=lambda item: -len(item[1])):
        word = re.compile(rf"(?i)(?<![^\W_]){re.escape(value)}(?![^\W_])")
        place = 0
        while place < len(pieces):
            if word.search(pieces[place]):
                before, after = word.split(pieces[place], 1)
                pieces[place : place + 1] = [before, f"{{{tag}}}", after]
                if not repeats:
                    break
            place += 2
    pieces[::2] = map(literal, pieces[::2])
    return "".join(pieces)
