"""The mutable state of a search: one thread's buffers, and the record types stored in them.

docs/internals/engine.md gives the owner and lifetime of each buffer.
"""

from typing import NamedTuple

import numpy as np

from seqframe._jit import jit_inline

type Int32 = int  # declares a 32-bit record field

_FIELD_DTYPES: frozendict[object, type] = frozendict({int: np.int64, Int32: np.int32})


def make_record_dtype(record: type) -> np.dtype:
    """Return the structured dtype for the annotations of the class `record`, each `int` or `Int32`.

    In a kernel, indexing an array of this dtype gives a reference whose fields can be assigned. A record
    returned from a function is a copy.
    """
    fields = record.__annotations__
    for name, annotation in fields.items():
        if annotation not in _FIELD_DTYPES:
            raise TypeError(
                f"Field {record.__name__}.{name} must be annotated as int or Int32, got {annotation!r}."
            )
    return np.dtype((np.record, [(name, _FIELD_DTYPES[fields[name]]) for name in fields]), align=True)


class Task:
    """A frequent pattern whose extensions have not been counted yet."""

    node: int  # its node id
    extension_type: int  # of its last item
    item: int  # its last item
    n_items: int
    length: int  # in itemsets
    width: int  # of its last itemset
    flags: int  # the item constraints that it satisfies
    count: int
    extends_by_lead: Int32  # 1 if its extensions start a rule's consequent
    n_processed: Int32  # extensions already processed, if an earlier kernel call returned partway
    deferred_at: int  # skip the task if `State.n_long_patterns` still has this value; or NOT_DEFERRED
    begin: int  # its idlist is `arena[begin:end]`, except that a scanned single item uses the database's
    end: int
    arena_top: int  # the arena is free from this offset
    sibling_masks: int  # arena offset of the item masks of its frequent siblings, or NO_BITMAP
    column: int  # of `item` in the bitmap projection
    needs_intersection: Int32  # 1 if the idlist is still the parent's, to be ANDed with the bits of `column`
    empty_scans: Int32  # without bitmaps: a bit for each extension type that has no frequent extension


class Extension:
    """A frequent one-item extension of the current task."""

    extension_type: int
    item: int
    count: int  # set by scans; until the idlist is written, the count in the first class where it is frequent
    column: Int32  # this field and the next three are as in `Task`
    empty_scans: Int32
    begin: int
    end: int
    n_selected: int  # this field and the next two are scratch for the scan that writes its idlist
    last_window_stop: Int32
    stop_unit: Int32  # the units before this one have been counted


class Span:
    """A range of events whose rows a scan reads, and the units that an item in it counts toward.

    A unit is what support counts: a group or, with `per="event"`, a start event. A group is a single unit,
    identified by `stop_unit` alone.
    """

    origin: int  # adding a row's `SelectedRow.event_rank` gives the idlist entry for its event
    first_unit: Int32  # `first_unit` and `stop_unit` never decrease from one span to the next
    stop_unit: Int32


class SelectedRow:
    """A candidate row whose item is a frequent extension. It is written as one `pack_pair`."""

    event_rank: Int32  # index of its event among the events of all spans
    candidate: Int32  # index in `Workspace.candidate_rows`


class MaskEvent:
    """An event of a bitmap projection whose item mask is to be counted."""

    event: Int32
    group_continues: Int32  # -1 (all bits set) if the next MaskEvent is in the same group, else 0


class GroupRow:
    """A row of the group that is being added to a bitmap projection."""

    event: Int32  # in the database's numbering
    column: Int32


class State:
    """The scalar state of one thread's search."""

    n_tasks: int
    n_nodes: int  # found in this kernel call
    work: int  # done in this kernel call, in estimated nanoseconds
    counter_base: int  # no count in `Workspace.item_counters` exceeds this
    n_long_patterns: int  # patterns found that have at least `min_length` itemsets
    n_bitmaps: int  # bitmap projections built by this thread
    cache_position: int  # total words written to the subtree cache
    cache_start: int  # `cache_position` at the start of this kernel call
    cache_credit: int  # cache lookups are skipped while this is negative
    idlist_hash: int  # of the current task; 0 until it has been looked up in the cache
    arena_top: int  # after an expansion: `Task.arena_top` for the extensions
    sibling_masks: int  # after an expansion: `Task.sibling_masks` for the extensions


