"""The stages of a scan that are the same for per-group and per-event counting. Scans work on any data.

A scan serves one extension type, in four stages:

1. `gather_span` concatenates the rows of the events at which an extension could end: the candidate rows.
2. `append_frequent_items` counts their items and finds the frequent ones.
3. `select_rows` selects the candidate rows of those items.
4. `per_group_idlists` or `per_event_idlists` writes the selected rows as the extensions' idlists.

Spans are short and vary in length, so a loop over each would spend most of its time on a mispredicted exit.
The loops over the concatenated rows have no such branch.
"""

from typing import NamedTuple

import numpy as np

from seqframe._core import I_STEP
from seqframe._jit import (
    VECTOR_WIDTH,
    as_int32_pointer,
    as_records,
    bisect_right_strided,
    copy_elements,
    fill_zeros,
    int64,
    jit_inline,
    jit_internal,
    mark_noinline,
    offset_pointer,
    prefetch_element,
    store_vector,
)
from seqframe._mining.joins.bit_packing import (
    INT32_MAX,
    get_high_half,
    get_low_half,
    get_row_item,
    get_window_stop,
    pack_entry,
    pack_pair,
    pack_row,
    starts_event,
)
from seqframe._mining.joins.search_inputs import (
    KernelConstraints,
    ProjectedDatabase,
    ScanContext,
    get_first_row,
)
from seqframe._mining.joins.workspace import CANDIDATES, SelectedRow, Span, Workspace, make_record_dtype

ROW_PADDING = 2 * VECTOR_WIDTH  # `gather_span` may read and write this many rows past the last
_MAX_WHOLE_BASKET_ROWS = 16  # reading this many rows costs about as much as bisecting them
_SELECTED_ROW = make_record_dtype(SelectedRow)
_SPAN_STRIDE = make_record_dtype(Span).itemsize // 4  # in int32 elements
_LOW_ONES = 2**32 - 1  # adding any positive value to this carries into the high half


class GatherTotals(NamedTuple):
    """The number of events and rows in the spans gathered so far."""

    n_events: int
    n_rows: int


class RowSelection(NamedTuple):
    """The number of selected rows, and the workspace arrays that map each to its span and extension."""

    size: int
    selected_rows: np.ndarray
    candidate_rows: np.ndarray
    candidate_spans: np.ndarray
    spans: np.ndarray
    extension_of_item: np.ndarray
    extensions: np.ndarray


class ResolvedRow(NamedTuple):
    """A selected row, as indices of its extension, its span, and its event among those of all spans."""

    extension: int
    span: int
    event_rank: int


@jit_inline
def make_scan_context(database: ProjectedDatabase, workspace: Workspace) -> ScanContext:
    """Return the fields of `database` and `workspace` that `gather_span` and its callers use."""
    return ScanContext(
        database.rows,
        database.row_offsets,
        database.group_stop,
        database.has_baskets,
        database.has_window,
        workspace.spans,
        workspace.candidate_rows,
        workspace.candidate_spans,
        workspace.capacities[CANDIDATES] - ROW_PADDING,
    )


@jit_inline
def gather_span(
    context: ScanContext,
    span: int,
    first: int,
    stop: int,
    window_stop: int,
    totals: GatherTotals,
    prefetch_row: int,
) -> GatherTotals:
    """Record the events `range(first, stop)` as `span`, and append their rows to the candidate rows.

    Returns the updated `totals`, which also count rows that did not fit. Whole vectors are copied, and the
    next span overwrites the excess. `prefetch_row` is the first row of a later span.
    """
    first_row = get_first_row(context, first)
    n_rows = get_first_row(context, stop) - first_row
    context.spans[span].origin = pack_entry(first - totals.n_events, window_stop)
    _copy_rows(context, span, first_row, n_rows, totals, prefetch_row)
    return GatherTotals(totals.n_events + stop - first, totals.n_rows + n_rows)


@jit_inline
def gather_end_event(
    context: ScanContext,
    span: int,
    event: int,
    item: int,
    window_stop: int,
    totals: GatherTotals,
    prefetch_row: int,
) -> GatherTotals:
    """Like `gather_span` for one `event` that contains `item`, but a large basket omits its lesser items."""
    first_row = int64(context.row_offsets[event])
    stop_row = int64(context.row_offsets[event + 1])
    if stop_row - first_row > _MAX_WHOLE_BASKET_ROWS:
        first_row = bisect_right_strided(context.rows, 1, first_row, stop_row, pack_row(item, 1)) - 1
    context.spans[span].origin = pack_entry(event - totals.n_events, window_stop)
    _copy_rows(context, span, first_row, stop_row - first_row, totals, prefetch_row)
    if totals.n_rows < context.capacity:
        context.candidate_rows[totals.n_rows] |= pack_row(0, 1)
    return GatherTotals(totals.n_events + 1, totals.n_rows + stop_row - first_row)


