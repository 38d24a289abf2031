import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from har.data.folds import Piece, whole
from har.data.overlaps import Overlaps, sketch
from har.data.provenance import learned_from, seen_by
from har.data.signatures import Signature
from har.data.store import Store
from har.errors import HarError
from har.ingest import is_current, prepare_store
from tests.recordings import write_labels, write_manifest, write_table

WATCH = {"kind": "imu", "files": "{subject}/watch.csv"}
SHELF = {"kind": "signal", "files": "shelf.csv"}
LABELS = {"files": "{subject}/labels.csv"}


def motion(seed, frames=500, channels=6):
    """The same slow wave for every seed, under a little noise of its own."""
    wave = np.sin(np.arange(frames)[:, None] / 20 + np.arange(channels))
    return wave + np.random.default_rng(seed).normal(0, 0.03, (frames, channels))


def write_sensor(path, seed, decimals=6, start=0):
    names = [f"{sensor}_{axis}" for sensor in ("linear_acc", "gyro") for axis in "xyz"]
    columns = dict(zip(names, motion(seed).round(decimals).T, strict=True))
    write_table(path, {"time": start + np.arange(500) / 50, "battery": [80] * 500} | columns)


def write_people(folder, *seeds, decimals=6):
    for seed in seeds:
        write_sensor(folder / f"p{seed}" / "watch.csv", seed, decimals)
        write_sensor(folder / f"p{seed}" / "belt.csv", 100 + seed, decimals, start=2)
        write_labels(folder / f"p{seed}" / "labels.csv", (2, 5, "walk"), (5, 10, "pick"))
    write_sensor(folder / "shelf.csv", 99)


def store_of(folder, **changes):
    content = {"streams": {"watch": WATCH, "shelf": SHELF}, "labels": LABELS} | changes
    return prepare_store(str(write_manifest(folder, **content)), str(folder / "store.h5"))


def provenance_of(store, pieces=None):
    return json.loads(json.dumps({"learned_from": learned_from(store, pieces or whole(store))}))


@pytest.mark.parametrize(
    "changes",
    [
        {"classes": ["pick", "walk"], "subject": "worker {subject}"},
        {"streams": {"wrist": WATCH | {"rate": 12.5, "channels": "gyro", "units": "deg/s"}}},
        {"streams": {"watch": WATCH | {"rename": {"gyro": "turn"}, "exclude": "linear_acc"}}},
        {"streams": {"watch": WATCH | {"time": False, "file_rate": 40}}},
    ],
)
def test_a_recording_is_known_after_saving_renaming_and_editing(tmp_path, changes):
    write_people(tmp_path / "old", 1, 2)
    provenance = provenance_of(store_of(tmp_path / "old"))
    write_people(tmp_path / "new", 1, 3, decimals=1)
    (tmp_path / "new" / "p1").rename(tmp_path / "new" / "anna")
    watch = tmp_path / "new" / "anna" / "watch.csv"
    watch.write_bytes(watch.read_bytes().replace(b",", b";").replace(b"\n", b"\r\n"))
    write_labels(tmp_path / "new" / "anna" / "labels.csv", (0, 6, "walk"), (6, 10, "pick"))
    store = store_of(tmp_path / "new", **changes)
    assert seen_by(provenance, store) == [Piece("anna", 0, store["anna"].duration)]


def test_a_piece_moves_with_the_clock(tmp_path):
    write_people(tmp_path, 1)
    belt = WATCH | {"files": "{subject}/belt.csv"}
    provenance = provenance_of(
        store_of(tmp_path, streams={"watch": WATCH, "belt": belt}), [Piece("p1", 4, 7)]
    )
    (piece,) = seen_by(provenance, store_of(tmp_path, streams={"belt": belt}))
    assert piece[1:] == pytest.approx((2, 5))


