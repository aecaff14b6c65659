"""Operations on int32 index arrays, which NumPy would first widen to 64 bits in newly mapped memory."""

import numpy as np

from seqframe._jit import allocate_array, as_pointer, find_lowest_bit, jit_kernel, parallel_map, split_range

_MIN_INDICES_PER_THREAD = 60_000


def as_read_only(array: np.ndarray) -> np.ndarray:
    """Return a contiguous read-only view of `array`.

    numba compiles separately for writable and read-only arrays, and pandas returns both kinds.
    """
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def gather_elements(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `array[indices]` as int32, for a one-dimensional array of valid, non-negative `indices`."""
    array = as_read_only(array.astype(np.int32, copy=False))
    indices = as_read_only(indices.astype(np.int32, copy=False))
    output = allocate_array(len(indices), np.int32)
    if len(indices) < 2 * _MIN_INDICES_PER_THREAD:
        _gather(array, indices, output)
    else:
        chunks = [slice(*chunk) for chunk in split_range(len(indices), _MIN_INDICES_PER_THREAD)]
        parallel_map(lambda chunk: _gather(array, indices[chunk], output[chunk]), chunks)
    return output


def list_segment_indices(offsets: np.ndarray) -> np.ndarray:
    """Return the int32 index of the segment of each element of a ragged array. No segment may be empty."""
    indices = allocate_array(offsets[-1], np.int32)
    _write_segment_indices(as_read_only(offsets.astype(np.int32, copy=False)), indices)
    return indices


def list_true_indices(mask: np.ndarray) -> np.ndarray:
    """Return `np.flatnonzero(mask)` as int32. For a sparse mask, it takes a third of the time."""
    packed = np.packbits(mask, bitorder="little")
    words = np.zeros(len(packed) // 8 + 1, "<i8")
    words.view(np.uint8)[: len(packed)] = packed
    indices = np.empty(np.count_nonzero(mask), np.int32)
    _write_set_bits(words, indices)
    return indices


@jit_kernel
def _write_set_bits(words: np.ndarray, output: np.ndarray) -> None:
    """Write the index of each set bit of the bitmap `words` to `output`."""
    n_indices = 0
    for word_index in range(len(words)):
        word = words[word_index]
        while word:
            as_pointer(output)[n_indices] = 64 * word_index + find_lowest_bit(word)
            word &= word - 1
            n_indices += 1


@jit_kernel
def _gather(array: np.ndarray, indices: np.ndarray, output: np.ndarray) -> None:
    """Write `array[indices]` to `output`."""
    for index in range(len(indices)):
        as_pointer(output)[index] = as_pointer(array)[as_pointer(indices)[index]]


@jit_kernel
def _write_segment_indices(offsets: np.ndarray, output: np.ndarray) -> None:
    """Fill `output` by marking the start of each segment and summing, so that no branch is mispredicted."""
    indices = as_pointer(output)
    for index in range(len(output)):
        indices[index] = 0
    for segment in range(1, len(offsets) - 1):
        indices[as_pointer(offsets)[segment]] = 1
    total = 0
    for index in range(len(output)):
        total += indices[index]
        indices[index] = total
