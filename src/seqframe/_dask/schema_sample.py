"""Infer what no single partition determines: the columns' dtypes, and the format of a text order column.

One pass collects a few values that determine both. Each partition is then parsed together with those values.
"""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.compute as pc
from dask.delayed import Delayed

from seqframe._dask.tasks import map_tasks, reduce_tasks
from seqframe._encoding import (
    FORMAT_REGEXES,
    FORMAT_SAMPLE_SIZE,
    TimeEncoding,
    add_order_error_context,
    convert_order_columns,
    explode_list_columns,
    factorize_column,
    find_columns,
    format_values,
    get_column,
    get_cycle_positions,
    has_partial_year,
    has_sortable_dtype,
    match_format,
    parse_times,
    parse_utc_offsets,
    split_date_and_time,
    trim_texts,
)
from seqframe._options import Options

# Regular expressions for the start of a value's repr, and for the repr of a set and of any collection.
_VALUE_REPR = r"""\s*(-?\d|['"\[(]|b['"]|[\w.]+\(|(None|nan|True|False|<NA>)\b)"""
_SET_REPR = rf"\{{{_VALUE_REPR}[^:]*\}}|\{{'.*'\}}|(frozen)?set\(.*\)"
_COLLECTION_REPR = rf"(?s)^(\[({_VALUE_REPR}.*)?\]|\(({_VALUE_REPR}.*,.*)?\)|{_SET_REPR})$"


class SchemaSample(NamedTuple):
    """A mergeable sample of one or more partitions. The dicts are keyed by column name."""

    n_bytes: int
    dtype_examples: dict[Hashable, dict[Any, pd.Series]]  # one value for each `_get_dtype_key`
    format_examples: dict[Hashable, pd.Series]  # order texts that imply the same format as the whole column


def sample_schema(frame: dd.DataFrame, options: Options) -> Delayed:
    """Return a task that computes the `SchemaSample` of all partitions of `frame`."""
    return reduce_tasks(
        partial(_merge_samples, date_format=options.date_format),
        map_tasks(_sample_partition, frame.to_delayed(), options),
    )


def cast_to_common_dtypes(partition: pd.DataFrame, schema: SchemaSample, options: Options) -> pd.DataFrame:
    """Cast `partition` to the dtypes that `pd.concat` of all partitions has, or raise if they conflict."""
    order_names = [column.name for column in find_columns(partition, options)["order"]]
    partition = partition.copy(deep=False)
    for name, examples_by_dtype in schema.dtype_examples.items():
        examples = examples_by_dtype.values()
        if len(examples) < 2:
            continue
        combined = pd.concat([_decode_categorical(example) for example in examples])
        has_numbers_or_times = any(example.dtype.kind in "iufmM" and example.count() for example in examples)
        has_ordered_categories = any(getattr(example.dtype, "ordered", False) for example in examples)
        is_mixed = pd.api.types.infer_dtype(combined) in ("mixed", "mixed-integer")
        if (name in order_names and has_ordered_categories) or (
            has_numbers_or_times and combined.dtype == object and (is_mixed or name in order_names)
        ):
            first, second, *_ = (example.dtype for example in examples)
            raise ValueError(
                f"Column {name!r} is {first!r} in one partition and {second!r} in another. "
                "Convert it to one dtype first, with known categories if it is categorical."
            )
        partition[name] = (
            _decode_categorical(get_column(partition, "column", name)).astype(combined.dtype).array
        )
    return partition


def parse_order_columns(
    partition: pd.DataFrame, schema: SchemaSample, options: Options, model_encoding: TimeEncoding | None
) -> pd.DataFrame:
    """Return `partition` with its text order columns parsed in the format that `schema` implies."""
    if options.epoch_unit or not (schema.format_examples and len(partition)):
        return partition
    partition, columns, _ = explode_list_columns(partition, options)
    partition = partition.copy(deep=False)
    with_examples = [
        pd.concat([schema.format_examples[column.name], _decode_categorical(column)], ignore_index=True)
        if column.name in schema.format_examples
        else column
        for column in columns["order"]
    ]
    with add_order_error_context(options):
        for column, parsed in zip(
            columns["order"], convert_order_columns(with_examples, options, model_encoding), strict=True
        ):
            partition[column.name] = parsed.values.array[-len(partition) :]
    return partition


def infer_text_format(schema: SchemaSample, options: Options, order_names: list[Hashable]) -> str | None:
    """Return the format that `schema` implies for the first of the columns `order_names`, if it is text."""
    columns = [schema.format_examples.get(name, pd.Series(dtype="m8[s]")) for name in order_names]
    if not order_names or order_names[0] not in schema.format_examples:
        return None
    return convert_order_columns(columns, options, None)[0].text_format


def _sample_partition(partition: pd.DataFrame, options: Options) -> SchemaSample:
    """Return the `SchemaSample` of one `partition`, after checking it for stringified Python objects."""
    if not len(partition):
        return SchemaSample(0, {}, {})
    columns = find_columns(partition, options)
    named_columns = [column for role_columns in columns.values() for column in role_columns]
    other_columns = [
        get_column(partition, "item", name)
        for name in partition.columns.unique().difference(
            [column.name for column in named_columns], sort=False
        )
    ]
    _reject_stringified_objects([*columns["order"], *(columns["item"] or other_columns)], columns["item"])
    dtype_examples = {
        column.name: {_get_dtype_key(column.dtype): column.iloc[[int(column.isna().argmax())]]}
        for column in (*named_columns, *other_columns)
    }
    with add_order_error_context(options):
        format_examples = {
            column.name: _select_format_examples(column, options.date_format)
            for column in explode_list_columns(partition, options)[1]["order"]
            if not has_sortable_dtype(column)
        }
    return SchemaSample(int(partition.memory_usage(deep=True).sum()), dtype_examples, format_examples)


