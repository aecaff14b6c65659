"""The Sankey diagram of the result of `paths`: a column per depth, and a box per node as high as its count.

The diagram is a tree, so its ribbons never cross, and each count is that of one whole path.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import pairwise
from operator import attrgetter
from typing import Any

import pandas as pd

from seqframe._diagrams.primitives import Diagram, Shape, build_rectangle
from seqframe._diagrams.text_layout import (
    TextBlock,
    build_text_block,
    format_statistics,
    format_step_name,
    format_tooltip,
    get_size_noun,
    prepare_rows,
)

_MAX_COLUMNS = 8
_MAX_BRANCHES = 3  # the nodes of a column that have children in the next
_MAX_ITEMSETS_PER_COLUMN = 8
_MIN_SHARE = 0.002  # of the root, for a node below depth 1
_ROUNDING_ERROR = 1e-9
_ROOT_HEIGHT = 300
_MAX_TEXT_WIDTH = 170
_RIBBON_LENGTH = 52
_NODE_GAP = 8
_PADDING = 5
_ITEM_COLORS = ("#9ec5ec", "#a5dbb7", "#f6d58e", "#cdb9ea", "#96d9dc", "#dce29a", "#f2c0dc", "#d9c3a9")
_RARE_ITEM_COLOR = "#c3cfe0"
_OTHER = "(other)"
_MARKER_COLORS = frozendict({"^": "#f3b0a5", "$": "#f3b0a5", _OTHER: "#dcdfe3"})
_ROOT_COLOR = "#b9c4d2"


@dataclass(eq=False)
class _Node:
    """A box of the diagram. `text`, `height` and `top` are set during the layout."""

    step: str
    count: float  # or the weight
    share: float | None = None
    median_gap: Any = None
    children: list[_Node] = field(default_factory=list)
    text: TextBlock = field(init=False)
    height: float = 0
    top: float = 0

    @property
    def is_marker(self) -> bool:
        """Whether the step is "^", "$" or "(other)" rather than an itemset."""
        return self.step in _MARKER_COLORS

    @property
    def detail(self) -> str:
        """The node's count, share and median gap, as one text."""
        return " · ".join(format_statistics(self.count, self.share, self.median_gap))

    @property
    def header_height(self) -> float:
        """The height of the text above the box, or 0 if it fits inside."""
        return 0 if self.text.height + _PADDING <= self.height else self.text.height + 1


def layout_paths(frame: pd.DataFrame, colors: Mapping[str, str] | None = None) -> Diagram:
    """Return the Sankey diagram of the largest nodes of `frame`, the rows of `paths` for one segment.

    Diagrams that are compared should share their `colors`, from `assign_step_colors`.
    """
    is_forward = frame.attrs.get("direction", _infer_direction(frame)) == "after"
    query = frame.attrs.get("query")
    frame = prepare_rows(frame)
    root = _build_tree(frame, is_forward)
    columns = _select_columns(root)
    for node in (node for column in columns for node in column):
        name = format_step_name(node.step)
        if node is root:
            name = query or ("origin" if "query" not in frame.attrs else "start" if is_forward else "end")
        node.text = (
            TextBlock([], [f"{name} · {node.detail}"])
            if node.is_marker
            else build_text_block(name, node.detail, _MAX_TEXT_WIDTH)
        )
        node.height = max(_ROOT_HEIGHT * node.count / root.count, 1.5)
    height = _position_nodes(columns)
    has_gaps = frame["median_gap"].notna().any()
    details = (
        ", its share of that box and the median gap between them"
        if has_gaps
        else " and its share of that box"
    )
    caption = (
        f"Each box is the event directly {'after' if is_forward else 'before'} the box that it branches from"
        f"{'' if is_forward else '; time runs to the right'}. It shows its {get_size_noun(frame)}{details}. "
        "Rarer events are merged into “other”, and only the largest branches are continued."
    )
    return _draw_columns(columns, height, is_forward, colors or assign_step_colors(frame), caption)


def assign_step_colors(frame: pd.DataFrame) -> dict[str, str]:
    """Return the colours of the root, the markers, and the itemsets with the highest counts in `frame`."""
    counts = frame.groupby("item")["count"].sum().drop(list(_MARKER_COLORS), errors="ignore")
    frequent = dict(zip(counts.nlargest(len(_ITEM_COLORS)).index, _ITEM_COLORS, strict=False))
    return {"": _ROOT_COLOR, **frequent, **_MARKER_COLORS}


def _infer_direction(frame: pd.DataFrame) -> str:
    """Return the direction of the paths in `frame`, for a frame that has lost its `attrs` in a file."""
    is_before = any(
        item == "^" or not path.endswith(item) for path, item in frame[["path", "item"]].to_numpy()
    )
    return "before" if is_before else "after"


