"""The graph of the result of `transitions`, laid out from top to bottom by Graphviz's dot.

Graphviz receives only numbered boxes and their sizes, never the user's text. A step that follows itself
gets a line in its box instead of a loop, because dot routes other edges through the label of a loop.
"""

import math
from collections.abc import Mapping
from itertools import batched
from typing import NamedTuple

import pandas as pd
lazy import pygraphviz

from seqframe._diagrams.primitives import Diagram, PathCommand, Point, Shape, build_rectangle
from seqframe._diagrams.text_layout import (
    TextBlock,
    build_text_block,
    format_count,
    format_statistics,
    format_step_name,
    format_tooltip,
    get_size_noun,
    prepare_rows,
)
from seqframe._results import format_share

_BOUNDARY_STYLES = frozendict({"^": ("#d3ecd9", "#4c9a63"), "$": ("#fadbd5", "#c4695a")})  # fill and stroke
_STEP_STYLE = ("#e6f0fa", "#5b8ab8")
_EDGE_COLOR = "#8794a3"
_SLOW_COLOR = "#b84e00"
_SLOW_TRANSITION_COUNT = 3
_EDGES_PER_STEP = 2
_MIN_REPEAT_RATE = 0.02
_MAX_TEXT_WIDTH = 150
_MIN_STROKE_WIDTH = 0.8
_MAX_STROKE_WIDTH = 6
_PADDING = 8
_POINTS_PER_INCH = 72  # dot takes sizes in inches, and returns positions in points, which serve as pixels


class _Node(NamedTuple):
    """The box of a step."""

    name: int  # in Graphviz
    text: TextBlock
    has_slow_repeat: bool

    @property
    def size(self) -> Point:
        """The width and the height of the box."""
        return max(self.text.width, 48) + 2 * _PADDING, self.text.height + _PADDING


class _Edge(NamedTuple):
    """The arrow of a transition between two different steps."""

    source: str
    target: str
    frequency: float
    thickness: float  # `frequency` relative to the highest
    text: TextBlock
    is_slow: bool


def layout_transitions(frame: pd.DataFrame, top: int = 12) -> Diagram:
    """Return the graph of the `top` main steps in `frame`, one segment of `transitions`."""
    frame = prepare_rows(frame).sort_values("count", ascending=False, kind="stable", ignore_index=True)
    step_counts = _count_steps(frame)
    rows = _select_transitions(frame, step_counts, top)
    gaps = rows["median_gap"].dropna()
    rows["is_slow"] = rows.index.isin(
        gaps.index[(gaps.rank(ascending=False) <= _SLOW_TRANSITION_COUNT) & (gaps > gaps.median())]
    )
    is_loop = rows["source"] == rows["target"]
    nodes = _build_nodes(
        step_counts[step_counts.index.isin([*rows["source"], *rows["target"]])], rows[is_loop]
    )
    edges = _build_edges(rows[~is_loop])
    graph = _run_dot(nodes, edges)
    width, height = (float(size) + 2 * _PADDING for size in graph.graph_attr["bb"].split(",")[2:])
    diagram = Diagram(width, height, [], [], _format_caption(frame, rows, step_counts.index, [*nodes]))
    for draw in (_draw_edge, _draw_edge_label):
        for edge in edges:
            draw(diagram, edge, graph.get_edge(nodes[edge.source].name, nodes[edge.target].name).attr)
    for step, node in nodes.items():
        _draw_node(diagram, step, node, _parse_point(diagram, graph.get_node(node.name).attr["pos"]))
    return diagram


def _count_steps(frame: pd.DataFrame) -> pd.Series:
    """Return the number of events of each step in `frame`, descending. The rates make up for removed rows."""
    first_rows = frame.drop_duplicates("source").set_index("source")
    as_source = (first_rows["count"] / first_rows["rate"]).round(6)
    counts = as_source.combine_first(frame.groupby("target")["count"].sum())
    return counts.sort_values(ascending=False, kind="stable")


