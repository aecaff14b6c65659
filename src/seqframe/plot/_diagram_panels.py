"""Drawing the diagrams of `_diagrams` with matplotlib: one panel per segment, above a caption."""

from collections.abc import Callable
from itertools import batched

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
lazy from matplotlib import pyplot

from seqframe._diagrams import Diagram, Label, Shape, wrap_text
from seqframe._results import truncate_middle
from seqframe.plot._canvas import PLAIN_TEXT
from seqframe.plot._result_segments import split_segments

_MAX_PANELS = 6
_MAX_ROW_WIDTH = 2_000  # in pixels, like all lengths of a diagram
_MIN_PANEL_WIDTH = 420
_MARGIN = 12
_TITLE_SIZE = 13
_CAPTION_SIZE = 11
_LINE_HEIGHT = 16
_PIXELS_PER_INCH = 96
_POINTS_PER_INCH = 72
_PATH_CODES = frozendict(M=Path.MOVETO, L=Path.LINETO, Q=Path.CURVE3, C=Path.CURVE4, Z=Path.CLOSEPOLY)
_ALIGNMENTS = frozendict(start="left", middle="center", end="right")


def draw_diagrams(
    frame: pd.DataFrame, first_column: str, layout: Callable[[pd.DataFrame], Diagram], ax: Axes | None
) -> Axes:
    """Draw `layout(rows)` for the largest segments of `frame`, whose keys precede `first_column`."""
    segments, note = split_segments(frame, first_column, _MAX_PANELS)
    panels = [_add_title_and_caption(layout(rows), title, note) for title, rows in segments]
    n_columns = max(1, int(_MAX_ROW_WIDTH // max(panel.width for panel in panels)))
    origins = []
    width = height = 0.0
    for row in batched(panels, n_columns, strict=False):
        x = 0.0
        for panel in row:
            origins.append((x, height))
            x += panel.width
        width = max(width, x)
        height += max(panel.height for panel in row)

    if ax is None:
        ax = pyplot.figure(figsize=(width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH)).add_axes(
            (0, 0, 1, 1)
        )
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
    ax.set_axis_off()
    ax.apply_aspect()
    points_per_pixel = ax.bbox.width / ax.figure.dpi * _POINTS_PER_INCH / width
    for panel, (x, y) in zip(panels, origins, strict=True):
        _draw_panel(ax, panel, x + _MARGIN, y + _MARGIN, points_per_pixel)
    return ax


def _add_title_and_caption(diagram: Diagram, title: str, note: str) -> Diagram:
    """Return `diagram` with margins, `title` above it, and its caption and `note` below it."""
    width = max(diagram.width, _MIN_PANEL_WIDTH)
    title_lines = wrap_text(truncate_middle(title, 120), width, _TITLE_SIZE, is_bold=True)
    caption_lines = wrap_text(f"{diagram.caption} {note}", width, _CAPTION_SIZE)
    top = _LINE_HEIGHT * len(title_lines)
    labels = [
        *(
            Label(line, 0, _LINE_HEIGHT * (k + 0.4), _TITLE_SIZE, is_bold=True)
            for k, line in enumerate(title_lines)
        ),
        *(label._replace(y=label.y + top) for label in diagram.labels),
        *(
            Label(line, 0, top + diagram.height + _LINE_HEIGHT * (k + 0.8), _CAPTION_SIZE)
            for k, line in enumerate(caption_lines)
        ),
    ]
    shapes = [
        shape._replace(
            path=tuple((command, *((x, y + top) for x, y in points)) for command, *points in shape.path)
        )
        for shape in diagram.shapes
    ]
    height = top + diagram.height + _LINE_HEIGHT * len(caption_lines)
    return Diagram(width + 2 * _MARGIN, height + 2 * _MARGIN, shapes, labels, "")


def _draw_panel(ax: Axes, panel: Diagram, x: float, y: float, points_per_pixel: float) -> None:
    """Draw `panel` on `ax` with its origin at (`x`, `y`)."""
    transform = Affine2D().translate(x, y) + ax.transData
    for shape in panel.shapes:
        ax.add_artist(
            PathPatch(
                _convert_path(shape),
                facecolor=shape.fill or "none",
                edgecolor=shape.stroke or "none",
                linewidth=shape.stroke_width * points_per_pixel,
                alpha=shape.opacity,
                transform=transform,
            )
        )
    for label in panel.labels:
        ax.text(
            x + label.x,
            y + label.y,
            label.text,
            size=label.size * points_per_pixel,
            color=label.color,
            ha=_ALIGNMENTS[label.anchor],
            va="center_baseline",
            weight="bold" if label.is_bold else "normal",
            **PLAIN_TEXT,
        )


def _convert_path(shape: Shape) -> Path:
    """Return the path of `shape` for matplotlib, which needs a code and a vertex even to close it."""
    pairs = [(point, _PATH_CODES[command]) for command, *points in shape.path for point in points or [(0, 0)]]
    return Path([point for point, _ in pairs], [code for _, code in pairs])