def keep_rows(source, target, *parts):
    header, *rows = source.read_text().splitlines(keepends=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(header + "".join(row for part in parts for row in rows[part]))


def test_a_trimmed_copy_is_known_and_so_is_its_original(tmp_path):
    write_people(tmp_path / "old", 1)
    write_people(tmp_path / "new", 2)
    keep_rows(tmp_path / "old/p1/watch.csv", tmp_path / "new/anna/watch.csv", slice(150, 450))
    old = store_of(tmp_path / "old")
    new = store_of(tmp_path / "new", streams={"watch": WATCH}, labels=[])
    assert seen_by(provenance_of(old, [Piece("p1", 0, 10)]), new) == [Piece("anna", 0, 6)]
    assert seen_by(provenance_of(old, [Piece("p1", 4, 7)]), new) == [Piece("anna", 1, 4)]
    assert seen_by(provenance_of(old, [Piece("p1", 0, 3)]), new) == []
    assert seen_by(provenance_of(new, [Piece("anna", 0, 6)]), old) == [Piece("p1", 3, 9)]


def test_a_trimmed_copy_is_refused_but_the_other_half_is_not(tmp_path):
    write_people(tmp_path, 1)
    first, second = tmp_path / "p1/watch.csv", tmp_path / "p2/watch.csv"
    keep_rows(first, second, slice(250, None))
    with pytest.raises(HarError, match="p1 and p2 have the same samples"):
        store_of(tmp_path, labels=[])
    keep_rows(first, first, slice(250))
    assert len(store_of(tmp_path, labels=[]).recordings) == 2


@given(st.integers(0, 10_000), st.integers(0, 3000), st.integers(1, 3))
def test_a_quarter_of_a_file_is_found_and_a_like_sensor_at_rest_is_not(seed, first, channels):
    def flickering(seed):
        return np.random.default_rng(seed).integers(0, 3, (4000, channels)) / 256

    times, values = np.arange(4000) / 50, flickering(seed)
    overlaps = Overlaps()
    overlaps.add("whole", Signature.parse(str(sketch(values, times, True))))
    part = sketch(values[first : first + 1000, ::-1], times[:1000], True)
    assert list(overlaps.shifts(part)) == [("whole", pytest.approx(first / 50))]
    assert not list(overlaps.shifts(sketch(flickering(seed + 1), times, True)))


def test_a_video_alone_is_known_again(tmp_path, har):
    har("simulate", "grabbing", "--out", tmp_path, "--subjects=2", "--recordings=1", "--seconds=15")
    first, second = sorted(tmp_path.rglob("first_person.mp4"))
    video = {"kind": "video", "files": "{take}.mp4", "size": 16, "rate": 2}
    shutil.copy(first, tmp_path / "a.mp4")
    store = store_of(tmp_path, streams={"video": video}, labels=[])
    provenance = provenance_of(store, [Piece("a", 0, store["a"].duration)])
    (tmp_path / "a.mp4").rename(tmp_path / "b.mp4")
    shutil.copy(second, tmp_path / "a.mp4")
    store = store_of(tmp_path, streams={"camera": video | {"rate": 1}}, labels=[])
    assert seen_by(provenance, store) == [Piece("b", 0, store["b"].duration)]


def test_a_copy_that_was_saved_again_is_refused(tmp_path):
    write_people(tmp_path, 1, 2)
    write_sensor(tmp_path / "p2" / "watch.csv", 1, decimals=2)
    with pytest.raises(HarError, match="p1 and p2 have the same samples"):
        store_of(tmp_path)
    assert len(store_of(tmp_path, run="one").recordings) == 2


@given(st.integers(0, 10_000), st.integers(20, 3000), st.integers(1, 4), st.floats(0.01, 1000))
def test_rounding_units_and_order_keep_a_signature_and_other_noise_does_not(
    seed, frames, decimals, unit
):
    values = motion(seed, frames)
    signature = Signature.parse(str(Signature.of_samples(values, 0, 1, True).brief()))
    saved = values.round(decimals + (frames < 100))[:, ::-1] * unit
    assert signature.matches(Signature.of_samples(saved, 0, 1, True))
    assert not signature.matches(Signature.of_samples(motion(seed + 1, frames), 0, 1, True))


@pytest.mark.parametrize(
    "values",
    [np.ones((500, 3)), np.full((500, 3), np.nan), np.arange(500.0)[:, None], motion(0, 3)],
    ids=["constant", "gaps", "counter", "three samples"],
)
def test_samples_that_tell_nothing_match_nothing(values):
    signature = Signature.of_samples(values, 0, 1, True)
    assert not signature.matches(signature)


def test_things_at_rest_in_the_same_file_do_not_match():
    shelf = np.random.default_rng(0).normal(0, 0.001, (500, 30))
    first, second = (np.hstack([shelf, motion(seed)]) for seed in (1, 2))
    signature = Signature.of_samples(first, 0, 1, True)
    assert not signature.matches(Signature.of_samples(second, 0, 1, True))
    assert not replace(signature, own=False).matches(replace(signature, own=False))


def as_format_1(store, fingerprint):
    """A copy of a store of one recording, as har 0.1.0 wrote it."""
    path = shutil.copy(store.path, store.path.with_name("old.h5"))
    with h5py.File(path, "r+") as file:
        header = json.loads(file.pop("header")[()])
        del header["recordings"][0]["signatures"]
        header["recordings"][0]["fingerprint"] = fingerprint
        file["header"] = json.dumps(header)
        file.attrs["version"] = 1
    return Store(path)


def test_format_1_keeps_its_protection(tmp_path):
    rows = [f"{row / 50},{row * row % 17},{row * row % 23}" for row in range(500)]
    (tmp_path / "p1.csv").write_bytes("\n".join(["time,a,b", *rows]).encode())
    (tmp_path / "p1.txt").write_bytes(b"start,end,label\n0,5,walk\n5,10,pick\n")
    load = {"kind": "signal", "rate": 20, "join": {"load": {"files": "{subject}.csv"}}}
    content = {"streams": {"load": load}, "labels": {"files": "{subject}.txt"}}
    released = "e07b382dcbbb8a742e5e-10b95d496ab74c36d67e"  # As har 0.1.0 gives it.
    store = store_of(tmp_path, **content)
    old_store = as_format_1(store, released)
    for either in (store, old_store):
        assert seen_by({"learned_from": [[released, 1, 4]]}, either) == [Piece("p1", 1, 4)]
        assert is_current(either, tmp_path / "manifest.yaml")
    (tmp_path / "p1.txt").write_bytes(b"start,end,label\n0,6,walk\n6,10,pick\n")
    assert not is_current(store, tmp_path / "manifest.yaml")
    assert not is_current(old_store, tmp_path / "manifest.yaml")
    edited = store_of(tmp_path, **content)
    assert seen_by(provenance_of(old_store), edited) == whole(edited)
    assert seen_by(provenance_of(edited), old_store) == whole(old_store)