NOT_DEFERRED = -1
NO_BITMAP = -1

# An expansion returns the number of frequent extensions, or one of these statuses.
NEEDS_CAPACITY = -1  # a buffer must grow; the expansion can then be repeated
MOVED_TO_BITMAP = -2  # the task is now in a new bitmap projection, and must be expanded there
CACHE_HIT = -3  # the subtree of an earlier task can be copied

# The growable buffers, as indices of `Workspace.capacities`. Arrays with the same index have the same size.
BUFFERS = ARENA, BITMAP, TASKS, PATH, SPANS, CANDIDATES, MASK_EVENTS, GROUP_ROWS, EMBEDDINGS = range(9)


class Workspace(NamedTuple):
    """One thread's memory. A name in capitals is the array's index in `BUFFERS`."""

    state: State
    capacities: np.ndarray  # per buffer
    requested_capacities: np.ndarray  # per buffer: the capacity needed before the search can continue
    # Kept from task to task:
    tasks: np.ndarray  # TASKS: a stack of Task
    current_task: np.ndarray  # a copy of the Task being expanded, since its extensions overwrite its slot
    path: np.ndarray  # PATH: the current task's pattern, as one `pack_extension` per item
    arena: np.ndarray  # ARENA: the tasks' idlists and sibling masks
    bitmap: np.ndarray  # BITMAP: see `BitmapProjection`
    item_counters: np.ndarray  # per item; see `_count_units` in scans/candidate_rows.py
    cache_ring: np.ndarray  # see subtree_cache.py
    cache_slots: np.ndarray
    # The result of one expansion:
    extensions: np.ndarray  # of Extension
    counts: np.ndarray  # extensions by classes
    # Scratch for a scan:
    spans: np.ndarray  # SPANS
    candidate_rows: np.ndarray  # CANDIDATES: the rows of all spans, concatenated
    candidate_spans: np.ndarray  # CANDIDATES: the span index of each
    frequent_items: np.ndarray  # the items that have reached one class's `min_count`
    selected_rows: np.ndarray  # CANDIDATES: of SelectedRow
    extension_of_item: np.ndarray  # 1 + the extension's index; all 0 between uses
    # Scratch for building a bitmap projection:
    column_keys: np.ndarray  # a sort key for each of its items
    column_of_item: np.ndarray  # 1 + the column; all 0 between uses
    group_rows: np.ndarray  # GROUP_ROWS: of GroupRow
    group_events: np.ndarray  # GROUP_ROWS: the distinct events of `group_rows`
    # Scratch for an expansion in a bitmap projection:
    mask_events: np.ndarray  # MASK_EVENTS
    mask_counts: np.ndarray  # classes by the 64 items of a mask word
    write_cursors: np.ndarray  # per item of a mask word: the arena offset of its next entry
    # Scratch for the closed and maximal checks:
    embeddings: np.ndarray  # EMBEDDINGS
    signatures: np.ndarray  # per extension
    insertion_counts: np.ndarray  # per item; all 0 between uses
    touched_items: np.ndarray  # the items whose `insertion_counts` are nonzero


class NodeBatch(NamedTuple):
    """The patterns found by one kernel call, as prefix tree nodes. Node k has the id `first_node + k`."""

    parent: np.ndarray  # int64 node ids
    extension_type: np.ndarray
    item: np.ndarray
    n_items: np.ndarray
    is_output: np.ndarray
    counts: np.ndarray  # nodes by classes
    first_node: int


@jit_inline
def request_capacity(workspace: Workspace, buffer: int, size: int) -> bool:
    """Return whether `buffer`, one of `BUFFERS`, holds `size` elements. If not, ask for it to be grown."""
    if size <= workspace.capacities[buffer]:
        return True
    workspace.requested_capacities[buffer] = size
    return False
