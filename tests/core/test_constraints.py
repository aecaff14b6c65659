"""`PatternConstraints`, as the search applies them, against the reference implementation."""

import random

import numpy as np
import pytest

from seqframe._core.constraints import PatternConstraints
from seqframe._core.database import SequenceDatabase
from seqframe._core.pattern_tuples import tree_to_patterns
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.searcher import LocalSearcher
from tests import naive

ITEMSETS = ((0, 1), (2,), (0, 2, 3), (1,))
SIZE_CONSTRAINTS = ("min_length", "max_length", "max_width", "min_items", "max_items")
ITEM_CONSTRAINTS = ("contains", "contains_all", "starts_with", "ends_with", "exclude")


def meets_constraints(pattern, constraints):
    items = naive.list_items(pattern)
    any_of = {"contains": items, "starts_with": pattern[0], "ends_with": pattern[-1]}
    return (
        constraints.min_length <= len(pattern) <= constraints.max_length
        and constraints.min_items <= len(items) <= constraints.max_items
        and max(map(len, pattern)) <= constraints.max_width
        and set(constraints.contains_all) <= set(items)
        and set(constraints.exclude).isdisjoint(items)
        and not any(set(pair) <= set(itemset) for pair in constraints.excluded_pairs for itemset in pattern)
        and all(
            not len(codes := getattr(constraints, name)) or set(codes) & set(candidates)
            for name, candidates in any_of.items()
        )
    )


@pytest.mark.parametrize("seed", range(40))
def test_a_search_outputs_exactly_the_patterns_that_meet_the_constraints(seed):
    rng = random.Random(seed)
    fields = {name: rng.randint(1, 4) for name in rng.sample(SIZE_CONSTRAINTS, seed % 3)}
    fields |= {name: np.array(rng.sample(range(4), 2)) for name in rng.sample(ITEM_CONSTRAINTS, seed % 4)}
    if seed % 5 == 1:
        fields["excluded_pairs"] = np.array([[2, 0]], np.int32)
    constraints = PatternConstraints(**fields)
    database = SequenceDatabase(
        np.array([0, len(ITEMSETS)], np.int32),
        np.cumsum([0, *map(len, ITEMSETS)], dtype=np.int32),
        np.array(naive.list_items(ITEMSETS), np.int32),
        np.arange(len(ITEMSETS)),
        np.zeros(1, np.int32),
        4,
        1,
    )

    result = LocalSearcher(database).mine_patterns(SearchPlan(np.ones(1, np.int32), **vars(constraints)))

    actual = tree_to_patterns(result.pattern_tree.tree, np.flatnonzero(result.is_output))
    candidates = {ITEMSETS, *naive.list_subsequences(ITEMSETS, False)}
    assert set(actual) == {pattern for pattern in candidates if meets_constraints(pattern, constraints)}
    assert all(len(naive.list_items(pattern)) >= constraints.min_output_items for pattern in actual)
