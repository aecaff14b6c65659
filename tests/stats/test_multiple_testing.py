"""The Bonferroni weights of all possible patterns sum to at most 1."""

from itertools import product

import numpy as np

from seqframe._core.dataset_statistics import DatasetStatistics
from seqframe._core.flat_patterns import FlatPatterns, build_tree
from seqframe._core.pattern_tuples import InsertionPoint, insert_item
from seqframe._core.prefix_tree import ADJACENT_FLAG, I_STEP, S_STEP
from seqframe._stats.multiple_testing import compute_extension_penalties, compute_log_weights
from tests import naive
from tests.support.planted_tables import generate_planted_table
from tests.support.tables import COLUMNS


def test_node_weights_of_each_size_sum_to_its_fraction():
    extensions = list(product([I_STEP, S_STEP, S_STEP + ADJACENT_FLAG], range(3)))
    paths = [
        [(S_STEP, first), *suffix]
        for k in range(4)
        for first in range(3)
        for suffix in product(extensions, repeat=k)
    ]
    extension_type, item = np.concatenate(paths).T
    tree, nodes = build_tree(FlatPatterns(np.cumsum([0, *map(len, paths)]), extension_type, item))
    weights = np.exp(
        compute_log_weights(tree, np.array([0.7, 0.2, 0.1]), DatasetStatistics(9, max_width=2))[nodes]
    )
    np.testing.assert_allclose(np.bincount(tree.n_items[nodes], weights)[1:], [1 / 2, 1 / 6, 1 / 12, 1 / 20])


def test_extension_weights_sum_to_at_most_one():
    frame, _ = generate_planted_table(3, n_groups=60, n_items=3, width=2, n_patterns=0)
    model = frame.seq.mine(**COLUMNS, min_count=1, max_items=5, max_skip=1)
    rows = frame.drop_duplicates()
    surprisal = -np.log(rows["item"].value_counts(normalize=True).sort_index().to_numpy())
    base_counts = {(): 60} | {
        tuple(tuple(map(int, itemset)) for itemset in naive.parse_pattern(text)): count
        for text, count in zip(model.sequences["sequence"], model.sequences["count"], strict=True)
    }
    tests = [
        (insert_item(base, slot, item), item, count / len(rows))
        for (base, count), item in product(base_counts.items(), range(3))
        for slot in [
            InsertionPoint(len(base), False),
            *[InsertionPoint(len(base) - 1, True)] * bool(base and item > base[-1][-1]),
        ]
    ]
    patterns, items, groups_per_row = zip(*tests, strict=True)
    penalties = compute_extension_penalties(patterns, np.array(items), surprisal, np.array(groups_per_row), 6)
    assert 0.5 < np.exp(-penalties).sum() <= 1
