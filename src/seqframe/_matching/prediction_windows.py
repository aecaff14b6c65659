"""Whether an occurrence of an antecedent can still be followed by a consequent that lies in the future."""

from typing import NamedTuple

import numpy as np

from seqframe import limits
from seqframe._core import (
    SequenceDatabase,
    TimeBounds,
    compute_successor_ranges,
    find_first_at_least,
    find_first_beyond,
)
from seqframe._jit import jit_inline, sizes_to_offsets


class FutureTimes(NamedTuple):
    """The times that future events can have."""

    resolution: int  # they are whole multiples of this many ticks apart, or any distance if it is 0
    can_tie: bool = False  # two of them may have the same time
    can_tie_now: bool = False  # the first of them may have the time of now


class PredictionWindows(NamedTuple):
    """Per-event tables for deciding whether a rule is open. "Now" is the last event of each group."""

    can_be_followed: np.ndarray  # bool: a future event could be within `max_lead` and `max_skip` of this one
    is_latest: np.ndarray  # bool: the event immediately precedes now
    # int32, consequent lengths by start events: the range of antecedent end events for which a future
    # consequent satisfies `window` and `min_window`. If the length is irrelevant, there is only one row.
    first_end: np.ndarray
    stop_end: np.ndarray
    first_after_min_lead: np.ndarray  # the first event that is at least `min_lead` later
    first_after_min_window: np.ndarray  # the first event that is at least `min_window` later
    n_events: int


@jit_inline
def can_consequent_follow(
    windows: PredictionWindows, length_row: int, is_adjacent: bool, start: int, end: int
) -> bool:
    """Return whether a future consequent could follow the antecedent occurrence from `start` to `end`.

    `length_row` selects the consequent's length. If `is_adjacent`, no event may lie between the two.
    """
    index = length_row * windows.n_events + start
    is_in_time = windows.can_be_followed[end] and windows.first_end[index] <= end < windows.stop_end[index]
    return is_in_time and (windows.is_latest[end] or not is_adjacent)


def truncate_at_time(database: SequenceDatabase, cutoff: float | None) -> SequenceDatabase:
    """Drop the events after `cutoff` (in ticks), and append to each group an empty event that marks now.

    Now is `cutoff`, or the time of the group's last event if `cutoff` is None.
    """
    is_past = np.ones(database.n_events, bool)
    if cutoff is None:
        now = database.times[database.group_offsets[1:] - 1]
    else:
        if database.times.dtype.kind != "f":
            is_past[:] = cutoff >= -(2**63)
            cutoff = min(max(cutoff, -(2**63)), 2**63 - 1)
        is_past &= database.times <= cutoff
        now = np.full(database.n_groups, cutoff, database.times.dtype)
    widths = np.diff(database.item_offsets)
    group_offsets = sizes_to_offsets(is_past)[database.group_offsets].astype(np.int32)
    return database._replace(
        group_offsets=group_offsets + np.arange(database.n_groups + 1, dtype=np.int32),
        item_offsets=sizes_to_offsets(np.insert(widths[is_past], group_offsets[1:], 0)).astype(np.int32),
        items=database.items[np.repeat(is_past, widths)],
        times=np.insert(database.times[is_past], group_offsets[1:], now),
    )


def build_prediction_windows(
    database: SequenceDatabase, bounds: TimeBounds, future: FutureTimes, lengths: np.ndarray
) -> PredictionWindows:
    """Return the tables for consequents of `lengths` events, in a `database` from `truncate_at_time`."""
    resolution, can_tie, can_tie_now = future
    events = np.arange(database.n_events, dtype=np.int32)
    now_events = find_first_beyond(database, None) - 1
    min_gap, max_gap = _round_to_resolution(*bounds.gap_range, resolution, can_tie)
    min_lead, max_lead = _round_to_resolution(*bounds.lead_range, resolution, can_tie_now)
    min_span, max_span = _round_to_resolution(bounds.min_window, bounds.window, resolution, can_tie_now)

    def is_more_recent(age: float) -> np.ndarray:
        """Return a mask of the events that a future event can follow by at most `age` ticks."""
        find_stop = find_first_beyond if can_tie_now and age >= 0 else find_first_at_least
        return find_stop(database, max(age, 0)) > now_events

    can_be_followed = np.ones(database.n_events, bool) if max_lead is None else is_more_recent(max_lead)
    can_be_followed &= _is_satisfiable(min_lead, max_lead, can_tie_now)
    can_be_followed &= _is_satisfiable(min_span, max_span, can_tie_now)
    if bounds.max_skip is not None:
        can_be_followed &= now_events - events - 1 <= min(bounds.max_skip, database.n_events)

    allows_gaps = _is_satisfiable(min_gap, max_gap, can_tie)
    n_rows = len(lengths) if max_span is not None or bounds.min_window or not allows_gaps else 1
    limits.check_limit(
        "MATCH_BYTES",
        8 * n_rows * database.n_events,
        f"The number of bytes needed to check window for consequents of {n_rows} different lengths",
        "Predict for fewer groups at a time, or select rules with shorter consequents.",
    )
    first_end = np.tile(events, (n_rows, 1))
    stop_end = np.tile(now_events, (n_rows, 1))
    for row, n_gaps in enumerate((lengths[:n_rows] - 1).tolist()):
        if n_gaps and not allows_gaps:
            stop_end[row] = 0
        elif max_span is not None:
            max_offset = max_span - n_gaps * min_gap  # from the start to the consequent's first event
            # Float times can be arbitrarily close, so a `min_gap` of 0 is exclusive unless they can tie.
            is_strict = n_gaps > 0 and min_gap == 0 and not can_tie
            find_stop = find_first_at_least if is_strict else find_first_beyond
            lead_fits = max_offset > min_lead if is_strict else max_offset >= min_lead
            stop_end[row] = np.where(
                is_more_recent(max_offset) & lead_fits, find_stop(database, max(max_offset - min_lead, 0)), 0
            )
        if bounds.min_window and max_lead is not None and (max_gap is not None or not n_gaps):
            min_antecedent_span = min_span - max_lead - n_gaps * (max_gap or 0)
            if min_antecedent_span > 0:
                first_end[row] = find_first_at_least(database, min_antecedent_span)
    return PredictionWindows(
        can_be_followed=can_be_followed,
        is_latest=now_events == events + 1,
        first_end=first_end,
        stop_end=stop_end,
        first_after_min_lead=compute_successor_ranges(database, bounds.lead_range[0], None, None).first,
        first_after_min_window=find_first_at_least(database, bounds.min_window)
        if bounds.min_window
        else events,
        n_events=database.n_events,
    )


def _is_satisfiable(minimum: float, maximum: float | None, allows_zero: bool) -> bool:
    """Return whether a duration, positive unless `allows_zero`, lies in the bounds. None is unbounded."""
    return maximum is None or ((allows_zero or maximum > 0) and maximum >= minimum)


def _round_to_resolution(
    minimum: float | None, maximum: float | None, resolution: int, allows_zero: bool
) -> tuple[float, float | None]:
    """Narrow the bounds on the time between two distinct events to multiples of `resolution`, unless 0."""
    if not resolution:
        return minimum or 0, maximum
    return (
        max(-(-(minimum or 0) // resolution), 0 if allows_zero else 1) * resolution,
        None if maximum is None else maximum // resolution * resolution,
    )
