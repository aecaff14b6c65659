"""Summary statistics of the gaps and spans of occurrences.

Sums are exact integers, so no result depends on how the groups are distributed over threads or workers.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from seqframe._core import PartitionedDatabase, PrefixTree, SequenceDatabase, TimeBounds
from seqframe._jit import as_pointer, jit_kernel, offset_pointer
from seqframe._matching.match_reports import REPORT_OCCURRENCES, MatchReports
from seqframe._matching.matcher import Matcher
from seqframe._matching.wide_integers import carry_limbs, limbs_to_float, multiply_limbs

_LIMB_BITS = np.uint64(32)
_LIMB_MASK = np.uint64(2**32 - 1)
_N_LIMBS = 7  # 1 for the count, 2 for the sum and 4 for the sum of squares


class _GapMoments(NamedTuple):
    """The accumulators for each row of the statistics."""

    minimum: np.ndarray  # in ticks
    maximum: np.ndarray
    limbs: np.ndarray  # uint64, rows by `_N_LIMBS`: base 2**32 digits, lowest first, with carries pending


def compute_gap_statistics(
    partitions: PartitionedDatabase, tree: PrefixTree, nodes: np.ndarray, bounds: TimeBounds, as_rules: bool
) -> np.ndarray:
    """Return the minimum, maximum, mean, standard deviation and count of the gaps of the distinct `nodes`.

    Each node has one row per gap, then one row for its span. Times are in ticks, or NaN if the count is 0.
    """
    scale = np.ones(int(tree.length[nodes].sum()))
    moments = partitions.map_reduce(_compute_moments, _merge_moments, tree, nodes, bounds, as_rules, scale)
    if moments.maximum.dtype.kind == "f":  # repeat in fixed point, with 62 bits for each row's longest gap
        scale = np.ldexp(1.0, np.minimum(62 - np.frexp(moments.maximum)[1], 1000))
        moments = partitions.map_reduce(
            _compute_moments, _merge_moments, tree, nodes, bounds, as_rules, scale
        )
    statistics = np.column_stack(
        [moments.minimum, moments.maximum, moments.minimum, np.zeros(len(scale)), moments.limbs[:, 0]]
    )
    varying = np.flatnonzero(moments.minimum < moments.maximum)
    count, total, squares = map(
        carry_limbs, np.vsplit(moments.limbs[varying].T.astype(np.int64, "C"), [1, 3])
    )
    # A variance is the small difference of two numbers of up to 190 bits, so floats would lose it.
    difference = multiply_limbs(count[:1], squares) - multiply_limbs(total, total)
    statistics[varying, 2] = limbs_to_float(total) / count[0] / scale[varying]
    statistics[varying, 3] = np.sqrt(limbs_to_float(carry_limbs(difference)) / count[0] ** 2) / scale[varying]
    statistics[moments.limbs[:, 0] == 0, :4] = np.nan
    return statistics


def as_subtractable(times: np.ndarray) -> np.ndarray:
    """View integer `times` as uint64, so a later minus an earlier time is right even if it exceeds 2**63."""
    return times if times.dtype.kind == "f" else times.view(np.uint64)


def _merge_moments(left: _GapMoments, right: _GapMoments) -> _GapMoments:
    """Return the moments of the union of two disjoint sets of gaps."""
    return _GapMoments(
        np.minimum(left.minimum, right.minimum),
        np.maximum(left.maximum, right.maximum),
        left.limbs + right.limbs,
    )


def _compute_moments(
    database: SequenceDatabase,
    tree: PrefixTree,
    nodes: np.ndarray,
    bounds: TimeBounds,
    as_rules: bool,
    scale: np.ndarray,
) -> _GapMoments:
    """Return the moments of the gaps and spans of `nodes` in one partition. Sums use `gap * scale[row]`."""
    times = as_subtractable(database.times)
    scale = scale.astype(times.dtype)
    first_row = np.zeros(tree.n_nodes, np.int64)
    first_row[nodes] = np.cumsum(tree.length[nodes]) - tree.length[nodes]

    def accumulate_reports(thread_reports: Iterator[MatchReports]) -> _GapMoments:
        """Return the moments of the occurrences that one thread finds."""
        minimum = np.full(len(scale), np.inf if times.dtype.kind == "f" else 2**64 - 1, times.dtype)
        moments = _GapMoments(minimum, np.zeros_like(minimum), np.zeros((len(scale), _N_LIMBS), np.uint64))
        for reports in thread_reports:
            _accumulate_moments(reports, tree.length, first_row, times, scale, moments)
        return moments

    matcher = Matcher(database, tree, bounds, REPORT_OCCURRENCES, nodes, as_rules=as_rules)
    return reduce(_merge_moments, matcher.scan_batches(accumulate_reports))


@jit_kernel
def _accumulate_moments(
    report_arrays: MatchReports,
    lengths: np.ndarray,
    first_row: np.ndarray,
    times_array: np.ndarray,
    scale: np.ndarray,
    moment_arrays: _GapMoments,
) -> None:
    """Add the gaps and spans of the reported occurrences to the moments, from row `first_row[node]` on."""
    reports = as_pointer(report_arrays)
    times = as_pointer(times_array)
    moments = as_pointer(moment_arrays)
    for k in range(len(report_arrays.nodes)):
        length = lengths[reports.nodes[k]]
        events = offset_pointer(reports.values, reports.offsets[k])
        count = (reports.offsets[k + 1] - reports.offsets[k]) // length
        for position in range(length):
            row = first_row[reports.nodes[k]] + position
            earlier, later = (position, position + 1) if position + 1 < length else (0, position)
            minimum = moments.minimum[row]
            maximum = moments.maximum[row]
            factor = scale[row]
            sum0 = sum1 = square0 = square1 = square2 = square3 = np.uint64(0)
            for occurrence in range(count):
                gap = times[events[later * count + occurrence]] - times[events[earlier * count + occurrence]]
                minimum = min(minimum, gap)
                maximum = max(maximum, gap)
                low = np.uint64(gap * factor) & _LIMB_MASK
                high = np.uint64(gap * factor) >> _LIMB_BITS
                cross = low * high
                sum0 += low
                sum1 += high
                square0 += low * low & _LIMB_MASK
                square1 += (low * low >> _LIMB_BITS) + (cross & _LIMB_MASK) + (cross & _LIMB_MASK)
                square2 += (high * high & _LIMB_MASK) + (cross >> _LIMB_BITS) + (cross >> _LIMB_BITS)
                square3 += high * high >> _LIMB_BITS
            moments.minimum[row] = minimum
            moments.maximum[row] = maximum
            for limb, value in enumerate((np.uint64(count), sum0, sum1, square0, square1, square2, square3)):
                moments.limbs[_N_LIMBS * row + limb] += value
