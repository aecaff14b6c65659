"""Remove events from a `SequenceDatabase` in place."""

import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._jit import as_pointer, int64, jit_kernel


def compact_events(
    database: SequenceDatabase, starts: np.ndarray, stops: np.ndarray, collapse: bool
) -> tuple[SequenceDatabase, np.ndarray]:
    """Return a database with one group per event range `starts[k]:stops[k]`, and a mask of the kept events.

    The ranges must be ascending and disjoint. With `collapse`, an event is also dropped if it has the same
    items as its predecessor. The caller must update `labels`.

    The arrays of `database` are overwritten, because allocating new ones would take several times as long.
    """
    group_offsets = np.zeros(len(starts) + 1, np.int32)
    is_kept = np.zeros(database.n_events, bool)
    _move_kept_events(
        starts,
        stops,
        collapse,
        database.item_offsets,
        database.items,
        database.times.view(np.int64),
        group_offsets,
        is_kept,
    )
    n_events = group_offsets[-1]
    compacted = database._replace(
        group_offsets=group_offsets,
        item_offsets=database.item_offsets[: n_events + 1],
        items=database.items[: database.item_offsets[n_events]],
        times=database.times[:n_events],
    )
    return compacted, is_kept


@jit_kernel
def _move_kept_events(
    starts: np.ndarray,
    stops: np.ndarray,
    collapse: bool,
    item_offsets_array: np.ndarray,
    items_array: np.ndarray,
    times_array: np.ndarray,
    group_offsets: np.ndarray,
    is_kept_array: np.ndarray,
) -> None:
    """Move the events in the ranges `starts[k]:stops[k]` to the front of the offset, item and time arrays.

    With `collapse`, consecutive events with equal items are kept once. Fills the outputs `group_offsets` and
    `is_kept_array`. To avoid a branch, every event is copied, and a dropped one is overwritten by the next.
    """
    item_offsets = as_pointer(item_offsets_array)
    items = as_pointer(items_array)
    times = as_pointer(times_array)
    is_kept = as_pointer(is_kept_array)
    n_events = int64(0)
    n_rows = int64(0)
    for group in range(len(starts)):
        previous_width = int64(-1)  # of the last kept event, whose items end at `n_rows`
        for event in range(starts[group], stops[group]):
            row = int64(item_offsets[event])
            width = item_offsets[event + 1] - row
            keep = width != previous_width or not collapse
            previous_row = n_rows if keep else n_rows - width
            for k in range(width):
                keep |= items[previous_row + k] != items[row + k]
                items[n_rows + k] = items[row + k]
            item_offsets[n_events] = n_rows
            times[n_events] = times[event]
            is_kept[event] = keep
            n_events += keep
            n_rows += width * keep
            previous_width = width
        group_offsets[group + 1] = n_events
    item_offsets[n_events] = n_rows
