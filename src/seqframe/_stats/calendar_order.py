"""How much more often one itemset precedes another because of when each is common.

A time scale divides the events into bins: calendar periods, hours of the day or parts of the week. If items
fall on events at their rate in each bin, the expected number of pairs in one order is a bilinear form of
the two itemsets' rates in the matrix of transitions between bins.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from seqframe._core import (
    Itemset,
    PartitionedDatabase,
    SequenceDatabase,
    SuccessorRanges,
    TimeBounds,
    compute_successor_ranges,
    find_first_beyond,
)
from seqframe._jit import jit_kernel
from seqframe._stats.calendar_periods import TimeExtent, assign_periods

_MAX_SUCCESSORS = 4  # of one event that are counted as transitions; more are sampled evenly
_GOLDEN_RATIO = 0.6180339887498949  # its multiples shift each event's sample, so that no cycle is aliased
_MIN_CYCLES = 4  # days or weeks that a table must span, for its phases to count as a cycle
_ARROWS_PER_BATCH = 2**12
_TINY = 1e-100
# Of an item's chi-squared statistic. Below it the item gets the same rate in every bin, since the noise in
# the rates of a rare item would explain its own order.
_MIN_Z_SCORE = 2


class Arrow(NamedTuple):
    """Two consecutive itemsets of a pattern, and their neighbours, which are empty at its ends."""

    before: Itemset
    after: Itemset
    previous: Itemset = ()
    following: Itemset = ()


class PeriodBins(NamedTuple):
    """The calendar periods, by the start times of all but the first."""

    starts: np.ndarray

    @property
    def n_bins(self) -> int:
        return len(self.starts) + 1

    def assign_bins(self, database: SequenceDatabase) -> np.ndarray:
        """Return the int32 bin of each event."""
        return assign_periods(database, self.starts)


class CycleBins(NamedTuple):
    """The `n_bins` phases of a cycle, each `ticks` long."""

    ticks: int
    n_bins: int
    origin: int  # the time at which one cycle starts

    @property
    def duration(self) -> int:
        """The length of the whole cycle, in ticks."""
        return self.ticks * self.n_bins

    def assign_bins(self, database: SequenceDatabase) -> np.ndarray:
        """Return the int32 bin of each event."""
        return ((database.times - self.origin) // self.ticks % self.n_bins).astype(np.int32)


class TimeScale(NamedTuple):
    """The item rates and the transitions of one division of time into bins."""

    rates: np.ndarray  # by item and bin: its fraction of the bin's events, over that in its best bin
    transitions: (
        np.ndarray
    )  # by the bins of an event and of a successor; groups weigh as much as their events

    def compute_log_odds(self, arrows: Sequence[Arrow]) -> np.ndarray:
        """Return the log odds of each of `arrows` over its swap, alone or between its neighbours; at least 0.

        The neighbours matter: under a bound, an item that is always common bridges an early and a late one.
        """
        log_odds = np.zeros(len(arrows))
        for start in range(0, len(arrows), _ARROWS_PER_BATCH):
            batch = slice(start, start + _ARROWS_PER_BATCH)
            before, after, previous, following = zip(*arrows[batch], strict=True)
            pair = np.array([self._multiply_rates(before), self._multiply_rates(after)])
            log_odds[batch] = self._compare_orders(pair, pair)
            if any(previous) or any(following):
                incoming = _average_rates(self._multiply_rates(previous), self.transitions)
                outgoing = _average_rates(self._multiply_rates(following), self.transitions.T)
                log_odds[batch] = np.maximum(
                    log_odds[batch], self._compare_orders(pair * incoming, pair * outgoing)
                )
        return log_odds.clip(0)

    def _compare_orders(self, first_rates: np.ndarray, second_rates: np.ndarray) -> np.ndarray:
        """Return the log odds of itemset 0 before itemset 1, given the rates of both in either position."""
        forward, backward = np.vecdot(first_rates @ self.transitions, second_rates[::-1]) + _TINY
        return np.log(forward / backward)

    def _multiply_rates(self, itemsets: Sequence[Itemset]) -> np.ndarray:
        """Return the product of the rates of the items of each of `itemsets`, by bin."""
        products = np.ones((len(itemsets), len(self.transitions)))
        for column in zip_longest(*itemsets, fillvalue=-1):
            items = np.array(column)
            products[items >= 0] *= self.rates[items[items >= 0]]
        return products


def _average_rates(rates: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """Return, for each bin, the mean of each row of `rates` over the `transitions` into that bin."""
    return rates @ transitions / (transitions.sum(axis=0) + _TINY)


def list_cycles(extent: TimeExtent, unit: str) -> list[CycleBins]:
    """Return the daily and the weekly cycle in ticks of `unit`, if `extent` spans enough of each."""
    hour = int(np.timedelta64(1, "h") // np.timedelta64(1, unit))  # type: ignore[call-overload]
    monday = 4 * 24 * hour  # 5 January 1970
    cycles = CycleBins(hour, 24, monday), CycleBins(4 * hour, 7 * 6, monday)
    span = float(extent.max_time) - float(extent.min_time)
    return [cycle for cycle in cycles if span >= _MIN_CYCLES * cycle.duration]


def fit_time_scales(
    database: PartitionedDatabase, bounds: TimeBounds, divisions: Sequence[PeriodBins | CycleBins]
) -> list[TimeScale]:
    """Return a scale for each of `divisions`, whose transitions are to the successors under `bounds`."""
    scales = []
    for item_counts, event_counts, transitions in (
        database.map_reduce(_count_bins, _add_bin_counts, bounds, divisions) if divisions else ()
    ):
        rates = item_counts / np.maximum(event_counts, 1)
        rates[_compute_z_scores(item_counts, event_counts) < _MIN_Z_SCORE] = 1
        scales.append(TimeScale(rates / rates.max(axis=1, keepdims=True).clip(_TINY), transitions))
    return scales


def _compute_z_scores(item_counts: np.ndarray, event_counts: np.ndarray) -> np.ndarray:
    """Return, by item, the standardized chi-squared statistic against the same rate in every bin."""
    totals = item_counts.sum(axis=1)
    inverse_shares = event_counts.sum() / np.maximum(event_counts, 1)
    chi_squared = np.square(item_counts, dtype=float) @ inverse_shares / np.maximum(totals, 1) - totals
    degrees = max(int(np.count_nonzero(event_counts)) - 1, 1)
    return (chi_squared - degrees) / np.sqrt(2 * degrees)


type _BinCounts = tuple[np.ndarray, ...]  # events by item and bin, events by bin, and transitions


def _count_bins(
    database: SequenceDatabase, bounds: TimeBounds, divisions: Sequence[PeriodBins | CycleBins]
) -> list[_BinCounts]:
    """Return the counts of one partition for each of `divisions`."""
    successors = compute_successor_ranges(database, *bounds.gap_range, bounds.max_skip)
    if bounds.window is not None:
        np.minimum(successors.stop, find_first_beyond(database, bounds.window), out=successors.stop)
    results: list[_BinCounts] = []
    for division in divisions:
        bins = division.assign_bins(database)
        item_counts = np.zeros((database.n_items, division.n_bins), np.int32)
        transitions = np.zeros((division.n_bins, division.n_bins))
        _count_items_by_bin(database.item_offsets, database.items, bins, item_counts)
        _count_transitions(database.group_offsets, successors, bins, transitions)
        results.append((item_counts, np.bincount(bins, minlength=division.n_bins), transitions))
    return results


def _add_bin_counts(left: list[_BinCounts], right: list[_BinCounts]) -> list[_BinCounts]:
    """Return the sum of the results of `_count_bins` on two partitions."""
    return [tuple(map(np.add, *pair, strict=True)) for pair in zip(left, right, strict=True)]


@jit_kernel
def _count_items_by_bin(
    item_offsets: np.ndarray, items: np.ndarray, bins: np.ndarray, counts: np.ndarray
) -> None:
    """Add to `counts` the number of events of each item in each of the events' `bins`."""
    for event in range(len(bins)):
        for row in range(item_offsets[event], item_offsets[event + 1]):
            counts[items[row], bins[event]] += 1


@jit_kernel
def _count_transitions(
    group_offsets: np.ndarray, successors: SuccessorRanges, bins: np.ndarray, transitions: np.ndarray
) -> None:
    """Add each group's pairs of an event and a successor to `transitions`, weighted to sum to its length."""
    for group in range(len(group_offsets) - 1):
        events = range(group_offsets[group], group_offsets[group + 1])
        n_pairs = 0
        for event in events:
            n_pairs += max(successors.stop[event] - successors.first[event], 0)
        shift = 0.0
        for event in events:
            shift += _GOLDEN_RATIO
            shift -= shift >= 1
            n_successors = successors.stop[event] - successors.first[event]
            n_sampled = min(n_successors, _MAX_SUCCESSORS)
            stride = n_successors / n_sampled
            for index in range(n_sampled):
                successor = successors.first[event] + min(int((index + shift) * stride), n_successors - 1)
                transitions[bins[event], bins[successor]] += stride * len(events) / n_pairs
