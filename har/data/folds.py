"""Dividing recordings into training, validation and test data that share no sample."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from har.data.store import Store
from har.errors import HarError, listing, unknown
from har.settings import Settings

FEWEST_GROUPS = 4  # With fewer than this to train on, validation takes time blocks instead of whole groups.
MOST_HELD_BLOCKS = 3  # Of each recording, if they can last SHORTEST_BLOCK seconds.
SHORTEST_BLOCK = 5.0


class Piece(NamedTuple):
    """A recording from `start` to `end` seconds. No window, filter or model looks across its ends."""

    recording: str
    start: float
    end: float


@dataclass(frozen=True)
class Split:
    train: tuple[Piece, ...]
    validation: tuple[Piece, ...] = ()
    test: tuple[Piece, ...] = ()


class Folds(Settings):
    """How a study holds data out.

    Attributes:
        by: What a fold keeps whole. `recording` keeps all recordings of a run together.
        count: The number of folds, dealt in turn to the sorted groups. By default one per group; by time, the data
            set's own cuts or else five equal blocks of each recording.
        test: The groups of each test fold, instead of `count`.
        validation: The groups to validate on. By default `validation_share` of each fold's training data.
    """

    by: Literal["subject", "recording", "time"] = "subject"
    count: int | None = Field(None, ge=2)
    test: list[list[str]] | None = None
    validation: list[str] | None = None
    validation_share: float = Field(0.2, ge=0, le=0.5)


def whole(store: Store) -> list[Piece]:
    """Every labelled recording."""
    pieces = [Piece(name, 0.0, found.duration) for name, found in store.recordings.items() if found.segments]
    if not pieces:
        raise HarError(f"{store.path} has no labels. Add `labels` to its manifest and prepare it again.")
    return pieces


def splits(store: Store, folds: Folds, validate: bool = False) -> list[Split]:
    """Each fold's split. With `validate`, its validation data takes the place of its test data, which goes unused."""
    made = []
    for number, (rest, test) in enumerate(_time_folds(store, folds) if folds.by == "time" else _groups(store, folds)):
        split = hold_out(store, rest, folds, number, test)
        if validate and not split.validation:
            raise HarError("--validate needs validation data. Set `validation_share` above 0 in the study's folds.")
        unnamed = folds.model_copy(update={"validation": None})
        made.append(hold_out(store, split.train, unnamed, number, split.validation) if validate else split)
    return made


def hold_out(store: Store, pieces: Sequence[Piece], folds: Folds, turn: int = 0, test: Sequence[Piece] = ()) -> Split:
    """Take validation data from `pieces`. Successive values of `turn` take different data."""
    if folds.validation is not None:
        group = group_of(store, folds)
        validation = [piece for piece in pieces if group(piece) in folds.validation]
        train = [piece for piece in pieces if group(piece) not in folds.validation]
    elif folds.validation_share:
        train, validation = divide(store, pieces, round(1 / folds.validation_share), turn)
    else:
        train, validation = list(pieces), []
    validation = clear_of(store, validation, test)
    split = Split(tuple(clear_of(store, train, [*test, *validation])), tuple(validation), tuple(test))
    guard(store, split)
    return split


