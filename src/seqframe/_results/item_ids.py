"""Track item ids. Pattern texts show display names, which can change, so frames also store the ids."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from seqframe._encoding import ItemCatalog, format_value, format_values
from seqframe._warnings import emit_data_warning

_ATTRS_KEY = "seqframe_ids"
_MAX_LISTED_ITEMS = 5


def attach_item_ids(frame: pd.DataFrame, items: ItemCatalog, used_codes: np.ndarray) -> pd.DataFrame:
    """Store the id of each label of `used_codes` in `frame.attrs` if items have names, and return `frame`.

    The map is one JSON string, which pandas copies cheaply and Parquet preserves.
    """
    if items.names is not None:
        codes = np.flatnonzero(np.bincount(used_codes, minlength=len(items)) * (items.field_indices >= 0))
        ids = format_values(items.get_values(codes)).to_pylist()
        frame.attrs[_ATTRS_KEY] = json.dumps(
            dict(zip(items.labels.take(codes).to_pylist(), ids, strict=True))
        )
    return frame


def get_attached_item_ids(rows: Any) -> dict[str, str]:
    """Return the map from label to id that `attach_item_ids` stored on `rows`, or an empty dict."""
    return json.loads(getattr(rows, "attrs", {}).get(_ATTRS_KEY, "{}"))


def warn_missing_items(argument: str, missing: Sequence[Any], items: ItemCatalog, advice: str = "") -> None:
    """Warn that `argument` names the items `missing`, if there are any, and suggest similar `items`."""
    if missing:
        listed = ", ".join(map(repr, missing[:_MAX_LISTED_ITEMS]))
        remainder = f" and {len(missing) - _MAX_LISTED_ITEMS:,} more" * (len(missing) > _MAX_LISTED_ITEMS)
        emit_data_warning(
            f"{argument}: the table has no item {listed}{remainder}. "
            f"{items.suggest_items(format_value(missing[0]))}{advice}"
        )


def find_excluded_codes(excluded: Sequence[Any], items: ItemCatalog) -> np.ndarray:
    """Return the codes of the items `excluded`, and warn about those that are not in `items`."""
    warn_missing_items("exclude", [item for item in excluded if not items.find_all_codes([item]).size], items)
    return items.find_all_codes(excluded)
