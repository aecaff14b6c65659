"""Selection and numbering of the Sequence and Itemset elements of a file, as arrays over prefix trees."""

from operator import add
from typing import NamedTuple

import numpy as np

from seqframe._core import (
    I_STEP,
    S_STEP,
    FlatPatterns,
    PrefixTree,
    SequenceDatabase,
    TimeBounds,
    find_prefix_closure,
    flatten_patterns,
    merge_trees,
)
from seqframe._jit import sizes_to_offsets
from seqframe._matching import count_partition_support
from seqframe._results import ModelContext, ModelState, PatternRows, RuleRows


class SequenceBlock(NamedTuple):
    """The pattern rows of `model` at `positions`."""

    model: ModelState
    positions: np.ndarray

    @property
    def row_nodes(self) -> np.ndarray:
        """The node of each selected row in `prefix_tree`."""
        return self.model.pattern_rows.nodes[self.positions]

    @property
    def prefix_tree(self) -> PrefixTree:
        """The tree that contains the patterns."""
        return self.model.pattern_rows.pattern_tree.tree


class SequenceIds(NamedTuple):
    """The Sequence elements of a file."""

    blocks: list[SequenceBlock]  # the selected patterns, then those that occur only as the side of a rule
    block_ids: list[np.ndarray]  # for each block, the id of each row
    side_ids: np.ndarray  # by node of the rules' tree; defined for the sides of the selected rules


class ItemsetIndex(NamedTuple):
    """The distinct itemsets of some blocks."""

    tree: PrefixTree
    nodes: np.ndarray  # sorted; the id of an itemset is its index here plus 1
    ids_by_node: list[np.ndarray]  # for each block's tree, the id of the itemset that ends at each node


def assign_sequence_ids(
    model: ModelState, pattern_positions: np.ndarray, rule_positions: np.ndarray
) -> SequenceIds:
    """Return the ids of the selected patterns and of the antecedents and consequents of the selected rules.

    A selected pattern keeps its row id. A rule side that is not selected gets a new id after the largest.
    """
    selected = SequenceBlock(model, pattern_positions)
    row_ids = model.pattern_rows.ids
    selected_ids = pattern_positions if row_ids is None else row_ids[pattern_positions]
    rules = model.rule_rows
    is_side = np.zeros(rules.pattern_tree.tree.n_nodes, bool)
    is_side[rules.antecedent[rule_positions]] = is_side[rules.consequent[rule_positions]] = True
    side_nodes = np.flatnonzero(is_side).astype(np.int32)

    merged_tree, (merged_selected, merged_sides) = merge_trees(
        [(selected.prefix_tree, selected.row_nodes), (rules.pattern_tree.tree, side_nodes)]
    )
    merged_ids = np.full(merged_tree.n_nodes, -1, np.int64)
    merged_ids[merged_selected[::-1]] = selected_ids[::-1]  # the first of two equal patterns is kept
    is_unselected = merged_ids[merged_sides] < 0
    new_ids = np.arange(np.count_nonzero(is_unselected)) + selected_ids.max() + 1
    merged_ids[merged_sides[is_unselected]] = new_ids
    side_ids = np.empty(len(is_side), np.int64)
    side_ids[side_nodes] = merged_ids[merged_sides]
    unselected = build_side_block(model.context, rules, side_nodes[is_unselected])
    return SequenceIds([selected, unselected], [selected_ids, new_ids], side_ids)


def build_side_block(context: ModelContext, rules: RuleRows, nodes: np.ndarray) -> SequenceBlock:
    """Return a block whose rows are the `nodes` of the tree of `rules`, with their support and timings."""
    if (metadata := context.pmml_metadata) is None:
        rows = PatternRows(rules.pattern_tree, nodes)
        if rules.side_supports is not None:
            support = np.empty(rules.tree.n_nodes)
            support[np.column_stack([rules.antecedent, rules.consequent])] = rules.side_supports
            rows = rows._replace(support=support[nodes])
        return SequenceBlock(ModelState(context, rows), np.arange(len(nodes)))
    stored_nodes, first_positions = np.unique(metadata.pattern_rows.nodes, return_index=True)
    model = ModelState(context, metadata.pattern_rows, stored_timings=(metadata.timings, None))
    return SequenceBlock(model, first_positions[np.searchsorted(stored_nodes, nodes)])


