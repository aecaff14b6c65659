"""Parse the text of a pattern, such as `{bread, milk} -> {jam}`. The arrow `>>` requires adjacent events."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from seqframe._core import ADJACENT_FLAG, I_STEP, N_EXTENSION_TYPES, S_STEP, FlatPatterns
from seqframe._encoding.items.catalog import ItemCatalog
from seqframe._jit import compute_segment_positions, sizes_to_offsets

type ErrorFactory = Callable[[str, int, str], ValueError]  # (text, position, expected token) -> error

_ITEM = re.compile(r'\s*+(?:("(?:[^"\\]|\\.)*+")\s*+|((?:[^{},"-]|-(?!>))++))', re.DOTALL)  # quoted or bare
_OPENING_BRACE = re.compile(r"\s*+\{")
_ARROW_OR_END = re.compile(r"\s*+(->|>>|\Z)")


def parse_pattern(text: str) -> tuple[list[list[str]], list[int]]:
    """Return the itemsets in `text` as lists of unquoted labels, and the extension type of each itemset."""
    itemsets: list[list[str]] = []
    extension_types = [S_STEP]
    position = 0
    while True:
        itemset, position = parse_itemset(text, position, _make_syntax_error)
        itemsets.append(itemset)
        arrow = _match_token(_ARROW_OR_END, text, position, "'->' or the end", _make_syntax_error)
        if not arrow[1]:
            return itemsets, extension_types
        position = arrow.end()
        extension_types.append(S_STEP + ADJACENT_FLAG * (arrow[1] == ">>"))


def parse_itemset(text: str, position: int, make_error: ErrorFactory) -> tuple[list[str], int]:
    """Parse the `{...}` at `position` in `text`, and return its unquoted labels and the position after it."""
    position = _match_token(_OPENING_BRACE, text, position, "'{'", make_error).end()
    labels = []
    while text[position - 1] != "}":
        item = _match_token(_ITEM, text, position, "an item", make_error)
        try:  # encoding rejects a lone surrogate, which JSON can express but no item can contain
            labels.append(json.loads(item[1]).encode().decode() if item[1] else item[2].rstrip())
        except ValueError:
            raise make_error(text, item.start(1), "a valid JSON string") from None
        if not text.startswith((",", "}"), item.end()):
            raise make_error(text, item.end(), "',' or '}'")
        position = item.end() + 1
    return labels, position


class ParsedPatterns(NamedTuple):
    """Patterns of item labels. Pattern `k` has the events `event_offsets[k] : event_offsets[k + 1]`."""

    itemsets: list[tuple[str, ...]]  # distinct
    itemset_indices: np.ndarray  # per event: its index in `itemsets`
    event_offsets: np.ndarray
    extension_types: np.ndarray  # per event: that of its first item

    def list_labels(self) -> list[str]:
        """Return the distinct item labels in order of first appearance."""
        return list(dict.fromkeys(chain.from_iterable(self.itemsets)))

    def to_flat_patterns(self, items: ItemCatalog) -> FlatPatterns:
        """Encode the patterns with the codes of `items`. Raises ValueError if a label is not among them."""
        labels = self.list_labels()
        codes = dict(zip(labels, items.find_codes(labels, labels_first=True).tolist(), strict=True))
        for label, code in codes.items():
            if code < 0:
                raise ValueError(
                    f"A sequence contains {label!r}, but there is no such item. {items.suggest_items(label)}"
                )
        itemsets = [sorted({codes[label] for label in itemset}) for itemset in self.itemsets]
        itemset_widths = np.fromiter(map(len, itemsets), np.int64)
        event_widths = itemset_widths[self.itemset_indices]
        item_offsets = sizes_to_offsets(event_widths)
        positions = compute_segment_positions(item_offsets)  # of each item within its event
        itemset_starts = np.repeat(sizes_to_offsets(itemset_widths)[self.itemset_indices], event_widths)
        return FlatPatterns(
            item_offsets[self.event_offsets],
            np.where(positions, I_STEP, np.repeat(self.extension_types, event_widths)).astype(np.int8),
            np.fromiter(chain.from_iterable(itemsets), np.int32)[itemset_starts + positions],
        )


def parse_patterns(texts: Iterable[str]) -> ParsedPatterns:
    """Parse many pattern `texts`. They share most of their itemsets, so each distinct one is parsed once."""
    itemset_indices: dict[tuple[str, ...], int] = {}

    @cache
    def parse_events(text: str) -> list[int]:
        """Return `itemset index * N_EXTENSION_TYPES + extension type` for each event in `text`."""
        return [
            itemset_indices.setdefault(tuple(itemset), len(itemset_indices)) * N_EXTENSION_TYPES
            + extension_type
            for itemset, extension_type in zip(*parse_pattern(text), strict=True)
        ]

    events: list[int] = []
    event_offsets = [0]
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(
                f"A sequence must be given as text, such as '{{a, b}} -> {{c}}', got a {type(text).__name__}."
            )
        try:
            events += [event for fragment in text.split(" -> ") for event in parse_events(fragment)]
        except ValueError:  # an arrow inside quotes, or a syntax error to report at its position in `text`
            events += parse_events(text)
        event_offsets.append(len(events))
    event_itemsets, extension_types = np.divmod(np.array(events, np.int64), N_EXTENSION_TYPES)
    return ParsedPatterns(list(itemset_indices), event_itemsets, np.array(event_offsets), extension_types)


def parse_flat_patterns(texts: Iterable[str], items: ItemCatalog) -> FlatPatterns:
    """Parse the pattern `texts` and encode them with the codes of `items`."""
    return parse_patterns(texts).to_flat_patterns(items)


def _match_token(
    regex: re.Pattern[str], text: str, position: int, expected: str, make_error: ErrorFactory
) -> re.Match[str]:
    """Return the match of `regex` at `position` in `text`, or raise an error that names `expected`."""
    if match := regex.match(text, position):
        return match
    raise make_error(text, position, expected)


def _make_syntax_error(text: str, position: int, expected: str) -> ValueError:
    """Return the error for a pattern `text` that lacks the `expected` token at `position`."""
    excerpt = text if len(text) <= 120 else f"...{text[max(position - 60, 0) : position + 60]}..."
    return ValueError(
        f"Cannot read the sequence {excerpt!r}: expected {expected} at character {position + 1}. Write it as "
        "'{a, b} -> {c}', with double quotes around an item that contains a brace, comma, quote or arrow."
    )
