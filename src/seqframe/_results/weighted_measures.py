"""The support, confidence and lift of a model whose groups have weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
lazy from scipy.special import comb

from seqframe._core import PatternTree, PrefixTree, WeightScale, choose_decimal_scale
from seqframe._results.frame_building import build_frame, format_pattern_column
from seqframe._results.item_ids import attach_item_ids
from seqframe._results.model_records import ModelContext, PatternRows, RuleRows, Weighting
lazy from seqframe._matching import count_weighted_support

_CLASS_WEIGHT_KEY = "_weight_{}"  # in `PatternRows.statistics`, by class code; stored in PMML files


def measure_weights(
    context: ModelContext, tree: PrefixTree, as_rules: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts and the weights of `tree` as nodes by classes, and the weights over all classes."""
    assert context.database is not None
    scale = WeightScale(choose_decimal_scale(context.database, "weights"))
    counts, weights = count_weighted_support(context.database, tree, context.bounds, scale, as_rules=as_rules)
    if not weights[0].any():
        raise ValueError(f"weight={context.options.weight!r} is 0 for every group, so no support is defined.")
    return counts, weights / scale.scale, weights.sum(axis=1) / scale.scale


def build_weighted_rows(
    context: ModelContext, tree: PrefixTree, nodes: np.ndarray, min_supports: list[float] | None = None
) -> tuple[ModelContext, PatternRows]:
    """Count and weigh `nodes` of `tree`. Return `context` with its weighting, and the rows in result order.

    With `min_supports`, a node must reach that fraction of the weight of some class.
    """
    counts, weights, totals = measure_weights(context, tree)
    context = replace(context, weighting=Weighting(weights[0].tolist(), min_supports))
    nodes = np.sort(nodes)
    nodes = nodes[_is_frequent(context, counts[nodes], weights[nodes]).any(axis=1)]
    nodes = nodes[np.lexsort((tree.n_items[nodes], -totals[nodes]))]
    statistics = {"weight": totals[nodes]}
    if context.codebook.classes is not None:
        statistics |= {_CLASS_WEIGHT_KEY.format(k): column for k, column in enumerate(weights[nodes].T)}
    pattern_tree = PatternTree(tree, counts)
    return context, PatternRows(pattern_tree, nodes, support=totals[nodes] / totals[0], statistics=statistics)


def weigh_rules(
    context: ModelContext, rules: RuleRows, joined_tree: PrefixTree, joined_nodes: np.ndarray
) -> RuleRows:
    """Count and weigh `rules`, and return those that are frequent, with their weighted measures.

    `joined_nodes` are the whole rules in `joined_tree`, which may be the tree of their sides.
    """
    counts, weights, totals = sides = measure_weights(context, rules.tree)
    rules = rules._replace(pattern_tree=PatternTree(rules.tree, counts))
    total = totals[0]
    antecedent = totals[rules.antecedent]
    consequent = totals[rules.consequent]
    joined = sides if joined_tree is rules.tree else measure_weights(context, joined_tree, as_rules=True)
    counts, weights, totals = (column[joined_nodes] for column in joined)
    lengths = rules.tree.length
    interleavings = comb(lengths[rules.antecedent] + lengths[rules.consequent], lengths[rules.consequent])
    with np.errstate(all="ignore"):
        measures = {
            "support": totals / total,
            "confidence": totals / antecedent,
            "lift": totals * total / (antecedent * consequent),
            "pmml_lift": totals * total * interleavings.round() / (antecedent * consequent),
        }
    return rules._replace(
        count=counts.sum(axis=1, dtype=np.int32),
        stored_measures=measures,
        side_supports=np.column_stack([antecedent, consequent]) / total,
    ).take(_is_frequent(context, counts, weights).any(axis=1))


def build_weighted_class_rules_frame(context: ModelContext, rows: PatternRows) -> pd.DataFrame:
    """Return `model.class_rules` under `weight`. It has no tests, since weights are not numbers of trials."""
    assert context.weighting is not None
    assert rows.statistics is not None
    classes = context.codebook.classes
    assert classes is not None
    class_weights = np.array(context.weighting.class_weights)
    weights = get_class_weights(rows)
    counts = rows.pattern_tree.counts[rows.nodes]
    indices, labels = np.nonzero(_is_frequent(context, counts, weights) & (counts > 0))
    with np.errstate(all="ignore"):
        confidence = weights[indices, labels] / rows.statistics["weight"][indices]
        order = np.lexsort((-weights[indices, labels], -confidence))
        indices = indices[order]
        labels = labels[order]
        columns = {
            "sequence": format_pattern_column(context, rows.tree, rows.nodes[indices]),
            "label": classes.take(labels).array,
            "count": counts[indices, labels].astype(np.int64),
            "weight": weights[indices, labels],
            "support": weights[indices, labels] / class_weights[labels],
            "confidence": confidence[order],
            "lift": confidence[order] * class_weights.sum() / class_weights[labels],
            "sequence_id": indices if rows.ids is None else rows.ids[indices],
        }
    return attach_item_ids(build_frame(columns, "id"), context.codebook.items, rows.tree.item[1:])


def get_class_weights(rows: PatternRows) -> np.ndarray:
    """Return the weights of the `rows` of a weighted model with classes, as rows by classes."""
    assert rows.statistics is not None
    n_classes = rows.pattern_tree.counts.shape[1]
    return np.column_stack([rows.statistics[_CLASS_WEIGHT_KEY.format(k)] for k in range(n_classes)])


def _is_frequent(context: ModelContext, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return where `counts` and `weights`, both patterns by classes, reach the threshold of the model."""
    assert context.weighting is not None
    if context.weighting.min_supports is None:
        return counts >= context.min_counts
    return (weights >= context.weighting.min_weights) & (weights > 0)
