"""Levelwise (Apriori-style) search of a database that does not fit on one worker.

Each round adds one item, and each partition counts the candidates in its own groups. Removing the first item
of a pattern never loses an occurrence, under any time bounds. So a candidate is a frequent pattern plus an
extension that is frequent after its suffix.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from operator import add
from typing import NamedTuple

import numpy as np

from seqframe._core import (
    I_STEP,
    LEAD_STEP,
    N_EXTENSION_TYPES,
    S_STEP,
    PatternTree,
    PrefixTree,
    SequenceDatabase,
    build_preorder_tree,
    extract_subtree,
    permute_nodes,
)
from seqframe._dask.dask_database import DaskDatabase
from seqframe._dask.pair_candidates import encode_extension_keys, find_candidate_pairs
from seqframe._matching import count_support, count_weighted_support
from seqframe._mining import (
    KernelConstraints,
    LocalSearcher,
    SearchMonitor,
    SearchPlan,
    SearchResult,
    ThresholdPolicy,
    batch_candidate_items,
    compute_rank_key,
    select_top_items,
    trim_and_sort_groups,
)
from seqframe._mining.joins import extension_rules

BATCH_SIZE = 2**20  # the approximate maximum of candidates counted in one pass

# Returns the Python source of a jitted extension rule, which also works on whole arrays.
_vectorize = extension_rules.get_python_function


class _Level(NamedTuple):
    """Patterns with the same number of items, sorted by `encode_extension_keys`."""

    parent: np.ndarray  # the index in the previous level of the pattern without its last item
    extension_type: np.ndarray
    item: np.ndarray
    suffix: np.ndarray  # the index in the previous level of the pattern without its first item
    length: np.ndarray
    width: np.ndarray  # the number of items in the last event
    constraint_flags: np.ndarray

    def take(self, rows: np.ndarray) -> _Level:
        """Return the patterns at `rows`, an index array or a mask."""
        return _Level(*(column[rows] for column in self))

    def extend_patterns(
        self,
        constraints: KernelConstraints,
        parent: np.ndarray,
        extension_type: np.ndarray,
        item: np.ndarray,
        suffix: np.ndarray,
    ) -> _Level:
        """Return the patterns that result from appending `item` by `extension_type` to those at `parent`."""
        length, width = _vectorize(extension_rules.extend_shape)(
            self.length[parent], self.width[parent], extension_type
        )
        flags = _vectorize(extension_rules.extend_flags)(
            self.constraint_flags[parent], extension_type, constraints.item_flags[item], length
        )
        return _Level(
            parent.astype(np.int32),
            extension_type.astype(np.int8),
            item.astype(np.int32),
            suffix.astype(np.int32),
            length,
            width,
            flags,
        )


_ZERO = np.zeros(1, np.int32)
_ROOT = _Level(_ZERO, _ZERO.astype(np.int8), _ZERO, _ZERO, _ZERO, _ZERO, _ZERO.astype(np.int64))


@dataclass(eq=False)
class LevelwiseSearcher:
    """A `Searcher` that leaves each partition of `database` on its worker."""

    database: DaskDatabase
    _prepared: dict[Hashable, tuple[DaskDatabase, np.ndarray]] = field(default_factory=dict)  # by trim_key

    def _prepare_database(self, plan: SearchPlan) -> tuple[DaskDatabase, np.ndarray]:
        """Return the database trimmed for `plan`, and each item's count over all classes. Both are cached."""
        if plan.bounds.per_event:
            raise ValueError(
                "per='event' needs a table that fits in each worker's memory, and this one is too large. "
                "Select fewer rows, or call .compute() and mine the result."
            )
        if plan.trim_key not in self._prepared:
            database = (
                self.database.map_partitions(trim_and_sort_groups, plan)
                if plan.trims_database
                else self.database
            )
            totals = database.map_reduce(
                _count_item_totals,
                add,
                SearchPlan(plan.min_counts, exclude=plan.exclude, weight_scale=plan.weight_scale),
            )
            self._prepared[plan.trim_key] = database, totals
        return self._prepared[plan.trim_key]

    def _count_items(self, plan: SearchPlan, items: np.ndarray) -> np.ndarray:
        """Return the count of each of `items` in each class."""
        database, totals = self._prepare_database(plan)
        if len(plan.min_counts) == 1:
            return totals[items, None]
        item_plan = SearchPlan(plan.min_counts, weight_scale=plan.weight_scale)
        return database.map_reduce(_count_items_by_class, add, item_plan, items)

    def count_top_items(self, plan: SearchPlan) -> tuple[np.ndarray, np.ndarray]:
        """Return the most frequent items, and their counts in each class."""
        items = select_top_items(self._prepare_database(plan)[1], len(plan.min_counts))
        return items, self._count_items(plan, items)

    def sample_groups(self, plan: SearchPlan, stride: int) -> None:
        """Return None: this searcher does not estimate thresholds from a sample."""

    def supports_backscan(self, plan: SearchPlan) -> bool:
        """Return False: backscan pruning needs a depth-first search."""
        return False

    def mine_patterns(self, plan: SearchPlan, policy: ThresholdPolicy | None = None) -> SearchResult:
        """Return the frequent patterns under `plan`. `policy` may raise the thresholds during the search."""
        database, totals = self._prepare_database(plan)
        with SearchMonitor(plan) as monitor:
            item_batches = (
                (items, self._count_items(plan, items)) for items in batch_candidate_items(totals, plan)
            )
            return _LevelwiseSearch(database, len(totals), plan, policy, monitor).mine_levels(item_batches)


