"""`mine` with `weight`: search with the weights rounded up to integer units, then weigh the result exactly.

Rounding up can only add patterns, and the matcher's exact weights remove those again.
"""

from dataclasses import replace
from fractions import Fraction
from math import ceil

import numpy as np

from seqframe._core import SequenceDatabase, WeightScale, choose_weight_scale, has_output_supersequence
from seqframe._mining import (
    PatternSelection,
    Searcher,
    SearchPlan,
    select_patterns,
    select_with_auto_threshold_or_empty,
)
from seqframe._modeling.option_resolution import list_class_thresholds
from seqframe._results import ModelContext, PatternRows, build_weighted_rows, divide_rounding_down

# How many times `top` rows to search for, until the last row is certain. Beyond that, the patterns tie to
# within the rounding of the units, and there may be countless such ties.
_TOP_MARGINS = (1.125, 2, 8)


def select_weighted_patterns(
    context: ModelContext, searcher: Searcher, plan: SearchPlan
) -> tuple[ModelContext, PatternRows, PatternSelection]:
    """Return `context` with its weighting, the rows of the result, and the selection that the search made."""
    options = context.options
    if options.min_count is not None:  # a threshold on groups, so the search needs no weights
        selection = select_patterns(searcher, plan)
        context = context.with_min_counts(plan.min_counts)
        context, rows = build_weighted_rows(context, selection.pattern_tree.tree, selection.nodes)
        return context, rows.take(slice(options.search_top)), selection

    assert context.database is not None
    scale = choose_weight_scale(context.database, needs_every_group=bool(plan.only or plan.prune_pure))
    totals: np.ndarray = context.database.map_reduce(_sum_by_class, np.add, scale)
    class_weights, class_units = totals
    plan = replace(plan, weight_scale=scale, min_counts=np.ones(len(class_units), np.int32))
    min_supports = None
    if options.min_support is not None:
        min_supports = list_class_thresholds(options, context.codebook, len(class_units))
        min_units = [
            max(ceil(Fraction(repr(support)) * weight / scale.unit), 1)
            for support, weight in zip(min_supports, class_weights.tolist(), strict=True)
        ]
        plan = replace(plan, min_counts=np.array(min_units, np.int32))
    elif not options.search_top:
        selection = select_with_auto_threshold_or_empty(searcher, replace(plan, only=None), class_units)
        plan = replace(selection.plan, only=plan.only)
        min_supports = [
            divide_rounding_down(units * scale.unit, weight)
            for units, weight in zip(plan.min_counts.tolist(), class_weights.tolist(), strict=True)
        ]
        if not plan.only:
            return *_weigh_selection(context, selection, min_supports), selection

    if plan.only == "maximal":  # a pattern that only rounding makes frequent must not hide its subsequences
        selection = select_patterns(searcher, replace(plan, only=None))
        context, rows = _weigh_selection(context, selection, min_supports)
        return context, _select_maximal(rows, plan).take(slice(options.search_top)), selection
    for margin in _TOP_MARGINS:
        search_top = options.search_top and ceil(options.search_top * margin) + 16
        selection = select_patterns(searcher, plan, search_top)
        context, rows = _weigh_selection(context, selection, min_supports)
        if len(selection.nodes) != search_top or _is_top_certain(
            rows, options.search_top or 0, selection, scale
        ):
            break
    return context, rows.take(slice(options.search_top)), selection


def _sum_by_class(database: SequenceDatabase, scale: WeightScale) -> np.ndarray:
    """Return two rows: the total fixed-point weight of each class, and its total search units."""
    totals = np.zeros((2, database.n_classes), np.int64)
    np.add.at(totals[0], database.labels, scale.to_fixed_point(database))
    np.add.at(totals[1], database.labels, scale.to_units(database).astype(np.int64))
    return totals


def _weigh_selection(
    context: ModelContext, selection: PatternSelection, min_supports: list[float] | None
) -> tuple[ModelContext, PatternRows]:
    """Return `context` with its weighting, and the rows of `selection` that reach `min_supports` exactly."""
    context, rows = build_weighted_rows(context, selection.pattern_tree.tree, selection.nodes, min_supports)
    assert rows.support is not None
    return context, rows.take(rows.support > 0)


def _select_maximal(rows: PatternRows, plan: SearchPlan) -> PatternRows:
    """Return the `rows` that are not a subsequence of another row."""
    is_output = np.zeros(rows.tree.n_nodes, bool)
    is_output[rows.nodes] = True
    is_covered = has_output_supersequence(
        rows.pattern_tree, plan.bounds.has_max_gap, is_output, same_count=False
    )
    return rows.take(~is_covered[rows.nodes])


def _is_top_certain(rows: PatternRows, top: int, selection: PatternSelection, scale: WeightScale) -> bool:
    """Return whether no pattern after the last of `selection`, which ranks by units, outweighs row `top`."""
    assert rows.statistics is not None
    max_unseen_weight = (
        int(selection.pattern_tree.total_counts[selection.nodes[-1]]) * scale.unit / scale.scale
    )
    return len(rows.nodes) >= top and rows.statistics["weight"][top - 1] >= max_unseen_weight
