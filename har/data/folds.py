"""Dividing recordings into training, validation and test data that share no sample."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from har.data.store import Store
from har.errors import HarError, listing, unknown
from har.recording import BLANK, Segment, name_key
from har.settings import Settings

MIN_GROUPS = 4  # With fewer to train on, validation takes blocks of time instead of whole groups.
MAX_HELD_BLOCKS = 3  # Of each recording, if they can last MIN_BLOCK_SECONDS.
MIN_BLOCK_SECONDS = 5.0
TIME_FOLDS = 5
ROUNDING = 1e-6  # Seconds.
MAX_PAUSE = 60.0  # Seconds. A longer stretch between labels is work that nobody has labelled.
LABEL_CONTEXT = 5.0  # Seconds of such a stretch that also stay with the labels beside it.
MIN_UNLABELLED_SHARE = 0.1  # Of the labelled time. With less, the data counts as fully labelled.


class Piece(NamedTuple):
    """A recording from `start` to `end` seconds. No window, filter or model looks past its ends."""

    recording: str
    start: float
    end: float


@dataclass(frozen=True)
class Split:
    """One fold's data. `unlabelled` is further training data, whose labels are never read."""

    train: tuple[Piece, ...]
    validation: tuple[Piece, ...] = ()
    test: tuple[Piece, ...] = ()
    unlabelled: tuple[Piece, ...] = ()


class Folds(Settings):
    """How a study holds data out.

    Attributes:
        by: What a fold keeps whole. `recording` keeps all recordings of a run together.
        count: The number of folds, dealt in turn to the sorted groups. By default one per group;
            by time, the data set's own cuts or else five equal blocks of each recording.
        test: The groups of each test fold, instead of `count`. `2` finds `02`.
        validation: The groups to validate on, instead of `validation_share`.
        validation_share: The share of each fold's training data to validate on.
        fallback: `time` takes the default folds by time where the data has only one group.
    """

    by: Literal["subject", "recording", "time"] = "subject"
    count: int | None = Field(None, ge=2)
    test: list[list[str]] | None = None
    validation: list[str] | None = None
    validation_share: float = Field(0.2, ge=0, le=0.5)
    fallback: Literal["time"] | None = None

    @field_validator("by", mode="before")
    @classmethod
    def _filled_in(cls, by: Any) -> Any:
        if by == BLANK:
            raise ValueError(
                f"fill in the {BLANK}. The files' names do not tell who is who, and the comment "
                "there gives the choices"
            )
        return by

    def for_store(self, store: Store) -> "Folds":
        """The folds that this store gets: these, or their `fallback`."""
        if self.fallback and self.by != "time" and len(_group_names(store, self.by)) < 2:
            return Folds(by=self.fallback, count=None, validation_share=self.validation_share)
        return self


def whole(store: Store) -> list[Piece]:
    """Every labelled recording."""
    pieces = []
    for name, recording in store.recordings.items():
        if recording.segments:
            pieces.append(Piece(name, 0.0, recording.duration))
    if not pieces:
        raise HarError(
            f"{store.path} has no labels. Add `labels` to its manifest and prepare it again."
        )
    return pieces


def without_labels(store: Store) -> list[Piece]:
    """Every recording that has no label."""
    pieces = []
    for name, recording in store.recordings.items():
        if not recording.segments:
            pieces.append(Piece(name, 0.0, recording.duration))
    return pieces


def segments_in(store: Store, piece: Piece) -> list[Segment]:
    """The labels of a piece, cut off at its ends."""
    segments = []
    for segment in store[piece.recording].segments:
        start, end = max(segment.start, piece.start), min(segment.end, piece.end)
        if end > start:
            segments.append(replace(segment, start=start, end=end))
    return segments


def seconds_of(stretches: Iterable[Piece | Segment]) -> float:
    """Their total duration."""
    return sum(stretch.end - stretch.start for stretch in stretches)


def labelled_seconds(store: Store, pieces: Iterable[Piece]) -> float:
    """How much of the pieces has a label."""
    return sum(seconds_of(segments_in(store, piece)) for piece in pieces)


def separate_unlabelled(store: Store, pieces: Sequence[Piece]) -> tuple[list[Piece], list[Piece]]:
    """The labelled and the unlabelled parts of `pieces`. Pauses and ignored time are no such part.

    Where there is too little unlabelled time to learn from, none is given, and the pieces that
    have labels stay whole.
    """
    with_labels, labelled, unlabelled = [], [], []
    for piece in pieces:
        segments = segments_in(store, piece)
        spans = [Piece(piece.recording, *span) for span in store[piece.recording].ignored]
        if not segments:
            unlabelled += _without(piece, spans, 0.0)
            continue
        with_labels.append(piece)
        spans += [Piece(piece.recording, segment.start, segment.end) for segment in segments]
        gaps = [gap for gap in _without(piece, spans, 0.0) if gap.end - gap.start > MAX_PAUSE]
        unlabelled += gaps
        for _, start, end in _without(piece, gaps, 0.0):
            start, end = (
                max(piece.start, start - LABEL_CONTEXT),
                min(piece.end, end + LABEL_CONTEXT),
            )
            labelled.append(Piece(piece.recording, start, end))
    if seconds_of(unlabelled) < MIN_UNLABELLED_SHARE * labelled_seconds(store, labelled):
        return with_labels, []
    return labelled, unlabelled


