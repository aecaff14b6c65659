"""`model.compare`: the test of each pattern's support in a new table against its support in the model."""

from operator import add
from typing import Any

import numpy as np
import pandas as pd

from seqframe._core import (
    DatasetStatistics,
    LocalDatabase,
    PartitionedDatabase,
    SequenceDatabase,
    TimeBounds,
    compute_dataset_statistics,
    extract_subtree,
)
from seqframe._discovery.assessment import require_group_counts
from seqframe._matching import count_support
from seqframe._results import (
    InputOverrides,
    ModelState,
    build_frame,
    encode_input,
    get_session_counts,
    has_users,
    resolve_selection,
)
from seqframe._stats import (
    SessionCounts,
    apply_bonferroni_correction,
    clustered_fisher_test,
    compute_log_weights,
    count_item_rows,
    fisher_exact_test,
    measure_design_effects,
)
from seqframe._warnings import emit_data_warning

# The groups of one table are reported as more active if their mean length is higher by both of these.
_MIN_ACTIVITY_RATIO = 1.1
_MIN_ACTIVITY_Z_SCORE = 3.0


def compare_patterns(model: ModelState, data: Any, overrides: InputOverrides, sequences: Any) -> pd.DataFrame:
    """Return the frame of `model.compare` for the selected `sequences` in the local table `data`."""
    rows = select_comparable_rows(model, sequences)
    table = encode_input(model.context, data, overrides, keep_incomplete=False)
    return compare_database(model, rows, LocalDatabase(table.database), table.bounds)


def select_comparable_rows(model: ModelState, sequences: Any) -> np.ndarray:
    """Return the indices of the rows that `sequences` selects. Raise if they have no counts of groups."""
    require_group_counts(model, "compare")
    rows = resolve_selection(model, sequences, "sequences")
    counts = model.pattern_rows.pattern_tree.total_counts[model.pattern_rows.nodes[rows]]
    if model.context.dataset_statistics.n_groups is None or (counts < 0).any():
        raise ValueError(
            "compare() requires the model's counts, but its PMML file omits numberOfTransactionGroups or the "
            "occurrence of a Sequence. Count the sequences in the old table with df.seq.evaluate first."
        )
    return rows


def compare_database(
    model: ModelState, rows: np.ndarray, database: PartitionedDatabase, bounds: TimeBounds
) -> pd.DataFrame:
    """Return the frame of `model.compare` for `rows`, most significant first.

    `database` must use the model's item codes. Increases and decreases each get half of the error rate.
    """
    context = model.context
    pattern_tree, all_nodes, ids = model.pattern_rows[:3]
    statistics = compute_dataset_statistics(database)
    if not statistics.n_groups:
        raise ValueError("compare() requires at least one group with an item, but the table has no group.")
    emit_data_warning(_describe_activity_change(database, statistics, context.dataset_statistics))
    tree, node_map = extract_subtree(pattern_tree.tree, all_nodes[rows])
    nodes = node_map[all_nodes[rows]]
    old_counts = pattern_tree.total_counts[all_nodes[rows]].astype(np.int64)
    new_counts = count_support(database, tree, bounds)[nodes].sum(axis=1, dtype=np.int64)
    pooled_counts = old_counts + new_counts
    n_old = context.dataset_statistics.n_groups or 0
    n_new = statistics.n_groups
    n_rows = max(len(all_nodes), 1)

    # The model selected its patterns for their high counts, so they regress to the mean. A decrease is
    # therefore corrected for all possible patterns, and an increase only for the model's rows.
    if has_users(context):
        new = measure_design_effects(database, tree, nodes, bounds)
        # Older files lack the design effects, so each user's sessions are taken to be identical.
        old = get_session_counts(context, model.pattern_rows, rows) or SessionCounts(
            old_counts, n_old, np.full(len(rows), new.cluster_size), new.cluster_size
        )
        log_p_increase = clustered_fisher_test(new, old)
        log_p_decrease = clustered_fisher_test(old, new)
    else:
        log_p_increase = fisher_exact_test(new_counts, pooled_counts, n_new, n_old + n_new)
        log_p_decrease = fisher_exact_test(old_counts, pooled_counts, n_old, n_old + n_new)
    item_weights = _estimate_item_weights(database, statistics, context.dataset_statistics)
    adjusted_decrease = apply_bonferroni_correction(
        log_p_decrease, compute_log_weights(tree, item_weights, context.dataset_statistics)[nodes]
    )
    if isinstance(context.min_count, int) and len(rows) and not (context.discovery or has_users(context)):
        # Selection was by count alone, so a decrease can also be tested conditional on the selection.
        min_counts = np.full_like(pooled_counts, pattern_tree.total_counts[all_nodes].min())
        log_p_selected = fisher_exact_test(min_counts, pooled_counts, n_old, n_old + n_new)
        conditional = apply_bonferroni_correction(log_p_decrease - log_p_selected, n_tests=n_rows)
        adjusted_decrease = apply_bonferroni_correction(np.minimum(adjusted_decrease, conditional), n_tests=2)
    log_p = apply_bonferroni_correction(
        np.minimum(apply_bonferroni_correction(log_p_increase, n_tests=n_rows), adjusted_decrease), n_tests=2
    )

    columns = {
        "sequence": model.get_frame("sequences")["sequence"].array.take(rows),
        "count": old_counts,
        "support": old_counts / n_old,
        "new_count": new_counts,
        "new_support": new_counts / n_new,
        "change": new_counts / n_new - old_counts / n_old,
        "p_adjusted": np.exp(log_p),
    }
    order = np.lexsort((rows, np.minimum(log_p_increase, log_p_decrease), log_p))
    return build_frame(columns, "id", rows if ids is None else ids[rows]).take(order)


def _describe_activity_change(
    database: PartitionedDatabase, new: DatasetStatistics, old: DatasetStatistics
) -> str:
    """Return a warning if the groups of one table have clearly more events, and otherwise ""."""
    if not (old.n_groups and old.n_events and new.n_groups and new.n_events):
        return ""
    old_mean = old.n_events / old.n_groups
    new_mean = new.n_events / new.n_groups
    variance = database.map_reduce(_sum_squared_lengths, add) / new.n_groups - new_mean**2
    standard_error = np.sqrt(max(variance, 0) * (1 / old.n_groups + 1 / new.n_groups))
    low, high = sorted([old_mean, new_mean])
    if high < _MIN_ACTIVITY_RATIO * low or high - low < _MIN_ACTIVITY_Z_SCORE * standard_error:
        return ""
    direction = "more" if new_mean > old_mean else "less"
    return (
        f"The groups of the new table are {direction} active than the model's: {new_mean:,.1f} events each, "
        f"against {old_mean:,.1f}. That alone makes most sequences {direction} common, and p_adjusted does "
        "not allow for it. Compare periods of equal length, or mine with first."
    )


def _sum_squared_lengths(database: SequenceDatabase) -> float:
    """Return the sum, over the groups of one partition, of the square of their number of events."""
    return float(np.square(np.diff(database.group_offsets), dtype=float).sum())


def _estimate_item_weights(
    database: PartitionedDatabase, new: DatasetStatistics, old: DatasetStatistics
) -> np.ndarray:
    """Return each item's fraction of the rows of `database`, plus one row's fraction of the old table.

    A model stores no item counts. The extra row gives a positive weight to an item that has disappeared.
    """
    rate = count_item_rows(database) / (new.n_events or 1) + 1 / (old.n_events or old.n_groups or 1)
    return rate / (old.mean_width or new.mean_width or 1)
