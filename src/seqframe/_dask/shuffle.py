"""Repartition a Dask DataFrame so that all rows of a group are in one partition."""

from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from math import ceil
from numbers import Real
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed

from seqframe._dask.nested_fields import add_nested_fields
from seqframe._dask.schema_sample import (
    SchemaSample,
    cast_to_common_dtypes,
    parse_order_columns,
    sample_schema,
)
from seqframe._dask.tasks import (
    compute_tasks,
    count_worker_threads,
    get_active_client,
    get_worker_memory_limit,
    map_call,
    persist_tasks,
    serialize_call,
)
from seqframe._encoding import TimeEncoding, factorize_argument, find_columns, get_column, is_text
from seqframe._options import Options

MAX_REPLICATED_BYTES = 2**28  # a table up to this size may be copied to each worker
_PARTITION_BYTES = 2**26  # the target size of a partition of a larger table
_MEMORY_FACTOR = 16  # encoding and searching use several times the size of their input, on each thread
_KEY_COLUMN = "__seqframe_key"
_POSITION_COLUMN = "__seqframe_position"


def select_required_columns(frame: dd.DataFrame, options: Options) -> dd.DataFrame:
    """Return only the columns of `frame` that `options` needs, so that Dask never reads the others."""
    frame = add_nested_fields(frame, options)
    names = [
        column.name for columns in find_columns(make_meta(frame), options).values() for column in columns
    ]
    names += (options.define or {}).values()
    if options.order is None and not frame.known_divisions:
        raise ValueError(
            "order=None uses the row order, which is undefined in a Dask frame with unknown divisions. "
            "Pass a column as order=, or sort the frame with set_index."
        )
    return frame if options.infers_item else frame[[name for name in frame.columns if name in names]]


def get_max_replicated_bytes() -> float:
    """Return the size in bytes of the largest table that every worker can process on its own."""
    return min(MAX_REPLICATED_BYTES, get_worker_memory_limit() / _MEMORY_FACTOR)


def partition_by_group(
    frame: dd.DataFrame, options: Options, model_encoding: TimeEncoding | None = None
) -> tuple[list[Delayed], Delayed]:
    """Return tasks of frames of whole groups, sized for the workers' memory, and the `SchemaSample` task."""
    (schema,) = persist_tasks([sample_schema(frame, options)])
    n_partitions = _choose_partition_count(compute_tasks([schema.n_bytes])[0])
    return _shuffle_by_group(
        frame,
        options,
        model_encoding,
        schema,
        n_partitions,
        keep_order=options.order is None or options.tiebreak is True,
    ).to_delayed(), schema


def map_group_partitions(
    function: Callable[..., pd.DataFrame],
    frame: dd.DataFrame,
    options: Options,
    model_encoding: TimeEncoding,
    meta: pd.DataFrame,
    *args: Any,
) -> dd.DataFrame:
    """Return the lazy frame of `function(partition, *args)` over partitions of whole groups of `frame`."""
    frame = select_required_columns(frame, options)
    shuffled = _shuffle_by_group(
        frame, options, model_encoding, sample_schema(frame, options), frame.npartitions, keep_order=True
    )
    return map_call(shuffled.clear_divisions(), meta, serialize_call(function, *args))


def _choose_partition_count(n_bytes: int) -> int:
    """Return 1 if a table of `n_bytes` fits on one worker, and otherwise a multiple of the thread count."""
    max_bytes = get_max_replicated_bytes()
    n_threads = count_worker_threads()
    return (
        1
        if n_bytes <= max_bytes
        else n_threads * ceil(n_bytes / min(_PARTITION_BYTES, max_bytes) / n_threads)
    )


