"""The rows of a funnel, prepared for drawing: its segments, and where its pending groups lie."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps

from seqframe._queries import parse_query
from seqframe.plot._canvas import MAX_CLASSES

_REQUIRED_COLUMNS = ("step", "count", "share", "conversion", "median_gap")


class FunnelSegments(NamedTuple):
    """The segments to draw, in the order of the frame. Periods do not separate segments."""

    names: list[str]  # a single empty name if the frame has no segment columns
    frames: list[pd.DataFrame]
    title: str  # the segment columns, and a note if segments were left out

    def list_colors(self) -> list[Any]:
        """Return a colour for each segment. If the default cycle is too short, they follow a gradient."""
        if len(self.names) <= MAX_CLASSES:
            return [f"C{index}" for index in range(len(self.names))]
        return list(colormaps["viridis"](np.linspace(0, 0.9, len(self.names))))


def validate_funnel_frame(frame: Any) -> pd.DataFrame:
    """Return `frame` with the column `pending`, which a saved funnel may lack, or raise ValueError."""
    if not isinstance(frame, pd.DataFrame) or not {*_REQUIRED_COLUMNS} <= {*frame.columns} or frame.empty:
        raise ValueError(
            f"frame must be rows of df.seq.funnel(...), with the columns {', '.join(_REQUIRED_COLUMNS)}."
        )
    return frame if "pending" in frame.columns else frame.assign(pending=0)


def split_segments(frame: pd.DataFrame, max_segments: int) -> FunnelSegments:
    """Split `frame` by its columns before `step`, except `period`. Keep the `max_segments` largest."""
    columns = [name for name in frame.columns[: frame.columns.tolist().index("step")] if name != "period"]
    if not columns:
        return FunnelSegments([""], [frame], "")
    codes = frame.groupby([frame[name] for name in columns], sort=False, dropna=False).ngroup().to_numpy()
    sizes = np.bincount(codes, frame["count"].where(frame["step"] == frame["step"].iloc[0], 0))
    frames = [frame[codes == code] for code in np.sort(np.argsort(-sizes, kind="stable")[:max_segments])]
    names = [", ".join(_format_key(rows[name].iloc[0]) for name in columns) for rows in frames]
    title = ", ".join(map(str, columns))
    note = f"\n{len(frames)} largest of {len(sizes):,}" * (len(frames) < len(sizes))
    return FunnelSegments(names, frames, title + note)


def is_final_negation(step: str) -> bool:
    """Return whether the funnel row `step` is a final negation, whose count includes pending groups."""
    with suppress(ValueError):
        return parse_query(f"{{first}} -> {step}").ends_in_negation
    return False


def is_optional(step: str) -> bool:
    """Return whether the funnel row `step` is one that later rows ignore."""
    return step.endswith("?")


def _format_key(value: Any) -> str:
    """Return the text of one column's `value` in the name of a segment."""
    if pd.isna(value):
        return "(missing)"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)
