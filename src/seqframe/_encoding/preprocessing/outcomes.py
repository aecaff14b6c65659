"""Derive each group's class and follow-up from `outcome`, `horizon` and `churn`."""

from typing import NamedTuple

import numpy as np

from seqframe._core import FollowUp, GroupExits, SequenceDatabase, compute_ages
from seqframe._encoding.preprocessing.boundaries import find_item_stops, find_span_stops
from seqframe._jit import sizes_to_offsets


class OutcomeLabeling(NamedTuple):
    """Arrays with an entry for each group, including those that will be dropped."""

    labels: np.ndarray  # int32: 1 with the outcome, 0 without
    stops: np.ndarray  # the first event that is removed
    has_early_outcome: np.ndarray  # the outcome is in the first event, or within `first`
    exits: GroupExits

    def build_follow_up(
        self, kept: np.ndarray, log_end: float, source_indices: np.ndarray | None
    ) -> FollowUp:
        """Return the follow-up of the groups with the indices `kept`."""
        return FollowUp(
            GroupExits._make(column[kept] for column in self.exits), float(log_end), source_indices
        )


class SessionSplit(NamedTuple):
    """How `session` split the groups."""

    max_gap: float  # an outcome within this time of a session's last event would have been part of it
    offsets: np.ndarray  # group `g` has the sessions `offsets[g]` to `offsets[g + 1] - 1`


def label_outcomes(
    database: SequenceDatabase,
    codes: np.ndarray,
    first_stops: np.ndarray | None,
    max_age: float | None,
    split: SessionSplit | None,
) -> OutcomeLabeling:
    """Label each group by whether it has one of the items `codes` within `max_age` of its first event.

    `first_stops` is each group's first event after the period `first`, or None without that argument.
    """
    starts, ends = database.group_offsets[:-1], database.group_offsets[1:]
    horizon_stops = ends if max_age is None else find_span_stops(database, max_age)
    outcome_events = find_item_stops(database, codes)
    has_outcome = outcome_events < horizon_stops
    stops = np.minimum(outcome_events, horizon_stops)
    ages = compute_ages(database.times[np.minimum(outcome_events, ends - 1)], database.times[starts])
    last_events = np.maximum(ends - 1 - (outcome_events == ends - 1), starts)  # other than the outcome
    censored_ages = np.array([ages, np.full(len(ages), np.inf)])  # active and final
    has_earlier_outcome = np.zeros(len(ages), bool)
    if split:
        last_sessions = split.offsets[1:] - 1
        censored_ages[:] = ages + float(split.max_gap)
        censored_ages[0, last_sessions] = ages[last_sessions]
        n_earlier = sizes_to_offsets(outcome_events < ends)
        has_earlier_outcome = n_earlier[:-1] > n_earlier[split.offsets[:-1]].repeat(np.diff(split.offsets))
    active_ages, final_ages = np.where(
        has_outcome, ages, censored_ages.clip(max=np.inf if max_age is None else float(max_age))
    )
    return OutcomeLabeling(
        labels=has_outcome.astype(np.int32),
        stops=stops if first_stops is None else first_stops,
        has_early_outcome=outcome_events == starts if first_stops is None else outcome_events < first_stops,
        exits=GroupExits(
            active_ages,
            final_ages,
            event_counts=stops - (starts if first_stops is None else first_stops),
            total_event_counts=ends - starts - (outcome_events < ends),
            total_ages=compute_ages(database.times[last_events], database.times[starts]),
            outcome_widths=database.item_offsets[stops + has_outcome] - database.item_offsets[stops],
            has_later_events=has_outcome & (outcome_events + 1 < ends),
            has_earlier_outcome=has_earlier_outcome,
        ),
    )


def label_churn(
    database: SequenceDatabase, first_stops: np.ndarray, first: float, max_age: float
) -> OutcomeLabeling:
    """Label each group by whether it has no event after `first` and within `max_age` of its first event.

    All groups exit together when `first` ends, so that they form one risk set.
    """
    ages = np.full(database.n_groups, float(first))
    counts = np.zeros(database.n_groups, np.int32)
    is_never = np.zeros(database.n_groups, bool)
    labels = (find_span_stops(database, max_age) == first_stops).astype(np.int32)
    return OutcomeLabeling(
        labels,
        first_stops,
        is_never,
        GroupExits(ages, ages, counts, counts, ages, counts, is_never, is_never),
    )


def find_log_end(database: SequenceDatabase) -> float:
    """Return the last time of `database` as a Python number, or minus infinity if it is empty."""
    return database.times[database.group_offsets[1:] - 1].max().item() if database.n_groups else -np.inf


def find_incomplete_groups(database: SequenceDatabase, max_age: float, log_end: float) -> np.ndarray:
    """Return a mask of the groups whose first event is less than `max_age` before `log_end`."""
    return database.times[database.group_offsets[:-1]] > log_end - max_age
