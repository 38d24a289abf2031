"""The public sample files, against the readings that their README states."""

import json

import ezc3d
import numpy as np
import pytest
from numpy.testing import assert_allclose

from har.io.read import read_file

pytestmark = pytest.mark.realdata
OBSERVATION_1 = [(3.3, 7.75), (9.9, 16.2), (18.35, 24.475), (38.425, 46.1)]


@pytest.fixture
def formats(shared):
    return shared / "formats"


@pytest.mark.parametrize(
    ("name", "frames", "facts"),
    [
        ("c3d/Vicon.c3d", 580, {"rate": 100, "gaps": 0.01}),
        ("c3d/FP_Type1.c3d", 634, {}),
        ("c3d/kinematics_tennis_serve_2players.c3d", 599, {"rate": 50}),
        ("c3d/duplicate_labels.c3d", 1050, {"gaps": 0.74}),
        ("c3d/task.c3d", 364, {}),
        ("c3d/Eb015pi.c3d", 450, {}),
        ("c3d/Eb015vr.c3d", 450, {}),
        ("vicon_csv/markers.csv", 580, {"rate": 100}),
        ("vicon_csv/abridged_data.csv", 6, {"rate": 300}),
        ("imu/mannheim_acc_walking_shin.csv", 21078, {"rate": 50}),
        ("imu/sensor_logger_TotalAcceleration.csv", 522, {}),
        ("imu/sensor_logger_WristMotion.csv", 1702, {"longest_step": 12.37}),
        ("imu/phyphox_semicolon.csv", 12093, {}),
        ("imu/metawear_accelerometer.csv", 206, {"rate": 12.5}),
        ("imu/physics_toolbox.csv", 1940, {}),
        ("imu/xsens_dot.csv", 1916, {"rate": 60}),
        ("sync/gyroscope.csv", 1051, {"rate": 100}),
        ("video/sample_edit_list.mp4", 77, {"width": 1080, "height": 1920, "start": 0}),
        ("video/variable_rate_two_tracks.mp4", 58, {}),
        ("video/starts_at_10_s.mp4", 120, {"start": 0}),
        ("video/first_person_gopro.mp4", 315, {}),
    ],
)
def test_inspect(har, formats, name, frames, facts):
    stream = json.loads(har("inspect", formats / name, "--json").out)["streams"][0]
    assert stream["frames"] == frames
    assert {fact: stream[fact] for fact in facts} == pytest.approx(facts, abs=0.006)


@pytest.mark.parametrize(("name", "message"), [("Eb015sr", "MIPS"), ("Optotrak", "1,149 frames but it holds 29")])
def test_stated_errors(har, formats, name, message):
    assert message in har("inspect", formats / f"c3d/{name}.c3d", status=1).err


@pytest.mark.parametrize("pair", [("c3d/Vicon.c3d", "vicon_csv/markers.csv"), ("c3d/Eb015pi.c3d", "c3d/Eb015vr.c3d")])
def test_one_trial_in_two_forms(formats, pair):
    one, other = (next(iter(read_file(formats / name).streams.values())) for name in pair)
    assert one.channels == other.channels
    assert_allclose(one.values, other.values, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["Eb015pi", "duplicate_labels", "Vicon"])
def test_agrees_with_ezc3d(formats, name):
    streams, data = read_file(formats / f"c3d/{name}.c3d").streams, ezc3d.c3d(str(formats / f"c3d/{name}.c3d"))["data"]
    assert_allclose(streams["markers"].values.ravel() * 1000, data["points"][:3].T.ravel(), rtol=1e-6)
    if "analog" in streams:
        assert_allclose(streams["analog"].values, data["analogs"][0].T, rtol=1e-6)


def test_model_outputs_are_apart_from_markers(formats):
    streams = read_file(formats / "c3d/task.c3d").streams
    assert (len(streams["markers"].channels), len(streams["model_outputs"].channels)) == (3 * 210, 3 * 122)
    assert not (streams["markers"].values.reshape(-1, 3) == 0).all(axis=1).any()


@pytest.mark.parametrize("name", ["mannheim*", "sensor_logger_T*", "sensor_logger_W*", "phyphox*", "meta*", "physics*"])
def test_accelerations_are_in_si_with_gravity(formats, name):
    (path,) = (formats / "imu").glob(name)
    acc = read_file(path).streams["imu"].select(["acc.x", "acc.y", "acc.z"])
    assert 9 < np.median(np.linalg.norm(acc.values, axis=1)) < 16


@pytest.mark.parametrize("name", ["test.boris", "tabular_old.csv", "tabular_old.xlsx", "tabular_v9.csv"])
def test_boris_observation(formats, name):
    segments = read_file(formats / "boris" / name, observation="observation #1").segments
    assert [(segment.start, segment.end) for segment in segments] == OBSERVATION_1


@pytest.mark.parametrize("name", ["aggregated_old.tsv", "aggregated_v9.csv"])
def test_boris_aggregated_exports_match_their_project(formats, name):
    export = read_file(formats / "boris" / name)
    project = read_file(formats / "boris/test.boris", observation="observation #2")
    assert (export.segments, export.marks) == (project.segments, project.marks)


def test_lara_raw_and_annotated_files_show_the_same_motion(shared):
    raw, annotated = (read_file(shared / f"lara/L01_S99_R01{end}.csv") for end in ("", "_A01_N01_norm_data"))
    segments = raw.streams["body"].values.reshape(-1, 22, 6)
    assert_allclose((segments - segments[:, 11:12]).reshape(-1, 132), annotated.streams["body"].values, atol=1e-5)
