"""Resolve the arguments `sequences=` and `rules=` (rows, ids, a mask or texts) to positions in a model."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._core import build_tree
from seqframe._encoding import parse_flat_patterns
from seqframe._io import convert_to_pandas
from seqframe._options import to_item_tuple
from seqframe._results.frame_building import TEXT_DTYPE, IndexName, format_pattern_column
from seqframe._results.model_records import ModelContext
from seqframe._results.model_state import ModelState

# Integer columns of result frames that must not be mistaken for row ids.
_INTEGER_COLUMNS = {
    *("count", "antecedent_count", "consequent_count", "new_count", "reverse_count", "length", "n_items"),
    *("sequence_id", "rule_id", "position", "from_position", "to_position", "rank", "row", "item"),
}
_TEXT_COLUMNS = frozendict(sequences=["sequence"], rules=["antecedent", "consequent"])


def resolve_selection(model: ModelState, selection: Any, kind: Literal["sequences", "rules"]) -> np.ndarray:
    """Return the distinct positions in the model's frame `kind` of the rows in `selection`, in its order.

    `selection` is None for all rows, or rows of a frame, an index, ids, a boolean mask, or pattern texts.
    """
    if selection is None:
        return np.arange(len(model.pattern_rows.nodes if kind == "sequences" else model.rule_rows.count))
    frame = model.get_frame(kind)
    selection = _recover_source_rows(convert_to_pandas(selection), kind)
    if isinstance(selection, pd.DataFrame):
        return _locate_rows(model, selection, kind)
    if isinstance(selection, set | frozenset) or not pd.api.types.is_list_like(selection):
        selection = to_item_tuple(selection)
    values = pd.Series(selection)
    if pd.api.types.is_bool_dtype(values):
        if len(values) != len(frame):
            raise ValueError(
                f"{kind} is a mask of {len(values):,} rows, but model.{kind} has {len(frame):,}."
            )
        return frame.index.get_indexer(
            frame.loc[values if isinstance(selection, pd.Series) else values.to_numpy()].index
        )
    if pd.api.types.is_integer_dtype(values) or values.empty:
        return _validate_positions(frame.index.get_indexer(pd.Index(values)), values.to_frame(), kind)
    return _locate_rows(model, values.to_frame("sequence"), kind)


def resolve_patterns_or_rules(
    model: ModelState, sequences: Any, rules: Any
) -> tuple[Literal["sequence", "rule"], np.ndarray, np.ndarray]:
    """Return which of the selections `sequences` and `rules` applies, and its rows' positions and ids."""
    if rules is None:
        positions = resolve_selection(model, sequences, "sequences")
        return (
            "sequence",
            positions,
            positions if model.pattern_rows.ids is None else model.pattern_rows.ids[positions],
        )
    if sequences is not None:
        raise ValueError("Pass sequences or rules, not both. Make one call for each.")
    positions = resolve_selection(model, rules, "rules")
    return "rule", positions, positions if model.rule_rows.ids is None else model.rule_rows.ids[positions]


def _recover_source_rows(selection: Any, kind: str) -> Any:
    """Return `selection` as a DataFrame if it is a row, column, index or mask of one; else unchanged.

    The integers in such a selection may be ids of another frame, so only its texts identify the rows.
    """
    id_names = ("id", f"{kind[:-1]}_id")
    if isinstance(selection, pd.Series):
        if set(_TEXT_COLUMNS[kind]) <= set(selection.index if selection.index.dtype.kind == "O" else ()):
            return selection.to_frame().T  # a single row
        if selection.dtype.kind == "i" and selection.name in _INTEGER_COLUMNS - {*id_names}:
            return selection.to_frame()
        if selection.dtype.kind == "b" and (
            isinstance(selection.index.name, IndexName) or selection.index.name not in id_names
        ):
            selection = selection.index[selection.to_numpy(bool, na_value=False)]
    if isinstance(selection, pd.Index) and selection.dtype.kind in "iu" and len(selection):
        name = selection.name
        if isinstance(name, IndexName) and selection.isin(name.text_frame.index).all():
            return name.text_frame.loc[selection]
        if name not in id_names:
            raise ValueError(
                f"{kind} is an index or mask of an unknown frame. Pass the rows of that frame or, "
                f"if these are ids of model.{kind}, a list of them."
            )
    return selection


def _locate_rows(
    model: ModelState, selection: pd.DataFrame, kind: Literal["sequences", "rules"]
) -> np.ndarray:
    """Return the distinct positions in the model's frame `kind` of the rows with the texts of `selection`."""
    frame = model.get_frame(kind)
    columns = _TEXT_COLUMNS[kind]
    if set(columns) & set(selection.index.names) - set(selection.columns):
        selection = selection.reset_index()
    if not set(columns) <= set(selection.columns):
        hint = " Pass rules as rules=." if kind == "sequences" and "antecedent" in selection else ""
        raise ValueError(
            f"{kind} must be rows of model.{kind}, with the column {' and '.join(columns)}.{hint}"
        )
    texts = selection[columns].astype(TEXT_DTYPE)
    if texts.index.dtype.kind in "iu":  # the fast path: the index has this model's ids
        positions = frame.index.get_indexer(texts.index)
        if (positions >= 0).all() and all(
            texts[name].array.equals(frame[name].array.take(positions)) for name in columns
        ):
            return pd.unique(positions)
    positions = _locate_texts(frame[columns], texts)
    if (positions < 0).any():
        positions = _locate_texts(frame[columns], texts.apply(_normalize_texts, context=model.context))
    return _validate_positions(positions, texts, kind)


def _locate_texts(frame: pd.DataFrame, texts: pd.DataFrame) -> np.ndarray:
    """Return the position in `frame` of each row of `texts`, or -1. Both have the same text columns."""
    keys, requested_keys = (
        pc.binary_join_element_wise(
            *(pa.array(table[name]) for name in table), pa.scalar("\n", pa.large_string())
        )
        for table in (frame, texts)
    )
    return np.asarray(pc.index_in(requested_keys, keys).fill_null(-1))


def _normalize_texts(texts: pd.Series, context: ModelContext) -> pd.Series:
    """Return the pattern `texts` in canonical form, with the model's item order, labels and spacing."""
    return pd.Series(
        format_pattern_column(context, *build_tree(parse_flat_patterns(texts, context.codebook.items))),
        texts.index,
    )


def _validate_positions(positions: np.ndarray, selection: pd.DataFrame, kind: str) -> np.ndarray:
    """Return the distinct `positions`. If one is -1, raise ValueError that names that row of `selection`."""
    if (positions < 0).any():
        missing = " => ".join(map(str, selection.iloc[int(np.argmin(positions))]))
        raise ValueError(
            f"{kind}: {missing} is not a row of model.{kind}. "
            "Pass a selection of its rows, or build a model of other sequences with df.seq.evaluate."
        )
    return pd.unique(positions).astype(np.intp)
