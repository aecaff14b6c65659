"""A prefix tree under construction: a hash index from (parent, extension type, item) to the child node."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqframe._core.prefix_tree import N_EXTENSION_TYPES, PrefixTree, build_preorder_tree, find_prefix_closure
from seqframe._jit import as_pointer, call_in_chunks, jit_inline, jit_kernel


class ChildIndex(NamedTuple):
    """Nodes in insertion order, with spare capacity, and a hash table of them that uses linear probing."""

    parent: np.ndarray
    extension_type: np.ndarray
    item: np.ndarray
    slots: np.ndarray  # the hash table: a node, or 0 in an empty slot
    mask: int  # len(slots) - 1
    node_count: np.ndarray  # one element: the number of nodes in use

    @property
    def n_nodes(self) -> int:
        return int(self.node_count[0])

    def to_tree(self) -> tuple[PrefixTree, np.ndarray]:
        """Return the nodes as a `PrefixTree`, and the index of each of them in that tree."""
        used = slice(self.n_nodes)
        return build_preorder_tree(self.parent[used], self.extension_type[used], self.item[used])


def build_child_index(source: PrefixTree | ChildIndex | None, extra_capacity: int) -> ChildIndex:
    """Return an index of the nodes of `source`, or of the root alone, that can take `extra_capacity` more."""
    n_nodes = 1 if source is None else source.n_nodes
    capacity = n_nodes + extra_capacity
    parent, extension_type, item = (np.zeros(capacity, dtype) for dtype in (np.int32, np.int8, np.int32))
    slots = np.zeros(1 << (3 * capacity // 2).bit_length(), np.int32)
    index = ChildIndex(parent, extension_type, item, slots, len(slots) - 1, np.array([n_nodes]))
    if source is not None:
        for field in ("parent", "extension_type", "item"):
            getattr(index, field)[:n_nodes] = getattr(source, field)[:n_nodes]
        call_in_chunks(_hash_nodes, 1, n_nodes, index)
    return index


def merge_trees(selections: Sequence[tuple[PrefixTree, np.ndarray]]) -> tuple[PrefixTree, list[np.ndarray]]:
    """Return the union of the patterns in some (tree, nodes) pairs, and each pair's `nodes` in that tree.

    Equal patterns get the same node. The cost is linear in the number of nodes, whatever their depth.
    """
    closures = [find_prefix_closure(tree, nodes)[1:] for tree, nodes in selections]
    index = build_child_index(None, sum(map(len, closures)))
    inserted = []
    for (tree, nodes), closure in zip(selections, closures, strict=True):
        node_map = np.zeros(tree.n_nodes, np.int32)
        call_in_chunks(_insert_nodes, 0, len(closure), index, tree, closure, node_map)
        inserted.append(node_map[nodes])
    merged, preorder = index.to_tree()
    return merged, [preorder[nodes] for nodes in inserted]


@jit_inline
def _find_slot(index: ChildIndex, parent: int, extension_type: int, item: int) -> int:
    """Return the hash slot of the child of `parent` with this extension, or the empty slot for it."""
    digest = (parent * 0x2545F4914F6CDD1D + (item * N_EXTENSION_TYPES + extension_type)) * 0x1E3779B97F4A7C15
    slot = (digest >> 31) & index.mask
    while True:
        node = index.slots[slot]
        if node == 0 or (
            index.parent[node] == parent
            and index.item[node] == item
            and index.extension_type[node] == extension_type
        ):
            return slot
        slot = (slot + 1) & index.mask


@jit_inline
def find_or_add_child(index: ChildIndex, parent: int, extension_type: int, item: int) -> int:
    """Return the child of `parent` with this extension, adding it if absent. `index` must have capacity."""
    slot = _find_slot(index, parent, extension_type, item)
    if index.slots[slot] == 0:
        node = index.slots[slot] = index.node_count[0]
        index.parent[node] = parent
        index.extension_type[node] = extension_type
        index.item[node] = item
        index.node_count[0] += 1
    return index.slots[slot]


@jit_kernel
def _hash_nodes(index_arrays: ChildIndex, start: int, stop: int) -> None:
    """Insert the index's own nodes `start` to `stop - 1` into its hash table."""
    index = as_pointer(index_arrays)
    for node in range(start, stop):
        slot = _find_slot(index, index.parent[node], index.extension_type[node], index.item[node])
        index.slots[slot] = node


@jit_kernel
def _insert_nodes(
    index: ChildIndex, tree: PrefixTree, nodes: np.ndarray, node_map: np.ndarray, start: int, stop: int
) -> None:
    """Add `nodes[start:stop]` of `tree` to `index`, parents first, and store the new nodes in `node_map`."""
    for node in nodes[start:stop]:
        node_map[node] = find_or_add_child(
            as_pointer(index), node_map[tree.parent[node]], tree.extension_type[node], tree.item[node]
        )
