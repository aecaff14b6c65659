"""The stratified log-rank test of an exposure that begins during follow-up, on one time scale.

A group is at risk during its episodes: consecutive intervals `(start, stop]`, each in one stratum. A risk
set is the groups at risk in one stratum at one time at which it has an outcome. Each is a 2x2 table of
exposure by outcome. Times are replaced by ranks: the number of distinct outcome times up to them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from seqframe._jit import (
    as_kernel_array,
    jit_internal,
    jit_kernel,
    parallel_map,
    sizes_to_offsets,
    split_range,
)
from seqframe._stats.hypothesis_tests import compute_hypergeometric_moments, compute_poisson_tail

ALL_GROUPS = -1  # in place of a pattern whose exposed groups form the risk sets
_MAX_STEPS_PER_CALL = 2**24  # risk sets and exposures that one kernel call visits


class Episodes(NamedTuple):
    """Intervals at risk, sorted by group and then by time."""

    groups: np.ndarray
    strata: np.ndarray  # non-negative integers
    starts: np.ndarray
    stops: np.ndarray
    has_outcome: np.ndarray  # at the stop

    def select_nonempty(self) -> Episodes:
        """Return the episodes that stop after they start."""
        kept = np.flatnonzero(self.stops > self.starts)
        return Episodes._make(column[kept] for column in self)


class RankedExposures(NamedTuple):
    """`Exposures` on one time scale: each group is exposed in the risk sets from its rank on."""

    offsets: np.ndarray
    groups: np.ndarray
    ranks: np.ndarray  # int32


class _RiskSetIndex(NamedTuple):
    """Risk sets sorted by stratum and rank. Episode `e` is in the sets `firsts[e]` to `stops[e] - 1`."""

    episode_offsets: np.ndarray  # by group
    firsts: np.ndarray
    stops: np.ndarray
    has_outcome: np.ndarray  # by episode
    ranks: np.ndarray  # by risk set
    totals: np.ndarray  # two rows, by risk set: the change in the number at risk, and the number of outcomes


class LogRankSums(NamedTuple):
    """Sums over the risk sets, with one entry per tested pattern."""

    observed: np.ndarray  # the outcomes of exposed groups
    expected: np.ndarray  # their expectation under the null hypothesis
    variance: np.ndarray
    upper_third_moment: np.ndarray  # the sum of the positive third moments
    lower_third_moment: np.ndarray  # minus the sum of the negative ones
    exposed_weight: np.ndarray  # the numerator of the Mantel-Haenszel hazard ratio
    unexposed_weight: np.ndarray  # its denominator

    def compute_log_p(self) -> np.ndarray:
        """Return two rows of one-sided log p-values: for a lower hazard if exposed, and for a higher one."""
        excess = self.observed - self.expected
        return np.array(
            [
                compute_poisson_tail(-excess, self.variance, self.lower_third_moment),
                compute_poisson_tail(excess, self.variance, self.upper_third_moment),
            ]
        )

    def estimate_hazard_ratios(self, n_outcomes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the Mantel-Haenszel hazard ratios, and the variances of their logarithms.

        If either side has none of the `n_outcomes`, half an outcome is added to each. If no risk set has
        both sides, the ratio is 1 and the variance is infinite.
        """
        exposed_share = self.expected / max(n_outcomes, 1)
        correction = ((self.exposed_weight == 0) | (self.unexposed_weight == 0)) / 2
        numerator = self.exposed_weight + correction * (1 - exposed_share)
        denominator = self.unexposed_weight + correction * exposed_share
        is_informative = self.variance > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            return (
                np.where(is_informative, numerator / denominator, 1.0),
                np.where(is_informative, self.variance / (numerator * denominator), np.inf),
            )


