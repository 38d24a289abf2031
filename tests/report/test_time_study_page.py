import csv
import subprocess
import sys

import numpy as np
import pytest

from har.data.store import Origin, write_store
from har.files import write_csv
from har.io.boris import write_project
from har.recording import Recording, Segment, Stream
from tests.browser import render

HEADER = ("recording", "start", "end", "label", "confidence")
ODD = "=<b>$x^$</b>"


def work(pick=4):
    """Twelve cycles of 10 s."""
    steps = ((0, pick, "pick low"), (pick, 10, ODD))
    return [
        Segment(10 * n + start, 10 * n + end, label, 0.9 - n / 100)
        for n in range(12)
        for start, end, label in steps
    ]


def table(path, segments, recording="r"):
    write_csv(path, HEADER, [(recording, s.start, s.end, s.label, s.confidence) for s in segments])
    return path


def store(path, segments, simulated=False):
    stream = Stream(np.zeros((120, 1), np.float32), ("x",), ("1",), 1.0)
    write_store(
        path, [(Recording("r", "s", {"x": stream}, 1.0, segments), "")], Origin("set", simulated)
    )
    return path


def figures(path):
    with path.with_suffix(".csv").open() as file:
        return {(row["kind"], row["name"]): row for row in csv.DictReader(file)}


def test_the_whole_page_in_a_browser(har, tmp_path):
    out, truth = tmp_path / "page.html", store(tmp_path / "truth.h5", work(pick=5), simulated=True)
    har(
        "report",
        table(tmp_path / "found.csv", work()),
        "--truth",
        truth,
        "--cycle",
        "pick low",
        "--out",
        out,
    )
    page = render(out)
    assert page["notices"][0].startswith("Simulated data")
    assert len(page["headings"]) == 8
    totals, errors, durations, cycles, postures, _, review = page["tables"]
    assert totals[1] == [ODD, "72.0 s", "72.0 s to 72.0 s", "60.0 %", "60.0 to 60.0 %", "12"]
    assert errors[2] == [
        "pick low",
        "60.0 s",
        "48.0 s",
        "-12.0 s",
        "-12.0 s to -12.0 s",
        "-20.0 %",
        "12",
        "12",
    ]
    assert [row[:3] for row in durations[1:3]] == [
        [ODD, "12", "6.0"],
        [f"{ODD} (true)", "12", "5.0"],
    ]
    assert cycles[1][:3] == ["Found", "11", "10.0"]
    assert postures[1][:2] == ["Bent", "48.0 s"]
    assert review[1] == ["r", "pick low", "0:01:50.0", "0:01:54.0", "0.79"]
    assert {"r", "r (true)", ODD} <= set(page["figures"][-1]["texts"])
    assert min(figure["height"] for figure in page["figures"]) > 50
    assert "b" not in page["tags"]
    assert (page["links"], page["overflow"]) == ([], 0)
    row = figures(out)["activity", f"'{ODD}"]
    assert [
        float(row[name]) for name in ("seconds", "share", "true_seconds", "error", "simulated")
    ] == [
        72,
        0.6,
        60,
        12,
        1,
    ]


def test_workers_are_the_subjects_of_the_truth(har, tmp_path):
    stream = Stream(np.zeros((120, 1), np.float32), ("x",), ("1",), 1.0)
    picks = {"a": ("<i>ann", 4), "b": ("<i>ann", 2), "c": ("=bo", 7)}
    recordings = [
        Recording(name, who, {"x": stream}, 1.0, work()) for name, (who, _) in picks.items()
    ]
    write_store(tmp_path / "truth.h5", [(one, one.id) for one in recordings], Origin("set"))
    found = [table(tmp_path / f"{name}.csv", work(pick), name) for name, (_, pick) in picks.items()]
    out = tmp_path / "page.html"
    har("report", *found, "--truth", tmp_path / "truth.h5", "--cycle-per-recording", "--out", out)
    page = render(out)
    assert next(rows for rows in page["tables"] if rows[0][0] == "Worker")[1:] == [
        ["<i>ann", "2", "240.0 s", "30.0 %", "2", "120.0 s", "\N{EN DASH}"],
        ["=bo", "1", "120.0 s", "70.0 %", "1", "120.0 s", "\N{EN DASH}"],
    ]
    row = figures(out)["worker activity", "pick low"]
    assert (row["worker"], row["seconds"], row["mean"]) == ("'=bo", "84.0", "7.0")


