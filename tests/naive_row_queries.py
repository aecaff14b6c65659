"""A brute-force reference for queries on rows: `define`, `same`, bounds by arrow, segments and values.

It works on a table with the columns group, time and item, and enumerates every occurrence.
"""

from collections import defaultdict
from itertools import groupby
from math import inf
from statistics import median
from typing import NamedTuple

import pandas as pd

from tests import naive
from tests.naive_queries import Step, format_step


class Event(NamedTuple):
    """The rows of one subgroup with one time. `key` orders the events of the whole group."""

    key: tuple
    rows: list

    @property
    def time(self):
        return self.key[0]

    def list_matches(self, itemsets):
        """Return those of `itemsets` that the event contains."""
        items = set().union(*(row["items"] for row in self.rows))
        return [itemset for itemset in itemsets if items.issuperset(itemset)]

    def list_rows(self, itemsets):
        """Return the rows with a whole contained itemset, or where there is none, those with a part of it."""
        positions = set()
        for itemset in self.list_matches(itemsets):
            complete = [row for row in self.rows if row["items"].issuperset(itemset)]
            partial = [row for row in self.rows if row["items"].intersection(itemset)]
            positions |= {row["position"] for row in complete or partial}
        return [row for row in self.rows if row["position"] in positions]


class Occurrence(NamedTuple):
    same_key: tuple
    events: list


def to_list(columns):
    return [] if columns is None else columns if isinstance(columns, list) else [columns]


def rank_values(values):
    """Return a key that sorts tuples of `values` with missing ones last."""
    return tuple((1, 0) if pd.isna(value) else (0, value) for value in values)


