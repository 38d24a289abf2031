"""The lines of a drafted manifest's streams and labels, with comments on what was assumed."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from har.ingest import plausible
from har.ingest.naming import vector_of, vectors_of
from har.ingest.patterns import literal
from har.ingest.quantities import counters
from har.ingest.sources import own_rate
from har.ingest.survey import Family
from har.io.contents import Contents
from har.io.timing import EPOCH
from har.recording import BLANK, Stream

MAX_CLASSES = 50
MIN_BODY_METRES = 1.1
MAX_BODY_METRES = 2.3
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}


@dataclass(frozen=True)
class Block:
    """A stream's lines in a manifest, and the name that it would like."""

    name: str
    lines: list[str]


def quoted(value: object) -> str:
    """A value as YAML on one line, whatever it holds. JSON is YAML too."""
    return json.dumps(value, ensure_ascii=False)


def indented(key: str, lines: Iterable[str]) -> list[str]:
    """Lines as a block under `key`."""
    return [f"{key}:", *(f"  {line}" for line in lines)]


def stream_blocks(sensors: Sequence[Family]) -> dict[str, list[str]]:
    """The lines of each stream by its name. The first family sets the clock."""
    first = _samples(sensors[0])
    blocks = []
    for families in _by_stream(sensors):
        family = families[0]
        for block in _of_families(families):
            if family is not sensors[0]:
                block.lines.extend(_clock(first, _samples(family)))
            if any(member.optional for member in families):
                block.lines.append("optional: true # Some recordings have no such file.")
            blocks.append(Block(_with_device(block.name, family), block.lines))
    counts = Counter[str]()
    named = {}
    for block in blocks:
        counts[block.name] += 1
        if counts[block.name] == 1:
            named[block.name] = block.lines
        else:
            named[f"{block.name}_{counts[block.name]}"] = block.lines
    return named


def _samples(family: Family) -> Stream:
    assert family.stream is not None
    return family.stream


def _side(family: Family) -> str:
    return "_".join(role for role in family.roles if role in ("left", "right"))


def _with_device(name: str, family: Family) -> str:
    device = re.sub(r"\W", "_", family.device)
    return "_".join(filter(None, [_side(family), name, device]))


def _measured(stream: Stream) -> list[str]:
    """The names of a stream's vectors and other channels, less those that only count."""
    counting = counters(stream)
    return vectors_of(name for name in stream.channels if name not in counting)


def _by_stream(sensors: Sequence[Family]) -> list[list[Family]]:
    """The families of each stream. A device's tables of one vector each are joined."""
    groups: dict[object, list[Family]] = defaultdict(list)
    for family in sensors:
        if family.contents.format == "table" and len(_measured(_samples(family))) == 1:
            groups[_side(family), family.device].append(family)
        else:
            groups[family].append(family)
    streams = []
    for families in groups.values():
        vectors = {tuple(_measured(_samples(family))) for family in families}
        if len(vectors) < len(families):
            streams += [[family] for family in families]
        else:
            streams.append(families)
    return streams


def _joined(families: Sequence[Family]) -> Block:
    parts = []
    for family in families:
        parts += indented(quoted(_measured(_samples(family))[0]), _file_lines(family))
    return Block("imu", ["kind: imu", *indented("join", parts), *_rate(_samples(families[0]))])


def _of_families(families: Sequence[Family]) -> list[Block]:
    if len(families) > 1:
        return [_joined(families)]
    (family,) = families
    stream = _samples(family)
    if stream.kind == "video":
        lines = ["kind: video", f"files: {quoted(family.pattern)}", "size: 112", "rate: 10"]
        return [Block("video", lines)]
    lines = [*_file_lines(family), *_rate(stream)]
    unnamed_points = stream.kind == "signal" and len(stream.info.vectors()) >= 3
    # Points in the unit 1 are shares of a picture.
    if (stream.kind in ("markers", "body") or unnamed_points) and stream.units[0] != "1":
        return _mocap(family.contents, stream, lines)
    kind = "signal"
    if stream.kind == "imu":
        kind = "imu"
    names = _measured(stream) or vectors_of(stream.channels)
    lines.append(f"channels: {_globs(names)} # Remove what a model should not see.")
    if counters(stream):
        lines.append(f"# {quoted(counters(stream))} only count or tell the time, so are left out.")
    return [Block(kind, [f"kind: {kind}", *lines])]


def _globs(names: Iterable[str]) -> str:
    return quoted([literal(name) for name in names])


def _file_lines(family: Family) -> list[str]:
    stream = _samples(family)
    lines = [f"files: {quoted(family.pattern)}"]
    for note in family.contents.notes:
        lines.append(f"# {' '.join(note.split())}")
    if family.lacks_time_unit:
        lines.append(
            f"time_unit: {BLANK} # The file does not say. One of s, ms, ms/10, us, ns, min."
        )
    if family.contents.format == "mat":
        lines.append(f"variable: {quoted(next(iter(family.contents.streams)))} # CHECK")
    if math.isnan(stream.rate):
        lines.append("# file_rate: 50 # CHECK: the file does not say its samples per second.")
    if stream.kind == "imu":
        lines += _sensor_units(stream)
    return lines


def _sensor_units(stream: Stream) -> list[str]:
    lines = []
    evident = {}
    if not math.isnan(stream.rate):
        evident = plausible.evident_units(stream)
    if evident:
        lines.append(f"units: {quoted(evident)} # From the size of gravity.")
    rest = [name for name in stream.info.vectors("") if name not in evident]
    if rest:
        lines.append(f"# {quoted(rest)} state no unit. They work as they are, or give `units`.")
    return lines


