"""The attributes of many parsed elements as columns, if all of them have the layout that seqframe writes.

Reading attributes one at a time takes twice as long as parsing them. Instead, lxml serializes the elements,
which normalizes quotes and spaces. Splitting that text at the quotes alternates markup and attribute values.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from lxml import etree

from seqframe._pmml.bulk_markup import TIME_ATTRIBUTES
from seqframe._pmml.xml_elements import Element

# A letter for each kind of attribute, and the markup from the previous attribute's value up to this one's.
_MARKUP = frozendict(
    S="<Sequence xmlns=",
    s="/></Sequence><Sequence xmlns=",
    R="<SequenceRule xmlns=",
    r="/></SequenceRule><SequenceRule xmlns=",
    i=" id=",
    n=" numberOfSets=",
    o=" occurrence=",
    u=" support=",
    c=" confidence=",
    l=" lift=",
    F="><SetReference setId=",
    f="/><SetReference setId=",
    d="/><Delimiter delimiter=",
    D="/></AntecedentSequence><Delimiter delimiter=",
    g=" gap=",
    A="><AntecedentSequence><SequenceReference seqId=",
    C="/><ConsequentSequence><SequenceReference seqId=",
    t=f"/><Time {TIME_ATTRIBUTES[0]}=",
    T=f"/></ConsequentSequence><Time {TIME_ATTRIBUTES[0]}=",
    x=f" {TIME_ATTRIBUTES[1]}=",
    m=f" {TIME_ATTRIBUTES[2]}=",
    v=f" {TIME_ATTRIBUTES[3]}=",
    z="/></Sequence>",
    Z="/></SequenceRule>",
)
_MARKUP_TEXTS = pa.array(_MARKUP.values())
_LETTERS = np.frombuffer("".join([*_MARKUP, "?"]).encode(), np.uint8)
_LAYOUT = re.compile(rb"(?:[Ss]inouF(?:dgtxmvf)*+txmv)++z|(?:[Rr]inouclADgtxmvCTxmv)++Z")


class AttributeColumns:
    """The attribute values of Sequence or SequenceRule `elements`. Raises ValueError for another layout."""

    def __init__(self, elements: list[Element]) -> None:
        text = b"".join(map(etree.tostring, elements))
        parts = pc.split_pattern(pa.array([text], pa.string()), '"').values
        kinds = pc.index_in(parts[::2], _MARKUP_TEXTS).fill_null(len(_MARKUP))
        letters = _LETTERS[kinds.to_numpy()].tobytes()
        if not _LAYOUT.fullmatch(letters):
            raise ValueError("The elements have another layout.")
        self._letters = np.frombuffer(letters[:-1], np.uint8)
        self._parts = parts

    def find_attributes(self, letters: str) -> np.ndarray:
        """Return the indices, in document order, of the attributes whose kind is one of `letters`."""
        is_selected = np.zeros(256, bool)
        is_selected[list(letters.encode())] = True
        return np.flatnonzero(is_selected.take(self._letters))

    def get_values(self, letters: str) -> pa.Array:
        """Return the values of the attributes `letters`, in which XML's special characters are escaped."""
        return self._parts.take(2 * self.find_attributes(letters) + 1)

    def get_numbers(self, letters: str) -> np.ndarray:
        """Return the values of the attributes `letters` as floats. Raises ValueError if one is no number."""
        return self.get_values(letters).cast(pa.float64()).to_numpy()