def test_cycles_and_durations_are_compared_only_where_the_truth_has_labels(har, tmp_path):
    """The truth begins late, and lacks a recording. Found steps come a little early."""
    slow = [Segment(0, 30, "pick low"), Segment(30, 100, ODD)]
    true = [Segment(s.start + 100, s.end + 100, s.label) for s in work()]
    early = [Segment(s.start - 0.2, s.end - 0.2, s.label) for s in true]
    found = [table(tmp_path / "r.csv", slow + early), table(tmp_path / "q.csv", slow * 2, "q")]
    truth, out = table(tmp_path / "truth.csv", true), tmp_path / "page.html"
    har("report", *found, "--truth", truth, "--cycle", "pick low", "--out", out)
    rows = figures(out)
    assert rows["cycle", "pick low"]["max"] == "99.8"
    for side in ("true", "compared"):
        cycle, pick = (rows[f"{side} {kind}", "pick low"] for kind in ("cycle", "activity"))
        assert (cycle["count"], cycle["mean"], pick["mean"]) == ("11", "10.0", "4.0")
    assert "Found in the compared time" in out.read_text()
    har("report", *found, "--truth", truth, "--cycle-per-recording", "--out", out)
    assert figures(out)["compared cycle", "recording"]["mean"] == "119.8"


def test_a_cycle_that_holds_time_without_data_is_left_out(har, tmp_path):
    later = [Segment(s.start + 130_000, s.end + 130_000, s.label) for s in work()]
    found, out = table(tmp_path / "found.csv", work() + later), tmp_path / "page.html"
    assert "1 cycle was left out" in har("report", found, "--cycle", "pick low", "--out", out).out
    assert "1 cycle was left out" in out.read_text()
    assert "r +36:05" in out.read_text() and "r +0:05" not in out.read_text()
    row = figures(out)["cycle", "pick low"]
    assert (row["count"], row["mean"], row["max"], row["left_out"]) == ("22", "10.0", "10.0", "1")


def as_spreadsheet(folder):
    rows = [f"{s.label};{s.start},0;{s.end},0\n\n" for s in reversed(work())]
    (folder / "sheet.csv").write_text(
        "Packing, Monday\n\nACTIVITY;Start;Stop\n" + "".join(rows), "utf-8-sig"
    )
    return [folder / "sheet.csv"]


def as_frames(folder):
    write_csv(
        folder / "frames.csv",
        ["label"],
        [[s.label] for s in work() for _ in range(2 * (s.end - s.start))],
    )
    return [folder / "frames.csv", "--rate", 2]


def as_boris(folder):
    write_project(folder / "project.boris", {"morning": work()[:10], "evening": work()[10:]}, [])
    return [folder / "project.boris"]


def as_files_of_one_name(folder):
    for day, segments in (("monday", work()[:10]), ("friday", work()[10:])):
        write_csv(
            folder / day / "a.csv",
            HEADER[1:4],
            [(1.7e9 + s.start, 1.7e9 + s.end, s.label) for s in segments],
        )
    return sorted(folder.glob("*/a.csv"))


@pytest.mark.parametrize("source", [as_spreadsheet, as_frames, as_boris, as_files_of_one_name])
def test_label_files_give_the_same_totals(har, tmp_path, source):
    har("report", *source(tmp_path), "--out", tmp_path / "page.html")
    row = figures(tmp_path / "page.html")["activity", "pick low"]
    assert (row["seconds"], row["count"], row["share"], row["simulated"]) == (
        "48.0",
        "12",
        "0.4",
        "0",
    )
    assert "Simulated" not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("sign", ["flag", "name", "folder"])
