"""Vectorized formatting of the Itemset, Sequence and SequenceRule elements, which are most of a file.

Their attributes are numbers, which need no escaping, so Arrow can join them without Python objects.
Each `format_*` function returns a string array with one XML element per row.
"""

import html
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._core import ADJACENT_FLAG, I_STEP, N_EXTENSION_TYPES, FlatPatterns
from seqframe._pmml.xml_elements import EXTENDER

TIME_ATTRIBUTES = ("min", "max", "mean", "standardDeviation")
MEASURE_COLUMNS = frozendict(support="support", confidence="confidence", lift="pmml_lift")  # by attribute
_DELIMITERS = pa.array(  # by extension type
    '      <Delimiter delimiter="{}" gap="{}"/>\n'.format(
        "sameTimeWindow" if extension_type & ~ADJACENT_FLAG == I_STEP else "acrossTimeWindows",
        "false" if extension_type & ADJACENT_FLAG else "true",
    )
    for extension_type in range(N_EXTENSION_TYPES)
)


def format_itemsets(ids: np.ndarray, members: FlatPatterns, support: np.ndarray) -> pa.Array:
    """Return an Itemset element for each of `ids`. `members.item` contains the ids of Item elements."""
    references = _concat_strings('      <ItemRef itemRef="', format_numbers(members.item), '"/>\n')
    return _concat_strings(
        "    <Itemset",
        *_format_attribute_columns(id=ids, support=support, numberOfItems=np.diff(members.offsets)),
        ">\n",
        _join_segments(members.offsets, references),
        "    </Itemset>\n",
    )


def format_sequences(
    ids: np.ndarray,
    references: FlatPatterns,
    counts: np.ndarray,
    support: np.ndarray,
    timings: np.ndarray,
    rules_only: bool,
    statistics: dict[str, np.ndarray],
) -> pa.Array:
    """Return a Sequence element for each of `ids`.

    `references.item` contains the ids of Itemset elements, and `counts` has a column per class. `timings` has
    a row per reference: the gap to the next itemset or, for the last itemset, the span of the pattern.
    `rules_only` marks patterns that are written only as sides of rules. `statistics` are further columns.
    """
    is_last = np.zeros(len(references.item), bool)
    is_last[references.offsets[1:] - 1] = True
    children = _concat_strings(
        '      <SetReference setId="',
        format_numbers(references.item),
        '"/>\n',
        _DELIMITERS.take(pa.array(np.roll(references.extension_type, -1), mask=is_last)),
        _format_times(timings),
    )
    extensions = _format_extension("rulesOnly", "true") if rules_only else []
    if counts.shape[1] > 1:
        class_counts = pc.binary_join_element_wise(*map(format_numbers, counts.T), ", ")
        extensions += _format_extension("classCounts", "[", class_counts, "]")
    if statistics:
        rows = zip(*(column.tolist() for column in statistics.values()), strict=True)
        texts = [html.escape(json.dumps(dict(zip(statistics, row, strict=True)))) for row in rows]
        extensions += _format_extension("figures", pa.array(texts, pa.string()))
    return _concat_strings(
        "    <Sequence",
        *_format_attribute_columns(
            id=ids, numberOfSets=np.diff(references.offsets), occurrence=counts.sum(axis=1), support=support
        ),
        ">\n",
        *extensions,
        _join_segments(references.offsets, children),
        "    </Sequence>\n",
    )


def format_rules(
    antecedent_ids: np.ndarray,
    extension_types: np.ndarray,
    consequent_ids: np.ndarray,
    timings: np.ndarray,
    extensions: dict[str, np.ndarray | None],
    **attributes: np.ndarray,
) -> pa.Array:
    """Return a SequenceRule element for each rule, with an Extension for each array in `extensions`.

    `timings` has two rows per rule: its lead and its span.
    """
    return _concat_strings(
        "    <SequenceRule",
        *_format_attribute_columns(**attributes),
        ">\n",
        *(
            part
            for name, numbers in extensions.items()
            if numbers is not None
            for part in _format_extension(name, format_numbers(numbers))
        ),
        '      <AntecedentSequence><SequenceReference seqId="',
        format_numbers(antecedent_ids),
        '"/></AntecedentSequence>\n',
        _DELIMITERS.take(extension_types),
        _format_times(timings[0::2]),
        '      <ConsequentSequence><SequenceReference seqId="',
        format_numbers(consequent_ids),
        '"/></ConsequentSequence>\n',
        _format_times(timings[1::2]),
        "    </SequenceRule>\n",
    )


def get_text_buffer(elements: pa.Array) -> pa.Buffer:
    """Return the concatenated UTF-8 bytes of the unsliced string array `elements`, without a copy."""
    _, offsets, text = elements.buffers()
    return text[: np.frombuffer(offsets, np.int32)[len(elements)]]


def format_numbers(numbers: np.ndarray) -> pa.Array:
    """Return the shortest decimal text without an exponent that parses back to each of `numbers`."""
    if numbers.dtype.kind == "f" and ((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)).all():
        numbers = numbers.astype(np.int64)  # which are formatted several times faster
    texts = pa.array(numbers).cast(pa.string())
    if numbers.dtype.kind == "f":
        magnitudes = np.abs(numbers)
        has_exponent = ((magnitudes < 1e-6) & (magnitudes > 0)) | (magnitudes >= 1e10)  # in Arrow's output
        if has_exponent.any():
            positional = [np.format_float_positional(number, trim="-") for number in numbers[has_exponent]]
            texts = pc.replace_with_mask(texts, pa.array(has_exponent), pa.array(positional))
    return texts


def _format_extension(name: str, *value_fragments: str | pa.Array) -> list[str | pa.Array]:
    """Return the text fragments of a seqframe Extension element with this `name` and an escaped value."""
    return [f'      <Extension extender="{EXTENDER}" name="{name}" value="', *value_fragments, '"/>\n']


def _format_times(timings: np.ndarray) -> pa.Array:
    """Return a Time element for each row of `timings`, or an empty string if the whole row is unknown."""
    attributes = _format_attribute_columns(**dict(zip(TIME_ATTRIBUTES, timings.T, strict=True)))
    elements = _concat_strings("      <Time", *attributes, "/>\n")
    is_known = np.isfinite(timings).any(axis=1)
    return elements if is_known.all() else pc.if_else(is_known, elements, "")


def _format_attribute_columns(**columns: np.ndarray) -> list[str | pa.Array]:
    """Return the text fragments of an XML attribute per column, omitting NaN, infinity and counts of -1."""
    fragments: list[str | pa.Array] = []
    for name, values in columns.items():
        is_known = np.isfinite(values) if values.dtype.kind == "f" else values >= 0
        attribute = [f' {name}="', format_numbers(values), '"']
        fragments += attribute if is_known.all() else [pc.if_else(is_known, _concat_strings(*attribute), "")]
    return fragments


def _concat_strings(*fragments: str | pa.Array) -> pa.Array:
    """Concatenate `fragments` row by row, with nulls as empty strings."""
    return pc.binary_join_element_wise(*fragments, "", null_handling="replace")


def _join_segments(offsets: np.ndarray, texts: pa.Array) -> pa.Array:
    """Return the concatenation of `texts[offsets[k] : offsets[k + 1]]` for each k."""
    return pc.binary_join(pa.ListArray.from_arrays(offsets.astype(np.int32), texts), "")
