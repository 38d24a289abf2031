"""Recognise warehouse work from motion capture, tracked objects, wearable IMUs and video."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from har.deploy.model import load

__version__ = "0.1.0"
__all__ = ["__version__", "load"]


def __getattr__(name: str) -> Any:
    """`har.load` is imported on first use, so that `har --help` need not wait for NumPy and ONNX Runtime."""
    if name != "load":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from har.deploy.model import load

    return load
