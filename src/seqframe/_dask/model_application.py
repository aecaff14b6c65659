"""A model's `match`, `transform`, `predict` and `timings` on a Dask DataFrame."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from operator import or_
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.dataframe.utils import make_meta

from seqframe._dask.nested_fields import add_nested_fields
from seqframe._dask.partition_encoding import encode_input_dask
from seqframe._dask.schema_sample import parse_order_columns, sample_schema
from seqframe._dask.shuffle import map_group_partitions, select_required_columns
from seqframe._dask.tasks import (
    compute_first_partition,
    compute_tasks,
    create_task,
    map_call,
    map_tasks,
    reduce_tasks,
    serialize_call,
)
from seqframe._encoding import encode_table, find_columns, has_sortable_dtype
from seqframe._options import Columns, Options
from seqframe._results import (
    InputOverrides,
    ModelContext,
    ModelState,
    bind_database,
    contains_any_item,
    get_input_options,
    match_local,
    predict_local,
    transform_local,
    warn_no_model_items,
)
from seqframe.errors import DataWarning

_SAMPLE_ROWS = 100


def match_dask(
    model: ModelState, data: dd.DataFrame, overrides: InputOverrides, sequences: Any, rules: Any
) -> dd.DataFrame:
    """Return a lazy frame of the occurrences in `data` of the selected `sequences` or `rules`."""
    return _apply_model_lazily(
        match_local, model, data, overrides, sequences, rules, uses_rules=rules is not None
    )


def transform_dask(
    model: ModelState, data: dd.DataFrame, overrides: InputOverrides, sequences: Any, sparse: bool
) -> dd.DataFrame:
    """Return a lazy boolean frame of which groups of `data` contain which of the selected `sequences`."""
    return _apply_model_lazily(transform_local, model, data, overrides, sequences, sparse, uses_rules=False)


def predict_dask(
    model: ModelState, data: dd.DataFrame, overrides: InputOverrides, top: int, at: Any, rules: Any
) -> dd.DataFrame:
    """Return a lazy frame of the `top` consequents of `rules` that each group can still reach after `at`."""
    return _apply_model_lazily(predict_local, model, data, overrides, top, at, rules, uses_rules=True)


def bind_input_dask(context: ModelContext, data: dd.DataFrame, overrides: InputOverrides) -> ModelContext:
    """Return a copy of `context` whose database is `data`, encoded with the model's item codes."""
    data = add_nested_fields(data, get_input_options(context, overrides))
    return bind_database(context, *encode_input_dask(context, data, overrides))


def _apply_model_lazily(
    function: Callable[..., pd.DataFrame],
    model: ModelState,
    data: dd.DataFrame,
    overrides: InputOverrides,
    *args: Any,
    uses_rules: bool,
) -> dd.DataFrame:
    """Return the lazy frame of `function(model, partition, overrides, *args)` for partitions of whole groups.

    The model is sent to the workers without its database, and with its rules only if `uses_rules`.
    """
    options = get_input_options(model.context, overrides)
    data = add_nested_fields(data, options)
    meta = function(model, make_meta(data), overrides, *args)  # validates the arguments on the client
    if function is match_local:
        meta = _infer_time_dtypes(meta, model, data, overrides, *args)
    context = replace(model.context, database=None, lead_search=None)
    worker_model = ModelState(context, model.pattern_rows, model.rule_rows if uses_rules else None)
    result = map_group_partitions(
        _apply_to_partition,
        data,
        options,
        context.codebook.time_encoding,
        meta,
        function,
        worker_model,
        overrides,
        *args,
    )
    partitions = select_required_columns(data, options).to_delayed()
    has_model_item = reduce_tasks(or_, map_tasks(_contains_model_item, partitions, context, options.item))
    warning = create_task(serialize_call(_warn_unless_found, context), has_model_item)
    return map_call(result, meta, serialize_call(_add_dependency), warning)


def _infer_time_dtypes(
    meta: pd.DataFrame, model: ModelState, data: dd.DataFrame, overrides: InputOverrides, *args: Any
) -> pd.DataFrame:
    """Return `meta`, the result of `match` on no rows, with the dtypes that the times of `data` will have.

    `meta` has those of the model. Text, or another dtype than the model's, can only be resolved from rows.
    """
    options = get_input_options(model.context, overrides)
    codebook = model.context.codebook
    columns = find_columns(make_meta(data), options)["order"]
    is_sortable = all(map(has_sortable_dtype, columns))
    if not columns or (is_sortable and codebook.order and str(columns[0].dtype) == codebook.order.dtype):
        return meta
    data = select_required_columns(data, options)
    sample = compute_first_partition(data).head(_SAMPLE_ROWS)
    if not is_sortable:
        (schema,) = compute_tasks([sample_schema(data, options)])
        sample = parse_order_columns(sample, schema, options, codebook.time_encoding)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # the partitions repeat them
        dtypes = match_local(model, sample, overrides, *args).dtypes
    return meta.assign(**{name: pd.array([], dtypes[name]) for name in ("start", "time") if name in meta})


def _apply_to_partition(
    partition: pd.DataFrame, function: Callable[..., pd.DataFrame], model: ModelState, *args: Any
) -> pd.DataFrame:
    """Return `function(model, partition, *args)`, without warning if `partition` lacks the model's items."""
    model.context = replace(model.context, used_items=model.context.used_items[:0])
    return function(model, partition, *args)


def _contains_model_item(partition: pd.DataFrame, context: ModelContext, item: Columns) -> bool:
    """Return whether `partition` has an item of the model's patterns; any item, if those have super-items."""
    database = encode_table(
        partition, Options(item=item), codebook=context.codebook, is_partition=True
    ).database
    has_super_items = (context.codebook.items.field_indices[context.used_items] < 0).any()
    return len(database.items) > 0 if has_super_items else contains_any_item(database, context.used_items)


def _warn_unless_found(has_model_item: bool, context: ModelContext) -> None:
    """Warn that the data has none of the model's items, unless `has_model_item` or the model is empty."""
    if len(context.used_items) and not has_model_item:
        warn_no_model_items(context)


def _add_dependency(partition: pd.DataFrame, _dependency: None) -> pd.DataFrame:
    """Return `partition` unchanged. The second argument only makes its task depend on another task."""
    return partition
