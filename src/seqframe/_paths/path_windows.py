"""The input of the tree of `paths`: for each origin, a window of the events that follow or precede it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqframe import limits
from seqframe._core import SequenceDatabase
from seqframe._encoding import Codebook
from seqframe._jit import compute_segment_positions
from seqframe._paths.step_vocabulary import ARROW
from seqframe._queries import (
    AmbiguousMatches,
    QueryTable,
    SegmentKeys,
    assign_segments,
    count_ambiguous_matches,
    find_counted_occurrences,
    merge_segments,
    sum_event_values,
)


class TreeShape(NamedTuple):
    """The arguments of `paths` that determine the shape of its tree."""

    direction: str = "after"
    depth: int = 4
    top: int = 5

    @property
    def is_forward(self) -> bool:
        """Whether the paths follow their origin."""
        return self.direction == "after"


class PathWindows(NamedTuple):
    """The windows of a table, or of one of its partitions."""

    database: SequenceDatabase  # a group for each window, whose label is its segment code
    codebook: Codebook
    segment_keys: SegmentKeys
    query_text: str | None = None  # With a query, each window includes its origin event.
    values: np.ndarray | None = None  # the sum of the column `value` in each event of `database`
    ambiguous_matches: AmbiguousMatches = AmbiguousMatches()


def collect_windows(table: QueryTable, shape: TreeShape) -> PathWindows:
    """Return a window for each counted occurrence of the query of `table`, or for each group without one."""
    source = table.source.encoded
    segments = assign_segments(table)
    if table.query.steps:
        occurrences = find_counted_occurrences(table)
        origins = table.get_source_events(occurrences[:, -1 if shape.is_forward else 0])
        groups = source.database.group_offsets.searchsorted(origins, "right") - 1
        starts, stops = _find_ranges(source.database, groups, origins, shape, 1)
        codes = segments.get_codes(table, occurrences)
        weights = None if source.database.weights is None else source.database.weights[groups]
    else:
        starts, stops = _find_boundary_ranges(source.database, shape)
        codes = np.zeros(len(starts), np.int32) if segments.unit_codes is None else segments.unit_codes
        weights = source.database.weights
    database = _take_windows(source.database, starts, stops)._replace(labels=codes, weights=weights)
    values = None
    if table.options.value is not None:
        events = np.repeat(starts, stops - starts) + compute_segment_positions(database.group_offsets)
        whole_groups = replace(table, database=source.database, entries=source.entries, source_events=None)
        values = sum_event_values(whole_groups, events)
    text = ARROW.join(stage.text for stage in table.query.list_stages()) or None
    return PathWindows(database, table.codebook, segments.keys, text, values, count_ambiguous_matches(table))


def take_boundary_windows(database: SequenceDatabase, shape: TreeShape) -> SequenceDatabase:
    """Return the window at the start or the end of each group of `database`, with its label and weight."""
    windows = _take_windows(database, *_find_boundary_ranges(database, shape))
    return windows._replace(labels=database.labels, weights=database.weights)


def merge_windows(partitions: Sequence[PathWindows]) -> PathWindows:
    """Return the windows of all `partitions`, with segment codes into the union of their segments."""
    keys, code_maps = merge_segments([partition.segment_keys for partition in partitions])
    databases = [
        partition.database._replace(labels=code_map[partition.database.labels])
        for partition, code_map in zip(partitions, code_maps, strict=True)
    ]
    values = [partition.values for partition in partitions if partition.values is not None]
    return partitions[0]._replace(
        database=SequenceDatabase.concat(*databases),
        segment_keys=keys,
        values=np.concatenate(values) if values else None,
        ambiguous_matches=sum((partition.ambiguous_matches for partition in partitions), AmbiguousMatches()),
    )


def _find_boundary_ranges(database: SequenceDatabase, shape: TreeShape) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the stop of the window at the start, or at the end, of each group."""
    events = database.group_offsets[:-1] if shape.is_forward else database.group_offsets[1:] - 1
    return _find_ranges(database, np.arange(database.n_groups), events, shape, 0)


def _find_ranges(
    database: SequenceDatabase, groups: np.ndarray, events: np.ndarray, shape: TreeShape, n_origin_events: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the stop of the window that extends from each of `events` within its group."""
    size = np.int64(n_origin_events + shape.depth)
    if shape.is_forward:
        return events, np.minimum(events + size, database.group_offsets[groups + 1])
    return np.maximum(events + 1 - size, database.group_offsets[groups]), events + 1


def _take_windows(database: SequenceDatabase, starts: np.ndarray, stops: np.ndarray) -> SequenceDatabase:
    """Return the event ranges from `starts` to `stops` as groups, within `limits.CELLS`."""
    n_events = int((stops - starts).sum())
    limits.check_limit(
        "CELLS", n_events, "The events stored by paths()", "Decrease depth, or pass fewer groups."
    )
    return database.take_event_ranges(starts, stops)
