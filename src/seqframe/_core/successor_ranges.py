"""Converting time bounds to ranges of event indices. No join or matcher compares times with bounds."""

from typing import Any, NamedTuple

import numpy as np

from seqframe._core.database import SequenceDatabase
from seqframe._jit import (
    VECTOR_WIDTH,
    allocate_array,
    as_pointer,
    int64,
    jit_kernel,
    offset_pointer,
    parallel_map,
    split_range,
    store_vector,
)

# Rounding two times and a bound to float64 changes a gap by less than this fraction of the larger time.
FLOAT_TOLERANCE = 2.0**-51
UNBOUNDED_DISTANCE = 2**31  # in events; larger than any group
_EVENTS_PER_THREAD = 40_000


class SuccessorRanges(NamedTuple):
    """Event e may be followed by the events `first[e]` to `stop[e] - 1`. Both arrays are non-decreasing."""

    first: np.ndarray
    stop: np.ndarray


def compute_successor_ranges(
    database: SequenceDatabase, min_gap: float | None, max_gap: float | None, max_skip: int | None
) -> SuccessorRanges:
    """Return the range of events that may follow each event under `min_gap`, `max_gap` and `max_skip`."""
    return SuccessorRanges(
        find_first_at_least(database, min_gap)
        if min_gap
        else np.arange(1, database.n_events + 1, dtype=np.int32),
        compute_successor_stops(database, max_gap, max_skip),
    )


def compute_successor_stops(
    database: SequenceDatabase, max_gap: float | None, max_skip: int | None
) -> np.ndarray:
    """Return for each event the first event that exceeds `max_gap` or `max_skip`, or its group's stop."""
    if max_skip is None:
        return find_first_beyond(database, max_gap)
    stops = _find_events_ahead(database, max_skip + 2)
    return stops if max_gap is None else np.minimum(stops, find_first_beyond(database, max_gap), out=stops)


def find_first_beyond(database: SequenceDatabase, duration: float | None) -> np.ndarray:
    """Return for each event the first event more than `duration` later, or else the stop of its group."""
    if duration is None:
        return _find_events_ahead(database, UNBOUNDED_DISTANCE)
    return _find_first_after(database, duration, strict=True)


def find_first_at_least(database: SequenceDatabase, duration: float) -> np.ndarray:
    """Return for each event the first later event at least `duration` later, or the stop of its group."""
    return _find_first_after(database, duration, strict=False)


def _find_first_after(database: SequenceDatabase, duration: float, strict: bool) -> np.ndarray:
    """Implement `find_first_beyond` if `strict` is true, and `find_first_at_least` otherwise."""
    times = database.times
    min_gap: Any
    if times.dtype.kind == "f":
        min_gap = np.float64(duration)
        tolerance = FLOAT_TOLERANCE if strict else -FLOAT_TOLERANCE
    elif int(duration) + strict >= 2**64 or _has_unit_gaps(database.group_offsets, times):
        return _find_events_ahead(database, max(int(duration) + strict, 1))
    else:  # unsigned, because two int64 times can differ by more than 2**63
        times = times.view(np.uint64)
        min_gap = np.uint64(int(duration) + strict)
        tolerance = 0.0
    output = allocate_array(database.n_events, np.int32)
    parallel_map(
        lambda chunk: _scan_times(database.group_offsets, times, min_gap, tolerance, *chunk, output),
        _split_by_groups(database),
    )
    return output


def _find_events_ahead(database: SequenceDatabase, distance: int) -> np.ndarray:
    """Return for each event e the smaller of `e + distance` and the stop of its group."""
    offsets = database.group_offsets
    output = allocate_array(database.n_events, np.int32)

    def fill_chunk(chunk: tuple[int, int]) -> None:
        """Fill the output for the groups in `range(*chunk)`."""
        start, stop = chunk
        fill_events_ahead(
            offsets[start : stop + 1],
            0,
            min(distance, UNBOUNDED_DISTANCE),
            output[offsets[start] : offsets[stop]],
        )

    parallel_map(fill_chunk, _split_by_groups(database))
    return output


def _split_by_groups(database: SequenceDatabase) -> list[tuple[int, int]]:
    """Return a (start, stop) range of groups for each thread that `database` is large enough to use."""
    min_groups = 1 + _EVENTS_PER_THREAD * database.n_groups // (database.n_events + 1)
    return split_range(database.n_groups, min_groups)


@jit_kernel
def _has_unit_gaps(group_offsets: np.ndarray, time_array: np.ndarray) -> bool:
    """Return whether the events of every group are exactly one tick apart, as when times are positions."""
    times = as_pointer(time_array)
    for group in range(len(group_offsets) - 1):
        first = group_offsets[group]
        last = group_offsets[group + 1] - 1
        if first < last and times[last] - times[first] != last - first:
            return False
    n_ties = 0  # a tie and a longer gap can add up to the same span
    for group in range(len(group_offsets) - 1):
        for event in range(group_offsets[group] + 1, group_offsets[group + 1]):
            n_ties += times[event] == times[event - 1]
    return n_ties == 0


@jit_kernel
def fill_events_ahead(group_offsets: np.ndarray, shift: int, distance: int, output: np.ndarray) -> None:
    """Store `shift + min(e + distance, group stop)` for each event e of the groups in `group_offsets`.

    `output[0]` is for event `group_offsets[0]`. Vector stores fill a short group without a branch.
    """
    offsets = as_pointer(group_offsets)
    target = as_pointer(output)
    for group in range(len(group_offsets) - 1):
        position = int64(offsets[group] - offsets[0])
        stop = offsets[group + 1] - offsets[0]
        group_stop = shift + offsets[group + 1]
        while position + 2 * VECTOR_WIDTH <= len(output):
            store_vector(offset_pointer(target, position), group_stop)
            store_vector(offset_pointer(target, position + VECTOR_WIDTH), group_stop)
            position += 2 * VECTOR_WIDTH
            if position >= stop:
                break
        while position < stop:
            target[position] = group_stop
            position += 1
    first_value = shift + offsets[0] + distance
    for k in range(len(output) * (distance < UNBOUNDED_DISTANCE)):
        target[k] = min(target[k], first_value + k)


@jit_kernel
def _scan_times(
    group_offsets: np.ndarray,
    time_array: np.ndarray,
    min_gap: float,
    tolerance: float,
    first_group: int,
    stop_group: int,
    output: np.ndarray,
) -> None:
    """Store for each event the first later event of its group at least `min_gap` later, or the group's stop.

    `tolerance`, relative to the size of the times, is added to `min_gap`. It is 0 for integer times.
    """
    times = as_pointer(time_array)
    for group in range(first_group, stop_group):
        successor = int64(0)
        stop = group_offsets[group + 1]
        for event in range(group_offsets[group], stop):
            successor = max(successor, event + 1)
            while successor < stop:
                gap = times[successor] - times[event]
                if tolerance == 0:
                    if gap >= min_gap:
                        break
                elif gap >= min_gap + tolerance * max(abs(times[successor]), abs(times[event]), min_gap) and (
                    gap > 0 or tolerance < 0
                ):  # equal times exceed no bound, also at time 0
                    break
                successor += 1
            output[event] = successor