def splits(store: Store, folds: Folds, validate: bool = False) -> list[Split]:
    """Each fold's split.

    Args:
        validate: Each fold's validation data takes the place of its test data, which goes unused.
    """
    folds = folds.for_store(store)
    divisions = _time_folds(store, folds) if folds.by == "time" else _group_folds(store, folds)
    made = []
    for number, (rest, test) in enumerate(divisions):
        split = hold_out(store, rest + without_labels(store), folds, number, test)
        if validate:
            if not split.validation:
                raise HarError(
                    "--validate needs validation data. Set `validation_share` above 0 in the "
                    "study's folds."
                )
            unnamed = folds.model_copy(update={"validation": None})
            pieces = split.train + split.unlabelled
            split = hold_out(store, pieces, unnamed, number, split.validation)
        made.append(split)
    return made


def hold_out(
    store: Store, pieces: Sequence[Piece], folds: Folds, turn: int = 0, test: Sequence[Piece] = ()
) -> Split:
    """Take validation data from `pieces`, and set apart what has no labels.

    Successive values of `turn` take different data. A group that is tested on gives no unlabelled
    data either.
    """
    folds = folds.for_store(store)
    pieces, unlabelled = separate_unlabelled(store, pieces)
    if unlabelled and not pieces:
        raise HarError(
            "The training data of this fold has no labels. Use other folds, or label more of it."
        )
    group = _grouping(store, folds.by)
    unlabelled, _ = _partition(unlabelled, group, set(map(group, test)))
    unlabelled = clear_of(store, unlabelled, test)
    if folds.validation is not None:
        held = _as_stored(folds.validation, _group_names(store, folds.by), folds.by)
        train, validation = _partition(pieces, _grouping(store, folds.by), held)
    elif folds.validation_share:
        train, validation = divide(store, pieces, round(1 / folds.validation_share), turn)
    else:
        train, validation = list(pieces), []
    validation = clear_of(store, validation, test)
    train = clear_of(store, train, [*test, *validation])
    split = Split(tuple(train), tuple(validation), tuple(test), tuple(unlabelled))
    guard(store, split)
    return split


