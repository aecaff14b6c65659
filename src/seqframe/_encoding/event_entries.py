"""The input rows that each event of a database was assembled from."""

from typing import NamedTuple

import numpy as np

from seqframe._encoding.assembly import EventArrays, assemble_events, normalize_itemsets
from seqframe._encoding.index_arrays import gather_elements, list_segment_indices
from seqframe._encoding.row_encoding import EncodedRows
from seqframe._jit import allocate_like, compute_segment_positions, copy_array, sizes_to_offsets


class EventEntries(NamedTuple):
    """One entry for each item of each input row. Event e has the entries `offsets[e] : offsets[e + 1]`."""

    offsets: np.ndarray  # int32
    rows: np.ndarray  # int32: the position in the frame, ascending within an event
    items: np.ndarray  # int32: the item code, or -1 if it is missing

    def list_events(self) -> np.ndarray:
        """Return the event of each entry."""
        return list_segment_indices(self.offsets)

    def take_events(self, events: np.ndarray) -> EventEntries:
        """Return the entries of `events`, which are renumbered in that order."""
        indices = self.offsets.take(events)
        sizes = self.offsets.take(events + 1) - indices
        offsets = sizes_to_offsets(sizes)
        if offsets[-1] > len(events):
            indices = indices.repeat(sizes) + compute_segment_positions(offsets)
        return EventEntries(offsets.astype(np.int32), self.rows.take(indices), self.items.take(indices))

    def slice_events(self, first: int, stop: int) -> EventEntries:
        """Return the entries of the events `first` to `stop - 1`, as views."""
        entries = slice(self.offsets[first], self.offsets[stop])
        offsets = self.offsets[first : stop + 1]
        offsets = np.subtract(offsets, entries.start, out=allocate_like(offsets)) if first else offsets
        return EventEntries(offsets, self.rows[entries], self.items[entries])

    def filter_events(self, mask: np.ndarray | None) -> EventEntries:
        """Return the entries of the events that `mask` selects. None selects all."""
        return self if mask is None else self.take_events(np.flatnonzero(mask))

    def build_itemsets(self, n_items: int) -> tuple[np.ndarray, np.ndarray]:
        """Return new `item_offsets` and `items` for a `SequenceDatabase` of these events."""
        offsets = copy_array(self.offsets)
        items = copy_array(self.items)
        if len(items) == len(offsets) - 1 and items.min(initial=0) >= 0:
            return offsets, items
        return normalize_itemsets(offsets, items, n_items)


def assemble_entries(rows: EncodedRows) -> tuple[EventArrays, EventEntries]:
    """Return the result of `assemble_events` for `rows`, and the entries of its events."""
    n_entries = len(rows.item_codes)
    numbers = np.arange(n_entries, dtype=np.int32)
    events = assemble_events(rows.group, rows.sort_keys, rows.tie_keys, numbers, n_entries)
    positions = events.items if rows.entry_rows is None else gather_elements(rows.entry_rows, events.items)
    positions = (
        positions if rows.row_mask is None else gather_elements(np.flatnonzero(rows.row_mask), positions)
    )
    entries = EventEntries(events.item_offsets, positions, gather_elements(rows.item_codes, events.items))
    item_offsets, items = entries.build_itemsets(rows.n_codes)
    return events._replace(item_offsets=item_offsets, items=items), entries
