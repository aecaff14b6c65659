"""Exact quantiles of the gaps and spans of occurrences. Unlike `gap_statistics`, they need every value."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqframe._core import PartitionedDatabase, PrefixTree, SequenceDatabase, TimeBounds
from seqframe._jit import compute_segment_positions, counting_argsort, sizes_to_offsets
from seqframe._matching.gap_statistics import as_subtractable
from seqframe._matching.match_collection import collect_matches
from seqframe._matching.match_reports import REPORT_OCCURRENCES


class GapSamples(NamedTuple):
    """Ragged rows of gaps: row r is `values[offsets[r] : offsets[r + 1]]`, in any order."""

    offsets: np.ndarray
    values: np.ndarray

    def merge_rows(self, other: GapSamples) -> GapSamples:
        """Return samples in which each row has its values from both `self` and `other`."""
        values = np.insert(self.values, np.repeat(self.offsets[1:], np.diff(other.offsets)), other.values)
        return GapSamples(self.offsets + other.offsets, values)

    def compute_quantiles(self, probabilities: Sequence[float]) -> np.ndarray:
        """Return linearly interpolated quantiles, rows by `probabilities`, with NaN for an empty row.

        Each row of `values` is sorted in place.
        """
        nonempty = np.flatnonzero(np.diff(self.offsets))
        starts = self.offsets[nonempty, None]
        sizes = self.offsets[nonempty + 1, None] - starts
        unsorted = np.flatnonzero(sizes > 1)
        unsorted = unsorted[counting_argsort(sizes[unsorted, 0])]  # rows of equal size are sorted in one call
        for first, stop in pairwise([*np.flatnonzero(np.diff(sizes[unsorted, 0], prepend=0)), len(unsorted)]):
            size = sizes[unsorted[first], 0]
            row_starts = starts[unsorted[first:stop], 0]
            if len(row_starts) == 1:
                self.values[row_starts[0] : row_starts[0] + size].sort()
            else:
                indices = row_starts[:, None] + np.arange(size)
                self.values[indices] = np.sort(self.values[indices])
        ranks = (sizes - 1) * np.array(probabilities, float)
        lower = self.values[starts + np.floor(ranks).astype(np.int64)]
        upper = self.values[starts + np.ceil(ranks).astype(np.int64)]
        quantiles = np.full((len(self.offsets) - 1, len(probabilities)), np.nan)
        quantiles[nonempty] = lower + (upper - lower) * (ranks % 1)
        return quantiles


def collect_gap_samples(
    partitions: PartitionedDatabase, tree: PrefixTree, nodes: np.ndarray, bounds: TimeBounds, as_rules: bool
) -> GapSamples:
    """Return every gap and span of `nodes` in ticks, in the same rows as `compute_gap_statistics`.

    The size is not checked: the caller can compute it from the counts that `compute_gap_statistics` returns.
    """
    return partitions.map_reduce(
        _collect_partition_gaps, GapSamples.merge_rows, tree, nodes, bounds, as_rules
    )


def _collect_partition_gaps(
    database: SequenceDatabase, tree: PrefixTree, nodes: np.ndarray, bounds: TimeBounds, as_rules: bool
) -> GapSamples:
    """Return the gaps of `nodes` in one partition: for each node one row per gap, then one for its span."""
    offsets, events = collect_matches(database, tree, nodes, bounds, REPORT_OCCURRENCES, as_rules=as_rules)
    times = as_subtractable(database.times)[events]
    row_nodes = np.repeat(nodes, tree.length[nodes])
    row_lengths = tree.length[row_nodes]
    row_positions = compute_segment_positions(sizes_to_offsets(tree.length[nodes]))
    is_span = row_positions == row_lengths - 1
    sizes = (offsets[row_nodes + 1] - offsets[row_nodes]) // row_lengths
    row_offsets = sizes_to_offsets(sizes)
    earlier = np.repeat(offsets[row_nodes] + row_positions * ~is_span, sizes)
    earlier += compute_segment_positions(row_offsets) * np.repeat(row_lengths, sizes)
    later = earlier + np.repeat(np.where(is_span, row_lengths - 1, 1), sizes)
    return GapSamples(row_offsets, times[later] - times[earlier])
