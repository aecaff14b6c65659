"""A brute-force reference implementation of queries, on the groups of `naive`."""

from itertools import pairwise
from statistics import median
from typing import NamedTuple

from tests import naive
from tests.naive_application import select_counted_occurrences


class Step(NamedTuple):
    """One step of a query. Without alternatives, it is the negations or the anchor after the last event."""

    alternatives: list
    negated: list
    is_anchored: bool = False
    is_adjacent: bool = False
    n_events: int = 1
    is_optional: bool = False


def format_step(step):
    """Return the query text of `step`, without the arrow before it."""
    anchor = ["^" if step.alternatives else "$"] * step.is_anchored
    negations = [f"!{naive.format_pattern([itemset])}" for itemset in step.negated]
    alternatives = " | ".join(naive.format_pattern([itemset]) for itemset in step.alternatives)
    alternatives += f"*{step.n_events}" * (step.n_events > 1) + "?" * step.is_optional
    return " -> ".join(filter(None, [*anchor, *negations, alternatives]))


def format_query(query):
    """Return the text of `query`, a list of steps."""
    later_steps = ((" >> " if step.is_adjacent else " -> ") + format_step(step) for step in query[1:])
    return format_step(query[0]) + "".join(later_steps)


def generate_query(rng, items, max_steps=4):
    """Return a random query over `items` with up to `max_steps` events."""

    def draw_itemsets(*counts):
        """Return a list of random itemsets, whose length is drawn from `counts`."""
        return [
            sorted(set(rng.choices(items, k=rng.choice([1, 1, 1, 1, 2])))) for _ in range(rng.choice(counts))
        ]

    query = []
    for index in range(rng.randint(1, max_steps)):
        negated = draw_itemsets(0, 0, 0, 1, 1, 2)
        is_strict = not negated and rng.random() < 0.15
        query.append(
            Step(draw_itemsets(1, 1, 2, 3), negated, is_strict and not index, is_strict and index > 0)
        )
    negated = draw_itemsets(0, 0, 1, 1, 2)
    return [*query, Step([], negated, not negated)] if negated or rng.random() < 0.3 else query


def _is_within_bounds(group, events, bounds):
    """Return whether the indices `events` of `group` ascend and satisfy `bounds`."""
    return naive.is_within(group.times[events[-1]] - group.times[events[0]], None, bounds.window) and all(
        later > earlier
        and naive.is_within(group.times[later] - group.times[earlier], bounds.min_gap, bounds.max_gap)
        and naive.is_within(later - earlier - 1, None, bounds.max_skip)
        for earlier, later in pairwise(events)
    )


def find_occurrences(group, query, bounds):
    """Return every occurrence of `query` in `group`, as tuples of event indices."""

    def find_events(itemsets):
        """Return the indices of the events that contain any of `itemsets`."""
        return [index for index, event in enumerate(group.events) if any(map(event.issuperset, itemsets))]

    first = query[0]
    occurrences = [(event,) for event in find_events(first.alternatives) if not (first.is_anchored and event)]
    for step in query[1:]:
        negated = find_events(step.negated)
        candidates = find_events(step.alternatives)
        if step.alternatives:
            occurrences = [
                (*prefix, event)
                for prefix in occurrences
                for event in candidates
                if _is_within_bounds(group, (*prefix, event), bounds)
                and not (step.is_adjacent and event != prefix[-1] + 1)
                and not any(prefix[-1] < negated_event < event for negated_event in negated)
            ]
        else:
            occurrences = [
                occurrence
                for occurrence in occurrences
                if not (step.is_anchored and occurrence[-1] + 1 < len(group.events))
                and not any(_is_within_bounds(group, (*occurrence, event), bounds) for event in negated)
            ]
    negated = find_events(first.negated)
    return [
        occurrence
        for occurrence in occurrences
        if not any(_is_within_bounds(group, (event, *occurrence), bounds) for event in negated)
    ]


def compute_funnel(groups, query, bounds, per):
    """Return [step text, count, median gap] for each step of `query`."""
    rows = []
    for index, step in enumerate(query):
        occurrence_times = [
            [group.times[event] for event in occurrence]
            for group in groups
            for occurrence in select_counted_occurrences(
                find_occurrences(group, query[: index + 1], bounds), per
            )
        ]
        gaps = [times[-1] - times[-2] for times in occurrence_times] if index and step.alternatives else []
        rows.append([format_step(step), len(occurrence_times), median(gaps) if gaps else None])
    return rows


def find_matched_items(groups, query, bounds, per):
    """Return [group id, position, item, time] for each item of each counted occurrence of `query`."""
    return [
        [group_id, position, item, group.times[event]]
        for group_id, group in groups.items()
        for occurrence in select_counted_occurrences(find_occurrences(group, query, bounds), per)
        for position, event in enumerate(occurrence)
        for item in next(filter(group.events[event].issuperset, query[position].alternatives))
    ]
