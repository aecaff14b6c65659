"""Search a database that fits on each worker: each task mines the subtrees of some first items."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from dask.delayed import Delayed

from seqframe._core import PatternTree, SequenceDatabase, extract_subtree, merge_trees, permute_nodes
from seqframe._dask.dask_database import DaskDatabase
from seqframe._dask.tasks import (
    compute_tasks,
    count_worker_threads,
    create_task,
    map_tasks,
    persist_tasks,
    serialize_call,
)
from seqframe._mining import LocalSearcher, SearchMonitor, SearchPlan, SearchResult, ThresholdPolicy

_SHARDS_PER_THREAD = 2  # more shards balance the load better, but each one repeats the preparation


@dataclass(eq=False)
class ReplicatedSearcher:
    """A `Searcher` that copies the whole `database` to each worker, and shards the search by first item."""

    database: DaskDatabase

    @cached_property
    def _searcher_task(self) -> Delayed:
        """A persisted `LocalSearcher` of all partitions. Dask copies it to each worker that needs it."""
        return persist_tasks(
            [create_task(serialize_call(_create_searcher), *self.database.get_partitions())]
        )[0]

    def count_top_items(self, plan: SearchPlan) -> tuple[np.ndarray, np.ndarray]:
        """Return the most frequent items, and their counts in each class."""
        return compute_tasks(map_tasks(LocalSearcher.count_top_items, [self._searcher_task], plan))[0]

    def sample_groups(self, plan: SearchPlan, stride: int) -> None:
        """Return None: this searcher does not estimate thresholds from a sample."""

    def supports_backscan(self, plan: SearchPlan) -> bool:
        """Return whether the search prunes non-closed patterns under `plan`."""
        return plan.uses_backscan

    def mine_patterns(self, plan: SearchPlan, policy: ThresholdPolicy | None = None) -> SearchResult:
        """Return the frequent patterns under `plan`.

        Each shard has its own copy of `policy`, whose thresholds never exceed those of the whole search.
        """
        self.database.get_partitions()  # raises if the cluster is disconnected
        n_shards = count_worker_threads() * _SHARDS_PER_THREAD
        call = serialize_call(_mine_shard, n_shards, replace(plan, progress=False), policy)
        results = compute_tasks(
            [create_task(call, self._searcher_task, shard) for shard in range(n_shards)],
            "Mining" * plan.progress,
        )
        trees = [result.pattern_tree.tree for result in results]
        SearchMonitor(plan).record_batch(sum(tree.n_nodes - 1 for tree in trees))
        # The shards share only the root, so their other nodes map one to one onto those of the merged tree.
        merged, nodes = merge_trees([(tree, np.arange(1, tree.n_nodes)) for tree in trees])
        node_map = np.concatenate([[0], *nodes])
        counts, is_output = (
            permute_nodes(np.concatenate([columns[0][:1], *(column[1:] for column in columns)]), node_map)
            for columns in (
                [result.pattern_tree.counts for result in results],
                [result.is_output for result in results],
            )
        )
        return SearchResult(PatternTree(merged, counts), is_output)


def _create_searcher(*partitions: SequenceDatabase) -> LocalSearcher:
    """Return a searcher of the groups of all `partitions`."""
    return LocalSearcher(SequenceDatabase.concat(*partitions))


def _mine_shard(
    searcher: LocalSearcher, shard: int, n_shards: int, plan: SearchPlan, policy: ThresholdPolicy | None
) -> SearchResult:
    """Return the frequent patterns whose first item is assigned to `shard`, one of `n_shards`.

    Items are assigned in snake order by decreasing count, because frequent items have the largest subtrees.
    """
    items_by_count = np.argsort(-searcher.count_item_totals(plan), kind="stable")
    phase = np.arange(len(items_by_count)) % (2 * n_shards)
    first_items = items_by_count[np.minimum(phase, 2 * n_shards - 1 - phase) == shard]
    result = searcher.mine_patterns(replace(plan, first_items=first_items), policy)
    tree, counts = result.pattern_tree
    tree, node_map = extract_subtree(
        tree, np.flatnonzero((tree.n_items > 1) | np.isin(tree.item, first_items))
    )
    return SearchResult(PatternTree(tree, counts[node_map >= 0]), result.is_output[node_map >= 0])