@jit_inline
def _copy_rows(
    context: ScanContext, span: int, first_row: int, n_rows: int, totals: GatherTotals, prefetch_row: int
) -> None:
    """Append `n_rows` rows from `first_row` to the candidate rows as those of `span`, if they fit."""
    prefetch_element(context.rows, prefetch_row)
    prefetch_element(context.rows, prefetch_row + VECTOR_WIDTH - 1)
    if totals.n_rows + n_rows <= context.capacity:
        source = offset_pointer(context.rows, first_row)
        target = offset_pointer(context.candidate_rows, totals.n_rows)
        target_spans = offset_pointer(context.candidate_spans, totals.n_rows)
        copy_elements(target, source, VECTOR_WIDTH)
        store_vector(target_spans, span)
        n_copied = VECTOR_WIDTH
        while n_copied < n_rows:
            prefetch_element(context.rows, prefetch_row + n_copied + VECTOR_WIDTH)
            copy_elements(
                offset_pointer(target, n_copied), offset_pointer(source, n_copied), 2 * VECTOR_WIDTH
            )
            store_vector(offset_pointer(target_spans, n_copied), span)
            store_vector(offset_pointer(target_spans, n_copied + VECTOR_WIDTH), span)
            n_copied += 2 * VECTOR_WIDTH


@jit_inline
def append_frequent_items(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    extension_type: int,
    n_candidates: int,
    n_extensions: int,
    per_event: bool | None,
) -> int:
    """Count the items of the candidate rows, and append those frequent in any class as extensions.

    `workspace.extensions` already holds `n_extensions`. Returns the new number.
    """
    extensions = workspace.extensions
    task = workspace.current_task[0]
    first = n_extensions
    begin = 0
    min_item = task.item + 1 if extension_type == I_STEP else 0  # the items of an itemset are sorted
    for label in range(database.n_classes):
        end = n_candidates
        if label + 1 < database.n_classes:
            end = _find_class_boundary(workspace, begin, n_candidates, database.class_stop[label])
        min_count = constraints.thresholds.min_counts[label]
        counts_groups = per_event is None and not database.is_weighted
        if end - begin >= (min_count if counts_groups else 1) and task.count >= min_count:
            base = _advance_counter_base(database, workspace)
            rows = offset_pointer(workspace.candidate_rows, begin)
            row_spans = offset_pointer(workspace.candidate_spans, begin)
            outputs = (workspace.item_counters, workspace.frequent_items)
            if counts_groups:
                n_frequent = _count_units(
                    rows, row_spans, end - begin, workspace.spans, outputs, base, min_count, None
                )
            else:
                n_frequent = _count_units(
                    rows, row_spans, end - begin, workspace.spans, outputs, base, min_count, True
                )
            for k in range(n_frequent):
                item = workspace.frequent_items[k]
                if item >= min_item and not workspace.extension_of_item[item]:
                    extensions[n_extensions].item = item
                    extensions[n_extensions].count = get_high_half(workspace.item_counters[item]) - base
                    n_extensions = workspace.extension_of_item[item] = n_extensions + 1
        begin = end
    for k in range(first, n_extensions):
        extensions[k].extension_type = extension_type
        workspace.extension_of_item[extensions[k].item] = 0
    return n_extensions


@jit_inline
def _find_class_boundary(workspace: Workspace, low: int, high: int, class_stop: int) -> int:
    """Return the first candidate row in `range(low, high)` past the class that ends at `class_stop`.

    Returns `high` if there is none.
    """
    if low >= high:
        return low
    spans = workspace.candidate_spans
    window_stops = offset_pointer(as_int32_pointer(workspace.spans), 1)  # the high half of each `origin`
    span = bisect_right_strided(window_stops, _SPAN_STRIDE, spans[low], spans[high - 1] + 1, class_stop)
    return bisect_right_strided(spans, 1, low, high, span - 1)


@jit_inline
def _advance_counter_base(database: ProjectedDatabase, workspace: Workspace) -> int:
    """Return a value that no item counter exceeds, for the next scan to treat as zero.

    The counters then need clearing only when the base would overflow 31 bits.
    """
    state = workspace.state
    max_count = workspace.current_task[0].count
    if state.counter_base + max_count > INT32_MAX:
        fill_zeros(workspace.item_counters, database.n_items)
        state.counter_base = 0
    state.counter_base += max_count
    return state.counter_base - max_count


