"""What a file or a data set holds, as plain data and as text."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from har.errors import HarError, listing
from har.io.contents import Contents
from har.recording import Recording, Segment, Stream
from har.report.text import aligned, printable

Summary = dict[str, Any]
BLOCK_VALUES = 1 << 22
MOST_ROWS = 40


def describe_file(contents: Contents) -> Summary:
    return {
        "format": contents.format,
        "streams": [_describe_stream(name, stream) for name, stream in contents.streams.items()],
        "segments": len(contents.segments),
        "marks": len(contents.marks),
        "classes": _classes(contents.segments),
        "intervals": [[segment.start, segment.end, segment.label] for segment in contents.segments],
        "points": [[mark.start, mark.label] for mark in contents.marks],
        "attributes": list(contents.attributes),
        "text": list(contents.text),
    }


def describe_observations(path: Path, observations: Mapping[str, Sequence[Any]], subject: str | None) -> Summary:
    """A BORIS file with several observations. One that cannot be read is listed with its error."""
    from har.io.boris import pair_events
    from har.io.labels import labelled

    entries, everything = list[Summary](), list[Segment]()
    for name, events in observations.items():
        try:
            contents = labelled("boris", pair_events(path, name, events, subject))
        except HarError as error:
            entries.append({"name": name, "error": str(error)})
            continue
        entries.append({"name": name, "segments": len(contents.segments), "marks": len(contents.marks)})
        everything += contents.segments + contents.marks
    summary = describe_file(labelled("boris", everything))
    del summary["intervals"], summary["points"]
    return summary | {"observations": entries}


def describe_recordings(recordings: Iterable[Recording], name: str, simulated: bool) -> Summary:
    """A data set, one recording at a time. A stream's frames and gaps are over all recordings."""
    entries, segments = list[Summary](), list[Segment]()
    streams: dict[str, list[Summary]] = {}
    for recording in recordings:
        described = [_describe_stream(key, stream) for key, stream in recording.streams.items()]
        for stream in described:
            streams.setdefault(stream["name"], []).append(stream)
        segments += recording.segments
        entry: Summary = {"id": recording.id, "subject": recording.subject, "minutes": recording.duration / 60}
        entries.append(entry | {"segments": len(recording.segments), "gaps": max(s["gaps"] for s in described)})
    subjects: dict[str, Summary] = {}
    for entry in entries:
        subject = subjects.setdefault(entry["subject"], {"name": entry["subject"], "recordings": 0, "minutes": 0.0})
        subject.update(recordings=subject["recordings"] + 1, minutes=subject["minutes"] + entry["minutes"])
    return {
        "name": name,
        "simulated": simulated,
        "minutes": sum(subject["minutes"] for subject in subjects.values()),
        "streams": [_joined(parts) for parts in streams.values()],
        "segments": len(segments),
        "classes": _classes(segments),
        "subjects": list(subjects.values()),
        "recordings": entries,
    }


def _describe_stream(name: str, stream: Stream) -> Summary:
    timed = not math.isnan(stream.rate)
    summary: Summary = {
        "name": name,
        "kind": stream.kind,
        "frames": stream.frames,
        "rate": stream.rate if timed else None,
        "seconds": stream.duration if timed else None,
        "channels": list(stream.channels),
        "units": list(stream.units),
        "gaps": 0.0 if stream.kind == "video" else _share_missing(stream),
    }
    if stream.kind == "video":
        summary.update(height=stream.values.shape[1], width=stream.values.shape[2])
    if stream.times is not None and stream.frames:
        summary.update(start=float(stream.times[0]), longest_step=float(np.diff(stream.times).max(initial=0)))
    return summary


