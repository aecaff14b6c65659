"""The time scales on which groups are compared for an outcome.

Each describes one way in which outcomes can arise without depending on any item: at some rate per event, per
group, per unit of time while a group is active, or per unit of time until the log ends. A log does not say
which applies, and on the wrong scale whatever goes with a long history seems to matter. So a pattern must
pass on all of them. Their strata separate calendar periods, and groups of different sizes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqframe._core import GroupExits, PartitionedDatabase, SequenceDatabase, concatenate_users
from seqframe._jit import sizes_to_offsets
from seqframe._stats.exposures import Exposures, get_event_indices
from seqframe._stats.log_rank import Episodes, RankedExposures, RiskSets
from seqframe._stats.stratification import measure_group_sizes, stratify_by_size

_GROUPS_PER_PERIOD = 100
_MAX_PERIODS = 48
_WIDTH_STEPS = 4  # per item, in which the mean size of a group's events is measured
_N_WIDTH_BINS = 32  # powers of two
_MIN_DURATION = 2.0**-60  # as a fraction of the longest; it replaces 0, which has no magnitude
_MIN_BASKET_OUTCOME_SHARE = 0.2  # of outcomes that share an event, from which that event's size is a stratum
# A scale is omitted if the share of groups without an outcome, among those that it compares with each
# outcome, is below this fraction of their share of the table.
_MIN_ACTIVE_CONTROL_SHARE = 0.2
_MIN_STRATUM_CONTROL_SHARE = 0.5

type EventStratifier = Callable[[SequenceDatabase], np.ndarray]  # returns each event's stratum


class StudyDesign(NamedTuple):
    """The arguments that define the outcome."""

    outcome_label: int  # the code of the class True, or -1 if no group has it
    is_landmark: bool  # whether follow-up starts when `first` ends
    is_churn: bool
    super_items: np.ndarray  # their codes, which do not count toward a group's size


class GroupHistories(NamedTuple):
    """What the time scales need to know of each group. Partitions are numbered consecutively."""

    has_outcome: np.ndarray
    start_times: np.ndarray  # float64 ticks
    last_times: np.ndarray  # of the last event that is kept
    n_events: np.ndarray  # that are kept
    n_rows: np.ndarray
    exits: GroupExits
    log_end: float
    users: np.ndarray | None


class TimeScale(NamedTuple):
    """Risk sets, and the conversion of exposures to their ranks."""

    risk_sets: RiskSets
    outcome_times: np.ndarray  # sorted and distinct
    exposure_field: str | None  # the field of `Exposures` on this scale; None if exposure precedes follow-up

    def rank_exposures(self, exposures: Exposures) -> RankedExposures:
        """Return `exposures` on this scale. A group is exposed only after the time of its completion."""
        ranks = np.zeros(len(exposures.groups), np.int32)
        if self.exposure_field:
            ranks[:] = _rank_times(self.outcome_times, getattr(exposures, self.exposure_field))
        return RankedExposures(exposures.offsets, exposures.groups, ranks)


def collect_group_histories(database: PartitionedDatabase, design: StudyDesign) -> GroupHistories:
    """Return the histories of all groups of `database`."""
    return database.map_reduce(_collect_partition_histories, _concatenate_histories, design)


def build_time_scales(
    database: PartitionedDatabase, design: StudyDesign, histories: GroupHistories
) -> list[TimeScale]:
    """Return the time scales that have an outcome, starting with those that are fastest to test."""
    if not histories.has_outcome.any():
        return []
    cohorts = _find_period_starts(histories.start_times, histories.has_outcome).searchsorted(
        histories.start_times, "right"
    )
    scales = (
        _generate_time_varying_scales(database, design, histories, cohorts)
        if not design.is_landmark
        else _generate_landmark_scales(design, histories, cohorts)
    )
    return [scale for scale in scales if scale.risk_sets.n_outcomes]


def _generate_time_varying_scales(
    database: PartitionedDatabase, design: StudyDesign, histories: GroupHistories, cohorts: np.ndarray
) -> Iterator[TimeScale]:
    """Yield the scales for follow-up from each group's first event, during which it becomes exposed."""
    exits = histories.exits
    period_starts = _find_period_starts(histories.last_times, histories.has_outcome)
    yield _build_event_scale(database, histories, partial(_assign_periods, period_starts))
    for strata in _generate_length_strata(histories):
        yield _build_group_scale(histories, strata, 0, exits.event_counts, "event_indices")
    if (histories.n_rows != histories.n_events).any():
        yield _build_event_scale(database, histories, partial(_assign_width_strata, design.super_items))
    if (exits.outcome_widths[histories.has_outcome] > 1).mean() >= _MIN_BASKET_OUTCOME_SHARE:
        yield _build_event_scale(database, histories, partial(_assign_next_width_strata, design.super_items))
    # An outcome may take the place of an event. Then no group is at risk after its last event.
    next_event_counts = exits.event_counts - ~histories.has_outcome
    for stops, field in (next_event_counts, "event_indices"), (exits.active_ages, "ages"):
        if _has_active_controls(histories, stops):
            yield _build_group_scale(histories, cohorts, 0, stops, field)
    for strata in cohorts, *_generate_duration_strata(histories):
        yield _build_group_scale(histories, strata, 0.0, _compute_final_ages(histories), "ages")