def _count_item_totals(partition: SequenceDatabase, plan: SearchPlan) -> np.ndarray:
    """Return the count of every item in `partition`, summed over the classes."""
    return LocalSearcher(partition).count_item_totals(plan)


def _count_items_by_class(partition: SequenceDatabase, plan: SearchPlan, items: np.ndarray) -> np.ndarray:
    """Return the count of each of `items` in each class of `partition`."""
    return LocalSearcher(partition).count_items_by_class(plan, items)


class _LevelwiseSearch:
    """The state of one search: the frequent patterns of each level so far, and their counts by class."""

    def __init__(
        self,
        database: DaskDatabase,
        n_items: int,
        plan: SearchPlan,
        policy: ThresholdPolicy | None,
        monitor: SearchMonitor,
    ) -> None:
        self._database = database
        self._n_items = n_items
        self._plan = plan
        self._policy = policy
        self._monitor = monitor
        # A candidate's suffix must be kept whatever its first item is.
        self._constraints = extension_rules.build_kernel_constraints(
            plan, np.arange(n_items), n_items
        )._replace(requires_start_item=False)
        self._thresholds = self._constraints.thresholds
        self._levels = [_ROOT]
        self._counts = [np.zeros((1, len(plan.min_counts)), np.int32)]

    def mine_levels(self, item_batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> SearchResult:
        """Start from `item_batches` of (items, counts), and add levels until no pattern can be extended."""
        self._add_level((self._build_singletons(items), counts) for items, counts in item_batches)
        while len(parents := self._find_extendable()):
            batches = (
                self._generate_pairs(parents)
                if len(self._levels) == 2
                else self._generate_candidates(parents)
            )
            self._add_level((batch, self._count_candidates(batch)) for batch in batches if len(batch.item))
        tree, nodes = _build_level_tree(self._levels)
        is_output = np.concatenate([self._is_output(level, size) for size, level in enumerate(self._levels)])
        return SearchResult(
            PatternTree(tree, permute_nodes(np.concatenate(self._counts), nodes)),
            permute_nodes(is_output, nodes),
        )

    def _build_singletons(self, items: np.ndarray) -> _Level:
        """Return the one-item patterns of `items`."""
        root = np.zeros_like(items)
        return _ROOT.extend_patterns(self._constraints, root, root + S_STEP, items, root)

    def _is_output(self, level: _Level, size: int) -> np.ndarray:
        """Return which patterns of `level`, which have `size` items, meet the constraints on the output."""
        return _vectorize(extension_rules.meets_output_constraints)(
            self._constraints, level.constraint_flags, level.length, size
        )

    def _meets_thresholds(self, counts: np.ndarray, size: int) -> np.ndarray:
        """Return which rows of `counts`, of patterns with `size` items, meet the current thresholds."""
        rank_keys = compute_rank_key(counts.sum(axis=1, dtype=np.int64), size)
        return (counts >= self._thresholds.min_counts).any(axis=1) & (
            rank_keys >= self._thresholds.min_rank_key[0]
        )

    def _add_level(self, batches: Iterable[tuple[_Level, np.ndarray]]) -> None:
        """Append a level of the frequent candidates in `batches` of (candidates, counts)."""
        size = len(self._levels)
        chunks = [_ROOT.take(_ZERO[:0])]
        counts = [self._counts[0][:0]]
        for candidates, candidate_counts in batches:
            is_frequent = self._meets_thresholds(candidate_counts, size)
            chunks.append(candidates.take(is_frequent))
            counts.append(candidate_counts[is_frequent])
            self._monitor.record_batch(len(counts[-1]))
            if self._policy:
                output_counts = counts[-1][self._is_output(chunks[-1], size)]
                self._policy.add_patterns(output_counts, np.full(len(output_counts), size))
                if self._policy.is_full:
                    self._policy.raise_thresholds(self._thresholds)
        self._levels.append(_Level(*map(np.concatenate, zip(*chunks, strict=True))))
        self._counts.append(np.concatenate(counts))

    def _find_extendable(self) -> np.ndarray:
        """Return the indices in the last level of the patterns whose extensions may be in the result."""
        size = len(self._levels) - 1
        can_extend = _vectorize(extension_rules.can_extend)(
            self._constraints, size, np.count_nonzero(self._counts[-1], axis=1)
        )
        return np.flatnonzero(can_extend & self._meets_thresholds(self._counts[-1], size + 1))

    def _generate_pairs(self, parents: np.ndarray) -> Iterator[_Level]:
        """Yield batches of the two-item candidates that extend the one-item patterns at `parents`."""
        items = self._levels[1].item
        plan = replace(self._plan, min_counts=self._thresholds.min_counts)
        for keys in find_candidate_pairs(self._database, plan, items, items[parents]):
            for start in range(0, len(keys), BATCH_SIZE):
                first, extension_type, second = np.unravel_index(
                    keys[start : start + BATCH_SIZE], (self._n_items, N_EXTENSION_TYPES, self._n_items)
                )
                yield self._levels[1].extend_patterns(
                    self._constraints,
                    items.searchsorted(first),
                    extension_type,
                    second,
                    items.searchsorted(second),
                )

    def _generate_candidates(self, parents: np.ndarray) -> Iterator[_Level]:
        """Yield batches of candidates: each pattern at `parents` plus each extension of its suffix."""
        level = self._levels[-1]
        constraints = self._constraints
        keys = encode_extension_keys(level.parent, level.extension_type, level.item, self._n_items)
        start, stop = (level.parent.searchsorted(level.suffix[parents], side) for side in ("left", "right"))
        boundaries = np.flatnonzero(np.diff(np.cumsum(stop - start) // BATCH_SIZE)) + 1
        for batch in np.split(np.arange(len(parents)), boundaries):
            sizes = (stop - start)[batch]
            parent = np.repeat(parents[batch], sizes)
            suffix = np.arange(len(parent)) + np.repeat(stop[batch] - np.cumsum(sizes), sizes)
            candidates = level.extend_patterns(
                constraints, parent, level.extension_type[suffix], level.item[suffix], suffix
            )
            is_i_step = candidates.extension_type == I_STEP
            flags = level.constraint_flags[parent]
            is_allowed = np.where(
                is_i_step,
                _vectorize(extension_rules.can_i_extend)(constraints, level.width[parent]),
                _vectorize(extension_rules.can_s_extend)(constraints, level.length[parent], flags),
            )
            is_allowed &= (candidates.extension_type != LEAD_STEP) | _vectorize(
                extension_rules.can_lead_extend
            )(constraints, flags)
            # The candidate without its second-to-last item must be frequent, unless that merges two gaps.
            sibling_type = np.where(is_i_step, level.extension_type[parent], candidates.extension_type)
            sibling = encode_extension_keys(
                level.parent[parent], sibling_type, candidates.item, self._n_items
            )
            merges_gaps = (
                (not self._plan.inherits_candidates) & ~is_i_step & (level.extension_type[parent] != I_STEP)
            )
            yield candidates.take(
                is_allowed & (merges_gaps | (keys.take(keys.searchsorted(sibling), mode="clip") == sibling))
            )

    def _count_candidates(self, candidates: _Level) -> np.ndarray:
        """Return the global count in each class of `candidates`, which extend the last level."""
        tree, nodes = _build_level_tree([*self._levels, candidates])
        nodes = nodes[-len(candidates.item) :]
        tree, node_map = extract_subtree(tree, nodes)
        if scale := self._plan.weight_scale:
            _, units = count_weighted_support(self._database, tree, self._plan.bounds, scale, in_units=True)
            return units[node_map[nodes]].astype(np.int32)
        return count_support(self._database, tree, self._plan.bounds)[node_map[nodes]]


def _build_level_tree(levels: list[_Level]) -> tuple[PrefixTree, np.ndarray]:
    """Return the prefix tree of `levels`, and the node of each of their patterns, level by level."""
    parent_offsets = np.cumsum([0, 0, *(len(level.item) for level in levels[:-2])])
    return build_preorder_tree(
        np.concatenate([level.parent + offset for level, offset in zip(levels, parent_offsets, strict=True)]),
        np.concatenate([level.extension_type for level in levels]),
        np.concatenate([level.item for level in levels]),
    )
