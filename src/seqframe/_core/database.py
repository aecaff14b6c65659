"""The sequence database: an input table encoded as integer arrays."""

from typing import NamedTuple

import numpy as np

from seqframe._core.follow_up import FollowUp
from seqframe._jit import (
    allocate_array,
    as_kernel_array,
    as_pointer,
    jit_kernel,
    parallel_map,
    prefetch_element,
    sizes_to_offsets,
    split_range,
)

_MIN_ROWS_PER_THREAD = 40_000


class SequenceDatabase(NamedTuple):
    """Groups of events of items, in CSR layout. The arrays are contiguous and writable, but never modified.

    Events are numbered across groups, in time order within each group. An event is empty if none of its
    input rows has an item; it still counts toward `max_skip`. Items are codes below `n_items`, in the sort
    order of their values. A row is one element of `items`.
    """

    group_offsets: np.ndarray  # int32: group g has the events group_offsets[g] to group_offsets[g + 1] - 1
    item_offsets: np.ndarray  # int32: event e has items[item_offsets[e] : item_offsets[e + 1]]
    items: np.ndarray  # int32, strictly increasing within an event
    times: np.ndarray  # int64 ticks or float64 per event; increasing in a group, or equal under `tiebreak`
    labels: np.ndarray  # int32 class code per group; all 0 without classes
    n_items: int
    n_classes: int  # 1 without classes
    # With `session` and `group`: the int32 index of each session's user, which is its group before the split.
    # Indices may have gaps, and are local to a partition. None if the groups are independent.
    users: np.ndarray | None = None
    weights: np.ndarray | None = None  # float64 per group, with the option `weight`
    # float64 for each of `items`, with the option `value`. The methods that rearrange rows drop it.
    values: np.ndarray | None = None
    follow_up: FollowUp | None = None  # with `outcome` or `churn`; the methods that rearrange groups drop it

    @property
    def n_groups(self) -> int:
        return len(self.group_offsets) - 1

    @property
    def n_events(self) -> int:
        return len(self.item_offsets) - 1

    def take(self, groups: np.ndarray, stops: np.ndarray | None = None) -> SequenceDatabase:
        """Return a copy of the groups with the indices `groups`, in that order and with their labels.

        If `stops` is given, group `groups[k]` keeps only its events before event `stops[k]`.
        """
        selected = self.take_event_ranges(
            self.group_offsets[groups], self.group_offsets[groups + 1] if stops is None else stops
        )
        return selected._replace(
            labels=self.labels[groups],
            n_classes=self.n_classes,
            users=None if self.users is None else self.users[groups],
            weights=None if self.weights is None else self.weights[groups],
        )

    def slice_groups(self, first: int, stop: int) -> SequenceDatabase:
        """Return the groups `first` to `stop - 1` with their labels and weights, mostly as views."""
        events = slice(self.group_offsets[first], self.group_offsets[stop])
        rows = slice(self.item_offsets[events.start], self.item_offsets[events.stop])
        return SequenceDatabase(
            self.group_offsets[first : stop + 1] - events.start,
            self.item_offsets[events.start : events.stop + 1] - rows.start,
            self.items[rows],
            self.times[events],
            self.labels[first:stop],
            self.n_items,
            self.n_classes,
            weights=None if self.weights is None else self.weights[first:stop],
        )

    def take_event_ranges(self, starts: np.ndarray, stops: np.ndarray) -> SequenceDatabase:
        """Return a database without classes whose group k is a copy of events `starts[k]` to `stops[k] - 1`.

        The ranges may be empty, overlap and come in any order. Each must lie within one group.
        """
        starts = as_kernel_array(starts, np.int32)
        stops = as_kernel_array(stops, np.int32)
        group_offsets = sizes_to_offsets(stops - starts).astype(np.int32)
        row_offsets = sizes_to_offsets(self.item_offsets[stops] - self.item_offsets[starts])
        item_offsets = allocate_array(group_offsets[-1] + 1, np.int32)
        item_offsets[-1] = row_offsets[-1]
        items = allocate_array(row_offsets[-1], np.int32)
        times = allocate_array(group_offsets[-1], self.times.dtype)

        def copy_chunk(rows: tuple[int, int]) -> None:
            """Copy the ranges whose first output row is in `range(*rows)`, and any empty ones at the end."""
            first, stop = row_offsets[:-1].searchsorted([rows[0], rows[1] + (rows[1] == len(items))])
            _copy_event_ranges(
                (self.item_offsets, self.items, self.times.view(np.int64)),
                starts[first:stop],
                stops[first:stop],
                (item_offsets, items, times.view(np.int64)),
                int(group_offsets[first]),
                int(row_offsets[first]),
            )

        parallel_map(copy_chunk, split_range(len(items), _MIN_ROWS_PER_THREAD))
        labels = np.zeros(len(starts), np.int32)
        return SequenceDatabase(group_offsets, item_offsets, items, times, labels, self.n_items, 1)

    def filter_rows(self, mask: np.ndarray) -> SequenceDatabase:
        """Return the database with only `items[mask]`. An event that loses all its items remains, empty."""
        if mask.all():
            return self
        n_kept_before = np.zeros(len(mask) + 1, np.int32)
        np.cumsum(mask, out=n_kept_before[1:])
        return self._replace(
            item_offsets=n_kept_before[self.item_offsets], items=self.items[mask], values=None
        )

    def drop_items(self, codes: np.ndarray) -> SequenceDatabase:
        """Return the database without the rows whose item is in `codes`. No event is removed."""
        return self.filter_rows(np.isin(self.items, codes, invert=True, kind="table")) if len(codes) else self

    def reverse(self) -> SequenceDatabase:
        """Return the database with time reversed: event e becomes `n_events - 1 - e`, and groups likewise.

        Time differences are preserved. Unlike in other databases, the items of an event are decreasing.
        """
        times = self.times[::-1]
        return self._replace(
            group_offsets=self.group_offsets[-1] - self.group_offsets[::-1],
            item_offsets=self.item_offsets[-1] - self.item_offsets[::-1],
            items=self.items[::-1].copy(),
            times=-times if times.dtype.kind == "f" else ~times,  # negating the minimum int64 would overflow
            labels=self.labels[::-1].copy(),
            values=None,
            users=None if self.users is None else self.users[::-1].copy(),
            weights=None if self.weights is None else self.weights[::-1].copy(),
            follow_up=None,
        )

    def concat(self, *others: SequenceDatabase) -> SequenceDatabase:
        """Return the groups of this database followed by those of `others`, which use the same codes."""
        if not others:
            return self
        group_offsets, item_offsets, items, times, labels, _, _, _, weights, *_ = zip(
            self, *others, strict=True
        )
        return self._replace(
            group_offsets=_concatenate_offsets(group_offsets),
            item_offsets=_concatenate_offsets(item_offsets),
            items=np.concatenate(items),
            times=np.concatenate(times),
            labels=np.concatenate(labels),
            values=None,
            users=concatenate_users([database.users for database in (self, *others)]),
            weights=None if self.weights is None else np.concatenate(weights),
            follow_up=None,
        )


