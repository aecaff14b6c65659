"""Steps, journeys and durations in words, from the texts in the frames of `paths` and its siblings."""

import re
from itertools import groupby
from typing import Any

import pandas as pd

from seqframe._encoding import parse_pattern
from seqframe._results import Item, Muted, describe_itemset, format_gap

MARKER_NAMES = frozendict({"^": "start", "$": "end", "(other)": "anything else"})
_ITEMSET = re.compile(r'\{(?:"(?:[^"\\]|\\.)*+"|[^"}])*+\}', re.DOTALL)
_QUERY_TOKEN = re.compile(rf"{_ITEMSET.pattern}|->|\S", re.DOTALL)
_QUERY_WORDS = frozendict(
    {
        "->": ", then ",
        "|": " or ",
        "!": "no ",
        "^": "the start",
        "$": "the end",
        "?": " (optional)",
        "*": " \N{MULTIPLICATION SIGN}",
    }
)
_MAX_JOURNEY_STEPS = 12


def describe_step(step: str) -> tuple[str, ...]:
    """Return the itemset or marker `step` in words."""
    return (Muted(MARKER_NAMES[step]),) if step in MARKER_NAMES else _describe_itemset_text(step)


def describe_transition(source: str, target: str) -> tuple[str, ...]:
    """Return the steps `source` and `target` with an arrow between them."""
    return (*describe_step(source), Muted(" → "), *describe_next_step(source, target))


def describe_next_step(source: str, target: str) -> tuple[str, ...]:
    """Return the step `target` in words, without repeating it if it equals `source`."""
    return ("the same again",) if source == target else describe_step(target)


def describe_journey(sequence: str) -> tuple[str, ...]:
    """Return the steps of `sequence` in words, with repeats counted. A long journey loses its middle."""
    runs = [(step, len(list(run))) for step, run in groupby(_ITEMSET.findall(sequence))]
    steps: list[tuple[str, ...]] = [
        (
            Item("".join(describe_step(step))),
            f"\N{NO-BREAK SPACE}\N{MULTIPLICATION SIGN}{count:,}" * (count > 1),
        )
        for step, count in runs
    ]
    if len(steps) > _MAX_JOURNEY_STEPS:
        omitted = slice(_MAX_JOURNEY_STEPS - 4, -2)
        steps[omitted] = [(Muted(f"{sum(count for _, count in runs[omitted]):,} more events"),)]
    return tuple(part for step in steps for part in (Muted(" → "), *step))[1:]


def describe_query_step(step: str) -> tuple[str, ...]:
    """Return one `step` of a query in words, such as "no a, then b or c" for "!{a} -> {b} | {c}"."""
    parts: list[str] = []
    for token in _QUERY_TOKEN.findall(step):
        parts += _describe_itemset_text(token) if token[0] == "{" else [_QUERY_WORDS.get(token, token)]
    return tuple(parts)


def format_duration(duration: Any) -> str:
    """Return a Timedelta with its unit, a number without one, and "" for a missing value."""
    if pd.isna(duration):
        return ""
    is_time = isinstance(duration, pd.Timedelta)
    return format_gap(duration.total_seconds() if is_time else duration, is_time)


def format_amount(amount: float) -> str:
    """Return a sum of the `value` column, with two decimals unless it is large."""
    return f"{amount:,.{0 if abs(amount) >= 1000 else 2}f}"


def format_quantity(count: int, noun: str) -> str:
    """Return `count` followed by `noun` in the singular or the plural."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _describe_itemset_text(text: str) -> tuple[str, ...]:
    """Return the itemset `text` in words. That of an event may be empty."""
    return describe_itemset(["(no item)"] if text == "{}" else parse_pattern(text)[0][0])
