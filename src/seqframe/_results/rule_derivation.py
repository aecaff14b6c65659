"""Derive rules: split patterns into antecedent and consequent, count both, and filter and sort the result."""

import numpy as np
import pandas as pd

from seqframe._core import (
    ADJACENT_FLAG,
    LEAD_STEP,
    PatternTree,
    PrefixTree,
    RuleSplits,
    concatenate_patterns,
    extract_subtree,
    flatten_patterns,
    split_into_rules,
)
from seqframe._jit import counting_argsort
from seqframe._results.frame_building import build_frame, format_pattern_column, mask_unknown_counts
from seqframe._results.item_ids import attach_item_ids
from seqframe._results.model_records import ModelContext, PatternRows, RuleRows
from seqframe._results.rule_measures import compute_rule_measures
from seqframe._results.weighted_measures import weigh_rules
lazy from seqframe._matching import compute_pattern_values, count_consequent_support, count_support


def derive_rules(context: ModelContext, patterns: PatternRows) -> RuleRows:
    """Return the rules of `patterns` that meet the model's options, by decreasing confidence and count."""
    options = context.options
    needs_lead_counts = options.has_leads
    if context.lead_search:
        searcher, plan = context.lead_search
        result = searcher.mine_patterns(plan)
        mined = PatternTree(result.pattern_tree.tree, result.get_exact_counts(plan))
        pattern_tree, splits = split_into_rules(
            mined, np.flatnonzero(result.is_output), at_lead=plan.requires_lead
        )
        needs_lead_counts = needs_lead_counts and not plan.requires_lead
    else:
        pattern_tree, splits = split_into_rules(patterns.pattern_tree, patterns.nodes)
    splits = _drop_adjacent_splits(pattern_tree.tree, splits)
    extension_type = np.full(len(splits.pattern), LEAD_STEP, np.int8)
    rules = RuleRows(
        pattern_tree,
        splits.antecedent,
        extension_type,
        splits.consequent,
        pattern_tree.total_counts[splits.pattern],
    )
    has_side_sizes = _check_side_sizes(context, rules)
    rules = rules if has_side_sizes.all() else rules.take(has_side_sizes)
    needs_recount = context.bounds.min_window or needs_lead_counts
    if context.weighting:
        joined = join_rule_sides(rules) if needs_recount else (rules.tree, splits.pattern[has_side_sizes])
        rules = weigh_rules(context, rules, *joined)
    else:
        rules = _count_missing_sides(context, _recount_rules(context, rules) if needs_recount else rules)
    if context.bounds.per_event:
        rules = _add_followed_counts(context, rules)
    for measure in ("confidence", "lift", "pmml_lift"):
        if minimum := getattr(options, f"min_{measure}"):
            rules = rules.take(compute_rule_measures(context, rules)[measure] >= minimum)
    if options.value is not None:
        rules = _add_consequent_values(context, rules)
    if weighted := rules.stored_measures:
        return rules.take(np.lexsort((-weighted["support"], -weighted["confidence"])))
    return rules.take(argsort_by_confidence(rules.count, rules.pattern_tree.total_counts[rules.antecedent]))


def join_rule_sides(
    rules: RuleRows, positions: np.ndarray | slice = np.s_[:]
) -> tuple[PrefixTree, np.ndarray]:
    """Return a tree and its nodes for the `rules` at `positions`, each as antecedent + consequent."""
    return concatenate_patterns(
        rules.tree, rules.antecedent[positions], rules.extension_type[positions], rules.consequent[positions]
    )


def build_rules_frame(context: ModelContext, rules: RuleRows) -> pd.DataFrame:
    """Return the DataFrame of `rules`: the texts of both sides, the counts, support, confidence and lift."""
    columns = {
        "antecedent": format_pattern_column(context, rules.tree, rules.antecedent),
        "consequent": format_pattern_column(context, rules.tree, rules.consequent),
        **{
            name: mask_unknown_counts(column) if name.endswith("count") else column
            for name, column in compute_rule_measures(context, rules).items()
        },
    }
    if rules.consequent_value is not None:
        columns["consequent_value"] = rules.consequent_value
    return attach_item_ids(build_frame(columns, "id", rules.ids), context.codebook.items, rules.tree.item[1:])


