import numpy as np
import pytest

from har.ingest import prepare_store
from har.io.boris import write_project
from har.recording import Segment
from tests.recordings import EPOCH, prepared, refused, spans, write_labels, write_table, write_watch

STREAMS = {"imu": {"kind": "imu", "files": "{recording}.csv"}}
FILE = {"files": "labels/{recording}.csv"}
HALVES = [(0, 5, "walk"), (5, 10, "pick")]


@pytest.fixture
def labelled(tmp_path):
    """Write labels for a recording of ten seconds whose stamps start at 0."""
    write_watch(tmp_path / "a.csv", start=0, labels=False)
    return lambda *rows: write_labels(tmp_path / "labels" / "a.csv", *rows)


def test_a_label_that_is_spelt_otherwise_in_some_rows_stays_one_segment(har, tmp_path):
    spelt = np.repeat(["walk", "WALK", "\uff57alk", "walk", "pick"], [100, 1, 2, 147, 250])
    write_watch(tmp_path / "a.csv", labels=False, label=spelt)
    store = prepared(
        har, tmp_path, streams=STREAMS, labels={"column": "label"}, classes=["walk", "pick"]
    )
    assert spans(store["a"]) == HALVES


@pytest.mark.parametrize("cell", ["0.25 g", "2.5m/s2"])
def test_an_axis_with_units_in_its_cells_is_not_taken_for_text(har, tmp_path, cell):
    write_watch(tmp_path / "a.csv", acc_x=[cell] * 500)
    assert f"{cell!r} in 'acc_x' is not a number" in refused(
        har, tmp_path, streams=STREAMS, labels={"column": "label"}
    )


def test_a_numeric_label_column_never_becomes_a_channel(har, tmp_path):
    write_watch(
        tmp_path / "a.csv",
        labels=False,
        code=np.repeat([1.0, 2.0], 250),
        bent=np.repeat([0, 1], [400, 100]),
    )
    store = prepared(
        har, tmp_path, streams=STREAMS, labels={"column": "code", "attributes": ["bent"]}
    )
    assert store.schema.streams["imu"].channels == ("acc.x", "acc.y", "acc.z")
    assert spans(store["a"]) == [(0, 5, "1"), (5, 8, "2"), (8, 10, "2")]
    assert (store.schema.attributes, [s.attributes for s in store["a"].segments]) == (
        ("bent",),
        [(0,), (0,), (1,)],
    )


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ([(EPOCH, EPOCH + 5, "walk"), (EPOCH + 5, EPOCH + 11, "pick")], {}),
        (HALVES, {"clock": "start"}),
        ([(3, 8, "walk"), (8, 13, "pick")], {"clock": {"offset": -3}}),
        (
            [(EPOCH + 3600, EPOCH + 3605, "walk"), (EPOCH + 3605, EPOCH + 3610, "pick")],
            {"clock": {"offset": -3600}},
        ),
        ([(0, 250, "walk"), (250, 500, "pick")], {"time_unit": "frames"}),
        ([(0, 5000, "walk"), (5000, 10000, "pick")], {"time_unit": "ms", "clock": "start"}),
    ],
)
def test_segments_on_any_clock_give_the_same(har, tmp_path, rows, settings):
    write_watch(tmp_path / "a.csv", labels=False)
    write_labels(tmp_path / "labels" / "a.csv", *rows)
    assert spans(prepared(har, tmp_path, streams=STREAMS, labels=FILE | settings)["a"]) == HALVES
    if settings:
        assert "mostly outside the data" in refused(har, tmp_path, streams=STREAMS, labels=FILE)


@pytest.mark.parametrize("suffix", ["npy", "txt"])
def test_a_label_per_frame_follows_the_samples(har, tmp_path, suffix):
    write_watch(tmp_path / "a.csv", labels=False)
    save = np.save if suffix == "npy" else np.savetxt
    content = {
        "streams": STREAMS,
        "labels": {"files": f"{{recording}}.{suffix}"},
        "map": {0: "walk", 1: "pick"},
    }
    save(tmp_path / f"a.{suffix}", np.repeat([0, 1], 250))
    assert spans(prepared(har, tmp_path, **content)["a"]) == HALVES
    save(tmp_path / f"a.{suffix}", np.repeat([0, 1], 125))
    assert "labels 250 frames, but the recording has 500" in refused(har, tmp_path, **content)


def test_one_table_can_label_all_recordings(har, tmp_path):
    write_watch(tmp_path / "a.csv", start=0, labels=False)
    write_watch(tmp_path / "b.csv", start=0, labels=False, phase=1)
    table = {
        "recording": ["b", "a"],
        "start": [1, 2],
        "end": [3, 4],
        "label": ["walk", "pick"],
        "heavy": [0, 1],
    }
    write_table(tmp_path / "all.txt", table)
    store = prepared(
        har, tmp_path, streams=STREAMS, labels={"files": "all.txt", "attributes": "heavy"}
    )
    assert (spans(store["a"]), spans(store["b"])) == ([(2, 4, "pick")], [(1, 3, "walk")])
    assert store["a"].segments[0].attributes == (1,)


