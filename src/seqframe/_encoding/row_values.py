"""Read a column of numbers, such as `value`, and reject the cells that are not finite."""

import numpy as np
import pandas as pd


def read_finite_numbers(column: pd.Series, argument: str, rows: np.ndarray) -> np.ndarray:
    """Return the cells of `column` at the positions `rows` as float64. Text that is a number is parsed.

    Raises ValueError, naming `argument` and the row's index label, if one is not a finite number.
    """
    if column.dtype.kind in "mMc":
        raise ValueError(
            f"{argument}={column.name!r} must contain numbers, got dtype {column.dtype}. Convert the column."
        )
    parsed = pd.to_numeric(column, errors="coerce")
    if parsed.dtype == np.float32:  # as printed, so that 0.1 is not 0.10000000149
        parsed = parsed.astype(str).astype(float)
    numbers = parsed.to_numpy(np.float64, na_value=np.nan)[rows]
    if len(invalid_rows := np.unique(rows[~np.isfinite(numbers)])):
        ((label, cell),) = column.iloc[invalid_rows[:1]].astype(object).items()
        raise ValueError(
            f"{argument}={column.name!r} must be a finite number in every row, got {cell!r} in row {label!r} "
            f"({len(invalid_rows):,} such row(s) in all). Correct, fill or drop those rows. Numbers as text "
            "must share one format, without a currency or unit."
        )
    return numbers
