"""Ragged arrays in CSR layout: segment k is the elements `offsets[k]` to `offsets[k + 1] - 1`."""

import numpy as np
from numpy.typing import DTypeLike


def as_kernel_array(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Return `array` as contiguous, writable `dtype`, so that a kernel needs only one compiled signature."""
    return np.require(array, dtype, ["C", "W"])


def sizes_to_offsets(sizes: np.ndarray) -> np.ndarray:
    """Return the int64 offsets of consecutive segments with these `sizes`: 0 and the cumulative sums."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def compute_segment_positions(offsets: np.ndarray) -> np.ndarray:
    """Return the index of each element within its own segment."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
