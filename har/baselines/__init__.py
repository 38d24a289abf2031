"""Shallow classifiers and greedy context selection."""