def _rate(stream: Stream) -> list[str]:
    if math.isnan(stream.rate):
        return []
    return [f"rate: {own_rate(stream):.10g} # Every file is resampled to this."]


def _mocap(contents: Contents, stream: Stream, lines: list[str]) -> list[Block]:
    """Markers are grouped by their prefix, and the largest group is taken for the body."""
    every = _measured(stream)
    strays = ("unlabel", "*", "worldbody")
    markers = [name for name in every if not name.lower().startswith(strays)] or every
    groups = defaultdict(list)
    for marker in markers:
        groups[marker.rpartition(":")[0]].append(marker)
    prefix = max(groups, key=lambda prefix: len(groups[prefix]))
    own = groups.pop(prefix)
    body = stream.select([name for name in stream.channels if vector_of(name) in own])
    lines = [*lines, *_unit_and_up(body, contents.z_up)]

    body_lines = ["kind: body", *lines]
    # The prefix is often the person's name, which differs from file to file.
    if prefix and len({marker.rpartition(":")[2] for marker in markers}) == len(markers):
        own = [marker.rpartition(":")[2] for marker in own]
        body_lines.append(f"rename: {quoted({f'*:{literal(name)}': name for name in own})}")
    body_lines.append(f"markers: {_globs(own)} # CHECK: the person's markers.")
    blocks = [Block("body", body_lines)]

    things = [f"{literal(other)}:*" for other in groups if other]
    if "props" in contents.streams:
        things += map(literal, vectors_of(contents.streams["props"].channels))
    if things:
        chosen = f"markers: {quoted(things)} # CHECK: tracked objects."
        blocks.append(Block("objects", ["kind: objects", *lines, chosen]))
    return blocks


def _unit_and_up(body: Stream, z_up: bool) -> list[str]:
    """The unit and up axis that make a person of these points."""
    lines = []
    size = plausible.extent(body)
    if body.info.vectors(""):
        length = 0.0 if size is None else size.max()
        lines.append(_length_unit(length))
        if size is not None and length:
            size = size * 1.7 / length
    if size is not None and not z_up and plausible.upright_axis(size) != "z":
        up = plausible.upright_axis(size)
        lines.append(f"up: {up} # CHECK: the axis along which the body is tallest.")
    return lines


def _length_unit(length: float) -> str:
    for unit, metres in METRES.items():
        if MIN_BODY_METRES < length * metres < MAX_BODY_METRES:
            return f"units: {unit} # CHECK: from the size of the body."
    return f"units: {BLANK} # Such as m, cm, mm or in. The body is {length:.3g} of them long."


def _clock(first: Stream, other: Stream) -> list[str]:
    if (first.first_stamp > EPOCH[0]) == (other.first_stamp > EPOCH[0]) and other.kind != "video":
        return []
    return ["clock: start # CHECK: if they do not start together, use `motion` or {offset: 1.5}."]


def label_column(contents: Contents) -> str | None:
    """The column that the reader took labels from, or else the first of text with few values."""
    labels = {segment.label for segment in contents.segments}
    values = {name: set(cells) - {""} for name, cells in contents.text.items()}
    for name, found in values.items():
        if labels and found == labels:
            return name
    for name, found in values.items():
        if 1 < len(found) <= MAX_CLASSES:
            return name
    return None


def label_lines(first: Family, candidates: Sequence[Family]) -> list[str]:
    """The manifest's `labels`: a column of the `first` family's files, or one of the others."""
    with_segments = [family for family in [first, *candidates] if family.contents.segments]
    named_so = [family for family in candidates if family.named_as_labels]
    family = next(iter(with_segments + named_so), None)
    column = label_column(first.contents)
    if column and family in (first, None):
        lines = [f"column: {quoted(column)}"]
        names = set(first.contents.text[column])
    elif family:
        lines = _label_file(family, _samples(first))
        names = {segment.label for segment in family.contents.segments}
    else:
        return [
            "# CHECK: no labels were found. Give one of these:",
            '# labels: {files: "{subject}/{recording}_labels.csv"} # Rows of start, end and label.',
            "# labels: {column: activity} # A column beside the samples.",
            "# labels: {tag: activity} # One label per file, captured as {activity} in its path.",
        ]
    classes = quoted(sorted(names - {""})[:MAX_CLASSES])
    return [
        *indented("labels", lines),
        f"# classes: {classes} # As in the first file. Listing all catches typos.",
        "# background: other # The class of the time between labels, else not learnt or scored.",
    ]


def _label_file(family: Family, first: Stream) -> list[str]:
    contents = family.contents
    lines = [f"files: {quoted(family.pattern)}"]
    if family.optional:
        lines.append("optional: true # CHECK: some recordings have no labels.")
    if len(contents.tiers) > 1:
        lines.append(f"tier: {BLANK} # The one with the activities, of {quoted(contents.tiers)}.")
    segments = contents.segments
    if not segments or contents.streams or segments[0].start > EPOCH[0]:
        return lines
    if contents.format == "segments" and segments[-1].end > 5 * first.duration:
        unit = "frames" if segments[-1].end < 1.1 * first.frames else "ms"
        lines.append(f"time_unit: {unit} # CHECK: as seconds, the labels would run past the data.")
    if first.first_stamp > min(segments[0].start + 1, EPOCH[0]):
        lines.append("clock: start # CHECK: the labels are taken to count from the first sample.")
    return lines
