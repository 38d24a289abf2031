"""From labels per frame to labels per window."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from har.recording import UNLABELLED

# `centre`: the share of each class in the step at the window's centre. `majority`: the most frequent class, as in
# LARa. `any`: the positive class if any frame has it, as in the grabbing paper, and otherwise the most frequent.
Rule = Literal["centre", "majority", "any"]


def framed(frames: np.ndarray, size: int, hop: int, rule: Rule) -> np.ndarray:
    """A view (..., windows, counted) of the entries of (..., frames) that count towards each window."""
    windows = sliding_window_view(frames, size, axis=-1)[..., ::hop, :]
    margin = (size - hop) // 2
    return windows[..., margin : margin + hop] if rule == "centre" and size > hop else windows


def window_shares(windows: np.ndarray, classes: int, rule: Rule, positive: int | None = None) -> np.ndarray:
    """(..., windows, classes) float32 from `framed` class numbers. Unlabelled frames add to no class."""
    rows = np.arange(windows[..., 0].size).reshape(*windows.shape[:-1], 1) * (classes + 1)
    counts = np.bincount((rows + windows - UNLABELLED).ravel(), minlength=rows.size * (classes + 1))
    counts = counts.reshape(*windows.shape[:-1], classes + 1)
    if rule == "centre":
        return (counts[..., 1:] / windows.shape[-1]).astype(np.float32)
    winner = counts.argmax(-1) + UNLABELLED
    if rule == "any" and positive is not None:
        winner = np.where(counts[..., positive + 1] > 0, positive, winner)
    return (winner[..., None] == np.arange(classes)).astype(np.float32)


def hard_labels(shares: np.ndarray) -> np.ndarray:
    """The leading class of each window, `UNLABELLED` where under half of it is labelled."""
    return np.where(shares.sum(-1) >= 0.5, shares.argmax(-1), UNLABELLED)
