"""The matcher: it splits a database into batches and traverses a prefix tree over each batch."""

from collections.abc import Callable, Iterator

import numpy as np

from seqframe import limits
from seqframe._core import PrefixTree, SequenceDatabase, TimeBounds
from seqframe._jit import get_thread_count, parallel_map, run_checkpoint
from seqframe._matching.bitmap_batches import (
    BLOCK_SIZE,
    EMPTY_EXTENT,
    BatchExtent,
    BitmapBatch,
    BlockIndex,
    allocate_batch,
    load_batch,
)
from seqframe._matching.bitmap_idlists import (
    ENTRY_BYTES,
    TraversalPath,
    allocate_entry_stack,
    allocate_start_scratch,
    grow_entry_stack,
)
from seqframe._matching.constraint_tables import Negations, build_span_constraints, build_transition_table
from seqframe._matching.match_reports import REPORT_ENDS, REPORT_GROUPS, MatchReports
from seqframe._matching.occurrence_values import RECORD_BYTES, allocate_value_stack, grow_value_stack
from seqframe._matching.time_reversal import reverse_patterns, reverse_reports
from seqframe._matching.tree_traversal import (
    REPORT_OVERFLOW,
    STACK_OVERFLOW,
    VALUE_OVERFLOW,
    MatchPlan,
    NodeTable,
    TraversalState,
    propagate_subtree_stops,
    traverse_tree,
)

_BATCH_BLOCKS = 2048  # blocks per batch: enough to amortise one traversal of the tree
_BATCH_WORDS = 2**22  # batches shrink if their bitmaps or idlists would need more words than this
_SMALL_TREE_NODES = 64  # smaller trees get larger batches, to amortise the Python overhead per batch
_SAMPLE_ROWS = 2**17  # rows sampled to estimate the item frequencies
_THREAD_WORK = 2**19  # the minimum of nodes times blocks, plus rows, per thread
_INITIAL_STACK_CAPACITY = 2**12
_REPORT_CAPACITY = 2**18  # the initial capacity of a thread's report buffer


class Matcher:
    """Match the patterns `nodes` of `tree` (default: all), and produce reports of `report_kind`.

    With `as_rules`, `bounds.min_window` applies to each whole occurrence. `negations` and `bounds.arrow_gaps`
    require a tree that is a single path. A trailing negation applies to every requested node. With either and
    `bounds.per_event`, only the last node may be requested. REPORT_VALUES needs `row_values`, an int64 for
    each of `database.items`, and supports neither negations nor `bounds.per_event`.
    """

    def __init__(
        self,
        database: SequenceDatabase,
        tree: PrefixTree,
        bounds: TimeBounds,
        report_kind: int,
        nodes: np.ndarray | None = None,
        *,
        as_rules: bool = False,
        negations: Negations = (),
        row_values: np.ndarray | None = None,
    ) -> None:
        """Build the match plan, in reversed time if start events are counted."""
        is_requested = _build_node_mask(tree, nodes)
        is_reversed = bounds.per_event and report_kind != REPORT_ENDS
        if is_reversed:
            original_nodes = np.flatnonzero(is_requested)
            database = database.reverse()
            tree, nodes = reverse_patterns(tree, original_nodes)
            negations = [None if mask is None else mask[::-1] for mask in reversed(negations)]
            bounds = bounds._replace(arrow_gaps=bounds.arrow_gaps[::-1])
            is_requested = _build_node_mask(tree, nodes)
            self._original_nodes = np.zeros(tree.n_nodes, np.int32)
            self._original_nodes[nodes] = original_nodes
        self._database = database
        self._tree = tree
        self._row_values = row_values
        self._item_slots = _assign_item_slots(database, tree)
        self._n_slots = int(self._item_slots.max(initial=0)) + 1
        node_slots = np.append(np.int32(0), self._item_slots[tree.item[1:]])
        subtree_stop = np.arange(1, tree.n_nodes + 1, dtype=np.int32)
        propagate_subtree_stops(tree.parent, subtree_stop)

        bounds = bounds if as_rules else bounds._replace(min_window=None)
        spans = build_span_constraints(
            database,
            bounds,
            negations,
            tracks_starts=report_kind == REPORT_ENDS,
            has_values=row_values is not None,
        )
        # Whether a group satisfies `min_window` alone depends only on its earliest start.
        earliest_start_suffices = report_kind == REPORT_GROUPS and bounds.window is None and not negations
        allow_unbounded = not is_reversed and (earliest_start_suffices or not spans.tracks_starts)
        transitions, node_transitions = build_transition_table(
            database, tree, bounds, negations, allow_unbounded
        )
        node_table = NodeTable(
            node_transitions, node_slots, tree.n_items, tree.length, subtree_stop, is_requested
        )
        self._plan = MatchPlan(node_table, transitions, spans, report_kind, every_end=is_reversed)

    def scan_batches[T](
        self, consume: Callable[[Iterator[MatchReports]], T], max_groups: int | None = None
    ) -> list[T]:
        """Call `consume` once per thread with an iterator over that thread's reports. Return the results.

        A thread takes batches of up to `max_groups` consecutive groups in ascending order, and reports on
        each batch in node order. Counting per event preserves neither order. Each `MatchReports` is
        overwritten by the next.
        """
        blocks = BlockIndex(self._database)
        work = self._tree.n_nodes * blocks.n_blocks + len(self._database.items)
        n_threads = max(1, min(get_thread_count(), work // _THREAD_WORK))
        extents = self._split_into_batches(blocks, n_threads, max_groups)
        max_blocks = max((extent.n_blocks for extent in extents), default=1)
        pending = iter(extents)
        return parallel_map(
            lambda _: consume(self._generate_reports(pending, max_blocks)),
            range(min(n_threads, len(extents)) or 1),
        )

    def _split_into_batches(
        self, blocks: BlockIndex, n_threads: int, max_groups: int | None
    ) -> list[BatchExtent]:
        """Return the batch extents, sized to bound the memory per thread and to occupy `n_threads` evenly."""
        entries_per_block = int(self._tree.n_items.max()) * (
            BLOCK_SIZE if self._plan.spans.tracks_starts else 1
        )
        max_blocks = _BATCH_BLOCKS * (
            _SMALL_TREE_NODES // min(max(self._tree.n_nodes, 16), _SMALL_TREE_NODES)
        )
        batch_blocks = max(1, min(max_blocks, _BATCH_WORDS // max(self._n_slots, entries_per_block)))
        n_batches = -(-blocks.n_blocks // (batch_blocks * n_threads)) * n_threads
        if self._plan.every_end:
            return blocks.split_with_overlap(n_batches, self._find_earliest_start)
        return blocks.split_between_groups(n_batches, max_groups)

    def _find_earliest_start(self, end: int) -> int:
        """Return a lower bound for the start event of any occurrence that ends at or after event `end`."""
        start = end
        stops = self._plan.transitions.stop.reshape(-1, self._database.n_events)
        for _ in range(int(self._tree.length.max()) - 1):
            start = min(start, *(int(stop.searchsorted(np.int32(start), "right")) for stop in stops))
        return max(start, int(self._plan.spans.stop.searchsorted(np.int32(end), "right")))

    def _allocate_batch(self, extent: BatchExtent, max_blocks: int) -> BitmapBatch:
        """Return an empty batch that fits `extent` and every typical extent of up to `max_blocks` blocks.

        Only an oversized extent, which a very long group causes, gives rare items sparse slots.
        """
        typical_blocks = min(max_blocks, 2 * _BATCH_WORDS // self._n_slots)
        capacity = max(extent.n_blocks, typical_blocks, 1)
        n_dense_slots = self._n_slots
        # Sparse slots require idlists that are sorted by event.
        if capacity > typical_blocks and not self._plan.spans.tracks_all_starts:
            n_dense_slots = min(n_dense_slots, max(_BATCH_WORDS // capacity, 1))
        _check_match_bytes(n_dense_slots * capacity * 8)
        first_row, stop_row = self._database.item_offsets[[extent.first_event, extent.stop_event]].tolist()
        return allocate_batch(self._n_slots, n_dense_slots, capacity, stop_row - first_row)

    def _generate_reports(self, pending: Iterator[BatchExtent], max_blocks: int) -> Iterator[MatchReports]:
        """Yield the reports for each extent taken from `pending`, and grow the buffers when they overflow."""
        database = self._database
        batch = self._allocate_batch(EMPTY_EXTENT, max_blocks)
        state = TraversalState(
            allocate_entry_stack(_INITIAL_STACK_CAPACITY),
            TraversalPath(*np.zeros((3, int(self._tree.n_items.max()) + 2), np.int64)),
            allocate_start_scratch(max_blocks if self._plan.spans.tracks_all_starts else 0),
        )
        value_stack = None
        if self._row_values is not None:
            value_stack = allocate_value_stack(
                database, self._row_values, self._tree, _INITIAL_STACK_CAPACITY
            )
        max_reports = min(self._tree.n_nodes, _REPORT_CAPACITY)
        output = MatchReports(
            np.empty(max_reports, np.int32),
            np.zeros(max_reports + 1, np.int64),
            np.empty(_REPORT_CAPACITY, np.int32),
        )
        for extent in pending:
            if extent.n_blocks > batch.capacity or batch.n_dense_slots < self._n_slots:
                batch = self._allocate_batch(extent, max_blocks)
            batch = batch._replace(extent=extent)
            load_batch(database.group_offsets, database.item_offsets, database.items, self._item_slots, batch)
            node = 1
            while node < self._tree.n_nodes:
                run_checkpoint()
                node, n_reports, status = traverse_tree(self._plan, batch, state, value_stack, output, node)
                if n_reports:
                    reports = MatchReports(
                        output.nodes[:n_reports],
                        output.offsets[: n_reports + 1],
                        output.values[: output.offsets[n_reports]],
                    )
                    yield (
                        reverse_reports(reports, self._original_nodes, database.n_events)
                        if self._plan.every_end
                        else reports
                    )
                if status == STACK_OVERFLOW:
                    _check_match_bytes(2 * state.entries.capacity * ENTRY_BYTES)
                    state = state._replace(entries=grow_entry_stack(state.entries))
                elif status == REPORT_OVERFLOW and not n_reports:
                    _check_match_bytes(2 * output.values.nbytes)
                    output = output._replace(values=np.empty(2 * len(output.values), np.int32))
                if value_stack and (
                    status == VALUE_OVERFLOW or value_stack.capacity < state.entries.capacity
                ):
                    _check_match_bytes(2 * value_stack.capacity * RECORD_BYTES)
                    value_stack = grow_value_stack(value_stack)


def _assign_item_slots(database: SequenceDatabase, tree: PrefixTree) -> np.ndarray:
    """Return each item's slot in a batch: from 1 for the items of `tree`, and 0 for all other items.

    If the tree has many items, the most frequent get the lowest slots, which are the dense ones.
    """
    slots = np.zeros(database.n_items, np.int32)
    slots[tree.item[1:]] = 1
    items = np.flatnonzero(slots)
    if len(items) > _SMALL_TREE_NODES:
        sample = database.items[:: len(database.items) // _SAMPLE_ROWS + 1]
        items = items[np.argsort(-np.bincount(sample, minlength=database.n_items)[items])]
    slots[items] = np.arange(1, len(items) + 1)
    return slots


def _build_node_mask(tree: PrefixTree, nodes: np.ndarray | None) -> np.ndarray:
    """Return a mask of `nodes` (all nodes if None) that excludes the root."""
    mask = np.zeros(tree.n_nodes, bool)
    mask[slice(None) if nodes is None else nodes] = True
    mask[0] = False
    return mask


def _check_match_bytes(n_bytes: int) -> None:
    """Raise LimitError if an allocation of `n_bytes` exceeds `limits.MATCH_BYTES`."""
    limits.check_limit(
        "MATCH_BYTES",
        n_bytes,
        "The number of bytes needed to match these sequences in the longest groups",
        "Select fewer or shorter sequences, decrease window, or split very long groups with session.",
    )
