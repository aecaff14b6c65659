"""The array records from which a model's DataFrames are built."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from seqframe._core import (
    DatasetStatistics,
    PartitionedDatabase,
    PatternTree,
    PrefixTree,
    TimeBounds,
    extract_subtree,
)
from seqframe._encoding import Codebook
from seqframe._jit import compute_segment_positions, sizes_to_offsets
from seqframe._mining import Searcher, SearchPlan
from seqframe._options import Options
from seqframe._results.epoch import Epoch

TIMING_STATISTICS = ("min", "max", "mean", "std")


class PatternRows(NamedTuple):
    """The rows of `model.sequences`. Counts are exact for `nodes`, and may be -1 for other nodes."""

    pattern_tree: PatternTree
    nodes: np.ndarray  # int32, one per row
    ids: np.ndarray | None = None  # the frame's index; by default the row positions
    support: np.ndarray | None = None  # weighted, or as stored in a PMML file; by default count / n_units
    # One number per row. Those whose names do not start with "_" are extra columns of the frame.
    statistics: dict[str, np.ndarray] | None = None

    @property
    def tree(self) -> PrefixTree:
        """The prefix tree that `nodes` refers to."""
        return self.pattern_tree.tree

    def take(self, rows: np.ndarray | slice) -> PatternRows:
        """Return the patterns at `rows`: an index array, a mask or a slice. The tree is unchanged."""
        return self._replace(
            nodes=self.nodes[rows],
            ids=None if self.ids is None else self.ids[rows],
            support=None if self.support is None else self.support[rows],
            statistics=self.statistics and {name: column[rows] for name, column in self.statistics.items()},
        )

    def prune_tree(self) -> PatternRows:
        """Return the same rows in a tree that has only their nodes and the prefixes of those."""
        tree, node_map = extract_subtree(self.tree, self.nodes)
        pattern_tree = PatternTree(tree, self.pattern_tree.counts[node_map >= 0])
        return self._replace(pattern_tree=pattern_tree, nodes=node_map[self.nodes])


class RuleRows(NamedTuple):
    """The rows of `model.rules`. Counts in `pattern_tree` are exact for the antecedents and consequents."""

    pattern_tree: PatternTree  # may differ from the tree of the model's patterns
    antecedent: np.ndarray  # int32 nodes
    # int8, between the two sides: LEAD_STEP, or in other producers' rules also with ADJACENT_FLAG, or I_STEP
    extension_type: np.ndarray
    consequent: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    ids: np.ndarray | None = None  # the frame's index; by default the row positions
    stored_measures: dict[str, np.ndarray] | None = None  # columns of the frame: weighted, or from PMML
    followed_count: np.ndarray | None = None  # under per="event": the events that the consequent follows
    consequent_value: np.ndarray | None = None  # with the option `value`
    side_supports: np.ndarray | None = None  # with the option `weight`: rules by (antecedent, consequent)

    @property
    def tree(self) -> PrefixTree:
        """The prefix tree that `antecedent` and `consequent` refer to."""
        return self.pattern_tree.tree

    def take(self, rows: np.ndarray | slice) -> RuleRows:
        """Return the rules at `rows`: an index array, a mask or a slice."""
        columns: dict[str, Any] = {
            name: column[rows] for name, column in self._asdict().items() if isinstance(column, np.ndarray)
        }
        measures = self.stored_measures and {
            name: column[rows] for name, column in self.stored_measures.items()
        }
        return self._replace(**columns, stored_measures=measures)


class Timings(NamedTuple):
    """The timings of patterns or rules. Each has a row per gap, or one for its lead, and one for its span."""

    offsets: np.ndarray  # int64; entry k has the rows `offsets[k]` to `offsets[k + 1] - 1`
    statistics: np.ndarray  # float64, rows by TIMING_STATISTICS, in ticks; NaN if unknown

    def take(self, positions: np.ndarray) -> Timings:
        """Return the timings of the entries at `positions`."""
        sizes = self.offsets[positions + 1] - self.offsets[positions]
        offsets = sizes_to_offsets(sizes)
        return Timings(
            offsets,
            self.statistics[np.repeat(self.offsets[positions], sizes) + compute_segment_positions(offsets)],
        )


@dataclass(frozen=True, eq=False)
class PMMLMetadata:
    """The information in a PMML file that a mined model does not have."""

    name: str | None
    algorithm: str | None
    scorable: bool
    derived_fields: tuple[str, ...]  # item fields that are DerivedFields, which seqframe does not compute
    epoch: Epoch | None  # set if the order field is a number of days or seconds since an epoch
    itemset_support: dict[tuple[int, ...], float]  # by item codes
    pattern_rows: PatternRows  # all patterns in the file, including those that only rules refer to
    timings: Timings  # of `pattern_rows`
    # The Extension format of the release that fitted the model, which rewriting the file does not change.
    fitted_format: int | None  # None for another producer's file


class Weighting(NamedTuple):
    """The total weight and the threshold of each class, in a model with the option `weight`."""

    class_weights: list[float]
    min_supports: list[float] | None  # None if the threshold is `min_count`, or there is none

    @property
    def min_weights(self) -> list[float]:
        """The product of each class's weight and minimum support, both read as decimal numbers."""
        return [
            float(Fraction(repr(weight)) * Fraction(repr(support)))
            for weight, support in zip(self.class_weights, self.min_supports or (), strict=True)
        ]


