"""Faults in training data, through `har prepare` and `har inspect`."""

import json

import numpy as np
import pytest

from har.data import WindowDataModule
from tests.recordings import prepared, refused, write_labels, write_manifest
from tests.wrists import CHANNELS, RATE, at_rest, changed, turned, wrist

WATCH = {
    "kind": "imu",
    "files": "{recording}.npy",
    "columns": list(CHANNELS),
    "units": {"acc": "m/s^2", "gyro": "rad/s"},
    "rate": RATE,
}
LABELS = {"files": "{recording}.csv"}


def save(folder, **recordings):
    for name, values in recordings.items():
        np.save(folder / f"{name}.npy", values)
        write_labels(folder / f"{name}.csv", (0, len(values) / RATE, "work"))


def samples(recording):
    return recording.streams["watch"].values[:]


def test_dead_stretches_are_gaps_without_labels_and_real_stillness_is_not(har, tmp_path):
    values = changed(wrist(0, 120), 10, 20, lambda part: part[0])
    values = changed(values, 30, 40, lambda part: part * [1, 1, 1, 0, 0, 0])
    values = changed(values, 50, 60, lambda _: at_rest([0, 0, -9.8], 10))
    values = changed(values, 65, 80, lambda _: at_rest([6, 0, 7.7], 15, noise=0.01))
    # Someone lies still, with a gyroscope that rounds that to zero.
    values = changed(values, 85, 115, lambda _: at_rest([1, 3, 9.3], 30) * [1, 1, 1, 0, 0, 0])
    save(tmp_path, a=values)
    recording = prepared(har, tmp_path, streams={"watch": WATCH}, labels=LABELS)["a"]
    expected = values
    for start, end in (10, 20), (50, 60), (65, 80):
        expected = changed(expected, start, end, lambda _: np.nan)
    expected[30 * RATE : 40 * RATE, 3:] = np.nan
    np.testing.assert_array_equal(samples(recording), expected)
    spans = [(segment.start, segment.end) for segment in recording.segments]
    assert spans == [(0, 10), (20, 50), (60, 65), (80, 120)]
    assert "watch: not worn for 25 s in 2 stretches from 50 s (left out)" in recording.notes

    unchecked = prepared(har, tmp_path, streams={"watch": WATCH | {"check": False}}, labels=LABELS)
    np.testing.assert_array_equal(samples(unchecked["a"]), values)


def test_the_odd_recordings_are_put_right_and_named(har, tmp_path):
    right = {name: wrist(seed) for seed, name in enumerate("abcde")}
    in_degrees = right["e"] * np.repeat([1, 180 / np.pi], 3)
    save(tmp_path, **right | {"d": turned(right["d"], [0, 1, 0]), "e": in_degrees})
    manifest = {"streams": {"watch": WATCH}, "labels": LABELS}

    def check(store):
        for name, values in right.items():
            np.testing.assert_allclose(samples(store[name]), values, atol=1e-4)

    store = prepared(har, tmp_path, **manifest)
    check(store)
    for source in (store.path, write_manifest(tmp_path, **manifest)):
        entries = json.loads(har("inspect", source, "--json").out)["recordings"]
        assert {entry["id"]: entry["faults"] for entry in entries if entry["faults"]} == {
            "d": ["watch: turned by 180 degrees about y for 60 s from 0 s (corrected)"],
            "e": [
                "watch: gyroscope in another unit, 57 times too large for 60 s from 0 s (corrected)"
            ],
        }
    right["f"] = wrist(9)
    save(tmp_path, f=right["f"])
    check(prepared(har, tmp_path, **manifest))  # Nothing is corrected twice.

    write_labels(tmp_path / "d.csv", (0, 60, "overhead"))
    assert not prepared(har, tmp_path, **manifest)["d"].notes


def test_a_model_is_tested_on_recordings_as_they_were_worn(har, tmp_path):
    right = {name: wrist(seed) for seed, name in enumerate("abcde")}
    worn = turned(right["d"], [0, 0, 1], 90) * np.repeat([1, 180 / np.pi], 3)
    save(tmp_path, **right | {"d": worn})
    store = prepared(har, tmp_path, streams={"watch": WATCH}, labels=LABELS)
    np.testing.assert_allclose(samples(store["d"]), right["d"], atol=1e-4)
    data = WindowDataModule(store, 0, folds={"by": "recording", "test": [["d"]]})
    for loader in (data.test_dataloader(), data.predict_dataloader()):
        (excerpt,) = loader
        np.testing.assert_allclose(excerpt.samples("watch", 70, 900), worn[70:970], atol=1e-3)


@pytest.mark.parametrize(
    ("mounting", "axis", "degrees"), [("turned_z", [0, 0, 1], 180), ("y -x z", [0, 0, 1], 90)]
)
def test_a_stated_mounting_applies_to_its_recordings(har, tmp_path, mounting, axis, degrees):
    save(tmp_path, a1=turned(wrist(0, 5), axis, degrees), b1=wrist(1, 5))
    store = prepared(har, tmp_path, streams={"watch": WATCH | {"mounting": {"a*": mounting}}})
    np.testing.assert_allclose(samples(store["a1"]), wrist(0, 5), atol=1e-5)
    np.testing.assert_array_equal(samples(store["b1"]), wrist(1, 5))


def test_the_other_wrist_is_a_mirror_in_which_the_gyroscope_still_fits_gravity(har, tmp_path):
    save(tmp_path, a=wrist(0))
    watch = WATCH | {"mounting": "other_wrist"}
    values = samples(prepared(har, tmp_path, streams={"watch": watch})["a"])
    np.testing.assert_array_equal(values[:, :3], wrist(0)[:, :3] * [-1, 1, 1])
    acc, gyro = np.split(values.reshape(-1, 10, 6).mean(1), 2, axis=1)
    implied = np.cross(acc, gyro)[1:-1]
    assert np.corrcoef(implied.ravel(), (acc[2:] - acc[:-2]).ravel())[0, 1] > 0.8

    assert "turned_z" in refused(har, tmp_path, streams={"watch": WATCH | {"mounting": "x x z"}})
    two_axes = watch | {"exclude": ["gyro.z"]}
    assert "'gyro.x' is not part" in refused(har, tmp_path, streams={"watch": two_axes})
