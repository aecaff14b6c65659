"""Merge the values of a continuous label into quartiles, which serve as classes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_N_QUARTILES = 4
_MAX_DISCRETE_CLASSES = 20


class Quartiles(NamedTuple):
    """The classes that replace the distinct values of a continuous label."""

    codes: np.ndarray  # int32: the new class of each value
    classes: pd.Index
    minima: pd.Index  # the lowest value of each class


def split_into_quartiles(values: pd.Index, counts: np.ndarray) -> Quartiles | None:
    """Return the quartiles of the sorted, distinct `values`, which occur `counts` times; None if discrete.

    Values are continuous if they are over four numbers with a fraction among them, or over
    `_MAX_DISCRETE_CLASSES` numbers or times of which one occurs only once. Equal values share a quartile.
    """
    if values.inferred_type == "decimal":
        values = values.astype(float)
    if values.dtype.kind not in "iufmM" or len(values) <= _N_QUARTILES:
        return None
    has_fraction = values.dtype.kind == "f" and np.modf(values.to_numpy(float))[0].any()
    if not has_fraction and (len(values) <= _MAX_DISCRETE_CLASSES or counts.min() > 1):
        return None
    mean_ranks = np.cumsum(counts) - counts / 2
    quartiles, first_values, codes = np.unique(
        mean_ranks * _N_QUARTILES // counts.sum(), return_index=True, return_inverse=True
    )
    classes = pd.Index([f"quarter {quartile + 1:.0f}" for quartile in quartiles])
    return Quartiles(codes.astype(np.int32), classes, values[first_values])
