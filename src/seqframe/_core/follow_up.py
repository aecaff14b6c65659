"""How long each group was observed for its outcome, which its truncated events no longer show."""

from typing import NamedTuple, Self

import numpy as np


class GroupExits(NamedTuple):
    """When each group stops being at risk. An age is the float64 ticks since the group's first event."""

    active_ages: np.ndarray  # at the outcome or, without one, when the group's activity or its horizon ends
    final_ages: np.ndarray  # at the outcome or, without one, when its session or horizon ends; or infinity
    event_counts: np.ndarray  # the events after `first` that precede the outcome or the end of the horizon
    total_event_counts: np.ndarray  # all events but the outcome, including those after it
    total_ages: np.ndarray  # at the last of those events
    outcome_widths: np.ndarray  # the number of items in the outcome's event, or 0 without an outcome
    has_later_events: np.ndarray  # whether any event follows the outcome
    has_earlier_outcome: np.ndarray  # whether an earlier session of the same user has the outcome


class FollowUp(NamedTuple):
    """What the tests of an outcome need besides the events and classes of a database."""

    exits: GroupExits
    log_end: float  # the last time of the table or partition, in ticks
    # With `collapse`: the index of each event in its group before any was dropped. Otherwise None.
    source_indices: np.ndarray | None

    def scale_ticks(self, factor: float) -> Self:
        """Return the follow-up in a time unit of which one current tick has `factor`."""
        exits = self.exits._replace(
            active_ages=self.exits.active_ages * factor,
            final_ages=self.exits.final_ages * factor,
            total_ages=self.exits.total_ages * factor,
        )
        return self._replace(exits=exits, log_end=self.log_end * factor)


def compute_ages(times: np.ndarray, start_times: np.ndarray) -> np.ndarray:
    """Return `times - start_times` as float64. No difference may be negative; it may exceed int64."""
    differences = times - start_times
    return differences if differences.dtype.kind == "f" else differences.view(np.uint64).astype(np.float64)
