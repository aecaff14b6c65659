"""Subsequence relations within a pattern tree, which decide closed, maximal and pure patterns.

Every subsequence results from deleting one item at a time. A node without item i is a child of its parent
without item i, so a preorder traversal needs only the one-item deletions of the current node's ancestors.
"""

from collections.abc import Callable
from math import comb
from typing import Any, NamedTuple

import numpy as np

from seqframe._core.prefix_tree import (
    I_STEP,
    S_STEP,
    PatternTree,
    PrefixTree,
    check_total_items,
    find_prefix_closure,
)
from seqframe._jit import (
    allocate_array,
    as_kernel_array,
    as_pointer,
    compute_bucket_layout,
    copy_array,
    copy_elements,
    int64,
    jit_inline,
    jit_kernel,
    offset_pointer,
    parallel_map,
    sizes_to_offsets,
    split_range,
)

MISSING = -1  # the subsequence is not in the tree
INVALID_DELETION = -2  # the deletion would remove an inner itemset, and subsequences must be contiguous


class SubsequenceTable(NamedTuple):
    """Node n without its item i is `node[offsets[n] + i]`, which may be MISSING or INVALID_DELETION."""

    offsets: np.ndarray
    node: np.ndarray


class _AdjacencyLists(NamedTuple):
    """The children of each node of `tree` in CSR layout, sorted by their packed extension."""

    tree: PrefixTree
    offsets: np.ndarray
    children: np.ndarray
    extensions: np.ndarray  # per child; see `_pack_extension`
    contiguous: bool  # a deletion may not remove an itemset between two others


def find_subsequences(tree: PrefixTree, contiguous: bool) -> SubsequenceTable:
    """Return the one-item deletions of each node. If `contiguous`, none may remove an inner itemset."""
    offsets = sizes_to_offsets(tree.n_items)
    check_total_items(int(offsets[-1]))
    table = SubsequenceTable(offsets, np.empty(offsets[-1], np.int32))
    all_nodes = np.arange(tree.n_nodes, dtype=np.int32)
    _traverse_in_chunks(_store_deletions, _build_adjacency_lists(tree, contiguous), all_nodes, table)
    return table


def has_pure_subsequence(pattern_tree: PatternTree, contiguous: bool) -> np.ndarray:
    """Return for each node whether a proper subsequence of it is pure: it occurs in exactly one class.

    `pattern_tree` must lack only extensions of pure patterns, so that a missing subsequence counts as pure.
    """
    table = find_subsequences(pattern_tree.tree, contiguous)
    # The two extra elements are those at the indices INVALID_DELETION and MISSING.
    is_pure = np.concatenate([np.count_nonzero(pattern_tree.counts, axis=1) == 1, [False, True]])
    is_pure[0] = False
    return np.concatenate([[False], np.logical_or.reduceat(is_pure[table.node], table.offsets[1:-1])])


def has_output_supersequence(
    pattern_tree: PatternTree, contiguous: bool, is_output: np.ndarray, same_count: bool
) -> np.ndarray:
    """Return for each node whether it is a proper subsequence of a node that `is_output` marks.

    With `same_count`, the two must also have the same total count.
    """
    lists = _build_adjacency_lists(pattern_tree.tree, contiguous)
    counts = as_kernel_array(pattern_tree.total_counts * np.int32(same_count), np.int32)
    is_covered = np.zeros(len(is_output), bool)
    frontier = is_visited = is_output
    while frontier.any():
        nodes = find_prefix_closure(pattern_tree.tree, frontier).astype(np.int32)
        _traverse_in_chunks(_mark_deletions, lists, nodes, counts, frontier, is_covered)
        if not contiguous:
            break  # some order of the deletions passes through output patterns only, so one round suffices
        frontier = is_covered & ~is_visited
        is_visited = is_visited | is_covered
    return is_covered


def _build_adjacency_lists(tree: PrefixTree, contiguous: bool) -> _AdjacencyLists:
    """Return the sorted children of each node of `tree`."""
    offsets = compute_bucket_layout(tree.parent[1:], tree.n_nodes).key_offsets
    children, extensions = (allocate_array(tree.n_nodes - 1, dtype) for dtype in (np.int32, np.int64))
    lists = _AdjacencyLists(tree, offsets, children, extensions, contiguous)
    _fill_adjacency_lists(lists, copy_array(offsets))
    return lists


