"""The number of groups in which the null model expects the first, or the last, item of a pattern.

Each group with an extension site of the rest of the pattern (the base) is one trial, which succeeds if the
item is drawn at any of its sites. `pattern_statistics` describes the experiments on units.
"""

from collections import defaultdict
from functools import cache
from math import exp
from typing import NamedTuple

import numpy as np

from seqframe._core import (
    InsertionPoint,
    Pattern,
    SequenceDatabase,
    TimeBounds,
    get_adjacent_items,
    remove_first_item,
    remove_last_item,
)
from seqframe._jit import (
    as_pointer,
    jit_inline,
    jit_kernel,
    limit_threads_if_small,
    offset_pointer,
    parallel_map,
    run_checkpoint,
    split_range,
)
from seqframe._matching import EndSiteFinder, EventRanges, InvertedIndex, get_sharing_key
from seqframe._stats.calendar_periods import assign_periods
from seqframe._stats.null_model import MAX_PROBABILITY, NullModel, compute_field_widths
from seqframe._stats.trial_units import CopyCounts, GroupUnits

_MAX_SERIAL_EVENTS = 50_000  # in a smaller table the Python code, which holds the GIL, outweighs the kernels
_BATCHES_PER_TASK = (8, 256)  # minimum and maximum
_RUN_COST = 24  # of a run of events in one period, in units of one item at one event


class _Batch(NamedTuple):
    """The key of the tests that share a pass: items of one field at the same slot of the same base."""

    base: Pattern
    slot: InsertionPoint
    field_index: int
    repeated_item: int  # the only item of the batch if it is also adjacent to the slot, and otherwise -1


class _DrawModel(NamedTuple):
    """The null model of the items of one batch. An event has `draws[widths[event]]` draws."""

    periods: np.ndarray  # by event
    widths: np.ndarray  # by event; an event of width 0 has no draws
    draws: np.ndarray
    hazard: np.ndarray  # per draw, by item and period
    n_periods: int


class _Experiment(NamedTuple):
    """A division of ranges of sites into weighted trials. Both arrays are by range."""

    trials: np.ndarray  # int32 ids; the ranges of a trial are consecutive
    weights: np.ndarray  # of the range's trial

    def sum_weights(self, indices: np.ndarray) -> float:
        """Return the total weight of the trials that have any of the ranges at the sorted `indices`."""
        return float(self.weights[indices] @ (np.diff(self.trials[indices], prepend=-1) != 0))


def compute_expected_counts(
    database: SequenceDatabase,
    null_model: NullModel,
    copies: CopyCounts,
    bounds: TimeBounds,
    patterns: list[Pattern],
) -> np.ndarray:
    """Return the trials, expected successes and successes of `patterns` in one partition, by experiment.

    Each has one row for the test of the first item, one for that of the last, and a column per pattern.
    The first experiment has a trial for each group, and omits the successes. If groups are dependent, the
    two experiments on units follow.
    """
    batches = _batch_tests(null_model, patterns)
    index = InvertedIndex(database)
    site_finder = EndSiteFinder(index, bounds)
    periods = assign_periods(database, null_model.period_starts)
    mean_run_length = len(periods) / (1 + np.count_nonzero(periods[1:] != periods[:-1]))
    field_widths = [
        compute_field_widths(database, field.start, field.stop, null_model.is_base_item)
        for field in null_model.fields
    ]
    is_dependent = database.users is not None or len(copies.hashes) > 0
    units = copies.assign_units(database)
    equal_weights = np.ones(database.n_events)
    result = np.zeros((3 if is_dependent else 1, 3, 2, len(patterns)))
    condition_on_items = cache(
        lambda field_index, *items: null_model.condition_on_items(null_model.fields[field_index], list(items))
    )

    def test_batch(batch: _Batch, sites: EventRanges, widths: np.ndarray) -> None:
        """Write the entries of `result` for `batch`. The `widths` of its field are changed and restored."""
        ends, rows, items = np.array(batches[batch]).T
        adjacent_items = {*get_adjacent_items(batch.base, batch.slot)} - {batch.repeated_item}
        fixed_items = null_model.select_base_items(null_model.fields[batch.field_index], adjacent_items)
        draws, scale = condition_on_items(batch.field_index, *fixed_items)
        hazard = -np.log1p(-np.minimum(null_model.probability[items] * scale, MAX_PROBABILITY))
        site_groups = index.event_groups.take(sites.starts)
        experiments = [_Experiment(site_groups, equal_weights[: len(site_groups)])]
        if is_dependent:
            experiments += _list_unit_experiments(site_groups, units)
            for end, row, item in batches[batch]:
                hits = sites.find_ranges_with(index.intersect_postings((item,)))
                result[1:, 2, end, row] = [experiment.sum_weights(hits) for experiment in experiments[1:]]

        for item in fixed_items:
            _add_at_indices(widths, index.intersect_postings((item,)), -1)
        has_long_runs = bool(len(items) * mean_run_length > _RUN_COST)
        for totals, experiment in zip(result, experiments, strict=True):
            expected, trial_hazard = np.zeros((2, len(items)))
            totals[0, ends, rows] = _accumulate_expected_counts(
                *sites, *experiment, periods, widths, draws, hazard, has_long_runs, expected, trial_hazard
            )
            totals[1, ends, rows] = expected
        for item in fixed_items:
            _add_at_indices(widths, index.intersect_postings((item,)), 1)

    def test_batches(task: list[_Batch]) -> None:
        widths = [array.copy() for array in field_widths]
        for batch, sites in zip(task, site_finder.iter_sites(batch[:2] for batch in task), strict=True):
            test_batch(batch, sites, widths[batch.field_index])
            run_checkpoint()

    ordered = sorted(batches, key=lambda batch: get_sharing_key(batch.base, batch.slot))
    with limit_threads_if_small(_MAX_SERIAL_EVENTS, database.n_events):
        chunks = split_range(len(ordered), *_BATCHES_PER_TASK)
        parallel_map(test_batches, [ordered[start:stop] for start, stop in chunks])
    return result