def _build_tree(frame: pd.DataFrame, is_forward: bool) -> _Node:
    """Return the root of the nodes in `frame`. A row whose parent is not in `frame` is ignored."""
    rows = frame[frame["depth"] <= _MAX_COLUMNS].sort_values("depth", kind="stable")
    if rows.empty or rows["depth"].iloc[0] != 1:
        raise ValueError("frame has no row with depth 1, so its paths have no origin.")
    root = _Node("", rows["count"].iloc[0] / rows["share"].iloc[0])
    rows = rows[(rows["depth"] == 1) | (rows["count"] >= _MIN_SHARE * root.count)]
    nodes = {"": root}
    for path, step, *statistics in rows[["path", "item", "count", "share", "median_gap"]].itertuples(
        index=False
    ):
        parent_path = (
            path.removesuffix(step).removesuffix(" -> ")
            if is_forward
            else path.removeprefix(step).removeprefix(" -> ")
        )
        if parent_path in nodes:
            nodes[path] = _Node(step, *statistics)
            nodes[parent_path].children.append(nodes[path])
    return root


def _select_columns(root: _Node) -> list[list[_Node]]:
    """Prune the tree to the largest nodes that fit in each column, and return the nodes by depth."""
    columns = [[root]]
    while True:
        parents = [node for node in columns[-1] if any(child.step != _OTHER for child in node.children)]
        parents = nlargest(_MAX_BRANCHES, parents, key=attrgetter("count"))
        itemsets = [child for parent in parents for child in parent.children if not child.is_marker]
        selected = nlargest(_MAX_ITEMSETS_PER_COLUMN, itemsets, key=attrgetter("count"))
        for node in columns[-1]:
            children = [child for child in node.children if child in selected or child.step in ("^", "$")]
            node.children = children if node in parents else []
            remainder = node.count - sum(child.count for child in children)
            if node.children and remainder > _ROUNDING_ERROR * node.count:
                children.append(_Node(_OTHER, remainder, remainder / node.count))
                children.sort(key=lambda child: child.step in ("^", "$"))
        if not (column := [child for node in columns[-1] for child in node.children]):
            return columns
        columns.append(column)


def _position_nodes(columns: list[list[_Node]]) -> float:
    """Set the `top` of each node, level with its ribbon's start if there is room. Return the total height."""

    def measure_column(column: list[_Node]) -> float:
        """Return the height that the nodes of `column` need."""
        return sum(node.header_height + node.height + _NODE_GAP for node in column)

    height = max(map(measure_column, columns))
    columns[0][0].top = _NODE_GAP + (height - measure_column(columns[0])) / 4
    for parents, column in pairwise(columns):
        cursor = float(_NODE_GAP)
        latest = _NODE_GAP + height - measure_column(column)
        for parent in parents:
            for child, ribbon_top in _list_ribbons(parent):
                lift = (measure_column(parent.children) - parent.height) / 2
                start = max(cursor, min(ribbon_top - lift, latest))
                child.top = start + child.header_height
                cursor = start + measure_column([child])
                latest += measure_column([child])
    return height + _NODE_GAP


def _list_ribbons(parent: _Node) -> list[tuple[_Node, float]]:
    """Return each child of `parent`, with the y at which its ribbon leaves `parent`."""
    ribbons = []
    top = parent.top
    for child in parent.children:
        ribbons.append((child, top))
        top += parent.height * child.count / parent.count
    return ribbons


def _draw_columns(
    columns: list[list[_Node]], height: float, is_forward: bool, colors: Mapping[str, str], caption: str
) -> Diagram:
    """Return the boxes, ribbons and labels of the positioned `columns`, mirrored unless `is_forward`."""
    widths = [max(60, *(node.text.width for node in column)) + 2 * _PADDING for column in columns]
    diagram = Diagram(
        sum(widths) + _RIBBON_LENGTH * (len(columns) - 1) + 2 * _PADDING, height, [], [], caption
    )
    offset = float(_PADDING)
    for column, width in zip(columns, widths, strict=True):
        left = offset if is_forward else diagram.width - offset - width
        start, stop = (
            (left + width, left + width + _RIBBON_LENGTH) if is_forward else (left, left - _RIBBON_LENGTH)
        )
        middle = (start + stop) / 2
        for node in column:
            box = build_rectangle(left, node.top, width, node.height)
            tooltip = format_tooltip(format_step_name(node.step), node.detail) if node.step else ""
            diagram.shapes.append(Shape(box, colors.get(node.step, _RARE_ITEM_COLOR), tooltip=tooltip))
            text_top = node.top + (-node.header_height or (node.height - node.text.height) / 2)
            diagram.labels.extend(node.text.build_labels(left + _PADDING, text_top))
            for child, top in _list_ribbons(node):
                bottom = top + node.height * child.count / node.count
                child_bottom = child.top + child.height
                ribbon = (
                    ("M", (start, top)),
                    ("C", (middle, top), (middle, child.top), (stop, child.top)),
                    ("L", (stop, child_bottom)),
                    ("C", (middle, child_bottom), (middle, bottom), (start, bottom)),
                    ("Z",),
                )
                diagram.shapes.append(Shape(ribbon, colors.get(child.step, _RARE_ITEM_COLOR), opacity=0.55))
        offset += width + _RIBBON_LENGTH
    return diagram
