"""Keeping memory flat while a long stream of data passes through.

Glibc keeps freed blocks for reuse, but torch's aligned ones seldom fit them again. Left alone, a process grows by
about half of all that it reads.
"""

import ctypes
import sys

BYTES_BETWEEN_TRIMS = 256e6

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
_read = 0


def note_read(size: int) -> None:
    """Count `size` bytes of samples, and now and then give the free part of the heap back to the system."""
    global _read
    _read += size
    if _trim and _read > BYTES_BETWEEN_TRIMS:
        _read = 0
        _trim(0)