def divide(
    store: Store, pieces: Sequence[Piece], parts: int, turn: int = 0
) -> tuple[list[Piece], list[Piece]]:
    """The rest, and about one part in `parts`: people or runs if enough, or else blocks of time."""
    for by in ("subject", "recording"):
        group = _grouping(store, by)
        names = sorted(set(map(group, pieces)))
        if len(names) >= min(parts, MIN_GROUPS) or (by == "recording" and store.schema.clips):
            count = max(1, round(len(names) / parts))
            places = (turn + np.arange(count) * len(names) // count) % len(names)
            return _partition(pieces, group, {names[place] for place in places})
    rest = []
    taken = []
    for piece in pieces:
        fitting = int((piece.end - piece.start) / (parts * MIN_BLOCK_SECONDS))
        held_count = min(max(1, fitting), MAX_HELD_BLOCKS)
        edges = np.linspace(piece.start, piece.end, parts * held_count + 1).tolist()
        held = _between(piece.recording, edges)[turn % parts :: parts]
        taken += held
        rest += _without(piece, held, 0.0)
    return rest, taken


def clear_of(store: Store, pieces: Iterable[Piece], others: Sequence[Piece]) -> list[Piece]:
    """What is left of `pieces` that shares no raw sample with `others`, even by resampling."""
    others_by_run = _by_run(store, others)
    gap = _gap(store)
    left = []
    for piece in pieces:
        left += _without(piece, others_by_run[store[piece.recording].run], gap)
    return left


def guard(store: Store, split: Split) -> None:
    """Refuse a split in which two roles share samples. No window leaves its piece."""
    if not split.train:
        raise HarError("A fold has nothing left to train on. Use other folds, or add recordings.")
    roles = {"training": split.train, "validation": split.validation, "test": split.test}
    pairs = [*combinations(roles, 2), ("unlabelled", "test")]
    roles["unlabelled"] = split.unlabelled
    gap = _gap(store)
    for role, other_role in pairs:
        others_by_run = _by_run(store, roles[other_role])
        for piece in roles[role]:
            for other in others_by_run[store[piece.recording].run]:
                overlap = min(piece.end, other.end) - max(piece.start, other.start)
                if overlap + gap > ROUNDING:
                    raise HarError(
                        f"This split leaks: {role} data ({_text(piece)}) shares samples with "
                        f"{other_role} data ({_text(other)}). Put each group in one role only."
                    )


def joined(store: Store, split: Split) -> tuple[Piece, ...]:
    """Training and validation data as one, with the cuts between them mended."""
    gap = _gap(store)
    merged: list[Piece] = []
    for piece in sorted(split.train + split.validation):
        same_recording = merged and merged[-1].recording == piece.recording
        if same_recording and piece.start - merged[-1].end <= gap + ROUNDING:
            merged[-1] = merged[-1]._replace(end=piece.end)
        else:
            merged.append(piece)
    guard(store, Split(tuple(merged), test=split.test))
    return tuple(merged)


def group_of(store: Store, folds: Folds) -> Callable[[Piece], str]:
    """A function that names a test piece's group. The bootstrap resamples these groups."""
    return _grouping(store, folds.for_store(store).by)


def _grouping(store: Store, by: str) -> Callable[[Piece], str]:
    def group(piece: Piece) -> str:
        if by == "time":
            return _text(piece)
        recording = store[piece.recording]
        return recording.subject if by == "subject" else recording.run

    return group


def _group_names(store: Store, by: str) -> list[str]:
    """The groups that have labels, the shortest names first so that 2 comes before 10."""
    names = set(map(_grouping(store, by), whole(store)))
    return sorted(sorted(names), key=len)


def _names_nobody(store: Store) -> bool:
    """Whether a manifest left each recording's id to stand for its person."""
    for recording in store.recordings.values():
        if "subject" in recording.tags or recording.subject != recording.id:
            return False
    return bool(store.origin.reading)


def _as_stored(asked: Iterable[str], names: Sequence[str], by: str) -> list[str]:
    """Names from a study, as the store spells them."""
    found = []
    for name in asked:
        alike = [other for other in names if name_key(other) == name_key(name)]
        if name not in names and len(alike) != 1:
            raise unknown(f"{by} in the folds", name, names)
        found.append(name if name in names else alike[0])
    return found


def _group_folds(store: Store, folds: Folds) -> list[tuple[list[Piece], list[Piece]]]:
    """For each fold, the pieces that are left and those to test on."""
    names = _group_names(store, folds.by)
    tests = [_as_stored(fold, names, folds.by) for fold in folds.test or []]
    held = _as_stored(folds.validation or [], names, folds.by)
    if len(names) < 2:
        raise HarError(
            f"Folds by {folds.by} need two or more, and there is only {listing(names)}. "
            "Use `by: time`."
        )
    if "by" not in folds.model_fields_set and _names_nobody(store):
        raise HarError(
            "The manifest does not say who is who, so a test fold could hold a person who was "
            "trained on. Capture `{subject}` in its patterns. Or set the folds' `by`: `subject` if "
            "each recording is of another person, and otherwise `recording`."
        )
    if not tests:
        count = min(folds.count or len(names), len(names))
        tests = [names[fold::count] for fold in range(count)]
    for test in tests:
        held += test
    twice = sorted({name for name in held if held.count(name) > 1})
    if twice:
        raise HarError(
            f"{listing(twice)} would be held out twice. Name each group once in `test` and "
            "`validation`."
        )
    pieces = whole(store)
    return [_partition(pieces, _grouping(store, folds.by), test) for test in tests]


def _time_folds(store: Store, folds: Folds) -> list[tuple[list[Piece], list[Piece]]]:
    if store.schema.clips or folds.test or folds.validation:
        raise HarError(
            "Folds by time cannot divide clips, and take no `test` or `validation`. "
            "Use `by: subject`."
        )
    pieces = whole(store)
    tests = defaultdict(list)
    for piece in pieces:
        cuts = store[piece.recording].cuts
        if cuts and not folds.count:
            edges = [0.0, *cuts, piece.end]
        else:
            edges = np.linspace(0, piece.end, (folds.count or TIME_FOLDS) + 1).tolist()
        for fold, block in enumerate(_between(piece.recording, edges)):
            tests[fold].append(block)
    return [(clear_of(store, pieces, test), test) for test in tests.values()]


def _between(recording: str, edges: Sequence[float]) -> list[Piece]:
    return [Piece(recording, start, end) for start, end in pairwise(edges)]


def _partition(
    pieces: Sequence[Piece], group: Callable[[Piece], str], held: Collection[str]
) -> tuple[list[Piece], list[Piece]]:
    """The pieces of other groups, and those of the `held` ones."""
    rest = [piece for piece in pieces if group(piece) not in held]
    taken = [piece for piece in pieces if group(piece) in held]
    return rest, taken


def _without(piece: Piece, others: Iterable[Piece], gap: float) -> list[Piece]:
    """The parts of `piece` that are at least `gap` seconds from all `others`."""
    parts = []
    start = piece.start
    for other in sorted(others, key=attrgetter("start")):
        parts.append(Piece(piece.recording, start, min(piece.end, other.start - gap)))
        start = max(start, other.end + gap)
    parts.append(Piece(piece.recording, start, piece.end))
    return [part for part in parts if part.end - part.start > ROUNDING]


def _by_run(store: Store, pieces: Iterable[Piece]) -> defaultdict[str, list[Piece]]:
    found = defaultdict(list)
    for piece in pieces:
        found[store[piece.recording].run].append(piece)
    return found


def _gap(store: Store) -> float:
    """Prepared samples further apart than this many seconds were made from different raw ones."""
    return 2 * max(info.reach for info in store.schema.streams.values())


def _text(piece: Piece) -> str:
    return f"{piece.recording} {piece.start:.1f}-{piece.end:.1f} s"
