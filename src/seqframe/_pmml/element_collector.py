"""Accumulation of the items, itemsets, sequences and rules of a streamed file in flat arrays."""

import math
import re
from array import array
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._core import ADJACENT_FLAG, I_STEP, LEAD_STEP, S_STEP
from seqframe._pmml.attribute_columns import AttributeColumns
from seqframe._pmml.bulk_markup import MEASURE_COLUMNS, TIME_ATTRIBUTES
from seqframe._pmml.item_elements import ParsedItem, read_item
from seqframe._pmml.xml_elements import (
    EXTENDER,
    Element,
    PMMLParseError,
    add_element_context,
    read_count,
    read_extensions,
    read_float,
    read_floats,
    require_attribute,
    require_child,
    strip_namespace,
)

type _Addition = tuple[array, np.ndarray]  # an array, and the numbers to append to it

_TIME_NAMES = list(TIME_ATTRIBUTES)
_UNKNOWN_TIMING = [math.nan] * len(TIME_ATTRIBUTES)
_ARRAY_TOKEN = re.compile(r'"((?:\\"|[^"])*+)"|(\S+)')  # quoted or unquoted
_EXTENSION_TYPES = frozendict(  # by the attributes of a Delimiter
    {
        (delimiter, gap): extension_type + ADJACENT_FLAG * (gap == "false" and extension_type != I_STEP)
        for delimiter, extension_type in (("acrossTimeWindows", S_STEP), ("sameTimeWindow", I_STEP))
        for gap in ("true", "false", "unknown")
    }
)


