"""Temperature scaling (Guo et al., ICML 2017): confidences that match how often a model is right."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

LIMITS = (0.25, 8.0)


def best_temperature(probabilities: np.ndarray, shares: np.ndarray) -> float:
    """What to divide logits by, from held-out (steps, classes) probabilities and each class's true share."""
    logits = np.log(np.maximum(probabilities, 1e-30))

    def loss(log_temperature: float) -> float:
        return float(-(shares * log_softmax(logits / np.exp(log_temperature), axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=np.log(LIMITS), options={"xatol": 1e-3}).x))
