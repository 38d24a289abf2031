"""Simulated picking recordings as the grabbing paper's devices write them, each device on a clock of its own."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from tqdm import tqdm

from har.files import write_csv, write_json
from har.recording import Segment, runs
from har.simulation import camera, picker
from har.simulation.folder import Folder
from har.simulation.script import Person
from har.simulation.skeleton import Skeleton, inertial

TRUTH = "true_clocks.json"
WATCH_RATE = 50
EPOCH_MS = 1_500_000_000_000
EARTH_FIELD = (12.0, 16.0, -44.0)  # Microtesla.
MARK_ERROR = 0.02  # Seconds by which a label misses its moment.
BORIS_COLUMNS = (
    *("Observation id", "Observation date", "Description", "Observation type", "Source", "Time offset (s)", "FPS"),
    *("Subject", "Behavior", "Behavioral category", "Behavior type", "Time", "Media file name", "Comment"),
)


def write(out: Path, subjects: int = 4, recordings: int = 4, seconds: float = 40, seed: int = 0) -> None:
    """Write `recordings` for each of `subjects`, going round the four cases.

    `TRUTH` is for tests alone. Per recording, it gives in seconds from the watch's first sample the first frame of
    each video, the end of the alignment gesture and the grabs.
    """
    folder = Folder(out, "grabbing", subjects, recordings, seconds, seed)
    truth = {}
    for index, number in tqdm(list(np.ndindex(subjects, recordings)), "Simulating", unit="recording", disable=None):
        take, case = number // len(picker.CASES), picker.CASES[number % len(picker.CASES)]
        rng = np.random.default_rng([seed, index + 1, number + 1])
        visit = picker.simulate(Person.draw(seed, index + 1), case, seconds, rng)
        wall = camera.shelf(np.random.default_rng(seed), boxes=(index + take) % 2 == 0)
        name = f"P{index + 1}/{case}_{take + 1:02}"
        truth[name] = _write_recording(folder, name, visit, wall, rng)
    with folder.file(TRUTH) as path:
        write_json(path, {"version": 1, "recordings": truth})


def _write_recording(
    folder: Folder, name: str, visit: picker.Visit, wall: np.ndarray, rng: np.random.Generator
) -> dict[str, Any]:
    watch, third_person = rng.uniform(0, 1.4), rng.uniform(-8, 1)
    frames = range(rng.integers(round(1.4 * picker.RATE)), len(visit.body.heading), picker.RATE // camera.RATE)
    first_person = frames.start / picker.RATE
    _write_watch(folder, name, visit.body, watch, rng)
    with folder.file(f"{name}/first_person.mp4") as path:
        camera.write_video(path, camera.film(visit.body, visit.phones, wall, frames))
    gesture = visit.segments[0]
    mark = replace(gesture, start=gesture.end)
    grabs, scans = ([segment for segment in visit.segments if segment.label == label] for label in ("grab", "scan"))
    views = {
        "first_person": (first_person, [mark, *_in_frame(visit.body, grabs), *scans]),
        "third_person": (third_person, [mark, *grabs]),
    }
    for view, (start, events) in views.items():
        with folder.file(f"{name}/{view}.csv") as path:
            write_csv(path, BORIS_COLUMNS, _boris_rows(name, view, events, start + rng.normal(0, MARK_ERROR)))
    times = {view: start - watch for view, (start, _) in views.items()} | {"alignment": mark.end - watch}
    return times | {"grabs": [[grab.start - watch, grab.end - watch] for grab in grabs]}


def _write_watch(folder: Folder, name: str, body: Skeleton, start: float, rng: np.random.Generator) -> None:
    """The Mannheim collector's three files, from `start` seconds on, with uneven stamps and a few lost samples."""
    orientation = body.orientation("R_wrist")
    acceleration, turning = inertial(body.position("R_wrist"), orientation, picker.RATE)
    sensors = {
        "Accelerometer": (acceleration, 0.08),
        "Gyroscope": (turning, 0.02),
        "MagneticField": (np.array(EARTH_FIELD) @ orientation, 0.6),
    }
    times, epoch = np.arange(len(turning)) / picker.RATE - start, EPOCH_MS + rng.integers(10**9)
    for sensor, (values, noise) in sensors.items():
        later = np.arange(1000 // WATCH_RATE, int(1000 * times[-1]), 1000 // WATCH_RATE)
        stamps = np.r_[0, (later + rng.integers(-2, 3, len(later)))[rng.random(len(later)) > 0.003]]
        table = {"id": np.arange(len(stamps)) + 1, "attr_time": epoch + stamps}
        for axis, column in zip("xyz", values.T, strict=True):
            table[f"attr_{axis}"] = rng.normal(np.interp(stamps / 1000, times, column), noise)
        with folder.file(f"{name}/SDC_WatchSensor{sensor}Data.csv") as path:
            pl.DataFrame(table).write_csv(path, quote_style="always", float_precision=6)


def _in_frame(body: Skeleton, grabs: list[Segment]) -> list[Segment]:
    """The parts of the grabs in which the camera sees the hand."""
    times = np.arange(len(body.heading)) / picker.RATE
    grabbing = np.searchsorted([time for grab in grabs for time in (grab.start, grab.end)], times) % 2 == 1
    seen = grabbing & camera.Camera.worn(body).sees(body.position("R_wrist_end"))
    spans = [(times[first], times[last - 1]) for first, last in zip(*runs(seen), strict=True) if seen[first]]
    return [Segment(start, end, "grab in frame") for start, end in spans if end - start > 0.1]


def _boris_rows(name: str, view: str, events: Iterable[Segment], start: float) -> list[list[object]]:
    """BORIS's tabular export for a video that begins at `start` seconds."""
    moments = []
    for event in events:
        kinds = {"POINT": event.end} if event.start == event.end else {"START": event.start, "STOP": event.end}
        moments += [(time - start, kind, event.label) for kind, time in kinds.items()]
    observation = [f"{name} {view}", "2017-07-14 02:40:00", "simulated", "Media file(s)", f"player #1:{view}.mp4"]
    return [
        [*observation, 0.0, camera.RATE, name.split("/")[0], label, "", kind, f"{time:.3f}", f"{view}.mp4", ""]
        for time, kind, label in sorted(moments)
    ]
