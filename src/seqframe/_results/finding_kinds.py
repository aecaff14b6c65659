"""The kinds of finding of `discover` without classes."""

import math
from collections.abc import Mapping
from typing import Any, Literal

type FindingKind = Literal["ordered", "basket", "repeat", "affinity"]

FINDING_KINDS: tuple[FindingKind, ...] = ("ordered", "basket", "repeat", "affinity")

# Keys of `PatternRows.statistics` and of `ModelContext.discovery`. They are stored in PMML files.
KIND_KEY = "_kind"  # the index in FINDING_KINDS
ORDER_TESTS_KEY = "order_tests"  # the Bonferroni factor of `p_order`
AFFINITIES_KEY = "omitted_affinities"


def classify_finding(length: int, p_order: float, alpha: float) -> FindingKind:
    """Return the kind of a significant pattern of `length` events, whose `p_order` is NaN if untested."""
    if length == 1:
        return "basket"
    if math.isnan(p_order):
        return "repeat"
    return "ordered" if p_order <= alpha else "affinity"


def describe_omitted_affinities(discovery: Mapping[str, Any]) -> str:
    """Return how many affinities the search with the settings `discovery` left out, or "" if none."""
    if not (count := discovery.get(AFFINITIES_KEY)):
        return ""
    return (
        f"{count:,} {'affinity' if count == 1 else 'affinities'} among the strongest candidates "
        "(items that go together in either order); kind='affinity' lists them"
    )
