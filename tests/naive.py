"""The reference implementation: the definitions of seqframe as brute force, sharing no code with it.

A table has the columns `group`, `time` (integers), `item` (plain text) and optionally `label`
and a `tiebreak` column.
A pattern is a tuple of itemsets, and an itemset is a sorted tuple of items.
"""

from collections import Counter
from fractions import Fraction
from functools import cache, cached_property
from itertools import combinations, product
from math import ceil, comb, exp, inf, prod, sqrt
from statistics import NormalDist
from typing import NamedTuple

import pandas as pd


class Bounds(NamedTuple):
    min_gap: float | None = None
    max_gap: float | None = None
    window: float | None = None
    max_skip: int | None = None
    min_lead: float | None = None
    max_lead: float | None = None
    min_window: float | None = None

    @classmethod
    def from_arguments(cls, arguments):
        return cls(*(arguments.get(name) for name in cls._fields))

    @property
    def has_leads(self):
        return self.min_lead is not None or self.max_lead is not None

    @property
    def has_max_gap(self):
        return self.max_gap is not None or self.max_skip is not None


class Group(NamedTuple):
    times: list
    events: list  # a set of items for each time
    label: object = None
    start: int | None = None  # if set, only occurrences that start at this position count


class Rule(NamedTuple):
    antecedent: str
    consequent: str
    count: int
    support: Fraction
    confidence: Fraction
    lift: Fraction
    pmml_lift: Fraction
    antecedent_count: int
    consequent_count: int


class ClassRule(NamedTuple):
    sequence: str
    label: object
    count: int
    support: Fraction
    confidence: Fraction
    lift: Fraction
    p_value: Fraction
    p_adjusted: Fraction
    odds_ratio: float
    odds_low: float
    odds_high: float


def format_pattern(pattern):
    """Return `pattern` as text, such as "{a, b} -> {c}"."""
    return " -> ".join("{" + ", ".join(itemset) + "}" for itemset in pattern)


def parse_pattern(text):
    """Return the pattern that `format_pattern` writes as `text`."""
    return tuple(tuple(sorted(itemset.strip("{}").split(", "))) for itemset in text.split(" -> "))


def list_items(pattern):
    return [item for itemset in pattern for item in itemset]


def is_within(value, minimum, maximum):
    """Return whether `minimum <= value <= maximum`, where None is no bound."""
    return (minimum is None or value >= minimum) and (maximum is None or value <= maximum)


def to_fraction(number):
    """Return the exact value of the decimal representation of `number`, or None for None."""
    return None if number is None else Fraction(str(number))


def build_groups(table, arguments):
    """Return the groups of `table` that have an item, by id, with the super-items of `arguments` added."""
    events = {}
    labels = {}
    tiebreak = arguments.get("tiebreak")
    for position, row in enumerate(table.dropna(subset=["group", "time"]).itertuples()):
        tie = position if tiebreak is True else getattr(row, tiebreak) if tiebreak else 0
        event = events.setdefault(row.group, {}).setdefault((row.time, tie), set())
        event.update([] if pd.isna(row.item) else [row.item])
        labels[row.group] = row.label if arguments.get("label") else None
    groups = {
        key: Group(
            [time for time, _ in sorted(by_time)], [by_time[time] for time in sorted(by_time)], labels[key]
        )
        for key, by_time in sorted(events.items())
        if any(by_time.values())
    }
    for group in groups.values():
        for name, definition in (arguments.get("super_items") or {}).items():
            for pattern in (
                [parse_pattern(definition)]
                if isinstance(definition, str)
                else [((item,),) for item in definition]
            ):
                for occurrence in list(find_occurrences(group, pattern, Bounds.from_arguments(arguments))):
                    group.events[occurrence[-1]].add(name)
    return groups


def find_occurrences(group, pattern, bounds, split=None):
    """Iterate over the tuples of event positions at which `pattern` occurs in `group` within `bounds`.

    With `split`, it is a rule whose antecedent has that many itemsets, so the leads and min_window apply.
    """
    times = group.times
    candidates = [
        [position for position, event in enumerate(group.events) if event.issuperset(itemset)]
        for itemset in pattern
    ]
    if group.start is not None:
        candidates[0] = [position for position in candidates[0] if position == group.start]

    def can_follow(positions, position):
        is_lead = len(positions) == split and bounds.has_leads
        minimum, maximum = (bounds.min_lead, bounds.max_lead) if is_lead else (bounds.min_gap, bounds.max_gap)
        return (
            position > positions[-1]
            and is_within(times[position] - times[positions[-1]], minimum, maximum)
            and is_within(times[position] - times[positions[0]], None, bounds.window)
            and is_within(position - positions[-1] - 1, None, bounds.max_skip)
        )

    def complete_occurrence(positions):
        if len(positions) < len(pattern):
            for position in candidates[len(positions)]:
                if not positions or can_follow(positions, position):
                    yield from complete_occurrence((*positions, position))
        elif split is None or is_within(times[positions[-1]] - times[positions[0]], bounds.min_window, None):
            yield positions

    return complete_occurrence(()) if all(candidates) else iter(())