def _traverse_in_chunks(
    kernel: Callable[..., None], lists: _AdjacencyLists, nodes: np.ndarray, *args: Any
) -> None:
    """Call `kernel(lists, chunk, stack, *args)` on chunks of `nodes` in parallel.

    `nodes` must be sorted, start with the root and include all their ancestors. Each chunk is preceded by the
    ancestors of its first node. `stack` is scratch memory for `_compute_deletions`.
    """
    stack_size = comb(int(lists.tree.n_items.max()) + 1, 2)
    check_total_items(stack_size)

    def traverse_chunk(chunk: tuple[int, int]) -> None:
        """Call the kernel on `nodes[1:][slice(*chunk)]`, after the first one's ancestors below the root."""
        path = [nodes[1 + chunk[0]]]
        while path[-1]:
            path.append(lists.tree.parent[path[-1]])
        chunk_nodes = np.concatenate([np.array(path[-2:0:-1], np.int32), nodes[1:][slice(*chunk)]])
        kernel(lists, chunk_nodes, np.empty(stack_size, np.int32), *args)

    if stack_size:
        parallel_map(traverse_chunk, split_range(len(nodes) - 1, 20_000, 2**18))


@jit_inline
def _pack_extension(extension_type: int, item: int) -> int:
    """Return one integer that sorts by `extension_type` and then by `item`."""
    return extension_type << 32 | item


@jit_kernel
def _fill_adjacency_lists(output: _AdjacencyLists, cursor_array: np.ndarray) -> None:
    """Append each node to the children of its parent. The cursors must start as a copy of the offsets."""
    lists = as_pointer(output)
    cursors = as_pointer(cursor_array)
    for node in range(1, len(output.tree.parent)):
        parent = lists.tree.parent[node]
        position = cursors[parent]
        lists.children[position] = node
        lists.extensions[position] = _pack_extension(lists.tree.extension_type[node], lists.tree.item[node])
        cursors[parent] = position + 1


@jit_inline
def _bisect_children(lists: _AdjacencyLists, node: int, extension_type: int, item: int) -> int:
    """Return the child of `node` with this `extension_type` and `item`, or MISSING."""
    position = lists.offsets[node]
    size = lists.offsets[node + 1] - lists.offsets[node]
    extension = _pack_extension(extension_type, item)
    while size > 1:
        half = size >> 1
        position += half * (lists.extensions[position + half] <= extension)
        size -= half
    return int64(lists.children[position]) if size and lists.extensions[position] == extension else MISSING


@jit_inline
def _compute_deletions(lists: _AdjacencyLists, node: int, stack: np.ndarray) -> np.ndarray:
    """Return a pointer into `stack` whose element i is `node` without its item i.

    `stack` is a triangular array with a row for each depth, and must hold the rows of the node's ancestors.
    """
    tree = lists.tree
    parent = tree.parent[node]
    last = tree.n_items[node] - 1
    parent_deletions = offset_pointer(stack, last * (last - 1) // 2)
    deletions = offset_pointer(parent_deletions, last)
    for deleted in range(last):
        prefix = int64(parent_deletions[deleted])
        extension_type = int64(tree.extension_type[node])
        if deleted == last - 1 and tree.extension_type[parent] != I_STEP:  # that item started an itemset
            if lists.contiguous and extension_type != I_STEP and prefix != 0:
                prefix = INVALID_DELETION
            extension_type = S_STEP
        deletions[deleted] = (
            _bisect_children(lists, prefix, extension_type, tree.item[node]) if prefix >= 0 else prefix
        )
    deletions[last] = parent
    return deletions


@jit_kernel
def _store_deletions(
    lists: _AdjacencyLists, nodes: np.ndarray, stack: np.ndarray, table: SubsequenceTable
) -> None:
    """Write the one-item deletions of each of `nodes` into `table`."""
    for node in nodes:
        deletions = _compute_deletions(as_pointer(lists), node, as_pointer(stack))
        target = offset_pointer(as_pointer(table.node), table.offsets[node])
        copy_elements(target, deletions, lists.tree.n_items[node])


@jit_kernel
def _mark_deletions(
    list_arrays: _AdjacencyLists,
    nodes: np.ndarray,
    stack: np.ndarray,
    count_array: np.ndarray,
    frontier: np.ndarray,
    is_covered: np.ndarray,
) -> None:
    """Set `is_covered` for each one-item deletion of a `frontier` node that has the same count as it."""
    lists = as_pointer(list_arrays)
    counts = as_pointer(count_array)
    for node in nodes:
        deletions = _compute_deletions(lists, node, as_pointer(stack))
        for k in range(lists.tree.n_items[node] * frontier[node]):
            if deletions[k] > 0 and counts[deletions[k]] == counts[node]:
                is_covered[deletions[k]] = True
