"""What all plots share: the Axes, the legend, and labels that fit the figure and stay plain text."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
lazy from matplotlib import pyplot

from seqframe._core import ADJACENT_FLAG, I_STEP, PrefixTree, flatten_patterns
from seqframe._results import ModelContext, truncate_middle

MAX_ROWS = 100
MAX_CLASSES = 10  # the number of colours in matplotlib's default cycle
PLAIN_TEXT: frozendict[str, Any] = frozendict(parse_math=False, usetex=False)  # "$1 or $2" is not a formula
_NO_BREAK = "\0"  # a placeholder for a non-breaking space; item texts escape control characters


class _AdjacentItemset(list[str]):
    """The labels of an itemset that is joined to the previous one by `>>`."""


def prepare_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return `ax`, or the Axes of a new figure of `width` by `height` inches, in the common style."""
    if ax is None:
        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def prepare_row_axes(ax: Axes | None, labels: Sequence[str], min_row_height: float = 0.28) -> Axes:
    """Return Axes with a row for each of `labels`. Row k, counted from the top, is at y = k."""
    n_lines = max(label.count("\n") + 1 for label in labels)
    ax = prepare_axes(ax, 9.5, 1.2 + len(labels) * max(min_row_height, 0.15 * n_lines + 0.1))
    ax.set_yticks(range(len(labels)), labels, fontsize=9, **PLAIN_TEXT)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, pad=7)
    ax.grid(axis="x", alpha=0.3)
    return ax


def draw_message(ax: Axes | None, text: str) -> Axes:
    """Draw only `text`, centred on `ax` or on a new figure, and return the Axes."""
    ax = prepare_axes(ax, 9.5, 1.2)
    ax.set_axis_off()
    ax.text(0.5, 0.5, text, ha="center", va="center", wrap=True, transform=ax.transAxes)
    return ax


def format_percent(fraction: float, _tick_index: Any) -> str:
    """Return `fraction` as a percentage. This is a matplotlib tick formatter."""
    return f"{100 * fraction:g}%"


def add_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str], **style: Any) -> None:
    """Add a legend of `handles` to `ax`, with `labels` and its title as plain text."""
    # The labels are set afterwards, because matplotlib drops those that begin with an underscore.
    legend = ax.legend(handles, ["-"] * len(labels), frameon=False, fontsize=9, **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN_TEXT)
    legend.get_title().set(**PLAIN_TEXT)


def get_itemset_labels(context: ModelContext, tree: PrefixTree, node: int) -> list[list[str]]:
    """Return the item labels of the pattern `node` of `tree`, as one list for each event."""
    _, extension_types, codes = flatten_patterns(tree, np.array([node]))
    labels = context.codebook.items.format_items(codes).to_pylist()
    return [
        _AdjacentItemset(labels[start:stop]) if extension_types[start] & ADJACENT_FLAG else labels[start:stop]
        for start, stop in pairwise([*np.flatnonzero(extension_types != I_STEP), len(labels)])
    ]


def format_pattern_label(itemsets: list[list[str]], width: int = 52, max_lines: int = 3) -> str:
    """Return the pattern `itemsets` as at most `max_lines` lines of `width` characters.

    If it does not fit, its item labels are shortened first, and then its middle lines are dropped.
    """
    max_visible = width * max_lines // 4  # the most events that can be visible at either end
    if len(itemsets) > 2 * max_visible:
        itemsets = itemsets[:max_visible] + itemsets[-max_visible:]
    arrows = [
        "",
        *(f" {'»' if isinstance(itemset, _AdjacentItemset) else '→'}{_NO_BREAK}" for itemset in itemsets[1:]),
    ]
    for max_length in (width - 4, 32, 24, 16):
        events = [
            ", ".join(
                truncate_middle(label, min(max_length, width - 4)).replace(" ", _NO_BREAK)
                for label in itemset
            )
            for itemset in itemsets
        ]
        text = "".join(f"{arrow}{{{event}}}" for arrow, event in zip(arrows, events, strict=True))
        lines = textwrap.wrap(text, width, break_on_hyphens=False)
        if len(lines) <= max_lines:
            break
    else:
        lines = [*lines[: max_lines - 1], f"… {lines[-1]}"]
    return "\n".join(lines).replace(_NO_BREAK, " ")


def wrap_label(value: Any, width: int) -> str:
    """Return `value` as text, shortened and wrapped to about two lines of `width` characters."""
    return textwrap.fill(truncate_middle(str(value), 2 * width - 10), width)


def annotate_rows(ax: Axes, title: str, texts: Iterable[str]) -> None:
    """Write `texts` to the right of the rows of `ax`, under `title`."""
    style: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "size": 8, **PLAIN_TEXT}
    ax.annotate(title, (1, 1), xycoords="axes fraction", va="bottom", weight="bold", **style)
    for row, text in enumerate(texts):
        ax.annotate(text, (1, row), xycoords=("axes fraction", "data"), va="center", **style)
