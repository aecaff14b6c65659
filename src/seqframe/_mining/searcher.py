"""The `Searcher` protocol, and its implementation for a database in this process."""

from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from seqframe._core import PatternTree, SequenceDatabase
from seqframe._mining.closed_patterns.backscan import CLOSED, MAXIMAL
from seqframe._mining.closed_patterns.single_group import list_group_prefixes, outputs_whole_group
from seqframe._mining.joins.cost_model import choose_bitmap_policy, is_small_table
from seqframe._mining.joins.extension_rules import build_kernel_constraints
from seqframe._mining.joins.item_counts import ItemCounts, count_items
from seqframe._mining.joins.projection import add_idlists, project_database
from seqframe._mining.joins.workspace import NodeBatch, Workspace
from seqframe._mining.planning.database_reduction import (
    split_groups,
    take_every_nth_group,
    trim_and_sort_groups,
)
from seqframe._mining.planning.long_groups import GroupSplit, RelaxedPolicy, split_off_long_groups
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.planning.threshold_policies import MAX_BATCH_SIZE, ThresholdPolicy
from seqframe._mining.scheduling.scheduler import Scheduler, SearchJob
from seqframe._mining.scheduling.search_monitor import SearchMonitor
from seqframe._mining.scheduling.tree_assembly import assemble_tree
from seqframe.errors import LimitError

_MAX_COUNT_CELLS = 2**22  # in one (items, classes) table of counts, most of whose items may be infrequent
_SAMPLE_BLOCK_EVENTS = 2_000  # consecutive events of a stream that are sampled together


class SearchResult(NamedTuple):
    """The patterns that a search kept: at least the output patterns and their prefixes."""

    pattern_tree: PatternTree
    is_output: np.ndarray  # per node: it meets the plan's size and item constraints

    def get_exact_counts(self, plan: SearchPlan) -> np.ndarray:
        """Return the counts by class, with -1 for non-output nodes if `plan` trimmed the database."""
        counts = self.pattern_tree.counts
        return np.where(self.is_output[:, None], counts, np.int32(-1)) if plan.trims_database else counts


class Searcher(Protocol):
    """Mines one database, locally or on a cluster, for plans that share their item constraints."""

    def count_top_items(self, plan: SearchPlan) -> tuple[np.ndarray, np.ndarray]:
        """Return the items that occur, or the most frequent if there are too many, and their class counts."""

    def sample_groups(self, plan: SearchPlan, stride: int) -> Searcher | None:
        """Return a searcher of one group in `stride`, or None if a sample would be no useful estimate."""

    def supports_backscan(self, plan: SearchPlan) -> bool:
        """Return whether `mine_patterns` applies `plan.only` itself."""

    def mine_patterns(self, plan: SearchPlan, policy: ThresholdPolicy | None = None) -> SearchResult:
        """Run `plan`. A `policy` receives the output patterns as found, and may raise the thresholds."""


class LocalSearcher:
    """A `Searcher` of a database in this process. It reuses its item counts across searches."""

    def __init__(self, database: SequenceDatabase) -> None:
        self.database = database
        self._item_counts: dict[Hashable, ItemCounts] = {}

    @cached_property
    def _group_split(self) -> GroupSplit | None:
        """The very long groups and the others, if there are any of the first."""
        return split_off_long_groups(self.database)

    @cached_property
    def _short_group_searcher(self) -> LocalSearcher:
        """A searcher of the groups that are not very long. There must be a `_group_split`."""
        assert self._group_split
        return LocalSearcher(self._group_split.short_groups)

    def _get_item_counts(self, plan: SearchPlan) -> ItemCounts:
        """Return the database as prepared for `plan`, with its item counts. They are computed once."""
        key = (plan.trim_key, plan.weight_scale)
        if key not in self._item_counts:
            database = trim_and_sort_groups(self.database, plan)
            units = plan.weight_scale.to_units(database) if plan.weight_scale else None
            self._item_counts[key] = count_items(database)._replace(units=units)
        return self._item_counts[key]

    def count_item_totals(self, plan: SearchPlan) -> np.ndarray:
        """Return the count of each item over all classes, with 0 for the items in `plan.exclude`."""
        totals = self._get_item_counts(plan).get_totals(plan.bounds.per_event)
        totals[plan.exclude] = 0
        return totals

    def count_items_by_class(self, plan: SearchPlan, items: np.ndarray) -> np.ndarray:
        """Return the counts of `items`, with shape (len(items), n_classes)."""
        return self._get_item_counts(plan).count_by_class(items, plan.bounds.per_event)

    def count_top_items(self, plan: SearchPlan) -> tuple[np.ndarray, np.ndarray]:
        """Return the items that occur, or the most frequent if there are too many, and their class counts."""
        items = select_top_items(self.count_item_totals(plan), len(plan.min_counts))
        return items, self.count_items_by_class(plan, items)

    def sample_groups(self, plan: SearchPlan, stride: int) -> Searcher | None:
        """Return a searcher of one group in `stride`, or None if the database is too small to sample."""
        if plan.weight_scale:  # a sample may miss the few groups that have most of the weight
            return None
        if self._group_split and not plan.bounds.per_event:
            return self._short_group_searcher.sample_groups(plan, stride)
        database = self._get_item_counts(plan).database
        if plan.bounds.per_event:  # few occurrences cross the boundaries of the blocks
            database = split_groups(database, _SAMPLE_BLOCK_EVENTS)
        is_large = database.n_groups >= 50 * stride and len(database.items) >= 100_000
        return LocalSearcher(take_every_nth_group(database, stride)) if is_large else None

    def supports_backscan(self, plan: SearchPlan) -> bool:
        """Return whether `mine_patterns` applies `plan.only` itself."""
        return plan.uses_backscan

    def mine_patterns(self, plan: SearchPlan, policy: ThresholdPolicy | None = None) -> SearchResult:
        """Run `plan`. A `policy` receives the output patterns as found, and may raise the thresholds."""
        if (split := self._group_split) and (relaxed := split.relax_plan(plan)):
            with suppress(LimitError):  # the lower thresholds admit too many patterns
                relaxed_policy = policy and RelaxedPolicy(policy, plan, relaxed)
                result = self._short_group_searcher._search_all_groups(relaxed, relaxed_policy)
                return SearchResult(*split.add_long_group_counts(*result, plan))
            if policy:
                policy.reset_scores()
        return self._search_all_groups(plan, policy)

    def _search_all_groups(self, plan: SearchPlan, policy: ThresholdPolicy | None) -> SearchResult:
        """Run `plan` in one search, however long the groups are."""
        totals = self.count_item_totals(plan)
        items = np.concatenate(
            [
                candidates[plan.is_frequent(self.count_items_by_class(plan, candidates))]
                for candidates in batch_candidate_items(totals, plan)
            ]
        )
        if len(items) and plan.bounds.per_event:  # one event with a rare item can follow many start events
            items = np.flatnonzero(totals)
        batches = _run_search(self._get_item_counts(plan), items, plan, policy) if len(items) else []
        return SearchResult(*assemble_tree(batches, items, self.database.n_classes))


