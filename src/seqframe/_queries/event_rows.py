"""The input rows of matched events: which of them meet a step, and the sum of their `value`."""

from functools import cached_property, reduce

import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._encoding import find_run_offsets, get_column, read_finite_numbers
from seqframe._matching import QueryItemset, QueryStep, contains_itemset
from seqframe._queries.query_table import QueryTable


class EventRows:
    """The rows of some `events` of a table's database, in order. Masks have one element per row.

    Row k is at position `rows[k]` of the whole frame, and belongs to the event `events[owners[k]]`.
    """

    def __init__(self, table: QueryTable, events: np.ndarray) -> None:
        self._table = table
        self._events = events
        self._entries = entries = table.entries.take_events(events)
        owners = entries.list_events()
        self._first_entries = find_run_offsets(owners, entries.rows)[:-1]
        self.owners = owners.take(self._first_entries)
        rows = entries.rows.take(self._first_entries)
        self.rows = rows if table.frame_rows is None else table.frame_rows.take(rows)

    def mark_owners(self, mask: np.ndarray) -> np.ndarray:
        """Return, for each event, whether `mask` selects any of its rows."""
        is_marked = np.zeros(len(self._events), bool)
        is_marked[self.owners[mask]] = True
        return is_marked

    def mark_containing_events(self, itemset: QueryItemset) -> np.ndarray:
        """Return, for each event, whether it contains `itemset`."""
        return contains_itemset(self._database, itemset)

    def mark_item_rows(self, code: int) -> np.ndarray:
        """Return the mask of the rows that have the item `code`."""
        has_item = np.isin(self._entries.items, self._table.get_row_items(code))
        if len(has_item) == len(self.rows):
            return has_item
        return np.logical_or.reduceat(has_item, self._first_entries)

    def mark_complete_rows(self, itemset: QueryItemset) -> np.ndarray:
        """Return the mask of the rows that have every item of `itemset`."""
        return reduce(np.logical_and, map(self.mark_item_rows, itemset))

    def mark_itemset_rows(self, itemset: QueryItemset) -> np.ndarray:
        """Return the mask of the rows that meet `itemset`, supposing that their event contains it.

        They are the rows with all of its items. In an event without such a row, they are those with any.
        """
        is_complete = self.mark_complete_rows(itemset)
        if len(itemset) == 1:
            return is_complete
        has_any = reduce(np.logical_or, map(self.mark_item_rows, itemset))
        return np.where(self.mark_owners(is_complete)[self.owners], is_complete, has_any)

    def mark_step_rows(self, step: QueryStep) -> np.ndarray:
        """Return the mask of the rows that meet an alternative of `step`, which every event must match."""
        if len(step.alternatives) == 1:
            return self.mark_itemset_rows(step.alternatives[0])
        masks = (
            self.mark_itemset_rows(itemset) & self.mark_containing_events(itemset)[self.owners]
            for itemset in step.alternatives
        )
        return reduce(np.logical_or, masks)

    def sum_values(self, mask: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return, for each event, the sum of the column `value` over its rows in `mask` that have one."""
        column = get_column(self._table.source.frame, "value", self._table.options.value).take(
            self.rows[mask]
        )
        present = np.flatnonzero(column.notna())
        values = read_finite_numbers(column, "value", present)
        return np.bincount(self.owners[mask].take(present), values, len(self._events))

    @cached_property
    def _database(self) -> SequenceDatabase:
        """A group for each event."""
        return self._table.database.take_event_ranges(self._events, self._events + 1)


def sum_event_values(table: QueryTable, events: np.ndarray) -> np.ndarray:
    """Return the sum of the column `value` over all rows of each of `events`."""
    return EventRows(table, events).sum_values()


def sum_step_values(table: QueryTable, step: QueryStep, occurrences: np.ndarray) -> np.ndarray:
    """Return the sum of the column `value` over the rows that meet `step`, at which `occurrences` end."""
    rows = EventRows(table, occurrences[:, -step.n_events :].ravel())
    return rows.sum_values(rows.mark_step_rows(step)).reshape(-1, step.n_events).sum(axis=1)
