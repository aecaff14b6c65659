"""Collecting the matcher's reports into one array: each pattern's supporting groups or occurrences."""

from collections.abc import Callable, Iterator

import numpy as np

from seqframe._core import PrefixTree, SequenceDatabase, TimeBounds
from seqframe._jit import (
    allocate_array,
    as_pointer,
    copy_elements,
    jit_kernel,
    offset_pointer,
    sizes_to_offsets,
)
from seqframe._matching.constraint_tables import Negations
from seqframe._matching.match_reports import (
    REPORT_GROUPS,
    REPORT_LAST_SPANS,
    REPORT_OCCURRENCES,
    MatchReports,
)
from seqframe._matching.matcher import Matcher

# Receives the number of values collected so far, and raises if that is too many.
type SizeCheck = Callable[[int], None]


def find_supporting_groups(
    database: SequenceDatabase, tree: PrefixTree, nodes: np.ndarray, bounds: TimeBounds, check_size: SizeCheck
) -> tuple[np.ndarray, np.ndarray]:
    """Return `(offsets, groups)`: the sorted `groups[offsets[k] : offsets[k + 1]]` contain `nodes[k]`."""
    offsets, groups = collect_matches(database, tree, nodes, bounds, REPORT_GROUPS, check_size)
    segments = map(slice, offsets[nodes].tolist(), offsets[nodes + 1].tolist(), strict=True)
    return (
        sizes_to_offsets(offsets[nodes + 1] - offsets[nodes]),
        np.concatenate([groups[:0], *(groups[segment] for segment in segments)]),
    )


def collect_matches(
    database: SequenceDatabase,
    tree: PrefixTree,
    nodes: np.ndarray,
    bounds: TimeBounds,
    report_kind: int,
    check_size: SizeCheck = lambda _: None,
    *,
    as_rules: bool = False,
    negations: Negations = (),
) -> tuple[np.ndarray, np.ndarray]:
    """Return `(offsets, values)`, where `values[offsets[n] : offsets[n + 1]]` is the report for tree node n.

    Only `nodes` are matched. Reports are in ascending order, and the events of one occurrence are
    consecutive. `check_size` is called with the number of values as it grows. See `Matcher` for the other
    parameters.
    """
    chunks: list[MatchReports] = []
    thread_totals: list[list[int]] = []

    def store_reports(thread_reports: Iterator[MatchReports]) -> np.ndarray:
        """Append copies of the reports to `chunks`. Return the number of values for node n at index n + 1."""
        sizes = np.zeros(tree.n_nodes + 1, np.int64)
        thread_totals.append(thread_total := [0])
        for reports in thread_reports:
            thread_total[0] += len(reports.values)
            check_size(sum(total for (total,) in thread_totals))
            sizes[reports.nodes + 1] += np.diff(reports.offsets)
            chunks.append(MatchReports._make(array.copy() for array in reports))
        return sizes

    matcher = Matcher(database, tree, bounds, report_kind, nodes, as_rules=as_rules, negations=negations)
    offsets = np.cumsum(np.sum(matcher.scan_batches(store_reports), axis=0))
    values = allocate_array(offsets[-1], np.int32)
    cursors = offsets.copy()
    widths = get_report_widths(tree, report_kind)
    # A chunk's first value is a group or a start event of its own batch, so it determines the batch order.
    chunks.sort(key=lambda chunk: -chunk.values[0])
    while chunks:
        _scatter_chunk(chunks.pop(), widths, cursors, values)
    return offsets, values


def get_report_widths(tree: PrefixTree, report_kind: int) -> np.ndarray:
    """Return, for each node of `tree`, the number of columns in its report."""
    if report_kind == REPORT_LAST_SPANS:
        return tree.length + 2
    return tree.length if report_kind == REPORT_OCCURRENCES else np.ones_like(tree.length)


@jit_kernel
def _scatter_chunk(chunk: MatchReports, widths: np.ndarray, cursors: np.ndarray, values: np.ndarray) -> None:
    """Copy each node's report from `chunk` to `values` at `cursors[node]`, and advance that cursor.

    A report with `widths[node]` events per occurrence is transposed, so each occurrence is contiguous.
    """
    reports = as_pointer(chunk)
    for k in range(len(chunk.nodes)):
        node = reports.nodes[k]
        size = reports.offsets[k + 1] - reports.offsets[k]
        source = offset_pointer(reports.values, reports.offsets[k])
        target = offset_pointer(as_pointer(values), cursors[node])
        cursors[node] += size
        width = widths[node]
        if width == 1:
            copy_elements(target, source, size)
        else:
            n_occurrences = size // width
            for occurrence in range(n_occurrences):
                for position in range(width):
                    target[occurrence * width + position] = source[position * n_occurrences + occurrence]