@jit_internal
def _count_units(
    rows: np.ndarray,
    row_spans: np.ndarray,
    n_rows: int,
    spans: np.ndarray,
    outputs: tuple[np.ndarray, np.ndarray],
    base: int,
    min_count: int,
    has_unit_ranges: bool | None,
) -> int:
    """Count each item's distinct units in the candidate `rows` of one class.

    A span is one unit, its group, or with `has_unit_ranges` a range of start events or weight units.
    `outputs` are the counters, and an array for the items that reach `min_count`, whose number is returned.
    A counter is `pack_pair(_LOW_ONES - stop_unit, base + count)`, so a later unit carries into the count.
    """
    mark_noinline()
    counters, frequent_items = outputs
    zero = pack_pair(_LOW_ONES, base)
    threshold = pack_pair(_LOW_ONES, base + min_count)
    n_frequent = 0
    for k in range(n_rows):
        item = get_row_item(rows[k])
        # `get_low_half` of an int32 tells LLVM that it is not negative, which saves instructions.
        span = spans[get_low_half(row_spans[k])]
        old = max(counters[item], zero)
        stop_unit = get_low_half(span.stop_unit)
        if has_unit_ranges is None:
            new = (old + stop_unit) | _LOW_ONES
            may_cross_threshold = new == threshold
        else:
            new = (old | _LOW_ONES) + pack_pair(
                0, stop_unit - max(span.first_unit, _LOW_ONES - get_low_half(old))
            )
            may_cross_threshold = ((old | _LOW_ONES) - threshold) ^ (new - threshold) < 0
        counters[item] = new - stop_unit
        if may_cross_threshold:
            frequent_items[n_frequent] = item
            n_frequent += (old | _LOW_ONES) < threshold
    return n_frequent


@jit_inline
def select_rows(workspace: Workspace, n_candidates: int, first: int, stop: int) -> RowSelection:
    """Select the candidate rows of the extensions `range(first, stop)`. Call `clear_selection` afterwards."""
    extensions = workspace.extensions
    extension_of_item = workspace.extension_of_item
    for k in range(first, stop):
        extension_of_item[extensions[k].item] = k + 1
        extensions[k].n_selected = extensions[k].last_window_stop = extensions[k].stop_unit = 0
    return RowSelection(
        _write_selected_rows(
            workspace.candidate_rows, n_candidates, extension_of_item, workspace.selected_rows
        ),
        workspace.selected_rows,
        workspace.candidate_rows,
        workspace.candidate_spans,
        workspace.spans,
        extension_of_item,
        extensions,
    )


@jit_internal
def _write_selected_rows(
    rows: np.ndarray, n_rows: int, extension_of_item: np.ndarray, selected_rows: np.ndarray
) -> int:
    """Write a packed `SelectedRow` for each of `rows` whose item has an extension. Returns their number."""
    mark_noinline()
    n_selected = 0
    position = pack_pair(0, -1) - 1  # one before event rank 0 and candidate 0
    for k in range(n_rows):
        row = rows[k]
        position = selected_rows[n_selected] = position + pack_pair(starts_event(row), 1)
        n_selected += extension_of_item[get_row_item(row)] != 0
    return n_selected


@jit_inline
def clear_selection(workspace: Workspace, first: int, stop: int) -> None:
    """Reset `workspace.extension_of_item` to 0 for the extensions `range(first, stop)`."""
    for k in range(first, stop):
        workspace.extension_of_item[workspace.extensions[k].item] = 0


@jit_inline
def resolve_row(selection: RowSelection, k: int) -> ResolvedRow:
    """Return the extension, span and event rank of selected row `k`."""
    row = as_records(selection.selected_rows, _SELECTED_ROW)[k]
    candidate = get_low_half(row.candidate)
    extension = (
        get_low_half(selection.extension_of_item[get_row_item(selection.candidate_rows[candidate])]) - 1
    )
    return ResolvedRow(
        extension, get_low_half(selection.candidate_spans[candidate]), get_low_half(row.event_rank)
    )


@jit_internal
def count_selected_rows(selection: RowSelection) -> None:
    """Add each extension's number of selected rows to its `n_selected`."""
    mark_noinline()
    for k in range(selection.size):
        selection.extensions[resolve_row(selection, k).extension].n_selected += 1


@jit_internal
def count_extensions_by_class(
    database: ProjectedDatabase,
    selection: RowSelection,
    counts: np.ndarray,
    first: int,
    stop: int,
    per_event: bool | None,
) -> None:
    """Fill `counts` (extensions by classes) and `Extension.count` for the extensions `range(first, stop)`.

    This includes the classes in which an extension is not frequent.
    """
    mark_noinline()
    n_classes = database.n_classes
    label = 0
    fill_zeros(offset_pointer(counts, first * n_classes), (stop - first) * n_classes)
    for k in range(first, stop):
        selection.extensions[k].count = 0
    for k in range(selection.size):
        row = resolve_row(selection, k)
        span = selection.spans[row.span]
        extension = selection.extensions[row.extension]
        while get_window_stop(span.origin) > database.class_stop[label]:
            label += 1
        if per_event is None and not database.is_weighted:
            n_new_units = int64(span.stop_unit > extension.stop_unit)
        else:
            n_new_units = span.stop_unit - max(span.first_unit, extension.stop_unit)
        counts[row.extension * n_classes + label] += n_new_units
        extension.count += n_new_units
        extension.stop_unit = span.stop_unit
