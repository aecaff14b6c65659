"""Find the events at which `session`, `first` and `outcome` split or truncate each group.

`_core.successor_ranges` can derive the same boundaries, but it computes one for every event, which is an
order of magnitude slower than these scans.
"""

from typing import Any

import numpy as np

from seqframe._core import FLOAT_TOLERANCE, SequenceDatabase
from seqframe._jit import as_pointer, int64, jit_inline, jit_kernel


def find_session_offsets(database: SequenceDatabase, max_gap: float) -> np.ndarray:
    """Return `database.group_offsets` with an additional offset after each gap longer than `max_gap`."""
    offsets = np.empty(database.n_events + 1, np.int32)
    n_sessions = _fill_session_offsets(
        database.group_offsets, *_cast_to_common_type(database.times, max_gap), offsets
    )
    offsets[n_sessions] = database.n_events
    return offsets[: n_sessions + 1].copy()


def find_span_stops(database: SequenceDatabase, span: float) -> np.ndarray:
    """Return each group's first event that is more than `span` after its start, or else its end offset."""
    stops = np.empty(database.n_groups, np.int32)
    _fill_span_stops(database.group_offsets, *_cast_to_common_type(database.times, span), stops)
    return stops


def find_item_stops(database: SequenceDatabase, codes: np.ndarray) -> np.ndarray:
    """Return each group's first event that contains one of the items `codes`, or else its end offset."""
    is_target = np.zeros(database.n_items, np.uint8)
    is_target[codes] = 1
    stops = np.empty(database.n_groups, np.int32)
    _fill_item_stops(database.group_offsets, database.item_offsets, database.items, is_target, stops)
    return stops


def _cast_to_common_type(times: np.ndarray, span: float) -> tuple[np.ndarray, Any]:
    """Return `times` and `span` both as float64, or both as uint64, in which differences cannot overflow."""
    if times.dtype.kind == "f":
        return times, np.float64(span)
    return times.view(np.uint64), np.uint64(min(int(span), 2**64 - 1))


@jit_inline
def _exceeds_span(earlier: Any, later: Any, span: Any) -> bool:
    """Return whether `later - earlier` exceeds `span`, with the same float tolerance as `max_gap`."""
    if isinstance(span, float):
        return later - earlier > span + FLOAT_TOLERANCE * max(abs(later), abs(earlier), span)
    return later - earlier > span


@jit_kernel
def _fill_session_offsets(
    group_offsets: np.ndarray, times_array: np.ndarray, max_gap: Any, offsets_array: np.ndarray
) -> int:
    """Write the first event of each session to `offsets_array`, and return the number of sessions.

    A session starts at the first event of a group and after each gap longer than `max_gap`.
    """
    times = as_pointer(times_array)
    offsets = as_pointer(offsets_array)
    n_sessions = int64(0)
    for group in range(len(group_offsets) - 1):
        offsets[n_sessions] = group_offsets[group]
        n_sessions += 1
        for event in range(group_offsets[group] + 1, group_offsets[group + 1]):
            offsets[n_sessions] = event  # avoids a branch: overwritten unless `n_sessions` advances
            n_sessions += _exceeds_span(times[event - 1], times[event], max_gap)
    return n_sessions


@jit_kernel
def _fill_span_stops(
    group_offsets: np.ndarray, times_array: np.ndarray, span: Any, stops: np.ndarray
) -> None:
    """Write to `stops` each group's first event more than `span` after its start, or else its end offset."""
    times = as_pointer(times_array)
    for group in range(len(stops)):
        first_event = int64(group_offsets[group])
        stop_event = group_offsets[group + 1]
        event = first_event + 1
        while event < stop_event and not _exceeds_span(times[first_event], times[event], span):
            event += 1
        stops[group] = event


@jit_kernel
def _fill_item_stops(
    group_offsets: np.ndarray,
    item_offsets_array: np.ndarray,
    items_array: np.ndarray,
    is_target_array: np.ndarray,
    stops: np.ndarray,
) -> None:
    """Write to `stops` each group's first event with an item set in `is_target_array`, or its end offset."""
    item_offsets = as_pointer(item_offsets_array)
    items = as_pointer(items_array)
    is_target = as_pointer(is_target_array)
    for group in range(len(stops)):
        first_event = group_offsets[group]
        event = int64(group_offsets[group + 1])
        row = int64(item_offsets[first_event])
        stop_row = item_offsets[event]
        while row < stop_row and not is_target[items[row]]:
            row += 1
        if row < stop_row:
            event = int64(first_event)
            while item_offsets[event + 1] <= row:
                event += 1
        stops[group] = event
