"""Each group's top open rules: those whose antecedent has occurred and whose consequent still can."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqframe._core import ADJACENT_FLAG, I_STEP, PrefixTree, SequenceDatabase, TimeBounds, extract_subtree
from seqframe._jit import as_pointer, counting_argsort, jit_inline, jit_kernel, offset_pointer
from seqframe._matching.match_reports import REPORT_ENDS, MatchReports
from seqframe._matching.matcher import Matcher
from seqframe._matching.prediction_windows import (
    FutureTimes,
    PredictionWindows,
    build_prediction_windows,
    can_consequent_follow,
)

_BATCH_CELLS = 2**22  # the maximum of consequents times groups per batch, which bounds memory
_BATCH_RULE_CHECKS = 2**26  # the maximum of rules times groups per batch, which bounds one kernel call


class _RuleIndex(NamedTuple):
    """Rules indexed by antecedent: node n has `rule_ids[offsets[n] : offsets[n + 1]]`, in ascending order."""

    offsets: np.ndarray
    rule_ids: np.ndarray
    consequent: np.ndarray  # per rule: its consequent's node
    length_row: np.ndarray  # per rule: its row in `PredictionWindows`
    is_adjacent: np.ndarray  # per rule: the consequent must begin at the very next event


class _LatestOccurrences(NamedTuple):
    """Consequents by the groups of a batch. Stale values are harmless: they precede the batch's events."""

    start: np.ndarray  # int32: the latest event at which the consequent starts
    end: np.ndarray  # int32: the latest event at which it ends
    n_consequents: int
    n_groups: int


