"""Resampling, gaps and clock sync, in NumPy."""
