"""Decoding, scores and their statistics."""
