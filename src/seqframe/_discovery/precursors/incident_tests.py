"""The test of a pattern's count in the windows before incidents against its count in their controls."""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from seqframe._core import Pattern, SequenceDatabase, TimeBounds, patterns_to_tree
from seqframe._discovery.precursors.study_design import MIN_VALID_CONTROLS, StudyDesign
from seqframe._discovery.precursors.windows import Windows
from seqframe._matching import REPORT_OCCURRENCES, as_subtractable, collect_matches
from seqframe._stats import binomial_log_likelihood_ratio

_BATCH_EVENTS = 2**22  # patterns times events that are matched at once
# The end of an episode, such as maintenance, can precede the aftermath, which then understates its excess.
_AFTERMATH_FACTOR = 2


class PrecursorEvidence(NamedTuple):
    """How a pattern relates to the incidents. The last axis of each array has an entry per incident."""

    is_preceded: np.ndarray  # whether the incident's window contains the pattern
    control_shares: np.ndarray  # by control set: the share of the incident's controls that contain it
    null_probabilities: np.ndarray  # by control set: the probability of `is_preceded` if it is no precursor
    precision: float
    median_lead: float  # in ticks

    @property
    def expected(self) -> float:
        """The number of incidents whose window would contain the pattern, by the highest control set."""
        return float(self.control_shares.sum(axis=1).max())

    @property
    def score(self) -> float:
        """The log-likelihood ratio of the number of preceded incidents against `expected`."""
        n_incidents = len(self.is_preceded)
        log_probability = np.log(self.expected / n_incidents) if self.expected else 0.0
        return binomial_log_likelihood_ratio(int(self.is_preceded.sum()), n_incidents, log_probability)

    def compute_p_value(self, incidents: np.ndarray | slice) -> float:
        """Return the binomial p-value among the selected `incidents`, by the highest control set.

        The binomial tail at the mean probability bounds that of trials with unequal probabilities.
        """
        is_preceded = self.is_preceded[incidents]
        if not is_preceded.any():
            return 1.0
        probability = min(self.null_probabilities[:, incidents].mean(axis=1).max(), 1)
        return float(bdtrc(is_preceded.sum() - 1, len(is_preceded), probability))


def collect_evidence(
    database: SequenceDatabase, design: StudyDesign, patterns: list[Pattern], bounds: TimeBounds
) -> Iterator[PrecursorEvidence]:
    """Yield the evidence for each of `patterns`, from its occurrences in `database` under `bounds`."""
    for batch in batched(patterns, max(_BATCH_EVENTS // database.n_events, 1), strict=False):
        tree, nodes = patterns_to_tree(batch)
        offsets, events = collect_matches(database, tree, nodes, bounds, REPORT_OCCURRENCES)
        for node in nodes:
            occurrences = events[offsets[node] : offsets[node + 1]].reshape(-1, tree.length[node])
            yield _measure_occurrences(database, design, occurrences[:, 0], occurrences[:, -1])


def _measure_occurrences(
    database: SequenceDatabase, design: StudyDesign, starts: np.ndarray, ends: np.ndarray
) -> PrecursorEvidence:
    """Return the evidence for a pattern whose occurrences begin at the sorted `starts` and end at `ends`."""
    # By event: the earliest end of an occurrence that starts there or later.
    earliest_ends = np.repeat(
        np.minimum.accumulate(np.append(ends, np.int32(database.n_events))[::-1])[::-1],
        np.diff(starts, prepend=-1, append=database.n_events),
    )
    incidents = design.incidents
    completions = earliest_ends[incidents.starts]
    is_preceded = completions < incidents.stops
    times = as_subtractable(database.times)
    leads = times[incidents.stops[is_preceded]] - times[completions[is_preceded]]
    next_window_starts = np.append(incidents.starts, database.n_events)[
        incidents.stops.searchsorted(ends, "right")
    ]
    return PrecursorEvidence(
        is_preceded,
        *_estimate_probabilities(design, earliest_ends, is_preceded),
        precision=np.count_nonzero(next_window_starts <= starts) / max(len(starts), 1),
        median_lead=float(np.median(leads)) if len(leads) else np.nan,
    )


def _estimate_probabilities(
    design: StudyDesign, earliest_ends: np.ndarray, is_preceded: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `control_shares` and `null_probabilities` of `PrecursorEvidence`.

    Under the null hypothesis an incident's window is exchangeable with its controls, so it counts as one
    of them. That allows for the error of an estimate from few controls.
    """

    def count_controls(windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """Return each incident's number of `windows` that contain the pattern, and of valid ones."""
        return (earliest_ends[windows.starts] < windows.stops).sum(axis=1), windows.is_valid.sum(axis=1)

    n_containing, n_valid = count_controls(design.by_time)
    baseline = (n_containing + is_preceded) / (n_valid + 1)
    shares = [baseline]
    probabilities = [baseline]
    for n_containing, n_valid in map(count_controls, [design.by_event, *design.matched]):
        is_usable = n_valid >= MIN_VALID_CONTROLS
        shares.append(np.where(is_usable, n_containing / n_valid.clip(1), baseline))
        probabilities.append(np.where(is_usable, (n_containing + is_preceded) / (n_valid + 1), baseline))
    n_containing, n_valid = count_controls(design.aftermath)
    excess = (n_containing - n_valid * baseline) / n_valid.clip(1)
    probabilities.append(baseline + _AFTERMATH_FACTOR * excess)
    return np.array(shares), np.array(probabilities)
