"""The items of `define`. Before a table is encoded, each condition is replaced by a boolean column's name."""

from functools import reduce

import numpy as np
import pandas as pd

from seqframe._encoding.factorization import Factorized
from seqframe._encoding.items.baskets import ItemEntries


def read_defined_items(masks: list[np.ndarray], codes: np.ndarray, *, keep_rows: bool) -> ItemEntries:
    """Return an entry with the key `codes[k]` for each row in which `masks[k]` is true.

    With `keep_rows`, a row that meets no condition has one missing entry.
    """
    values = pd.RangeIndex(int(codes.max()) + 1)
    meets_any = reduce(np.logical_or, masks)
    if keep_rows and sum(map(np.count_nonzero, masks)) == np.count_nonzero(meets_any):  # one entry per row
        code_type = np.min_scalar_type(len(values)).type
        keys = reduce(np.add, (mask * code_type(code + 1) for mask, code in zip(masks, codes, strict=True)))
        return ItemEntries(Factorized(np.subtract(keys, 1, dtype=np.int32), values, values.dtype))
    rows, columns = np.divmod(
        np.flatnonzero(np.column_stack([*masks, ~meets_any & keep_rows])), len(masks) + 1
    )
    keys = np.append(codes, np.int32(-1)).take(columns)
    return ItemEntries(Factorized(keys, values, values.dtype), rows, keys < 0)
