"""The page of a result frame: its picture, if it has one, and all its rows."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from seqframe._report.blocks import BarChart, Block, Figure
from seqframe._report.charts import (
    build_funnel_chart,
    build_paths_figure,
    build_transitions_figure,
    build_variants_chart,
)
from seqframe._report.page import Page
from seqframe._report.step_text import format_duration
from seqframe._results import DisplayTable, format_float

_MAX_CELLS = 500_000  # Browsers take many seconds to lay out a larger table.
_MAX_SEGMENTS = 12
# By the first column of the result. Any columns before that one identify a segment.
_CHART_BUILDERS: frozendict[str, tuple[str, Callable[[pd.DataFrame], BarChart | Figure]]] = frozendict(
    funnel=("step", build_funnel_chart),
    paths=("path", build_paths_figure),
    transitions=("source", build_transitions_figure),
    variants=("sequence", build_variants_chart),
)


def build_frame_page(frame: pd.DataFrame, call_name: str, row_noun: str) -> Page:
    """Return the page of `frame`, the result of the call `call_name`. `row_noun` is the plural for a row."""
    if frame.size > _MAX_CELLS:
        raise ValueError(
            f"An HTML table holds {_MAX_CELLS:,} cells, but the {row_noun} have {frame.size:,}. "
            "Write .parquet, .csv or .xlsx instead."
        )
    table = DisplayTable(
        frame=frame.astype(object).map(_format_value).rename(columns=str),
        text_columns=[str(name) for name, column in frame.items() if column.dtype.kind not in "iufmM"],
    )
    values = {
        "subtitle": f"{row_noun}: {len(frame):,}",
        "charts": _list_charts(frame, call_name),
        "table": table,
    }
    return Page("frame.html", f"seqframe {call_name}", values)


def _list_charts(frame: pd.DataFrame, call_name: str) -> list[Block]:
    """Return a chart for each of the first segments of `frame`, if results of `call_name` have a chart."""
    if call_name not in _CHART_BUILDERS or frame.empty:
        return []
    first_column, build_chart = _CHART_BUILDERS[call_name]
    keys = [name for name in frame.columns[: list(frame.columns).index(first_column)] if name != "id"]
    segments = list(frame.groupby(keys, sort=False, dropna=False)) if keys else [((), frame)]
    charts: list[Block] = [
        build_chart(rows)._replace(title=_format_segment(keys, values))
        for values, rows in segments[:_MAX_SEGMENTS]
    ]
    notes = [
        f"The first {len(charts)} of {len(segments):,} segments are drawn." * (len(charts) < len(segments)),
        "Percentages follow the weights." * ("weight" in frame.columns),
    ]
    return [*charts, DisplayTable(notes=notes)]


def _format_segment(keys: list[str], values: tuple[Any, ...]) -> str:
    """Return the title of the segment that has `values` in the columns `keys`."""
    return ", ".join(
        f"{key}: {_format_value(value) or 'missing'}" for key, value in zip(keys, values, strict=True)
    )


def _format_value(value: Any) -> str:
    """Return a cell of a result as text."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, pd.Timedelta):
        return format_duration(value)
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return format_float(value)
    return str(value)
