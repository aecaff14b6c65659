"""A common interface to a sequence database in this process and to one that is partitioned on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from seqframe._core.database import SequenceDatabase


class PartitionedDatabase(Protocol):
    """One or more `SequenceDatabase` partitions with the same item and class codes. No group is split."""

    def map_reduce[R](self, function: Callable[..., R], merge: Callable[[R, R], R], *args: Any) -> R:
        """Return `function(partition, *args)` for all partitions, reduced by `merge`. Both must pickle."""

    def map_partitions(self, function: Callable[..., SequenceDatabase], *args: Any) -> PartitionedDatabase:
        """Return the database whose partitions are `function(partition, *args)`. `function` must pickle."""


@dataclass(frozen=True)
class LocalDatabase:
    """A `PartitionedDatabase` with a single partition, in this process."""

    database: SequenceDatabase

    def map_reduce[R](self, function: Callable[..., R], merge: Callable[[R, R], R], *args: Any) -> R:
        """Return `function(database, *args)`. With one partition, `merge` is not needed."""
        return function(self.database, *args)

    def map_partitions(self, function: Callable[..., SequenceDatabase], *args: Any) -> LocalDatabase:
        """Return the database whose only partition is `function(database, *args)`."""
        return LocalDatabase(function(self.database, *args))
