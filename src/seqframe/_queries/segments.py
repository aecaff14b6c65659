"""Segments: the combinations of class, `by` and `period` for which a query is counted separately."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqframe import limits
from seqframe._encoding import (
    TimeEncoding,
    UserColumn,
    find_columns,
    floor_times,
    rank_rows,
    require_known_weekdays,
)
from seqframe._matching import Query, match_query
from seqframe._queries.event_rows import EventRows
from seqframe._queries.occurrences import check_event_count
from seqframe._queries.query_table import QueryTable
from seqframe._results import stringify_mixed_values

type SegmentKeys = dict[Hashable, pd.Series]  # by key for `build_frame`: a column with a row per segment


class Segments(NamedTuple):
    """The sorted segments of a table, and the segment of each unit."""

    keys: SegmentKeys  # empty if the only segment is the whole table
    unit_codes: np.ndarray | None  # defined for the units that meet the first step; None if `keys` is empty

    @property
    def n_segments(self) -> int:
        return count_segments(self.keys)

    def get_codes(self, table: QueryTable, occurrences: np.ndarray) -> np.ndarray:
        """Return the segment of each of `occurrences`."""
        if self.unit_codes is None:
            return np.zeros(len(occurrences), np.int32)
        return self.unit_codes.take(table.get_units(occurrences))

    def count_units(self, mask: np.ndarray) -> np.ndarray:
        """Return the number of units in each segment that `mask` selects."""
        if self.unit_codes is None:
            return np.array([np.count_nonzero(mask)])
        return np.bincount(self.unit_codes[mask], minlength=self.n_segments)


def assign_segments(table: QueryTable) -> Segments:
    """Return the segments of `table`. Without `by` and `period`, every class is one, even if it is empty.

    A unit's `by` and `period` are those of its first row that meets the first step, or without a query of its
    first row. Of tied rows, the one with the lowest values counts.
    """
    classes = table.codebook.classes
    labels = table.source.database.labels
    if classes is not None and table.bounds.per_event:
        labels = labels.take(table.source_event_groups)
    if table.options.by is None and table.options.period is None:
        return Segments({}, None) if classes is None else Segments({"label": pd.Series(classes)}, labels)

    by_columns = find_columns(table.source.frame, table.options)["by"]
    units, events, rows = _find_first_rows(table, by_columns)
    keys: SegmentKeys = {}
    if classes is not None:
        keys["label"] = pd.Series(classes.take(labels.take(units)))
    for column in by_columns:
        keys[UserColumn(column.name, "by")] = pd.Series(
            column.array.take(rows), dtype=column.dtype, name=column.name
        )
    if table.options.period is not None:
        keys["period"] = _find_period_starts(table, events)
    keys, codes = _factorize_keys(keys)
    unit_codes = np.zeros(table.n_units, np.int32)
    unit_codes[units] = codes
    return Segments(keys, unit_codes)


def merge_segments(partition_keys: Sequence[SegmentKeys]) -> tuple[SegmentKeys, list[np.ndarray]]:
    """Return the sorted union of the segments of several partitions, and for each its segments' new codes."""
    sizes = [count_segments(keys) for keys in partition_keys]
    non_empty = [keys for keys, size in zip(partition_keys, sizes, strict=True) if size] or partition_keys[:1]
    if len(non_empty) == 1 or not non_empty[0]:
        return non_empty[0], [np.arange(size) for size in sizes]
    keys, codes = _factorize_keys(
        {name: pd.concat([keys[name] for keys in non_empty], ignore_index=True) for name in non_empty[0]}
    )
    return keys, np.split(codes, np.cumsum(sizes[:-1]))


def count_segments(keys: SegmentKeys) -> int:
    """Return the number of segments that `keys` describes."""
    return len(next(iter(keys.values()))) if keys else 1


