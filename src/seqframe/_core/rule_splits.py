"""Splitting patterns between two itemsets into the antecedent and the consequent of a rule."""

from typing import NamedTuple

import numpy as np

from seqframe import limits
from seqframe._core.child_index import ChildIndex, build_child_index, find_or_add_child
from seqframe._core.prefix_tree import (
    I_STEP,
    LEAD_STEP,
    S_STEP,
    PatternTree,
    PrefixTree,
    check_total_items,
    permute_nodes,
)
from seqframe._jit import (
    CHUNK_SIZE,
    as_kernel_array,
    as_pointer,
    jit_kernel,
    parallel_map,
    sizes_to_offsets,
    split_range,
)


class RuleSplits(NamedTuple):
    """The nodes of each split, ordered by pattern and then by increasing length of the antecedent."""

    pattern: np.ndarray
    antecedent: np.ndarray
    consequent: np.ndarray


def split_into_rules(
    pattern_tree: PatternTree, nodes: np.ndarray, at_lead: bool = False
) -> tuple[PatternTree, RuleSplits]:
    """Split the patterns at `nodes` at every itemset boundary, or with `at_lead` only at their LEAD_STEP.

    Returns `pattern_tree` with the missing consequents added, whose counts are -1, and the splits in it.
    """
    n_splits = np.ones(len(nodes), np.int32) if at_lead else pattern_tree.tree.length[nodes] - 1
    offsets = sizes_to_offsets(n_splits)
    limits.check_limit(
        "FRAME_ROWS",
        int(offsets[-1]),
        "The candidate rules",
        "Increase min_count or min_support, or set max_length, top or only='closed'.",
    )
    pattern_tree, nodes, suffixes = _add_suffixes(pattern_tree, as_kernel_array(nodes, np.int32))
    tree = pattern_tree.tree
    prefixes = np.zeros(tree.n_nodes, np.int32)
    ends_in_lead = np.zeros(tree.n_nodes, bool)
    _link_prefixes(tree, prefixes, ends_in_lead)
    splits = RuleSplits(np.repeat(nodes, n_splits), *(np.empty(offsets[-1], np.int32) for _ in range(2)))
    parallel_map(
        lambda chunk: _write_splits(
            tree, prefixes, suffixes, ends_in_lead, at_lead, nodes, offsets, splits, *chunk
        ),
        split_range(len(nodes), 20_000, 2**20),
    )
    return pattern_tree, splits


def _add_suffixes(pattern_tree: PatternTree, nodes: np.ndarray) -> tuple[PatternTree, np.ndarray, np.ndarray]:
    """Add every suffix of every pattern to `pattern_tree`, with counts of -1.

    Returns the new tree, the indices of `nodes` in it, and for each node the node without its first itemset.
    """
    n_nodes = pattern_tree.tree.n_nodes
    index = build_child_index(pattern_tree.tree, n_nodes // 8 + 16)
    suffixes = np.zeros(len(index.parent), np.int32)
    n_linked = 1
    while n_linked < index.n_nodes:
        if index.n_nodes == len(suffixes):
            check_total_items(2 * index.n_nodes)
            index = build_child_index(index, index.n_nodes)
            suffixes = np.concatenate([suffixes, np.zeros_like(suffixes)])
        n_linked = _link_suffixes(index, suffixes, n_linked, n_linked + CHUNK_SIZE)
    if n_linked == n_nodes:
        return pattern_tree, nodes, suffixes
    tree, preorder = index.to_tree()
    counts = np.full((tree.n_nodes, pattern_tree.counts.shape[1]), -1, np.int32)
    counts[preorder[:n_nodes]] = pattern_tree.counts
    return PatternTree(tree, counts), preorder[nodes], permute_nodes(preorder[suffixes[:n_linked]], preorder)


@jit_kernel
def _link_suffixes(index_arrays: ChildIndex, suffix_array: np.ndarray, node: int, stop: int) -> int:
    """For each node from `node` on, store the node without its first itemset, adding that to the index.

    Returns the first node that was not processed: `stop`, or an earlier one at the end or a full index.
    """
    index = as_pointer(index_arrays)
    suffixes = as_pointer(suffix_array)
    while node < min(stop, index.node_count[0]) and index.node_count[0] < len(suffix_array):
        parent = index.parent[node]
        extension_type = index.extension_type[node]
        if suffixes[parent]:
            suffixes[node] = find_or_add_child(index, suffixes[parent], extension_type, index.item[node])
        elif parent and extension_type != I_STEP:
            suffixes[node] = find_or_add_child(index, 0, S_STEP, index.item[node])
        node += 1
    return node


@jit_kernel
def _link_prefixes(tree: PrefixTree, prefixes: np.ndarray, ends_in_lead: np.ndarray) -> None:
    """For each node, store the node without its last itemset, and whether a LEAD_STEP starts that itemset."""
    for node in range(1, len(prefixes)):
        parent = tree.parent[node]
        is_i_step = tree.extension_type[node] == I_STEP
        prefixes[node] = prefixes[parent] if is_i_step else parent
        ends_in_lead[node] = ends_in_lead[parent] if is_i_step else tree.extension_type[node] == LEAD_STEP


@jit_kernel
def _write_splits(
    tree: PrefixTree,
    prefix_array: np.ndarray,
    suffix_array: np.ndarray,
    ends_in_lead: np.ndarray,
    at_lead: bool,
    nodes: np.ndarray,
    offsets: np.ndarray,
    output: RuleSplits,
    start: int,
    stop: int,
) -> None:
    """Write the antecedents and consequents of `nodes[k]` to `output` from `offsets[k]`, for a range of k.

    Following a prefix link removes the last itemset, and following a suffix link removes the first.
    """
    prefixes = as_pointer(prefix_array)
    suffixes = as_pointer(suffix_array)
    splits = as_pointer(output)
    for k in range(start, stop):
        prefix = suffix = nodes[k]
        if at_lead:
            while not ends_in_lead[prefix]:
                prefix = prefixes[prefix]
            for _ in range(tree.length[prefix] - 2):
                suffix = suffixes[suffix]
        for j in range(offsets[k + 1] - offsets[k]):
            prefix = splits.antecedent[offsets[k + 1] - 1 - j] = prefixes[prefix]
            suffix = splits.consequent[offsets[k] + j] = suffixes[suffix]