def argsort_by_confidence(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the stable order by decreasing `counts / totals`, and then by decreasing `counts`.

    Few (count, total) pairs are distinct, so only those are sorted by comparison.
    """
    codes, pairs = pd.factorize(counts.astype(np.int64) << 32 | totals)
    ranks = np.empty(len(pairs), np.int32)
    with np.errstate(all="ignore"):
        ranks[np.lexsort((-(pairs >> 32), -((pairs >> 32) / (pairs & (2**32 - 1)))))] = np.arange(len(pairs))
    return counting_argsort(ranks[codes]).astype(np.intp)


def _drop_adjacent_splits(tree: PrefixTree, splits: RuleSplits) -> RuleSplits:
    """Return `splits` without those at `>>`, whose rules look like those at `->` but count otherwise."""
    if tree.extension_type.max() < ADJACENT_FLAG:
        return splits
    patterns = flatten_patterns(tree, splits.pattern)
    is_kept = patterns.extension_type[patterns.offsets[:-1] + tree.n_items[splits.antecedent]] < ADJACENT_FLAG
    return RuleSplits._make(column[is_kept] for column in splits)


def _check_side_sizes(context: ModelContext, rules: RuleRows) -> np.ndarray:
    """Return which `rules` are within the model's limits on the number of items in each side."""
    is_valid = np.ones(len(rules.count), bool)
    for side in ("antecedent", "consequent"):
        minimum, maximum = (getattr(context.options, f"{bound}_{side}_items") for bound in ("min", "max"))
        if minimum or maximum:
            sizes = rules.tree.n_items[getattr(rules, side)]
            is_valid &= (sizes >= (minimum or 0)) & (sizes <= (maximum or np.inf))
    return is_valid


def _recount_rules(context: ModelContext, rules: RuleRows) -> RuleRows:
    """Count `rules` under the bounds that apply only to rules, and return those that are still frequent."""
    assert context.database is not None
    tree, nodes = join_rule_sides(rules)
    counts = count_support(context.database, tree, context.bounds, as_rules=True)[nodes]
    return rules._replace(count=counts.sum(axis=1, dtype=np.int32)).take(
        (counts >= context.min_counts).any(axis=1)
    )


def _count_missing_sides(context: ModelContext, rules: RuleRows) -> RuleRows:
    """Return `rules` after counting the antecedents and consequents whose count in the tree is -1."""
    tree, counts = rules.pattern_tree
    if counts[1:].min(initial=0) >= 0:
        return rules
    assert context.database is not None
    is_side = np.zeros(tree.n_nodes, bool)
    is_side[rules.antecedent] = is_side[rules.consequent] = True
    subtree, node_map = extract_subtree(tree, np.flatnonzero(is_side & (counts[:, 0] < 0)))
    counts = counts.copy()
    counts[node_map >= 0] = count_support(context.database, subtree, context.bounds)
    return rules._replace(pattern_tree=PatternTree(tree, counts))


def _add_consequent_values(context: ModelContext, rules: RuleRows) -> RuleRows:
    """Return `rules` with the value of each consequent's items, in the occurrences of the whole rule."""
    assert context.database is not None
    tree, nodes = join_rule_sides(rules)
    values = compute_pattern_values(context.database, tree, nodes, context.bounds, as_rules=True)
    return rules._replace(consequent_value=values)


def _add_followed_counts(context: ModelContext, rules: RuleRows) -> RuleRows:
    """Return `rules` with the number of events that each consequent follows, for lift under per='event'."""
    assert context.database is not None
    subtree, node_map = extract_subtree(rules.tree, rules.consequent)
    consequents, inverse = np.unique(node_map[rules.consequent], return_inverse=True)
    return rules._replace(
        followed_count=count_consequent_support(context.database, subtree, context.bounds, consequents)[
            inverse
        ]
    )
