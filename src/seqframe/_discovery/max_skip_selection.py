"""The automatic choice of `max_skip`, which is made when the caller sets no time bound.

A small `max_skip` keeps random co-occurrences rare, and a large one keeps slow patterns in one piece. Each
kind of search scores a few values with its own statistic, and has one selection rule here. Adjusted
p-values are corrected for the number of values.
"""

from collections.abc import Sequence

import numpy as np

from seqframe._core import SequenceDatabase, TimeBounds
lazy from seqframe._discovery.supervised.candidate_generation import Candidates

# The values that are tried, in increasing order. None is unbounded.
NULL_MODEL_MAX_SKIPS = (0, 1, 2, 3, 5, 7, 10, 15, None)
CLASS_MAX_SKIPS = (0, 1, 3, 10, None)
FEATURE_MAX_SKIPS = (3, None)

# Against the null model. A value is not tried if it would examine more pairs of rows than both limits.
_MAX_PAIRS = 10**8
_MAX_PAIRS_PER_ROW = 300
_N_SCORED_ITEMS = 20
_TIE_RATIO = 0.985  # of the best score; a larger value that reaches it wins, since it splits fewer findings
_MIN_RELATIVE_SCORE = 0.2  # of the median item's peak score; a weaker item does not affect the choice
# Fractions of an item's peak score over all values.
_RECOVERED_FRACTION = 0.8
_TRUNCATED_FRACTION = 0.5
_DILUTED_FRACTION = 0.25

# Against classes.
_N_SCORED_CANDIDATES = 10
_MIN_IMPROVEMENT = 1.1  # the factor by which a smaller value's score must exceed a larger value's
_MIN_LARGEST_FRACTION = 0.5  # of the best score, from which the largest value is tested too

# For features. The bound is dropped if the score that it loses exceeds both.
_MAX_LOST_FRACTION = 0.05  # of the total score under the bound
_MAX_LOST_SCORE = 3.0


def get_automatic_arguments(bounds: TimeBounds) -> tuple[str, ...]:
    """Return the names of the arguments to choose automatically: `max_skip`, unless `bounds` sets any."""
    return ("max_skip",) if bounds == TimeBounds() else ()


def list_max_skips(
    choices: Sequence[int | None], bounds: TimeBounds, max_length: int | None
) -> list[int | None]:
    """Return the values of `max_skip` to try: that of `bounds` if it sets any bound, or else `choices`.

    A choice is omitted if it equals no bound in groups of at most `max_length` events.
    """
    if not get_automatic_arguments(bounds):
        return [bounds.max_skip]
    return [max_skip for max_skip in choices if max_skip is None or max_skip < (max_length or 0) - 2]


def count_max_skip_choices(auto_options: tuple[str, ...]) -> int:
    """Return the Bonferroni factor of a null-model test, given the names of the automatic arguments."""
    return len(NULL_MODEL_MAX_SKIPS) if "max_skip" in auto_options else 1


def list_affordable_max_skips(database: SequenceDatabase, n_seeds: int) -> list[int | None]:
    """Return the `NULL_MODEL_MAX_SKIPS` that are within the limits on work for `n_seeds` seed items.

    The smallest is always included.
    """
    lengths = np.diff(database.group_offsets)
    rows = np.diff(database.item_offsets[database.group_offsets])
    mean_widths = rows / np.maximum(lengths, 1)
    max_pairs = max(_MAX_PAIRS, _MAX_PAIRS_PER_ROW * len(database.items))
    partners = np.minimum(rows, n_seeds) / 2  # per row of each group, without a bound
    smallest, *larger = list_max_skips(NULL_MODEL_MAX_SKIPS, TimeBounds(), lengths.max(initial=0))
    return [smallest] + [
        max_skip
        for max_skip in larger
        if rows @ (partners if max_skip is None else np.minimum(partners, (max_skip + 1) * mean_widths))
        <= max_pairs
    ]


def score_max_skips(item_scores: np.ndarray) -> np.ndarray:
    """Return a score for each row of `item_scores` (values of `max_skip` by items), from its best items.

    Summing square roots favours many findings over one strong finding.
    """
    return np.sqrt(np.sort(item_scores)[:, -_N_SCORED_ITEMS:]).sum(axis=1)


def choose_null_model_max_skip(item_scores: np.ndarray) -> int:
    """Return the index of the best row of `item_scores`, which is increasing values of `max_skip` by items.

    That is the row with the highest `score_max_skips`, unless a later row recovers at least two items that
    it truncates, and dilutes no item.
    """
    scores = score_max_skips(item_scores)
    peaks = item_scores.max(axis=0)
    best = int(np.flatnonzero(scores >= _TIE_RATIO * scores.max())[-1])
    if not peaks.any():
        return best
    is_relevant = peaks >= _MIN_RELATIVE_SCORE * np.median(peaks[peaks > 0])
    fractions = item_scores[:, is_relevant] / peaks[is_relevant]
    truncated = fractions[:, (fractions[best] < _TRUNCATED_FRACTION) & (fractions.argmax(axis=0) > best)]
    dilutes = (fractions[:, fractions[best] >= _DILUTED_FRACTION] < _DILUTED_FRACTION).any(axis=1)
    improves = (
        ((truncated >= _RECOVERED_FRACTION).sum(axis=1) >= 2) & ~dilutes & (np.arange(len(scores)) > best)
    )
    return int((truncated.sum(axis=1) * improves).argmax()) if improves.any() else best


def shortlist_class_max_skips(candidates: dict[int | None, Candidates]) -> list[int | None]:
    """Return the keys of `candidates` with the best net scores and the best adjusted scores, larger first.

    The keys are increasing values of `max_skip`. Each is rated by the 4-norm of its best ordered patterns,
    which emphasizes the very best, since a strong pattern has weak variants under other values too. A bound
    multiplies the variants, so the largest value is included too unless it is far behind.
    """
    winners = set()
    largest = next(reversed(candidates))
    for attribute in "net_score", "adjusted_score":
        norms = {}
        for max_skip, pool in reversed(candidates.items()):
            scores = np.sort(getattr(pool.select_ordered(), attribute))[-_N_SCORED_CANDIDATES:].clip(0)
            norms[max_skip] = float(np.linalg.norm(scores, 4))
        winners.add(choose_class_max_skip(norms))
        if norms[largest] >= _MIN_LARGEST_FRACTION * max(norms.values()):
            winners.add(largest)
    return [max_skip for max_skip in reversed(candidates) if max_skip in winners]


def choose_class_max_skip(scores: dict[int | None, float]) -> int | None:
    """Return the best of the decreasing `max_skip` keys of `scores`. A near tie goes to the larger."""
    best = next(iter(scores))
    for max_skip, score in scores.items():
        if score > scores[best] * _MIN_IMPROVEMENT:
            best = max_skip
    return best


def choose_feature_max_skip(candidates: dict[int | None, Candidates]) -> int | None:
    """Return the first key of `candidates`, or None if the best pattern under None scores much higher.

    Unbounded pairs are largely redundant with each other, so the bound is preferred.
    """
    max_skip, bounded = next(iter(candidates.items()))
    bounded_best, unbounded_best = (
        pool.select_ordered().net_score.max(initial=0) for pool in (bounded, candidates.get(None, bounded))
    )
    max_loss = max(_MAX_LOST_FRACTION * bounded.net_score.sum(), _MAX_LOST_SCORE)
    return max_skip if unbounded_best - bounded_best <= max_loss else None
