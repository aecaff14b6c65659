"""Building and merging prefix trees, against sorted lists of tuples."""

import numpy as np
import pytest

from seqframe._core.child_index import merge_trees
from seqframe._core.flat_patterns import FlatPatterns, build_tree
from seqframe._core.prefix_tree import ADJACENT_FLAG, I_STEP, S_STEP


def draw_tree(rng):
    """Return the tree of some random patterns."""
    offsets = np.cumsum([0, *rng.integers(1, 6, rng.integers(20))])
    extension_types = rng.choice([I_STEP, S_STEP, S_STEP | ADJACENT_FLAG], offsets[-1])
    extension_types[offsets[:-1]] = S_STEP
    return build_tree(FlatPatterns(offsets, extension_types, rng.integers(3, size=offsets[-1])))[0]


def list_patterns(tree):
    """Return the pattern of each node as a tuple of (extension type, item) pairs."""
    patterns = [()]
    for node in range(1, tree.n_nodes):
        patterns.append((*patterns[tree.parent[node]], (tree.extension_type[node], tree.item[node])))
    return patterns


@pytest.mark.parametrize("seed", range(30))
def test_merge_trees_returns_the_sorted_union_of_the_selected_patterns(seed):
    rng = np.random.default_rng(seed)
    trees = [draw_tree(rng) for _ in range(1 + seed % 4)]
    selections = [(tree, rng.integers(tree.n_nodes, size=rng.integers(12))) for tree in trees]
    selected = [[list_patterns(tree)[node] for node in nodes] for tree, nodes in selections]
    prefixes = {
        pattern[: k + 1] for patterns in selected for pattern in patterns for k in range(len(pattern))
    }

    merged, merged_nodes = merge_trees(selections)

    actual = list_patterns(merged)
    assert actual == sorted({(), *prefixes})
    assert [[actual[node] for node in nodes] for nodes in merged_nodes] == selected
    assert merged.n_items.tolist() == [len(pattern) for pattern in actual]
    assert merged.length.tolist() == [sum(kind != I_STEP for kind, _ in pattern) for pattern in actual]
