"""Allocating arrays from Arrow's memory pool. Page faults in new memory cost more than most array passes."""

from contextlib import AbstractContextManager
from contextvars import ContextVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

_MIN_POOLED_BYTES = 2**16  # for each smaller size class, the pool would reserve far more than it uses
_MAX_POOLED_BYTES = 2**27  # larger arrays are better freed at once, and numpy requests huge pages for them
_MAX_POOLED_ROWS = 2**22  # for larger tables, the pool's 10% of extra memory outweighs the time saved

_is_pooling: ContextVar[bool] = ContextVar("is_pooling", default=True)


def configure_pooling(n_rows: int) -> AbstractContextManager[object]:
    """Return a context manager that enables the pool only if a table of `n_rows` rows benefits from it."""
    return _is_pooling.set(n_rows < _MAX_POOLED_ROWS)


def allocate_array(size: int, dtype: DTypeLike) -> np.ndarray:
    """Return `np.empty(size, dtype)`, from the memory pool if pooling is enabled and suits that size."""
    n_bytes = int(size) * np.dtype(dtype).itemsize
    if _MIN_POOLED_BYTES <= n_bytes <= _MAX_POOLED_BYTES and _is_pooling.get():
        return np.frombuffer(pa.allocate_buffer(n_bytes), dtype)
    return np.empty(size, dtype)


def allocate_like(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return `np.empty_like(array, dtype)` in C order, allocated by `allocate_array`."""
    return allocate_array(array.size, dtype or array.dtype).reshape(array.shape)


def copy_array(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return a copy of `array`, cast to `dtype` if that is given, allocated by `allocate_array`."""
    result = allocate_like(array, dtype)
    result[...] = array
    return result


def take_elements(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `array[indices]`, allocated by `allocate_array`. `indices` must be in `range(len(array))`."""
    return array.take(indices, out=allocate_array(len(indices), array.dtype), mode="clip")
