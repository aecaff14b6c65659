"""Confidence intervals for proportions."""

import numpy as np

from seqframe._stats.hypothesis_tests import Z_95


def compute_wilson_interval(proportion: np.ndarray, n_trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bound of Wilson's 95% score interval for `proportion` in `n_trials`."""
    weight = Z_95**2 / n_trials
    center = (proportion + weight / 2) / (1 + weight)
    margin = np.sqrt(weight * proportion * (1 - proportion) + weight**2 / 4) / (1 + weight)
    # Rounding could otherwise exclude a proportion of exactly 0 or 1.
    return np.clip(center - margin, 0, proportion), np.clip(center + margin, proportion, 1)
