"""Generate candidate precursors, test them against the controls, and select a non-redundant few."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqframe._core import Pattern, SequenceDatabase, is_subsequence, list_items, patterns_to_tree
from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._discovery.finding_constraints import build_finding_constraints
from seqframe._discovery.precursors.incident_tests import PrecursorEvidence, collect_evidence
from seqframe._discovery.precursors.study_design import StudyDesign, build_study_design
from seqframe._discovery.supervised.beam_search import run_beam_search, select_seeds
from seqframe._discovery.supervised.candidate_generation import CandidateGenerator
from seqframe._encoding import validate_outcome_items
from seqframe._modeling import build_search_plan
from seqframe._results import ModelState
from seqframe._stats import compute_item_weights, compute_log_weights

_BUDGET = 2_000  # frequent patterns that are mined
_MAX_CANDIDATES = 200  # single items, and as many longer patterns
_MIN_GAIN = 1.25  # the factor by which a pattern's score must exceed that of a significant subsequence
_SCORE_TOLERANCE = 5.0  # by which minus the log of the p-value may exceed a candidate's score in the sample
# Candidates are scored in this many control windows, or one per incident if that is more.
_MIN_SAMPLED_CONTROLS = 1_000
_MIN_SAMPLED_EVENTS = 100_000  # the sampled controls have at most this many events, or those of the stream


class _Precursor(NamedTuple):
    """A candidate pattern with its evidence and its Bonferroni weight."""

    pattern: Pattern
    evidence: PrecursorEvidence
    log_weight: float

    def compute_adjusted_p(self, incidents: np.ndarray | slice = slice(None)) -> float:
        """Return the p-value among the selected `incidents`, corrected for all possible patterns."""
        return self.evidence.compute_p_value(incidents) * float(np.exp(-self.log_weight))


def discover_precursors(task: DiscoveryTask) -> ModelState:
    """Return a model of up to `task.top` patterns that precede significantly many incidents.

    `task.database` is the whole stream, with its outcomes. The model counts per event in that stream, so
    `outcome` is not among its options, where it would truncate the groups.
    """
    database = task.load_sample()
    time_encoding = task.codebook.time_encoding
    outcome_codes = validate_outcome_items(task.codebook, task.options)
    if not (window := task.bounds.window):
        raise ValueError(f"window={task.options.window!r} leaves no time before an outcome. Increase it.")
    cycles = ("1D", "7D") if time_encoding.kind == "datetime" else ()
    design = build_study_design(
        database, outcome_codes, window, [time_encoding.encode_duration("window", cycle) for cycle in cycles]
    )
    patterns = _generate_candidates(task, database, design)
    precursors = _select_precursors(_measure_candidates(task, database, design, patterns), task)
    evidence = [precursor.evidence for precursor in precursors]
    counts = np.array([entry.is_preceded.sum() for entry in evidence], np.int64)
    expected = np.array([entry.expected for entry in evidence])
    return task._replace(options=replace(task.options, outcome=None)).build_model(
        [precursor.pattern for precursor in precursors],
        task.bounds.max_skip,
        statistics={
            "incident_count": counts,
            "expected": expected,
            "lift": counts / expected,
            "precision": np.array([entry.precision for entry in evidence]),
            "median_lead": np.array([entry.median_lead for entry in evidence]),
            "p_adjusted": np.array([precursor.compute_adjusted_p() for precursor in precursors]),
        },
        metadata={
            "by": "incidents",
            "outcome": task.codebook.items.labels.take(outcome_codes).to_pylist(),
            "incidents": len(design.incidents.stops),
        },
    )


def _generate_candidates(
    task: DiscoveryTask, database: SequenceDatabase, design: StudyDesign
) -> list[Pattern]:
    """Return the patterns that best distinguish the incidents' windows from a sample of their controls."""
    sample = _sample_windows(database, design)
    if not len(sample.items):
        return []
    generator = CandidateGenerator(sample)
    bounds = task.bounds._replace(window=None, per_event=False)  # each group of the sample is one window
    plan = build_search_plan(task.database, task.codebook, task.options, bounds, np.ones(2, np.int32))
    plan = replace(plan, max_width=min(plan.max_width, generator.statistics.max_width or 1))
    pools = (
        generator.mine_single_items(plan),
        generator.mine_within_budget(generator.limit_pattern_size(plan, _BUDGET), _BUDGET),
    )
    constraints = replace(build_finding_constraints(task), max_width=plan.max_width)
    seeds = [select_seeds(pool.select_rows(pool.labels == 1)) for pool in pools]
    patterns = [
        pattern
        for score, pattern, _ in run_beam_search(generator, seeds, bounds, constraints)
        if score + _SCORE_TOLERANCE >= -np.log(task.alpha)
        and (task.repeats or len({*list_items(pattern)}) == len(list_items(pattern)))
    ]
    single_items = [pattern for pattern in patterns if len(list_items(pattern)) == 1]
    longer = [pattern for pattern in patterns if len(list_items(pattern)) > 1]
    return single_items[:_MAX_CANDIDATES] + longer[:_MAX_CANDIDATES]


