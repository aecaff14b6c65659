"""Time bounds and negations, converted to ranges of event indices for the matcher."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqframe._core import (
    ADJACENT_FLAG,
    I_STEP,
    LEAD_STEP,
    N_EXTENSION_TYPES,
    S_STEP,
    PrefixTree,
    SequenceDatabase,
    SuccessorRanges,
    TimeBounds,
    compute_successor_ranges,
    find_first_at_least,
    find_first_beyond,
)
from seqframe._jit import jit_inline, offset_pointer

SAME_EVENT = -1  # the transition of an I_STEP, which has no row in a `TransitionTable`

# For each position before, between and after a pattern's events: a mask of the events that must not occur
# there, or None. It may be empty if nothing is negated and there are no `arrow_gaps`.
type Negations = Sequence[np.ndarray | None]


class TransitionTable(NamedTuple):
    """One row of `SuccessorRanges` per transition: a distinct constraint between two consecutive events."""

    first: np.ndarray  # int32, transitions by events
    stop: np.ndarray
    is_unbounded: np.ndarray  # bool per transition: only the first end event of each group needs extending
    n_events: int


class SpanConstraints(NamedTuple):
    """An occurrence from event s to event e is valid if `first[s] <= e < stop[s] <= next_negated[e]`."""

    first: np.ndarray  # read only if `tracks_all_starts`
    stop: np.ndarray  # read only if `tracks_starts`
    next_negated: np.ndarray  # read only if `has_trailing_negation`
    tracks_starts: bool
    tracks_all_starts: bool  # every start of each end event, not only the latest
    has_trailing_negation: bool


@jit_inline
def get_successor_ranges(transitions: TransitionTable, transition: int) -> SuccessorRanges:
    """Return row `transition` of the table, as pointers."""
    offset = transition * transitions.n_events
    return SuccessorRanges(
        offset_pointer(transitions.first, offset), offset_pointer(transitions.stop, offset)
    )


def build_transition_table(
    database: SequenceDatabase,
    tree: PrefixTree,
    bounds: TimeBounds,
    negations: Negations,
    allow_unbounded: bool,
) -> tuple[TransitionTable, np.ndarray]:
    """Return the table of the distinct transitions in `tree`, and each node's row in it (or SAME_EVENT).

    A transition is flagged `is_unbounded` only if `allow_unbounded` is true.
    """
    # A key is an extension type, plus N_EXTENSION_TYPES times the first position with the same constraints.
    node_keys = np.where(tree.n_items > 1, tree.extension_type, I_STEP).astype(np.int16)
    if bounds.lead_range == bounds.gap_range:
        node_keys[node_keys & LEAD_STEP > 0] += S_STEP - LEAD_STEP
    first_positions = {bounds.gap_range: 0}  # of the arrows without a negation, by gap range
    for position, is_negated in enumerate(negations[1:-1], start=1):
        gap_range = bounds.arrow_gaps[position - 1] if bounds.arrow_gaps else bounds.gap_range
        key_position = first_positions.setdefault(gap_range, position) if is_negated is None else position
        node_keys[(tree.length == position + 1) & (node_keys != I_STEP)] += N_EXTENSION_TYPES * key_position
    keys = [key for key in np.flatnonzero(np.bincount(node_keys)).tolist() if key != I_STEP]
    rows = []
    is_unbounded = np.zeros(len(keys), bool)
    key_rows = np.full(max(keys, default=I_STEP) + 1, SAME_EVENT, np.int16)
    for row, key in enumerate(keys):
        position, extension_type = divmod(key, N_EXTENSION_TYPES)
        min_gap, max_gap = bounds.lead_range if extension_type & LEAD_STEP else bounds.gap_range
        if position and bounds.arrow_gaps:
            min_gap, max_gap = bounds.arrow_gaps[position - 1]
        max_skip = 0 if extension_type & ADJACENT_FLAG else bounds.max_skip
        first, stop = compute_successor_ranges(database, min_gap, max_gap, max_skip)
        if position and (is_negated := negations[position]) is not None:
            stop = np.minimum(stop, _find_next_true(is_negated)[1:] + 1)
        rows.append(SuccessorRanges(first, stop))
        key_rows[key] = row
        is_unbounded[row] = (
            allow_unbounded and not (min_gap or position) and max_gap is None and max_skip is None
        )
    first = _concatenate_rows([ranges.first for ranges in rows])
    stop = _concatenate_rows([ranges.stop for ranges in rows])
    return TransitionTable(first, stop, is_unbounded, database.n_events), key_rows[node_keys]


def build_span_constraints(
    database: SequenceDatabase,
    bounds: TimeBounds,
    negations: Negations,
    tracks_starts: bool,
    has_values: bool,
) -> SpanConstraints:
    """Convert `window`, `min_window` and the leading and trailing negations to event ranges.

    `tracks_starts` makes the matcher track start events even if no constraint needs them. With
    `has_values`, a window needs all starts, since an earlier start may have a higher total value.
    """
    leading, trailing = (negations[0], negations[-1]) if negations else (None, None)
    tracks_all_starts = bool(bounds.min_window) or leading is not None or trailing is not None
    tracks_all_starts = tracks_all_starts or (has_values and bounds.window is not None)
    tracks_starts = tracks_starts or tracks_all_starts or bounds.window is not None
    first = stop = next_negated = np.empty(0, np.int32)
    if tracks_starts:
        stop = find_first_beyond(database, bounds.window)
    if tracks_all_starts:
        first = find_first_at_least(database, bounds.min_window) if bounds.min_window else np.zeros_like(stop)
    if leading is not None:  # an occurrence must end outside the window of the negated event before it
        first = np.maximum(
            first, np.append(stop, np.int32(0))[find_previous_negated(database, bounds, leading)]
        )
    if trailing is not None:
        next_negated = find_next_negated(database, bounds, trailing)
    return SpanConstraints(first, stop, next_negated, tracks_starts, tracks_all_starts, trailing is not None)


def find_previous_negated(
    database: SequenceDatabase, bounds: TimeBounds, is_negated: np.ndarray
) -> np.ndarray:
    """Return, for each event, the last negated event that it can follow within `bounds`, or `n_events`."""
    first, stop = compute_successor_ranges(database, *bounds.gap_range, bounds.max_skip)
    n_events = database.n_events
    negated = np.flatnonzero(is_negated)
    previous = np.repeat(np.append(n_events, negated), np.diff(first[negated], prepend=0, append=n_events))
    return np.where(np.append(stop, 0)[previous] > np.arange(n_events), previous, n_events)


def find_next_negated(database: SequenceDatabase, bounds: TimeBounds, is_negated: np.ndarray) -> np.ndarray:
    """Return, for each event, the first negated event that can follow it within `bounds`, or `n_events`."""
    first, stop = compute_successor_ranges(database, *bounds.gap_range, bounds.max_skip)
    earliest = _find_next_true(is_negated)[first]
    return np.where(earliest < stop, earliest, np.int32(database.n_events))


def _find_next_true(mask: np.ndarray) -> np.ndarray:
    """Return, for each index from 0 to `len(mask)`, the first true index at or after it, or `len(mask)`."""
    true_indices = np.append(np.flatnonzero(mask), len(mask)).astype(np.int32)
    return np.repeat(true_indices, np.diff(true_indices, prepend=-1))


def _concatenate_rows(rows: list[np.ndarray]) -> np.ndarray:
    """Concatenate zero or more int32 arrays. A single array is returned without a copy."""
    return rows[0] if len(rows) == 1 else np.concatenate([np.empty(0, np.int32), *rows])
