"""Dictionary encoding and sorting of text columns with many distinct values, such as ids.

Arrow waits for a cache miss on every row once the dictionary outgrows the CPU cache. Here the hashes of a
block of rows are computed first, so that their slots can be prefetched, and the texts are compared last.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._encoding.string_buffers import (
    WORD_BYTES,
    StringBuffers,
    are_strings_equal,
    get_string_buffers,
    load_word,
    slice_strings,
)
from seqframe._jit import (
    allocate_array,
    as_pointer,
    int64,
    jit_inline,
    jit_kernel,
    mark_optsize,
    parallel_map,
    prefetch_element,
    run_checkpoint,
    split_range,
)

MIN_ROWS_FOR_KERNELS = 2**18  # for fewer, loading the kernels takes far longer than they save
_SAMPLE_ROWS = 2**14
MIN_TEXTS_FOR_PREFIX_SORT = 5_000
_MIN_ROWS_PER_THREAD = 30_000
_BLOCK_ROWS = 2**16
_PREFETCH_DISTANCE = 24  # rows
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
# A slot of the hash table. `number` is 1 + the code of `hash`, or 0 if the slot is free.
_SLOT = np.dtype((np.record, [("hash", np.int64), ("number", np.int64)]), align=True)


def encode_texts(texts: pa.ChunkedArray) -> pa.DictionaryArray:
    """Return `texts.dictionary_encode()` as one array, whose dictionary has large strings."""
    if _has_many_distinct(texts) and (encoded := _encode_by_hash(texts)) is not None:
        return encoded
    texts = texts.cast(pa.large_string())
    chunks = parallel_map(
        lambda chunk: texts[slice(*chunk)].dictionary_encode().combine_chunks(),
        split_range(len(texts), _MIN_ROWS_PER_THREAD, 2**24),  # few, as each dictionary is hashed again
    )
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)  # unifies the dictionaries


def argsort_texts(texts: pa.LargeStringArray) -> np.ndarray:
    """Return the indices that sort the distinct `texts` by their bytes."""
    if len(texts) < MIN_TEXTS_FOR_PREFIX_SORT or texts.null_count:
        return pc.sort_indices(texts).to_numpy().astype(np.int64)
    # Sort by the word after the common prefix. If any of those tie, Arrow is fast on nearly sorted input.
    first, last = pc.min_max(texts.view(pa.large_binary())).as_py().values()
    prefix_size = next((k for k, byte in enumerate(first) if byte != last[k]), len(first))
    offsets, data, _ = get_string_buffers(texts)
    data = np.concatenate([data[offsets[0] : offsets[-1]], np.zeros(WORD_BYTES, np.uint8)])
    words = np.ndarray(len(data) - WORD_BYTES + 1, ">u8", data, strides=1)
    excess_bits = 8 * (WORD_BYTES + prefix_size - np.diff(offsets)).clip(0).astype(np.uint64)
    keys = words[offsets[:-1] - offsets[0] + prefix_size] >> excess_bits << excess_bits
    order = keys.argsort()
    return order if np.diff(keys[order]).all() else order[pc.sort_indices(texts.take(order)).to_numpy()]


def _has_many_distinct(texts: pa.ChunkedArray) -> bool:
    """Return whether `texts` is long, and a sample of consecutive rows is too varied for the CPU cache."""
    if len(texts) < MIN_ROWS_FOR_KERNELS:
        return False
    sample = texts.slice(len(texts) // 2, _SAMPLE_ROWS)
    return len(sample.unique()) >= len(sample) // 2


def _encode_by_hash(texts: pa.ChunkedArray) -> pa.DictionaryArray | None:
    """Encode `texts` by their 64-bit hashes. Returns None if two different texts have the same hash."""
    codes = allocate_array(len(texts), np.int32)
    table = _HashTable()
    new_texts = []
    max_size = 0
    for rows, block in _iterate_blocks(texts):
        hashes = np.empty(len(block), np.int64)
        max_size = max(max_size, _hash_strings(get_string_buffers(block), hashes))
        codes[rows], first_rows = table.insert_hashes(hashes)
        new_texts.append(block.take(first_rows))
    dictionary = pa.concat_arrays(new_texts)

    def has_collision(chunk: tuple[int, int]) -> bool:
        """Return whether a text in the row range `chunk` differs from the text of its code."""
        distinct = get_string_buffers(dictionary)
        return not all(
            _match_dictionary(get_string_buffers(block), codes[slice(*chunk)][rows], distinct)
            for rows, block in _iterate_blocks(texts[slice(*chunk)])
        )

    if max_size >= WORD_BYTES and any(parallel_map(has_collision, split_range(len(texts), _BLOCK_ROWS))):
        return None
    indices = pa.array(codes, mask=np.asarray(texts.is_null()) if texts.null_count else None)
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def _iterate_blocks(texts: pa.ChunkedArray) -> Iterator[tuple[slice | np.ndarray, pa.LargeStringArray]]:
    """Yield the rows and the values of the non-null `texts`, in blocks that fit the CPU cache."""
    for start in range(0, len(texts), _BLOCK_ROWS):
        run_checkpoint()
        block = slice_strings(texts, start, start + _BLOCK_ROWS)
        if block.null_count:
            yield start + np.flatnonzero(block.is_valid()), block.drop_null()
        else:
            yield slice(start, start + len(block)), block


class _HashTable:
    """Numbers distinct hashes in order of first appearance. It uses linear probing, at most half full."""

    def __init__(self) -> None:
        self._slots = np.zeros(0, _SLOT)
        self._size = 0

    def insert_hashes(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the code of each of `hashes`, and the index of the first occurrence of each new one."""
        if 2 * (self._size + len(hashes)) > len(self._slots):
            old_slots = self._slots
            self._slots = np.zeros(2 << (self._size + len(hashes)).bit_length(), _SLOT)
            _reinsert_slots(old_slots, self._slots)
        codes, first_rows = np.empty((2, len(hashes)), np.int32)
        n_new = _find_or_insert_hashes(hashes, self._slots, self._size, codes, first_rows)
        self._size += n_new
        return codes, first_rows[:n_new]


