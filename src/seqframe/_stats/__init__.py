"""Hypothesis tests, multiple-testing corrections and the null model. All take and return arrays."""

lazy from seqframe._stats.calendar_order import CycleBins, list_cycles
lazy from seqframe._stats.calendar_periods import assign_periods, measure_time_extent
lazy from seqframe._stats.class_design_effects import compute_class_design_effects
lazy from seqframe._stats.confidence_intervals import compute_wilson_interval
lazy from seqframe._stats.design_effects import SessionCounts, clustered_fisher_test, measure_design_effects
lazy from seqframe._stats.exposures import Exposures, find_exposures
lazy from seqframe._stats.hypothesis_tests import (
    binomial_log_likelihood_ratio,
    cochran_mantel_haenszel_test,
    compute_odds_ratios,
    fisher_exact_test,
    g_test_log_likelihood_ratio,
    tabulate_x_log_x,
)
lazy from seqframe._stats.multiple_testing import (
    apply_bonferroni_correction,
    compute_item_weights,
    compute_log_weights,
    compute_structure_penalty,
    count_item_rows,
)
lazy from seqframe._stats.null_model import (
    MAX_PROBABILITY,
    ConditionalModel,
    NullModel,
    compute_field_widths,
    compute_log_null_probability,
    fit_null_model,
)
lazy from seqframe._stats.order_test import OrderTest, count_discordance, list_reversals
lazy from seqframe._stats.outcome_tests import HazardEstimates, OutcomeStudy, OutcomeTest
lazy from seqframe._stats.pattern_statistics import PatternStatistics, compute_pattern_statistics
lazy from seqframe._stats.stratification import Stratification, measure_group_sizes, stratify_by_size
lazy from seqframe._stats.time_scales import StudyDesign
lazy from seqframe._stats.trial_units import CopyCounts, GroupUnits, count_copies

__all__ = [
    "MAX_PROBABILITY",
    "ConditionalModel",
    "CopyCounts",
    "CycleBins",
    "Exposures",
    "GroupUnits",
    "HazardEstimates",
    "NullModel",
    "OrderTest",
    "OutcomeStudy",
    "OutcomeTest",
    "PatternStatistics",
    "SessionCounts",
    "Stratification",
    "StudyDesign",
    "apply_bonferroni_correction",
    "assign_periods",
    "binomial_log_likelihood_ratio",
    "clustered_fisher_test",
    "cochran_mantel_haenszel_test",
    "compute_class_design_effects",
    "compute_field_widths",
    "compute_item_weights",
    "compute_log_null_probability",
    "compute_log_weights",
    "compute_odds_ratios",
    "compute_pattern_statistics",
    "compute_structure_penalty",
    "compute_wilson_interval",
    "count_copies",
    "count_discordance",
    "count_item_rows",
    "find_exposures",
    "fisher_exact_test",
    "fit_null_model",
    "g_test_log_likelihood_ratio",
    "list_cycles",
    "list_reversals",
    "measure_design_effects",
    "measure_group_sizes",
    "measure_time_extent",
    "stratify_by_size",
    "tabulate_x_log_x",
]