def _merge_samples(left: SchemaSample, right: SchemaSample, date_format: str | None) -> SchemaSample:
    """Return the `SchemaSample` of the partitions of `left` and `right` together."""
    dtype_examples = {name: dict(examples) for name, examples in left.dtype_examples.items()}
    for name, examples in right.dtype_examples.items():
        for key, example in examples.items():
            # Prefer a missing value, which may widen the common dtype.
            if example.hasnans or key not in dtype_examples.get(name, ()):
                dtype_examples.setdefault(name, {})[key] = example
    shared_examples = {
        name: _select_format_examples(
            pd.concat([left.format_examples[name], right.format_examples[name]]), date_format
        )
        for name in left.format_examples.keys() & right.format_examples
    }
    return SchemaSample(
        left.n_bytes + right.n_bytes,
        dtype_examples,
        left.format_examples | right.format_examples | shared_examples,
    )


def _get_dtype_key(dtype: Any) -> Any:
    """Return a key that is equal for dtypes that need no conversion. Dask unifies unordered categories."""
    if isinstance(dtype, pd.CategoricalDtype):
        return str(dtype.categories.dtype), tuple(dtype.categories) if dtype.ordered else None
    return repr(dtype)


def _decode_categorical(column: pd.Series) -> pd.Series:
    """Return a categorical `column` in the dtype of its categories, and any other column unchanged."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    return pd.Series(column.dtype.categories.array.take(column.cat.codes.to_numpy(), allow_fill=True))


def _select_format_examples(column: pd.Series, date_format: str | None) -> pd.Series:
    """Return a few texts of `column` from which the parser infers the same format as from all of them.

    For each predicate that format inference evaluates, they include values that meet it and values that fail.
    """
    factorized = factorize_column(column)
    values = factorized.values[factorized.find_used_values()]
    texts, is_present = trim_texts(values)
    dates = texts = texts.filter(is_present)
    has_time = pc.match_substring(texts, ":")
    predicates = [has_time, pc.match_substring_regex(texts, ":.*[-+ZCT]"), pc.match_substring(texts, ".")]
    date_rows = np.arange(len(texts))
    if has_time.true_count:
        predicates.append(parse_utc_offsets(texts) == parse_utc_offsets(texts[:1]))
        with suppress(ValueError):  # date_format may still parse them; otherwise the partitions raise
            encoded_dates = split_date_and_time(texts)[0]
            dates = encoded_dates.dictionary
            date_rows = np.unique(encoded_dates.indices, return_index=True)[1]
    selected = [
        date_rows[:FORMAT_SAMPLE_SIZE],
        *(np.flatnonzero(mask)[:1] for predicate in predicates for mask in _get_mask_and_inverse(predicate)),
    ]
    # One text for each two-digit year, and for each day if there is no year, shows whether the dates wrap.
    if date_format and has_partial_year(date_format):
        with suppress(ValueError):  # the partitions report an invalid format
            positions = get_cycle_positions(parse_times(texts.to_pandas(), date_format), date_format)
            selected.append(np.unique(positions, return_index=True)[1])
    last_digits = pc.extract_regex(dates, r"(?P<digits>\d\d)\D*$").field("digits").dictionary_encode()
    selected.append(date_rows[np.unique(last_digits.indices, return_index=True)[1]])
    for text_format in FORMAT_REGEXES:
        if match_format(dates[:FORMAT_SAMPLE_SIZE], text_format).true_count:
            selected += [
                date_rows[mask][:FORMAT_SAMPLE_SIZE]
                for mask in _get_mask_and_inverse(match_format(dates, text_format))
            ]
    return pd.Series(values[is_present][np.unique(np.concatenate(selected))])


def _get_mask_and_inverse(predicate: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the boolean array `predicate` as a NumPy mask, and its negation."""
    return np.asarray(predicate, bool), ~np.asarray(predicate, bool)


def _reject_stringified_objects(columns: list[pd.Series], item_columns: list[pd.Series]) -> None:
    """Raise ValueError if `columns` have collections or flags that Dask has converted to their repr.

    Dask converts object columns to strings by default, and a basket would then count as a single item.
    """
    texts = {
        column.name: _decode_categorical(column.drop_duplicates()).dropna()
        for column in columns
        if _has_dask_string_dtype(column)
    }
    are_flags = len(item_columns) > 1 and all(
        column.dtype.kind == "b"
        or (column.name in texts and texts[column.name].isin(["True", "False"]).all())
        for column in item_columns
    )
    regex = _COLLECTION_REPR + "|^(True|False)$" * are_flags
    for name, values in texts.items():
        reprs = (
            values[np.asarray(pc.match_substring_regex(format_values(pd.Index(values)), regex))]
            if len(values)
            else values
        )
        if len(reprs):
            raise ValueError(
                f"Column {name!r} contains the text {reprs.iloc[0]!r}, which looks like a Python object "
                "that Dask converted to a string. Call dask.config.set({'dataframe.convert-string': False}) "
                f"before creating the Dask frame. If it is text, pass ddf.astype({{{name!r}: object}})."
            )


def _has_dask_string_dtype(column: pd.Series) -> bool:
    """Return whether `column`, or its categories, has the dtype to which Dask converts object columns."""
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    return isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA
