"""Extension of a model's codebook by the items of a new table that the model has not seen.

Such items match no pattern, but they count toward the width of their events in the null model.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from seqframe._encoding import ItemCatalog, find_columns, find_value_indices, read_item_column
from seqframe._options import Options
from seqframe._results import ModelContext


def find_unseen_items(frame: pd.DataFrame, options: Options, items: ItemCatalog) -> list[pd.Index]:
    """Return, for each item column of `frame`, its distinct values that are not in `items`."""
    if items.has_flag_fields:
        return [pd.Index([True])[len(level) :] for level in items.levels[:-1]]
    columns = (
        read_item_column(column).items.rank_values().values for column in find_columns(frame, options)["item"]
    )
    return [
        values[find_value_indices(level, values) < 0]
        for level, values in zip(items.levels, columns, strict=False)
    ]


def extend_codebook(context: ModelContext, unseen: list[pd.Index]) -> tuple[ModelContext, np.ndarray]:
    """Return `context` with `unseen[k]` appended to item column `k`, and each old item's new code."""
    items = context.codebook.items
    sizes = [len(values) for values in unseen]
    field_stops = np.cumsum([len(level) for level in items.levels[: len(unseen)]], dtype=int)
    # With one item column, super-items may be sorted among its values, so the new values go after all codes.
    positions = np.repeat([len(items)] if len(unseen) == 1 else field_stops, sizes)
    levels = [
        level.append(values) if len(values) else level
        for level, values in zip(items.levels, unseen, strict=False)
    ]
    extended = replace(
        items,
        levels=(*levels, *items.levels[len(levels) :]),
        field_indices=np.insert(items.field_indices, positions, np.repeat(range(len(unseen)), sizes)),
        names=None if items.names is None else np.insert(items.names, positions, np.array(None)),
    )
    codes = (np.arange(len(items)) + positions.searchsorted(np.arange(len(items)), "right")).astype(np.int32)
    codebook = replace(context.codebook, items=extended)
    return replace(context, codebook=codebook, used_items=codes[context.used_items]), codes
