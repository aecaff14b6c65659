"""`funnel`: for each segment and stage of a query, the units that reach it and the time that they take."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqframe._encoding import EncodedTable, TimeEncoding
from seqframe._jit import counting_argsort, limit_threads, sizes_to_offsets
from seqframe._matching import GapSamples, Query, StageMatches, as_subtractable
from seqframe._options import Options
from seqframe._queries.ambiguous_matches import AmbiguousMatches, count_ambiguous_matches
from seqframe._queries.event_rows import sum_step_values
from seqframe._queries.occurrences import find_stage_matches, select_counted_occurrences
from seqframe._queries.pending import mark_pending_units
from seqframe._queries.query_encoding import build_query_table, find_last_time, map_table_parts
from seqframe._queries.query_table import QueryTable
from seqframe._queries.segments import (
    SegmentKeys,
    Segments,
    assign_segments,
    build_segment_columns,
    count_segments,
    merge_segments,
)
from seqframe._results import TEXT_DTYPE, build_frame
from seqframe._stats import compute_wilson_interval


class _StageStatistics(NamedTuple):
    """The statistics of one stage in one partition."""

    totals: dict[str, np.ndarray]  # by result column: the sum in each segment
    codes: np.ndarray  # the segment of each counted occurrence
    durations: dict[str, np.ndarray]  # by result column, unless it is missing: the ticks of each occurrence


class FunnelStatistics(NamedTuple):
    """The statistics of a funnel in one partition."""

    query: Query
    time_encoding: TimeEncoding
    segment_keys: SegmentKeys
    stages: list[_StageStatistics]
    ambiguous_matches: AmbiguousMatches


def funnel_local(data: Any, text: Any, options: Options) -> pd.DataFrame:
    """Return the result of `funnel` for the query `text` on `data`, which is not a Dask DataFrame."""
    with limit_threads(options.threads):
        return build_funnel_frame(map_table_parts(compute_funnel_statistics, data, text, options))


def build_encoded_funnel(encoded: EncodedTable, query: Query) -> pd.DataFrame:
    """Return the result of `funnel` for a table and a `query` that are already encoded."""
    last_time = find_last_time(encoded.frame, encoded.options, encoded.codebook.time_encoding)
    table = build_query_table(encoded.frame, encoded, query, encoded.options, last_time)
    return build_funnel_frame([compute_funnel_statistics(table.split_by_same())])


def compute_funnel_statistics(table: QueryTable) -> FunnelStatistics:
    """Match each stage of the query of `table`, and return its statistics by segment."""
    segments = assign_segments(table)
    matches = find_stage_matches(table)
    stages = [_compute_stage_statistics(table, segments, stage, matches) for stage in range(len(matches))]
    ambiguous_matches = count_ambiguous_matches(
        table, dict(enumerate(stage.occurrences for stage in matches))
    )
    return FunnelStatistics(
        table.query, table.codebook.time_encoding, segments.keys, stages, ambiguous_matches
    )


def build_funnel_frame(partitions: Sequence[FunnelStatistics]) -> pd.DataFrame:
    """Return one row per segment and stage, from the statistics of all `partitions` of a table."""
    sum((partition.ambiguous_matches for partition in partitions), AmbiguousMatches()).emit_warnings()
    query = partitions[0].query
    texts = [stage.text for stage in query.list_stages()]
    keys, code_maps = merge_segments([partition.segment_keys for partition in partitions])
    shape = count_segments(keys), len(texts)

    totals = {name: np.zeros(shape, sums.dtype) for name, sums in partitions[0].stages[0].totals.items()}
    for partition, code_map in zip(partitions, code_maps, strict=True):
        for name, sums in totals.items():
            sums[code_map] += np.column_stack([stage.totals[name] for stage in partition.stages])
    sizes = totals.get("weight", totals["count"])
    n_trials = sizes[:, [query.find_previous_step(stage) for stage in range(len(texts))]].astype(float)
    n_trials[:, 0] = np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        share = sizes / sizes[:, :1]
        conversion = sizes / n_trials
        low, high = compute_wilson_interval(np.where(conversion <= 1, conversion, np.nan), n_trials)
    # A weight is not a number of trials.
    interval = {} if "weight" in totals else {"conversion_low": low.ravel(), "conversion_high": high.ravel()}

    def compute_medians(name: str) -> np.ndarray:
        """Return the result column `name`."""
        medians = [
            _compute_medians(partitions, code_maps, shape[0], stage, name) for stage in range(shape[1])
        ]
        return partitions[0].time_encoding.decode_durations(np.column_stack(medians).ravel())

    columns: dict[Any, Any] = {
        **build_segment_columns(keys, np.arange(shape[0]).repeat(shape[1])),
        "step": pd.Index(texts * shape[0], dtype=TEXT_DTYPE).array,
        **{name: totals[name].ravel() for name in ("count", "weight") if name in totals},
        "share": share.ravel(),
        "conversion": conversion.ravel(),
        "median_gap": compute_medians("median_gap"),
        "median_span": compute_medians("median_span"),
        **interval,
        **{name: totals[name].ravel() for name in ("pending", "value") if name in totals},
    }
    # The index has no name, so the user's `reset_index` needs one of the names "index" and "level_0".
    return build_frame(columns, "id", reserved_names=["level_0"]).reset_index(drop=True)


def _compute_stage_statistics(
    table: QueryTable, segments: Segments, stage: int, matches: list[StageMatches]
) -> _StageStatistics:
    """Return the statistics of `stage`, given the `matches` of the query up to each of its stages."""
    step = table.query.list_stages()[stage]
    occurrences = select_counted_occurrences(table, matches[stage].occurrences)
    codes = segments.get_codes(table, occurrences)
    previous = matches[table.query.find_previous_step(stage)]
    is_pending = mark_pending_units(table, stage, previous, matches[stage].occurrences)
    totals = {
        "count": np.bincount(codes, minlength=segments.n_segments),
        "pending": segments.count_units(is_pending),
    }
    if (group_weights := table.source.database.weights) is not None:
        weights = group_weights.take(table.get_groups(occurrences[:, 0]))
        totals["weight"] = np.bincount(codes, weights, segments.n_segments).astype(float)
    if table.options.value is not None and step.alternatives:
        values = sum_step_values(table, step, occurrences)
        totals["value"] = np.bincount(codes, values, segments.n_segments).astype(float)
    elif table.options.value is not None:
        totals["value"] = np.full(segments.n_segments, np.nan)

    durations = {}
    if step.alternatives and occurrences.shape[1] > 1:
        times = as_subtractable(table.database.times)
        ends = times.take(occurrences[:, -1])
        durations["median_span"] = ends - times.take(occurrences[:, 0])
        if stage:
            durations["median_gap"] = ends - times.take(occurrences[:, -1 - step.n_events])
    return _StageStatistics(totals, codes if durations else codes[:0], durations)


def _compute_medians(
    partitions: Sequence[FunnelStatistics],
    code_maps: list[np.ndarray],
    n_segments: int,
    stage: int,
    name: str,
) -> np.ndarray:
    """Return the median of the durations `name` of `stage` in each segment, in ticks."""
    if name not in partitions[0].stages[stage].durations:
        return np.full(n_segments, np.nan)
    durations = np.concatenate([partition.stages[stage].durations[name] for partition in partitions])
    if n_segments == 1:
        return GapSamples(np.array([0, len(durations)]), durations).compute_quantiles([0.5])[:, 0]
    codes = np.concatenate(
        [
            code_map.take(partition.stages[stage].codes)
            for partition, code_map in zip(partitions, code_maps, strict=True)
        ]
    )
    offsets = sizes_to_offsets(np.bincount(codes, minlength=n_segments))
    return GapSamples(offsets, durations.take(counting_argsort(codes))).compute_quantiles([0.5])[:, 0]
