"""Brute-force references for occurrences, timings and predictions, on the groups of `naive`."""

from itertools import combinations, combinations_with_replacement, pairwise
from statistics import fmean, pstdev

import numpy as np

from tests import naive


def select_occurrence(occurrences):
    """Return the occurrence that ends first. Ties go to the latest earlier events, from last to first."""
    return min(
        occurrences,
        key=lambda occurrence: (occurrence[-1], [-event for event in occurrence[::-1]]),
        default=None,
    )


def select_occurrences_by_start(occurrences):
    """Return the occurrence that ends first for each start event. Ties go to the earliest inner events."""
    first_by_start = {}
    for occurrence in sorted(occurrences, key=lambda occurrence: (occurrence[0], occurrence[-1], occurrence)):
        first_by_start.setdefault(occurrence[0], occurrence)
    return list(first_by_start.values())


def find_occurrence(group, pattern, bounds, split=None):
    """Return the occurrence of `pattern` in `group` that is reported, or None."""
    return select_occurrence(naive.find_occurrences(group, pattern, bounds, split))


def select_counted_occurrences(occurrences, per="group"):
    """Return those of a group's `occurrences` that are counted: one, or under per='event' one per start."""
    occurrences = list(occurrences)
    return (
        select_occurrences_by_start(occurrences)
        if per == "event"
        else [select_occurrence(occurrences)] * bool(occurrences)
    )


def compute_timings(groups, pattern, bounds, split=None, per="group", quantiles=()):
    """Return [min, max, mean, std, count, *quantiles] of each gap, or the lead at `split`, and the span."""
    rows = []
    for group in groups:
        for events in select_counted_occurrences(naive.find_occurrences(group, pattern, bounds, split), per):
            times = [group.times[event] for event in events]
            gaps = [later - earlier for earlier, later in pairwise(times)]
            rows.append([*(gaps if split is None else [gaps[split - 1]]), times[-1] - times[0]])
    return [
        [
            min(values),
            max(values),
            fmean(values),
            pstdev(values),
            len(values),
            *(np.quantile(values, quantile) for quantile in quantiles),
        ]
        for values in zip(*rows, strict=True)
    ]


def is_rule_open(group, antecedent, consequent, bounds, at, can_tie=False, horizon=17):
    """Return whether `group` can complete the rule after `at`, trying all integer times up to `horizon`."""
    first_offset = 0 if can_tie and at is None else 1
    choose_times = combinations_with_replacement if can_tie else combinations
    at = group.times[-1] if at is None else at
    n_past = sum(time <= at for time in group.times)
    past = naive.Group(group.times[:n_past], group.events[:n_past])
    pattern = antecedent + consequent
    split = len(antecedent)
    followed = {occurrence[:split] for occurrence in naive.find_occurrences(past, pattern, bounds, split)}
    pending = set(naive.find_occurrences(past, antecedent, bounds)) - followed
    future_events = tuple(range(n_past, n_past + len(consequent)))
    for times in choose_times(range(at + first_offset, at + 1 + horizon), len(consequent)) if pending else ():
        extended = naive.Group([*past.times, *times], [*past.events, *map(set, consequent)])
        if any(
            occurrence[:split] in pending and occurrence[split:] == future_events
            for occurrence in naive.find_occurrences(extended, pattern, bounds, split)
        ):
            return True
    return False


def compute_predictions(groups, rules, bounds, top, at, can_tie=False):
    """Return (group, rank, rule id) rows. `rules` maps each id to its antecedent and consequent texts."""
    rows = []
    for key, group in groups.items():
        ranked = {}
        for rule_id, (antecedent, consequent) in rules.items():
            if len(ranked) < top and is_rule_open(
                group, *map(naive.parse_pattern, (antecedent, consequent)), bounds, at, can_tie
            ):
                ranked.setdefault(consequent, rule_id)
        rows += [(key, rank, rule_id) for rank, rule_id in enumerate(ranked.values(), start=1)]
    return rows
