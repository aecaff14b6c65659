"""A table of formatted text, which the HTML templates render, and the formatters of its cells."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import pandas as pd

from seqframe._core import tree_to_patterns
from seqframe._results.display_rows import truncate_middle
from seqframe._results.model_state import ModelState

_MAX_ITEMS_PER_EVENT = 6
_MAX_LABEL_LENGTH = 60

type RichText = str | tuple[str, ...]  # The parts of a tuple are concatenated. None of it is markup.


class Strong(str):
    """Text that is shown in bold."""

    style = "strong"


class Item(str):
    """The name of an item or a step. It is shown in a box, which tells the item "12" from a count."""

    style = "item"


class Muted(str):
    """Text that is shown in grey."""

    style = "muted"


class Remark(str):
    """Text that is shown in grey and in a smaller size, on a line of its own."""

    style = "remark"


class DisplayTable(NamedTuple):
    """A titled table with notes under it. Without rows, only the notes are shown."""

    title: str = ""
    frame: pd.DataFrame | None = None  # of RichText. A named index is shown as the first column.
    notes: Sequence[RichText] = ()  # sentences; empty ones are skipped
    text_columns: Collection[str] = ()  # aligned left; the other columns are aligned right, as numbers


def format_share(share: float) -> str:
    """Return the fraction `share` as a percentage. It is rounded to 0% or 100% only if it equals that."""
    if pd.isna(share):
        return "n/a"
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.{1 if 0 < share < 0.0995 or 0.99 < share < 1 else 0}%}"


def format_count_with_share(count: int, share: float) -> RichText:
    """Return `count` in bold, followed by `share` as a percentage in parentheses."""
    return Strong(f"{count:,}"), Muted(f"\N{NO-BREAK SPACE}({format_share(share)})")


def describe_pattern(model: ModelState, row: int, gaps: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the pattern at position `row` of `model` in words, such as "a + b, then after 2 days c".

    `gaps` has the text of each gap, or is empty.
    """
    codebook = model.context.codebook
    (pattern,) = tree_to_patterns(model.pattern_rows.tree, model.pattern_rows.nodes[row : row + 1])
    parts, *later = (
        describe_itemset(codebook.items.labels.take(list(itemset)).to_pylist()) for itemset in pattern
    )
    prefix = "" if codebook.time_encoding.is_time else "a gap of "
    connectives = [f"then after {prefix}{gap}" for gap in gaps] or ["then"] * len(later)
    for connective, itemset in zip(connectives, later, strict=True):
        parts += (Muted(f", {connective} "), *itemset)
    return parts


def describe_itemset(labels: Sequence[str]) -> tuple[str, ...]:
    """Return the item `labels` joined by "+". A long list ends with the number omitted."""
    shown = labels if len(labels) <= _MAX_ITEMS_PER_EVENT else labels[: _MAX_ITEMS_PER_EVENT - 1]
    parts = [part for label in shown for part in (" + ", Item(truncate_middle(label, _MAX_LABEL_LENGTH)))]
    return (*parts[1:], *([f" + {len(labels) - len(shown)} more"] if len(shown) < len(labels) else []))