def _shuffle_by_group(
    frame: dd.DataFrame,
    options: Options,
    model_encoding: TimeEncoding | None,
    schema: Delayed,
    n_partitions: int,
    *,
    keep_order: bool,
) -> dd.DataFrame:
    """Return `frame` in `n_partitions` partitions of whole groups, some of which may be empty.

    Columns are cast and parsed according to `schema`, a task of the frame's `SchemaSample`.
    `model_encoding` is the time encoding of the model that will be applied, if any.
    """
    meta = make_meta(frame)
    typed = map_call(frame, meta, serialize_call(cast_to_common_dtypes, options), schema)
    if n_partitions == 1 or options.group is None:
        return typed.repartition(npartitions=1)
    group_names = [column.name for column in find_columns(meta, options)["group"]]
    keyed_meta = _add_shuffle_columns(meta, group_names, keep_order)
    keyed = typed.map_partitions(
        _add_shuffle_columns, group_names, keep_order, meta=keyed_meta, enforce_metadata=False
    )
    # A cluster's default shuffle goes through Arrow, which rejects mixed objects and non-string column names,
    # and casts to the declared categories.
    is_arrow_compatible = all(
        isinstance(name, str) and str(dtype) not in ("object", "category")
        for name, dtype in frame.dtypes.items()
    )
    default_method = None if get_active_client() else "disk"  # Dask would use an idle client's method
    shuffled = keyed.shuffle(
        _KEY_COLUMN,
        npartitions=n_partitions,
        shuffle_method=default_method if is_arrow_compatible else "tasks",
    )
    return map_call(shuffled, meta, serialize_call(_restore_partition, options, model_encoding), schema)


def _add_shuffle_columns(
    partition: pd.DataFrame, group_names: list[Any], keep_order: bool, partition_info: Any = None
) -> pd.DataFrame:
    """Return `partition` with a hash of the columns `group_names` and, if `keep_order`, row positions."""
    keys = np.zeros(len(partition), np.uint64)
    positions = np.arange(len(partition), dtype=np.int64)
    is_missing = np.zeros(len(partition), bool)
    for name in group_names:
        ids = get_column(partition, "group", name)
        keys = keys * np.uint64(31) + _hash_ids(ids)
        is_missing |= ids.isna().to_numpy()
    keys[is_missing] = positions[is_missing]  # spread the rows without a group, which may be numerous
    columns: dict[str, np.ndarray] = {_KEY_COLUMN: keys.astype(np.uint32)}
    if keep_order:
        columns[_POSITION_COLUMN] = positions + (partition_info["number"] << 32 if partition_info else 0)
    return partition.assign(**columns)


def _hash_ids(ids: pd.Series) -> np.ndarray:
    """Return a uint64 hash of each of `ids`. Ids that compare equal get the same hash."""
    if ids.dtype.kind in "iuf":
        return pd.util.hash_array(ids.to_numpy(float, na_value=np.nan) + 0.0)  # adding 0.0 normalizes -0.0
    if ids.dtype in (object, "category"):
        codes, values = factorize_argument("group", ids)[:2]
        if values.dtype == object and not is_text(values):
            values = pd.Index([_format_canonical(value) for value in values], dtype=object)
        return np.append(pd.util.hash_pandas_object(values, categorize=False), np.uint64(0))[codes]
    return pd.util.hash_pandas_object(ids, index=False).to_numpy()


def _format_canonical(value: Any) -> str:
    """Return a text for `value` that is the same for equal objects, such as 1, 1.0 and Decimal(1)."""
    if isinstance(value, tuple):
        return " ".join(map(_format_canonical, value))
    if isinstance(value, datetime | np.datetime64):
        return str(pd.Timestamp(value).timestamp())
    if isinstance(value, timedelta | np.timedelta64):
        return str(pd.Timedelta(value).total_seconds())
    return str(float(value) + 0.0 if isinstance(value, Real | Decimal | np.bool_) else value)


def _restore_partition(
    partition: pd.DataFrame, schema: SchemaSample, options: Options, model_encoding: TimeEncoding | None
) -> pd.DataFrame:
    """Restore the row order of a shuffled `partition`, drop the shuffle columns, and parse `order`."""
    partition = (
        partition.sort_values(_POSITION_COLUMN) if _POSITION_COLUMN in partition.columns else partition
    )
    partition = partition.drop(columns=[_KEY_COLUMN, _POSITION_COLUMN], errors="ignore")
    return parse_order_columns(partition, schema, options, model_encoding)