@dataclass(frozen=True)
class ModelContext:
    """The options and the data with which a model's patterns were counted."""

    options: Options  # as passed, with `item` resolved
    codebook: Codebook
    bounds: TimeBounds
    dataset_statistics: DatasetStatistics
    min_count: int | dict[Any, int] | None
    database: PartitionedDatabase | None  # None for a model read from PMML or a pickle
    pmml_metadata: PMMLMetadata | None = None  # only for such a model
    lead_search: tuple[Searcher, SearchPlan] | None = None  # finds the rules of a model mined with leads
    auto_options: tuple[str, ...] = ()  # the names of the options that were chosen automatically
    discovery: dict[str, Any] = field(default_factory=dict)  # the settings of `discover`, as JSON values
    weighting: Weighting | None = None
    # The item codes in the patterns, with duplicates. `ModelState` sets it.
    used_items: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))

    @property
    def epoch(self) -> Epoch | None:
        """The epoch from which the model's PMML file counts time, if it has one."""
        return self.pmml_metadata.epoch if self.pmml_metadata else None

    @property
    def fitted_format(self) -> int | None:
        """The Extension format under which a stored model was fitted. None for any other model."""
        return self.pmml_metadata.fitted_format if self.pmml_metadata else None

    @property
    def has_outcome_classes(self) -> bool:
        """Whether the classes are those of `outcome` or `churn`. In `SequenceFeatures`, `y` replaces them."""
        label = self.codebook.label
        is_derived = label and label.dtype == "bool" and str(label.name).rstrip("_") in ("outcome", "churn")
        return self.options.has_follow_up and bool(is_derived)

    @property
    def n_units(self) -> int | None:
        """The denominator of support: the number of groups, or of events under per="event"."""
        return self.dataset_statistics.n_events if self.bounds.per_event else self.dataset_statistics.n_groups

    @property
    def unit_counts(self) -> tuple[int, ...]:
        """The denominator of support in each class."""
        return (self.n_units or 0,) if self.bounds.per_event else self.dataset_statistics.class_sizes

    def with_min_counts(self, min_counts: np.ndarray) -> ModelContext:
        """Return this context with the threshold `min_counts`, which has an entry for each class."""
        return replace(self, min_count=self.codebook.map_classes(min_counts.tolist()))

    @property
    def min_counts(self) -> np.ndarray:
        """The minimum count of each class; 0 if the model has no threshold."""
        values = self.min_count.values() if isinstance(self.min_count, dict) else [self.min_count or 0]
        return np.broadcast_to(np.array(list(values)), len(self.dataset_statistics.class_sizes))