def concatenate_users(user_arrays: list[np.ndarray | None]) -> np.ndarray | None:
    """Return the `users` of consecutive partitions as one array, renumbered so that no two share a user."""
    if not (arrays := [users for users in user_arrays if users is not None]):
        return None
    offsets = np.cumsum([0, *(users.max(initial=-1) + 1 for users in arrays[:-1])], dtype=np.int32)
    return np.concatenate([users + offset for users, offset in zip(arrays, offsets, strict=True)])


def _concatenate_offsets(offset_arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    """Return the int32 CSR offsets of the concatenation of the ragged arrays with these offsets."""
    return np.cumsum(np.concatenate([[0], *map(np.diff, offset_arrays)]), dtype=np.int32)


@jit_kernel
def _copy_event_ranges(
    source: tuple[np.ndarray, ...],
    starts: np.ndarray,
    stops: np.ndarray,
    target: tuple[np.ndarray, ...],
    target_event: int,
    target_row: int,
) -> None:
    """Append the events `starts[k]` to `stops[k] - 1` of `source` to `target`, for each k.

    Both are tuples of (item_offsets, items, times). Writing starts at `target_event` and `target_row`.
    """
    item_offsets = as_pointer(source[0])
    items = as_pointer(source[1])
    times = as_pointer(source[2])
    target_offsets = as_pointer(target[0])
    target_items = as_pointer(target[1])
    target_times = as_pointer(target[2])
    for k in range(len(starts)):
        upcoming_event = starts[min(k + 16, len(starts) - 1)]
        prefetch_element(item_offsets, upcoming_event)
        prefetch_element(times, upcoming_event)
        prefetch_element(items, item_offsets[starts[min(k + 8, len(starts) - 1)]])
        first_row = item_offsets[starts[k]]
        for event in range(starts[k], stops[k]):
            target_offsets[target_event] = item_offsets[event] - first_row + target_row
            target_times[target_event] = times[event]
            target_event += 1
        for row in range(first_row, item_offsets[stops[k]]):
            target_items[target_row] = items[row]
            target_row += 1
