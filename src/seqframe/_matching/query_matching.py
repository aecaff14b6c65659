"""Matching of queries: patterns with alternatives, negations and anchors.

A condition on a single event, such as containing one of several itemsets or being the first of its group,
becomes a marker item. A negation between two steps truncates the successor ranges of that transition.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from seqframe._core import I_STEP, FlatPatterns, SequenceDatabase, TimeBounds, build_tree
from seqframe._matching.constraint_tables import find_next_negated, find_previous_negated
from seqframe._matching.derived_items import add_marker_items
from seqframe._matching.match_collection import SizeCheck, collect_matches, get_report_widths
from seqframe._matching.match_reports import REPORT_LAST_SPANS, REPORT_OCCURRENCES
from seqframe._matching.query_records import Query, QueryItemset


class StageMatches(NamedTuple):
    """The matches of a query that is truncated after one of its stages."""

    occurrences: np.ndarray  # the result of `match_query`
    # For each of those, the first and the last event of the latest occurrence in its group. The first is
    # defined only under a window. None if the matcher does not find them in the same traversal.
    last_spans: np.ndarray | None = None


def match_query(
    database: SequenceDatabase, query: Query, bounds: TimeBounds, check_size: SizeCheck
) -> np.ndarray:
    """Return event indices, occurrences by events: one occurrence per matching group, or per start event."""
    query = query.expand()
    return _match_prefixes(database, query, bounds, [len(query.steps)], check_size)[0].occurrences


def match_stages(
    database: SequenceDatabase, query: Query, bounds: TimeBounds, check_size: SizeCheck
) -> list[StageMatches]:
    """Return the matches of `query` truncated after each of its stages."""
    prefixes = [query.expand(stage) for stage in range(len(query.list_stages()))]
    matches: dict[int, StageMatches] = {}
    if not bounds.per_event:  # in reversed time the prefixes become suffixes, which cannot share a traversal
        stages = [stage for stage, step in enumerate(query.steps) if not step.is_optional]
        lengths = [len(prefixes[stage].steps) for stage in stages]
        with_last_spans = len(query.steps) > 1 and (bounds.window is None or not query.steps[0].negated)
        shared = _match_prefixes(database, prefixes[stages[-1]], bounds, lengths, check_size, with_last_spans)
        matches.update(zip(stages, shared, strict=True))
    return [
        matches.get(stage) or StageMatches(match_query(database, prefix, bounds, check_size))
        for stage, prefix in enumerate(prefixes)
    ]


def contains_itemset(database: SequenceDatabase, itemset: QueryItemset) -> np.ndarray:
    """Return a mask of the events that contain every item code of `itemset`."""
    item_counts = np.zeros(database.n_events, np.int32)
    for item in itemset:
        rows = np.flatnonzero(database.items == item).astype(np.int32)
        item_counts[database.item_offsets.searchsorted(rows, "right") - 1] += 1
    return item_counts == len(itemset)


def _contains_any_itemset(database: SequenceDatabase, itemsets: tuple[QueryItemset, ...]) -> np.ndarray:
    """Return a mask of the events that contain at least one of `itemsets`."""
    # All one-item itemsets share one pass. The extra last element absorbs the code -1.
    is_singleton = np.zeros(database.n_items + 1, bool)
    is_singleton[[itemset[0] for itemset in itemsets if len(itemset) == 1]] = True
    cumulative = np.cumulative_sum(is_singleton[database.items], dtype=np.int32, include_initial=True)
    masks = (contains_itemset(database, itemset) for itemset in itemsets if len(itemset) > 1)
    return reduce(np.logical_or, masks, np.diff(cumulative[database.item_offsets]) > 0)


def _match_prefixes(
    database: SequenceDatabase,
    query: Query,
    bounds: TimeBounds,
    lengths: list[int],
    check_size: SizeCheck,
    with_last_spans: bool = False,
) -> list[StageMatches]:
    """Return, for each of `lengths`, the matches of that many leading steps of the expanded `query`."""
    bounds = bounds._replace(arrow_gaps=tuple(step.gap_range or bounds.gap_range for step in query.steps[1:]))
    stages = [*query.steps, query.suffix]
    negations = [
        _contains_any_itemset(database, stage.negated) if stage and stage.negated else None
        for stage in stages
    ]
    step_conditions = [[] if step.event_mask is None else [step.event_mask] for step in query.steps]
    for side, boundary_events, find_negated in (
        (0, database.group_offsets[:-1], find_previous_negated),
        (-1, database.group_offsets[1:] - 1, find_next_negated),
    ):
        if (stage := stages[side]) and stage.is_anchored:
            step_conditions[side].append(np.bincount(boundary_events, minlength=database.n_events) > 0)
        if (is_negated := negations[side]) is not None and bounds.window is None:
            # Without a window the negation depends on one event only, so the matcher need not track starts.
            step_conditions[side].append(find_negated(database, bounds, is_negated) == database.n_events)
            negations[side] = None

    if len(query.steps) == 1 and not with_last_spans and all(mask is None for mask in negations):
        bounds = bounds._replace(window=None)  # one event fits any window

    marker_masks: list[np.ndarray] = []
    extension_types: list[int] = []
    items: list[int] = []
    step_nodes = []
    for step, conditions in zip(query.steps, step_conditions, strict=True):
        itemset = step.alternatives[0]
        if conditions or len(step.alternatives) > 1 or min(itemset) < 0:
            itemset = (database.n_items + len(marker_masks),)
            marker_masks.append(
                reduce(np.logical_and, conditions, _contains_any_itemset(database, step.alternatives))
            )
        extension_types += [step.extension_type, *[I_STEP] * (len(itemset) - 1)]
        items += itemset
        step_nodes.append(len(items))
    tree, _ = build_tree(FlatPatterns(np.array([0, len(items)]), np.array(extension_types), np.array(items)))
    nodes = np.array(step_nodes)[np.subtract(lengths, 1)]
    database = add_marker_items(database, marker_masks)
    report_kind = REPORT_LAST_SPANS if with_last_spans else REPORT_OCCURRENCES
    offsets, events = collect_matches(
        database, tree, nodes, bounds, report_kind, check_size, negations=negations
    )
    widths = get_report_widths(tree, report_kind)
    reports = [events[offsets[node] : offsets[node + 1]].reshape(-1, widths[node]) for node in nodes]
    return [
        StageMatches(report[:, :-2], report[:, -2:]) if with_last_spans else StageMatches(report)
        for report in reports
    ]