def _generate_landmark_scales(
    design: StudyDesign, histories: GroupHistories, cohorts: np.ndarray
) -> Iterator[TimeScale]:
    """Yield the scales for follow-up from the end of `first`, by which every exposure has begun."""
    exits = histories.exits
    if not design.is_churn:
        width_strata = stratify_by_size(_WIDTH_STEPS * histories.n_rows // histories.n_events)
        for strata in cohorts, width_strata, *_generate_length_strata(histories):
            yield _build_group_scale(histories, strata, -1, exits.event_counts, None)
        if _has_active_controls(histories, exits.active_ages):
            yield _build_group_scale(histories, cohorts, -1, exits.active_ages, None)
    for strata in stratify_by_size(histories.n_events, cohorts), stratify_by_size(histories.n_rows):
        yield _build_group_scale(histories, strata, -1, _compute_final_ages(histories), None)


def _generate_length_strata(histories: GroupHistories) -> Iterator[np.ndarray]:
    """Yield strata by the total number of events of each group and, with sessions, of its user.

    They allow for an outcome that is as likely in any group, and then follows any of its events.
    """
    lengths = [histories.exits.total_event_counts]
    if histories.users is not None:
        lengths.append(np.bincount(histories.users, lengths[0])[histories.users])
    return _generate_mixed_strata(lengths, histories.has_outcome)


def _generate_duration_strata(histories: GroupHistories) -> Iterator[np.ndarray]:
    """Yield strata by the magnitude of each group's total duration and, with sessions, of its user's.

    They allow for an outcome that is as likely in any group, and then comes at any time of its history.
    """
    durations = [histories.exits.total_ages]
    if histories.users is not None:
        first_times = pd.Series(histories.start_times).groupby(histories.users).transform("min")
        last_times = pd.Series(histories.start_times + durations[0]).groupby(histories.users).transform("max")
        durations.append((last_times - first_times).to_numpy())
    # Relative to the longest, so that the strata do not depend on the unit of time.
    magnitudes = [
        np.frexp(np.maximum(values / (values.max() or 1), _MIN_DURATION))[1] for values in durations
    ]
    return _generate_mixed_strata(magnitudes, histories.has_outcome)


def _generate_mixed_strata(sizes: list[np.ndarray], has_outcome: np.ndarray) -> Iterator[np.ndarray]:
    """Yield strata by each of `sizes`, unless it nearly determines the class, leaving no comparison."""
    for strata in map(stratify_by_size, sizes):
        control_shares = np.bincount(strata, ~has_outcome) / np.bincount(strata)
        if control_shares[strata[has_outcome]].mean() >= _MIN_STRATUM_CONTROL_SHARE * (
            1 - has_outcome.mean()
        ):
            yield strata


def _compute_final_ages(histories: GroupHistories) -> np.ndarray:
    """Return each group's age at its outcome or else at the end of its session, its horizon or the log."""
    exits = histories.exits
    return (histories.log_end - histories.start_times).clip(exits.active_ages, exits.final_ages)


def _has_active_controls(histories: GroupHistories, stops: np.ndarray) -> bool:
    """Return whether groups that are active until `stops` can be compared at each outcome.

    It is not if most outcomes are a group's last event, and come when the other groups have long ended.
    """
    has_outcome = histories.has_outcome
    if histories.exits.has_later_events[has_outcome].mean() >= 0.5:
        return True
    cases, controls = np.sort(stops[has_outcome]), np.sort(stops[~has_outcome])
    n_cases, n_controls = (len(times) - times.searchsorted(cases) for times in (cases, controls))
    control_share = np.mean(n_controls / (n_controls + n_cases))
    return bool(control_share >= _MIN_ACTIVE_CONTROL_SHARE * (1 - has_outcome.mean()))


def _build_event_scale(
    database: PartitionedDatabase, histories: GroupHistories, assign_strata: EventStratifier
) -> TimeScale:
    """Return the scale of event indices, with each event in the stratum that `assign_strata` gives it."""
    counts, strata, starts = database.map_reduce(_find_stratum_changes, _concatenate_columns, assign_strata)
    last_episodes = sizes_to_offsets(counts)[1:] - 1
    stops = np.roll(starts, -1)
    stops[last_episodes] = histories.exits.event_counts
    has_outcome = np.zeros(len(starts), bool)
    has_outcome[last_episodes] = histories.has_outcome
    groups = np.repeat(np.arange(len(counts)), counts)
    return _build_scale(Episodes(groups, strata, starts, stops, has_outcome), histories, "event_indices")


def _build_group_scale(
    histories: GroupHistories, strata: np.ndarray, start: float, stops: np.ndarray, exposure_field: str | None
) -> TimeScale:
    """Return the scale on which each group has one episode, from `start` to its entry of `stops`."""
    n_groups = len(stops)
    episodes = Episodes(np.arange(n_groups), strata, np.full(n_groups, start), stops, histories.has_outcome)
    return _build_scale(episodes, histories, exposure_field)


def _build_scale(episodes: Episodes, histories: GroupHistories, exposure_field: str | None) -> TimeScale:
    """Return the scale of `episodes`, whose starts and stops are times.

    Sessions after a user's first outcome get separate strata, since many outcomes happen only once.
    """
    episodes = episodes.select_nonempty()
    outcome_times = np.unique(episodes.stops[episodes.has_outcome])
    ranked = episodes._replace(
        strata=2 * episodes.strata + histories.exits.has_earlier_outcome[episodes.groups],
        starts=_rank_times(outcome_times, episodes.starts),
        stops=_rank_times(outcome_times, episodes.stops),
    )
    return TimeScale(RiskSets(ranked, len(histories.has_outcome)), outcome_times, exposure_field)


def _rank_times(outcome_times: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the number of the sorted `outcome_times` that are at most each of `times`."""
    return outcome_times.searchsorted(times, "right")


def _find_period_starts(times: np.ndarray, has_outcome: np.ndarray) -> np.ndarray:
    """Return the starts of all calendar periods but the first, given one of `times` for each group.

    Groups with and without an outcome have equal total weight, so periods are short where either is dense.
    """
    n_periods = min(len(times) // _GROUPS_PER_PERIOD, _MAX_PERIODS)
    weights = 1 / np.bincount(has_outcome)[has_outcome.astype(np.intp)]
    fractions = np.linspace(0, 1, n_periods + 1)[1:-1]
    return np.unique(np.quantile(times, fractions, weights=weights, method="inverted_cdf"))


def _collect_partition_histories(database: SequenceDatabase, design: StudyDesign) -> GroupHistories:
    """Return the histories of the groups of one partition."""
    follow_up = database.follow_up
    assert follow_up is not None
    n_events, n_rows = measure_group_sizes(database, design.super_items)
    return GroupHistories(
        has_outcome=database.labels == design.outcome_label,
        start_times=database.times[database.group_offsets[:-1]].astype(np.float64),
        last_times=database.times[database.group_offsets[1:] - 1].astype(np.float64),
        n_events=n_events,
        n_rows=n_rows,
        exits=follow_up.exits,
        log_end=follow_up.log_end,
        users=database.users,
    )


def _concatenate_histories(left: GroupHistories, right: GroupHistories) -> GroupHistories:
    """Return the histories of two partitions."""
    return GroupHistories._make(
        [
            *_concatenate_columns(left[:-3], right[:-3]),
            GroupExits(*_concatenate_columns(left.exits, right.exits)),
            max(left.log_end, right.log_end),
            concatenate_users([left.users, right.users]),
        ]
    )


def _assign_periods(period_starts: np.ndarray, database: SequenceDatabase) -> np.ndarray:
    """Return the calendar period of each event."""
    return period_starts.searchsorted(database.times.astype(np.float64), "right")


def _assign_width_strata(super_items: np.ndarray, database: SequenceDatabase) -> np.ndarray:
    """Return the combined magnitudes of each event's number of items, and of its group's mean so far."""
    starts = np.repeat(database.group_offsets[:-1], np.diff(database.group_offsets))
    row_offsets = database.drop_items(super_items).item_offsets
    mean_widths = (row_offsets[1:] - row_offsets[starts]) / (np.arange(1, database.n_events + 1) - starts)
    return np.frexp(mean_widths + 0.5)[1] * _N_WIDTH_BINS + np.frexp(np.diff(row_offsets))[1]


def _assign_next_width_strata(super_items: np.ndarray, database: SequenceDatabase) -> np.ndarray:
    """Return the magnitude of the number of items in each event's successor, which may be the outcome's."""
    assert database.follow_up is not None
    next_widths = np.roll(np.diff(database.drop_items(super_items).item_offsets), -1)
    next_widths[database.group_offsets[1:] - 1] = database.follow_up.exits.outcome_widths
    return np.frexp(next_widths)[1]


def _find_stratum_changes(
    database: SequenceDatabase, assign_strata: EventStratifier
) -> tuple[np.ndarray, ...]:
    """Return the number of episodes of each group of a partition, and each one's stratum and first event."""
    starts = database.group_offsets[:-1]
    groups = np.repeat(np.arange(database.n_groups), np.diff(database.group_offsets))
    strata = assign_strata(database)
    is_change = np.diff(strata, prepend=-1) != 0
    is_change[starts] = True
    events = np.flatnonzero(is_change)
    return (
        np.bincount(groups[events], minlength=database.n_groups),
        strata[events],
        get_event_indices(database, events, groups[events]),
    )


def _concatenate_columns(
    left: tuple[np.ndarray, ...], right: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, ...]:
    """Return the concatenation of each array of `left` with its counterpart in `right`."""
    return tuple(map(np.concatenate, zip(left, right, strict=True)))