def _sample_windows(database: SequenceDatabase, design: StudyDesign) -> SequenceDatabase:
    """Return a group of class 1 for each incident's window, and of class 0 for each sampled control."""
    incidents = design.incidents
    control_sets = (design.by_time, design.by_event)
    starts = np.concatenate([windows.starts[windows.is_valid] for windows in control_sets])
    stops = np.concatenate([windows.stops[windows.is_valid] for windows in control_sets])
    n_controls = max(_MIN_SAMPLED_CONTROLS, len(incidents.stops))
    rows = np.random.default_rng(0).permutation(len(starts))[:n_controls]
    rows = rows[np.cumsum(stops[rows] - starts[rows]) <= max(_MIN_SAMPLED_EVENTS, database.n_events)]
    sample = database.take_event_ranges(
        np.append(starts[rows], incidents.starts), np.append(stops[rows], incidents.stops)
    )
    return sample._replace(labels=(np.arange(sample.n_groups) >= len(rows)).astype(np.int32), n_classes=2)


def _measure_candidates(
    task: DiscoveryTask, database: SequenceDatabase, design: StudyDesign, patterns: list[Pattern]
) -> list[_Precursor]:
    """Return `patterns` with their evidence and weights, the strongest first."""
    tree, nodes = patterns_to_tree(patterns)
    # Each window is a trial, so the windows take the place of the groups in the items' weights.
    statistics = task.dataset_statistics._replace(n_groups=len(design.incidents.stops))
    log_weights = compute_log_weights(tree, compute_item_weights(task.database, statistics), statistics)
    evidence = collect_evidence(database, design, patterns, task.bounds)
    return sorted(
        map(_Precursor, patterns, evidence, log_weights[nodes].tolist(), strict=True),
        key=lambda candidate: -candidate.evidence.score - candidate.log_weight,
    )


def _select_precursors(candidates: list[_Precursor], task: DiscoveryTask) -> list[_Precursor]:
    """Return the first `task.top` of the `candidates` that are significant and no variant of another.

    A variant scores little more than a subsequence, or shares an item with selected candidates and is not
    significant without their incidents.
    """
    significant = [candidate for candidate in candidates if candidate.compute_adjusted_p() <= task.alpha]
    selected: list[_Precursor] = []
    for candidate in significant:
        items = set(list_items(candidate.pattern))
        related = [other for other in selected if not items.isdisjoint(list_items(other.pattern))]
        is_explained = np.any([other.evidence.is_preceded for other in related], axis=0)
        if related and candidate.compute_adjusted_p(~is_explained) > task.alpha:
            continue
        if not any(_is_padded_variant(candidate, other) for other in significant):
            selected.append(candidate)
    return selected[: task.top]


def _is_padded_variant(candidate: _Precursor, other: _Precursor) -> bool:
    """Return whether `candidate` adds items to `other`, but little evidence."""
    return (
        other is not candidate
        and is_subsequence(other.pattern, candidate.pattern)
        and candidate.evidence.score < _MIN_GAIN * other.evidence.score
    )