def _select_transitions(frame: pd.DataFrame, step_counts: pd.Series, top: int) -> pd.DataFrame:
    """Return the rows of `frame`, which is sorted by count, to draw for at most `top` steps.

    The steps are the most frequent ones, or those of the most frequent transitions if they cover more.
    The rows are each step's most frequent transition in and out, and then the most frequent others.
    """
    endpoints = pd.Index(
        frame[["source", "target"]].head(_EDGES_PER_STEP * (top + 1) ** 2).to_numpy().ravel()
    )
    candidates = []
    for ranking in (step_counts.index, endpoints.unique()):
        steps = [*ranking.drop(list(_BOUNDARY_STYLES), errors="ignore")[:top], *_BOUNDARY_STYLES]
        candidates.append(frame[frame["source"].isin(steps) & frame["target"].isin(steps)])
    rows = max(candidates, key=lambda candidate: candidate["count"].sum())
    if rows.empty:
        return frame.head(top)
    links = rows[rows["source"] != rows["target"]]
    required = links.index[~links.duplicated("source") | ~links.duplicated("target")]
    n_optional = max(0, _EDGES_PER_STEP * min(len(steps), top + 1) - len(required))
    selected = required.union(links.index.drop(required)[:n_optional])
    loops = rows.drop(index=links.index)
    return rows.loc[selected.union(loops.index[(loops["rate"] >= _MIN_REPEAT_RATE) | links.empty])]


def _build_nodes(step_counts: pd.Series, loops: pd.DataFrame) -> dict[str, _Node]:
    """Return the node of each step of `step_counts`, with a line for its row in `loops` if it has one."""
    nodes = {
        step: _Node(
            name, build_text_block(format_step_name(step), format_count(count), _MAX_TEXT_WIDTH), False
        )
        for name, (step, count) in enumerate(zip(step_counts.index, step_counts, strict=True))
    }
    for step, rate, gap, is_slow in loops[["source", "rate", "median_gap", "is_slow"]].itertuples(
        index=False
    ):
        nodes[step].text.details.append(f"repeats {' · '.join(format_statistics(None, rate, gap))}")
        nodes[step] = nodes[step]._replace(has_slow_repeat=is_slow)
    return nodes


def _build_edges(rows: pd.DataFrame) -> list[_Edge]:
    """Return the edge of each of `rows`."""
    columns = rows[["source", "target", "count", "rate", "median_gap", "is_slow"]]
    max_count = rows["count"].max()
    return [
        _Edge(
            source,
            target,
            count,
            count / max_count,
            TextBlock([], format_statistics(None, rate, gap)),
            is_slow,
        )
        for source, target, count, rate, gap, is_slow in columns.itertuples(index=False)
    ]


def _format_caption(frame: pd.DataFrame, rows: pd.DataFrame, all_steps: pd.Index, steps: list[str]) -> str:
    """Return what the numbers mean, and what part of `frame` and `all_steps` is in `rows` and `steps`."""
    sentences = [
        f"A box is an event, with its {get_size_noun(frame)}. "
        "An arrow shows how often the next event directly follows it"
        f"{', and the median gap' if rows['median_gap'].notna().any() else ''}."
    ]
    if (rows["source"] == rows["target"]).any():
        sentences.append("An event “repeats” when it follows itself.")
    if rows["is_slow"].any():
        sentences.append("Orange marks the longest gaps.")
    if len(rows) < len(frame):
        n_steps, n_all_steps = (len({*names} - {*_BOUNDARY_STYLES}) for names in (steps, all_steps))
        coverage = format_share(rows["count"].sum() / frame["count"].sum())
        kinds = f"{n_steps:,} of {n_all_steps:,} kinds of event, and " if n_steps < n_all_steps else ""
        sentences.append(f"The graph has {kinds}{coverage} of all transitions.")
    return " ".join(sentences)