@jit_inline
def _mix_bits(word: int) -> int:
    """Return an invertible hash of `word`. It is unsigned, as signed overflow is undefined in numba."""
    product = np.uint64(word) * _HASH_MULTIPLIER
    return int64(product ^ product >> np.uint64(32))


@jit_kernel
def _hash_strings(string_arrays: StringBuffers, hashes: np.ndarray) -> int:
    """Write the hash of each string to `hashes`, and return the size of the longest.

    Every step is invertible, so different strings of under `WORD_BYTES` bytes have different hashes.
    """
    mark_optsize()
    strings = as_pointer(string_arrays)
    max_size = 0
    for row in range(len(hashes)):
        start = strings.offsets[row]
        stop = strings.offsets[row + 1]
        size = stop - start
        max_size = max(max_size, size)
        state = size << 56 if size < WORD_BYTES else _mix_bits(size)
        while start < stop:
            state = _mix_bits(_mix_bits(state ^ load_word(strings, start, stop)))
            start += WORD_BYTES
        as_pointer(hashes)[row] = state
    return max_size


@jit_kernel
def _find_or_insert_hashes(
    hash_array: np.ndarray, slot_array: np.ndarray, size: int, codes: np.ndarray, first_rows: np.ndarray
) -> int:
    """Implement `_HashTable.insert_hashes` for a table of `size` hashes. Returns the number of new ones."""
    hashes = as_pointer(hash_array)
    slots = as_pointer(slot_array)
    index_mask = len(slot_array) - 1
    n_new = 0
    for row in range(len(codes)):
        prefetch_element(slots, hashes[min(row + _PREFETCH_DISTANCE, len(codes) - 1)] & index_mask)
        slot = slots[_find_slot(slots, index_mask, hashes[row])]
        if not slot.number:
            first_rows[n_new] = row
            n_new += 1
            slot.hash = hashes[row]
            slot.number = size + n_new
        as_pointer(codes)[row] = slot.number - 1
    return n_new


@jit_kernel
def _reinsert_slots(old_slots: np.ndarray, slot_array: np.ndarray) -> None:
    """Insert the occupied `old_slots` into the empty table `slot_array`."""
    slots = as_pointer(slot_array)
    for old in old_slots:
        if old.number:
            slot = slots[_find_slot(slots, len(slot_array) - 1, old.hash)]
            slot.hash = old.hash
            slot.number = old.number


@jit_inline
def _find_slot(slots: np.ndarray, index_mask: int, key: int) -> int:
    """Return the index of the slot that has the hash `key`, or of the free slot where it belongs."""
    index = key & index_mask
    while (slots[index].hash != key) & (slots[index].number != 0):
        index = (index + 1) & index_mask
    return index


@jit_kernel
def _match_dictionary(
    string_arrays: StringBuffers, code_array: np.ndarray, dictionary_arrays: StringBuffers
) -> bool:
    """Return whether each string equals the one in the dictionary that its code selects."""
    mark_optsize()
    strings = as_pointer(string_arrays)
    codes = as_pointer(code_array)
    dictionary = as_pointer(dictionary_arrays)
    for row in range(len(code_array)):
        if row + 2 * _PREFETCH_DISTANCE < len(code_array):
            prefetch_element(dictionary.offsets, codes[row + 2 * _PREFETCH_DISTANCE])
            prefetch_element(dictionary.data, dictionary.offsets[codes[row + _PREFETCH_DISTANCE]])
            prefetch_element(dictionary.data, dictionary.offsets[codes[row + _PREFETCH_DISTANCE] + 1])
        if not are_strings_equal(strings, row, dictionary, codes[row]):
            return False
    return True