def _batch_tests(null_model: NullModel, patterns: list[Pattern]) -> dict[_Batch, list[tuple[int, int, int]]]:
    """Return the tests of each batch: the end (0 for the first item), the pattern's index, the item."""
    item_fields = np.repeat(
        range(len(null_model.fields)), [field.stop - field.start for field in null_model.fields]
    ).tolist()
    batches = defaultdict(list)
    for row, pattern in enumerate(patterns):
        for end, (base, slot, item) in enumerate((remove_first_item(pattern), remove_last_item(pattern))):
            repeated_item = item if item in get_adjacent_items(base, slot) else -1
            batches[_Batch(base, slot, item_fields[item], repeated_item)].append((end, row, item))
    return batches


def _list_unit_experiments(site_groups: np.ndarray, group_units: GroupUnits) -> list[_Experiment]:
    """Return the experiments in which a unit's groups share its weight, and in which they are one trial."""
    units = group_units.units[site_groups]
    weights = group_units.weights[site_groups]
    n_groups = np.bincount(units, np.diff(site_groups, prepend=-1) != 0)
    return [_Experiment(site_groups, weights / n_groups[units]), _Experiment(units, weights)]


@jit_kernel
def _add_at_indices(values: np.ndarray, indices: np.ndarray, increment: int) -> None:
    """Add `increment` to `values` at each of `indices`, in place."""
    for index in indices:
        as_pointer(values)[index] += increment


@jit_kernel
def _accumulate_expected_counts(
    starts: np.ndarray,
    stops: np.ndarray,
    trials: np.ndarray,
    weights: np.ndarray,
    periods: np.ndarray,
    widths: np.ndarray,
    draws: np.ndarray,
    hazard: np.ndarray,
    has_long_runs: bool,
    expected: np.ndarray,
    trial_hazard: np.ndarray,
) -> float:
    """Add to `expected` each trial's weighted probability of drawing each item at any of its sites.

    Return the weight of the trials with any draws. `trial_hazard` is a scratch array of zeros. The fields of
    `EventRanges`, `_Experiment` and `_DrawModel` are separate parameters, which numba dispatches faster.
    """
    total_weight = 0.0
    has_draws = False
    model = as_pointer(_DrawModel(periods, widths, draws, hazard, hazard.shape[1]))
    for index in range(len(starts)):
        start, stop = starts[index], stops[index]
        while start < stop and not model.widths[start]:
            start += 1
        has_draws |= start < stop
        if has_long_runs:
            _add_hazard_by_run(model, start, stop, trial_hazard)
        else:
            _add_hazard_by_event(model, start, stop, trial_hazard)
        if has_draws and (index + 1 == len(starts) or trials[index + 1] != trials[index]):
            for item in range(len(expected)):
                expected[item] += weights[index] * (1 - exp(-trial_hazard[item]))
                trial_hazard[item] = 0
            total_weight += weights[index]
            has_draws = False
    return total_weight


@jit_inline
def _add_hazard_by_run(model: _DrawModel, start: int, stop: int, totals: np.ndarray) -> None:
    """Add each item's hazard at the events `start` to `stop - 1` to `totals`, one period's run at a time."""
    run_draws = 0.0
    for event in range(start, stop):
        run_draws += model.draws[model.widths[event]]
        if event + 1 == stop or model.periods[event + 1] != model.periods[event]:
            for item in range(len(totals)):
                totals[item] += run_draws * model.hazard[item * model.n_periods + model.periods[event]]
            run_draws = 0.0


@jit_inline
def _add_hazard_by_event(model: _DrawModel, start: int, stop: int, totals: np.ndarray) -> None:
    """Do the same without the unpredictable branch at the end of each run, for two items in each pass."""
    for item in range(0, len(totals), 2):
        next_item = min(item + 1, len(totals) - 1)
        hazard = offset_pointer(model.hazard, item * model.n_periods)
        next_hazard = offset_pointer(model.hazard, next_item * model.n_periods)
        total, next_total = totals[item], totals[next_item]
        for event in range(start, stop):
            draws = model.draws[model.widths[event]]
            total += draws * hazard[model.periods[event]]
            next_total += draws * next_hazard[model.periods[event]]
        totals[item], totals[next_item] = total, next_total