def test_a_clip_is_labelled_by_its_path(har, tmp_path):
    write_watch(tmp_path / "pick" / "a.csv", labels=False)
    streams = {"imu": {"kind": "imu", "files": "{activity}/{take}.csv"}}
    store = prepared(har, tmp_path, streams=streams, labels={"tag": "activity"})
    assert store.schema.clips
    assert spans(store["pick/a"]) == [(0, 10, "pick")]


def test_labels_are_mapped_ignored_and_filled(har, tmp_path, labelled):
    labelled(
        (1, 2, "Pick pen"), (1.5, 3, "pick box"), (2, 5, "walk"), (6, 7, "Fault"), (8, 9, "GRAB")
    )
    content = {
        "classes": ["none", "grab"],
        "map": {"pick*": "grab", "*": "none"},
        "ignore": "fault",
    }
    store = prepared(
        har,
        tmp_path,
        streams=STREAMS,
        labels=FILE,
        background="none",
        attributes={"busy": "gr*"},
        cuts=[5],
        **content,
    )
    expected = [
        (0, 1, "none"),
        (1, 3, "grab"),
        (3, 6, "none"),
        (7, 8, "none"),
        (8, 9, "grab"),
        (9, 10, "none"),
    ]
    assert spans(store["a"]) == expected
    assert [segment.attributes for segment in store["a"].segments[:2]] == [(0,), (1,)]
    assert (store.schema.classes, store["a"].cuts) == (("none", "grab"), (5,))


def test_overlaps_are_refused_unless_they_are_one_frame(har, tmp_path, labelled):
    labelled((0, 5.02, "walk"), (5, 10, "pick"))
    assert spans(prepared(har, tmp_path, streams=STREAMS, labels=FILE)["a"]) == HALVES
    labelled((0, 6, "walk"), (5, 10, "pick"))
    assert "overlap from 5.00 to 6.00 s" in refused(har, tmp_path, streams=STREAMS, labels=FILE)


def test_corrections_replace_the_labels_of_the_recordings_that_they_have(har, tmp_path, labelled):
    labelled((0, 5, "walk"), (5, 10, "pick"))
    fixed = {"files": "fixed/{recording}.txt", "optional": True, "replaces": True}
    assert spans(prepared(har, tmp_path, streams=STREAMS, labels=[FILE, fixed])["a"]) == HALVES
    (tmp_path / "fixed").mkdir()
    (tmp_path / "fixed/a.txt").write_text("start,end,label\n0,3,walk\n3,10,pick\n")
    found = prepared(har, tmp_path, streams=STREAMS, labels=[FILE, fixed])["a"]
    assert spans(found) == [(0, 3, "walk"), (3, 10, "pick")]
    both = [FILE, fixed | {"replaces": False}]
    assert "`replaces: true`" in refused(har, tmp_path, streams=STREAMS, labels=both)


@pytest.mark.parametrize("typo", ["walkng", "Walking"])
def test_a_misspelt_label_is_refused(har, tmp_path, labelled, typo):
    labelled((0, 1, "walking"), (2, 3, "walking"), (4, 5, "walking"), (6, 7, typo))
    assert "misspelling of 'walking'" in refused(har, tmp_path, streams=STREAMS, labels=FILE)


def test_a_full_stop_makes_no_class_of_its_own(har, tmp_path, labelled):
    labelled((0, 1, "walking"), (2, 3, "walking."))
    assert "misspelling" in refused(har, tmp_path, streams=STREAMS, labels=FILE)


def test_a_label_that_is_no_class_is_refused(har, tmp_path, labelled):
    labelled((0, 1, "walkng"))
    assert "Did you mean 'walking'" in refused(
        har, tmp_path, streams=STREAMS, labels=FILE, classes=["walking"]
    )


@pytest.mark.parametrize(
    "labels",
    [
        {"column": "label"},
        {"files": "labels/{recording}.csv", "clock": "start"},
        {"files": "frames/{recording}.csv", "time_unit": "frames"},
    ],
)
def test_a_jump_of_the_clock_has_no_label(har, tmp_path, labels):
    times = EPOCH + np.arange(500) / 50 + np.repeat([0, 600], [150, 350])
    write_watch(tmp_path / "a.csv", time=times)
    write_labels(tmp_path / "labels" / "a.csv", (0, 605, "walk"), (605, 610, "pick"))
    write_labels(tmp_path / "frames" / "a.csv", (0, 250, "walk"), (250, 500, "pick"))
    store = prepared(har, tmp_path, streams=STREAMS, labels=labels, background="other")
    assert spans(store["a"]) == [(0, 3, "walk"), (603, 605, "walk"), (605, 610, "pick")]


