"""Queries on a Dask DataFrame. Each partition of whole groups becomes a `QueryTable`, with shared codes."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from operator import add
from typing import Any, NamedTuple

import dask.dataframe as dd
import pandas as pd
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed

from seqframe._dask.nested_fields import add_nested_fields
from seqframe._dask.partition_encoding import compute_log_end, read_codebook
from seqframe._dask.shuffle import map_group_partitions, partition_by_group, select_required_columns
from seqframe._dask.tasks import (
    cancel_on_failure,
    compute_map_reduce,
    compute_tasks,
    map_call,
    map_tasks,
    persist_tasks,
    serialize_call,
)
from seqframe._encoding import Codebook, encode_table, list_condition_columns
from seqframe._matching import Query
from seqframe._options import Options
from seqframe._queries import (
    add_condition_context,
    build_find_frame,
    build_funnel_frame,
    build_query_table,
    compute_funnel_statistics,
    count_ambiguous_matches,
    encode_query,
    evaluate_condition,
    find_last_time,
    find_variables,
    get_encoder_options,
    is_row_wise,
    name_condition_columns,
    quote_dotted_names,
    read_query,
)


class _QueryContext(NamedTuple):
    """What all partitions share."""

    query: Query  # encoded
    codebook: Codebook
    options: Options
    last_time: float | None
    log_end: float | None  # see `encode_table`


def funnel_dask(data: dd.DataFrame, text: Any, options: Options) -> pd.DataFrame:
    """Return the number of groups of `data` that reach each step of the query `text`."""
    return build_funnel_frame(map_query_tables(compute_funnel_statistics, data, text, options))


def find_dask(data: dd.DataFrame, text: Any, options: Options) -> dd.DataFrame:
    """Return a lazy frame of the matches of the query `text` in `data`.

    `data` is also read once immediately, for the global codebook, the log's last time and the warnings.
    """
    with cancel_on_failure():
        frame, partitions, context = _prepare_query(data, read_query(text, options), options)
        compute_map_reduce(_apply_to_table, add, partitions, context, count_ambiguous_matches).emit_warnings()
    args = context, build_find_frame
    meta = _apply_to_table(make_meta(frame), *args)
    encoding = context.codebook.time_encoding
    return map_group_partitions(_apply_to_table, frame, context.options, encoding, meta, *args)


def map_query_tables[R](
    function: Callable[..., R],
    data: dd.DataFrame,
    text: Any,
    options: Options,
    *args: Any,
    is_optional: bool = False,
) -> list[R]:
    """Return `function(table, *args)` for each partition's `QueryTable`. `is_optional` allows no `text`."""
    with cancel_on_failure():
        _, partitions, context = _prepare_query(
            data, read_query(text, options, is_optional=is_optional), options
        )
        return compute_tasks(map_tasks(_apply_to_table, partitions, context, function, *args))


def _prepare_query(
    data: dd.DataFrame, query: Query, options: Options
) -> tuple[dd.DataFrame, list[Delayed], _QueryContext]:
    """Return the needed columns of `data`, their persisted partitions of whole groups, and the context."""
    frame, options = _add_condition_columns(data, options)
    frame = select_required_columns(frame, options)
    partitions, _ = partition_by_group(frame, options)
    partitions = persist_tasks(partitions, "Reading" * options.progress)
    codebook, item = read_codebook(partitions, make_meta(frame), get_encoder_options(options))
    options = replace(options, item=item)
    last_times = compute_tasks(map_tasks(find_last_time, partitions, options, codebook.time_encoding))
    last_time = max((time for time in last_times if time is not None), default=None)
    log_end = (
        None if options.follow_up_span is None else compute_log_end(partitions, get_encoder_options(options))
    )
    query = encode_query(query, codebook.items, options)
    return frame, partitions, _QueryContext(query, codebook, options, last_time, log_end)


def _apply_to_table[R](
    partition: pd.DataFrame, context: _QueryContext, function: Callable[..., R], *args: Any
) -> R:
    """Encode `partition` as a `QueryTable`, and return `function(table, *args)`."""
    query, codebook, options, last_time, log_end = context
    encoded = encode_table(
        partition,
        get_encoder_options(options),
        codebook=codebook,
        is_partition=True,
        log_end=log_end,
        keep_entries=True,
    )
    return function(build_query_table(partition, encoded, query, options, last_time).split_by_same(), *args)


def _add_condition_columns(frame: dd.DataFrame, options: Options) -> tuple[dd.DataFrame, Options]:
    """Return `frame` with a lazy boolean column for each condition, and the `options` that name those."""
    if not options.define:
        return frame, options
    frame = add_nested_fields(frame, options)
    resolved = name_condition_columns(options)
    columns = {
        resolved.define[name]: _evaluate_lazily(frame, name, condition)
        for name, condition in options.define.items()
    }
    return frame.assign(**columns), resolved


def _evaluate_lazily(frame: dd.DataFrame, name: Hashable, condition: Any) -> Any:
    """Return the mask of the rows of `frame` that meet `condition`. A function receives the Dask frame."""
    meta = make_meta(frame)
    if isinstance(condition, str):
        if not is_row_wise(quote_dotted_names(condition, frame.columns)):
            raise ValueError(
                f"define[{name!r}]={condition!r} may compare a row with other rows, but on Dask a text is "
                "evaluated in each partition separately. Pass a function of the Dask frame instead."
            )
        args = name, condition, find_variables(condition)
        columns = list_condition_columns(condition, frame.columns)
        mask_meta: Any = _compute_mask(meta, *args)
        return map_call(frame[columns], mask_meta, serialize_call(_compute_mask, *args))
    with add_condition_context(meta, name, condition):
        result = condition(frame) if callable(condition) else condition
    if not isinstance(result, dd.Series):
        raise TypeError(
            f"define[{name!r}] must give a Dask Series for a Dask DataFrame, got a {type(result).__name__}. "
            "Pass text, or a function of the Dask frame."
        )
    if not pd.api.types.is_bool_dtype(result.dtype):
        raise TypeError(f"define[{name!r}] must give True or False for each row, got {result.dtype} values.")
    return result.fillna(False).astype(bool)


def _compute_mask(partition: pd.DataFrame, name: Hashable, text: str, variables: dict[str, Any]) -> pd.Series:
    """Return the result of `evaluate_condition` as a Series with the index of `partition`."""
    return pd.Series(evaluate_condition(partition, name, text, variables), partition.index)