class IdRegistry:
    """Maps the ids of the elements with one `tag` to their indices in file order."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.indices: dict[str, int] = {}

    def register_id(self, element: Element, index: int) -> None:
        """Map the id of `element` to `index`. Raise PMMLParseError if the id is a duplicate."""
        if self.indices.setdefault(element_id := require_attribute(element, "id"), index) != index:
            raise PMMLParseError(element, f"repeats the id {element_id[:80]!r}.")

    def resolve_reference(self, element: Element, attribute: str) -> int:
        """Return the index for the id in this `attribute` of `element`, or raise PMMLParseError."""
        if (index := self.indices.get(element_id := require_attribute(element, attribute))) is None:
            raise PMMLParseError(
                element, f"refers to the {self.tag} {element_id[:80]!r}, which is not defined before it."
            )
        return index

    def register_ids(self, ids: pa.Array) -> None:
        """Map the new and distinct `ids`, which must be digits, to the next indices, or raise ValueError."""
        indices = dict(zip(_to_id_list(ids), count(len(self.indices)), strict=False))
        if len(indices) < len(ids) or not indices.keys().isdisjoint(self.indices.keys()):
            raise ValueError("An id is repeated.")
        self.indices |= indices

    def resolve_references(self, ids: pa.Array) -> np.ndarray:
        """Return the index for each of `ids`, which must be digits. Raise KeyError for an unknown one."""
        return np.fromiter(map(self.indices.__getitem__, _to_id_list(ids)), np.int32, len(ids))

    def get_integer_ids(self) -> np.ndarray:
        """Return the ids in file order if all are canonical non-negative integers, else 0, 1, 2, ..."""
        joined_ids = " ".join(self.indices)
        if re.fullmatch(r"(?:(?:0|[1-9][0-9]{0,17})(?: |\Z))*+", joined_ids):
            ids = np.array(joined_ids.split(), np.int64)
            if len(ids) == len(self.indices):
                return ids
        return np.arange(len(self.indices))


class ElementCollector:
    """Stores the content of the children of a SequenceModel, with each reference resolved to an index.

    An unknown count is -1, and any other unknown number is NaN.
    """

    def __init__(self) -> None:
        self.item_ids = IdRegistry("Item")
        self.items: list[ParsedItem] = []

        self.itemset_ids = IdRegistry("Itemset")
        self.itemsets: list[list[int]] = []  # indices in `items`
        self.itemset_support = array("d")

        self.sequence_ids = IdRegistry("Sequence")
        self.reference_offsets = array("q", [0])  # of each sequence in the next two arrays
        self.extension_types = array("b")
        self.itemset_references = array("i")
        self.sequence_timings = array("d")  # a row of TIME_ATTRIBUTES for each event of each sequence
        self.counts = array("i")
        self.class_counts = array("i")
        self.support = array("d")
        self.is_rules_only = array("b")
        self.statistics: list[dict[str, float]] = []

        self.rule_ids = IdRegistry("SequenceRule")
        self.rules = array("i")  # rows of antecedent, extension type, consequent and count
        self.rule_measures = array("d")  # rows of MEASURE_COLUMNS
        self.rule_timings = array("d")  # two rows of TIME_ATTRIBUTES for each rule: its lead and its span
        self.followed_counts = array("i")
        self.consequent_values = array("d")

    def get_handlers(self) -> dict[str, Callable[[list[Element]], None]]:
        """Return the function that stores consecutive elements, by their tag."""
        return {
            "Item": partial(_add_elements, self._add_item, None),
            "Itemset": partial(_add_elements, self._add_itemset, None),
            "SetPredicate": partial(_add_elements, self._add_set_predicate, None),
            "Sequence": partial(_add_elements, self._add_sequence, self._add_sequence_columns),
            "SequenceRule": partial(_add_elements, self._add_rule, self._add_rule_columns),
        }

    def _add_item(self, element: Element) -> None:
        """Store an Item element."""
        self.item_ids.register_id(element, len(self.items))
        self.items.append(read_item(element))

    def _add_itemset(self, element: Element) -> None:
        """Store an Itemset element."""
        references = element.iterchildren("{*}ItemRef")
        self._store_itemset(
            element, [self.item_ids.resolve_reference(child, "itemRef") for child in references]
        )

    def _add_set_predicate(self, element: Element) -> None:
        """Store a SetPredicate element of PMML 3.0 as an itemset, and the values in its Array as items."""
        if element.get("operator", "supersetOf") != "supersetOf":
            raise PMMLParseError(element, "has an operator other than supersetOf.")
        field_name = require_attribute(element, "field")
        tokens = _ARRAY_TOKEN.findall(require_child(element, "Array").text or "")
        self._store_itemset(element, list(range(len(self.items), len(self.items) + len(tokens))))
        self.items += [ParsedItem(field_name, bare or quoted.replace('\\"', '"')) for quoted, bare in tokens]

    def _store_itemset(self, element: Element, item_indices: list[int]) -> None:
        """Store the itemset of `item_indices` with the id and the support of `element`."""
        self.itemset_ids.register_id(element, len(self.itemsets))
        self.itemsets.append(item_indices)
        self.itemset_support.append(read_float(element, "support"))

    def _add_sequence(self, element: Element) -> None:
        """Store a Sequence element, whose SetReferences must alternate with Delimiters."""
        self.sequence_ids.register_id(element, len(self.counts))
        extension_type: int | None = S_STEP  # of the next SetReference; None until a Delimiter sets it
        timing = _UNKNOWN_TIMING
        has_extensions = False
        for child in element:
            match strip_namespace(child.tag):
                case "SetReference" if extension_type is not None:
                    itemset_index = self.itemset_ids.resolve_reference(child, "setId")
                    if not self.itemsets[itemset_index]:
                        raise PMMLParseError(child, "refers to a set with no items.")
                    if extension_type != I_STEP and len(self.extension_types) > self.reference_offsets[-1]:
                        self.sequence_timings.extend(timing)  # the gap before this event
                    self.extension_types.append(extension_type)
                    self.itemset_references.append(itemset_index)
                    extension_type = None
                    timing = _UNKNOWN_TIMING
                case "Time":
                    timing = read_floats(child, _TIME_NAMES)
                case "Delimiter" if extension_type is None:
                    extension_type = _read_extension_type(child)
                case "Extension":
                    has_extensions = True
                case _:
                    raise PMMLParseError(
                        child, "is unexpected here: a Sequence alternates SetReferences and Delimiters."
                    )
        if extension_type is not None:
            raise PMMLParseError(element, "lacks a SetReference.")
        self.sequence_timings.extend(timing)  # the span
        self.reference_offsets.append(len(self.extension_types))
        self.counts.append(read_count(element, "occurrence", -1))
        self.support.append(read_float(element, "support"))
        extensions = read_extensions(element) if has_extensions else {}
        self.is_rules_only.append(bool(extensions.get("rulesOnly")))
        if "figures" in extensions:
            self.statistics.append(extensions["figures"])
        if "classCounts" in extensions:
            with add_element_context(element, "has an invalid classCounts Extension"):
                self.class_counts.extend(extensions["classCounts"])

    def _add_rule(self, element: Element) -> None:
        """Store a SequenceRule element, whose children must be in the order that PMML specifies."""
        self.rule_ids.register_id(element, len(self.rule_ids.indices))
        row: list[int] = []  # the antecedent, the extension type and the consequent, as far as they are read
        lead = span = _UNKNOWN_TIMING
        for child in element:
            match strip_namespace(child.tag), len(row):
                case ("AntecedentSequence", 0) | ("ConsequentSequence", 2):
                    row.append(
                        self.sequence_ids.resolve_reference(
                            require_child(child, "SequenceReference"), "seqId"
                        )
                    )
                case "Time", 2:
                    lead = read_floats(child, _TIME_NAMES)
                case "Time", 3:
                    span = read_floats(child, _TIME_NAMES)
                case "Delimiter", 1:
                    extension_type = _read_extension_type(child)
                    row.append(I_STEP if extension_type == I_STEP else extension_type - S_STEP + LEAD_STEP)
                case "Extension", 0 if child.get("extender") == EXTENDER:
                    if child.get("name") == "followed":
                        self.followed_counts.append(read_count(child, "value", 0))
                    elif child.get("name") == "consequentValue":
                        self.consequent_values.append(read_float(child, "value"))
                case tag, _ if tag != "Extension":
                    raise PMMLParseError(child, "is unexpected at this position in a SequenceRule.")
        if len(row) < 3:
            raise PMMLParseError(
                element, "needs an AntecedentSequence, a Delimiter and a ConsequentSequence."
            )
        require_attribute(element, "confidence")
        self.rules.extend([*row, read_count(element, "occurrence", -1)])
        self.rule_measures.extend([read_float(element, name) for name in MEASURE_COLUMNS])
        self.rule_timings.extend(lead + span)

    def _add_sequence_columns(self, columns: AttributeColumns) -> None:
        """Store Sequence elements as `_add_sequence` does, or raise an error before storing anything."""
        references = self.itemset_ids.resolve_references(columns.get_values("Ff"))
        if not all(map(self.itemsets.__getitem__, np.unique(references).tolist())):
            raise ValueError("An itemset is empty.")
        starts = columns.find_attributes("Ff").searchsorted(columns.find_attributes("F"))
        extension_types = np.insert(_read_adjacency(columns), starts - np.arange(len(starts)), 0) + S_STEP
        additions: list[_Addition] = [
            (self.reference_offsets, np.append(starts[1:], len(references)) + self.reference_offsets[-1]),
            (self.extension_types, extension_types),
            (self.itemset_references, references),
            (self.sequence_timings, columns.get_numbers("txmv")),
            (self.counts, _read_counts(columns)),
            (self.support, columns.get_numbers("u")),
            (self.is_rules_only, np.zeros(len(starts))),
        ]
        self.sequence_ids.register_ids(columns.get_values("i"))
        _extend_arrays(additions)

    def _add_rule_columns(self, columns: AttributeColumns) -> None:
        """Store SequenceRule elements as `_add_rule` does, or raise an error before storing anything."""
        sides = self.sequence_ids.resolve_references(columns.get_values("AC"))
        rules = [sides[0::2], _read_adjacency(columns) + LEAD_STEP, sides[1::2], _read_counts(columns)]
        additions: list[_Addition] = [
            (self.rules, np.column_stack(rules)),
            (self.rule_measures, columns.get_numbers("ucl")),
            (self.rule_timings, columns.get_numbers("tTxmv")),
        ]
        self.rule_ids.register_ids(columns.get_values("i"))
        _extend_arrays(additions)


def _add_elements(
    add_element: Callable[[Element], None],
    add_columns: Callable[[AttributeColumns], None] | None,
    elements: list[Element],
) -> None:
    """Store `elements` with `add_columns` if possible. `add_element` accepts more, and names errors."""
    if add_columns:
        with suppress(ValueError, KeyError):
            return add_columns(AttributeColumns(elements))
    for element in elements:
        add_element(element)
    return None


def _to_id_list(ids: pa.Array) -> list[str]:
    """Return `ids` as a list. Raise ValueError unless they are digits, which serializing leaves unchanged."""
    if pc.ascii_is_decimal(ids).false_count:
        raise ValueError("An id is not a number.")
    return ids.to_numpy(zero_copy_only=False).tolist()


def _extend_arrays(additions: list[_Addition]) -> None:
    """Append the numbers of each pair in `additions` to its array."""
    for target, numbers in additions:
        target.frombytes(numbers.astype(target.typecode).tobytes())


def _read_counts(columns: AttributeColumns) -> np.ndarray:
    """Return the attributes `occurrence`. Raise ValueError unless all are non-negative 32-bit integers."""
    counts = columns.get_numbers("o")
    if not ((counts >= 0) & (counts < 2**31) & (counts == np.rint(counts))).all():
        raise ValueError("A count is out of range.")
    return counts


def _read_adjacency(columns: AttributeColumns) -> np.ndarray:
    """Return ADJACENT_FLAG or 0 for each Delimiter. Raise ValueError unless all separate two events."""
    gaps = columns.get_values("g")
    if {*columns.get_values("dD").unique().to_pylist()} - {"acrossTimeWindows"} or {
        *gaps.unique().to_pylist()
    } - {"true", "false"}:
        raise ValueError("A Delimiter has other attributes.")
    return ADJACENT_FLAG * pc.equal(gaps, "false").to_numpy(zero_copy_only=False)


def _read_extension_type(delimiter: Element) -> int:
    """Return the extension type for the attributes of a Delimiter element."""
    key = delimiter.get("delimiter", ""), delimiter.get("gap", "unknown")
    if key not in _EXTENSION_TYPES:
        raise PMMLParseError(
            delimiter, f"has delimiter={key[0][:40]!r} and gap={key[1][:40]!r}, which PMML does not define."
        )
    return _EXTENSION_TYPES[key]
