"""The output memory of one thread's kernel calls."""

import numpy as np

from seqframe._jit import allocator
from seqframe._mining.joins.search_inputs import ProjectedDatabase
from seqframe._mining.joins.workspace import NodeBatch

_MAX_COUNTS_PER_BATCH = 2**19  # nodes times classes
_BATCHES_PER_ALLOCATION = 8


class NodeStore:
    """A bump allocator for node batches: each kernel call writes after the last, so no batch is copied."""

    def __init__(self, database: ProjectedDatabase, batch_size: int) -> None:
        """Create an empty store for batches of up to about `batch_size` nodes."""
        self._batch_size = min(batch_size, _MAX_COUNTS_PER_BATCH // database.n_classes + 1)
        self._n_classes = database.n_classes
        self._headroom = 2 * database.n_items  # for the extensions of one more task
        self._free = self._allocate_nodes(0)

    def _allocate_nodes(self, n_nodes: int) -> NodeBatch:
        """Return uninitialized arrays for `n_nodes` nodes."""
        return NodeBatch(
            parent=allocator.allocate_array(n_nodes, np.int64),
            extension_type=allocator.allocate_array(n_nodes, np.int8),
            item=allocator.allocate_array(n_nodes, np.int32),
            n_items=allocator.allocate_array(n_nodes, np.int32),
            is_output=allocator.allocate_array(n_nodes, bool),
            counts=allocator.allocate_array(n_nodes * self._n_classes, np.int32).reshape(
                n_nodes, self._n_classes
            ),
            first_node=0,
        )

    def reserve_batch(self, first_node: int) -> tuple[NodeBatch, int]:
        """Return free memory for the nodes with ids from `first_node`, and the kernel's `max_nodes`.

        `max_nodes` is at most half of the memory, because the last task may copy every node from the cache.
        """
        if len(self._free.item) - self._headroom <= self._batch_size // 2:
            self._free = self._allocate_nodes(_BATCHES_PER_ALLOCATION * self._batch_size + 2 * self._headroom)
        self._free = self._free._replace(first_node=first_node)
        return self._free, min(self._batch_size, (len(self._free.item) - self._headroom + 1) // 2)

    def commit_batch(self, n_nodes: int) -> NodeBatch:
        """Return the first `n_nodes` nodes of the reserved memory, and keep the rest for the next batch."""
        *arrays, first_node = self._free
        self._free = NodeBatch._make([*(array[n_nodes:] for array in arrays), 0])
        return NodeBatch._make([*(array[:n_nodes] for array in arrays), first_node])