def test_a_label_stays_while_any_sensor_has_data(har, tmp_path, labelled):
    labelled(*HALVES)
    rows = np.arange(500)
    for name, (first, last) in {"a": (100, 300), "left/a": (200, 400)}.items():
        level = np.where((first <= rows) & (rows < last), "", rows % 7 * first)
        write_table(tmp_path / f"{name}.csv", {"time": rows / 50, "level": level})
    streams = STREAMS | {"left": {"kind": "signal", "files": "left/{recording}.csv"}}
    store = prepared(har, tmp_path, streams=streams, labels=FILE)
    assert spans(store["a"]) == [(0, 4, "walk"), (6, 10, "pick")]


@pytest.mark.parametrize(("samples", "labels"), [("+01:00", ""), ("", "-05:00")])
def test_times_with_no_zone_are_on_the_wall_clock_of_those_with_one(har, tmp_path, samples, labels):
    stamps = [f"2024-06-03 08:00:{row / 50:05.2f}{samples}" for row in range(500)]
    write_watch(tmp_path / "a.csv", labels=False, time=stamps)
    start, middle, end = (f"2024-06-03 08:00:{second:02}{labels}" for second in (0, 5, 10))
    write_labels(tmp_path / "labels" / "a.csv", (start, middle, "walk"), (middle, end, "pick"))
    assert spans(prepared(har, tmp_path, streams=STREAMS, labels=FILE)["a"]) == HALVES


def test_times_with_no_zone_are_refused_beside_a_change_to_summer_time(har, tmp_path):
    stamps = [f"2024-03-31 01:59:{55 + row / 50:05.2f}+01:00" for row in range(250)]
    stamps += [f"2024-03-31 03:00:{row / 50:05.2f}+02:00" for row in range(250)]
    write_watch(tmp_path / "a.csv", labels=False, time=stamps)
    write_labels(tmp_path / "labels/a.csv", ("2024-03-31 01:59:55", "2024-03-31 01:59:59", "walk"))
    with pytest.raises(AssertionError, match="Write both with zones"):
        prepared(har, tmp_path, streams=STREAMS, labels=FILE)


def test_a_table_without_a_header_counts_samples_from_1_and_finds_01_by_1(har, tmp_path):
    for number in (1, 10):
        write_watch(tmp_path / f"{number:02}.csv", labels=False, phase=number)
    (tmp_path / "all.txt").write_text("1 7 1 250\n1 8 251 500\n10 8 51 100\n")
    columns = {"recording_column": 1, "column": 2, "start": 3, "end": 4}
    counting = {"time_unit": "frames", "first_frame": 1, "end_included": True}
    labels = {"files": "all.txt"} | columns | counting
    store = prepared(har, tmp_path, streams=STREAMS, labels=labels)
    assert (spans(store["01"]), spans(store["10"])) == ([(0, 5, "7"), (5, 10, "8")], [(1, 2, "8")])


class TestCorrectedInBoris:
    """`har predict` names observations after raw files: by their stem, or by their path."""

    @pytest.fixture
    def content(self, tmp_path):
        for phase, name in enumerate(("anna/monday", "ben/monday", "ben/tuesday")):
            write_watch(tmp_path / f"{name}.csv", labels=False, phase=phase)
        return {
            "streams": {"imu": {"kind": "imu", "files": "{subject}/{recording}.csv"}},
            "labels": {"files": "predicted.boris", "observation": "{recording}", "clock": "start"},
        }

    def write(self, folder, *names):
        segments = {name: [Segment(0, end, "pick")] for end, name in enumerate(names, 1)}
        write_project(folder / "predicted.boris", segments, ["pick"])

    def test_each_recording_finds_its_observation(self, har, tmp_path, content):
        self.write(tmp_path, "anna/monday.csv", "ben/monday.csv", "tuesday")
        store = prepared(har, tmp_path, **content)
        assert [recording.segments[0].end for recording in store.recordings.values()] == [1, 2, 3]

    def test_others_may_stay_unlabelled(self, har, tmp_path, content):
        self.write(tmp_path, "tuesday")
        assert "optional: true" in refused(har, tmp_path, **content)
        content["labels"]["optional"] = True
        store = prepared(har, tmp_path, background="other", **content)
        assert [len(recording.segments) for recording in store.recordings.values()] == [0, 0, 2]

    def test_a_name_that_two_recordings_have_is_refused(self, har, tmp_path, content):
        self.write(tmp_path, "monday")
        assert "could be anna/monday or ben/monday" in refused(har, tmp_path, **content)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("long_gap", [(0, 30, "pick"), (129630, 129660, "walk")]),
        ("mixed_zones", [(600, 2400, "pick"), (2400, 5400, "pack")]),
        ("boris_offset", [(5, 10, "pick")]),
        ("zero_rows", [(0, 10, "pick"), (20, 40, "walk")]),
    ],
)
def test_cases_that_went_wrong(shared, tmp_path, case, expected):
    store = prepare_store(shared / "cases" / case / "manifest.yaml", tmp_path / "store.h5")
    assert [spans(recording) for recording in store.recordings.values()] == [expected]