def divide(store: Store, pieces: Sequence[Piece], parts: int, turn: int = 0) -> tuple[list[Piece], list[Piece]]:
    """The rest, and about one part in `parts`: whole people or runs if there are enough, and otherwise time blocks."""
    for by in ("subject", "run"):
        names = sorted({getattr(store[piece.recording], by) for piece in pieces})
        if len(names) >= min(parts, FEWEST_GROUPS) or (by == "run" and store.schema.clips):
            count = max(1, round(len(names) / parts))
            held = {names[(turn + place * len(names) // count) % len(names)] for place in range(count)}
            return _partition(pieces, lambda piece: getattr(store[piece.recording], by) in held)  # noqa: B023
    rest, taken = [], []
    for piece in pieces:
        blocks = min(max(1, int((piece.end - piece.start) / (parts * SHORTEST_BLOCK))), MOST_HELD_BLOCKS)
        edges = np.linspace(piece.start, piece.end, parts * blocks + 1).tolist()
        own = [Piece(piece.recording, *edges[i : i + 2]) for i in range(turn % parts, len(edges) - 1, parts)]
        taken += own
        rest += _without(piece, own, 0.0)
    return rest, taken


def clear_of(store: Store, pieces: Iterable[Piece], others: Sequence[Piece]) -> list[Piece]:
    """What remains of `pieces` when they share no raw sample with `others`, even through resampling or gap filling."""
    near = _by_run(store, others)
    return [rest for piece in pieces for rest in _without(piece, near.get(store[piece.recording].run, []), _gap(store))]


def guard(store: Store, split: Split) -> None:
    """Refuse a split in which two roles share samples. A window never leaves its piece, so pieces are all there is."""
    if not split.train:
        raise HarError("A fold has nothing left to train on. Use other folds, or add recordings.")
    roles = {"training": split.train, "validation": split.validation, "test": split.test}
    for one, other in (("training", "test"), ("validation", "test"), ("training", "validation")):
        near = _by_run(store, roles[other])
        for piece in roles[one]:
            for rival in near.get(store[piece.recording].run, []):
                if min(piece.end, rival.end) + _gap(store) - max(piece.start, rival.start) > 1e-6:
                    raise HarError(
                        f"This split leaks: {one} data ({_text(piece)}) shares samples with {other} data "
                        f"({_text(rival)}). Put each group in one role only."
                    )


def joined(store: Store, split: Split) -> tuple[Piece, ...]:
    """Training and validation data as one, with the cuts between them mended."""
    merged: list[Piece] = []
    for piece in sorted(split.train + split.validation):
        if merged and merged[-1].recording == piece.recording and piece.start - merged[-1].end <= _gap(store) + 1e-6:
            piece = piece._replace(start=merged.pop().start)
        merged.append(piece)
    guard(store, Split(tuple(merged), test=split.test))
    return tuple(merged)


def group_of(store: Store, folds: Folds) -> Callable[[Piece], str]:
    """Names the group that a test piece belongs to. Intervals resample these groups."""
    if folds.by == "time":
        return _text
    return lambda piece: store[piece.recording].subject if folds.by == "subject" else store[piece.recording].run


def _groups(store: Store, folds: Folds) -> list[tuple[list[Piece], list[Piece]]]:
    pieces, group = whole(store), group_of(store, folds)
    names = sorted(set(map(group, pieces)), key=lambda name: (len(name), name))
    for name in [*(name for fold in folds.test or [] for name in fold), *(folds.validation or [])]:
        if name not in names:
            raise unknown(f"{folds.by} in the folds", name, names)
    if len(names) < 2:
        raise HarError(f"Folds by {folds.by} need two or more, and there is only {listing(names)}. Use `by: time`.")
    count = min(folds.count or len(names), len(names))
    tests = folds.test or [names[fold::count] for fold in range(count)]
    named = [*(name for fold in tests for name in fold), *(folds.validation or [])]
    if twice := sorted({name for name in named if named.count(name) > 1}):
        raise HarError(f"{listing(twice)} would be held out twice. Name each group once in `test` and `validation`.")
    return [_partition(pieces, lambda piece: group(piece) in test) for test in tests]  # noqa: B023


def _time_folds(store: Store, folds: Folds) -> list[tuple[list[Piece], list[Piece]]]:
    if store.schema.clips or folds.test or folds.validation:
        raise HarError("Folds by time cannot divide clips, and take no `test` or `validation`. Use `by: subject`.")
    pieces, tests = whole(store), dict[int, list[Piece]]()
    for piece in pieces:
        cuts = store[piece.recording].cuts
        even = np.linspace(0, piece.end, (folds.count or 5) + 1).tolist()
        for fold, (start, end) in enumerate(pairwise([0.0, *cuts, piece.end] if cuts and not folds.count else even)):
            tests.setdefault(fold, []).append(Piece(piece.recording, start, end))
    return [(clear_of(store, pieces, test), test) for test in tests.values()]


def _partition(pieces: Sequence[Piece], held: Callable[[Piece], bool]) -> tuple[list[Piece], list[Piece]]:
    return [piece for piece in pieces if not held(piece)], [piece for piece in pieces if held(piece)]


def _without(piece: Piece, others: Iterable[Piece], gap: float) -> list[Piece]:
    starts, ends = [piece.start], []
    for other in sorted(others, key=lambda other: other.start):
        ends.append(min(piece.end, other.start - gap))
        starts.append(max(starts[-1], other.end + gap))
    return [Piece(piece.recording, a, b) for a, b in zip(starts, [*ends, piece.end], strict=True) if b - a > 1e-6]


def _by_run(store: Store, pieces: Iterable[Piece]) -> dict[str, list[Piece]]:
    found: dict[str, list[Piece]] = {}
    for piece in pieces:
        found.setdefault(store[piece.recording].run, []).append(piece)
    return found


def _gap(store: Store) -> float:
    """Prepared samples further apart than this were made from different raw ones."""
    return 2 * max(info.reach for info in store.schema.streams.values())


def _text(piece: Piece) -> str:
    return f"{piece.recording} {piece.start:.1f}-{piece.end:.1f} s"