def find_top_open_rules(
    database: SequenceDatabase,
    tree: PrefixTree,
    antecedent: np.ndarray,
    extension_type: np.ndarray,
    consequent: np.ndarray,
    bounds: TimeBounds,
    future: FutureTimes,
    top: int,
) -> np.ndarray:
    """Return, groups by `top`, the lowest indices of open rules with distinct consequents.

    Rule k is node `antecedent[k]` of `tree`, extended by node `consequent[k]` with `extension_type[k]`. Rows
    are padded with the number of rules. `database` comes from `truncate_at_time`.
    """
    n_rules = len(extension_type)
    lengths, length_row = np.unique(tree.length[consequent], return_inverse=True)
    windows = build_prediction_windows(database, bounds, future, lengths)
    forest, consequent, antecedent = _concatenate_subtrees(tree, consequent, antecedent)
    # An I_STEP rule is never open, because no future item can join the antecedent's last event.
    rule_ids = np.flatnonzero(extension_type != I_STEP).astype(np.int32)
    rules = _RuleIndex(
        offsets=np.cumsum(np.bincount(antecedent[rule_ids] + 1, minlength=forest.n_nodes + 1)),
        rule_ids=rule_ids[counting_argsort(antecedent[rule_ids])],
        consequent=consequent,
        length_row=np.minimum(length_row, len(windows.stop_end) - 1),
        is_adjacent=extension_type >= ADJACENT_FLAG,
    )
    n_consequents = int(consequent.max(initial=0)) + 1
    max_groups = max(
        min(_BATCH_CELLS // n_consequents, _BATCH_RULE_CHECKS // (n_rules + 1), database.n_groups), 1
    )
    event_groups = np.repeat(np.arange(database.n_groups, dtype=np.int32), np.diff(database.group_offsets))
    top_rules = np.full((database.n_groups, top), n_rules, np.int32)

    def process_reports(thread_reports: Iterator[MatchReports]) -> None:
        """Fill the rows of `top_rules` for the groups that one thread matches."""
        start, end = np.zeros((2, n_consequents * max_groups), np.int32)
        latest = _LatestOccurrences(start, end, n_consequents, max_groups)
        for reports in thread_reports:
            _update_top_rules(reports, rules, windows, event_groups, latest, top_rules)

    nodes = np.concatenate([consequent, antecedent])
    Matcher(database, forest, bounds, REPORT_ENDS, nodes, as_rules=True).scan_batches(
        process_reports, max_groups
    )
    return top_rules


def _concatenate_subtrees(
    tree: PrefixTree, first_nodes: np.ndarray, second_nodes: np.ndarray
) -> tuple[PrefixTree, np.ndarray, np.ndarray]:
    """Return a tree whose preorder has all `first_nodes` before all `second_nodes`, and their new indices.

    Shared prefixes are duplicated rather than merged, because merging would interleave the two sets.
    """
    first, first_indices = extract_subtree(tree, first_nodes)
    second, second_indices = extract_subtree(tree, second_nodes)
    shift = first.n_nodes - 1
    second = second._replace(parent=np.where(second.parent, second.parent + shift, second.parent))
    forest = PrefixTree._make(
        np.concatenate([head, tail[1:]]) for head, tail in zip(first, second, strict=True)
    )
    return forest, first_indices[first_nodes], second_indices[second_nodes] + shift


@jit_kernel
def _update_top_rules(
    report_arrays: MatchReports,
    rule_arrays: _RuleIndex,
    window_arrays: PredictionWindows,
    event_groups_array: np.ndarray,
    latest_arrays: _LatestOccurrences,
    top_rules: np.ndarray,
) -> None:
    """Record each reported consequent's latest occurrence, and add open rules to each group's `top_rules`.

    The reports list (start, end) pairs, and all consequents precede all antecedents.
    """
    reports = as_pointer(report_arrays)
    rules = as_pointer(rule_arrays)
    windows = as_pointer(window_arrays)
    latest = as_pointer(latest_arrays)
    event_groups = as_pointer(event_groups_array)
    top = top_rules.shape[1]
    for k in range(len(report_arrays.nodes)):
        node = reports.nodes[k]
        n_pairs = (reports.offsets[k + 1] - reports.offsets[k]) // 2
        pairs = offset_pointer(reports.values, reports.offsets[k])
        high = 0
        while high < n_pairs:  # the pairs `low` to `high - 1` belong to one group
            low = high
            group = event_groups[pairs[2 * high + 1]]
            last_end = 0
            while high < n_pairs and event_groups[pairs[2 * high + 1]] == group:
                last_end = max(last_end, pairs[2 * high + 1])
                high += 1
            column = group % latest.n_groups
            group_rules = offset_pointer(as_pointer(top_rules), group * top)
            if node < latest.n_consequents:
                latest.start[node * latest.n_groups + column] = pairs[2 * (high - 1)]
                latest.end[node * latest.n_groups + column] = last_end
            for index in range(rules.offsets[node], rules.offsets[node + 1]):
                rule = rules.rule_ids[index]
                if rule > group_rules[top - 1]:
                    break
                cell = rules.consequent[rule] * latest.n_groups + column
                for pair in range(high - 1, low - 1, -1):
                    start = pairs[2 * pair]
                    end = pairs[2 * pair + 1]
                    # While the upper bounds still hold, a past consequent can violate only a lower bound.
                    if can_consequent_follow(
                        windows, rules.length_row[rule], rules.is_adjacent[rule], start, end
                    ) and (
                        latest.start[cell] < windows.first_after_min_lead[end]
                        or latest.end[cell] < windows.first_after_min_window[start]
                    ):
                        _insert_rule(group_rules, top, rule, rules.consequent, len(rule_arrays.consequent))
                        break


@jit_inline
def _insert_rule(group_rules: np.ndarray, top: int, rule: int, consequent: np.ndarray, n_rules: int) -> None:
    """Insert `rule` into the ascending `group_rules[:top]`, which is padded with `n_rules`.

    It evicts the rule with the same consequent, or else the last element, but only if that is greater.
    """
    rank = 0
    while (
        rank < top - 1 and group_rules[rank] < n_rules and consequent[group_rules[rank]] != consequent[rule]
    ):
        rank += 1
    if group_rules[rank] > rule:
        while rank and group_rules[rank - 1] > rule:
            group_rules[rank] = group_rules[rank - 1]
            rank -= 1
        group_rules[rank] = rule
