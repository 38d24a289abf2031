import numpy as np
import pytest

from tests.recorded import c3d_bytes
from tests.recordings import (
    EPOCH,
    PERSON,
    prepared,
    refused,
    wave,
    write_mocap,
    write_table,
    write_watch,
)

IMU = {"kind": "imu", "files": "{recording}.csv"}
BODY = {"kind": "body", "files": "{recording}.csv"}


def test_devices_at_other_rates_and_units_come_out_alike(har, tmp_path):
    write_watch(tmp_path / "a.csv")
    write_watch(tmp_path / "b.csv", rate=200, gravity=1)
    write_watch(tmp_path / "c.csv", rate=100, gravity=1000, unit=" (mg)")
    store = prepared(har, tmp_path, streams={"imu": IMU})
    info = store.schema.streams["imu"]
    assert (info.rate, info.units) == (50, ("m/s^2",) * 3)
    assert [recording.rate for recording in store.recordings.values()] == [50, 200, 100]
    for recording in store.recordings.values():
        np.testing.assert_allclose(
            recording.streams["imu"].values[5:495][:, 0], wave(np.arange(5, 495) / 50), atol=0.01
        )


@pytest.mark.parametrize(
    ("gravity", "stated", "cause"), [(1, "m/s^2", "is in g"), (9.81, "g", "m/s^2 for g")]
)
def test_a_unit_that_gravity_contradicts_is_refused(har, tmp_path, gravity, stated, cause):
    write_watch(tmp_path / "a.csv", gravity=gravity)
    assert cause in refused(har, tmp_path, streams={"imu": IMU | {"units": stated}})
    prepared(har, tmp_path, streams={"imu": IMU | {"units": stated, "check": False}})


def test_positions_are_brought_to_metres_with_z_up_whatever_their_order(har, tmp_path):
    write_mocap(tmp_path / "a.csv", scale=1000, y_up=True)
    write_mocap(tmp_path / "b.csv", dict(reversed(PERSON.items())), y_up=True, unit=" (m)")
    store = prepared(
        har,
        tmp_path,
        streams={"body": BODY | {"units": "mm", "up": "Y", "markers": ["HIP", "H*"]}},
        run="one",
    )
    assert list(store.schema.streams["body"].vectors("m")) == ["HIP", "HAND", "HEAD"]
    for recording in store.recordings.values():
        expected = np.ravel([PERSON[name] for name in ("HIP", "HAND", "HEAD")])
        np.testing.assert_allclose(recording.streams["body"].values[:1][0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("file", "settings", "cause"),
    [
        ({"scale": 1000}, {"units": "m"}, "millimetres or centimetres read as metres"),
        ({}, {"units": "mm"}, "metres read as millimetres"),
        ({}, {}, "does not state the unit"),
        ({"y_up": True}, {"units": "m"}, "up axis is wrong"),
        ({}, {"units": "m", "up": "y"}, "up axis is wrong"),
        ({}, {"units": "m", "markers": ["HEED"]}, "Did you mean 'HEAD'"),
        ({}, {"units": "m", "rename": {"H*": "ONE"}}, "several channels get the name"),
    ],
)
def test_misread_positions_are_refused(har, tmp_path, file, settings, cause):
    write_mocap(tmp_path / "a.csv", **file)
    assert cause in refused(har, tmp_path, streams={"body": BODY | settings})


def test_a_marker_that_a_later_file_lacks_is_an_error_or_a_gap(har, tmp_path):
    write_mocap(tmp_path / "a.csv", PERSON | {"BOX": (1, 1, 1)})
    write_mocap(tmp_path / "b.csv", PERSON | {"CART": (1, 1, 1)}, phase=1)
    stream = BODY | {"units": "m", "markers": "*", "rename": {"HAND": "RFIN"}}
    assert "b.csv: Unknown marker 'BOX'" in refused(har, tmp_path, streams={"body": stream})
    body = prepared(har, tmp_path, streams={"body": stream | {"allow_missing": True}})["b"].streams[
        "body"
    ]
    assert not body.select(["BOX.x"]).mask.any()
    assert body.select(["RFIN.x"]).mask.all()


def test_a_position_of_exactly_zero_is_a_gap(har, tmp_path):
    points = np.tile(np.array(list(PERSON.values()), float), (50, 1, 1))
    points[::2] += 0.01
    points[10:30, 1] = 0
    np.save(tmp_path / "a.npy", points)
    stream = {
        "kind": "body",
        "files": "{recording}.npy",
        "columns": list(PERSON),
        "units": "m",
        "rate": 10,
    }
    mask = prepared(har, tmp_path, streams={"body": stream})["a"].streams["body"].mask
    assert np.flatnonzero(~mask.all(axis=1)).tolist() == list(range(10, 30))


def test_files_of_one_device_are_joined_by_their_stamps(har, tmp_path):
    for name, rate, late in (("acc", 50, 0), ("gyro", 100, 0.5)):
        times = late + np.arange(5 * rate) / rate
        write_table(
            tmp_path / f"a_{name}.csv", {"time": EPOCH + times} | dict.fromkeys("xyz", wave(times))
        )
    parts = {
        "acc": {"files": "{recording}_acc.csv"},
        "gyro": {"files": "{recording}_gyro.csv", "units": "deg/s"},
    }
    imu = prepared(har, tmp_path, streams={"imu": {"kind": "imu", "join": parts}})["a"].streams[
        "imu"
    ]
    assert imu.channels == ("acc.x", "acc.y", "acc.z", "gyro.x", "gyro.y", "gyro.z")
    np.testing.assert_allclose(
        np.degrees(imu.values[30:250][:, 3]), imu.values[30:250][:, 0], atol=0.01
    )
    assert not imu.mask[:25, 3:].any()


@pytest.mark.parametrize(
    "clock",
    [
        {"offset": 2},
        {"marks": [[1, 3]]},
        {"marks": [[0, 2], [5, 7]]},
        {"files": "{recording}.json"},
    ],
)
def test_a_second_device_is_placed_by_its_clock(har, tmp_path, clock):
    write_watch(tmp_path / "a.csv", phase=0.3)
    write_watch(tmp_path / "other" / "a.csv", start=500, seconds=6, phase=0.3)
    (tmp_path / "a.json").write_text('{"offset": 2.0, "confidence": 0.9}')
    other = {"kind": "imu", "files": "other/{recording}.csv"}
    assert "another clock" in refused(har, tmp_path, streams={"imu": IMU, "other": other})
    streams = prepared(har, tmp_path, streams={"imu": IMU, "other": other | {"clock": clock}})[
        "a"
    ].streams
    assert not streams["other"].mask[:100].any()
    np.testing.assert_allclose(
        streams["other"].values[100:], streams["imu"].values[100:400], atol=1e-4
    )


def test_two_marks_correct_drift(har, tmp_path):
    write_watch(tmp_path / "a.csv", seconds=100)
    times = np.arange(5000) / 50
    write_table(tmp_path / "other" / "a.csv", {"time": times, "level": wave(1 + 1.005 * times)})
    other = {
        "kind": "signal",
        "files": "other/{recording}.csv",
        "clock": {"marks": [[0, 1], [80, 81.4]]},
    }
    streams = prepared(har, tmp_path, streams={"imu": IMU, "other": other})["a"].streams
    np.testing.assert_allclose(
        streams["other"].values[50:5000], streams["imu"].values[50:][:, :1], atol=0.002
    )


def test_a_recording_may_lack_an_optional_stream(har, tmp_path):
    for phase, name in enumerate(("a.csv", "b.csv", "left/b.csv")):
        write_watch(tmp_path / name, phase=phase)
    left = {"kind": "imu", "files": "left/{recording}.csv", "optional": True}
    store = prepared(har, tmp_path, streams={"imu": IMU, "left": left})
    assert [list(recording.streams) for recording in store.recordings.values()] == [
        ["imu"],
        ["imu", "left"],
    ]


def test_one_wild_stamp_is_refused(har, tmp_path):
    write_table(
        tmp_path / "a.csv", {"time": [*(np.arange(99) / 100), 900_000], "level": range(100)}
    )
    assert "jumps" in refused(har, tmp_path, streams={"imu": IMU})


def test_seconds_read_as_milliseconds_are_refused(har, tmp_path):
    write_table(tmp_path / "a.csv", {"time": np.arange(500) / 50, "level": range(500)})
    assert "time_unit" in refused(
        har, tmp_path, streams={"imu": IMU | {"time_unit": "ms", "rate": 50}}
    )


def test_milliseconds_read_as_seconds_are_refused(har, tmp_path):
    write_table(tmp_path / "a.csv", {"time": np.arange(500) * 20, "level": range(500)})
    assert "time_unit" in refused(
        har, tmp_path, streams={"imu": IMU | {"time_unit": "s", "rate": 50}}
    )
    assert "time_unit" in refused(har, tmp_path, streams={"imu": IMU | {"time_unit": "s"}})
    assert prepared(har, tmp_path, streams={"imu": IMU | {"rate": 50}})["a"].duration == 10


def test_events_become_channels(har, tmp_path):
    write_watch(tmp_path / "a.csv")
    write_table(
        tmp_path / "scans" / "a.csv", {"time": [EPOCH + 1, EPOCH + 6.5], "item": ["A", "B"]}
    )
    write_table(tmp_path / "prints" / "a.csv", {"time": [], "item": []})
    write_table(
        tmp_path / "steps" / "a.csv", {"time": [EPOCH + 2, EPOCH + 5], "step": ["pick", "pack"]}
    )
    parts = {name: {"files": f"{name}/{{recording}}.csv"} for name in ("scans", "prints")}
    steps = {
        "kind": "events",
        "files": "steps/{recording}.csv",
        "column": "step",
        "hold": "next",
        "rate": 1,
    }
    events = {"kind": "events", "join": parts, "rate": 2}
    streams = prepared(har, tmp_path, streams={"imu": IMU, "events": events, "steps": steps})[
        "a"
    ].streams
    on = {
        c: np.flatnonzero(s.select([c]).values[:]).tolist()
        for s in list(streams.values())[1:]
        for c in s.channels
    }
    assert on == {"prints": [], "scans": [2, 3, 13, 14], "pack": [5, 6, 7, 8, 9], "pick": [2, 3, 4]}


def test_angles_and_quaternions_keep_values_that_were_recorded(har, tmp_path):
    flips = np.where(np.arange(500) % 7 < 3, 1.0, -1.0)
    names = ["quat_w", "quat_x", "quat_y", "quat_z", "yaw", "crank", "level"]
    write_table(tmp_path / "a.csv", {"time": np.arange(500) / 100} | dict.fromkeys(names, flips))
    imu = prepared(har, tmp_path, streams={"imu": IMU | {"rate": 30, "angles": "crank"}})[
        "a"
    ].streams["imu"]
    assert [name for name in imu.channels if (np.abs(imu.select([name]).values[:]) != 1).any()] == [
        "level"
    ]


def test_a_file_that_states_its_up_axis_is_turned_once(har, tmp_path):
    points = np.tile([(x + 1, z, -y) for x, y, z in PERSON.values()], (20, 1, 1)) * 1000
    (tmp_path / "a.c3d").write_bytes(c3d_bytes(points, POINT_Y_SCREEN=["+Y"]))
    (tmp_path / "b.c3d").write_bytes(c3d_bytes(points))
    store = prepared(
        har, tmp_path, streams={"body": {"kind": "body", "files": "{recording}.c3d", "up": "y"}}
    )
    for recording in store.recordings.values():
        np.testing.assert_allclose(
            recording.streams["body"].values[:1][0, :3], (1, 0, 1.7), atol=1e-6
        )


ROWS = np.arange(500)
COUNTERS = {
    "frames of a slower camera": ROWS // 3,
    "a byte that overflows": (ROWS + 77) % 256,
    "seconds left": 12.34 - ROWS / 50,
    "a date": EPOCH + ROWS / 50,
    "steps taken": np.cumsum(ROWS % 97 < ROWS // 40),
}


@pytest.mark.parametrize("values", COUNTERS.values(), ids=COUNTERS)
@pytest.mark.parametrize("settings", [{}, {"channels": ["acc", "pulse", "gripping", "v"]}])
def test_what_only_counts_or_tells_the_time_is_no_channel(har, tmp_path, values, settings):
    write_watch(tmp_path / "a.csv", v=values, pulse=70 + ROWS % 30, gripping=ROWS // 100 % 2)
    channels = (
        prepared(har, tmp_path, streams={"imu": IMU | settings}).schema.streams["imu"].channels
    )
    assert channels[3:] == ("pulse", "gripping")


def test_a_stream_of_nothing_but_counters_is_refused(har, tmp_path):
    write_watch(tmp_path / "a.csv", v=ROWS)
    streams = {"imu": IMU, "place": IMU | {"channels": "v"}}
    assert "only channels that count" in refused(har, tmp_path, streams=streams)


def test_bare_axes_of_a_joined_file_are_its_vector(har, tmp_path):
    np.savetxt(tmp_path / "a.txt", wave(ROWS[:, None] / 50, np.arange(3)))
    write_table(tmp_path / "a.csv", dict.fromkeys("xyz", wave(ROWS / 50)))
    parts = {
        "gyro": {"files": "{recording}.txt", "columns": ["x", "y", "z"], "units": "rad/s"},
        "mag": {"files": "{recording}.csv"},
    }
    store = prepared(har, tmp_path, streams={"imu": {"kind": "imu", "rate": 50, "join": parts}})
    assert list(store.schema.streams["imu"].vectors()) == ["gyro", "mag"]
