"""The parser for queries, such as `^ -> {view}*3 -> {coupon}? -> !{remove} -> {card} | {cash} -> $`."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

from seqframe import limits
from seqframe._core import ADJACENT_FLAG, S_STEP
from seqframe._encoding import parse_itemset
from seqframe._matching import Query, QueryItemset, QueryStep

_OPERATOR = re.compile(r"\s*+(->|>>|[|!^$]|)\s*+")
_QUANTIFIER = re.compile(r"(?:\s*+(\*)\s*+([0-9]{0,9}))?(?:\s*+(\?))?")
_CONTEXT_CHARACTERS = 50  # shown on each side of a syntax error
_EXAMPLE = "Example: '^ -> {a, b} -> !{x} -> {c} | {d} -> $'."


class _Term(NamedTuple):
    """The part of a query between two arrows: `text[start:stop]`."""

    kind: str  # "^" or "$" for an anchor, "!" for a negation, "{" for an event
    itemsets: tuple[QueryItemset, ...]
    arrow: str  # the arrow before the term; empty for the first term
    start: int
    stop: int
    n_events: int = 1
    is_optional: bool = False


def parse_query(text: Any) -> Query:
    """Parse `text` into a `Query` of item labels. Raise ValueError with the position of a syntax error."""
    if not isinstance(text, str):
        raise TypeError(f"query must be a string such as '{{cart}} -> {{paid}}', got {type(text).__name__}.")
    advice = "Split the query, or replace many alternatives with one item from super_items."
    limits.check_limit("QUERY_CHARACTERS", len(text), "The characters of the query", advice)
    terms = _parse_terms(text)
    _validate_term_order(text, terms)
    step_stops = [index + 1 for index, term in enumerate(terms) if term.kind == "{"]
    n_events = sum(term.n_events for term in terms if term.kind == "{")
    limits.check_limit("QUERY_STEPS", n_events, "The events of the query", advice)
    steps = tuple(_build_step(text, terms[start:stop]) for start, stop in pairwise([0, *step_stops]))
    suffix_terms = terms[step_stops[-1] :]
    return Query(steps, _build_step(text, suffix_terms) if suffix_terms else None)


def _parse_terms(text: str) -> list[_Term]:
    """Split `text` at its arrows and parse each term. The order of the terms is not validated."""
    terms: list[_Term] = []
    arrow = ""
    position = 0
    while True:
        kind, start, position = _read_operator(text, position)
        itemsets = []
        if kind in ("^", "$"):
            stop = start + 1
        elif kind == "!" or text.startswith("{", start):
            kind = kind or "{"
            operator = separator = "|" if kind == "{" else "!"
            while operator == separator:
                items, stop = parse_itemset(text, position, _build_expectation_error)
                itemsets.append(tuple(items))
                operator, operator_start, position = _read_operator(text, stop)
            if operator == "|":
                advice = "To exclude both items, write '!{x} -> !{y}'."
                raise _build_syntax_error(text, operator_start, "'|' cannot follow a negation", advice)
        else:
            raise _build_expectation_error(text, start, "'{', '!', '^' or '$'")
        terms.append(_add_quantifier(text, _Term(kind, tuple(itemsets), arrow, start, stop)))
        arrow, arrow_start, position = _read_operator(text, terms[-1].stop)
        if arrow_start == len(text):
            return terms
        if arrow == "|" and kind == "{":
            advice = "Write it after the last alternative, as in '{a} | {b}*3'. It applies to the whole step."
            raise _build_syntax_error(text, arrow_start, "'|' cannot follow '*' or '?'", advice)
        if arrow not in ("->", ">>"):
            expected = "'->', '|' or the end" if kind == "{" else "'->' or the end"
            raise _build_expectation_error(text, arrow_start, expected)


def _add_quantifier(text: str, term: _Term) -> _Term:
    """Return `term` extended by the `*n` and the `?` that may follow it in `text`."""
    match = _QUANTIFIER.match(text, term.stop)
    assert match
    if match[0] and term.kind != "{":
        advice = "They apply to a step with an event, as in '{a}*3 -> {b}? -> {c}'."
        position = match.start(1 if match[1] else 3)
        raise _build_syntax_error(text, position, "'*' and '?' cannot follow a negation or an anchor", advice)
    if match[1] and not int(match[2] or 0):
        advice = "Write '{a}*3' for three events. Any further events with a may lie between the steps."
        raise _build_syntax_error(text, match.start(2), "expected a number of events, 1 or more", advice)
    return term._replace(stop=match.end(), n_events=int(match[2] or 1), is_optional=bool(match[3]))


def _read_operator(text: str, position: int) -> tuple[str, int, int]:
    """Return the operator at `position` ("" if none), its start, and the start of the next token.

    Whitespace around the operator is skipped.
    """
    match = _OPERATOR.match(text, position)
    assert match
    return match[1], match.start(1), match.end()


def _validate_term_order(text: str, terms: list[_Term]) -> None:
    """Raise ValueError if an anchor, a negation or `>>` is misplaced in `terms`, or if there is no event."""
    for previous, term in zip([None, *terms], terms, strict=False):
        kinds = (previous.kind if previous else "") + term.kind
        if term.kind == "^" and previous:
            raise _build_syntax_error(text, term.start, "'^' must be the first term", _EXAMPLE)
        if term.kind == "$" and term is not terms[-1]:
            raise _build_syntax_error(text, term.start, "'$' must be the last term", _EXAMPLE)
        if kinds in ("^!", "!$"):
            advice = "Remove the anchor: a negation at either end already extends as far as the bounds allow."
            raise _build_syntax_error(text, term.start, "a negation cannot be next to an anchor", advice)
        if term.arrow == ">>" and kinds != "{{":
            raise _build_syntax_error(
                text, term.start, "'>>' is valid only between two events", "Write '->'."
            )
    first_event = next((term for term in terms if term.kind == "{"), None)
    if first_event and first_event.is_optional:
        advice = "Every row of a funnel is counted from the first step, so remove the '?'."
        raise _build_syntax_error(text, first_event.stop - 1, "the first step cannot be optional", advice)
    if not first_event:
        advice = "Add an event that must occur, as in '{a} -> !{x}'."
        raise _build_syntax_error(text, len(text), "it has no event to find", advice)


def _build_step(text: str, terms: list[_Term]) -> QueryStep:
    """Combine `terms` into one step: anchors or negations, then an event (none in a query's suffix)."""
    last = terms[-1]
    return QueryStep(
        text=text[terms[0].start : last.stop],
        alternatives=last.itemsets if last.kind == "{" else (),
        negated=tuple(itemset for term in terms if term.kind == "!" for itemset in term.itemsets),
        is_anchored=any(term.kind in "^$" for term in terms),
        extension_type=S_STEP + ADJACENT_FLAG * (last.arrow == ">>"),
        n_events=last.n_events,
        is_optional=last.is_optional,
    )


def _build_expectation_error(text: str, position: int, expected: str) -> ValueError:
    """Return the syntax error for a missing `expected` token, with a hint on quoting inside an itemset."""
    is_in_itemset = text.rfind("{", 0, position) > text.rfind("}", 0, position)
    hint = (
        " An item that contains a brace, comma, quote or arrow needs double quotes." if is_in_itemset else ""
    )
    return _build_syntax_error(text, position, f"expected {expected}", _EXAMPLE + hint)


def _build_syntax_error(text: str, position: int, problem: str, advice: str) -> ValueError:
    """Return a ValueError with `problem` and `advice` that marks `position` in an excerpt of `text`."""
    line = re.sub(r"\s", " ", text)
    before = (
        "..." * (position > _CONTEXT_CHARACTERS) + line[max(position - _CONTEXT_CHARACTERS, 0) : position]
    )
    after = line[position : position + _CONTEXT_CHARACTERS] + "..." * (
        len(text) > position + _CONTEXT_CHARACTERS
    )
    return ValueError(
        f"Cannot parse the query at character {position + 1}: {problem}. {advice}\n"
        f"    {before}{after}\n    {' ' * len(before)}^"
    )