def test_simulated_data_is_marked(har, tmp_path, sign):
    path = table(
        tmp_path / "S17" / "found.csv", work()[:1], "simulated/1" if sign == "name" else "r"
    )
    if sign == "folder":
        (tmp_path / "SIMULATED").touch()
    har(
        "report",
        path,
        "--cycle",
        "pick low",
        "--out",
        tmp_path / "page.html",
        *["--simulated"] * (sign == "flag"),
    )
    page = (tmp_path / "page.html").read_text()
    assert "Simulated data." in page
    assert "No recording holds a whole cycle" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("found.csv --out found.html", "found.csv is one of the inputs"),
        ("found.csv --out found.csv", "must end in .html"),
        ("found.csv --cycle pick_low", "Did you mean 'pick low'"),
        ("found.csv --bent lift", "Unknown activity 'lift'"),
        ("found.csv --shortest-cycle 3", "needs --cycle"),
        ("found.csv --cycle pick --cycle-per-recording", "either"),
        ("found.csv --workers p*", "needs {subject}"),
        ("found.csv --workers {subject}/*", "'r' does not fit"),
        ("found.csv found.csv", "would count twice"),
        ("found.csv other.csv --truth late.csv", "share no time"),
        ("found.csv late.h5", "no store"),
        ("other.csv third.csv --truth found.csv", "under the same names"),
        ("missing.csv", "no file missing.csv"),
        ("points.csv", "no labelled stretch"),
        ("many.csv", "at most 100 activities"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(har, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    for name, recording in (("found", "r"), ("other", "o"), ("third", "t")):
        table(tmp_path / f"{name}.csv", work(), recording)
    table(tmp_path / "late.csv", [Segment(500, 600, "pick low")])
    table(tmp_path / "points.csv", [Segment(1, 1, "beep")])
    table(tmp_path / "many.csv", [Segment(n, n + 1, f"item {n}") for n in range(101)])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in har("report", "--out", "page.html", *words.split(), status=1).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_shift_is_wrapped_replaces_its_earlier_study_and_needs_no_torch(tmp_path):
    shift = table(
        tmp_path / "shift.csv", [Segment(6 * n, 6 * n + 6, "abc"[n % 3]) for n in range(4800)]
    )
    write_csv(
        tmp_path / "page.csv", ["kind", "name", "seconds", "seconds_low", "share", "version"], []
    )
    words = [
        "report",
        str(shift),
        "--truth",
        str(store(tmp_path / "s.h5", work())),
        "--out",
        str(tmp_path / "page.html"),
    ]
    code = f"import sys; from har.cli import main; assert main({words}) == 0"
    code += "; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert "r +7:30" in (tmp_path / "page.html").read_text()
    assert figures(tmp_path / "page.html")["activity", "a"]["seconds"] == "9600.0"


@pytest.mark.realdata
def test_openpack_operations(har, shared, tmp_path):
    path = shared / "data/openpack/U0209/annotation/openpack-operations/S0500.csv"
    har(
        "report",
        path,
        "--label",
        "operation",
        "--cycle",
        "Picking",
        "--shortest-cycle",
        30,
        "--out",
        tmp_path / "p.html",
    )
    with path.open() as file:
        rows = list(csv.DictReader(file))
    found = figures(tmp_path / "p.html")
    assert int(found["cycle", "Picking"]["count"]) == len({row["box"] for row in rows}) - 1
    closing = [
        np.datetime64(r["end"][:-6]) - np.datetime64(r["start"][:-6])
        for r in rows
        if r["operation"] == "Close Box"
    ]
    assert float(found["activity", "Close Box"]["seconds"]) == pytest.approx(
        sum(closing) / np.timedelta64(1, "s")
    )
