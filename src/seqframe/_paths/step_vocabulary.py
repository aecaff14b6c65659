"""Integer codes for steps. A step is the itemset of a whole event, or the start or the end of a group."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqframe import limits
from seqframe._core import PartitionedDatabase, SequenceDatabase
from seqframe._encoding import ItemCatalog
from seqframe._jit import take_elements

# The codes of the steps that are not itemsets. Their texts sort in this order, and before any "{".
END, OTHER, START = range(3)
_MARKER_TEXTS = ("$", "(other)", "^")
ARROW = " -> "


class StepVocabulary(NamedTuple):
    """The steps of a table. Their codes follow the order of their texts, which is the order of ties.

    A basket is an itemset of any size but 1. Only baskets need a hash table to be told apart.
    """

    texts: pa.LargeStringArray  # by code
    item_steps: np.ndarray  # the step code of each item
    baskets: pa.LargeBinaryArray  # the distinct baskets, from `pack_rows`
    basket_steps: np.ndarray  # the step code of each of `baskets`

    def encode_events(self, database: SequenceDatabase) -> np.ndarray:
        """Return the int32 step code of each event of `database`."""
        if not len(self.baskets):
            return take_elements(self.item_steps, database.items)
        steps = np.empty(database.n_events, np.int32)
        if len(database.items):
            self.item_steps.take(database.items.take(database.item_offsets[:-1], mode="clip"), out=steps)
        events, baskets = _find_baskets(database)
        steps[events] = self.basket_steps[pc.index_in(baskets, self.baskets).to_numpy()]
        return steps

    def format_steps(self, steps: np.ndarray) -> pa.LargeStringArray:
        """Return the text of each of the codes `steps`."""
        check_text_size(int(pc.binary_length(self.texts).to_numpy()[steps].sum()))
        return self.texts.take(steps)


def build_vocabulary(partitions: PartitionedDatabase, catalog: ItemCatalog) -> StepVocabulary:
    """Return the vocabulary of the events in `partitions`, whose items are those of `catalog`."""
    baskets = partitions.map_reduce(_list_baskets, _merge_baskets)
    offsets, items = unpack_rows(baskets)
    item_texts = catalog.format_items()
    contents = pa.concat_arrays([item_texts, join_rows(offsets, item_texts.take(items), ", ")])
    itemsets = join_texts("{", contents, "}")
    texts = pa.concat_arrays([pa.array(_MARKER_TEXTS, pa.large_string()), itemsets])
    order = pc.sort_indices(texts).to_numpy()
    codes = np.empty(len(order), np.int32)
    codes[order] = np.arange(len(order))
    item_steps, basket_steps = np.split(codes[len(_MARKER_TEXTS) :], [len(item_texts)])
    return StepVocabulary(texts.take(order), item_steps, baskets, basket_steps)


def pack_rows(offsets: np.ndarray, codes: np.ndarray) -> pa.LargeBinaryArray:
    """Return each row of the ragged array `codes` as one byte string. The strings sort as the rows do."""
    buffers = [None, pa.py_buffer(offsets * np.int64(4)), pa.py_buffer(codes.astype(">i4"))]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def unpack_rows(rows: pa.LargeBinaryArray) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets and the codes that `pack_rows` converted to `rows`."""
    offsets = np.cumulative_sum(pc.binary_length(rows).to_numpy() // 4, include_initial=True)
    return offsets, np.frombuffer(rows.buffers()[2] or b"", ">i4", offsets[-1]).astype(np.int32)


def join_rows(offsets: np.ndarray, texts: pa.LargeStringArray, separator: str) -> pa.LargeStringArray:
    """Return each row of the ragged array `texts`, joined by `separator`."""
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets, texts), pa.scalar(separator, texts.type))


def join_texts(*parts: pa.LargeStringArray | str) -> pa.LargeStringArray:
    """Return the element-wise concatenation of `parts`."""
    arguments = [
        pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")
    ]
    return pc.binary_join_element_wise(*arguments)


def check_text_size(n_bytes: int) -> None:
    """Raise LimitError if a column of `n_bytes` bytes of text exceeds `limits.TEXT_BYTES`."""
    limits.check_limit(
        "TEXT_BYTES",
        n_bytes,
        "The bytes of step text",
        "Pass fewer groups, or an item column with fewer values.",
    )


def _find_baskets(database: SequenceDatabase) -> tuple[np.ndarray, pa.LargeBinaryArray]:
    """Return the events of `database` that do not have exactly one item, and their packed itemsets."""
    events = np.flatnonzero(np.diff(database.item_offsets) != 1)
    selected = database.take_event_ranges(events, events + 1)
    return events, pack_rows(selected.item_offsets, selected.items)


def _list_baskets(database: SequenceDatabase) -> pa.LargeBinaryArray:
    """Return the distinct baskets of `database`."""
    return _find_baskets(database)[1].unique()


def _merge_baskets(left: pa.LargeBinaryArray, right: pa.LargeBinaryArray) -> pa.LargeBinaryArray:
    """Return the distinct baskets of two partitions."""
    return pa.concat_arrays([left, right]).unique()
