"""Read the `weight` column, which has one number per group."""

import numpy as np
import pandas as pd

from seqframe._encoding.row_encoding import EncodedRows
from seqframe._encoding.row_values import read_finite_numbers


def read_group_weights(column: pd.Series, rows: EncodedRows) -> np.ndarray:
    """Return the float64 weight of each group of `rows`, in order of group id.

    Raises ValueError, naming a row, if a weight is not finite, is negative or varies within a group.
    """
    positions = np.arange(len(column)) if rows.row_mask is None else np.flatnonzero(rows.row_mask)
    if rows.entry_rows is not None:
        positions = positions[rows.entry_rows]
    numbers = read_finite_numbers(column, "weight", positions)
    groups = rows.group.rank_values()
    weights = np.empty(len(groups.values))
    weights[groups.keys[::-1]] = numbers[::-1]  # the first row of each group is written last
    if len(invalid := np.flatnonzero((numbers != weights[groups.keys]) | (numbers < 0))):
        entry = invalid[0]
        (label,) = column.index[positions[[entry]]].tolist()
        problem = (
            "must be >= 0"
            if numbers[entry] < 0
            else f"must be constant within a group, whose first row has {weights[groups.keys[entry]]}"
        )
        raise ValueError(f"weight={column.name!r} {problem}, got {numbers[entry]} in row {label!r}.")
    return weights
