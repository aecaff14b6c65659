"""Vectorized arithmetic on integers that exceed 64 bits.

An int64 array of limbs has one column per number, and one row per base 2**32 digit, lowest first.
"""

from itertools import product

import numpy as np

_BITS = 32
_MASK = 2**_BITS - 1


def carry_limbs(limbs: np.ndarray) -> np.ndarray:
    """Return the same non-negative numbers with one more row, and with every limb in [0, 2**32)."""
    result = np.vstack([limbs, np.zeros_like(limbs[:1])])
    for row in range(len(limbs)):
        result[row + 1] += result[row] >> _BITS
        result[row] &= _MASK
    return result


def multiply_limbs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the products of two results of `carry_limbs`, with carries pending."""
    result = np.zeros((len(left) + len(right), left.shape[1]), np.uint64)
    for left_row, right_row in product(np.flatnonzero(left.any(axis=1)), np.flatnonzero(right.any(axis=1))):
        partial = left[left_row].view(np.uint64) * right[right_row].view(np.uint64)
        result[left_row + right_row] += partial & _MASK
        result[left_row + right_row + 1] += partial >> _BITS
    return result.view(np.int64)


def limbs_to_float(limbs: np.ndarray) -> np.ndarray:
    """Return the numbers in a result of `carry_limbs` as float64."""
    numbers = np.zeros(limbs.shape[1])
    for row in limbs[::-1]:
        numbers = numbers * 2.0**_BITS + row
    return numbers
