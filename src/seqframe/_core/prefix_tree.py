"""A set of patterns as a prefix tree. Each node extends its parent by one extension type and one item."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from seqframe import limits
from seqframe._jit import (
    allocate_array,
    allocate_like,
    as_kernel_array,
    as_pointer,
    counting_argsort,
    jit_kernel,
    limit_threads_if_small,
    parallel_map,
    run_concurrently,
    split_range,
    take_elements,
)

# Extension types. PMML files and pickles store these values.
I_STEP = 0  # the item is added to the last itemset
S_STEP = 1  # the item starts a new itemset, subject to the gaps; the first item of a pattern always does
LEAD_STEP = 2  # the item starts the consequent of a rule, subject to the leads
ADJACENT_FLAG = 4  # added to S_STEP or LEAD_STEP: no event may be skipped, regardless of `max_skip`
N_EXTENSION_TYPES = 8

NODES_PER_THREAD = 30_000


class PrefixTree(NamedTuple):
    """Patterns in preorder, with siblings sorted by extension type and item. Node 0 is the empty pattern.

    The numbering is canonical: it depends only on the set of patterns.
    """

    parent: np.ndarray  # int32; 0 for node 0
    extension_type: np.ndarray  # int8
    item: np.ndarray  # int32
    n_items: np.ndarray  # int32: the depth of the node
    length: np.ndarray  # int32: the number of itemsets

    @property
    def n_nodes(self) -> int:
        return len(self.parent)


class PatternTree(NamedTuple):
    """A prefix tree with the support count of each node in each class, or -1 where it is unknown."""

    tree: PrefixTree
    counts: np.ndarray  # int32, shape (n_nodes, n_classes)

    @property
    def total_counts(self) -> np.ndarray:
        """The count of each node, summed over the classes."""
        return self.counts[:, 0] if self.counts.shape[1] == 1 else self.counts.sum(axis=1, dtype=np.int32)


def build_preorder_tree(
    parent: np.ndarray, extension_type: np.ndarray, item: np.ndarray
) -> tuple[PrefixTree, np.ndarray]:
    """Sort distinct nodes, listed with parents before their children, into a `PrefixTree`.

    Returns the tree, and the index in it of each input node.
    """
    n_nodes = len(parent)
    n_items, length, subtree_sizes, cursors, preorder = (allocate_array(n_nodes, np.int32) for _ in range(5))
    unsorted = PrefixTree(
        as_kernel_array(parent, np.int32),
        as_kernel_array(extension_type, np.int8),
        as_kernel_array(item, np.int32),
        n_items,
        length,
    )
    with limit_threads_if_small(NODES_PER_THREAD, n_nodes):
        chunks, _ = run_concurrently(
            lambda: _sort_siblings(unsorted), lambda: _compute_node_sizes(unsorted, subtree_sizes, cursors)
        )
        parallel_map(
            lambda nodes: _assign_relative_indices(unsorted.parent, nodes, subtree_sizes, cursors, preorder),
            chunks,
        )
    _add_parent_indices(unsorted.parent, preorder)
    # The memory of `subtree_sizes` and `cursors` is reused for the parents and the items.
    tree = PrefixTree(
        subtree_sizes,
        allocate_like(unsorted.extension_type),
        cursors,
        allocate_like(n_items),
        allocate_like(length),
    )
    parallel_map(
        lambda chunk: _scatter_nodes(unsorted, preorder, tree, *chunk), split_range(n_nodes, NODES_PER_THREAD)
    )
    tree.parent[0] = tree.extension_type[0] = tree.item[0] = 0
    return tree, preorder


def _sort_siblings(tree: PrefixTree) -> list[np.ndarray]:
    """Return the nodes in chunks, each with all children of a block of parents, sorted by their extensions.

    The blocks are small, so that the data for one chunk stays in the CPU cache.
    """
    n_codes = int(tree.item.max()) + 1
    n_types = int(tree.extension_type.max()) + 1
    n_extensions = n_types * n_codes
    block_bits = max(8 * n_extensions, NODES_PER_THREAD).bit_length()
    keys = allocate_array(tree.n_nodes, np.int32 if n_extensions < 2**31 else np.int64)
    np.right_shift(tree.parent, min(block_bits, 31), out=keys)
    for radix, digit in (n_types, tree.extension_type), (n_codes, tree.item):
        keys *= radix
        keys += digit
    order = counting_argsort(keys)
    block_keys = range(n_extensions, n_extensions * (1 + (tree.n_nodes >> block_bits)), n_extensions)
    return np.split(order, [bisect_left(order, key, key=keys.__getitem__) for key in block_keys])


@jit_kernel
def _compute_node_sizes(tree_arrays: PrefixTree, subtree_sizes: np.ndarray, cursors: np.ndarray) -> None:
    """Fill `n_items` and `length` of the tree and `subtree_sizes` for each node, and set `cursors` to 1."""
    tree = as_pointer(tree_arrays)
    sizes = as_pointer(subtree_sizes)
    tree.n_items[0] = tree.length[0] = 0
    sizes[0] = cursors[0] = 1
    for node in range(1, len(subtree_sizes)):
        parent = tree.parent[node]
        tree.n_items[node] = tree.n_items[parent] + 1
        tree.length[node] = tree.length[parent] + (tree.extension_type[node] != I_STEP)
        sizes[node] = cursors[node] = 1
    for node in range(len(subtree_sizes) - 1, 0, -1):
        sizes[tree.parent[node]] += sizes[node]


@jit_kernel
def _assign_relative_indices(
    parents: np.ndarray, nodes: np.ndarray, sizes: np.ndarray, cursor_array: np.ndarray, preorder: np.ndarray
) -> None:
    """Store in `preorder` the preorder index of each of the sorted `nodes`, relative to its parent's.

    `sizes` has the subtree sizes, and `cursor_array` has the next free relative index under each parent.
    """
    cursors = as_pointer(cursor_array)
    for node in nodes:
        if node:
            parent = as_pointer(parents)[node]
            cursor = cursors[parent]
            cursors[parent] = cursor + as_pointer(sizes)[node]
            as_pointer(preorder)[node] = cursor


@jit_kernel
def _add_parent_indices(parents: np.ndarray, preorder_array: np.ndarray) -> None:
    """Convert preorder indices that are relative to each node's parent into absolute ones, in place."""
    preorder = as_pointer(preorder_array)
    preorder[0] = 0
    for node in range(1, len(parents)):
        preorder[node] += preorder[as_pointer(parents)[node]]


