"""`mine`: from a table to a model of its frequent patterns."""

from dataclasses import replace
from typing import Any

import numpy as np

from seqframe._core import LocalDatabase, PartitionedDatabase, TimeBounds, compute_dataset_statistics
from seqframe._encoding import Codebook, encode_table, find_columns
from seqframe._io import load_frame
from seqframe._jit import allocator, limit_threads
from seqframe._mining import (
    ImpliedPruningSearcher,
    LocalSearcher,
    PatternSelection,
    Searcher,
    SearchPlan,
    is_search_loaded,
    precompile_search,
    select_patterns,
    select_with_auto_threshold_or_empty,
)
from seqframe._modeling.option_resolution import build_search_plan, resolve_min_counts
from seqframe._modeling.value_ranking import attach_values, select_by_value
from seqframe._options import Options
from seqframe._results import (
    ModelContext,
    ModelState,
    PatternRows,
    apply_super_items,
    attach_log_weights,
    get_min_support,
)
from seqframe._warnings import emit_data_warning
lazy from seqframe._modeling.weighted_mining import select_weighted_patterns


def mine_local(data: Any, options: Options) -> ModelState:
    """Load, encode and mine the table `data` in this process."""
    with limit_threads(options.threads):
        frame = load_frame(data, options)
        if not is_search_loaded():
            find_columns(frame, options)  # raises for a wrong column name, before seconds of compilation
            precompile_search(len(frame), options.per == "event")
        with allocator.configure_pooling(len(frame)):
            encoded = encode_table(frame, options)
            database = apply_super_items(encoded.database, encoded.codebook, options)
            return mine_database(
                LocalDatabase(database), LocalSearcher(database), encoded.codebook, encoded.options
            )


def mine_database(
    database: PartitionedDatabase, searcher: Searcher, codebook: Codebook, options: Options
) -> ModelState:
    """Return a model of the frequent patterns that `searcher` finds in `database` (with super-items).

    If `options` has neither a threshold nor `top`, the threshold is chosen automatically.
    """
    bounds = codebook.time_encoding.encode_bounds(options)
    context = ModelContext(options, codebook, bounds, compute_dataset_statistics(database), None, database)
    initial_plan = build_search_plan(
        database, codebook, options, bounds, resolve_min_counts(options, codebook, context.unit_counts)
    )
    if options.prune_implied:
        searcher = ImpliedPruningSearcher(searcher, database)
    select = _select_by_count if options.weight is None else select_weighted_patterns
    context, rows, (_, _, plan, is_capped) = select(
        context, searcher, replace(initial_plan, needs_prefix_counts=False)
    )
    if is_capped:
        emit_data_warning(
            f"The chosen {'min_support' if context.weighting else 'min_count'} is "
            f"{context.min_count or get_min_support(context)}, which leaves {len(rows.nodes):,} sequences. "
            f"At any lower one the search would visit more than max_sequences={plan.max_sequences:,}. To get "
            "more, ask for shorter sequences, set max_gap, window or max_width, or increase max_sequences."
        )
    if plan.max_items < initial_plan.max_items:
        options = replace(options, max_items=plan.max_items)
        context = replace(context, options=options, auto_options=("max_items",))
    if options.has_leads:
        requires_lead = not _is_lead_within_gap_range(bounds)
        rule_plan = replace(plan, requires_lead=requires_lead, only=None, prune_pure=False)
        context = replace(context, lead_search=(searcher, rule_plan))
    rows = select_by_value(context, attach_values(context, rows))
    return ModelState(context, attach_log_weights(context, rows))


def _select_by_count(
    context: ModelContext, searcher: Searcher, plan: SearchPlan
) -> tuple[ModelContext, PatternRows, PatternSelection]:
    """Return `context` with its `min_count`, the rows of the result, and the search's selection."""
    options = context.options
    if options.has_threshold or options.search_top:
        selection = select_patterns(searcher, plan, options.search_top)
    else:
        selection = select_with_auto_threshold_or_empty(searcher, plan, np.array(context.unit_counts))
    rows = PatternRows(selection.pattern_tree, selection.nodes)
    return context.with_min_counts(selection.plan.min_counts), rows, selection


def _is_lead_within_gap_range(bounds: TimeBounds) -> bool:
    """Return whether the lead range of `bounds` lies within its gap range.

    If so, every rule is a split of a frequent pattern, and recounting those is faster than a lead search.
    """
    min_lead, max_lead = bounds.lead_range
    is_max_within = bounds.max_gap is None or (max_lead is not None and max_lead <= bounds.max_gap)
    return is_max_within and (min_lead or 0) >= (bounds.min_gap or 0)