def contains_pattern(group, pattern, bounds, split=None):
    """Return whether `pattern` occurs in `group` within `bounds`."""
    return any(find_occurrences(group, pattern, bounds, split))


@cache
def list_subsequences(pattern, contiguous):
    """Return the non-empty proper subsequences of `pattern`. If `contiguous`, none omits an inner itemset."""
    subsets = [
        [kept for n in range(len(itemset) + 1) for kept in combinations(itemset, n)] for itemset in pattern
    ]
    subsequences = set()
    for choice in product(*subsets):
        kept = [position for position, itemset in enumerate(choice) if itemset]
        if kept and not (contiguous and kept[-1] - kept[0] + 1 != len(kept)):
            subsequences.add(tuple(choice[position] for position in kept))
    return subsequences - {pattern}


def compute_fisher_p_value(n_in_class, n_supporting, class_size, n_groups):
    """Return the probability that `n_supporting` random groups include `n_in_class` or more of the class."""
    n_combinations = (
        comb(class_size, k) * comb(n_groups - class_size, n_supporting - k)
        for k in range(n_in_class, n_supporting + 1)
    )
    return Fraction(sum(n_combinations), comb(n_groups, n_supporting))


def compute_odds_ratio(n_in_class, n_supporting, class_size, n_groups):
    """Return the odds ratio and the bounds of its 95% confidence interval."""
    if n_groups in (n_supporting, class_size):
        return 1, 0, inf
    cells = [
        n_in_class,
        n_supporting - n_in_class,
        class_size - n_in_class,
        n_groups - n_supporting - class_size + n_in_class,
    ]
    a, b, c, d = cells if all(cells) else (cell + 0.5 for cell in cells)
    ratio = a * d / (b * c)
    interval_factor = exp(NormalDist().inv_cdf(0.975) * sqrt(1 / a + 1 / b + 1 / c + 1 / d))
    return ratio, ratio / interval_factor, ratio * interval_factor


