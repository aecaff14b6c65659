"""A fast path for conditions such as "event == 'view' and price > 100": comparisons joined by `and`.

`DataFrame.eval` makes a pass over memory for each operator. Here all conditions are evaluated together, on
chunks that stay in the CPU cache, and each text column is scanned once.
"""

import ast
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqframe._encoding import is_text
from seqframe._jit import allocate_array, parallel_map, split_range
from seqframe._queries.item_lookup import find_item_rows

_MIN_ROWS = 2**15
_CHUNK_ROWS = 2**16
_OPERATORS: frozendict[type, np.ufunc] = frozendict(
    {
        ast.Eq: np.equal,
        ast.NotEq: np.not_equal,
        ast.Lt: np.less,
        ast.LtE: np.less_equal,
        ast.Gt: np.greater,
        ast.GtE: np.greater_equal,
    }
)


class _Comparison(NamedTuple):
    """`operator(frame[column], literal)`."""

    column: str
    operator: np.ufunc
    literal: Any


def evaluate_simple_conditions(
    frame: pd.DataFrame, conditions: Mapping[Any, Any]
) -> dict[Hashable, np.ndarray]:
    """Return the row masks of those `conditions` that this fast path supports, by name."""
    if len(frame) < _MIN_ROWS or not frame.columns.is_unique:
        return {}
    parsed = {name: _parse_conjunction(frame, condition) for name, condition in conditions.items()}
    conjunctions = {name: comparisons for name, comparisons in parsed.items() if comparisons}
    literals = defaultdict[str, list[str]](list)
    for column, _, literal in (
        comparison for comparisons in conjunctions.values() for comparison in comparisons
    ):
        if isinstance(literal, str) and literal not in literals[column]:
            literals[column].append(literal)
    codes: dict[str, Any] = {
        column: _encode_texts(frame[column], texts) for column, texts in literals.items()
    }
    operands = {
        name: [
            (codes[column], operator, literals[column].index(literal) + 1)
            if column in codes
            else (frame[column].to_numpy(), operator, literal)
            for column, operator, literal in comparisons
        ]
        for name, comparisons in conjunctions.items()
        if all(codes.get(comparison.column, True) is not None for comparison in comparisons)
    }
    masks = {name: allocate_array(len(frame), bool) for name in operands}

    def fill_chunk(chunk: tuple[int, int]) -> None:
        """Fill the rows `range(*chunk)` of all masks."""
        rows = slice(*chunk)
        for name, ((values, operator, literal), *others) in operands.items():
            mask = operator(values[rows], literal, out=masks[name][rows])
            for values, operator, literal in others:
                mask &= operator(values[rows], literal)

    parallel_map(fill_chunk, split_range(len(frame) * bool(masks), _CHUNK_ROWS, _CHUNK_ROWS))
    return masks


def _parse_conjunction(frame: pd.DataFrame, condition: Any) -> list[_Comparison]:
    """Return the comparisons that make up `condition`, or none if it has any other form."""
    try:
        root = ast.parse(condition, mode="eval").body if isinstance(condition, str) else None
        return [_parse_comparison(frame, term) for term in _list_terms(root)]
    except SyntaxError, TypeError, ValueError:
        return []


def _list_terms(node: ast.expr | None) -> list[ast.expr | None]:
    """Return the operands of the `and` and `&` at the top of the expression `node`."""
    match node:
        case ast.BoolOp(op=ast.And(), values=operands):
            return [term for operand in operands for term in _list_terms(operand)]
        case ast.BinOp(left=left, op=ast.BitAnd(), right=right):
            return _list_terms(left) + _list_terms(right)
    return [node]


def _parse_comparison(frame: pd.DataFrame, node: ast.expr | None) -> _Comparison:
    """Return `node` if it compares a column of `frame` with a literal of its type, or raise ValueError."""
    match node:
        case ast.Compare(left=ast.Name(id=column), ops=[op], comparators=[right]) if column in frame.columns:
            literal = ast.literal_eval(right)
            dtype = getattr(frame[column], "dtype", None)
            is_numeric = isinstance(dtype, np.dtype) and (dtype.kind in "iu" or dtype == np.float64)
            if is_numeric and type(literal) in (int, float) and type(op) in _OPERATORS:
                return _Comparison(column, _OPERATORS[type(op)], literal)
            is_categorical_text = isinstance(dtype, pd.CategoricalDtype) and is_text(dtype.categories)
            is_textual = is_categorical_text or isinstance(dtype, pd.StringDtype)
            if is_textual and isinstance(literal, str) and isinstance(op, ast.Eq):
                return _Comparison(column, np.equal, literal)
    raise ValueError("not a simple comparison")


def _encode_texts(column: pd.Series, texts: list[str]) -> np.ndarray | None:
    """Return k + 1 for each row of `column` that equals `texts[k]`, and 0 for the others, if that is fast."""
    if (matches := find_item_rows(column, texts, absent_labels=[])) is None:
        return None
    rows, indices = matches
    codes = np.zeros(len(column), np.min_scalar_type(len(texts)))
    codes[rows] = indices + 1
    return codes
