"""Encode each partition on its worker, merge the partitions' codebooks, and recode to the merged one."""

from collections.abc import Hashable
from dataclasses import replace
from operator import add, itemgetter, or_
from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed

from seqframe._core import SequenceDatabase
from seqframe._dask.dask_database import DaskDatabase
from seqframe._dask.schema_sample import infer_text_format
from seqframe._dask.shuffle import partition_by_group, select_required_columns
from seqframe._dask.tasks import (
    cancel_on_failure,
    compute_map_reduce,
    compute_tasks,
    map_tasks,
    persist_tasks,
)
from seqframe._encoding import (
    NANOS_PER_UNIT,
    Codebook,
    DroppedRowCounts,
    Field,
    ItemCatalog,
    LineageCounts,
    NameCounts,
    TimeEncoding,
    argsort_values,
    choose_item_column,
    choose_parents,
    convert_to_ticks,
    count_groups_per_value,
    encode_row_keys,
    encode_table,
    explode_list_columns,
    find_columns,
    find_log_end,
    find_value_indices,
    list_item_candidates,
    select_most_frequent_names,
    validate_preprocessed_groups,
    warn_about_conflicts,
)
from seqframe._options import Options, Role, get_argument_names, to_item_tuple
from seqframe._results import (
    Epoch,
    InputOverrides,
    ModelContext,
    apply_super_items,
    contains_any_item,
    encode_input,
    warn_no_model_items,
)
from seqframe._warnings import emit_data_warning

type _GroupCounts = dict[Hashable, pd.Series]  # by column name: the number of groups that have each value


class EncodedDaskFrame(NamedTuple):
    """The result of encoding a Dask DataFrame."""

    database: DaskDatabase  # includes the super-items
    codebook: Codebook
    options: Options  # with `item` resolved


class _EncodingSummary(NamedTuple):
    """The mergeable results of encoding one or more partitions: everything but their databases."""

    codebook: Codebook
    dropped_counts: DroppedRowCounts
    name_counts: NameCounts | None
    lineage_counts: LineageCounts | None


def encode_dask(frame: dd.DataFrame, options: Options) -> EncodedDaskFrame:
    """Encode `frame` with a new codebook. If `options.item` is None, the item column is inferred."""
    frame = select_required_columns(frame, options)
    meta = make_meta(frame)
    progress_title = "Reading" * options.progress
    with cancel_on_failure():
        partitions, schema = partition_by_group(frame, options)
        if options.infers_item and len(list_item_candidates(meta, options)) > 1:
            partitions = persist_tasks(partitions, progress_title)
        options = _infer_item_column(partitions, meta, options)
        partition_options = _resolve_outcome_names(partitions, options)
        encoded = persist_tasks(_create_encoding_tasks(partitions, partition_options), progress_title)
        codebook = _merge_and_validate(encoded, options)
        database = DaskDatabase(persist_tasks(map_tasks(_recode_partition, encoded, codebook, options)))
    # The partitions' order columns were parsed before encoding, so restore their dtypes and text format.
    order_fields = [Field(column.name, str(column.dtype)) for column in find_columns(meta, options)["order"]]
    text_format = infer_text_format(
        compute_tasks([schema])[0], options, [field.name for field in order_fields]
    )
    codebook = replace(codebook, time_encoding=replace(codebook.time_encoding, text_format=text_format))
    original_fields: dict[str, Any] = dict(zip(("order", "time_of_day"), order_fields, strict=False))
    return EncodedDaskFrame(database, replace(codebook, **original_fields), options)


def read_codebook(partitions: list[Delayed], meta: pd.DataFrame, options: Options) -> tuple[Codebook, Any]:
    """Return the codebook of the persisted `partitions` and the value of `item`, but keep no database."""
    options = _infer_item_column(partitions, meta, options)
    encoded = _create_encoding_tasks(partitions, _resolve_outcome_names(partitions, options))
    return _merge_and_validate(encoded, options), options.item


def encode_input_dask(
    context: ModelContext, frame: dd.DataFrame, overrides: InputOverrides, *, keep_incomplete: bool = True
) -> EncodedDaskFrame:
    """Encode `frame` with the item codes of a model. The result's time unit may differ from the model's."""
    options = encode_input(context, make_meta(frame), overrides).encoded.options  # validates on the client
    with cancel_on_failure():
        partitions, _ = partition_by_group(
            select_required_columns(frame, options), options, context.codebook.time_encoding
        )
        encoded = persist_tasks(
            _create_encoding_tasks(partitions, options, context.codebook, context.epoch, keep_incomplete)
        )
        codebook, dropped_counts, *_ = compute_map_reduce(itemgetter(1), _merge_summaries, encoded)
        emit_data_warning(dropped_counts.format_warning())
        codebook = replace(codebook, items=context.codebook.items)
        database = DaskDatabase(persist_tasks(map_tasks(_recode_partition, encoded, codebook, options)))
        if (
            len(context.used_items)
            and dropped_counts.n_kept_groups
            and not database.map_reduce(contains_any_item, or_, context.used_items)
        ):
            warn_no_model_items(context)
        return EncodedDaskFrame(database, codebook, options)


