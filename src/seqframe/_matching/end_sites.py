"""The extension sites at the start or the end of many patterns, as ranges of events.

Unlike `SiteFinder.find_sites`, this shares joins between patterns and does not list each site, so without
time bounds a pattern has one range for each group that contains it.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from operator import eq
from typing import NamedTuple

import numpy as np

from seqframe._core import InsertionPoint, Itemset, Pattern, TimeBounds
from seqframe._jit import jit_kernel
from seqframe._matching.extension_sites import EventBounds, Idlist, compute_event_bounds, join_s_step
from seqframe._matching.inverted_index import InvertedIndex


class EventRanges(NamedTuple):
    """The events `starts[k]` to `stops[k] - 1`. The ranges are sorted, disjoint, and each within a group."""

    starts: np.ndarray  # int32
    stops: np.ndarray

    def find_ranges_with(self, events: np.ndarray) -> np.ndarray:
        """Return the indices of the ranges that contain any of the sorted `events`."""
        return np.flatnonzero(events.searchsorted(self.starts) < events.searchsorted(self.stops))


class EndSiteFinder:
    """Finds the sites at either end of patterns in `index`, under `bounds`. Threads may share it."""

    def __init__(self, index: InvertedIndex, bounds: TimeBounds) -> None:
        self._index = index
        self._bounds = bounds
        self._n_events = np.int32(index.database.n_events)
        self._forward_bounds = compute_event_bounds(index.database, bounds)

    @cached_property
    def _backward_bounds(self) -> EventBounds:
        """The bounds of each event of the reversed database."""
        return compute_event_bounds(self._index.database.reverse(), self._bounds)

    def iter_sites(self, requests: Iterable[tuple[Pattern, InsertionPoint]]) -> Iterator[EventRanges]:
        """Yield the events at which an item would extend an occurrence, for each pattern and slot.

        Consecutive requests at one end share the joins of the itemsets that they have at the other end, so
        they should be sorted by `get_sharing_key`.
        """
        was_reversed = False
        last_itemsets: Pattern = ()  # of the previous request, without the one that an I-step extends
        idlists: list[Idlist] = []  # of the prefixes of the previous request
        for pattern, slot in requests:
            if not pattern:
                offsets = self._index.database.group_offsets
                is_nonempty = offsets[:-1] < offsets[1:]
                yield EventRanges(offsets[:-1][is_nonempty], offsets[1:][is_nonempty])
                continue
            is_reversed, itemsets = get_sharing_key(pattern, slot)
            bounds = self._backward_bounds if is_reversed else self._forward_bounds
            shared = last_itemsets if is_reversed == was_reversed else ()
            prefix = itemsets[: len(itemsets) - slot.is_i_step]
            del idlists[sum(takewhile(bool, map(eq, prefix, shared, strict=False))) :]
            for position in range(len(idlists), len(itemsets)):
                events = self._find_events(itemsets[position], is_reversed)
                idlists.append(
                    join_s_step(bounds, idlists[-1], events, drops_dominated=position < len(prefix))
                    if position
                    else Idlist(events, events)
                )
            was_reversed, last_itemsets = is_reversed, prefix
            ends = idlists[-1].ends
            starts, stops = (ends, ends + 1) if slot.is_i_step else _find_successors(bounds, idlists[-1])
            if is_reversed:
                starts, stops = self._n_events - stops[::-1], self._n_events - starts[::-1]
            yield EventRanges(starts, stops)

    def _find_events(self, itemset: Itemset, is_reversed: bool) -> np.ndarray:
        """Return the sorted events that contain `itemset`, in the reversed database if `is_reversed`."""
        events = self._index.intersect_postings(itemset)
        return self._n_events - 1 - events[::-1] if is_reversed else events


def get_sharing_key(pattern: Pattern, slot: InsertionPoint) -> tuple[bool, Pattern]:
    """Return whether `slot` is at the start of `pattern`, and the itemsets from the other end to `slot`."""
    is_reversed = slot.position + slot.is_i_step < len(pattern)
    return is_reversed, pattern[::-1] if is_reversed else pattern


def _find_successors(bounds: EventBounds, idlist: Idlist) -> EventRanges:
    """Return the events that may follow any occurrence in `idlist`."""
    starts, stops = np.empty((2, len(idlist.ends)), np.int32)
    size = _write_successor_ranges(*bounds, *idlist, starts, stops)
    return EventRanges(starts[:size], stops[:size])


@jit_kernel
def _write_successor_ranges(
    first: np.ndarray,
    stop: np.ndarray,
    window_stop: np.ndarray,
    ends: np.ndarray,
    starts: np.ndarray,
    out_starts: np.ndarray,
    out_stops: np.ndarray,
) -> int:
    """Write the disjoint ranges of the events that may follow any of `ends`, and return their number."""
    n_written = next_event = 0
    for index in range(len(ends)):
        out_starts[n_written] = range_start = max(next_event, first[ends[index]])
        out_stops[n_written] = range_stop = min(stop[ends[index]], window_stop[starts[index]])
        n_written += range_start < range_stop
        next_event = max(next_event, range_stop)
    return n_written