def select_top_items(totals: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the items with nonzero `totals`, limited to the most frequent that fit `_MAX_COUNT_CELLS`."""
    items = np.flatnonzero(totals)
    max_items = _MAX_COUNT_CELLS // n_classes
    return items if len(items) <= max_items else np.argpartition(totals, -max_items)[-max_items:]


def batch_candidate_items(totals: np.ndarray, plan: SearchPlan) -> list[np.ndarray]:
    """Return the items whose `totals` allow them to be frequent, in batches that fit `_MAX_COUNT_CELLS`."""
    items = np.flatnonzero(totals >= max(plan.min_counts.min(), plan.min_total_count, 1))
    return np.array_split(items, len(items) * len(plan.min_counts) // _MAX_COUNT_CELLS + 1)


def build_search_job(
    item_counts: ItemCounts, items: np.ndarray, plan: SearchPlan, has_policy: bool
) -> SearchJob:
    """Project the database onto `items`, and choose the join strategy and the pruning for `plan`."""
    projected, extent = project_database(item_counts, items, plan)
    constraints = build_kernel_constraints(plan, items, item_counts.database.n_items)
    if has_policy:  # a policy may truncate a subtree depending on the size of its prefix
        constraints = constraints._replace(caches_subtrees=False)
    is_small = is_small_table(len(item_counts.database.items))
    closure = (CLOSED if plan.only == "closed" else MAXIMAL) if plan.uses_backscan else None
    # BackScan reads plain idlists, and a bitmap counts each group as 1, not as its start events.
    allows_bitmaps = not (plan.uses_backscan or plan.bounds.per_event)
    bitmap_policy = choose_bitmap_policy(projected, constraints, extent, is_small) if allows_bitmaps else None
    if not (bitmap_policy and bitmap_policy.covers_database):
        projected = add_idlists(projected, item_counts, items, plan.bounds)
    return SearchJob(projected, constraints, bitmap_policy, closure, plan.bounds.per_event or None, is_small)


def _choose_batch_size(plan: SearchPlan, policy: ThresholdPolicy | None) -> int:
    """Return the number of nodes after which a kernel call returns, so that `policy` can see them."""
    if policy is None:
        return MAX_BATCH_SIZE
    has_few_outputs = plan.required_flags or plan.prunes_by_remaining_events
    return min(policy.batch_size * (4 if has_few_outputs and not plan.uses_backscan else 1), MAX_BATCH_SIZE)


def _run_search(
    item_counts: ItemCounts, items: np.ndarray, plan: SearchPlan, policy: ThresholdPolicy | None
) -> list[NodeBatch]:
    """Mine the patterns of `items` under `plan`, and return the batches of nodes that the threads found."""
    if outputs_whole_group(item_counts.database, plan):
        return [list_group_prefixes(item_counts.database, items, plan)]
    job = build_search_job(item_counts, items, plan, policy is not None)
    thresholds = job.constraints.thresholds
    if plan.uses_backscan:  # it may expand a task twice and needs the same extensions, so these stay fixed
        thresholds = thresholds._replace(min_counts=thresholds.min_counts.copy())
    batches: list[NodeBatch] = []
    with SearchMonitor(plan, has_fixed_threshold=policy is None) as monitor:

        def collect_batch(batch: NodeBatch, workspace: Workspace) -> None:
            """Store the nodes of one kernel call, and report them to the monitor and the policy."""
            if len(batch.item):
                batches.append(batch)
            monitor.record_batch(len(batch.item), workspace)
            if policy:
                policy.add_patterns(batch.counts[batch.is_output], batch.n_items[batch.is_output])
                policy.prune_tasks(workspace, len(batch.item))
                if policy.is_full:
                    policy.raise_thresholds(thresholds)

        Scheduler(job, _choose_batch_size(plan, policy), collect_batch).run_search()
    return batches
