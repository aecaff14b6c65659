"""The texts of a diagram: wording, estimated widths and line breaks, without a font library."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import pandas as pd

from seqframe._diagrams.primitives import MUTED_COLOR, TEXT_COLOR, Label
from seqframe._results import format_gap, format_share, truncate_middle

# Widths in em, rounded up from those of DejaVu Sans, the widest of the usual sans-serif fonts.
_CHARACTER_WIDTHS = frozendict(
    {
        **dict.fromkeys("abcdeghknopqsuvxyz0123456789_?$*{}", 0.64),
        **dict.fromkeys("ijlI'.,· ", 0.32),
        **dict.fromkeys("frt:;!|/\\-()[]", 0.42),
        **dict.fromkeys("mwMW@%…", 1.0),
    }
)
_DEFAULT_WIDTH = 0.8
_MIN_MEAN_WIDTH = 0.4  # bounds the characters that are tried on a line
_BOLD_FACTOR = 1.14
_HINTING_FACTOR = 1.06  # rounding each glyph to whole pixels widens small text
_LINE_HEIGHT = 1.25
_NAME_SIZE = 11.5
_DETAIL_SIZE = 10.5
_MAX_NAME_LINES = 4
_MAX_TOOLTIP_CHARACTERS = 200
_ITEM = re.compile(r'(?:"(?:\\.|[^"\\])*"|[^,])+')  # a quoted item may contain commas
_UNIT_SYMBOLS = frozendict(seconds="s", minutes="min", hours="h")
_STEP_NAMES = frozendict({"^": "start", "$": "end", "(other)": "other", "{}": "(no item)"})


class TextBlock(NamedTuple):
    """The lines of a name in bold, above lines of detail."""

    names: list[str]
    details: list[str]

    @property
    def width(self) -> float:
        """The estimated width of the longest line."""
        return max(measure_text(label.text, label.size, label.is_bold) for label in self.build_labels(0, 0))

    @property
    def height(self) -> float:
        """The total height of the lines."""
        return _LINE_HEIGHT * (_NAME_SIZE * len(self.names) + _DETAIL_SIZE * len(self.details))

    def build_labels(self, x: float, top: float, anchor: Literal["start", "middle"] = "start") -> list[Label]:
        """Return a label for each line, anchored at `x`, from `top` downwards."""
        labels = []
        for lines, size, color, is_bold in (
            (self.names, _NAME_SIZE, TEXT_COLOR, True),
            (self.details, _DETAIL_SIZE, MUTED_COLOR, False),
        ):
            for line in lines:
                labels.append(Label(line, x, top + size * _LINE_HEIGHT / 2, size, color, anchor, is_bold))
                top += size * _LINE_HEIGHT
        return labels


def build_text_block(name: str, detail: str, max_width: float) -> TextBlock:
    """Return `name` and `detail` wrapped to `max_width`, with `name` shortened until it fits its lines."""
    max_length = int(_MAX_NAME_LINES * max_width / (_MIN_MEAN_WIDTH * _NAME_SIZE))
    candidates = (
        wrap_text(text, max_width, _NAME_SIZE, True) for text in _list_abbreviations(name, max_length)
    )
    names = next(lines for lines in candidates if len(lines) <= _MAX_NAME_LINES)
    return TextBlock(names, wrap_text(detail, max_width, _DETAIL_SIZE))


def _list_abbreviations(name: str, max_length: int) -> Iterator[str]:
    """Yield ever shorter forms of `name`, from `max_length` down: with fewer items, then with an ellipsis."""
    items = _ITEM.findall(name) or [name]
    for n_items in range(min(len(items), max_length), 0, -1):
        suffix = f" +\N{NO-BREAK SPACE}{len(items) - n_items:,}\N{NO-BREAK SPACE}more" * (
            n_items < len(items)
        )
        if len(text := ",".join(items[:n_items]) + suffix) <= max_length:
            yield text
    for length in range(min(len(items[0]), max_length), 2, -1):
        yield truncate_middle(items[0], length) + suffix


def measure_text(text: str, size: float, is_bold: bool = False) -> float:
    """Return an estimate of the width of `text` at the font `size`, which errs on the wide side."""
    ems = sum(
        _CHARACTER_WIDTHS.get(character)
        or (1.0 if unicodedata.east_asian_width(character) in "WF" else _DEFAULT_WIDTH)
        for character in text
    )
    return ems * size * _HINTING_FACTOR * (_BOLD_FACTOR if is_bold else 1)


def wrap_text(text: str, max_width: float, size: float, is_bold: bool = False) -> list[str]:
    """Return `text` as lines of at most `max_width`, broken between words where possible."""
    # A line of an identifier such as "checkout_page/step_2" may also end after a separator.
    breakable = text.replace("_", "_\t").replace("/", "/\t")
    for n_characters in range(int(max_width / (_MIN_MEAN_WIDTH * size)), 0, -1):
        wrapped = textwrap.wrap(breakable, n_characters, expand_tabs=False, replace_whitespace=False)
        lines = [line.replace("\t", "") for line in wrapped]
        if all(measure_text(line, size, is_bold) <= max_width for line in lines):
            break
    return lines


def format_step_name(step: str) -> str:
    """Return the text of `step` for a reader: its items without braces, or a word for a marker."""
    return _STEP_NAMES.get(step) or step.removeprefix("{").removesuffix("}")


def format_tooltip(name: str, detail: str) -> str:
    """Return `name`, shortened to a bounded length, followed by `detail`."""
    return f"{truncate_middle(name, _MAX_TOOLTIP_CHARACTERS)}: {detail}"


def format_count(count: float) -> str:
    """Return a count, or a sum of weights, with thousands separators and at least 3 significant digits."""
    return format_gap(count, in_seconds=False)


def format_statistics(count: float | None, share: float | None, duration: Any) -> list[str]:
    """Return the texts of `count`, `share` and `duration` (a Timedelta or a number), unless missing."""
    texts = [] if count is None else [format_count(count)]
    if share is not None and pd.notna(share):
        texts.append(format_share(share))
    if isinstance(duration, pd.Timedelta):
        number, unit = format_gap(duration.total_seconds(), in_seconds=True).split()
        texts.append(f"{number} {_UNIT_SYMBOLS.get(unit, unit)}")
    elif pd.notna(duration):
        texts.append(duration if isinstance(duration, str) else format_gap(duration, in_seconds=False))
    return texts


def prepare_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `frame` to draw, with any `weight` in place of `count`.

    `median_gap` is emptied if all gaps are 1, as they are for events ordered by position.
    """
    if "weight" in frame:
        frame = frame[frame["weight"] > 0].assign(count=lambda rows: rows["weight"])
    if frame.empty:
        raise ValueError("frame has no row with a positive weight, so there is nothing to draw.")
    return frame.assign(median_gap=None) if (frame["median_gap"].dropna() == 1).all() else frame


def get_size_noun(frame: pd.DataFrame) -> str:
    """Return the name of the column of `frame` that the sizes in its picture show."""
    return "weight" if "weight" in frame else "count"