def assign_itemset_ids(blocks: list[SequenceBlock]) -> ItemsetIndex:
    """Return the distinct itemsets of the patterns in `blocks`, numbered from 1."""
    selections = [_split_into_itemsets(block.prefix_tree, block.row_nodes) for block in blocks]
    tree, merged_nodes = merge_trees(selections)
    nodes = np.unique(np.concatenate(merged_nodes))
    ids_by_node = [np.zeros(block.prefix_tree.n_nodes, np.int32) for block in blocks]
    for ids, (_, end_nodes), block_nodes in zip(ids_by_node, selections, merged_nodes, strict=True):
        ids[end_nodes] = np.searchsorted(nodes, block_nodes) + 1
    return ItemsetIndex(tree, nodes, ids_by_node)


def get_itemset_references(tree: PrefixTree, itemset_ids: np.ndarray, nodes: np.ndarray) -> FlatPatterns:
    """Return the patterns at `nodes` with one entry per itemset, whose `item` is the id of that itemset.

    `itemset_ids` gives the id of the itemset that ends at each node of `tree`.
    """
    patterns = flatten_patterns(tree._replace(item=itemset_ids), nodes)
    starts_itemset = patterns.extension_type != I_STEP
    return FlatPatterns(
        sizes_to_offsets(tree.length[nodes]),
        patterns.extension_type[starts_itemset],
        patterns.item[np.roll(starts_itemset, -1)],
    )


def list_itemset_members(itemsets: ItemsetIndex) -> list[np.ndarray]:
    """Return the item codes of each itemset."""
    members = flatten_patterns(itemsets.tree, itemsets.nodes)
    return np.split(members.item, members.offsets[1:])[:-1]


def compute_itemset_support(context: ModelContext, itemsets: ItemsetIndex) -> np.ndarray:
    """Return the fraction of events that contain each itemset: counted, or else as stored, or else NaN."""
    if context.database is not None:
        counts = context.database.map_reduce(_count_containing_events, add, itemsets.tree)
        return counts[itemsets.nodes] / context.dataset_statistics.n_events
    stored = context.pmml_metadata.itemset_support if context.pmml_metadata else {}
    return np.array([stored.get(tuple(codes.tolist()), np.nan) for codes in list_itemset_members(itemsets)])


def _count_containing_events(database: SequenceDatabase, tree: PrefixTree) -> np.ndarray:
    """Return the number of events that contain each itemset in `tree`, by making each event a group."""
    event_groups = database._replace(
        group_offsets=np.arange(database.n_events + 1, dtype=np.int32),
        labels=np.zeros(database.n_events, np.int32),
        n_classes=1,
    )
    return count_partition_support(event_groups, tree, TimeBounds())[:, 0].astype(np.int64)


def _split_into_itemsets(tree: PrefixTree, nodes: np.ndarray) -> tuple[PrefixTree, np.ndarray]:
    """Return `tree` with each itemset attached to the root, and the nodes that end an itemset of `nodes`.

    The result is only an input for `merge_trees`: its depths and its node order are not valid.
    """
    is_i_step = tree.extension_type == I_STEP
    ends_itemset = np.zeros(tree.n_nodes, bool)
    ends_itemset[nodes] = True
    closure = find_prefix_closure(tree, nodes)
    ends_itemset[tree.parent[closure[~is_i_step[closure]]]] = True
    itemset_tree = tree._replace(
        parent=np.where(is_i_step, tree.parent, np.int32(0)),
        extension_type=np.where(is_i_step, np.int8(I_STEP), np.int8(S_STEP)),
    )
    return itemset_tree, np.flatnonzero(ends_itemset[1:]) + 1
