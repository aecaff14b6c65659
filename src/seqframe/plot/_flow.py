"""`plot.flow`: a tree of the items that follow or precede an item."""

import itertools
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seqframe._core import S_STEP, flatten_patterns
from seqframe._jit import limit_threads, sizes_to_offsets
from seqframe._matching import count_terminal_support
from seqframe._options import validate_choice, validate_integer
from seqframe._results import ModelContext, ModelState, filter_patterns_by_items
from seqframe.plot._canvas import MAX_ROWS, PLAIN_TEXT, prepare_axes, wrap_label

_PADDING = -1  # the item code past the end of a path


class _FlowNode(NamedTuple):
    """A node of the drawn tree."""

    path: np.ndarray  # the item codes from the root to this node
    depth: int
    y: float
    n_groups: int  # -1 if a PMML file omitted it
    is_exact: bool  # otherwise the model has only longer patterns, and `n_groups` is a lower bound
    children: list[_FlowNode]


def draw_flow(
    model: ModelState, item: Hashable, direction: str, depth: int, top: int, ax: Axes | None
) -> Axes:
    """Draw the tree of items in `direction` from `item`, with `depth` levels and `top` children per node."""
    is_forward = validate_choice("direction", direction, ("after", "before")) == "after"
    validate_integer("depth", depth, 1, MAX_ROWS)
    validate_integer("top", top, 1, MAX_ROWS)
    paths, counts = _find_paths(model, item, is_forward, depth)
    if (paths[:, 1] == _PADDING).all():
        raise ValueError(
            f"No sequence of single items has anything {direction} {item!r}. "
            "Mine with a lower threshold, or with starts_with or ends_with."
        )
    leaf_counter = itertools.count()
    nodes = list(_iterate_preorder(_build_node(paths, counts, 0, top, leaf_counter)))
    n_leaves = next(leaf_counter)
    max_depth = max(node.depth for node in nodes)
    labels = _format_node_labels(model.context, nodes, is_forward)

    ax = prepare_axes(
        ax, 3.1 * (max_depth + 1), 0.8 + n_leaves * (0.26 + 0.15 * max(label.count("\n") for label in labels))
    )
    max_count = max(1, *(node.n_groups for node in nodes[1:]))
    x = np.linspace(0, 1, 30)
    ramp = np.clip(3 * x - 1, 0, 1)  # flat at both ends, where the labels are
    smoothstep = ramp * ramp * (3 - 2 * ramp)
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": "0.7", "linewidth": 0.6}
    for node, label in zip(nodes, labels, strict=True):
        ax.text(
            node.depth, node.y, label, ha="center", va="center", size=9, bbox=box, color="black", **PLAIN_TEXT
        )
        for child in node.children:
            width = 0.5 + 9 * max(child.n_groups, 0) / max_count
            y = node.y + (child.y - node.y) * smoothstep
            ax.plot(node.depth + x, y, linewidth=width, color="C0", alpha=0.45, solid_capstyle="butt")
    x_limits = (-0.45, max_depth + 0.45)
    ax.set(xlim=x_limits if is_forward else x_limits[::-1], ylim=(n_leaves - 0.4, -0.6))
    unit = "occurrences" if model.context.bounds.per_event else "groups"
    ax.set_title(f"Items that come {direction}, with the number of {unit} (time runs to the right)", size=10)
    ax.set_axis_off()
    return ax


def _find_paths(
    model: ModelState, item: Hashable, is_forward: bool, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the patterns of single items that start (if `is_forward`) or end with `item`, and their counts.

    The patterns are rows of `depth + 2` item codes, starting at `item` and padded with `_PADDING`.
    """
    rows = model.pattern_rows
    model.context.codebook.items.require_codes("item", [item])
    model.context.codebook.items.find_codes([item])  # raises if several items share this name
    ids = filter_patterns_by_items(model, **{"starts_with" if is_forward else "ends_with": [item]}).index
    nodes = rows.nodes[model.get_frame("sequences").index.get_indexer(ids)]
    offsets, extension_types, _ = flatten_patterns(rows.tree, nodes)
    nodes = nodes[np.diff(sizes_to_offsets(extension_types != S_STEP)[offsets]) == 0]  # no itemsets or `>>`
    offsets, _, codes = flatten_patterns(rows.tree, nodes)
    distance = np.arange(depth + 2)
    indices = offsets[:-1, None] + distance if is_forward else offsets[1:, None] - 1 - distance
    paths = np.where(distance < np.diff(offsets)[:, None], codes.take(indices, mode="clip"), _PADDING)
    return paths, rows.pattern_tree.total_counts[nodes]


def _build_node(
    paths: np.ndarray, counts: np.ndarray, depth: int, top: int, leaf_counter: Iterator[int]
) -> _FlowNode:
    """Return the subtree of `paths`, which are sorted by decreasing `counts` and are equal up to `depth`.

    Each node keeps its `top` most frequent children. Leaves take their y coordinates from `leaf_counter`.
    """
    next_items = paths[:, depth + 1]
    ends_here = next_items == _PADDING
    children = [
        _build_node(paths[next_items == item], counts[next_items == item], depth + 1, top, leaf_counter)
        for item in pd.unique(next_items[~ends_here])[: top if depth + 2 < paths.shape[1] else 0]
    ]
    y = (children[0].y + children[-1].y) / 2 if children else next(leaf_counter)
    if y >= MAX_ROWS:
        raise ValueError(f"This flow has over {MAX_ROWS} branches. Decrease top or depth.")
    # If no path ends here, argmax is 0, and the most frequent path gives a lower bound.
    return _FlowNode(paths[0, : depth + 1], depth, y, counts[ends_here.argmax()], ends_here.any(), children)


def _iterate_preorder(node: _FlowNode) -> Iterator[_FlowNode]:
    """Yield `node` and its descendants in preorder."""
    yield node
    for child in node.children:
        yield from _iterate_preorder(child)


def _format_node_labels(context: ModelContext, nodes: list[_FlowNode], is_forward: bool) -> list[str]:
    """Return the label of each of `nodes`: its item, its count, and how many groups stop or start there."""
    texts = context.codebook.items.format_items(np.array([node.path[-1] for node in nodes])).to_pylist()
    labels = []
    for node, text, n_terminal in zip(nodes, texts, _count_terminal(context, nodes, is_forward), strict=True):
        count = "?" if node.n_groups < 0 else f"{'' if node.is_exact else '≥ '}{node.n_groups:,}"
        label = wrap_label(text, 26) + (f" ({count})" if node.depth or node.is_exact else "")
        labels.append(
            f"{label}\n{n_terminal:,} {'stop' if is_forward else 'start'} here" if n_terminal else label
        )
    return labels


def _count_terminal(context: ModelContext, nodes: list[_FlowNode], is_forward: bool) -> np.ndarray:
    """Return how many groups have an occurrence of each of `nodes` that no event extends; 0 if unknown."""
    # Under per="event", an earlier event changes the start that is counted.
    if context.database is None or (context.bounds.per_event and not is_forward):
        return np.zeros(len(nodes), int)
    paths = [node.path if is_forward else node.path[::-1] for node in nodes]
    with limit_threads(context.options.threads):
        return count_terminal_support(context.database, paths, context.bounds, after=is_forward)