def _create_encoding_tasks(
    partitions: list[Delayed],
    options: Options,
    codebook: Codebook | None = None,
    epoch: Epoch | None = None,
    keep_incomplete: bool = False,
) -> list[Delayed]:
    """Return a task of `_encode_partition` for each of `partitions`."""
    log_end = None
    if options.follow_up_span is not None and not keep_incomplete:
        partitions = persist_tasks(partitions)
        log_end = compute_log_end(partitions, options, codebook, epoch)
    return map_tasks(_encode_partition, partitions, options, codebook, epoch, log_end)


def compute_log_end(
    partitions: list[Delayed], options: Options, codebook: Codebook | None = None, epoch: Epoch | None = None
) -> float:
    """Return the `log_end` for `encode_table`, which `horizon` and `churn` need, in a pass of its own."""
    return compute_map_reduce(_find_partition_end, max, partitions, options, codebook, epoch)


def _find_partition_end(
    partition: pd.DataFrame, options: Options, codebook: Codebook | None, epoch: Epoch | None
) -> float:
    """Return the last time of `partition`, in nanoseconds for times and otherwise in ticks."""
    unprocessed = replace(options, **dict.fromkeys(get_argument_names(Role.PREPROCESSING)))
    database, summary = _encode_partition(partition, unprocessed, codebook, epoch)
    return find_log_end(database) * NANOS_PER_UNIT[summary.codebook.time_encoding.unit]


def _encode_partition(
    partition: pd.DataFrame,
    options: Options,
    codebook: Codebook | None = None,
    epoch: Epoch | None = None,
    log_end: float | None = None,
) -> tuple[SequenceDatabase, _EncodingSummary]:
    """Return the database and summary of `partition`, in a model's `codebook` and `epoch` if given.

    Without `log_end`, the last time of the whole table, no group is dropped for starting too late.
    """
    if epoch:
        partition = epoch.convert_order_column(partition, options)
    encoded = encode_table(
        partition,
        options,
        codebook=codebook,
        is_partition=True,
        keep_incomplete=log_end is None,
        log_end=log_end,
    )
    return encoded.database, _EncodingSummary(
        encoded.codebook, encoded.dropped_counts, encoded.name_counts, encoded.lineage_counts
    )


def _infer_item_column(partitions: list[Delayed], meta: pd.DataFrame, options: Options) -> Options:
    """Return `options` with `item` inferred if need be. Several candidates take a pass over `partitions`."""
    if not options.infers_item:
        return options
    if len(candidates := list_item_candidates(meta, options)) == 1:
        return replace(options, item=candidates[0])
    group_counts = compute_map_reduce(_count_groups, _merge_group_counts, partitions, options, candidates)
    item, message = choose_item_column(group_counts, candidates)
    emit_data_warning(message)
    return replace(options, item=item)


def _merge_and_validate(encoded: list[Delayed], options: Options) -> Codebook:
    """Return the global codebook of `_encode_partition` tasks, and validate and report what they dropped."""
    codebook, dropped_counts = _merge_codebooks(encoded)
    validate_preprocessed_groups(codebook, dropped_counts, options)
    emit_data_warning(dropped_counts.format_warning())
    return codebook


def _merge_codebooks(encoded: list[Delayed]) -> tuple[Codebook, DroppedRowCounts]:
    """Return the global codebook, with names and parents, and the dropped rows of the `encoded` tasks."""
    codebook, dropped_counts, name_counts, lineages = compute_map_reduce(
        itemgetter(1), _merge_summaries, encoded
    )
    dropped_counts.require_rows()
    if name_counts is not None:
        names = select_most_frequent_names(name_counts, len(codebook.items))
        codebook = replace(codebook, items=replace(codebook.items, names=names))
    if lineages is not None:
        parents = choose_parents(lineages, len(codebook.items))
        codebook = replace(codebook, items=replace(codebook.items, parents=parents))
        warn_about_conflicts(lineages, codebook.items)
    return codebook, dropped_counts


def _resolve_outcome_names(partitions: list[Delayed], options: Options) -> Options:
    """Return `options` with the display names in `outcome` replaced by item values.

    An item's display name is its most frequent name in all `partitions`, which takes a pass of its own.
    """
    if options.outcome is None or options.names is None:
        return options
    columns = {name: getattr(options, name) for name in get_argument_names(Role.COLUMNS) if name != "label"}
    items = _merge_codebooks(map_tasks(_encode_partition, partitions, Options(**columns)))[0].items
    return replace(
        options, outcome=items.get_values(items.require_codes("outcome", to_item_tuple(options.outcome)))
    )


def _count_groups(partition: pd.DataFrame, options: Options, item_candidates: list[Hashable]) -> _GroupCounts:
    """Return the number of groups in `partition` that have each value of each column in `item_candidates`."""
    partition, columns, _ = explode_list_columns(partition, options)
    return dict(
        count_groups_per_value(
            partition, item_candidates, encode_row_keys(columns, len(partition), options, None)
        )
    )


