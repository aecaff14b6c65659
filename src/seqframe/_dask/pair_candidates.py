"""Find the two-item patterns that may be globally frequent, by mining each partition separately."""

from dataclasses import replace
from operator import add

import numpy as np

from seqframe._core import N_EXTENSION_TYPES, PartitionedDatabase, SequenceDatabase
from seqframe._mining import LocalSearcher, SearchPlan
from seqframe.errors import TooManySequencesError

_MAX_PAIRS_PER_BATCH = 2**23


def encode_extension_keys(
    parent: np.ndarray, extension_type: np.ndarray, item: np.ndarray, n_items: int
) -> np.ndarray:
    """Pack each (`parent`, `extension_type`, `item`) into one int64 that sorts in the same order."""
    return (parent.astype(np.int64) * N_EXTENSION_TYPES + extension_type) * n_items + item


def find_candidate_pairs(
    database: PartitionedDatabase, plan: SearchPlan, items: np.ndarray, first_items: np.ndarray
) -> list[np.ndarray]:
    """Return a superset of the frequent pairs of one of `first_items` and one of `items`, in sorted batches.

    A pair is given as `encode_extension_keys` of its first item, its extension type and its second item.
    """
    total_sizes = database.map_reduce(_count_partition_and_classes, add, plan)
    pair_plan = SearchPlan(
        plan.min_counts,
        plan.bounds,
        max_length=plan.max_length,
        max_width=plan.max_width,
        max_items=2,
        excluded_pairs=plan.excluded_pairs,
        requires_lead=plan.requires_lead,
        weight_scale=plan.weight_scale,
        max_sequences=_MAX_PAIRS_PER_BATCH + 4 * len(items),  # the subtree of a single item always fits
    )
    pending = [first_items]
    batches = []
    while pending:
        batch_items = pending.pop()
        try:
            batch_plan = replace(pair_plan, first_items=batch_items)
            batches.append(database.map_reduce(_mine_local_pairs, np.union1d, batch_plan, items, total_sizes))
        except TooManySequencesError:
            pending += np.array_split(batch_items, 2)[::-1]
    return batches


def _count_partition_and_classes(partition: SequenceDatabase, plan: SearchPlan) -> np.ndarray:
    """Return 1, which sums to the number of partitions, followed by the groups or units of each class.

    They are Python integers, since products of them can exceed 64 bits.
    """
    units = plan.weight_scale.to_units(partition) if plan.weight_scale else None
    return np.array([1, *map(int, np.bincount(partition.labels, units, partition.n_classes))], object)


def _mine_local_pairs(
    partition: SequenceDatabase, plan: SearchPlan, items: np.ndarray, total_sizes: np.ndarray
) -> np.ndarray:
    """Return the extension keys of the pairs of `items` whose count in `partition` exceeds its quota.

    The quotas of all partitions sum to less than `plan.min_counts`, so every frequent pair exceeds one.
    Four fifths are distributed by size and one fifth evenly, or a tiny partition would return all its pairs.
    `total_sizes` is the sum of `_count_partition_and_classes` over all partitions.
    """
    n_partitions = total_sizes[0]
    global_sizes = np.maximum(total_sizes[1:], 1)
    local_sizes = _count_partition_and_classes(partition, plan)[1:]
    quota = (
        (plan.min_counts - 1)
        * (4 * n_partitions * local_sizes + global_sizes)
        // (5 * n_partitions * global_sizes)
    )
    local_plan = replace(
        plan,
        min_counts=(quota + 1).astype(np.int32),
        exclude=np.setdiff1d(np.arange(partition.n_items), items),
    )
    tree = LocalSearcher(partition).mine_patterns(local_plan).pattern_tree.tree
    is_pair = tree.n_items == 2
    return encode_extension_keys(
        tree.item[tree.parent[is_pair]], tree.extension_type[is_pair], tree.item[is_pair], partition.n_items
    )