def _run_dot(nodes: dict[str, _Node], edges: list[_Edge]) -> pygraphviz.AGraph:
    """Return the graph of `nodes` and `edges`, with the positions that dot assigns."""
    graph = pygraphviz.AGraph(directed=True, nodesep=0.16, ranksep=0.22, mclimit=4)
    for node in nodes.values():
        width, height = (size / _POINTS_PER_INCH for size in node.size)
        graph.add_node(node.name, label="", shape="box", fixedsize=True, width=width, height=height)
    for step, rank in (("^", "source"), ("$", "sink")):
        if step in nodes:
            graph.add_subgraph([nodes[step].name], rank=rank)
    for edge in edges:
        size = (
            f'width="{math.ceil(edge.text.width) + 2 * _PADDING}" height="{math.ceil(edge.text.height) + 2}"'
        )
        spacer = f'<<table border="0" cellspacing="0" cellpadding="0"><tr><td {size}></td></tr></table>>'
        weight = 1 + round(9 * edge.thickness)  # dot keeps heavy edges short and straight
        graph.add_edge(
            nodes[edge.source].name, nodes[edge.target].name, label=spacer, weight=weight, arrowsize=0.8
        )
    graph.layout("dot")
    return graph


def _parse_point(diagram: Diagram, text: str) -> Point:
    """Return a position "x,y" of dot, whose y points up, in the coordinates of `diagram`."""
    x, y = map(float, text.split(","))
    return x + _PADDING, diagram.height - y - _PADDING


def _draw_edge(diagram: Diagram, edge: _Edge, positions: Mapping[str, str]) -> None:
    """Add the curve and the arrowhead of `edge` to `diagram`, at the `positions` from dot."""
    tip, *points = (_parse_point(diagram, text) for text in positions["pos"].removeprefix("e,").split())
    color = _SLOW_COLOR if edge.is_slow else _EDGE_COLOR
    stroke_width = _MIN_STROKE_WIDTH + (_MAX_STROKE_WIDTH - _MIN_STROKE_WIDTH) * edge.thickness
    curve: list[PathCommand] = [("M", points[0])]
    curve += [("C", *segment) for segment in batched(points[1:], 3, strict=True)]
    name = f"{format_step_name(edge.source)} → {format_step_name(edge.target)}"
    tooltip = format_tooltip(name, " · ".join([format_count(edge.frequency), *edge.text.details]))
    diagram.shapes.append(Shape(tuple(curve), None, color, stroke_width, tooltip=tooltip))
    diagram.shapes.append(Shape(_build_arrowhead(points[-1], tip, 2.6 + 0.7 * stroke_width), color))


def _draw_edge_label(diagram: Diagram, edge: _Edge, positions: Mapping[str, str]) -> None:
    """Add the label of `edge` to `diagram`, on a background that hides any curve that dot let cross it."""
    x, y = _parse_point(diagram, positions["lp"])
    left = x - edge.text.width / 2
    top = y - edge.text.height / 2
    diagram.shapes.append(
        Shape(build_rectangle(left, top, edge.text.width, edge.text.height), "#ffffff", opacity=0.85)
    )
    labels = edge.text.build_labels(left, top)
    diagram.labels.extend(label._replace(color=_SLOW_COLOR) if edge.is_slow else label for label in labels)


def _draw_node(diagram: Diagram, step: str, node: _Node, center: Point) -> None:
    """Add the box and the labels of the `node` of `step` to `diagram`."""
    x, y = center
    width, height = node.size
    box = build_rectangle(x - width / 2, y - height / 2, width, height, radius=7)
    tooltip = format_tooltip(format_step_name(step), node.text.details[0])
    diagram.shapes.append(Shape(box, *_BOUNDARY_STYLES.get(step, _STEP_STYLE), tooltip=tooltip))
    diagram.labels.extend(node.text.build_labels(x, y - node.text.height / 2, "middle"))
    if node.has_slow_repeat:
        diagram.labels[-1] = diagram.labels[-1]._replace(color=_SLOW_COLOR)


def _build_arrowhead(base: Point, tip: Point, half_width: float) -> tuple[PathCommand, ...]:
    """Return a triangle that points from `base` to `tip`."""
    angle = math.atan2(tip[1] - base[1], tip[0] - base[0])
    dx = half_width * math.sin(angle)
    dy = half_width * math.cos(angle)
    return ("M", tip), ("L", (base[0] + dx, base[1] - dy)), ("L", (base[0] - dx, base[1] + dy)), ("Z",)
