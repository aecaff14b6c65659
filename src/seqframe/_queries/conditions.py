"""`define`: evaluating the user's conditions to one boolean column each."""

import ast
import inspect
import os
import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import UndefinedVariableError

from seqframe._encoding import (
    find_columns,
    get_column,
    has_baskets,
    list_column_names,
    list_condition_columns,
    suggest_columns,
)
from seqframe._io import is_untyped_source, parse_condition_columns
from seqframe._jit import parallel_map, split_range
from seqframe._options import Options
from seqframe._queries.simple_conditions import evaluate_simple_conditions

_MIN_ROWS_PER_THREAD = 2**18  # enough to amortize parsing the condition, which holds the GIL
_PACKAGE_PREFIX = os.path.dirname(os.path.dirname(__file__)) + os.sep
_QUOTED_TEXT = r'''`[^`]*`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"'''
_QUOTED_NAME_OR_VARIABLE = re.compile(r"`[^`]*`|@")
# The methods whose result for a row does not depend on other rows, besides those of `.str` and `.dt`.
_ROW_WISE_METHODS = frozenset(
    {"abs", "astype", "between", "clip", "fillna", "isin", "isna", "isnull", "notna", "notnull", "round"}
)


def add_condition_columns(frame: pd.DataFrame, options: Options, data: Any) -> tuple[pd.DataFrame, Options]:
    """Return `frame`, which was loaded from `data`, with a boolean column for each condition in `options`.

    The returned options name those columns instead of the conditions.
    """
    if not options.define:
        return frame, options
    find_columns(frame, options)  # so that an error about a missing column does not list the added ones
    resolved = name_condition_columns(options)
    typed_frame = parse_condition_columns(frame, options) if is_untyped_source(data) else frame
    masks = evaluate_simple_conditions(typed_frame, options.define)
    for name, condition in options.define.items():
        if name not in masks:
            masks[name] = evaluate_condition(typed_frame, name, condition, find_variables(condition))
    columns = {
        resolved.define[name]: pd.Series(mask, frame.index, copy=False) for name, mask in masks.items()
    }
    return frame.assign(**columns), resolved


def quote_dotted_names(text: str, names: Collection[Hashable]) -> str:
    """Return the condition `text` with backticks around each of the column `names` that has a dot."""
    dotted = [name for name in names if isinstance(name, str) and "." in name and not name[0].isdigit()]
    if not dotted:
        return text
    alternatives = "|".join(map(re.escape, sorted(dotted, key=len, reverse=True)))
    return re.sub(
        rf"{_QUOTED_TEXT}|(?<![\w.@])({alternatives})(?!\w)",
        lambda match: f"`{match[1]}`" if match[1] else match[0],
        text,
    )


def name_condition_columns(options: Options) -> Options:
    """Return `options` with a column name in place of each condition, as the encoder expects."""
    columns = {name: f"__seqframe_condition_{index}" for index, name in enumerate(options.define)}
    return replace(options, define=columns)


def evaluate_condition(
    frame: pd.DataFrame, name: Hashable, condition: Any, variables: Mapping[str, Any]
) -> np.ndarray:
    """Return the mask of the rows of `frame` that meet `condition`, which defines the item `name`.

    `variables` has the values of the names that a text refers to with `@`.
    """

    def evaluate_text(chunk: tuple[int, int]) -> np.ndarray:
        """Return the mask of the rows `range(*chunk)`."""
        rows = frame.iloc[slice(*chunk)]
        with add_condition_context(frame, name, condition):
            result = rows.eval(text, local_dict=variables, global_dict={})
        return convert_to_mask(result, rows.index, name)

    if isinstance(condition, str):
        text = quote_dotted_names(condition, frame.columns)
        _reject_list_comparisons(frame, name, text)
        is_divisible = not variables and is_row_wise(text)  # a variable may be as long as the frame
        chunks = split_range(len(frame), _MIN_ROWS_PER_THREAD) if is_divisible else [(0, len(frame))]
        return np.concatenate(parallel_map(evaluate_text, chunks))
    with add_condition_context(frame, name, condition):
        result = condition(frame.copy(deep=False)) if callable(condition) else condition
    return convert_to_mask(result, frame.index, name)


def _reject_list_comparisons(frame: pd.DataFrame, name: Hashable, text: str) -> None:
    """Raise TypeError if the condition `text` compares a column of lists, which pandas may take as false."""
    for column in list_condition_columns(text, frame.columns):
        is_compared = re.search(rf"(?<![\w.]){re.escape(str(column))}`?\s*([=!<>]|in |not in |\.isin)", text)
        if is_compared and has_baskets(get_column(frame, "define", column)):
            raise TypeError(
                f"define[{name!r}] compares {column!r}, which contains lists. Pass a function, such as "
                f"lambda rows: rows[{column!r}].map(lambda values: 'x' in values)."
            )


