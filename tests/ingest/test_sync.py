import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from har.errors import HarError
from har.ingest.sync.matching import Clock, find_clock, match_clocks, read_clock
from har.io.contents import Contents
from har.io.read import read_file
from har.recording import Segment, Stream
from tests.recordings import write_manifest
from tests.turning import wander, write_gyroscope, write_panning_camera

clocks = st.builds(Clock, st.floats(-100, 100), st.floats(-0.01, 0.01))


def device(values, name="gyro", unit="rad/s", rate=100, kind="imu"):
    times = 1.5e9 + np.arange(len(values)) / rate
    channels = tuple(f"{name}.{axis}" for axis in "xyz")
    return Contents(
        "test", {name: Stream(values.astype(np.float32), channels, (unit,) * 3, rate, kind, times)}
    )


def watch(*ends, seconds=60):
    """Ordinary arm movement, and a twisting of the wrist for 1.5 s up to each of `ends`."""
    values, time = 0.5 * wander(seconds, 0), np.arange(seconds * 100) / 100
    for end in ends:
        values[:, 0] += 9 * np.sin(4 * np.pi * (time - end)) * ((end - 1.5 < time) & (time < end))
    return device(values)


def labels(*times, name="Alignment"):
    return Contents(
        "boris",
        segments=[Segment(9, 10, "grab")],
        marks=[Segment(time, time, name) for time in times],
    )


@given(clocks, clocks, st.floats(0, 1e4))
def test_clocks_invert_and_chain(first, second, time):
    assert first.inverse()(first(time)) == pytest.approx(time, abs=1e-8)
    assert first.then(second)(time) == pytest.approx(second(first(time)), abs=1e-8)


@given(st.floats(2, 58), st.floats(0, 30))
def test_a_mark_is_paired_with_the_end_of_the_gesture(end, mark):
    assert find_clock(watch(end), labels(mark)).offset == pytest.approx(end - mark, abs=0.05)
    assert find_clock(labels(mark), watch(end)).offset == pytest.approx(mark - end, abs=0.05)


def test_two_marks_correct_drift():
    truth = Clock(3, 0.002)
    clock = find_clock(watch(truth(5), truth(280), seconds=300), labels(5, 280))
    np.testing.assert_allclose(clock(np.array([0, 150, 300])), [3, 153.3, 303.6], atol=0.04)
    assert find_clock(labels(4, 105), labels(2, 102.5)).drift == pytest.approx(0.5 / 100.5)
    assert find_clock(labels(4, 9.1), labels(2, 7)).drift == 0


@pytest.mark.parametrize(
    "a, b, message",
    [
        (watch(), labels(3), "no gesture"),
        (watch(5, 40), labels(3), "no gesture"),
        (watch(5), labels(3, 38), "no gesture"),
        (watch(60.4), labels(3), "no gesture"),
        (watch(5, 40), labels(3, 50), "cannot be those"),
        (labels(1), labels(3, 50), "same moments"),
        (watch(5), labels(3, name="clap"), "no alignment mark.*clap"),
        (device(wander(9, 0), "acc", "m/s^2"), labels(3), "gyroscope"),
        (device(np.zeros((900, 3))), watch(), "movement in both"),
    ],
)
def test_what_cannot_be_aligned_is_refused(a, b, message):
    with pytest.raises(HarError, match=message):
        find_clock(a, b)


def test_a_mark_can_be_named():
    assert find_clock(watch(5), labels(3, name="Clap"), "clap").offset == pytest.approx(2, abs=0.05)
    with pytest.raises(HarError, match="Did you mean 'Clap'"):
        find_clock(watch(5), labels(3, name="Clap"), "Clapp")


def test_markers_match_a_tilted_accelerometer_despite_gaps():
    position = 0.2 * wander(40, 1)
    felt = np.gradient(np.gradient(position, axis=0), axis=0) * 100**2 + (0, 0, 9.81)
    felt = Rotation.from_rotvec([0.5, 1, -0.3]).apply(felt) + np.random.default_rng(0).normal(
        0, 0.3, felt.shape
    )
    position[1000:1300] = np.nan
    markers, sensor = (
        device(position, "hand", "m", kind="body"),
        device(felt[733::2], "acc", "m/s^2", rate=50),
    )
    assert find_clock(markers, sensor).offset == pytest.approx(7.33, abs=0.02)
    assert find_clock(sensor, markers).offset == pytest.approx(-7.33, abs=0.02)


@given(
    st.integers(0, 10_000),
    st.sampled_from([5, 12, 40]),
    st.sampled_from([0.03, 0.12, 0.5]),
    st.booleans(),
)
def test_unrelated_motion_is_refused(seed, seconds, pace, bursts):
    a, b = (wander(seconds, seed + side, pace=pace) for side in (0, 1))
    if bursts:
        a, b = (
            a * np.exp(2 * wander(seconds, seed + 2, pace=0.5)),
            b * np.exp(2 * wander(seconds, seed + 3, pace=0.5)),
        )
    assert match_clocks(device(a), device(b)).confidence < 0.5


