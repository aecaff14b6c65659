"""The null model: each event draws items at random, at the rates of its period, up to its observed width.

An event with `draws` draws contains an item of draw probability `p` with probability
`1 - (1 - p) ** draws`. Both parameters are fitted, so that the expected number of events of each item in
each period and the expected width of each event equal the observed ones. The items of each item column
(field) are drawn separately. A super-item is drawn like a base item but does not count toward an event's
width, so defining one does not change the model of the other items.
"""

from collections.abc import Collection
from itertools import pairwise
from math import expm1, log, log1p
from typing import NamedTuple

import numpy as np

from seqframe._core import PartitionedDatabase, SequenceDatabase, compute_dataset_statistics
from seqframe._jit import sizes_to_offsets
from seqframe._stats.calendar_periods import assign_periods, compute_period_starts

MAX_PROBABILITY = 1 - 1e-9  # replaces a probability of 1, whose hazard is infinite

# Tests assume this many times the fitted draws. The fit is approximate, and in a large table its
# smallest error would otherwise be significant.
_DRAW_MARGIN = 1.05
_MAX_LOG_PROBABILITY = -1e-12
_MAX_FITTED_WIDTHS = 128  # the draws of the widths between these are interpolated
_GRID_SIZE = 96  # points of a curve that is inverted by interpolation
_FIT_ITERATIONS = 6


class FieldModel(NamedTuple):
    """The parameters of one item column, whose item codes are `start` to `stop - 1`."""

    start: int
    stop: int
    total_probability: np.ndarray  # by period: the sum of the base items' draw probabilities, close to 1
    hazard: np.ndarray  # by `item - start`: `-log(1 - p)` for the draw probability `p` over all periods
    draws: np.ndarray  # by event width
    draw_grid: np.ndarray  # increasing numbers of draws
    grid_widths: np.ndarray  # the expected event width for each entry of `draw_grid`


class ConditionalModel(NamedTuple):
    """The parameters of a field's other items, given which events contain some fixed items."""

    draws: np.ndarray  # by the number of an event's items that are not fixed
    probability_scale: np.ndarray  # by period: the factor on the other items' draw probabilities


class NullModel(NamedTuple):
    """The null model of one database, and the sizes of that database on which its tests depend."""

    period_starts: np.ndarray
    fields: tuple[FieldModel, ...]
    probability: np.ndarray  # the draw probability, by item and period
    surprisal: np.ndarray  # by item: minus the log of its fraction of all rows
    is_base_item: np.ndarray  # by item: False for a super-item
    n_rows: int
    max_width: int  # items per event
    max_length: int  # events per group

    def select_base_items(self, field: FieldModel, items: Collection[int]) -> list[int]:
        """Return, sorted and distinct, those of `items` that count toward an event's width in `field`."""
        return [
            item
            for item in sorted(set(items))
            if field.start <= item < field.stop and self.is_base_item[item]
        ]

    def condition_on_items(self, field: FieldModel, fixed_items: list[int]) -> ConditionalModel:
        """Return the model of the other items of `field`, given the events of the base `fixed_items`."""
        codes = np.array(fixed_items, np.intp)
        total = field.total_probability
        scale = total / np.maximum(total - self.probability[codes].sum(axis=0), 1 - MAX_PROBABILITY)
        if len(field.draws) <= 2 or not len(codes):
            return ConditionalModel(field.draws, scale)
        hazard = field.hazard[codes - field.start]
        other_widths = np.maximum.accumulate(
            field.grid_widths - _hazard_to_probability(np.outer(field.draw_grid, hazard)).sum(axis=1)
        )
        draws = np.arange(len(field.draws), dtype=np.float64)  # an event needs at least one draw per item
        total_draws = np.exp(
            np.interp(np.log(draws[2:]), np.log(other_widths.clip(min=1e-300)), np.log(field.draw_grid))
        )
        draws[2:] = np.maximum(draws[2:], total_draws * (1 - _hazard_to_probability(hazard).sum()))
        return ConditionalModel(draws, scale)


def fit_null_model(
    database: PartitionedDatabase, field_offsets: list[int], is_base_item: np.ndarray, unit: str | None
) -> NullModel:
    """Fit the null model to `database`.

    Field `k` has the item codes `field_offsets[k]` to `field_offsets[k + 1] - 1`. `is_base_item` is False
    for super-items. `unit` is the datetime unit of the times, or None if they are not dates.
    """
    period_starts = compute_period_starts(database, field_offsets[-1], unit)
    statistics = compute_dataset_statistics(database)
    max_width = statistics.max_width or 1
    widths = np.unique(np.geomspace(1, max_width, _MAX_FITTED_WIDTHS).round())
    item_counts, width_counts = database.map_reduce(
        _count_events, _add_event_counts, period_starts, field_offsets, is_base_item, widths
    )
    item_totals = item_counts.sum(axis=1)
    probability = np.zeros(item_counts.shape)
    fields = []
    for (start, stop), event_counts in zip(pairwise(field_offsets), width_counts, strict=True):
        hazard, draws = _fit_hazards_and_draws(
            item_totals[start:stop] * is_base_item[start:stop], widths, event_counts.sum(axis=0)
        )
        for period in np.flatnonzero(event_counts.any(axis=1)):
            probability[start:stop, period] = _hazard_to_probability(
                _solve_for_rates(draws, event_counts[period], item_counts[start:stop, period])
            )
        draw_grid = np.geomspace(0.5, 1e3 * draws.max(), _GRID_SIZE)
        distinct_hazards, multiplicities = np.unique(hazard, return_counts=True)
        fields.append(
            FieldModel(
                start,
                stop,
                total_probability=is_base_item[start:stop] @ probability[start:stop],
                hazard=hazard,
                draws=np.interp(np.arange(max_width + 1), [0, *widths], [0, *draws]),
                draw_grid=draw_grid,
                grid_widths=_hazard_to_probability(np.outer(draw_grid, distinct_hazards)) @ multiplicities,
            )
        )
    n_rows = max(int(item_totals.sum()), 1)
    return NullModel(
        period_starts,
        tuple(fields),
        probability,
        surprisal=np.log(n_rows / np.maximum(item_totals, 1)),
        is_base_item=is_base_item,
        n_rows=n_rows,
        max_width=max_width,
        max_length=statistics.max_length or 1,
    )


