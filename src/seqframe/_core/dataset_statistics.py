"""Summary statistics of a sequence database."""

from typing import NamedTuple

import numpy as np

from seqframe._core.database import SequenceDatabase
from seqframe._core.partitioned_database import PartitionedDatabase
from seqframe._jit import allocate_like


class DatasetStatistics(NamedTuple):
    """The size of the data that a model was counted on. A PMML file may leave any field unknown."""

    n_groups: int | None
    n_events: int | None = None
    mean_width: float | None = None  # items per event
    max_width: int | None = None
    max_length: int | None = None  # events per group
    class_sizes: tuple[int, ...] = ()  # groups per class; (n_groups,) without classes


def compute_dataset_statistics(partitions: PartitionedDatabase) -> DatasetStatistics:
    """Return the statistics of all `partitions` together."""
    sums, maxima = partitions.map_reduce(_measure_partition, _merge_measurements)
    n_events, n_rows, *class_sizes = sums.tolist()
    max_width, max_length = maxima.tolist()
    return DatasetStatistics(
        sum(class_sizes), n_events, n_rows / max(n_events, 1), max_width, max_length, tuple(class_sizes)
    )


def _measure_partition(database: SequenceDatabase) -> tuple[np.ndarray, np.ndarray]:
    """Return the arrays [n_events, n_rows, *class_sizes] and [max_width, max_length] of `database`."""
    class_sizes = np.bincount(database.labels, minlength=database.n_classes)
    maxima = [
        np.subtract(offsets[1:], offsets[:-1], out=allocate_like(offsets[1:])).max(initial=0)
        for offsets in (database.item_offsets, database.group_offsets)
    ]
    return np.array([database.n_events, len(database.items), *class_sizes]), np.array(maxima)


def _merge_measurements(
    left: tuple[np.ndarray, np.ndarray], right: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Combine two results of `_measure_partition`: add the sums, and keep the larger maxima."""
    return left[0] + right[0], np.maximum(left[1], right[1])
