"""Truncate the groups without an outcome like those with one, so that length does not reveal the class.

This is risk-set sampling. A case is a group that ends just before its outcome. A control is a group without
the outcome that has at least as many events as a case, and is truncated to that number.
"""

import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._matching import as_subtractable

# The controls that are used. Using all would truncate the shortest at their very end, which reveals them.
_CONTROL_FRACTION = 0.5
_POOL_FACTOR = 8  # controls are chosen by their time span among this many times as many random ones
_MIN_POOL_SIZE = 32
_MAX_UNMATCHED_FRACTION = 0.02  # of the cases, which may be longer than every remaining control


def choose_matched_lengths(database: SequenceDatabase, random_state: int) -> np.ndarray:
    """Return the number of events to keep of each group, or 0 to drop it. Cases have the label 1.

    The kept lengths and time spans have about the same distribution in both classes. A case is kept whole,
    or dropped if too few controls are as long.
    """
    rng = np.random.default_rng(random_state)
    lengths = np.diff(database.group_offsets)
    cases = rng.permutation(np.flatnonzero(database.labels == 1))
    cases = cases[np.argsort(-lengths[cases], kind="stable")]
    controls = np.flatnonzero(database.labels == 0)
    controls = controls[np.argsort(-lengths[controls], kind="stable")]
    n_eligible = np.searchsorted(-lengths[controls], -lengths[cases], "right")  # by case
    n_slots = _choose_slot_count(n_eligible, len(controls))
    # Each slot copies a case, and is filled with a control. The longest are filled first.
    slot_cases = np.arange(n_slots) * len(cases) // n_slots
    is_filled = np.zeros(n_slots, bool)
    kept_lengths = np.zeros_like(lengths)
    for slots in np.split(np.arange(n_slots), np.flatnonzero(np.diff(lengths[cases[slot_cases]])) + 1):
        length = lengths[cases[slot_cases[slots[0]]]]
        eligible = controls[: n_eligible[slot_cases[slots[0]]]]
        pool_size = max(_POOL_FACTOR * len(slots), _MIN_POOL_SIZE)
        pool = rng.permutation(eligible[kept_lengths[eligible] == 0])[:pool_size]
        slots = slots[: len(pool)]
        case_spans, pool_spans = (
            _measure_spans(database, groups, length) for groups in (cases[slot_cases[slots]], pool)
        )
        kept_lengths[pool[_find_nearest_distinct(pool_spans, case_spans)]] = length
        is_filled[slots] = True
    if 1 - is_filled.mean() > _MAX_UNMATCHED_FRACTION:
        cases = cases[is_filled[slot_cases.searchsorted(np.arange(len(cases)), "right") - 1]]
    kept_lengths[cases] = lengths[cases]
    return kept_lengths


def _choose_slot_count(n_eligible: np.ndarray, n_controls: int) -> int:
    """Return how many controls to request, given the number `n_eligible` for each case, longest first.

    The request is halved while too much of it cannot be met, but not below half the smaller class.
    """
    n_cases = len(n_eligible)
    min_slots = max(int(_CONTROL_FRACTION * min(n_cases, n_controls)), 1)
    n_slots = max(int(_CONTROL_FRACTION * n_controls), 1)
    demand = np.arange(1, n_cases + 1) / n_cases  # the fraction of the slots up to each case
    while n_slots > min_slots and (demand - n_eligible / n_slots).max() > _MAX_UNMATCHED_FRACTION:
        n_slots = max(n_slots // 2, min_slots)
    return n_slots


def _measure_spans(database: SequenceDatabase, groups: np.ndarray, length: int) -> np.ndarray:
    """Return the time that the first `length` events of each of `groups` span."""
    times = as_subtractable(database.times)
    starts = database.group_offsets[groups]
    return (times[starts + length - 1] - times[starts]).astype(float)


def _find_nearest_distinct(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return `len(targets)` distinct indices of `values`, whose entries are close to the sorted `targets`."""
    order = np.argsort(values, kind="stable")
    midpoints = (values[order][1:] + values[order][:-1]) / 2
    ranks = np.arange(len(targets))
    # The indices are distinct if their offsets from `ranks` do not decrease.
    offsets = (midpoints.searchsorted(np.sort(targets)) - ranks).clip(0, len(values) - len(targets))
    offsets = (np.maximum.accumulate(offsets) + np.minimum.accumulate(offsets[::-1])[::-1]) // 2
    return order[ranks + offsets]
