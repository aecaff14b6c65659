"""The input that every kind of discovery receives, and the construction of the model that it returns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from seqframe._core import (
    DatasetStatistics,
    PartitionedDatabase,
    Pattern,
    PatternTree,
    SequenceDatabase,
    TimeBounds,
    patterns_to_tree,
)
from seqframe._discovery.max_skip_selection import get_automatic_arguments
from seqframe._encoding import Codebook
from seqframe._matching import count_support
from seqframe._modeling import attach_values
from seqframe._options import Options
from seqframe._results import UNBOUNDED_COUNT_KEY, ModelContext, ModelState, PatternRows


class DiscoveryTask(NamedTuple):
    """An encoded table and the arguments of `discover`."""

    database: PartitionedDatabase  # with super-items; candidates are tested on all of its groups
    load_sample: Callable[[], SequenceDatabase]  # returns the groups in which candidates are generated
    dataset_statistics: DatasetStatistics
    codebook: Codebook
    options: Options
    bounds: TimeBounds  # as given, before any automatic `max_skip`
    top: int
    alpha: float
    repeats: bool
    kinds: frozenset[str]  # of the findings to return; empty with classes
    quartile_cuts: list[str] | None = None  # of a continuous label: where each class but the first starts

    def build_model(
        self,
        patterns: list[Pattern],
        max_skip: int | None,
        statistics: dict[str, np.ndarray],
        metadata: dict[str, Any],
    ) -> ModelState:
        """Return the model with a row for each of `patterns`, counted under `max_skip`.

        `statistics` has extra columns for the rows, and `metadata` says how they were found. The keys of
        both are stored in PMML files.
        """
        if self.quartile_cuts is not None:
            metadata = metadata | {"quartiles": self.quartile_cuts}
        tree, nodes = patterns_to_tree(patterns)
        bounds = self.bounds._replace(max_skip=max_skip)
        context = ModelContext(
            replace(self.options, max_skip=max_skip),
            self.codebook,
            bounds,
            self.dataset_statistics,
            None,
            self.database,
            auto_options=get_automatic_arguments(self.bounds),
            discovery={"top": self.top, "alpha": self.alpha, **metadata},
        )
        if context.auto_options and max_skip is not None:
            counts = count_support(self.database, tree, self.bounds).sum(axis=1, dtype=np.int64)
            statistics = statistics | {UNBOUNDED_COUNT_KEY: counts[nodes]}
        pattern_tree = PatternTree(tree, count_support(self.database, tree, bounds))
        return ModelState(
            context, attach_values(context, PatternRows(pattern_tree, nodes, statistics=statistics))
        )