class Reference:
    """The results of `query`, a list of steps, on `frame` under the `arguments` of `funnel` or `find`."""

    def __init__(self, frame, query, arguments):
        self.query = query
        self.arguments = arguments = defaultdict(lambda: None, arguments)
        self.last_time = frame["time"].max()
        masks = {name: frame.eval(text).tolist() for name, text in (arguments["define"] or {}).items()}
        subgroups = defaultdict(list)
        for position, row in enumerate(frame.to_dict("records")):
            items = {name for name, mask in masks.items() if mask[position]}
            items |= {row["item"]} if arguments["item"] and pd.notna(row["item"]) else set()
            tiebreak = arguments["tiebreak"]
            key = row["time"], position if tiebreak is True else row[tiebreak] if tiebreak else 0
            same_key = tuple(row[column] for column in to_list(arguments["same"]))
            if not any(map(pd.isna, same_key)):
                subgroups[row["group"], same_key].append(
                    row | {"items": items, "key": key, "position": position}
                )
        self.subgroups = {}
        for ids, rows in sorted(subgroups.items()):
            rows.sort(key=lambda row: row["key"])
            events = [Event(key, list(tied)) for key, tied in groupby(rows, lambda row: row["key"])]
            if arguments["collapse"]:
                runs = groupby(events, lambda event: set().union(*(row["items"] for row in event.rows)))
                events = [next(run) for _, run in runs]
            self.subgroups[ids] = events

    def get_gap_range(self, stage):
        """Return the bounds before the events of `stage`, or for None those of a negation at an end."""
        return [
            (None if stage is None else bound[max(stage - 1, 0)]) if isinstance(bound, list) else bound
            for bound in (self.arguments["min_gap"], self.arguments["max_gap"])
        ]

    def expand(self, stage, *, is_whole=False):
        """Return (index, step) for each event up to `stage`, and for the suffix if that is `stage`."""
        return [
            (index, step if not repeat else Step(step.alternatives, []))
            for index, step in enumerate(self.query[: stage + 1])
            if not step.is_optional or (index == stage and not is_whole)
            for repeat in range(step.n_events)
        ]

    def find_occurrences(self, steps):
        """Return all occurrences of `steps`, which come from `expand`, by unit."""
        by_unit = defaultdict(list)
        for (group, same_key), events in self.subgroups.items():
            for indices in self._find_in_subgroup(events, steps):
                unit = (group, events[indices[0]].key) if self.arguments["per"] == "event" else (group,)
                by_unit[unit].append(Occurrence(same_key, [events[index] for index in indices]))
        return by_unit

    def _find_in_subgroup(self, events, steps):
        def can_follow(earlier, later, stage):
            return (
                earlier < later
                and naive.is_within(events[later].time - events[earlier].time, *self.get_gap_range(stage))
                and naive.is_within(later - earlier - 1, None, self.arguments["max_skip"])
            )

        def fits_window(first, last):
            return naive.is_within(events[last].time - events[first].time, None, self.arguments["window"])

        def find_events(itemsets):
            return [index for index, event in enumerate(events) if event.list_matches(itemsets)]

        first = steps[0][1]
        found = [[index] for index in find_events(first.alternatives) if not (first.is_anchored and index)]
        for stage, step in steps[1:]:
            negated = find_events(step.negated)
            if step.alternatives:
                candidates = find_events(step.alternatives)
                found = [
                    [*prefix, index]
                    for prefix in found
                    for index in candidates
                    if can_follow(prefix[-1], index, stage)
                    and fits_window(prefix[0], index)
                    and not (step.is_adjacent and index > prefix[-1] + 1)
                    and not any(prefix[-1] < other < index for other in negated)
                ]
            else:
                found = [
                    indices
                    for indices in found
                    if not (step.is_anchored and indices[-1] + 1 < len(events))
                    and not any(
                        can_follow(indices[-1], k, None) and fits_window(indices[0], k) for k in negated
                    )
                ]
        negated = find_events(first.negated)
        return [
            indices
            for indices in found
            if not any(can_follow(k, indices[0], None) and fits_window(k, indices[-1]) for k in negated)
        ]

    def select_counted(self, occurrences):
        """Return the representative of one unit's `occurrences`."""
        end = min(occurrence.events[-1].key for occurrence in occurrences)
        occurrences = [occurrence for occurrence in occurrences if occurrence.events[-1].key == end]
        if self.arguments["per"] == "event":
            return min(occurrences, key=lambda occurrence: [event.key for event in occurrence.events])
        return max(occurrences, key=lambda occurrence: [event.key for event in occurrence.events[::-1]])

    def is_open(self, occurrence, stage):
        """Return whether the bounds on the event of `stage` after `occurrence` outlast the log."""
        bounds = (self.arguments["window"], 0), (self.get_gap_range(stage)[1], -1)
        deadlines = [occurrence.events[index].time + bound for bound, index in bounds if bound is not None]
        return self.last_time < min(deadlines, default=-inf)

    def find_pending_units(self, stage):
        step = self.query[stage]
        steps = self.expand(stage)
        reached = self.find_occurrences(steps)
        if not stage or step.is_anchored:
            return set()
        if not step.alternatives:
            return {unit for unit, found in reached.items() if all(self.is_open(one, None) for one in found)}
        prefixes = [self.find_occurrences(steps[:-k]) for k in range(step.n_events, 0, -1)]
        return {
            unit
            for unit in prefixes[0].keys() - reached.keys()
            if any(self.is_open(occurrence, stage) for prefix in prefixes for occurrence in prefix[unit])
        }

    def assign_segments(self):
        """Return the ranked values of `by` for each unit that has a row of the first step."""
        alternatives = self.query[0].alternatives
        return {
            unit: min(
                (event.key, rank_values(row[column] for column in to_list(self.arguments["by"])))
                for _, (event,) in occurrences
                for row in event.list_rows(alternatives)
            )[1]
            for unit, occurrences in self.find_occurrences([(0, Step(alternatives, []))]).items()
        }

    def compute_funnel(self):
        """Return [*by, step, count, conversion, median gap, median span, pending, value] for each row."""
        segments = self.assign_segments()
        counted = [
            {unit: self.select_counted(found).events for unit, found in self.find_occurrences(steps).items()}
            for steps in map(self.expand, range(len(self.query)))
        ]
        pending = [self.find_pending_units(stage) for stage in range(len(self.query))]
        rows = []
        for segment in sorted(set(segments.values())) if self.arguments["by"] else [()]:
            previous_count = 0
            for stage, step in enumerate(self.query):
                found = [events for unit, events in counted[stage].items() if segments[unit] == segment]
                timed = [events for events in found if step.alternatives and len(events) > 1]
                gaps = [events[-1].time - events[-1 - step.n_events].time for events in timed if stage]
                spans = [events[-1].time - events[0].time for events in timed]
                step_rows = [
                    row
                    for events in found
                    for event in events[-step.n_events :]
                    for row in event.list_rows(step.alternatives)
                ]
                rows.append(
                    [
                        *(None if is_missing else value for is_missing, value in segment),
                        format_step(step),
                        len(found),
                        len(found) / previous_count if previous_count else inf if found and stage else None,
                        *(median(durations) if durations else None for durations in (gaps, spans)),
                        sum(segments[unit] == segment for unit in pending[stage]),
                        sum(row["price"] for row in step_rows if pd.notna(row["price"]))
                        if step.alternatives
                        else None,
                    ]
                )
                previous_count = previous_count if step.is_optional else len(found)
        return rows

    def find_matched_items(self):
        """Return [group, item, time, row position, *by, pending] for each item of each counted occurrence."""
        steps = self.expand(len(self.query) - 1, is_whole=True)
        segments = self.assign_segments()
        pending = self.find_pending_units(len(self.query) - 1)
        ends_in_negation = not self.query[-1].alternatives and bool(self.query[-1].negated)
        return [
            [
                unit[0],
                item,
                event.time,
                next(row["position"] for row in event.list_rows([itemset]) if item in row["items"]),
                *(None if is_missing else value for is_missing, value in segments[unit]),
                *[unit in pending] * ends_in_negation,
            ]
            for unit, found in sorted(self.find_occurrences(steps).items())
            for event, (_, step) in zip(self.select_counted(found).events, steps, strict=False)
            for itemset in event.list_matches(step.alternatives)[:1]
            for item in itemset
        ]
