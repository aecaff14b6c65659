"""Constraints on the timing of an occurrence, and on the size and items of a pattern."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

UNBOUNDED = 2**31 - 1  # the value of a size limit that is not set

type GapRange = tuple[float | None, float | None]  # a minimum and a maximum; None is no bound

_create_empty_codes = partial(np.zeros, 0, np.int32)


class TimeBounds(NamedTuple):
    """The inclusive bounds on an occurrence, in the unit of `SequenceDatabase.times`. None is no bound."""

    min_gap: float | None = None
    max_gap: float | None = None
    window: float | None = None
    max_skip: int | None = None
    min_lead: float | None = None
    max_lead: float | None = None
    min_window: float | None = None  # applies to rules only
    per_event: bool = False  # count the events at which an occurrence starts, not the groups
    arrow_gaps: tuple[GapRange, ...] = ()  # for the arrows of a single pattern, in place of `gap_range`

    @property
    def gap_range(self) -> GapRange:
        """The minimum and maximum time between consecutive events of an occurrence."""
        return self.min_gap, self.max_gap

    @property
    def lead_range(self) -> GapRange:
        """The minimum and maximum time from antecedent to consequent: `gap_range` unless a lead is set."""
        leads = (self.min_lead, self.max_lead)
        return self.gap_range if leads == (None, None) else leads

    @property
    def has_max_gap(self) -> bool:
        """Whether `max_gap` or `max_skip` is set, so that deleting an inner event can break an occurrence."""
        return self.max_gap is not None or self.max_skip is not None


@dataclass(frozen=True, kw_only=True)
class PatternConstraints:
    """The size and item constraints on a pattern. Item sets are arrays of codes; empty is no constraint."""

    min_length: int = 1  # events
    max_length: int = UNBOUNDED
    max_width: int = UNBOUNDED  # items in one event
    min_items: int = 1  # items in all events
    max_items: int = UNBOUNDED
    contains: np.ndarray = field(default_factory=_create_empty_codes)  # at least one of these
    contains_all: np.ndarray = field(default_factory=_create_empty_codes)  # distinct codes
    starts_with: np.ndarray = field(default_factory=_create_empty_codes)  # one of these in the first event
    ends_with: np.ndarray = field(default_factory=_create_empty_codes)  # one of these in the last event
    exclude: np.ndarray = field(default_factory=_create_empty_codes)
    # Rows of two items that may not be in the same itemset.
    excluded_pairs: np.ndarray = field(default_factory=partial(np.zeros, (0, 2), np.int32))

    @property
    def min_output_items(self) -> int:
        """A lower bound on the number of items in a pattern that meets the constraints."""
        return max(self.min_items, self.min_length, len(self.contains_all))
