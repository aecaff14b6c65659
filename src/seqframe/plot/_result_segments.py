"""Validating the result of `paths`, `variants` or `transitions`, and splitting it into its segments."""

from collections.abc import Sequence
from typing import Any

import pandas as pd


def validate_result(frame: Any, call_name: str, columns: Sequence[str]) -> None:
    """Raise ValueError unless `frame` is a DataFrame with rows and with the `columns` of `call_name`."""
    if not isinstance(frame, pd.DataFrame) or not {*columns} <= {*frame.columns} or frame.empty:
        raise ValueError(
            f"frame must be rows of df.seq.{call_name}(...), with the columns {', '.join(columns)}."
        )


def split_segments(
    frame: pd.DataFrame, first_column: str, max_segments: int
) -> tuple[list[tuple[str, pd.DataFrame]], str]:
    """Return the title and the rows of the `max_segments` largest segments, and a note if there are more.

    The columns that identify a segment are those before `first_column`, except a saved index.
    """
    keys = frame.columns[: frame.columns.tolist().index(first_column)].drop(["id", "index"], errors="ignore")
    if keys.empty:
        return [("", frame)], ""
    groups = frame.groupby(keys.tolist(), sort=False, dropna=False, observed=True)
    numbers = groups.ngroup().to_numpy()
    largest = frame["count"].groupby(numbers).sum().nlargest(max_segments).index.sort_values()
    segments = [frame[numbers == number] for number in largest]
    titles = [", ".join(f"{key} = {rows[key].iloc[0]}" for key in keys) for rows in segments]
    note = f"Only the {len(largest)} largest of {groups.ngroups:,} segments are drawn."
    return list(zip(titles, segments, strict=True)), note if len(largest) < groups.ngroups else ""
