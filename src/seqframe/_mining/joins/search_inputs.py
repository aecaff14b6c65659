"""The read-only inputs of a search. Inside a kernel, their arrays are raw pointers."""

from typing import NamedTuple

import numpy as np

from seqframe._jit import int64, jit_inline
from seqframe._mining.planning.search_plan import Thresholds


class ProjectedRanges(NamedTuple):
    """Successor ranges: event e may be followed by `range(first[e], stop[e])`. Both arrays are sorted."""

    first: np.ndarray  # from `min_gap` or `min_lead`; empty unless `has_min_gap`
    stop: np.ndarray  # from `max_gap`, `max_lead` or `max_skip`; empty unless `has_max_gap`
    has_min_gap: bool
    has_max_gap: bool  # if so, an item that cannot follow a pattern may still follow its extensions


class ProjectedDatabase(NamedTuple):
    """A sequence database restricted to the items of one search, with its groups sorted by class."""

    rows: np.ndarray  # see `pack_row`; followed by `ROW_PADDING` unused elements
    row_offsets: np.ndarray  # CSR offsets of each event's rows; empty without baskets, where row e is event e
    group_stop: np.ndarray  # per event: one past the last event of its group; also identifies the group
    window_stop: np.ndarray  # per event: the first event after a window that starts there, or `group_stop`
    gaps: ProjectedRanges  # for S_STEP
    leads: ProjectedRanges  # for LEAD_STEP, from a rule's antecedent to its consequent
    class_stop: np.ndarray  # per class: one past its last event
    counts: np.ndarray  # items by classes
    first_items: np.ndarray  # the items that are frequent on their own, shortest idlist first
    idlist_offsets: np.ndarray  # CSR offsets of each item's events in `idlists`
    idlists: np.ndarray  # empty if one bitmap projection covers the whole database
    unit_ranges: np.ndarray  # per event: `pack_pair(first, stop)` of its group's units; empty unless weighted
    n_items: int
    n_first_items: int
    n_events: int
    n_classes: int
    has_baskets: bool  # some event has more than one item
    is_weighted: bool  # a group counts as its range of units, and not as 1
    has_gaps: bool  # `gaps` excludes some successor
    has_window: bool
    has_bounds: bool  # `has_gaps or has_window`
    first_end_only: bool  # among end events with one window stop, the first has all the others' successors


class ScanContext(NamedTuple):
    """The fields of the database and workspace that gathering needs; a call copies every argument field."""

    rows: np.ndarray
    row_offsets: np.ndarray
    group_stop: np.ndarray
    has_baskets: bool
    has_window: bool
    spans: np.ndarray
    candidate_rows: np.ndarray
    candidate_spans: np.ndarray
    capacity: int  # of `candidate_rows`, without the padding


class KernelConstraints(NamedTuple):
    """A `SearchPlan` in the form that kernels read, in the item codes of a `ProjectedDatabase`."""

    thresholds: Thresholds
    item_flags: np.ndarray  # per item: the constraint flags that it gives a pattern
    excluded_pairs: np.ndarray  # sorted `pack_pair(greater, lesser)` of items that may not share an itemset
    n_excluded_pairs: int
    required_flags: int
    min_length: int
    max_length: int
    max_width: int
    min_items: int
    max_items: int
    requires_start_item: bool  # no second itemset until the first has a `starts_with` item
    prunes_by_flags: bool  # drop a pattern if no frequent extension can supply a missing required flag
    defers_i_extensions: bool  # see `SearchPlan.defers_i_extensions`
    prunes_by_remaining_events: bool  # see `SearchPlan.prunes_by_remaining_events`
    caches_subtrees: bool  # see `SearchPlan.has_prefix_independent_subtrees`
    prune_pure: bool
    has_leads: bool


class ProjectionSize(NamedTuple):
    """Upper bounds on the part of the database that can follow a pattern."""

    n_groups: int
    n_blocks: int  # of 64 events
    n_events: int
    n_rows: int
    max_group_length: int  # in events


@jit_inline
def get_first_row(database: ProjectedDatabase | ScanContext, event: int) -> int:
    """Return the index in `database.rows` of the first row of `event`."""
    return int64(database.row_offsets[event]) if database.has_baskets else event


@jit_inline
def get_first_successor(gaps: ProjectedRanges, event: int) -> int:
    """Return the first event that may follow `event` under the minimum gap."""
    return int64(gaps.first[event]) if gaps.has_min_gap else event + 1


@jit_inline
def get_successor_stop(gaps: ProjectedRanges, event: int, window_stop: int) -> int:
    """Return one past the last event that may follow `event` under the maximum gap and `window_stop`."""
    return min(gaps.stop[event], window_stop) if gaps.has_max_gap else window_stop
