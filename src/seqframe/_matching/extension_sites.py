"""Extension sites: the events at which one more item would extend an occurrence of a pattern.

`Matcher` evaluates a whole prefix tree per pass over the database, and extends patterns at their end.
The null model needs the sites before and inside a pattern too, for one pattern at a time, on a database
whose rows are masked between calls. So this module joins the sorted event lists of an `InvertedIndex`,
at a cost proportional to the rows of the pattern's items. Both get their time bounds from
`successor_ranges`, and both search backwards by searching forwards in the reversed database.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from seqframe._core import (
    InsertionPoint,
    Pattern,
    SequenceDatabase,
    TimeBounds,
    compute_successor_ranges,
    find_first_beyond,
)
from seqframe._jit import as_pointer, jit_internal, jit_kernel
from seqframe._matching.inverted_index import InvertedIndex, intersect_sorted


class EventBounds(NamedTuple):
    """`TimeBounds` as event indices: the `SuccessorRanges` of each event, and the end of its window."""

    first: np.ndarray  # event `e` may be followed by the events `first[e]` to `stop[e] - 1`
    stop: np.ndarray
    window_stop: np.ndarray  # an occurrence that starts at event `e` ends before `window_stop[e]`


class Idlist(NamedTuple):
    """The events at which occurrences of a pattern end, and the latest start of each. Both are sorted."""

    ends: np.ndarray
    starts: np.ndarray


class SiteFinder:
    """Finds the supporting groups and the extension sites of patterns in `index`, under `bounds`."""

    def __init__(self, index: InvertedIndex, bounds: TimeBounds) -> None:
        self._index = index
        self._bounds = bounds
        self.forward_bounds = compute_event_bounds(index.database, bounds)
        self._buffer = np.empty(index.database.n_events, np.int32)

    @cached_property
    def _backward_bounds(self) -> EventBounds:
        """The bounds of each event of the reversed database."""
        return compute_event_bounds(self._index.database.reverse(), self._bounds)

    def find_groups(self, pattern: Pattern) -> np.ndarray:
        """Return the sorted groups that contain `pattern`."""
        groups = self._index.event_groups[self._match_prefixes(pattern)[-1].ends]
        return groups[np.flatnonzero(np.diff(groups, prepend=-1))]

    def find_sites(self, pattern: Pattern, slots: Sequence[InsertionPoint]) -> Iterator[np.ndarray]:
        """Yield, for each of `slots`, the sorted events at which an item would extend an occurrence.

        For a slot in the interior of `pattern`, the events may include some that `window` rules out.
        """
        if not pattern:
            yield from (np.arange(len(self._buffer), dtype=np.int32) for _ in slots)
            return
        prefixes = self._match_prefixes(pattern)
        suffixes: list[Idlist] = []  # in the reversed database; computed on first use
        for position, is_i_step in slots:
            if position + is_i_step == len(pattern):
                yield (
                    prefixes[-1].ends
                    if is_i_step
                    else self._list_successors(self.forward_bounds, prefixes[-1])
                )
                continue
            suffixes = suffixes or _join_event_lists(
                self._backward_bounds, [self._reverse_events(prefix.ends) for prefix in prefixes[::-1]]
            )
            suffix = suffixes[-1 - position]
            sites = self._reverse_events(
                suffix.ends if is_i_step else self._list_successors(self._backward_bounds, suffix)
            )
            if position and not is_i_step:
                sites = intersect_sorted(
                    sites, self._list_successors(self.forward_bounds, prefixes[position - 1])
                )
            yield sites

    def _match_prefixes(self, pattern: Pattern) -> list[Idlist]:
        """Return the idlist of the first itemset of `pattern`, of its first two, and so on."""
        return _join_event_lists(
            self.forward_bounds, [self._index.find_events(itemset) for itemset in pattern]
        )

    def _reverse_events(self, events: np.ndarray) -> np.ndarray:
        """Map sorted `events` to their sorted indices in the reversed database, or back."""
        return np.int32(len(self._buffer) - 1) - events[::-1]

    def _list_successors(self, bounds: EventBounds, idlist: Idlist) -> np.ndarray:
        """Return the sorted events that may follow any occurrence in `idlist`."""
        return self._buffer[: _write_all_successors(bounds, *idlist, self._buffer)].copy()


def compute_event_bounds(database: SequenceDatabase, bounds: TimeBounds) -> EventBounds:
    """Convert the gaps, `max_skip` and `window` of `bounds` to event indices of `database`."""
    return EventBounds(
        *compute_successor_ranges(database, *bounds.gap_range, bounds.max_skip),
        find_first_beyond(database, bounds.window),
    )


def _join_event_lists(bounds: EventBounds, event_lists: Sequence[np.ndarray]) -> list[Idlist]:
    """Return the idlist of each prefix of a pattern, given the sorted events of each of its itemsets."""
    first, *others = event_lists
    return list(accumulate(others, partial(join_s_step, bounds), initial=Idlist(first, first)))


def join_s_step(
    bounds: EventBounds, idlist: Idlist, events: np.ndarray, drops_dominated: bool = False
) -> Idlist:
    """Return the idlist of the sorted `events` that may follow an occurrence in `idlist`.

    With `drops_dominated`, it may omit an end after which the previous end allows all the same S-steps.
    """
    ends, starts = np.empty((2, len(events)), np.int32)
    size = _write_s_step(*bounds, *idlist, events, drops_dominated, ends, starts)
    return Idlist(ends[:size], starts[:size])


@jit_kernel
def _write_s_step(
    first: np.ndarray,
    stop: np.ndarray,
    window_stop: np.ndarray,
    ends: np.ndarray,
    starts: np.ndarray,
    events: np.ndarray,
    drops_dominated: bool,
    out_ends: np.ndarray,
    out_starts: np.ndarray,
) -> int:
    """Write the result of `join_s_step` for the fields of `EventBounds` and `Idlist`; return its size.

    An event is joined to the last end that satisfies `min_gap`, since its upper bounds are the latest.
    """
    candidates, stops = as_pointer(events), as_pointer(stop)
    written_ends, written_starts = as_pointer(out_ends), as_pointer(out_starts)
    n_written = position = 0
    last_stop = last_window_stop = -1  # of the previous joined event
    for index in range(len(ends)):
        end, start = ends[index], starts[index]
        low, high = first[end], min(stop[end], window_stop[start])
        if index + 1 < len(ends):
            high = min(high, first[ends[index + 1]])
        if window_stop[start] != last_window_stop:
            last_stop, last_window_stop = -1, window_stop[start]
        while position < len(events) and candidates[position] < low:
            position += 1
        while position < len(events) and candidates[position] < high:
            event = candidates[position]
            written_ends[n_written] = event
            written_starts[n_written] = start
            n_written += (stops[event] != last_stop) | (not drops_dominated)
            last_stop = stops[event]
            position += 1
    return n_written


@jit_internal
def write_successors(
    bounds: EventBounds, ends: np.ndarray, starts: np.ndarray, n_ends: int, out: np.ndarray
) -> int:
    """Write to `out` the sorted events that may follow any of `ends[:n_ends]`, and return their number."""
    n_written = next_event = 0
    for index in range(n_ends):
        stop = min(bounds.stop[ends[index]], bounds.window_stop[starts[index]])
        for event in range(max(next_event, bounds.first[ends[index]]), stop):
            out[n_written] = event
            n_written += 1
        next_event = max(next_event, stop)
    return n_written


@jit_kernel
def _write_all_successors(bounds: EventBounds, ends: np.ndarray, starts: np.ndarray, out: np.ndarray) -> int:
    """Call `write_successors` from Python on all of `ends`, and return the number of events in `out`."""
    return write_successors(bounds, ends, starts, len(ends), out)
