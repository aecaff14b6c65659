"""`discover` with a continuous `label`, whose quartiles are the classes."""

from dataclasses import replace

import numpy as np

from seqframe._core import SequenceDatabase, compute_dataset_statistics
from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._encoding import Field, split_into_quartiles


def split_continuous_label(task: DiscoveryTask) -> DiscoveryTask:
    """Return `task` with quartiles as its classes if its label is continuous, and otherwise unchanged."""
    codebook = task.codebook
    if codebook.label is None or codebook.classes is None:
        return task
    quartiles = split_into_quartiles(codebook.classes, np.array(task.dataset_statistics.class_sizes))
    if quartiles is None:
        return task
    database = task.database.map_partitions(_merge_classes, quartiles.codes)
    label = Field(codebook.label.name, str(quartiles.classes.dtype))
    minima = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in quartiles.minima[1:]]
    return task._replace(
        database=database,
        load_sample=lambda: _merge_classes(task.load_sample(), quartiles.codes),
        dataset_statistics=compute_dataset_statistics(database),
        codebook=replace(codebook, label=label, classes=quartiles.classes),
        quartile_cuts=minima,
    )


def _merge_classes(database: SequenceDatabase, codes: np.ndarray) -> SequenceDatabase:
    """Return `database` with each class `k` replaced by `codes[k]`. The `codes` must be sorted."""
    return database._replace(labels=codes[database.labels], n_classes=int(codes[-1]) + 1)
