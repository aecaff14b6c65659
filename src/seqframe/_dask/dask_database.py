"""A `PartitionedDatabase` whose partitions are stored on Dask workers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dask.delayed import Delayed
from distributed import futures_of

from seqframe._core import SequenceDatabase
from seqframe._dask.tasks import compute_map_reduce, map_tasks, persist_tasks


@dataclass(frozen=True)
class DaskDatabase:
    """Persisted `SequenceDatabase` partitions. Each group is in exactly one of them."""

    partitions: list[Delayed]

    def map_reduce[R](self, function: Callable[..., R], merge: Callable[[R, R], R], *args: Any) -> R:
        """Return the results of `function(partition, *args)` for all partitions, combined with `merge`."""
        return compute_map_reduce(function, merge, self.get_partitions(), *args)

    def map_partitions(self, function: Callable[..., SequenceDatabase], *args: Any) -> DaskDatabase:
        """Return a new database whose partitions are `function(partition, *args)`."""
        return DaskDatabase(persist_tasks(map_tasks(function, self.get_partitions(), *args)))

    def get_partitions(self) -> list[Delayed]:
        """Return the partitions, or raise RuntimeError if their cluster is no longer connected."""
        if any(future.client.status != "running" for future in futures_of(self.partitions)):
            raise RuntimeError(
                "This operation needs the model's encoded data, which is stored on a Dask cluster that is "
                "no longer connected. Use rules, class_rules, timings or to_pmml before closing the client "
                "or pickling the model."
            )
        return self.partitions