def build_segment_columns(
    keys: SegmentKeys, codes: np.ndarray
) -> dict[Hashable, pd.api.extensions.ExtensionArray]:
    """Return the result columns for rows that belong to the segments `codes`."""
    columns = {}
    for name, column in keys.items():
        values: Any = pd.Index(column, tupleize_cols=False)
        if (converted := stringify_mixed_values(values)) is not values:
            values = converted.where(values.notna())
        # Parquet cannot restore the categorical intervals of pd.cut.
        if isinstance(getattr(values, "categories", None), pd.IntervalIndex):
            values = pd.IntervalIndex(values.tolist(), closed=values.categories.closed)
        columns[name] = values.take(codes).array
    return columns


def _find_first_rows(table: QueryTable, by_columns: list[pd.Series]) -> tuple[np.ndarray, ...]:
    """Return the units that meet the first step, and the event and the row that determine their segment.

    A unit is listed more than once only if the rows are equal in time and in `by_columns`.
    """
    first_step = table.query.steps[0].relax() if table.query.steps else None
    if first_step:
        events = match_query(table.database, Query((first_step,)), table.bounds, check_event_count)[:, 0]
    else:
        events = table.database.group_offsets[:-1]
    units = table.get_units(events[:, None])
    if table.source_events is not None:
        is_first = _is_unit_minimum(table, units, table.get_source_events(events))
        units = units[is_first]
        events = events[is_first]
    if not by_columns:
        return units, events, events[:0]
    event_rows = EventRows(table, events)
    meets_step = event_rows.mark_step_rows(first_step) if first_step else slice(None)
    owners = event_rows.owners[meets_step]
    rows = event_rows.rows[meets_step]
    if len(rows) > len(events) or table.source_events is not None:
        ranks = rank_rows("by", by_columns, rows, keep_missing=True).keys
        is_lowest = _is_unit_minimum(table, units.take(owners), ranks)
        owners = owners[is_lowest]
        rows = rows[is_lowest]
    return units.take(owners), events.take(owners), rows


def _is_unit_minimum(table: QueryTable, units: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return whether each of the integer `keys` is the smallest among those with its entry of `units`."""
    minima = np.full(table.n_units, np.iinfo(keys.dtype).max, keys.dtype)
    np.minimum.at(minima, units, keys)
    return keys == minima.take(units)


def _find_period_starts(table: QueryTable, events: np.ndarray) -> pd.Series:
    """Return the start of the `period` that contains each of `events`."""
    encoding = table.codebook.time_encoding
    period = table.options.period
    require_known_weekdays("period", period, table.options.date_format)
    times: Any = encoding.decode_times(table.database.times.take(events))
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
        encoding = TimeEncoding("datetime")
    elif not encoding.is_time:
        raise ValueError(
            f"period={period!r} needs an order column of dates or times, but order={table.options.order!r} "
            f"gives {encoding.kind} values. For numbers since 1970, pass epoch_unit. Otherwise, use by."
        )
    times = pd.DatetimeIndex(times.astype("M8[s]")) if encoding.is_date else times
    try:
        ticks, floored_encoding = floor_times(times, encoding, period)
    except ValueError as error:
        raise ValueError(f"Invalid period: {str(error).replace('freq=', 'period=')}") from None
    return pd.Series(floored_encoding.decode_times(ticks))


def _factorize_keys(keys: SegmentKeys) -> tuple[SegmentKeys, np.ndarray]:
    """Return the distinct rows of `keys`, sorted with missing values last, and each row's code."""
    codes, values, *_ = rank_rows("by", list(keys.values()), keep_missing=True)
    limits.check_limit(
        "SEGMENTS",
        len(values),
        "The combinations of label, by and period",
        "Choose a longer period, or columns with fewer values: pd.cut divides numbers into ranges.",
    )
    examples = np.empty(len(values), np.intp)
    examples[codes] = np.arange(len(codes))
    return {name: column.take(examples).reset_index(drop=True) for name, column in keys.items()}, codes