def test_motion_that_only_repeats_is_refused():
    steps = np.tile(wander(1.1, 0), (30, 1)) + 0.05 * wander(33, 1)
    with pytest.raises(HarError, match="no single offset"):
        find_clock(device(steps), device(steps[300:] + 0.05 * wander(30, 2)))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A panning camera, its gyroscope started 2.3 s later, and another one."""
    folder = tmp_path_factory.mktemp("sync")
    write_panning_camera(folder)
    write_gyroscope(folder / "other_gyroscope.csv", wander(12, 6))
    return folder


def test_the_command_prints_plots_and_saves_the_offset(har, files, tmp_path):
    outputs = ("--plot", tmp_path / "sync.svg", "--out", tmp_path / "sync.json")
    found = json.loads(
        har("sync", files / "camera.mp4", files / "gyroscope.csv", "--json", *outputs).out
    )
    assert found["offset"] == pytest.approx(2.3, abs=0.02) and found["confidence"] > 0.5
    assert read_clock(tmp_path / "sync.json") == Clock(found["offset"])
    assert "picture shift" in (tmp_path / "sync.svg").read_text()


def test_a_refusal_leaves_a_plot_but_no_result(har, files, tmp_path):
    outputs = ("--plot", tmp_path / "sync.svg", "--out", tmp_path / "sync.json")
    result = har(
        "sync", files / "camera.mp4", files / "other_gyroscope.csv", "--json", *outputs, status=1
    )
    assert "No sure offset" in result.err and not result.out
    assert (
        "REFUSED" in (tmp_path / "sync.svg").read_text() and not (tmp_path / "sync.json").exists()
    )


def test_one_like_turn_in_unrelated_files_is_only_suggested(har, tmp_path):
    for seed, (name, seconds) in enumerate([("a_gyro.csv", 12), ("b_gyro.csv", 10.5)]):
        turning = 0.03 * wander(seconds, seed)
        turning[-50:, 0] += np.linspace(0, 2, 50)
        write_gyroscope(tmp_path / name, turning)
    pair = (tmp_path / "a_gyro.csv", tmp_path / "b_gyro.csv")
    assert "only in their large turns" in har("sync", *pair, status=1).err

    def prepare(clock, status):
        first = {"kind": "imu", "files": "a_gyro.csv"}
        second = {"kind": "imu", "files": "b_gyro.csv", "clock": clock}
        manifest = write_manifest(tmp_path, streams={"a": first, "b": second})
        return har("prepare", manifest, "--out", tmp_path / "store.h5", status=status)

    (offset,) = re.findall(r"`clock: \{offset: (\S+)\}`", prepare("motion", 1).err)
    assert float(offset) == pytest.approx(1.5, abs=0.05)
    prepare({"offset": float(offset)}, 0)


def test_a_known_offset_is_taken_as_given(har, files, tmp_path):
    pair = (files / "gyroscope.csv", files / "other_gyroscope.csv")
    assert (
        "starts at -4.250 s"
        in har("sync", *pair, "--offset", -4.25, "--plot", tmp_path / "sync.png").out
    )
    assert "one of the inputs" in har("sync", *pair, "--out", pair[0], status=1).err


def test_simulated_pickers_are_aligned_by_their_gesture(har, tmp_path):
    har(
        "simulate",
        "grabbing",
        "--out",
        tmp_path,
        "--subjects",
        1,
        "--recordings",
        2,
        "--seconds",
        20,
    )
    truths = json.loads((tmp_path / "true_clocks.json").read_text())["recordings"]
    assert len(truths) == 2
    for name, truth in truths.items():
        pair = (
            tmp_path / name / "SDC_WatchSensorGyroscopeData.csv",
            tmp_path / name / "third_person.csv",
        )
        found = json.loads(har("sync", *pair, "--json", "--plot", tmp_path / "sync.svg").out)
        assert found["offset"] == pytest.approx(truth["third_person"], abs=0.1)


@pytest.mark.realdata
def test_a_real_camera_suggests_its_own_gyroscope_and_no_other(shared):
    camera, gyroscope = (
        read_file(shared / "formats/sync" / name) for name in ("camera.mp4", "gyroscope.csv")
    )
    match = match_clocks(camera, gyroscope)  # It is stabilised, and turns once.
    assert match.candidate and match.clock.offset == pytest.approx(1.5, abs=0.05)
    backwards = {
        name: replace(stream, values=stream.values[::-1])
        for name, stream in gyroscope.streams.items()
    }
    for a, b in [
        (camera, Contents("test", backwards)),
        (read_file(shared / "formats/video/first_person_gopro.mp4"), gyroscope),
        *((read_file(path), gyroscope) for path in (shared / "formats/imu").glob("*.csv")),
    ]:
        match = match_clocks(a, b)
        assert match.confidence < 0.5 and not match.candidate


def test_a_gyroscope_is_matched_whatever_its_file_is_called(har, tmp_path):
    turning = wander(20, 3)
    first = write_gyroscope(tmp_path / "gyroscope.csv", turning)
    second = write_gyroscope(tmp_path / "watch.csv", turning[250:] * [1, -1, 1])
    offset = json.loads(har("sync", first, second, "--json").out)["offset"]
    assert offset == pytest.approx(2.5, abs=0.02)
