"""Patterns as flat arrays of items, and their conversion to and from prefix trees."""

from typing import NamedTuple

import numpy as np

from seqframe._core.child_index import ChildIndex, build_child_index, find_or_add_child
from seqframe._core.prefix_tree import PrefixTree, check_total_items
from seqframe._jit import as_kernel_array, as_pointer, call_in_chunks, jit_kernel, sizes_to_offsets


class FlatPatterns(NamedTuple):
    """Patterns in CSR layout: pattern k is the extensions `offsets[k]` to `offsets[k + 1] - 1`."""

    offsets: np.ndarray  # int64
    extension_type: np.ndarray  # int8
    item: np.ndarray  # int32


def flatten_patterns(tree: PrefixTree, nodes: np.ndarray) -> FlatPatterns:
    """Return the patterns at `nodes` of `tree`, in that order, as flat arrays."""
    nodes = as_kernel_array(nodes, np.int32)
    offsets = sizes_to_offsets(tree.n_items[nodes])
    check_total_items(int(offsets[-1]))
    patterns = FlatPatterns(offsets, np.empty(offsets[-1], np.int8), np.empty(offsets[-1], np.int32))
    call_in_chunks(_write_paths, 0, len(nodes), tree, nodes, patterns)
    return patterns


def build_tree(patterns: FlatPatterns) -> tuple[PrefixTree, np.ndarray]:
    """Return the prefix tree of `patterns`, which may contain duplicates, and the node of each pattern."""
    patterns = FlatPatterns(*map(as_kernel_array, patterns, (np.int64, np.int8, np.int32), strict=True))
    index = build_child_index(None, len(patterns.item))
    nodes = np.empty(len(patterns.offsets) - 1, np.int32)
    call_in_chunks(_insert_patterns, 0, len(nodes), index, patterns, nodes)
    tree, preorder = index.to_tree()
    return tree, preorder[nodes]


def concatenate_patterns(
    tree: PrefixTree, prefixes: np.ndarray, extension_types: np.ndarray, suffixes: np.ndarray
) -> tuple[PrefixTree, np.ndarray]:
    """Append the pattern at node `suffixes[k]` to the one at `prefixes[k]`, by `extension_types[k]`.

    Returns the tree of the resulting patterns, and the node of each.
    """
    halves = flatten_patterns(tree, np.column_stack([prefixes, suffixes]).ravel())
    halves.extension_type[halves.offsets[1::2]] = extension_types
    return build_tree(halves._replace(offsets=halves.offsets[::2]))


@jit_kernel
def _write_paths(
    tree_arrays: PrefixTree, nodes: np.ndarray, output: FlatPatterns, start: int, stop: int
) -> None:
    """Write the path from the root to `nodes[k]` as pattern k of `output`, for k in `range(start, stop)`."""
    tree = as_pointer(tree_arrays)
    patterns = as_pointer(output)
    for k in range(start, stop):
        node = nodes[k]
        for position in range(patterns.offsets[k + 1] - 1, patterns.offsets[k] - 1, -1):
            patterns.extension_type[position] = tree.extension_type[node]
            patterns.item[position] = tree.item[node]
            node = tree.parent[node]


@jit_kernel
def _insert_patterns(
    index: ChildIndex, source: FlatPatterns, nodes: np.ndarray, start: int, stop: int
) -> None:
    """Add the patterns `start` to `stop - 1` of `source` to `index`, and store their nodes in `nodes`."""
    patterns = as_pointer(source)
    for k in range(start, stop):
        node = 0
        for position in range(patterns.offsets[k], patterns.offsets[k + 1]):
            node = find_or_add_child(
                as_pointer(index), node, patterns.extension_type[position], patterns.item[position]
            )
        nodes[k] = node