def convert_to_mask(result: Any, index: pd.Index, name: Hashable) -> np.ndarray:
    """Return the `result` of the condition `name` as a boolean array aligned with `index`. NA is false."""
    if hasattr(result, "to_arrow") and hasattr(result, "dtype"):  # a Polars Series
        result = pd.arrays.ArrowExtensionArray(result.to_arrow())
    if not isinstance(result, pd.Series | pd.api.extensions.ExtensionArray | np.ndarray) or result.ndim != 1:
        hint = " To compare, write == instead of =." if isinstance(result, pd.DataFrame) else ""
        raise TypeError(
            f"define[{name!r}] must give True or False for each row, got a {type(result).__name__}.{hint}"
        )
    if pd.api.types.infer_dtype(result) not in ("boolean", "empty"):
        raise TypeError(
            f"define[{name!r}] must give True or False for each row, got {result.dtype} values. "
            "Compare them with a value, as in 'price > 0'."
        )
    if isinstance(result, pd.Series) and not result.index.equals(index):
        if not result.index.is_unique or (positions := result.index.get_indexer(index)).min(initial=0) < 0:
            raise ValueError(
                f"define[{name!r}] is a Series whose index does not match the table's. "
                "Compute it from the same table, or pass the condition as text or as a function."
            )
        result = result.take(positions)
    if len(result) != len(index):
        raise ValueError(f"define[{name!r}] has {len(result):,} values for a table of {len(index):,} rows.")
    if result.dtype == bool:
        return np.asarray(result)
    return pd.array(result, "boolean").to_numpy(bool, na_value=False)


def is_row_wise(text: str) -> bool:
    """Return whether the condition `text` is known to depend on no row but the one that it is applied to."""
    try:
        nodes = list(ast.walk(ast.parse(_QUOTED_NAME_OR_VARIABLE.sub("_", text).strip())))
    except SyntaxError:
        return True  # evaluating it reports the error
    return all(map(_is_row_wise_node, nodes))


def _is_row_wise_node(node: ast.AST) -> bool:
    """Return whether `node` is an operation that combines only values of one row."""
    match node:
        case ast.Subscript(value=value):
            return isinstance(value, ast.Attribute) and value.attr == "str"
        case (
            ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.Name(id=name)])
            | ast.Call(func=ast.Attribute(attr="isin"), args=[ast.Name(id=name)])
        ):
            return name.startswith("_") and name != "_"  # a variable, as opposed to a column
        case ast.Attribute(value=ast.Attribute(attr="str" | "dt")):
            return True
        case ast.Attribute(attr=attribute):
            return attribute in _ROW_WISE_METHODS | {"str", "dt"}
    return True


def find_variables(condition: Any) -> dict[str, Any]:
    """Return the values of the names that follow `@` in a text `condition`, in the user's scope."""
    if not isinstance(condition, str) or not (names := re.findall(r"@(\w+)", condition)):
        return {}
    caller = inspect.currentframe()
    while caller and caller.f_code.co_filename.startswith(_PACKAGE_PREFIX):
        caller = caller.f_back
    scope = {**caller.f_globals, **caller.f_locals} if caller else {}
    return {name: scope[name] for name in names if name in scope}


@contextmanager
def add_condition_context(frame: pd.DataFrame, name: Hashable, condition: Any) -> Iterator[None]:
    """Replace an exception from `condition` by one with its `name` and the columns of `frame` involved."""
    subject = f"define[{name!r}]={condition!r}" if isinstance(condition, str) else f"define[{name!r}]"
    try:
        yield
    except Exception as error:
        available_names = list_column_names(frame)
        if (missing := _find_missing_column(error)) is not None and missing not in available_names:
            advice = " Put text in quotes, and a name with spaces in backticks." * isinstance(condition, str)
            raise KeyError(
                f"{subject} uses {missing!r}, which is not a column. "
                f"{suggest_columns(missing, available_names)}{advice}"
            ) from error
        used_names = list_condition_columns(condition, frame.columns) if isinstance(condition, str) else []
        dtypes = ", ".join(
            f"{column!r} ({dtype})" for column, dtype in frame.dtypes.items() if column in used_names
        )
        raise ValueError(
            f"Cannot evaluate {subject}{f' on {dtypes}' if dtypes else ''}: {type(error).__name__}: {error}"
        ) from error


def _find_missing_column(error: Exception) -> Any:
    """Return the name of the column whose lookup raised `error`, or None for any other error."""
    if isinstance(error, UndefinedVariableError):
        match = re.fullmatch(r"name '(?:BACKTICK_QUOTED_STRING_)?(.*)' is not defined", str(error))
        return match[1] if match else None
    if isinstance(error, AttributeError):
        return error.name if isinstance(error.obj, pd.DataFrame) else None
    is_key = isinstance(error, KeyError) and error.args and isinstance(error.args[0], Hashable)
    return error.args[0] if is_key else None
