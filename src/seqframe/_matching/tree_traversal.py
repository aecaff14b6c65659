"""The preorder traversal of a prefix tree over one batch. Each node's idlist is derived from its parent's."""

from typing import NamedTuple

import numpy as np

from seqframe._jit import as_pointer, jit_kernel, offset_pointer
from seqframe._matching.bitmap_batches import BitmapBatch
from seqframe._matching.bitmap_idlists import (
    OVERFLOW,
    EntryStack,
    StartScratch,
    TraversalPath,
    intersect_with_item,
    select_latest_starts,
    write_item_idlist,
    write_successors,
    write_unbounded_successors,
)
from seqframe._matching.constraint_tables import (
    SAME_EVENT,
    SpanConstraints,
    TransitionTable,
    get_successor_ranges,
)
from seqframe._matching.match_reports import (
    REPORT_ENDS,
    REPORT_LAST_SPANS,
    REPORT_OCCURRENCES,
    MatchReports,
    ReportRequest,
    append_last_spans,
    write_ends,
    write_groups,
    write_occurrences,
    write_value,
)
from seqframe._matching.occurrence_values import ValueStack, sum_group_maxima, write_value_records

# The statuses of `traverse_tree`.
PAUSED, STACK_OVERFLOW, REPORT_OVERFLOW, VALUE_OVERFLOW = range(4)

_MAX_WORK_PER_CALL = 2**22  # entries processed: a few hundredths of a second, so Ctrl-C stays responsive


class NodeTable(NamedTuple):
    """The nodes of a prefix tree in preorder, with the attributes that the traversal reads."""

    transition: np.ndarray  # int16: the node's row in the `TransitionTable`
    slot: np.ndarray  # int32: the slot of the node's item in a batch
    depth: np.ndarray  # int32: the number of items
    length: np.ndarray  # int32: the number of events
    subtree_stop: np.ndarray  # int32: the first node after this node's subtree
    is_requested: np.ndarray  # bool: whether to report on the node


class MatchPlan(NamedTuple):
    """What to match and what to report. It is shared by all batches and threads."""

    nodes: NodeTable
    transitions: TransitionTable
    spans: SpanConstraints
    report_kind: int
    every_end: bool  # report on each end event instead of each group


class TraversalState(NamedTuple):
    """The mutable arrays of one thread."""

    entries: EntryStack
    path: TraversalPath
    start_scratch: StartScratch


@jit_kernel
def propagate_subtree_stops(parent: np.ndarray, subtree_stop: np.ndarray) -> None:
    """Update `subtree_stop` in place, from `node + 1` to the first node after the subtree of `node`."""
    for node in range(len(parent) - 1, 0, -1):
        subtree_stop[parent[node]] = max(subtree_stop[parent[node]], subtree_stop[node])


@jit_kernel
def traverse_tree(
    plan: MatchPlan,
    batch_arrays: BitmapBatch,
    state: TraversalState,
    value_stack: ValueStack | None,
    output: MatchReports,
    node: int,
) -> tuple[int, int, int]:
    """Match the nodes from `node` on against the batch, and write the requested reports to `output`.

    Stop at the end of the tree, after a bounded amount of work, or when an array is full. Return the node at
    which to resume, the number of reports and a status. `value_stack` is None unless values are reported,
    so that the other reports do not compile that code.
    """
    nodes = as_pointer(plan.nodes)
    transitions = as_pointer(plan.transitions)
    spans = as_pointer(plan.spans)
    batch = as_pointer(batch_arrays)
    entries = as_pointer(state.entries)
    path = as_pointer(state.path)
    reports = as_pointer(output)
    n_reports = work = 0
    while node < len(plan.nodes.slot) and n_reports < len(output.nodes) and work < _MAX_WORK_PER_CALL:
        slot = nodes.slot[node]
        if not batch.block_counts[slot]:  # true for most nodes if there are many items
            node = nodes.subtree_stop[node]
            work += 1
            continue
        depth = nodes.depth[node]
        transition = nodes.transition[node]
        if depth == 1:
            low = 0
            high = write_item_idlist(batch, entries, slot, spans.tracks_starts)
        else:
            source = path.low[depth - 1]
            low = path.high[depth - 1]
            if transition != SAME_EVENT:
                if transition == path.transition[depth]:  # the previous sibling wrote the same successors
                    successors_stop = path.low[depth]
                elif transitions.is_unbounded[transition]:
                    successors_stop = write_unbounded_successors(batch, entries, source, low)
                else:
                    successors = get_successor_ranges(transitions, transition)
                    successors_stop = write_successors(batch, entries, source, low, successors, spans)
                source, low = low, successors_stop
            if low == OVERFLOW:
                return node, n_reports, STACK_OVERFLOW
            high = intersect_with_item(batch, entries, source, low, slot, spans.tracks_starts)
            work += low - source if slot < batch.n_dense_slots else batch.block_counts[slot]
        if high == OVERFLOW:
            return node, n_reports, STACK_OVERFLOW
        path.transition[depth] = transition
        path.low[depth] = low
        path.high[depth] = high
        path.transition[depth + 1] = SAME_EVENT  # no child has written a successor list yet
        work += 1 + high - low
        if high == low:
            node = nodes.subtree_stop[node]
            continue
        if value_stack is not None:
            if not write_value_records(
                batch, entries, transitions, path, as_pointer(value_stack), node, depth
            ):
                return node, n_reports, VALUE_OVERFLOW
            work += value_stack.depth_stops[depth] - value_stack.depth_stops[depth - 1]
        if nodes.is_requested[node]:
            if spans.tracks_all_starts and plan.report_kind < REPORT_ENDS:
                scratch = as_pointer(state.start_scratch)
                low, high = (
                    high,
                    select_latest_starts(batch, entries, low, high, spans, scratch, plan.every_end),
                )
                if high == OVERFLOW:
                    return node, n_reports, STACK_OVERFLOW
            while low < high and entries.block[low] < batch.extent.n_overlap_blocks:
                low += 1
            offset = reports.offsets[n_reports]
            request = ReportRequest(
                low, high, offset_pointer(reports.values, offset), len(output.values) - offset
            )
            if value_stack is not None:
                value = sum_group_maxima(batch, entries, spans, path, as_pointer(value_stack), depth)
                size = write_value(request, value)
            elif plan.report_kind == REPORT_OCCURRENCES or plan.report_kind == REPORT_LAST_SPANS:
                size = write_occurrences(
                    batch, entries, request, transitions, path, depth, nodes.length[node], plan.every_end
                )
                if plan.report_kind == REPORT_LAST_SPANS:
                    size = append_last_spans(batch, entries, request, size, nodes.length[node])
            elif plan.report_kind == REPORT_ENDS or plan.every_end:
                size = write_ends(batch, entries, request, plan.report_kind == REPORT_ENDS)
            else:
                size = write_groups(batch, entries, request)
            if size == OVERFLOW:
                return node, n_reports, REPORT_OVERFLOW
            reports.nodes[n_reports] = node
            reports.offsets[n_reports + 1] = offset + size
            n_reports += size > 0
            work += size
        node += 1
    return node, n_reports, PAUSED
