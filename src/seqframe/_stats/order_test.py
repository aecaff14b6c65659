"""The test of the order of a pattern's events: sequence symmetry analysis, with a calendar-adjusted null.

Each arrow is compared with its reversals. A group is discordant if it contains either the pattern or a
reversal, but not both. Without order, both kinds of discordant group are equally common, apart from what
the calendar and the daily and weekly cycles explain, so a sign test applies.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.special import betainc

from seqframe._core import (
    PartitionedDatabase,
    Pattern,
    PrefixTree,
    SequenceDatabase,
    TimeBounds,
    extract_subtree,
    patterns_to_tree,
)
from seqframe._jit import jit_kernel
from seqframe._matching import REPORT_GROUPS, collect_matches, count_support
from seqframe._stats.calendar_order import Arrow, CycleBins, PeriodBins, TimeScale, fit_time_scales
from seqframe._stats.trial_units import CopyCounts, GroupUnits

# The null odds are approximate, and in a large table any error would be significant. So they are raised to
# a power, which allows for trends within a bin of time, and multiplied by a factor.
_ODDS_EXPONENT = 1.15
_ODDS_FACTOR = 1.05
_MIN_CYCLE_LOG_ODDS = np.log(1.5)  # from which an arrow is also tested across whole cycles
_MIN_SHARE_ACROSS_CYCLES = 0.8  # the null share there, since a burst of activity may span two cycles
_GROUPS_PER_BATCH = 2**23  # supporting groups that are in memory at once


class Discordance(NamedTuple):
    """Counts of the groups that contain a pattern or its reversal. Each is an array by comparison."""

    concordant: np.ndarray  # groups that contain both
    discordant: np.ndarray  # groups that contain exactly one
    trials: np.ndarray  # the weighted number of units with a discordant group
    successes: np.ndarray  # the same, with each unit times the fraction of those that contain the pattern

    def compute_p_values(self, log_odds: np.ndarray, min_share: float = 0.5) -> np.ndarray:
        """Return the sign test's p-values, if time alone gives each pattern `log_odds` over its reversal.

        Under the null hypothesis, at least `min_share` of the discordant groups contain the pattern.
        """
        # Concordant groups cancel out, so the whole expected excess falls on the discordant ones.
        excess = np.tanh(_ODDS_EXPONENT * log_odds / 2) * (
            1 + 2 * self.concordant / np.maximum(self.discordant, 1)
        )
        share = np.clip((1 + excess) / 2, min_share, 1)
        share = share / (share + (1 - share) / _ODDS_FACTOR)
        failures = np.maximum(self.trials - self.successes, 0)
        return np.where(self.successes > 0, betainc(self.successes, failures + 1, share.clip(max=1)), 1.0)


class OrderTest:
    """Tests the order of patterns in `database` under `bounds`.

    `period_starts` divides the calendar, and `cycles` are sorted by duration.
    """

    def __init__(
        self,
        database: PartitionedDatabase,
        bounds: TimeBounds,
        copies: CopyCounts,
        period_starts: np.ndarray,
        cycles: list[CycleBins],
    ) -> None:
        self._database = database
        self.bounds = bounds
        self._copies = copies
        self._periods = [PeriodBins(period_starts)] if len(period_starts) else []
        self._cycles = cycles
        scales = fit_time_scales(database, bounds, [*self._periods, *cycles])
        self._period_scales = scales[: len(self._periods)]
        self._cycle_scales = scales[len(self._periods) :]

    def compute_p_values(self, patterns: Sequence[Pattern]) -> np.ndarray:
        """Return the unadjusted p-value of the weakest arrow of each of `patterns`.

        It is NaN for a pattern without an arrow between different itemsets.
        """
        p_values = np.full(len(patterns), np.nan)
        comparisons = [
            (row, arrow, reversal)
            for row, pattern in enumerate(patterns)
            for arrow, reversal in list_reversals(pattern, range(len(pattern) - 1))
        ]
        if not comparisons:
            return p_values
        row_list, arrows, reversals = zip(*comparisons, strict=True)
        rows = np.array(row_list)
        tree, nodes = patterns_to_tree([*patterns, *reversals])
        node_pairs = np.column_stack([nodes[rows], nodes[len(patterns) :]])
        counts = count_support(self._database, tree, self.bounds).sum(axis=1, dtype=np.int64)[node_pairs]

        # A pattern that is not ahead of one of its reversals needs no supporting groups.
        is_behind = np.zeros(len(patterns), bool)
        is_behind[rows[counts[:, 0] <= counts[:, 1]]] = True
        p_values[rows] = is_behind[rows]
        tested = np.flatnonzero(~is_behind[rows])
        if len(tested):
            discordance = Discordance(
                *self._database.map_reduce(
                    _count_partition_discordance,
                    operator.add,
                    self._copies,
                    self.bounds,
                    tree,
                    node_pairs[tested],
                    counts[tested].sum(axis=1),
                )
            )
            np.maximum.at(p_values, rows[tested], self._test_arrows([arrows[k] for k in tested], discordance))
        return p_values

    def compute_calendar_log_odds(self, arrows: Sequence[Arrow]) -> np.ndarray:
        """Return the log odds that the calendar periods alone give each of `arrows` over its reverse."""
        return _sum_log_odds(self._period_scales, arrows)

    def _test_arrows(self, arrows: list[Arrow], discordance: Discordance) -> np.ndarray:
        """Return the p-value of each comparison of `discordance`, whose arrow is in `arrows`.

        A cycle seems to explain a step that a nightly or weekly job logs. But no cycle explains that one
        itemset comes in earlier weeks than another, so that is accepted as evidence too.
        """
        calendar_log_odds = self.compute_calendar_log_odds(arrows)
        cycle_log_odds = _sum_log_odds(self._cycle_scales, arrows)
        p_values = discordance.compute_p_values(calendar_log_odds + cycle_log_odds)
        if len(cyclic := np.flatnonzero(cycle_log_odds >= _MIN_CYCLE_LOG_ODDS)):
            without_cycles = np.maximum(
                discordance.compute_p_values(calendar_log_odds)[cyclic],
                self._test_across_cycles([arrows[k] for k in cyclic]),
            )
            p_values[cyclic] = np.minimum(2 * np.minimum(p_values[cyclic], without_cycles), 1)
        return p_values

    def _test_across_cycles(self, arrows: list[Arrow]) -> np.ndarray:
        """Return the p-value of each of `arrows` as a pair of events in different cycles, without bounds."""
        pairs = [arrow[:2] for arrow in arrows]
        tree, nodes = patterns_to_tree([pattern for pair in pairs for pattern in (pair, pair[::-1])])
        discordance = self._database.map_reduce(
            _count_discordance_across_cycles,
            operator.add,
            self._copies,
            self._cycles[-1],
            tree,
            nodes.reshape(-1, 2),
        )
        log_odds = _sum_log_odds(self._distant_period_scales, [Arrow(*pair) for pair in pairs])
        return Discordance(*discordance).compute_p_values(log_odds, _MIN_SHARE_ACROSS_CYCLES)

    @cached_property
    def _distant_period_scales(self) -> list[TimeScale]:
        """The scale of the calendar periods, if any, for pairs of events at least a cycle apart."""
        return fit_time_scales(self._database, TimeBounds(min_gap=self._cycles[-1].duration), self._periods)


def list_reversals(pattern: Pattern, positions: range) -> Iterator[tuple[Arrow, Pattern]]:
    """Yield the arrow after each itemset of `pattern` at `positions`, with each of the arrow's reversals.

    One reversal swaps the arrow's two itemsets. The other swaps all that precedes it with all that follows:
    an item that merely goes with a tight pair comes before it as often as after it, but rarely within it.
    """
    for position in positions:
        previous, before, after, following = ((), *pattern, ())[position : position + 4]
        if before != after:
            arrow = Arrow(before, after, previous, following)
            swapped = (*pattern[:position], after, before, *pattern[position + 2 :])
            yield arrow, swapped
            if (rotated := pattern[position + 1 :] + pattern[: position + 1]) not in (pattern, swapped):
                yield arrow, rotated


def count_discordance(
    offsets: np.ndarray, groups: np.ndarray, pairs: np.ndarray, units: GroupUnits
) -> Discordance:
    """Compare, for each row of `pairs`, the two sorted segments of `groups` whose indices it has."""
    counts = np.zeros((len(Discordance._fields), len(pairs)))
    _merge_supporting_groups(offsets, groups, pairs, units, counts)
    return Discordance(*counts)


def _sum_log_odds(scales: list[TimeScale], arrows: Sequence[Arrow]) -> np.ndarray:
    """Return the sum over `scales` of the log odds of each of `arrows`."""
    if not scales:
        return np.zeros(len(arrows))
    indices = {arrow: index for index, arrow in enumerate(dict.fromkeys(arrows))}
    log_odds = np.sum([scale.compute_log_odds(list(indices)) for scale in scales], axis=0)
    return log_odds[[indices[arrow] for arrow in arrows]]


def _count_partition_discordance(
    database: SequenceDatabase,
    copies: CopyCounts,
    bounds: TimeBounds,
    tree: PrefixTree,
    node_pairs: np.ndarray,
    max_sizes: np.ndarray,
) -> np.ndarray:
    """Return the stacked `Discordance` of `node_pairs`, each with at most `max_sizes` supporting groups."""
    return _match_in_batches(database, copies.assign_units(database), bounds, tree, node_pairs, max_sizes)


def _count_discordance_across_cycles(
    database: SequenceDatabase,
    copies: CopyCounts,
    cycle: CycleBins,
    tree: PrefixTree,
    node_pairs: np.ndarray,
) -> np.ndarray:
    """Return the stacked `Discordance` of `node_pairs`, where each event must be in a later cycle."""
    return _match_in_batches(
        database._replace(times=(database.times - cycle.origin) // cycle.duration),
        copies.assign_units(database),
        TimeBounds(min_gap=1),
        tree,
        node_pairs,
        2 * np.bincount(database.items, minlength=database.n_items)[tree.item[node_pairs]].min(axis=1),
    )


def _match_in_batches(
    database: SequenceDatabase,
    units: GroupUnits,
    bounds: TimeBounds,
    tree: PrefixTree,
    node_pairs: np.ndarray,
    max_sizes: np.ndarray,
) -> np.ndarray:
    """Return the stacked `Discordance` of `node_pairs`, in batches of about `_GROUPS_PER_BATCH` groups."""
    batch_indices = np.cumsum(np.minimum(max_sizes, 2 * database.n_groups)) // _GROUPS_PER_BATCH
    results = []
    for start, stop in pairwise([*np.flatnonzero(np.diff(batch_indices, prepend=-1)), len(node_pairs)]):
        subtree, node_map = extract_subtree(tree, node_pairs[start:stop].ravel())
        pairs = node_map[node_pairs[start:stop]]
        offsets, groups = collect_matches(database, subtree, pairs.ravel(), bounds, REPORT_GROUPS)
        results.append(count_discordance(offsets, groups, pairs, units))
    return np.concatenate(results, axis=1)


@jit_kernel
def _merge_supporting_groups(
    offsets: np.ndarray, groups: np.ndarray, pairs: np.ndarray, group_units: GroupUnits, counts: np.ndarray
) -> None:
    """Write the fields of `Discordance` for each row of `pairs` to a column of `counts`."""
    n_groups = len(group_units.units)
    for row in range(len(pairs)):
        forward, forward_stop = offsets[pairs[row, 0]], offsets[pairs[row, 0] + 1]
        backward, backward_stop = offsets[pairs[row, 1]], offsets[pairs[row, 1] + 1]
        previous = unit_forward = unit_discordant = 0
        while True:
            forward_group = groups[forward] if forward < forward_stop else n_groups
            backward_group = groups[backward] if backward < backward_stop else n_groups
            group = min(forward_group, backward_group)
            if unit_discordant and (
                group == n_groups or group_units.units[group] != group_units.units[previous]
            ):
                counts[1, row] += unit_discordant
                counts[2, row] += group_units.weights[previous]
                counts[3, row] += group_units.weights[previous] * unit_forward / unit_discordant
                unit_forward = unit_discordant = 0
            if group == n_groups:
                break
            previous = group
            counts[0, row] += forward_group == backward_group
            unit_discordant += forward_group != backward_group
            unit_forward += forward_group < backward_group
            forward += forward_group == group
            backward += backward_group == group
