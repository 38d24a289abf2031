"""The largest input that the readers take. Each limit is far above real use and is checked before memory is spent."""

from pathlib import Path

from har.errors import HarError

FILE_BYTES = 8 << 30
# Workbooks (unpacked) and BORIS projects are parsed into Python objects, which take many times their size.
DOCUMENT_BYTES = 256 << 20
LINE_BYTES = 1 << 20
WORKBOOK_CELLS = 20_000_000
CHANNELS = 20_000
VALUES = 2_000_000_000
SECONDS = 14 * 24 * 3600
LOWEST_RATE, HIGHEST_RATE = 1e-6, 1e6
# A file may imply this many times the values that it holds, or SPARSE_VALUES if that is more.
SPARSENESS = 100
SPARSE_VALUES = 20_000_000


def check_size(path: Path, size: int, most: int = FILE_BYTES) -> None:
    if size > most:
        raise HarError(f"{path} holds {size >> 20:,} MB, over the limit of {most >> 20:,} MB. Split it into parts.")


def check_shape(path: Path, frames: int, channels: int) -> None:
    if channels > CHANNELS:
        raise HarError(f"{path} has {channels:,} channels, over the limit of {CHANNELS:,}. Export fewer.")
    if frames * max(channels, 1) > VALUES:
        raise HarError(
            f"{path} has {frames:,} frames of {channels:,} channels, over the limit of {VALUES:,} values. "
            "Split it into parts."
        )


def check_rate(path: Path, rate: float) -> float:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise HarError(f"{path}: {rate:g} Hz is not a possible sample rate. Check the rate and the unit of time.")
    return rate


def check_span(path: Path, seconds: float, rate: float, frames: int, channels: int, hint: str = "") -> None:
    """Refuse times that would make a huge array once the samples are put on a regular grid."""
    implied, held = seconds * rate * channels, frames * channels
    if seconds > SECONDS:
        problem = f"over the limit of {SECONDS // 86400} days"
    elif implied > min(VALUES, max(SPARSE_VALUES, SPARSENESS * held)):
        problem = f"but holds only {frames:,} samples at {rate:g} Hz"
    else:
        return
    raise HarError(f"{path} spans {seconds:,.0f} s, {problem}.{hint} Correct the time or split the file.")
