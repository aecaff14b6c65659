"""Policies that derive the support thresholds from the number of patterns requested.

A threshold here is a single number. For `TopK` it is a count summed over the classes. For `AutoThreshold`
it is a count in the largest class, and the other classes get proportional counts. Each pattern has a score,
whose integer part is the highest threshold that the pattern reaches.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from seqframe._mining.planning.search_plan import SearchPlan, Thresholds, compute_rank_key
from seqframe.errors import TooManySequencesError

MAX_BATCH_SIZE = 2**16  # nodes that one kernel call may find
_MAX_TIE_BREAK_ITEMS = 2**22  # the fraction of a `TopK` score ranks equal counts by up to this many items


class ThresholdPolicy(ABC):
    """Keeps the `size` best scores of the output patterns, and derives thresholds from them."""

    initial_threshold = 0  # if nonzero, a threshold that is expected to yield about `size` patterns

    def __init__(self, size: int, base_min_counts: np.ndarray) -> None:
        self.size = size
        self.base_min_counts = base_min_counts  # per class; no search goes below these
        self.batch_size = min(max(size // 8, 256), MAX_BATCH_SIZE)  # nodes between two threshold updates
        self.best_scores = np.zeros(0)

    @property
    def is_full(self) -> bool:
        """Whether `size` patterns have been seen."""
        return len(self.best_scores) == self.size

    @property
    def min_threshold(self) -> int:
        """The threshold at which a search outputs every pattern that reaches `base_min_counts`."""
        return int(self.base_min_counts.min())

    def reset_scores(self) -> None:
        """Discard the scores seen so far."""
        self.best_scores = np.zeros(0)

    def add_patterns(self, counts: np.ndarray, n_items: np.ndarray) -> None:
        """Score patterns with these `counts` by class and `n_items`, and keep the `size` best scores."""
        scores = np.concatenate([self.best_scores, self._compute_scores(counts, n_items)])
        self.best_scores = (
            np.partition(scores, -self.size)[-self.size :] if len(scores) > self.size else scores
        )

    def prune_tasks(self, workspace: Any, n_nodes: int) -> None:  # noqa: B027
        """Optionally drop pending tasks from the `workspace` of a thread that just found `n_nodes` nodes."""

    @abstractmethod
    def _compute_scores(self, counts: np.ndarray, n_items: np.ndarray) -> np.ndarray:
        """Return the scores of those patterns that count toward `size`."""

    @abstractmethod
    def compute_thresholds(self, counts: np.ndarray) -> np.ndarray:
        """Return the highest threshold that each row of `counts` by class reaches."""

    @abstractmethod
    def apply_threshold(self, plan: SearchPlan, threshold: int) -> SearchPlan:
        """Return `plan` with the minimum counts that find every pattern that reaches `threshold`."""

    @abstractmethod
    def raise_thresholds(self, thresholds: Thresholds) -> None:
        """Update a running search's `thresholds` to skip what cannot improve a full `best_scores`."""


