"""The training loss."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from har.models.network import pool
from har.training.recipe import Recipe

LARGEST_JUMP = 4.0  # In log-probability. A real boundary costs no more than this, as in MS-TCN.
SEGMENT_STEPS = (3, 100)  # Segments outside these lengths weigh as much as those at the limit.


def total_loss(
    heads: Mapping[str, Tensor], batch: Mapping[str, Tensor], recipe: Recipe, class_weights: Tensor, clips: bool
) -> Tensor:
    """`batch["classes"]` holds each class's share of each step, so unlabelled steps count for nothing."""
    present = heads["present"]
    targets = batch["classes"] * present[..., None]
    logits = heads["classes"].float()[None]  # (stages, batch, steps, classes)
    if "stages" in heads:
        logits = torch.cat([heads["stages"].float(), logits])
    loss = logits.new_zeros(())
    if "attributes" in batch and "attributes" in heads:
        errors = F.binary_cross_entropy_with_logits(heads["attributes"].float(), batch["attributes"], reduction="none")
        loss = loss + recipe.attribute_loss * _mean(errors.mean(-1), targets @ class_weights)
        if not recipe.class_loss:
            return loss
    if clips:
        logits, targets = pool(logits, present), pool(targets, present)
    elif recipe.onset_weight:
        targets = targets * (1 + recipe.onset_weight * (1 - batch["since"] / recipe.onset).clamp(0, 1))[..., None]
    # Labels that are decoded into segments are judged as segments: a short pause matters as much as a long one.
    weights = _segment_lengths(targets) ** -recipe.balance if recipe.decode and not clips else class_weights
    log_probabilities = logits.log_softmax(-1)
    loss = loss + (recipe.class_loss or 1.0) * _cross_entropy(log_probabilities, targets * weights, recipe)
    if recipe.smoothness and log_probabilities.shape[2] > 1:
        jumps = (
            (log_probabilities[:, :, 1:] - log_probabilities[:, :, :-1].detach()).square().clamp(max=LARGEST_JUMP**2)
        )
        loss = loss + recipe.smoothness * _mean(jumps.mean((0, -1)), (present[:, 1:] & present[:, :-1]).float())
    return loss


def _segment_lengths(targets: Tensor) -> Tensor:
    """(batch, steps, 1) steps in the run of one label to which each step belongs, as far as its crop shows."""
    labels = torch.where(targets.any(-1), targets.argmax(-1), -1)
    numbers = F.pad((labels[:, 1:] != labels[:, :-1]).cumsum(1), (1, 0))
    lengths = torch.searchsorted(numbers, numbers, right=True) - torch.searchsorted(numbers, numbers)
    return lengths.clamp(*SEGMENT_STEPS)[..., None].float()


def _cross_entropy(log_probabilities: Tensor, targets: Tensor, recipe: Recipe) -> Tensor:
    smoothed = targets.lerp(targets.mean(-1, keepdim=True), recipe.label_smoothing)
    return -(smoothed * log_probabilities.mean(0)).sum() / targets.sum().clamp(min=1e-6)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