def _share_missing(stream: Stream) -> float:
    step = max(1, BLOCK_VALUES // max(1, len(stream.channels)))
    missing = sum(np.count_nonzero(np.isnan(stream.values[at : at + step])) for at in range(0, stream.frames, step))
    return float(missing / max(1, stream.frames * len(stream.channels)))


def _joined(parts: Sequence[Summary]) -> Summary:
    frames = sum(part["frames"] for part in parts)
    gaps = sum(part["gaps"] * part["frames"] for part in parts) / max(1, frames)
    return parts[0] | {"frames": frames, "seconds": sum(part["seconds"] for part in parts), "gaps": gaps}


def _classes(segments: Sequence[Segment]) -> list[Summary]:
    """Each label's number of segments, seconds, and share of the labelled time, the longest first."""
    counts = Counter(segment.label for segment in segments)
    seconds = dict.fromkeys(counts, 0.0)
    for segment in segments:
        seconds[segment.label] += segment.end - segment.start
    total = sum(seconds.values()) or 1.0
    return [
        {"name": name, "segments": counts[name], "seconds": round(seconds[name], 6), "share": seconds[name] / total}
        for name in sorted(counts, key=lambda name: -seconds[name])
    ]


def as_text(summary: Summary) -> str:
    """Any of the summaries, for a terminal."""
    blocks = [[_headline(summary)], *map(_stream_lines, summary["streams"])]
    classes = [(c["name"], c["segments"], f"{c['seconds']:.1f}", f"{c['share']:.1%}") for c in summary["classes"]]
    blocks.append(_table(("Class", "Segments", "Seconds", "Share"), classes))
    blocks.append(_table(("Point event", "Count"), Counter(p[1] for p in summary.get("points", ())).most_common()))
    subjects = [(s["name"], s["recordings"], f"{s['minutes']:.1f}") for s in summary.get("subjects", ())]
    blocks.append(_table(("Subject", "Recordings", "Minutes"), subjects))
    recordings = [
        (r["id"], r["subject"], f"{r['minutes']:.1f}", r["segments"], f"{r['gaps']:.1%}")
        for r in summary.get("recordings", ())
    ]
    blocks.append(_table(("Recording", "Subject", "Minutes", "Segments", "Gaps"), recordings))
    observations = summary.get("observations", ())
    rows = [(entry["name"], entry.get("segments", "error"), entry.get("marks", "")) for entry in observations]
    blocks += [_table(("Observation", "Segments", "Points"), rows), [e["error"] for e in observations if "error" in e]]
    blocks.append(
        [f"{key.capitalize()}: {listing(summary[key])}" for key in ("attributes", "text") if summary.get(key)]
    )
    lines = [line for block in blocks if block for line in (*block, "")][:-1]
    return "\n".join(map(printable, lines))


def _headline(summary: Summary) -> str:
    if "recordings" not in summary:
        return f"Format: {summary['format']}. Streams: {len(summary['streams'])}. Segments: {summary['segments']}."
    labelled = sum(entry["seconds"] for entry in summary["classes"]) / (60 * summary["minutes"] or 1)
    return (
        f"{summary['name']} ({'SIMULATED' if summary['simulated'] else 'not simulated'}): "
        f"{len(summary['recordings'])} recordings of {len(summary['subjects'])} subjects, "
        f"{summary['minutes']:.1f} minutes, {labelled:.0%} labelled."
    )


def _stream_lines(stream: Summary) -> list[str]:
    pace = f"at {stream['rate']:.6g} Hz, {stream['seconds']:,.2f} s" if stream["rate"] else "at no stated rate"
    facts = [f"{stream['frames']:,} frames {pace}"]
    facts.append(
        f"{stream['width']} x {stream['height']} pixels" if "width" in stream else f"{stream['gaps']:.1%} gaps"
    )
    if "start" in stream:
        facts.append(f"from {stream['start']:.3f} s, longest step {stream['longest_step']:.3f} s")
    lines = [f"Stream {stream['name']} ({stream['kind']}): {', '.join(facts)}"]
    for unit in dict.fromkeys(stream["units"] if "width" not in stream else ()):
        names = [name for name, other in zip(stream["channels"], stream["units"], strict=True) if other == unit]
        told = {"": "of unknown unit", "1": "without unit"}.get(unit, f"in {unit}")
        lines.append(f"  {len(names)} {told}: {listing(names, 9)}")
    return lines


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    if not rows:
        return []
    lines = aligned([header, *rows[:MOST_ROWS]])
    return lines + [f"... and {len(rows) - MOST_ROWS} more; --json lists them all."] * (len(rows) > MOST_ROWS)
