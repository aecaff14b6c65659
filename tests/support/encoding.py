"""Helpers that encode small tables and decode the results, shared by the tests of `_encoding`."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._encoding.encoder import encode_table
from seqframe._options import Options

BERLIN = "Europe/Berlin"


def encode_columns(columns, codebook=None, **arguments):
    """Encode a DataFrame or a dict of columns, by default with group="g", order="t" and item="i"."""
    frame = columns if isinstance(columns, pd.DataFrame) else pd.DataFrame(columns)
    options = Options(**{"group": "g", "order": "t", "item": "i"} | arguments)
    return encode_table(frame, options, codebook=codebook)


def encode_order_values(values, codebook=None, **arguments):
    """Encode a table of one group and one item whose order column contains `values`."""
    return encode_columns(pd.DataFrame({"t": values}).assign(g=1, i="a"), codebook, **arguments)


def decode_event_times(encoded):
    """Return the times of the events of `encoded` as a list of values of the order column."""
    return encoded.codebook.time_encoding.decode_times(encoded.database.times).tolist()


def round_trip_times(values, codebook=None, **arguments):
    """Encode the order column `values` and decode it, which gives its distinct times in order."""
    return decode_event_times(encode_order_values(values, codebook, **arguments))


def list_groups(encoded):
    """Return `[(group id, [(tick, [item texts])])]`, after checking the array types that kernels require."""
    database = encoded.database
    for array in database.group_offsets, database.item_offsets, database.items, database.labels:
        assert array.dtype == np.int32
    assert database.times.dtype in (np.int64, np.float64)
    assert all(array.flags.c_contiguous and array.flags.writeable for array in database[:5])
    texts = encoded.codebook.items.format_items(database.items).to_pylist()
    assert database.item_offsets[-1] == len(texts)
    events = [
        (tick, texts[start:stop])
        for tick, (start, stop) in zip(database.times, pairwise(database.item_offsets), strict=True)
    ]
    return [
        (group_id, events[start:stop])
        for group_id, (start, stop) in zip(encoded.group_ids, pairwise(database.group_offsets), strict=True)
    ]


def make_arrow_array(values, arrow_type=None):
    """Return `values` as an Arrow-backed pandas array."""
    return pd.arrays.ArrowExtensionArray(pa.array(values, arrow_type))


def _to_string_view(array):
    """Return the string `array` with the type string_view."""
    return pa.array(array.to_pylist(), pa.string_view())


def _to_run_end_encoded(array):
    """Return `array` as a run-end encoded array with a non-zero offset."""
    run_ends = np.arange(1, len(array) + 2)
    return pa.RunEndEncodedArray.from_arrays(run_ends, pa.concat_arrays([array[:1], array]))[1:]


def _to_list_view(array):
    """Return a list_view array of the single elements of `array`, which it stores in reverse order."""
    offsets = np.arange(len(array), dtype=np.int32)[::-1].copy()
    return pa.ListViewArray.from_arrays(offsets, np.ones(len(array), np.int32), array.take(offsets))


ARROW_LAYOUTS = frozendict(  # each converts a string array to another layout of the same values
    {
        "string_view": _to_string_view,
        "run-end encoded": _to_run_end_encoded,
        "run-end encoded string_view": lambda array: _to_run_end_encoded(_to_string_view(array)),
        "dictionary with nulls": lambda array: array.dictionary_encode(null_encoding="encode"),
        "dictionary with duplicates": lambda array: pa.DictionaryArray.from_arrays(
            np.arange(len(array)), array
        ),
        "chunked": lambda array: pa.chunked_array(
            [array[:2].dictionary_encode(), array[2:].dictionary_encode()]
        ),
        "list_view": _to_list_view,
        "list of dictionaries": lambda array: pa.FixedSizeListArray.from_arrays(array.dictionary_encode(), 1),
    }
)