def _merge_group_counts(left: _GroupCounts, right: _GroupCounts) -> _GroupCounts:
    """Return the sum of two partitions' group counts, by column and value."""
    sums = {
        name: pd.concat([left[name], right[name]]).groupby(level=0, sort=False).sum()
        for name in left.keys() & right.keys()
        if len(left[name]) and len(right[name])
    }
    return {name: counts for name, counts in (*left.items(), *right.items()) if len(counts)} | sums


def _merge_summaries(left: _EncodingSummary, right: _EncodingSummary) -> _EncodingSummary:
    """Return the summary of two sets of partitions: the union of items and classes, and the sum of counts."""
    dropped_counts = DroppedRowCounts(*map(add, left.dropped_counts, right.dropped_counts, strict=True))
    # The dtypes and the time encoding of an empty partition are arbitrary.
    if not (left.dropped_counts.n_kept_rows and right.dropped_counts.n_kept_rows):
        return (left if left.dropped_counts.n_kept_rows else right)._replace(dropped_counts=dropped_counts)
    first = left.codebook
    second = right.codebook
    if first.items.has_flag_fields != second.items.has_flag_fields:
        raise ValueError(
            "The item columns are all boolean in some partitions but not in others. "
            "Fill their missing values and convert them to bool."
        )
    *levels, super_items = (
        level.append(other) for level, other in zip(first.items.levels, second.items.levels, strict=True)
    )
    items, _ = ItemCatalog.from_values(first.items.fields, levels, super_items=super_items.unique())
    items = replace(items, has_flag_fields=first.items.has_flag_fields)
    classes = name_counts = lineages = None
    if first.classes is not None and second.classes is not None:
        classes = first.classes.append(second.classes).unique()
        classes = classes.take(argsort_values(classes))
    if left.name_counts and right.name_counts:
        left_codes = _map_item_codes(first.items, items)[left.name_counts.codes]
        right_codes = _map_item_codes(second.items, items)[right.name_counts.codes]
        name_counts = NameCounts(
            np.concatenate([left_codes, right_codes]),
            left.name_counts.names.append(right.name_counts.names),
            np.concatenate([left.name_counts.counts, right.name_counts.counts]),
        )
    if left.lineage_counts and right.lineage_counts:
        left_codes = np.append(_map_item_codes(first.items, items), -1)[left.lineage_counts.codes]
        right_codes = np.append(_map_item_codes(second.items, items), -1)[right.lineage_counts.codes]
        counts = np.concatenate([left.lineage_counts.counts, right.lineage_counts.counts])
        lineages = LineageCounts(np.concatenate([left_codes, right_codes]), counts)
    # Float includes integer, and the coarser unit includes the more distant dates.
    time_encoding = max(
        first.time_encoding,
        second.time_encoding,
        key=lambda encoding: (encoding.kind == "float", NANOS_PER_UNIT[encoding.unit]),
    )
    return _EncodingSummary(
        replace(first, items=items, time_encoding=time_encoding, classes=classes),
        dropped_counts,
        name_counts,
        lineages,
    )


def _map_item_codes(source: ItemCatalog, target: ItemCatalog) -> np.ndarray:
    """Return the code in `target` of each item of `source`. The map is monotonic, so events stay sorted."""
    codes = np.zeros(len(source), np.int32)
    codes[source.get_field_codes(-1)] = target.get_super_item_codes(source.levels[-1])
    for field in range(len(source.fields)):
        indices = find_value_indices(target.levels[field], source.levels[field])
        codes[source.get_field_codes(field)] = target.get_field_codes(field)[indices]
    return codes


def _recode_partition(
    encoded: tuple[SequenceDatabase, _EncodingSummary], target: Codebook, options: Options
) -> SequenceDatabase:
    """Convert the items, times and classes of an `encoded` partition to `target`, and add super-items."""
    database, (source, *_) = encoded
    database = database._replace(
        n_items=len(target.items), n_classes=1 if target.classes is None else len(target.classes)
    )
    if len(source.items) != len(target.items):
        database = database._replace(items=_map_item_codes(source.items, target.items)[database.items])
    if database.follow_up:
        factor = NANOS_PER_UNIT[source.time_encoding.unit] / NANOS_PER_UNIT[target.time_encoding.unit]
        database = database._replace(follow_up=database.follow_up.scale_ticks(factor))
    if not database.n_groups:
        times = np.zeros(0, np.float64 if target.time_encoding.kind == "float" else np.int64)
    else:
        times = _convert_times(database.times, source.time_encoding, target.time_encoding, options)
        if source.classes is not None and target.classes is not None:
            database = database._replace(
                labels=find_value_indices(target.classes, source.classes)[database.labels]
            )
    return apply_super_items(database._replace(times=times), target, options)


def _convert_times(
    times: np.ndarray, source: TimeEncoding, target: TimeEncoding, options: Options
) -> np.ndarray:
    """Convert `times` from the encoding `source` to `target`. Raise ValueError if those are incompatible."""
    if (source.kind, source.unit) != (target.kind, target.unit):
        times, source = convert_to_ticks(times.copy(), source, target)
    if source != target:
        raise ValueError(
            f"order={options.order!r} is parsed differently in different partitions. "
            "Convert it to one dtype first, with known categories if it is categorical."
        )
    return times
