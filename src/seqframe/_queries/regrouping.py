"""Dividing the rows of a database into finer groups or finer events, for `same` and for trying tie orders."""

from typing import NamedTuple

import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._encoding import EventEntries
from seqframe._jit import allocate_array, as_kernel_array, as_pointer, int64, jit_kernel, take_elements


class EntryOrder(NamedTuple):
    """Some entries of a database in a new order, which keeps the events of each new group ascending."""

    entries: np.ndarray  # int32 indices
    events: np.ndarray  # int32: the event of each
    keys: np.ndarray  # int32: a new event starts wherever the key or the event changes
    splits_groups: bool  # whether a new group also starts wherever the key changes


class Regrouping(NamedTuple):
    """A database of reordered entries, and the event of the original that each of its events is a part of."""

    database: SequenceDatabase
    entries: EventEntries
    source_events: np.ndarray


def regroup_entries(
    database: SequenceDatabase, entries: EventEntries, event_groups: np.ndarray, order: EntryOrder
) -> Regrouping:
    """Return the database of `entries` in `order`. `event_groups` has the group of each original event."""
    size = len(order.entries)
    group_offsets, event_offsets, source_events, rows, items = (
        allocate_array(size + 1, np.int32) for _ in range(5)
    )
    n_groups, n_events = _write_regrouping(
        EntryOrder._make([*(as_kernel_array(array, np.int32) for array in order[:3]), order.splits_groups]),
        entries,
        event_groups,
        EventEntries(event_offsets, rows, items),
        group_offsets,
        source_events,
    )
    entries = EventEntries(event_offsets[: n_events + 1], rows[:size], items[:size])
    regrouped = SequenceDatabase(
        group_offsets[: n_groups + 1],
        *entries.build_itemsets(database.n_items),
        times=take_elements(database.times, source_events[:n_events]),
        labels=np.zeros(n_groups, np.int32),
        n_items=database.n_items,
        n_classes=1,
    )
    return Regrouping(regrouped, entries, source_events[:n_events])


@jit_kernel
def _write_regrouping(
    order_arrays: EntryOrder,
    source_arrays: EventEntries,
    event_groups_array: np.ndarray,
    target_arrays: EventEntries,
    group_offsets_array: np.ndarray,
    source_events_array: np.ndarray,
) -> tuple[int, int]:
    """Fill the last three arguments, and return the numbers of groups and events.

    To avoid branches, each entry is written as the start of a group and an event, and may be overwritten.
    """
    order = as_pointer(order_arrays)
    source = as_pointer(source_arrays)
    target = as_pointer(target_arrays)
    event_groups = as_pointer(event_groups_array)
    group_offsets = as_pointer(group_offsets_array)
    source_events = as_pointer(source_events_array)
    n_groups = n_events = int64(0)
    last_group = last_event = last_key = int64(-1)
    for index in range(len(order_arrays.entries)):
        event = int64(order.events[index])
        group = int64(event_groups[event])
        key = int64(order.keys[index])
        target.rows[index] = source.rows[order.entries[index]]
        target.items[index] = source.items[order.entries[index]]
        group_offsets[n_groups] = n_events
        target.offsets[n_events] = index
        source_events[n_events] = event
        n_groups += (group != last_group) | (order.splits_groups & (key != last_key))
        n_events += (event != last_event) | (key != last_key)
        last_group = group
        last_event = event
        last_key = key
    group_offsets[n_groups] = n_events
    target.offsets[n_events] = len(order_arrays.entries)
    return n_groups, n_events