def compute_log_null_probability(expected: float, trials: float) -> float:
    """Return the log success probability that tests assume when `expected` of `trials` should succeed.

    It is slightly above `expected / trials`, by `_DRAW_MARGIN`, and strictly between 0 and 1.
    """
    probability = min(max(expected / trials, 1e-300), 1 + _MAX_LOG_PROBABILITY)
    return min(log(-expm1(_DRAW_MARGIN * log1p(-probability))), _MAX_LOG_PROBABILITY)


def compute_field_widths(
    database: SequenceDatabase, start: int, stop: int, is_base_item: np.ndarray
) -> np.ndarray:
    """Return the int32 number of base items with codes from `start` to `stop - 1` in each event."""
    is_counted = np.zeros_like(is_base_item)
    is_counted[start:stop] = is_base_item[start:stop]
    if is_counted.all():
        return np.diff(database.item_offsets)
    return np.diff(sizes_to_offsets(is_counted[database.items])[database.item_offsets]).astype(np.int32)


def _hazard_to_probability(hazard: np.ndarray) -> np.ndarray:
    """Return the probability of at least one occurrence, `1 - exp(-hazard)`."""
    return -np.expm1(-hazard)


def _fit_hazards_and_draws(
    item_counts: np.ndarray, widths: np.ndarray, width_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hazard of each item and the draws of each of `widths`, by solving for each in turn.

    `item_counts` is the number of events with each item, and `width_counts` the number of each width.
    """
    if not item_counts.any():
        return np.zeros(len(item_counts)), widths
    distinct_counts, inverse, multiplicities = np.unique(item_counts, return_inverse=True, return_counts=True)
    draws = widths
    for _ in range(_FIT_ITERATIONS if len(widths) > 1 else 0):
        draws = _solve_for_rates(
            _solve_for_rates(draws, width_counts, distinct_counts),
            multiplicities * (distinct_counts > 0),
            widths,
        )
        draws /= draws[0]
    return _solve_for_rates(draws, width_counts, distinct_counts)[inverse], draws


def _solve_for_rates(scales: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return, for each of `targets`, the `z` for which `weights @ (1 - exp(-z * scales))` equals it."""
    total = weights.sum()
    scales = scales[weights > 0]
    weights = weights[weights > 0]
    target_hazards = -np.log1p(-np.minimum(targets / total, MAX_PROBABILITY))
    if len(scales) == 1:
        return target_hazards / scales[0]
    # Expressed as a hazard, the sum is nearly proportional to `z`, so a coarse grid suffices.
    grid = np.geomspace(0.5 / (scales @ weights), -np.log1p(-MAX_PROBABILITY) / scales.min(), _GRID_SIZE)
    grid_hazards = -np.log(np.exp(-np.outer(grid, scales)) @ weights / total)
    return target_hazards * np.interp(target_hazards, grid_hazards, grid / grid_hazards)


def _count_events(
    database: SequenceDatabase,
    period_starts: np.ndarray,
    field_offsets: list[int],
    is_base_item: np.ndarray,
    widths: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the events of one partition counted by item and period, and by field, period and width.

    An event's width in a field is rounded to the nearest of `widths`, and a width of 0 is not counted.
    """
    periods = assign_periods(database, period_starts)
    n_periods = len(period_starts) + 1
    row_keys = (
        database.items * n_periods + np.repeat(periods, np.diff(database.item_offsets))
        if n_periods > 1
        else database.items
    )
    width_bins = np.searchsorted([0.5, *(widths[1:] + widths[:-1]) / 2], np.arange(widths[-1] + 1))
    width_counts = [
        np.bincount(
            width_bins[compute_field_widths(database, start, stop, is_base_item)] * n_periods + periods,
            minlength=(len(widths) + 1) * n_periods,
        )
        for start, stop in pairwise(field_offsets)
    ]
    return (
        np.bincount(row_keys, minlength=field_offsets[-1] * n_periods).reshape(-1, n_periods),
        np.reshape(width_counts, (len(width_counts), -1, n_periods))[:, 1:].transpose(0, 2, 1),
    )


def _add_event_counts(
    left: tuple[np.ndarray, np.ndarray], right: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum of the results of `_count_events` on two partitions."""
    return left[0] + right[0], left[1] + right[1]
