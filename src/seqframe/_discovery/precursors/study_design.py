"""The window before each incident of a stream, and the control windows with which it is compared.

No one choice of controls suits every log, so each incident has a control set for each way in which outcomes
can arise without a precursor. Most are other moments of its own group, as in a case-crossover design.
"""

from typing import NamedTuple

import numpy as np

from seqframe._core import SequenceDatabase, find_first_beyond
from seqframe._discovery.precursors.windows import WindowFinder, Windows
from seqframe._jit import sizes_to_offsets

# A control set has about `_TOTAL_CONTROLS` windows, within these bounds per incident.
_TOTAL_CONTROLS = 6_000
_MIN_CONTROLS = 8
_MAX_CONTROLS = 200
MIN_VALID_CONTROLS = 3  # with fewer in a set, as in a log of two days, an incident uses its time controls
_MAX_CYCLES = 14  # the days or weeks on either side of an incident that supply controls
_AFTERMATH_SHIFTS = np.array([2, 2.5, 3])  # from an incident to the ends of these windows, in windows


class StudyDesign(NamedTuple):
    """The windows before the incidents, whose `stops` are the incidents' events, and their control sets."""

    incidents: Windows
    by_time: Windows
    by_event: Windows
    # Matched on the time since the last outcome, the time of day or week, or the position in another group.
    matched: list[Windows]
    aftermath: Windows  # shortly after the incident, and apart from the windows of later ones


def build_study_design(
    database: SequenceDatabase, outcome_codes: np.ndarray, window: float, cycle_lengths: list[float]
) -> StudyDesign:
    """Return the incidents of `outcome_codes` and their controls. `window` and `cycle_lengths` are ticks."""
    outcomes_before = sizes_to_offsets(np.isin(database.items, outcome_codes))[database.item_offsets]
    outcomes = np.flatnonzero(np.diff(outcomes_before))
    starts = find_first_beyond(database, window).searchsorted(outcomes, "right")
    is_incident = outcomes_before[starts] == outcomes_before[outcomes]
    events = outcomes[is_incident]

    def select_at_risk(windows: Windows) -> Windows:
        """Invalidate the `windows` that contain an outcome, since no incident can follow them."""
        return windows.restrict(outcomes_before[windows.starts] == outcomes_before[windows.stops])

    def select_unrelated(shifts: np.ndarray, min_controls: int = MIN_VALID_CONTROLS) -> Windows:
        """Return the windows at risk at `shifts`, without those that an outcome follows within `window`.

        Where incidents share a time of day or come in runs, their precursor would otherwise count as
        background. An incident that would have fewer than `min_controls` left keeps them all.
        """
        windows = select_at_risk(finder.shift_windows(shifts))
        is_unrelated = (
            windows.is_valid & select_at_risk(finder.shift_windows(shifts + finder.window)).is_valid
        )
        return windows.restrict(is_unrelated | (is_unrelated.sum(axis=1, keepdims=True) < min_controls))

    finder = WindowFinder(database, events, window)
    n_controls = int(np.clip(_TOTAL_CONTROLS // max(len(events), 1), _MIN_CONTROLS, _MAX_CONTROLS))
    # Systematic sampling: each incident has evenly spaced fractions, with a random offset.
    fractions = (np.arange(n_controls) + np.random.default_rng(0).random((len(events), 1))) / n_controls
    cycles = np.arange(1, min(n_controls // 2, _MAX_CYCLES) + 1)
    matched = [
        select_unrelated(
            finder.sample_recurrence_shifts(outcomes[np.flatnonzero(is_incident) - 1], fractions)
        ),
        *(select_unrelated(float(length) * np.append(-cycles, cycles)) for length in cycle_lengths),
    ]
    if database.n_groups > 1:  # in a short group, little but the time before the incident is at risk
        n_other_events = np.diff(database.group_offsets - outcomes.searchsorted(database.group_offsets))
        matched += [
            select_at_risk(finder.sample_groups_by_index(fractions)),
            select_at_risk(finder.sample_groups_by_index(fractions, strata=n_other_events)),
            select_at_risk(finder.sample_groups_by_age(fractions)),
        ]
    return StudyDesign(
        incidents=Windows(starts[is_incident], events, np.ones(len(events), bool)),
        by_time=select_at_risk(finder.sample_active_times(fractions)),
        by_event=select_at_risk(finder.sample_events(fractions)),
        matched=matched,
        aftermath=select_unrelated(finder.window * _AFTERMATH_SHIFTS, min_controls=0),
    )
