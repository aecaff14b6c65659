"""Single patterns as nested tuples of item codes, and their conversion to and from prefix trees."""

from collections.abc import Iterable
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from seqframe._core.flat_patterns import FlatPatterns, build_tree, flatten_patterns
from seqframe._core.prefix_tree import I_STEP, S_STEP, PrefixTree
from seqframe._jit import sizes_to_offsets

type Itemset = tuple[int, ...]  # item codes in ascending order
type Pattern = tuple[Itemset, ...]


class InsertionPoint(NamedTuple):
    """An insertion point for one item: in the itemset at `position`, or in a new itemset before it."""

    position: int
    is_i_step: bool  # True to add the item to the existing itemset


def list_items(pattern: Pattern) -> list[int]:
    """Return the items of all itemsets of `pattern`, in order and with repetitions."""
    return [item for itemset in pattern for item in itemset]


def insert_item(pattern: Pattern, slot: InsertionPoint, item: int) -> Pattern:
    """Return `pattern` with `item` inserted at `slot`."""
    position = slot.position
    itemset = tuple(sorted((*pattern[position], item))) if slot.is_i_step else (item,)
    return (*pattern[:position], itemset, *pattern[position + slot.is_i_step :])


def get_adjacent_items(pattern: Pattern, slot: InsertionPoint) -> Itemset:
    """Return the items of the itemset that an I-step `slot` extends, or of an S-step's two neighbours."""
    return tuple(list_items(pattern[max(slot.position - 1 + slot.is_i_step, 0) : slot.position + 1]))


def remove_first_item(pattern: Pattern) -> tuple[Pattern, InsertionPoint, int]:
    """Return `pattern` without its first item, and the slot and item from which `insert_item` restores it."""
    (item, *others), *suffix = pattern
    return ((tuple(others), *suffix) if others else tuple(suffix)), InsertionPoint(0, bool(others)), item


def remove_last_item(pattern: Pattern) -> tuple[Pattern, InsertionPoint, int]:
    """Return `pattern` without its last item, and the slot and item from which `insert_item` restores it."""
    *prefix, (*others, item) = pattern
    return (
        ((*prefix, tuple(others)) if others else tuple(prefix)),
        InsertionPoint(len(prefix), bool(others)),
        item,
    )


def is_subsequence(candidate: Pattern, pattern: Pattern) -> bool:
    """Return whether `candidate` can be obtained by deleting zero or more items from `pattern`."""
    remaining = iter(pattern)
    return all(any(set(itemset).issubset(other) for other in remaining) for itemset in candidate)


def patterns_to_tree(patterns: Iterable[Pattern]) -> tuple[PrefixTree, np.ndarray]:
    """Return the prefix tree of `patterns`, and the node of each pattern in it."""
    extensions = [
        [(I_STEP if index else S_STEP, item) for itemset in pattern for index, item in enumerate(itemset)]
        for pattern in patterns
    ]
    extension_types, items = np.array(list(chain.from_iterable(extensions)), np.int32).reshape(-1, 2).T
    offsets = sizes_to_offsets(np.fromiter(map(len, extensions), np.int64))
    return build_tree(FlatPatterns(offsets, extension_types, items))


def tree_to_patterns(tree: PrefixTree, nodes: np.ndarray) -> list[Pattern]:
    """Return the pattern of each of `nodes`. The distinction between `>>` and `->` is lost."""
    flat = flatten_patterns(tree, nodes)
    itemset_starts = np.flatnonzero(flat.extension_type != I_STEP)
    items = flat.item.tolist()
    itemsets = [tuple(items[start:stop]) for start, stop in pairwise([*itemset_starts.tolist(), len(items)])]
    pattern_offsets = itemset_starts.searchsorted(flat.offsets).tolist()
    return [tuple(itemsets[start:stop]) for start, stop in pairwise(pattern_offsets)]
