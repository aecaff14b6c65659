"""Resolve the user's options, given as values and fractions, into item codes and counts for the search."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np

from seqframe._core import UNBOUNDED, PartitionedDatabase, PatternConstraints, TimeBounds
from seqframe._encoding import Codebook, format_value
from seqframe._mining import MAX_REQUIRED_ITEMS, SearchPlan, drop_inactive_bounds
from seqframe._options import Options, Role, get_argument_names, to_item_tuple
from seqframe._results import find_excluded_codes, resolve_super_items


def resolve_min_counts(options: Options, codebook: Codebook, class_sizes: tuple[int, ...]) -> np.ndarray:
    """Return the minimum count of each class under `min_count` or `min_support`; 1 if neither is set."""
    values = list_class_thresholds(options, codebook, len(class_sizes))
    if options.min_support is not None:
        values = [
            ceil(Fraction(repr(support)) * size) for support, size in zip(values, class_sizes, strict=True)
        ]
    return np.array([min(max(value, 1), UNBOUNDED) for value in values], np.int32)


def list_class_thresholds(options: Options, codebook: Codebook, n_classes: int) -> list[Any]:
    """Return the `min_support` of each class if that is set, or else its `min_count`, or else 1."""
    name = "min_count" if options.min_support is None else "min_support"
    threshold = getattr(options, name) if options.has_threshold else 1
    if not isinstance(threshold, Mapping) or codebook.classes is None:
        return [threshold] * n_classes
    classes = codebook.classes.tolist()
    by_text = {format_value(key): value for key, value in threshold.items()}  # command-line keys are text
    values = [
        threshold.get(label, by_text.get(format_value(label), by_text.get(str(label)))) for label in classes
    ]
    if missing := [label for label, value in zip(classes, values, strict=True) if value is None]:
        raise ValueError(f"{name} has no value for the class {missing[0]!r}. The classes are {classes}.")
    return values


def resolve_constraints(codebook: Codebook, options: Options) -> PatternConstraints:
    """Return the size and item constraints in `options`, with items as their codes in `codebook`."""
    items = codebook.items
    fields: dict[str, Any] = {
        name: min(value, UNBOUNDED)
        for name in get_argument_names(Role.SIZE)
        if (value := getattr(options, name)) is not None
    }
    for name in ("contains", "contains_all", "starts_with", "ends_with"):
        if requested := getattr(options, name):
            fields[name] = items.require_codes(name, requested)
    if requested := options.contains_all:
        fields["contains_all"] = np.unique(items.find_codes(requested))
        if len(fields["contains_all"]) > MAX_REQUIRED_ITEMS:
            raise ValueError(
                f"contains_all takes at most {MAX_REQUIRED_ITEMS} items, got {len(fields['contains_all']):,}."
            )
    if excluded := to_item_tuple(options.exclude or ()):
        fields["exclude"] = find_excluded_codes(excluded, items)
    # A super-item that is a set of items may not be in the same itemset as one of its members.
    pairs = [
        np.column_stack([np.full_like(members, code), members])
        for code, members in resolve_super_items(codebook, options)
        if isinstance(members, np.ndarray)
    ]
    if pairs:
        fields["excluded_pairs"] = np.concatenate(pairs)
    return PatternConstraints(**fields)


def build_search_plan(
    database: PartitionedDatabase,
    codebook: Codebook,
    options: Options,
    bounds: TimeBounds,
    min_counts: np.ndarray,
) -> SearchPlan:
    """Return the plan for mining `database` under `options`, the encoded `bounds` and `min_counts`."""
    return SearchPlan(
        min_counts,
        drop_inactive_bounds(database, bounds) if options.only or options.prune_pure else bounds,
        prune_pure=options.prune_pure,
        only=options.only,
        max_sequences=options.max_sequences,
        progress=options.progress,
        **vars(resolve_constraints(codebook, options)),
    )
