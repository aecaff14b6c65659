"""Find the events in windows of time, at the moments that serve as controls of a stream's incidents."""

from typing import Literal, NamedTuple

import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._matching import as_subtractable


class Windows(NamedTuple):
    """Ranges `starts` to `stops - 1` of events, with a row per incident. An invalid range is empty."""

    starts: np.ndarray
    stops: np.ndarray
    is_valid: np.ndarray

    def restrict(self, mask: np.ndarray) -> Windows:
        """Return the windows with those outside `mask` empty and invalid."""
        return Windows(self.starts * mask, self.stops * mask, self.is_valid & mask)


class WindowFinder:
    """Finds windows for the incidents at `incident_events`, on one float axis with the groups end to end.

    The methods that sample take `fractions` from 0 to 1, ascending in each incident's row.
    """

    def __init__(self, database: SequenceDatabase, incident_events: np.ndarray, window: float) -> None:
        self._offsets = database.group_offsets
        times = as_subtractable(database.times)
        self._gaps = np.diff(times, prepend=times[:1]).astype(float)  # before each event
        self._gaps[self._offsets[:-1]] = 0
        self._times = np.cumsum(self._gaps)
        self._first_times = self._times[self._offsets[:-1]]
        self._last_times = self._times[self._offsets[1:] - 1]
        self._events = incident_events[:, None]
        self._groups = self._offsets.searchsorted(self._events, "right") - 1
        self.window = min(float(window), 2 * self._times[-1])

    def sample_active_times(self, fractions: np.ndarray) -> Windows:
        """Return windows before uniform times in the incident's group, among those that contain an event."""
        active_times = np.cumsum(self._gaps.clip(max=self.window))
        starts, stops = self._offsets[self._groups], self._offsets[self._groups + 1]
        targets = active_times[starts] + fractions * (active_times[stops - 1] - active_times[starts])
        events = (active_times.searchsorted(targets) - 1).clip(starts, stops - 1)
        return self._find_windows(self._groups, self._times[events] + targets - active_times[events])

    def sample_events(self, fractions: np.ndarray) -> Windows:
        """Return windows that end with uniform events of the incident's group."""
        events = _sample_indices(self._offsets[self._groups], self._offsets[self._groups + 1], fractions)
        return self._find_event_windows(self._groups, events)

    def sample_groups_by_index(self, fractions: np.ndarray, strata: np.ndarray | None = None) -> Windows:
        """Return windows in other groups that end after as many events as precede the incident.

        If each group has a number in `strata`, they are groups with that of the incident's.
        """
        lengths = np.diff(self._offsets)
        n_preceding = self._events - self._offsets[self._groups]
        if strata is None:
            groups, is_valid = self._sample_other_groups(lengths, n_preceding, np.inf, fractions)
        else:
            stratum = strata[self._groups]
            groups, is_valid = self._sample_other_groups(strata, stratum, stratum, fractions)
        events = self._offsets[groups] + n_preceding.clip(1, lengths[groups]) - 1
        return self._find_event_windows(groups, events).restrict(is_valid & (n_preceding <= lengths[groups]))

    def sample_groups_by_age(self, fractions: np.ndarray) -> Windows:
        """Return windows in other groups that end as long after their first event as the incident does."""
        ages = self._times[self._events] - self._first_times[self._groups]
        spans = self._last_times - self._first_times
        groups, is_valid = self._sample_other_groups(spans, ages, np.inf, fractions)
        return self._find_windows(groups, self._first_times[groups] + ages).restrict(is_valid)

    def sample_recurrence_shifts(self, previous_outcomes: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        """Return shifts to times as long after other outcomes of the group as the incident follows its last.

        `previous_outcomes` has the last outcome before each incident, and any event for a group's first.
        An invalid shift is infinite.
        """
        incidents = np.arange(len(self._events))[:, None]
        firsts, stops = self._events[:, 0].searchsorted(self._offsets[[self._groups, self._groups + 1]])
        others = _sample_indices(firsts, stops, fractions)
        is_valid = _is_first_in_row(others) & (others != incidents) & (np.minimum(others, incidents) > firsts)
        origins = self._times[previous_outcomes]
        return np.where(is_valid, origins[others] - origins[incidents], np.inf)

    def shift_windows(self, shifts: np.ndarray) -> Windows:
        """Return the windows before the incident's time plus `shifts`."""
        ends = self._times[self._events] + shifts
        is_observed = (self._first_times[self._groups] <= ends) & (ends <= self._last_times[self._groups])
        return self._find_windows(self._groups, ends).restrict(is_observed)

    def _sample_other_groups(
        self, sizes: np.ndarray, minimum: np.ndarray, maximum: np.ndarray | float, fractions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return groups with `sizes` from `minimum` to `maximum`, and a mask of the distinct others."""
        order = np.argsort(sizes, kind="stable")
        starts = sizes[order].searchsorted(minimum)
        groups = order[_sample_indices(starts, sizes[order].searchsorted(maximum, "right"), fractions)]
        return groups, _is_first_in_row(groups) & (groups != self._groups)

    def _find_event_windows(self, groups: np.ndarray, events: np.ndarray) -> Windows:
        """Return the windows that end immediately after `events`, which are in `groups`."""
        return self._find_windows(groups, self._times[events], "right")._replace(stops=events + 1)

    def _find_windows(
        self, groups: np.ndarray, ends: np.ndarray, side: Literal["left", "right"] = "left"
    ) -> Windows:
        """Return the windows before the times `ends` in `groups`. They include only their `side` bound."""
        starts, stops = (
            self._times.searchsorted(times, side).clip(self._offsets[groups], self._offsets[groups + 1])
            for times in (ends - self.window, ends)
        )
        return Windows(starts, stops, np.ones(ends.shape, bool))


def _sample_indices(starts: np.ndarray, stops: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Return the indices at `fractions` of the ranges `starts` to `stops - 1`."""
    return starts + (fractions * (stops - starts)).astype(np.intp)


def _is_first_in_row(indices: np.ndarray) -> np.ndarray:
    """Return a mask of the `indices` that differ from the previous one in their row."""
    return np.diff(indices, prepend=-1) != 0