class TopK(ThresholdPolicy):
    """Selects the first `size` rows of the result at `base_min_counts`."""

    def compute_thresholds(self, counts: np.ndarray) -> np.ndarray:
        """Return each row of `counts` summed over the classes."""
        return counts.sum(axis=1)

    def _compute_scores(self, counts: np.ndarray, n_items: np.ndarray) -> np.ndarray:
        """Return each pattern's total count, plus a fraction that is larger for fewer items."""
        return counts.sum(axis=1) + (1 - np.minimum(n_items, _MAX_TIE_BREAK_ITEMS) / _MAX_TIE_BREAK_ITEMS)

    def _compute_min_counts(self, threshold: int) -> np.ndarray:
        """Return per-class counts of which a pattern with a total of `threshold` must reach at least one."""
        share = -(-threshold // len(self.base_min_counts))
        base = self.base_min_counts
        return np.full_like(base, share) if share >= base.max() else base

    def apply_threshold(self, plan: SearchPlan, threshold: int) -> SearchPlan:
        """Return `plan` restricted to the patterns whose total count is at least `threshold`."""
        return replace(plan, min_counts=self._compute_min_counts(threshold), min_total_count=threshold)

    def raise_thresholds(self, thresholds: Thresholds) -> None:
        """Raise `thresholds` in place to the count and the number of items of the worst pattern kept."""
        count, fraction = divmod(self.best_scores.min(), 1)
        thresholds.min_rank_key[0] = compute_rank_key(int(count), int((1 - fraction) * _MAX_TIE_BREAK_ITEMS))
        thresholds.min_counts[:] = self._compute_min_counts(int(count))


class AutoThreshold(ThresholdPolicy):
    """Finds the lowest thresholds that yield at most `max_patterns` patterns of two or more items."""

    has_excluded_threshold = False

    def __init__(self, max_patterns: int, class_sizes: np.ndarray) -> None:
        super().__init__(max_patterns + 1, np.full(len(class_sizes), min(2, class_sizes.sum()), np.int32))
        self._class_sizes = np.maximum(class_sizes, 1).astype(np.int64)

    @property
    def min_threshold(self) -> int:
        """The threshold at which a search outputs every pattern that reaches `base_min_counts`."""
        return int(self._scale_counts(self.base_min_counts).min())

    @property
    def max_min_counts(self) -> np.ndarray:
        """The per-class counts that only a pattern in every group of a class reaches."""
        return np.maximum(self._class_sizes, self.base_min_counts).astype(np.int32)

    @property
    def is_unsatisfiable(self) -> bool:
        """Whether more than `max_patterns` patterns occur in every group of a class."""
        return self.is_full and self.best_scores.min() >= self._class_sizes.max()

    def _scale_counts(self, counts: np.ndarray) -> np.ndarray:
        """Return `counts` by class as the proportional counts in the largest class."""
        return counts * self._class_sizes.max() / self._class_sizes

    def compute_thresholds(self, counts: np.ndarray) -> np.ndarray:
        """Return each row's largest scaled count among the classes where it reaches `base_min_counts`."""
        return self._scale_counts(counts * (counts >= self.base_min_counts)).max(axis=1)

    def _compute_scores(self, counts: np.ndarray, n_items: np.ndarray) -> np.ndarray:
        """Return the highest threshold of each pattern that has two or more items."""
        return self.compute_thresholds(counts[n_items > 1])

    def _compute_min_counts(self, threshold: int) -> np.ndarray:
        """Return the lowest count in each class that scales to at least `threshold`."""
        counts = -(-threshold * self._class_sizes // self._class_sizes.max())
        return np.maximum(counts, self.base_min_counts).astype(np.int32)

    def apply_threshold(self, plan: SearchPlan, threshold: int) -> SearchPlan:
        """Return `plan` with per-class minimum counts that are proportional to `threshold`."""
        return replace(plan, min_counts=self._compute_min_counts(threshold))

    def raise_thresholds(self, thresholds: Thresholds) -> None:
        """Raise `thresholds` in place to `choose_min_counts()`."""
        thresholds.min_counts[:] = self.choose_min_counts()
        thresholds.min_rank_key[0] = compute_rank_key(int(thresholds.min_counts.min()))

    def choose_min_counts(self) -> np.ndarray:
        """Return the lowest per-class counts that admit at most `max_patterns` of the patterns seen."""
        if not self.is_full:
            return self.base_min_counts
        rejected_score = self.best_scores.min()
        counts = np.rint(rejected_score * self._class_sizes / self._class_sizes.max()).astype(np.int64)
        counts += self._scale_counts(counts) <= rejected_score
        return np.maximum(counts, self.base_min_counts).astype(np.int32)

    def exclude_threshold(self, threshold: int) -> bool:
        """Raise `base_min_counts` above `threshold` and return True, or return False if it is the highest."""
        if threshold >= self._class_sizes.max():
            return False
        self.base_min_counts = self._compute_min_counts(threshold + 1)
        self.has_excluded_threshold = True
        return True


class PatternLimit(AutoThreshold):
    """Aborts a search as soon as it has output more than `max_patterns` patterns of two or more items."""

    def raise_thresholds(self, thresholds: Thresholds) -> None:
        """Raise `TooManySequencesError`, since this is called only when the limit is exceeded."""
        raise TooManySequencesError
