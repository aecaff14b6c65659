"""The search plan: the thresholds and constraints of one search, and the optimizations that they allow."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from seqframe._core import UNBOUNDED, PatternConstraints, TimeBounds, WeightScale

MAX_REQUIRED_ITEMS = 56  # in `contains_all`, where each item takes one flag bit
MIN_LOOKAHEAD_EVENTS = 3  # missing events from which it pays to count the groups that have enough events left

# The constraint flags of a pattern record which item constraints it meets so far.
CONTAINS_FLAG = 1
STARTS_WITH_FLAG = 2
ENDS_WITH_FLAG = 4
HAS_LEAD_FLAG = 8
SKIP_SUBTREE_FLAG = 16  # another search mines the patterns that start with this item
FIRST_REQUIRED_FLAG = 32  # shifted left by k for item k of `contains_all`


def compute_rank_key(count: Any, n_items: int = UNBOUNDED) -> Any:
    """Return a key that increases with `count` and then decreases with `n_items`, as the result is ranked.

    Without `n_items`, it is the lowest key for `count`.
    """
    return count * 2**32 - n_items


class Thresholds(NamedTuple):
    """The thresholds of a running search. A `ThresholdPolicy` may raise them in place."""

    min_counts: np.ndarray  # int32 per class; a pattern must reach the count of at least one class
    min_rank_key: np.ndarray  # one `compute_rank_key` value, so that a single write updates it


@dataclass(frozen=True)
class SearchPlan(PatternConstraints):
    """Which patterns a search visits, and which of those it outputs."""

    min_counts: np.ndarray  # int32 per class
    bounds: TimeBounds = field(default_factory=TimeBounds)
    min_total_count: int = 0  # summed over the classes
    prune_pure: bool = False
    only: Literal["closed", "maximal"] | None = None
    requires_lead: bool = False  # output only the patterns with one LEAD_STEP
    needs_prefix_counts: bool = True  # also of the prefixes that are shorter than `min_length`
    max_sequences: int = 10_000_000
    max_wide_work: int | None = None  # abandon a search after this much work, if its tree is wide
    progress: bool = False
    first_items: np.ndarray | None = None  # mine only the patterns that start with one of these items
    weight_scale: WeightScale | None = None  # if set, every count is a sum of the groups' search units

    def create_thresholds(self) -> Thresholds:
        """Return a mutable copy of the plan's thresholds for one search."""
        return Thresholds(
            self.min_counts.astype(np.int32), np.array([compute_rank_key(self.min_total_count)])
        )

    def is_frequent(self, counts: np.ndarray) -> np.ndarray:
        """Return whether each row of `counts`, of shape (n_patterns, n_classes), meets the thresholds."""
        return (counts >= self.min_counts).any(axis=1) & (counts.sum(axis=1) >= self.min_total_count)

    def compute_item_flags(self, n_items: int) -> np.ndarray:
        """Return the constraint flags that each item code below `n_items` can contribute to a pattern."""
        flags = np.zeros(n_items, np.int64)
        flags[self.contains] |= CONTAINS_FLAG
        flags[self.starts_with] |= STARTS_WITH_FLAG
        flags[self.ends_with] |= ENDS_WITH_FLAG
        flags[self.contains_all] |= FIRST_REQUIRED_FLAG << np.arange(len(self.contains_all), dtype=np.int64)
        if self.first_items is not None:
            flags[np.setdiff1d(np.arange(n_items), self.first_items)] |= SKIP_SUBTREE_FLAG
        return flags

    @property
    def required_flags(self) -> int:
        """The constraint flags that every output pattern must have."""
        return (
            CONTAINS_FLAG * (len(self.contains) > 0)
            | STARTS_WITH_FLAG * (len(self.starts_with) > 0)
            | ENDS_WITH_FLAG * (len(self.ends_with) > 0)
            | HAS_LEAD_FLAG * self.requires_lead
            | FIRST_REQUIRED_FLAG * (2 ** len(self.contains_all) - 1)
        )

    @property
    def trims_database(self) -> bool:
        """Whether the search may drop the groups and events that no output pattern can match."""
        return self.trims_by_items or self.min_run_length > 1

    @property
    def trims_by_items(self) -> bool:
        """Whether the search may drop the groups and events that lack the items of every output pattern."""
        return bool(self.required_flags & ~HAS_LEAD_FLAG) and not self.prune_pure

    @property
    def min_run_length(self) -> int:
        """The search may drop each run of fewer events, where a run ends at a gap over `max_run_gap`.

        Without such a bound a run is a group, and dropping those of one event would save little.
        """
        is_useful = self.min_length > (2 if self.max_run_gap is None else 1)
        is_allowed = not (self.needs_prefix_counts or self.prune_pure or self.requires_lead)
        return self.min_length if is_useful and is_allowed else 1

    @property
    def max_run_gap(self) -> float | None:
        """The longest time between two consecutive events that an occurrence can span, or None."""
        return min(
            (gap for gap in (self.bounds.max_gap, self.bounds.window) if gap is not None), default=None
        )

    @property
    def trim_key(self) -> tuple[bool, int, float | None]:
        """A key that is equal for plans with the same item constraints that trim a database alike."""
        return self.trims_by_items, self.min_run_length, self.max_run_gap if self.min_run_length > 1 else None

    @property
    def prunes_by_remaining_events(self) -> bool:
        """Whether the search may prune a pattern that is followed by too few events for the minimum size."""
        has_large_minimum = max(self.min_length, self.min_items) > MIN_LOOKAHEAD_EVENTS
        return has_large_minimum and not (self.prune_pure or self.bounds.per_event)

    @property
    def defers_i_extensions(self) -> bool:
        """Whether a pattern shorter than `min_length` gets i-extensions only after a descendant reaches it.

        If no descendant does, no descendant of an i-extension does either. This matters when items that
        often share an event form exponentially many short patterns.
        """
        return self.min_length > 1 and not (self.required_flags or self.prune_pure or self.uses_backscan)

    @property
    def has_prefix_independent_subtrees(self) -> bool:
        """Whether the subtree of a pattern depends only on its last item and its idlist."""
        return not (
            max(self.min_length, self.min_items) > 1
            or min(self.max_length, self.max_width, self.max_items) < UNBOUNDED
            or self.required_flags
            or len(self.excluded_pairs)
            or self.uses_backscan
            or self.bounds.per_event
        )

    @property
    def inherits_candidates(self) -> bool:
        """Whether an item that is infrequent after a pattern is also infrequent after its extensions."""
        return not (self.bounds.has_max_gap or self.requires_lead)

    @property
    def uses_backscan(self) -> bool:
        """Whether BackScan can apply `only` during the search, provided that no maximum size is reached."""
        is_untimed = (
            not self.bounds.has_max_gap and self.bounds.min_gap is None and self.bounds.window is None
        )
        is_supported = not (len(self.excluded_pairs) or self.prune_pure or self.weight_scale)
        return bool(self.only) and is_untimed and is_supported