class Model:
    """The expected result of `mine(table, **arguments)`. `max_patterns` sets the automatic threshold."""

    def __init__(self, table, max_patterns=10_000, **arguments):
        self.get = arguments.get
        self.bounds = Bounds.from_arguments(arguments)
        self.groups = list(build_groups(table, arguments).values())
        self.n_groups = len(self.groups)
        self.units = self.groups
        if self.get("per") == "event":
            self.units = [
                group._replace(start=position)
                for group in self.groups
                for position in range(len(group.times))
            ]
        self.n_units = len(self.units)
        self.class_sizes = Counter(unit.label for unit in self.units)
        self.events = [event for group in self.groups for event in group.events]
        self.items = sorted(set().union(*self.events) - set(self.get_items("exclude")))
        self.count_by_class = cache(self._count_by_class)
        self.can_share_itemset = cache(self._can_share_itemset)
        self.thresholds = self._resolve_thresholds() or self._choose_thresholds(max_patterns)

    def get_items(self, name):
        """Return the items of the argument `name` as a list."""
        value = self.get(name) or []
        return [value] if isinstance(value, str) else value

    def _count_by_class(self, pattern, split=None):
        return Counter(
            group.label for group in self.units if contains_pattern(group, pattern, self.bounds, split)
        )

    def count_pattern(self, pattern, split=None):
        return self.count_by_class(pattern, split).total()

    # Thresholds

    def _resolve_thresholds(self):
        """Return the minimum count of each class from the arguments, or None if they give none."""

        def get_class_value(name, label):
            value = self.get(name)
            return value[label] if isinstance(value, dict) else value

        sizes = self.class_sizes
        if self.get("min_support"):
            return {
                label: ceil(to_fraction(get_class_value("min_support", label)) * sizes[label])
                for label in sizes
            }
        if self.get("min_count") or self.get("top"):
            return {label: get_class_value("min_count", label) or 1 for label in sizes}
        return None

    def _choose_thresholds(self, max_patterns):
        """Return the lowest minimum count that yields at most `max_patterns` of two or more items."""
        assert not self.get("label"), "with classes, pass the min_count that the model chose"
        minimum = min(2, self.n_units)
        counts = [
            self.count_pattern(pattern)
            for pattern in self.list_candidates({None: minimum})
            if len(list_items(pattern)) > 1
        ]
        candidates = (
            n for n in range(minimum, self.n_units) if sum(count >= n for count in counts) <= max_patterns
        )
        return {None: next(candidates, self.n_units)}

    @property
    def min_count(self):
        return self.thresholds if self.get("label") else self.thresholds[None]

    @staticmethod
    def is_frequent(counts, thresholds):
        return any(count >= thresholds[label] for label, count in counts.items())

    # Constraints

    def _can_share_itemset(self, left, right):
        """Return whether an itemset may contain both `left` and `right`."""
        for item, other in ((left, right), (right, left)):
            definition = (self.get("super_items") or {}).get(item, ())
            if not isinstance(definition, str) and other in definition:
                return False
            if self.get("prune_implied") and all(other in event for event in self.events if item in event):
                return False
        return True

    def meets_antimonotone_constraints(self, pattern):
        """Return whether `pattern` meets the constraints that every prefix of an output must also meet."""
        return (
            is_within(len(pattern), None, self.get("max_length"))
            and is_within(len(list_items(pattern)), None, self.get("max_items"))
            and all(is_within(len(itemset), None, self.get("max_width")) for itemset in pattern)
            and all(self.can_share_itemset(a, b) for itemset in pattern for a, b in combinations(itemset, 2))
        )

    def meets_output_constraints(self, pattern):
        """Return whether `pattern` meets the minimum sizes and the item constraints."""
        items = list_items(pattern)
        any_of = {"contains": items, "starts_with": pattern[0], "ends_with": pattern[-1]}
        return (
            is_within(len(pattern), self.get("min_length"), None)
            and is_within(len(items), self.get("min_items"), None)
            and set(self.get_items("contains_all")) <= set(items)
            and all(
                set(self.get_items(name)) & set(candidates)
                for name, candidates in any_of.items()
                if self.get(name)
            )
        )

    @cached_property
    def has_active_max_gap(self):
        """Whether `max_gap` or `max_skip` excludes some pair of events in a group."""
        bounds = self.bounds
        return (bounds.has_max_gap and self.get("per") == "event") or any(
            not (
                is_within(later - earlier, None, bounds.max_gap)
                and is_within(j - i - 1, None, bounds.max_skip)
            )
            for group in self.groups
            for (i, earlier), (j, later) in combinations(enumerate(group.times), 2)
        )

    def has_pure_subsequence(self, pattern):
        return any(
            len(self.count_by_class(subsequence, None)) == 1
            for subsequence in list_subsequences(pattern, self.has_active_max_gap)
        )

    # Patterns

    def iterate_extensions(self, prefix, thresholds, groups, split=None):
        """Yield the frequent patterns that extend `prefix`, counted as rules if `split` is given."""
        extensions = [(*prefix, (item,)) for item in self.items]
        if len(prefix) > (split or 0):
            extensions += [
                (*prefix[:-1], (*prefix[-1], item)) for item in self.items if item > prefix[-1][-1]
            ]
        bounds = self.bounds._replace(min_window=None)  # a longer rule may meet it where its prefix does not
        for pattern in filter(self.meets_antimonotone_constraints, extensions):
            supporting_groups = [group for group in groups if contains_pattern(group, pattern, bounds, split)]
            if self.is_frequent(Counter(group.label for group in supporting_groups), thresholds):
                yield pattern
                yield from self.iterate_extensions(pattern, thresholds, supporting_groups, split)

    def list_candidates(self, thresholds):
        """Return the patterns that meet `thresholds` and every constraint except `only` and `top`."""
        patterns = filter(self.meets_output_constraints, self.iterate_extensions((), thresholds, self.units))
        return [
            pattern
            for pattern in patterns
            if not (self.get("prune_pure") and self.has_pure_subsequence(pattern))
        ]

    @cached_property
    def output_patterns(self):
        """The patterns of `model.sequences`, in order."""
        patterns = set(self.list_candidates(self.thresholds))
        if only := self.get("only"):
            patterns -= {
                subsequence
                for pattern in patterns
                for subsequence in list_subsequences(pattern, self.has_active_max_gap) & patterns
                if only == "maximal" or self.count_pattern(subsequence) == self.count_pattern(pattern)
            }

        def compute_sort_key(pattern):
            extensions = [
                (position == 0, item) for itemset in pattern for position, item in enumerate(itemset)
            ]
            return -self.count_pattern(pattern), len(extensions), extensions

        return sorted(patterns, key=compute_sort_key)[: self.get("top")]

    @cached_property
    def sequences(self):
        """The rows of `model.sequences`, in order."""
        return [
            (
                format_pattern(pattern),
                self.count_pattern(pattern),
                self.count_pattern(pattern) / self.n_units,
                len(pattern),
                len(list_items(pattern)),
            )
            for pattern in self.output_patterns
        ]

    @cached_property
    def elements(self):
        """Each item of each sequence, as (row of `sequences`, itemset from 0, item)."""
        rows = enumerate(self.output_patterns)
        return [
            (row, position, item)
            for row, pattern in rows
            for position, itemset in enumerate(pattern)
            for item in itemset
        ]

    # Rules

    def list_rule_splits(self):
        """Return each candidate rule as (pattern, number of itemsets in the antecedent)."""
        if not self.bounds.has_leads:
            return [(pattern, split) for pattern in self.output_patterns for split in range(1, len(pattern))]
        return [
            (pattern, len(antecedent))
            for antecedent in self.iterate_extensions((), self.thresholds, self.units)
            for pattern in self.iterate_extensions(antecedent, self.thresholds, self.units, len(antecedent))
            if self.meets_output_constraints(pattern)
        ]

    def build_rule(self, pattern, split):
        """Return the `Rule` whose antecedent is the first `split` itemsets of `pattern`."""
        antecedent, consequent = pattern[:split], pattern[split:]
        count = self.count_pattern(pattern, split)
        antecedent_count = self.count_pattern(antecedent)
        consequent_count = self.count_pattern(consequent)
        baseline_count = (
            self.count_pattern(((), *consequent)) if self.get("per") == "event" else consequent_count
        )  # any event, followed by the consequent
        support, antecedent_support, consequent_support = (
            Fraction(n, self.n_units) for n in (count, antecedent_count, baseline_count)
        )
        confidence = Fraction(count, antecedent_count)
        pmml_lift = support / (antecedent_support * consequent_support / comb(len(pattern), len(consequent)))
        return Rule(
            format_pattern(antecedent),
            format_pattern(consequent),
            count,
            support,
            confidence,
            confidence / consequent_support,
            pmml_lift,
            antecedent_count,
            consequent_count,
        )

    def meets_rule_size_constraints(self, pattern, split):
        return all(
            is_within(len(list_items(side)), self.get(f"min_{name}_items"), self.get(f"max_{name}_items"))
            for name, side in (("antecedent", pattern[:split]), ("consequent", pattern[split:]))
        )

    @cached_property
    def rules(self):
        """The rows of `model.rules`, ordered by their texts."""
        rules = (
            self.build_rule(pattern, split)
            for pattern, split in self.list_rule_splits()
            if self.meets_rule_size_constraints(pattern, split)
            and self.is_frequent(self.count_by_class(pattern, split), self.thresholds)
        )
        return sorted(
            rule
            for rule in rules
            if is_within(rule.confidence, to_fraction(self.get("min_confidence")), None)
            and is_within(rule.lift, to_fraction(self.get("min_lift")), None)
            and is_within(rule.pmml_lift, to_fraction(self.get("min_pmml_lift")), None)
        )

    def compute_bonferroni_weight(self, pattern):
        """Return the fraction of the family-wise error rate allotted to one class rule of `pattern`."""
        rows = Counter(item for event in self.events for item in event)
        rows = {item: min(n, self.n_groups) for item, n in rows.items()}
        shares = [Fraction(rows[item], sum(rows.values())) for item in list_items(pattern)]
        k = len(shares)
        n_extension_types = 1 + any(len(event) > 1 for event in self.events)
        return prod(shares) / (k * (k + 1) * n_extension_types ** (k - 1) * len(self.class_sizes))

    @cached_property
    def class_rules(self):
        """The rows of `model.class_rules`, ordered by sequence text and class."""
        rows = []
        for pattern in self.output_patterns:
            total = self.count_pattern(pattern)
            for label, count in self.count_by_class(pattern, None).items():
                if count >= self.thresholds[label]:
                    size = self.class_sizes[label]
                    confidence = Fraction(count, total)
                    lift = confidence / Fraction(size, self.n_groups)
                    p_value = compute_fisher_p_value(count, total, size, self.n_groups)
                    measures = Fraction(count, size), confidence, lift, p_value
                    measures += (
                        min(p_value / self.compute_bonferroni_weight(pattern), 1),
                        *compute_odds_ratio(count, total, size, self.n_groups),
                    )
                    rows.append(ClassRule(format_pattern(pattern), label, count, *measures))
        return sorted(rows)
