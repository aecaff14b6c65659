"""Inference of the type of each CSV column (integer, boolean or text) and of its missing values."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from seqframe._encoding import encode_texts
from seqframe._io.column_selection import ArrowColumns, get_column_names
from seqframe._io.text_files import try_cast_integers
from seqframe._jit import parallel_map
from seqframe._options import Options, to_item_tuple
from seqframe._warnings import emit_data_warning

# Tokens that often mean a missing value, but that may also be an id or an item.
_AMBIGUOUS_NULLS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "\\N", "NaN", "nan", "None")

type CsvParser = Callable[[Sequence[str]], ArrowColumns]  # parses again, with these unquoted tokens as null


def infer_column_types(
    parse_csv: CsvParser, raw_columns: ArrowColumns, data: bytes, options: Options, missing: Any
) -> ArrowColumns:
    """Return `raw_columns`, which `parse_csv` read from `data`, with inferred types and no all-null rows.

    `missing` lists the tokens that are null. If it is None, tokens such as NA are null in numeric and boolean
    columns, and where they are unquoted among quoted texts. Elsewhere they are values, with a warning.
    """
    nulls = [] if missing is None else [str(token).strip() for token in to_item_tuple(missing) if token != ""]
    nulls += [f"{token}.0" for token in nulls if token.lstrip("-").isdigit()]
    ambiguous_nulls = _AMBIGUOUS_NULLS if missing is None else ()
    item_names = get_column_names(options, "item")

    def convert_column(name: Any) -> Any:
        """Return the column `name` with its type. Order columns are not converted: 20240131 may be a date."""
        column = _mask_tokens(raw_columns[name], nulls)
        if name in get_column_names(options, "order"):
            return column if column.type == pa.string() else column.combine_chunks()
        return _infer_values(column, nulls, ambiguous_nulls, name in item_names and len(item_names) > 1)

    columns = dict(zip(raw_columns, parallel_map(convert_column, list(raw_columns)), strict=True))
    for name in [name for name, column in columns.items() if pa.types.is_dictionary(column.type)]:
        distinct = columns[name].dictionary
        null_like = _filter_tokens(distinct, ambiguous_nulls)
        if null_like and _is_fully_quoted(
            name, _mask_tokens(distinct, null_like), raw_columns, parse_csv, data
        ):
            columns[name] = _infer_values(parse_csv(null_like)[name], nulls, (), False)
        if kept := _filter_tokens(columns[name].dictionary, null_like):
            tokens = kept if len(kept) > 1 else kept[0]
            emit_data_warning(
                f"{tokens!r} in the column {name!r} counts as a value. If it marks a missing value, pass "
                f"seqframe.Source(path, missing={tokens!r}); otherwise, seqframe.Source(path, missing='')."
            )
        warn_near_duplicates(name, distinct, options)
    if all(column.null_count for column in columns.values()):
        has_value = reduce(pc.or_, map(pc.is_valid, columns.values()))
        return {name: pc.filter(column, has_value) for name, column in columns.items()}
    return columns


def _infer_values(
    column: pa.ChunkedArray, nulls: list[str], ambiguous_nulls: Sequence[str], may_be_flag: bool
) -> Any:
    """Return the text `column` as integers, booleans or a dictionary array of trimmed texts.

    `nulls` always become null, and `ambiguous_nulls` only among numbers or booleans. With `may_be_flag`,
    True and False are recognized in any letter case.
    """
    if (integers := try_cast_integers(column)).type != column.type:
        return integers.combine_chunks()
    encoded = encode_texts(column)
    tokens = _mask_tokens(normalize_unicode(pc.utf8_trim_whitespace(encoded.dictionary)), ["", *nulls])
    unambiguous = _mask_tokens(tokens, ambiguous_nulls)
    if pc.all(pc.match_substring_regex(unambiguous, r"^[-+]?[\d.,]*\d([eE][-+]?\d+)?$")).as_py():
        # pandas writes 7 as 7.0 in a column that has missing values.
        integers = try_cast_integers(pc.replace_substring_regex(unambiguous, r"\.0$", ""))
        if integers.type != unambiguous.type:
            return integers.take(encoded.indices)
        tokens = unambiguous
    elif pc.all(pc.match_substring_regex(unambiguous, "^(True|False)$", ignore_case=may_be_flag)).as_py():
        return unambiguous.cast(pa.bool_()).take(encoded.indices)
    return encoded if tokens.equals(encoded.dictionary) else tokens.dictionary_encode().take(encoded.indices)


def _is_fully_quoted(
    name: Any, distinct: pa.Array, raw_columns: ArrowColumns, parse_csv: CsvParser, data: bytes
) -> bool:
    """Return whether `data` quotes the column `name` even in a sample of `distinct` that needs no quotes."""
    sample = distinct.filter(pc.invert(pc.match_substring_regex(distinct, r'[,;|"\t\r\n]')))[:20].to_pylist()
    if not sample or not all(data.find(f'"{token}"'.encode(), 0) >= 0 for token in sample):
        return False
    return len(_filter_tokens(parse_csv(sample)[name], sample)) == len(
        _filter_tokens(raw_columns[name], sample)
    )


def _filter_tokens(texts: pa.Array, tokens: Sequence[str]) -> list[str]:
    """Return the elements of `texts` that are among `tokens`."""
    return texts.filter(pc.is_in(texts, pa.array(tokens, texts.type))).to_pylist()


def _mask_tokens(texts: Any, tokens: Sequence[str]) -> Any:
    """Return `texts` with each element that is among `tokens` replaced by null."""
    return pc.if_else(pc.is_in(texts, pa.array(tokens, texts.type)), None, texts) if tokens else texts


def normalize_unicode(texts: Any) -> Any:
    """Return `texts` in Unicode form NFC, in which a letter and its accent are one character."""
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    distinct = texts.unique()
    normalized = pc.utf8_normalize(distinct, "NFC")
    return texts if normalized.equals(distinct) else normalized.take(pc.index_in(texts, distinct))


def warn_near_duplicates(name: Any, texts: Any, options: Options) -> None:
    """Warn if two `texts` of the column `name` differ only in case, Unicode form or outer dots.

    In a group column only the Unicode form is compared, since ids may differ in case. Columns that `options`
    names for another role are not checked.
    """
    is_item = name in get_column_names(options, "item") or name not in get_column_names(options)
    is_group = name in get_column_names(options, "group")
    if not (is_item or (is_group and not pc.all(pc.string_is_ascii(texts), min_count=0).as_py())):
        return
    distinct = texts.unique().drop_null()
    keys = pc.utf8_normalize(distinct, "NFKD")
    keys = pc.utf8_trim(pc.utf8_lower(keys), ". ") if is_item else keys
    first_spellings = distinct.take(pc.index_in(keys, keys))
    if variants := pc.indices_nonzero(pc.not_equal(first_spellings, distinct)).to_pylist():
        emit_data_warning(
            f"{len(variants):,} {'item' if is_item else 'id'}(s) of {name!r} are spelled almost alike but "
            "are counted separately: "
            f"{first_spellings[variants[0]].as_py()!a} and {distinct[variants[0]].as_py()!a}."
        )
