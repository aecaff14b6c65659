"""Division of the calendar into periods, within each of which the null model's item rates are constant."""

from typing import NamedTuple

import numpy as np

from seqframe._core import PartitionedDatabase, SequenceDatabase

_TARGET_PERIODS = 100  # a month is split in proportion to its fraction of all events, times this
_MIN_SPLIT_EVENTS = 400  # per period of a month that is split
_MIN_PERIOD_EVENTS = 100  # a smaller period is merged with the next, since its rates would overfit
_MAX_PERIODS = 256
_MAX_RATES = 2**23  # items times periods


class TimeExtent(NamedTuple):
    """The time range of a database, and how many of its non-empty groups start at the minimum."""

    min_time: float
    max_time: float
    n_groups_at_min: int
    n_groups: int

    @property
    def is_panel(self) -> bool:
        """Whether most groups start at the same time, as positions, ages and the waves of a survey do."""
        return 2 * self.n_groups_at_min > self.n_groups


class _MonthSummary(NamedTuple):
    """The number of events in each month, and the times of its first and last event."""

    sizes: np.ndarray
    min_times: np.ndarray
    max_times: np.ndarray


def compute_period_starts(database: PartitionedDatabase, n_items: int, unit: str | None) -> np.ndarray:
    """Return the sorted start times of all periods but the first.

    `unit` is the datetime unit of the times, or None if they are not dates. Such times get a single period
    if most groups start at the same time, as positions and ages do.
    """
    extent = measure_time_extent(database)
    if not extent.n_groups or (unit is None and extent.is_panel):
        return np.empty(0, np.int64)
    month_starts = _list_month_starts(extent, unit) if unit else np.empty(0)
    months = database.map_reduce(_summarize_months, _merge_month_summaries, month_starts)
    n_events = n_remaining = int(months.sizes.sum())
    min_size = max(_MIN_PERIOD_EVENTS, n_events / max(1, min(_MAX_PERIODS, _MAX_RATES // max(n_items, 1))))
    starts = []
    period_size = 0
    for size, min_time, max_time in zip(*(column.tolist() for column in months), strict=True):
        n_splits = max(1, min(round(size * _TARGET_PERIODS / n_events), size // _MIN_SPLIT_EVENTS))
        for split in range(n_splits if size else 0):
            if period_size >= min_size and n_remaining >= _MIN_PERIOD_EVENTS:
                starts.append(min_time + type(min_time)((max_time - min_time) * split / n_splits))
                period_size = 0
            period_size += size / n_splits
            n_remaining -= size / n_splits
    return np.unique(np.array(starts, months.min_times.dtype))


def measure_time_extent(database: PartitionedDatabase) -> TimeExtent:
    """Return the time range of `database`, and how many of its groups start at the minimum."""
    return database.map_reduce(_measure_partition_extent, _merge_time_extents)


def assign_periods(database: SequenceDatabase, period_starts: np.ndarray) -> np.ndarray:
    """Return the int32 period of each event, given the start times of all periods but the first."""
    if not len(period_starts):
        return np.zeros(database.n_events, np.int32)
    return period_starts.searchsorted(database.times, "right").astype(np.int32)


def _list_month_starts(extent: TimeExtent, unit: str) -> np.ndarray:
    """Return the starts of the months of `extent` after the first, as int64 ticks of `unit`."""
    first, last = np.array([extent.min_time, extent.max_time], f"M8[{unit}]").astype("M8[M]")
    month = np.timedelta64(1, "M")
    return np.arange(first + month, last + month, month).astype(f"M8[{unit}]").view(np.int64)


def _measure_partition_extent(database: SequenceDatabase) -> TimeExtent:
    """Return the time range of one partition, and how many of its groups start at the minimum."""
    if not database.n_events:
        return TimeExtent(np.inf, -np.inf, 0, 0)
    starts = database.times[database.group_offsets[:-1][np.diff(database.group_offsets) > 0]]
    return TimeExtent(starts.min(), database.times.max(), int((starts == starts.min()).sum()), len(starts))


def _merge_time_extents(left: TimeExtent, right: TimeExtent) -> TimeExtent:
    """Return the extent of the union of two partitions."""
    min_time = min(left.min_time, right.min_time)
    return TimeExtent(
        min_time,
        max(left.max_time, right.max_time),
        sum(extent.n_groups_at_min for extent in (left, right) if extent.min_time == min_time),
        left.n_groups + right.n_groups,
    )


def _summarize_months(database: SequenceDatabase, month_starts: np.ndarray) -> _MonthSummary:
    """Return the number of events, the first time and the last time of each month in one partition."""
    months = assign_periods(database, month_starts)
    dtype = database.times.dtype
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    min_times, max_times = (
        np.full(len(month_starts) + 1, limit, dtype) for limit in (limits.max, limits.min)
    )
    np.minimum.at(min_times, months, database.times)
    np.maximum.at(max_times, months, database.times)
    return _MonthSummary(np.bincount(months, minlength=len(min_times)), min_times, max_times)


def _merge_month_summaries(left: _MonthSummary, right: _MonthSummary) -> _MonthSummary:
    """Return the monthly summary of the union of two partitions."""
    return _MonthSummary(
        left.sizes + right.sizes,
        np.minimum(left.min_times, right.min_times),
        np.maximum(left.max_times, right.max_times),
    )
