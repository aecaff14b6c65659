"""Tests of patterns against an outcome. Each reports the time scale with the weakest evidence."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from seqframe._core import PartitionedDatabase
from seqframe._stats.class_design_effects import compute_design_effects
from seqframe._stats.exposures import Exposures
from seqframe._stats.hypothesis_tests import Z_95
from seqframe._stats.log_rank import ALL_GROUPS, RankedExposures, RiskSets
from seqframe._stats.time_scales import (
    GroupHistories,
    StudyDesign,
    TimeScale,
    build_time_scales,
    collect_group_histories,
)


class HazardEstimates(NamedTuple):
    """Arrays with one entry per pattern. The field names, after an underscore, are stored in PMML files."""

    log_p_lower: np.ndarray  # one-sided, for a lower hazard among the exposed groups
    log_p_higher: np.ndarray
    hazard_ratio: np.ndarray
    hazard_low: np.ndarray  # of the 95% interval; it spans those of all scales if they disagree in sign
    hazard_high: np.ndarray
    median_lead: np.ndarray  # in ticks; NaN if no exposed group has the outcome


class _ScaleTest(NamedTuple):
    """The log-rank test of some patterns on one time scale."""

    risk_sets: RiskSets
    exposures: RankedExposures
    design_effects: np.ndarray  # by pattern


class OutcomeTest(NamedTuple):
    """The log-rank tests of some patterns, which are identified by their rows in `Exposures`."""

    scales: list[_ScaleTest]

    def test_rows(
        self,
        rows: np.ndarray,
        is_higher: np.ndarray,
        max_log_p: np.ndarray | float = 0.0,
        base_rows: np.ndarray | int = ALL_GROUPS,
    ) -> np.ndarray:
        """Return the log p-value of each of `rows`, for a higher hazard if `is_higher` and else a lower one.

        A result above `max_log_p` is only a lower bound. See `RiskSets.sum_tables` for `base_rows`.
        """
        log_p = np.full(len(rows), -np.inf if self.scales else 0.0)
        base_rows = np.broadcast_to(base_rows, len(rows))
        for risk_sets, exposures, design_effects in self.scales:
            pending = np.flatnonzero(log_p <= max_log_p)
            lower, higher = risk_sets.sum_tables(exposures, rows[pending], base_rows[pending]).compute_log_p()
            scale_log_p = np.where(is_higher[pending], higher, lower) / design_effects[rows[pending]]
            log_p[pending] = np.maximum(log_p[pending], scale_log_p)
        return log_p

    def find_directions(self, rows: np.ndarray) -> np.ndarray:
        """Return whether each of `rows` has a higher hazard on the first scale. No other sign can pass."""
        risk_sets, exposures, _ = self.scales[0]
        sums = risk_sets.sum_tables(exposures, rows)
        return sums.observed > sums.expected

    def condition_on_row(self, row: int) -> Self:
        """Return the test that compares only groups that agree on whether they already contain `row`."""
        scales = []
        for scale in self.scales:
            offsets, groups, ranks = scale.exposures
            entries = slice(offsets[row], offsets[row + 1])
            scales.append(
                scale._replace(risk_sets=scale.risk_sets.split_strata(groups[entries], ranks[entries]))
            )
        return self._replace(scales=scales)


class OutcomeStudy(NamedTuple):
    """The groups of a database on the time scales of an outcome. It is independent of any pattern."""

    histories: GroupHistories
    scales: list[TimeScale]

    @classmethod
    def from_database(cls, database: PartitionedDatabase, design: StudyDesign) -> Self:
        """Return the study of `database`, whose partitions have a `follow_up`."""
        histories = collect_group_histories(database, design)
        return cls(histories, build_time_scales(database, design, histories))

    def build_test(self, exposures: Exposures) -> OutcomeTest:
        """Return the test of the patterns of `exposures`."""
        users = self.histories.users
        return OutcomeTest(
            [
                _build_scale_test(scale.risk_sets, scale.rank_exposures(exposures), users)
                for scale in self.scales
            ]
        )

    def estimate_hazards(self, exposures: Exposures) -> HazardEstimates:
        """Return the p-values, the hazard ratio and the median lead of each pattern of `exposures`."""
        rows = np.arange(len(exposures.offsets) - 1)
        results = []  # by scale: both log p-values, the hazard ratio, and the standard error of its logarithm
        for risk_sets, ranked, design_effects in self.build_test(exposures).scales:
            sums = risk_sets.sum_tables(ranked, rows)
            ratios, variances = sums.estimate_hazard_ratios(risk_sets.n_outcomes)
            results.append(
                [*sums.compute_log_p() / design_effects, ratios, np.sqrt(variances * design_effects)]
            )
        no_evidence = np.tile([[0.0], [0.0], [1.0], [np.inf]], len(rows))
        lower, higher, ratios, errors = np.stack(results or [[*no_evidence]], axis=1)
        weakest = np.lexsort((abs(np.log(ratios)), -np.minimum(lower, higher)), axis=0)[0]
        with np.errstate(over="ignore"):
            lows, highs = ratios * np.exp(-Z_95 * errors), ratios * np.exp(Z_95 * errors)
        is_consistent = (ratios > 1).all(axis=0) | (ratios < 1).all(axis=0)
        return HazardEstimates(
            lower.max(axis=0),
            higher.max(axis=0),
            ratios[weakest, rows],
            np.where(is_consistent, lows[weakest, rows], lows.min(axis=0)),
            np.where(is_consistent, highs[weakest, rows], highs.max(axis=0)),
            _compute_median_leads(self.histories, exposures),
        )


def _build_scale_test(
    risk_sets: RiskSets, exposures: RankedExposures, users: np.ndarray | None
) -> _ScaleTest:
    """Return the test of `exposures` in `risk_sets`, with the design effects of the sessions of `users`."""
    if users is None:
        return _ScaleTest(risk_sets, exposures, np.ones(len(exposures.offsets) - 1))
    rows = np.arange(len(exposures.offsets) - 1)
    design_effects = compute_design_effects(
        users,
        risk_sets.compute_residuals(np.arange(len(users)), np.zeros(len(users))),
        exposures.offsets,
        exposures.groups,
        risk_sets.compute_residuals(exposures.groups, exposures.ranks),
        risk_sets.sum_tables(exposures, rows).expected / risk_sets.n_outcomes,
    )
    return _ScaleTest(risk_sets, exposures, design_effects)


def _compute_median_leads(histories: GroupHistories, exposures: Exposures) -> np.ndarray:
    """Return each pattern's median time from its completion to the outcome, in the groups that have both."""
    rows = np.arange(len(exposures.offsets) - 1)
    entries = np.flatnonzero(histories.has_outcome[exposures.groups])
    leads = pd.Series(histories.exits.active_ages[exposures.groups[entries]] - exposures.ages[entries])
    return (
        leads.groupby(np.repeat(rows, np.diff(exposures.offsets))[entries]).median().reindex(rows).to_numpy()
    )
