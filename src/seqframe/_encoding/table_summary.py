"""Summary statistics of a table, for choosing thresholds and time bounds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from seqframe._core import SequenceDatabase
from seqframe._encoding.encoder import EncodedTable, encode_table
from seqframe._encoding.factorization import count_distinct_pairs
from seqframe._options import Options

_N_TOP_ITEMS = 10
_SIZE_QUANTILES = frozendict({"median": 0.5, "90%": 0.9, "max": 1.0})
_GAP_QUANTILES = frozendict({"10%": 0.1, "25%": 0.25, "median": 0.5, "75%": 0.75, "90%": 0.9})


def describe_table(frame: pd.DataFrame, options: Options) -> pd.Series:
    """Return the counts, the size and gap quantiles, and the supports of the top items of `frame`."""
    encoded = encode_table(frame, options)
    database = encoded.database
    codebook = encoded.codebook
    item_counts = count_groups_per_item(database)
    summary: dict[str, Any] = {
        "rows": len(frame),
        "groups": database.n_groups,
        "events": database.n_events,
        "items": int(np.count_nonzero(item_counts)),
    }
    if options.has_follow_up:
        name = "groups with the outcome" if options.churn is None else "groups that churn"
        summary[name] = int(np.asarray(codebook.classes)[database.labels].sum())
    summary |= summarize_sizes(encoded)
    top_items = np.argsort(-item_counts, kind="stable")[: min(_N_TOP_ITEMS, summary["items"])]
    for item, text in zip(top_items, codebook.items.format_items(top_items).to_pylist(), strict=True):
        summary[f"support of {{{text}}}"] = float(f"{item_counts[item] / database.n_groups:.4g}")
    return pd.Series(
        summary, dtype=object, name=", ".join(str(field.name) for field in codebook.items.fields)
    )


def summarize_sizes(encoded: EncodedTable) -> dict[str, Any]:
    """Return the quantiles of the group sizes, event sizes, gaps and spans of `encoded`, by name."""
    database = encoded.database
    codebook = encoded.codebook
    summary = _compute_quantiles("events per group", np.diff(database.group_offsets), _SIZE_QUANTILES)
    summary |= _compute_quantiles("items per event", np.diff(database.item_offsets), _SIZE_QUANTILES)

    # The difference of two int64 times can overflow int64, but not uint64.
    times = database.times.view(np.uint64) if database.times.dtype.kind == "i" else database.times
    gaps = np.delete(np.diff(times), database.group_offsets[1:-1] - 1)
    spans = times[database.group_offsets[1:] - 1] - times[database.group_offsets[:-1]]
    for name, ticks in (
        _compute_quantiles("gap", gaps, _GAP_QUANTILES)
        | _compute_quantiles("span of a group", spans, _SIZE_QUANTILES)
    ).items():
        duration = codebook.time_encoding.decode_durations(np.array([ticks]))[0]
        summary[name] = pd.Timedelta(duration) if codebook.time_encoding.is_time else ticks
    return summary


def _compute_quantiles(prefix: str, values: np.ndarray, quantiles: Mapping[str, float]) -> dict[str, Any]:
    """Return `{"<prefix>, <name>": quantile}` for the named `quantiles`, or {} if `values` is empty."""
    if not len(values):
        return {}
    results = np.quantile(values, list(quantiles.values()), method="inverted_cdf")  # does not interpolate
    return {f"{prefix}, {name}": value for name, value in zip(quantiles, results.tolist(), strict=True)}


def count_groups_per_item(database: SequenceDatabase) -> np.ndarray:
    """Return the number of groups of `database` that contain each item."""
    groups = np.repeat(np.arange(database.n_groups), np.diff(database.item_offsets[database.group_offsets]))
    items, _, _ = count_distinct_pairs(database.items, groups, database.n_groups)
    return np.bincount(items, minlength=database.n_items)