class RiskSets:
    """The risk sets of `episodes`, whose starts and stops are ranks, among `n_groups` groups."""

    def __init__(self, episodes: Episodes, n_groups: int) -> None:
        self._episodes = episodes = episodes.select_nonempty()
        self._n_groups = n_groups
        n_ranks = int(episodes.stops.max(initial=0)) + 1
        base_keys = episodes.strata.astype(np.int64) * n_ranks
        set_keys, n_outcomes = np.unique(
            (base_keys + episodes.stops - 1)[episodes.has_outcome], return_counts=True
        )
        firsts = set_keys.searchsorted(base_keys + episodes.starts)
        stops = set_keys.searchsorted(base_keys + episodes.stops)
        size = len(set_keys) + 1
        changes = np.bincount(firsts, minlength=size) - np.bincount(stops, minlength=size)
        self._index = _RiskSetIndex(
            sizes_to_offsets(np.bincount(episodes.groups, minlength=n_groups)),
            firsts.astype(np.int32),
            stops.astype(np.int32),
            episodes.has_outcome,
            (set_keys % n_ranks).astype(np.int32),
            np.array([changes, np.append(n_outcomes, 0)], np.int32),
        )
        self.n_outcomes = int(n_outcomes.sum())

    def split_strata(self, groups: np.ndarray, ranks: np.ndarray) -> RiskSets:
        """Return risk sets in which each of `groups` moves to a separate stratum from its rank in `ranks`."""
        episodes = self._episodes
        group_ranks = np.full(self._n_groups, np.iinfo(np.int32).max)
        group_ranks[groups] = ranks
        splits = group_ranks[episodes.groups].clip(episodes.starts, episodes.stops)
        strata = 2 * pd.factorize(episodes.strata)[0]
        before = episodes._replace(
            strata=strata, stops=splits, has_outcome=episodes.has_outcome & (splits == episodes.stops)
        )
        after = episodes._replace(strata=strata + 1, starts=splits)
        interleaved = (np.column_stack(pair).ravel() for pair in zip(before, after, strict=True))
        return RiskSets(Episodes._make(interleaved), self._n_groups)

    def sum_tables(
        self, exposures: RankedExposures, rows: np.ndarray, base_rows: np.ndarray | int = ALL_GROUPS
    ) -> LogRankSums:
        """Return the sums for the patterns `rows` of `exposures`.

        With `base_rows`, each is compared only within the groups already exposed to that subsequence of it.
        """
        pairs = np.array(np.broadcast_arrays(rows, base_rows), np.int64).T.copy()
        sums = np.zeros((len(pairs), len(LogRankSums._fields)))
        n_sets = len(self._index.ranks)
        max_rows = _MAX_STEPS_PER_CALL // (n_sets + self._n_groups + 1) + 1

        def sum_chunk(chunk: tuple[int, int]) -> None:
            """Fill the rows `chunk` of `sums`."""
            exposed, base = np.empty((2, 2, n_sets + 1), np.int32)
            _sum_tables(self._index, exposures, pairs[slice(*chunk)], exposed, base, sums[slice(*chunk)])

        parallel_map(sum_chunk, split_range(len(pairs), max_rows // 16 + 1, max_rows))
        return LogRankSums(*sums.T)

    def compute_residuals(self, groups: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Return the observed minus expected outcomes of each of `groups`, from its rank in `ranks` on."""
        changes, n_outcomes = self._index.totals[:, :-1]
        cumulative_hazard = np.append(0.0, np.cumsum(n_outcomes / np.cumsum(changes)))
        residuals = np.zeros(len(groups))
        _add_residuals(
            self._index,
            cumulative_hazard,
            as_kernel_array(groups, np.int32),
            as_kernel_array(ranks, np.int32),
            residuals,
        )
        return residuals


@jit_internal
def _find_first_exposed_set(index: _RiskSetIndex, episode: int, rank: int) -> np.int64:
    """Return the first risk set of `episode` with at least `rank`, or else the episode's stop."""
    low = np.int64(index.firsts[episode])
    high = np.int64(index.stops[episode])
    if low < high and index.ranks[low] >= rank:
        return low
    while low < high:
        middle = (low + high) >> 1
        is_before = index.ranks[middle] < rank
        low = middle + 1 if is_before else low
        high = high if is_before else middle
    return low


@jit_internal
def _count_exposed(index: _RiskSetIndex, exposures: RankedExposures, row: int, counts: np.ndarray) -> None:
    """Overwrite `counts` with the equivalent of `index.totals` for the groups exposed to pattern `row`."""
    for risk_set in range(counts.shape[1]):
        counts[0, risk_set] = index.totals[0, risk_set] * (row == ALL_GROUPS)
        counts[1, risk_set] = index.totals[1, risk_set] * (row == ALL_GROUPS)
    if row == ALL_GROUPS:
        return
    for entry in range(exposures.offsets[row], exposures.offsets[row + 1]):
        group = exposures.groups[entry]
        for episode in range(index.episode_offsets[group], index.episode_offsets[group + 1]):
            first = _find_first_exposed_set(index, episode, exposures.ranks[entry])
            stop = index.stops[episode]
            if first < stop:
                counts[0, first] += 1
                counts[0, stop] -= 1
                counts[1, stop - 1] += index.has_outcome[episode]


@jit_kernel
def _sum_tables(
    index: _RiskSetIndex,
    exposures: RankedExposures,
    pairs: np.ndarray,
    exposed: np.ndarray,
    base: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the fields of `LogRankSums` to the row of `sums` for each (pattern, base pattern) in `pairs`.

    `exposed` and `base` are scratch arrays of the shape of `index.totals`.
    """
    for row in range(len(pairs)):
        _count_exposed(index, exposures, pairs[row, 0], exposed)
        if row == 0 or pairs[row, 1] != pairs[row - 1, 1]:
            _count_exposed(index, exposures, pairs[row, 1], base)
        n_exposed = n_at_risk = 0
        for risk_set in range(len(index.ranks)):
            n_exposed += exposed[0, risk_set]
            n_at_risk += base[0, risk_set]
            n_outcomes = base[1, risk_set]
            if n_exposed and n_outcomes:
                observed = exposed[1, risk_set]
                mean, variance, third_moment = compute_hypergeometric_moments(
                    n_exposed, n_outcomes, n_at_risk
                )
                exposed_share = n_exposed / n_at_risk
                sums[row, 0] += observed
                sums[row, 1] += mean
                sums[row, 2] += variance
                sums[row, 3] += max(third_moment, 0.0)
                sums[row, 4] -= min(third_moment, 0.0)
                sums[row, 5] += observed * (1 - exposed_share)
                sums[row, 6] += (n_outcomes - observed) * exposed_share


@jit_kernel
def _add_residuals(
    index: _RiskSetIndex,
    cumulative_hazard: np.ndarray,
    groups: np.ndarray,
    ranks: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """Add to `residuals` each group's outcome minus its hazard in the risk sets from its rank in `ranks`."""
    for entry in range(len(groups)):
        for episode in range(index.episode_offsets[groups[entry]], index.episode_offsets[groups[entry] + 1]):
            first = _find_first_exposed_set(index, episode, ranks[entry])
            stop = index.stops[episode]
            if first < stop:
                residuals[entry] += (
                    index.has_outcome[episode] - cumulative_hazard[stop] + cumulative_hazard[first]
                )