@jit_kernel
def _scatter_nodes(
    source_arrays: PrefixTree, preorder_array: np.ndarray, target_arrays: PrefixTree, start: int, stop: int
) -> None:
    """Copy the source nodes `start` to `stop - 1` to their preorder indices in the target tree."""
    source = as_pointer(source_arrays)
    preorder = as_pointer(preorder_array)
    target = as_pointer(target_arrays)
    for node in range(start, stop):
        index = preorder[node]
        target.parent[index] = preorder[source.parent[node]]
        target.extension_type[index] = source.extension_type[node]
        target.item[index] = source.item[node]
        target.n_items[index] = source.n_items[node]
        target.length[index] = source.length[node]


def permute_nodes(values: np.ndarray, preorder: np.ndarray) -> np.ndarray:
    """Return per-node `values` moved to the indices `preorder` that `build_preorder_tree` assigned."""
    permuted = np.empty_like(values)
    permuted[preorder] = values
    return permuted


def extract_subtree(tree: PrefixTree, nodes: np.ndarray) -> tuple[PrefixTree, np.ndarray]:
    """Return the tree of `nodes` and their prefixes, and each old node's index in it, or -1 if dropped."""
    kept = find_prefix_closure(tree, nodes)
    node_map = allocate_array(tree.n_nodes, np.int32)
    node_map.fill(-1)
    node_map[kept] = np.arange(len(kept), dtype=np.int32)
    with limit_threads_if_small(NODES_PER_THREAD, len(kept)):
        parent, *other_columns = parallel_map(lambda column: take_elements(column, kept), tree)
    return PrefixTree(node_map.take(parent), *other_columns), node_map


def find_prefix_closure(tree: PrefixTree, nodes: np.ndarray) -> np.ndarray:
    """Return the sorted indices of the root, of `nodes` (indices or a mask) and of all their ancestors."""
    is_selected = np.zeros(tree.n_nodes, bool)
    is_selected[0] = is_selected[nodes] = True
    _mark_ancestors(tree.parent, is_selected)
    return np.flatnonzero(is_selected)


@jit_kernel
def _mark_ancestors(parents: np.ndarray, is_selected: np.ndarray) -> None:
    """Set `is_selected` for every ancestor of a node for which it is set."""
    for node in range(len(parents) - 1, 0, -1):
        is_selected[parents[node]] |= is_selected[node]


def check_total_items(n_items: int) -> None:
    """Raise `LimitError` if `n_items`, the items of all patterns in one operation, exceeds `limits.STEPS`."""
    limits.check_limit(
        "STEPS",
        n_items,
        "The number of items in all sequences",
        "Increase min_count or min_support, or set max_items or top.",
    )
