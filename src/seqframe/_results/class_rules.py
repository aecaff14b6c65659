"""Class rules: how well each pattern discriminates one class from the others."""

import numpy as np
import pandas as pd

from seqframe import limits
from seqframe._results.class_statistics import list_class_statistic_keys
from seqframe._results.frame_building import build_frame, format_pattern_column
from seqframe._results.item_ids import attach_item_ids
from seqframe._results.model_records import ModelContext, PatternRows
from seqframe._results.model_state import ModelState
from seqframe._results.rule_derivation import argsort_by_confidence
from seqframe._results.weighted_measures import build_weighted_class_rules_frame
from seqframe._stats import (
    HazardEstimates,
    apply_bonferroni_correction,
    compute_item_weights,
    compute_log_weights,
    compute_odds_ratios,
    fisher_exact_test,
)

# Keys of `PatternRows.statistics`. They are stored in PMML files, so that class rules need no database.
LOG_WEIGHT_KEY = "_log_weight"  # the pattern's log Bonferroni weight, over all classes
CLASS_KEY = "_class"  # the class for which the row was selected, in a model that selects by class


def attach_log_weights(context: ModelContext, rows: PatternRows) -> PatternRows:
    """Return `rows` with the Bonferroni weights for `p_adjusted`, if `context` has classes and a database."""
    if context.codebook.classes is None or context.database is None or context.weighting:
        return rows
    item_weights = compute_item_weights(context.database, context.dataset_statistics)
    log_weights = compute_log_weights(rows.tree, item_weights, context.dataset_statistics)
    return rows._replace(statistics={**(rows.statistics or {}), LOG_WEIGHT_KEY: log_weights[rows.nodes]})


def build_class_rules_frame(model: ModelState) -> pd.DataFrame:
    """Return `model.class_rules`: a row per pattern and class in which it is frequent or was selected."""
    context = model.context
    rows = model.tested_rows
    classes = context.codebook.classes
    if context.weighting and classes is not None:
        return build_weighted_class_rules_frame(context, rows)
    class_counts = rows.pattern_tree.counts[rows.nodes[: 0 if classes is None else None]]
    totals = class_counts.sum(axis=1, dtype=np.int64)
    if rows.statistics and CLASS_KEY in rows.statistics:
        indices = np.arange(len(class_counts))
        labels = rows.statistics[CLASS_KEY].astype(np.intp)
    else:
        indices, labels = _find_frequent_classes(class_counts, totals, context.min_counts)
    counts = class_counts[indices, labels].astype(np.int64)
    totals = totals[indices]
    class_sizes = np.array(context.dataset_statistics.class_sizes, np.int64)[labels]
    n_groups = context.dataset_statistics.n_groups or 0
    statistics = _get_class_statistics(context, rows)[:, indices]
    hazard_columns: dict[str, np.ndarray] = {}
    design_effects: np.ndarray | float = 1.0
    if len(statistics) and context.has_outcome_classes:
        log_p, hazard_columns = _describe_hazards(context, HazardEstimates(*statistics), labels)
    else:
        design_effects = statistics[labels, np.arange(len(labels))] if len(statistics) else 1.0
        log_p = fisher_exact_test(counts, totals, class_sizes, n_groups) / design_effects
    columns = {
        "sequence": format_pattern_column(context, rows.tree, rows.nodes[indices]),
        "label": (pd.Index([], dtype=object) if classes is None else classes).take(labels).array,
        "count": counts,
        "support": counts / class_sizes,
        "confidence": counts / totals,
        "lift": counts * n_groups / (totals * class_sizes),
        "p_value": np.exp(log_p),
        "p_adjusted": _adjust_p_values(context, rows, indices, log_p) if len(indices) else log_p,
        **hazard_columns,
        **compute_odds_ratios(counts, totals, class_sizes, n_groups, design_effects),
        "sequence_id": indices if rows.ids is None else rows.ids[indices],
    }
    return attach_item_ids(build_frame(columns, "id"), context.codebook.items, rows.tree.item[1:])


def has_outdated_tests(context: ModelContext) -> bool:
    """Return whether the class rules come from a release that ignored follow-up times and users."""
    return context.fitted_format in (1, 2) and bool(list_class_statistic_keys(context))


def _get_class_statistics(context: ModelContext, rows: PatternRows) -> np.ndarray:
    """Return a row for each of `list_class_statistic_keys`, or no row if the model keeps outdated tests.

    A statistic is NaN if it could not be measured when the model was pickled.
    """
    keys = () if has_outdated_tests(context) else list_class_statistic_keys(context)
    statistics = np.empty((len(keys), len(rows.nodes)))
    for index, key in enumerate(keys):
        statistics[index] = (rows.statistics or {}).get(key, np.nan)
    return statistics


def _describe_hazards(
    context: ModelContext, estimates: HazardEstimates, labels: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the log p-values and the hazard columns of class rules, given their `estimates` and `labels`."""
    is_outcome = np.asarray(context.codebook.classes, bool)[labels]
    interval = np.array([estimates.hazard_low, estimates.hazard_ratio, estimates.hazard_high])
    with np.errstate(divide="ignore", over="ignore"):
        low, ratios, high = np.where(is_outcome, interval, 1 / interval[::-1])
    return np.where(is_outcome, estimates.log_p_higher, estimates.log_p_lower), {
        "hazard_ratio": ratios,
        "hazard_low": low,
        "hazard_high": high,
        "median_lead": context.codebook.time_encoding.decode_durations(estimates.median_lead),
    }


def _find_frequent_classes(
    counts: np.ndarray, totals: np.ndarray, min_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and classes at which `counts` reaches `min_counts`, by decreasing confidence."""
    is_frequent = counts >= np.maximum(min_counts, 1)
    limits.check_limit(
        "FRAME_ROWS",
        int(is_frequent.sum()),
        "The class rules",
        "Increase min_count or min_support, or set top.",
    )
    indices, labels = np.nonzero(is_frequent)
    order = argsort_by_confidence(counts[indices, labels], totals[indices])
    return indices[order], labels[order]


def _adjust_p_values(
    context: ModelContext, rows: PatternRows, indices: np.ndarray, log_p: np.ndarray
) -> np.ndarray:
    """Return `p_adjusted` of the class rules whose patterns are `indices` of `rows`, given their `log_p`."""
    statistics = rows.statistics or {}
    if "p_adjusted" in statistics:  # from `discover`, which runs further tests
        return statistics["p_adjusted"][indices]
    log_weights = statistics.get(LOG_WEIGHT_KEY)
    if log_weights is None:  # a PMML file of format 1 has no weights, so all items get the same
        item_weights = np.full(len(context.codebook.items), 1 / len(context.codebook.items))
        log_weights = compute_log_weights(rows.tree, item_weights, context.dataset_statistics)[rows.nodes]
    return np.exp(
        apply_bonferroni_correction(log_p, log_weights[indices], len(context.dataset_statistics.class_sizes))
    )
