"""Access to the bytes of an Arrow string array from kernels."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqframe._jit import as_records, int64, jit_inline, offset_pointer

WORD_BYTES = 8
_UNALIGNED_WORD = np.dtype([("value", "<i8")], align=False)


class StringBuffers(NamedTuple):
    """An Arrow string array: string k is `data[offsets[k] : offsets[k + 1]]`."""

    offsets: np.ndarray  # int64
    data: np.ndarray  # uint8
    n_bytes: int  # of `data`


def slice_strings(strings: pa.ChunkedArray, start: int, stop: int) -> pa.LargeStringArray:
    """Return `strings[start:stop]` as one array of large strings, copied only if it spans chunks."""
    chunks = strings[start:stop]
    if chunks.num_chunks == 1:
        return chunks.chunk(0).cast(pa.large_string())
    return chunks.cast(pa.large_string()).combine_chunks()


def get_string_buffers(strings: pa.LargeStringArray) -> StringBuffers:
    """Return read-only NumPy views of the offsets and the bytes of `strings`."""
    _, offset_buffer, data_buffer = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(strings) + 1, offset=8 * strings.offset)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    offsets.flags.writeable = data.flags.writeable = False
    return StringBuffers(offsets, data, len(data))


@jit_inline
def load_word(strings: StringBuffers, start: int, stop: int) -> int:
    """Return up to `WORD_BYTES` of the non-empty `strings.data[start:stop]` as a little-endian integer."""
    size = min(stop - start, WORD_BYTES)
    if start + WORD_BYTES <= strings.n_bytes:
        word = as_records(offset_pointer(strings.data, start), _UNALIGNED_WORD)[0].value
        return word & ~(-2 << (8 * size - 1))
    word = 0
    for k in range(size):
        word |= int64(strings.data[start + k]) << (8 * k)
    return word


@jit_inline
def are_strings_equal(left: StringBuffers, left_index: int, right: StringBuffers, right_index: int) -> bool:
    """Return whether string `left_index` of `left` has the same bytes as string `right_index` of `right`."""
    start = left.offsets[left_index]
    stop = left.offsets[left_index + 1]
    shift = right.offsets[right_index] - start
    if right.offsets[right_index + 1] != stop + shift:
        return False
    while start < stop and load_word(left, start, stop) == load_word(right, start + shift, stop + shift):
        start += WORD_BYTES
    return start >= stop
