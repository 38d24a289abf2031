"""Recognise warehouse work from motion capture, tracked objects, wearable IMUs and video."""

__version__ = "0.1.0"
