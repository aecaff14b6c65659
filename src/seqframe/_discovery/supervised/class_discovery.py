"""`discover` with classes: generate candidates, test them exactly, and select a non-redundant few."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from seqframe._core import Pattern, find_implied_pairs, list_items, patterns_to_tree
from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._discovery.finding_constraints import FindingConstraints, build_finding_constraints
from seqframe._discovery.max_skip_selection import (
    CLASS_MAX_SKIPS,
    choose_class_max_skip,
    get_automatic_arguments,
    list_max_skips,
    shortlist_class_max_skips,
)
from seqframe._discovery.supervised.beam_search import ScoredPattern, run_beam_search, select_seeds
from seqframe._discovery.supervised.candidate_generation import CandidateGenerator, replace_max_skip
from seqframe._discovery.supervised.class_tests import select_significant_patterns
from seqframe._discovery.supervised.forward_selection import ClassFinding, select_findings
from seqframe._discovery.supervised.outcome_selection import sample_matched_groups, select_significant_hazards
from seqframe._modeling import build_search_plan
from seqframe._results import CLASS_KEY, HAZARD_KEYS, ModelState, prepare_outcome_study
from seqframe._stats import OutcomeStudy, find_exposures

_BUDGET = 4_000  # frequent patterns mined under each `max_skip`
_SCORE_TOLERANCE = 5.0  # by which minus the log of the exact p-value may exceed the G-test's score
_MIN_TESTED = 100  # candidates, regardless of `_MAX_TOTAL_COUNT`
_MAX_TOTAL_COUNT = 20_000_000  # the sum of the counts of the tested candidates


def discover_class_patterns(task: DiscoveryTask) -> ModelState:
    """Return a model of up to `task.top` patterns that each significantly predict one class."""
    sample = task.load_sample()
    study = None
    if task.options.has_follow_up and sample.n_classes > 1:
        study = prepare_outcome_study(task.database, task.codebook, task.options)
        sample = sample_matched_groups(sample) if task.options.first is None else sample
    generator = CandidateGenerator(sample)
    min_counts = np.ones(generator.database.n_classes, np.int32)
    plan = build_search_plan(task.database, task.codebook, task.options, task.bounds, min_counts)
    plan = replace(plan, max_width=min(plan.max_width, task.dataset_statistics.max_width or 1))
    constraints = replace(build_finding_constraints(task), max_width=plan.max_width)
    seeds = {
        max_skip: select_seeds(
            generator.mine_within_budget(
                generator.limit_pattern_size(replace_max_skip(plan, max_skip), _BUDGET), _BUDGET
            )
        )
        for max_skip in list_max_skips(CLASS_MAX_SKIPS, task.bounds, generator.statistics.max_length)
    }
    single_items = select_seeds(generator.mine_single_items(plan))
    scale = (task.dataset_statistics.n_groups or 0) / generator.database.n_groups
    # The scores bound the p-values only if they come from the same groups and classes as the tests.
    min_score = -np.log(task.alpha) - _SCORE_TOLERANCE if scale == 1 and not study else -np.inf

    results: dict[int | None, list[ClassFinding]] = {}
    for max_skip in shortlist_class_max_skips(seeds):
        bounds = task.bounds._replace(max_skip=max_skip)
        candidates = run_beam_search(generator, [single_items, seeds[max_skip]], bounds, constraints)
        patterns = _drop_patterns_with_related_items(
            task, _shortlist_patterns(candidates, scale, min_score), constraints
        )
        if not patterns:
            results[max_skip] = []
        elif study:
            results[max_skip] = select_findings(
                task, select_significant_hazards(task, study, patterns, bounds, len(seeds))
            )
        else:
            results[max_skip] = select_findings(
                task, select_significant_patterns(task, patterns, bounds, len(seeds))
            )
    max_skip = choose_class_max_skip(
        {key: -sum(finding.log_p_adjusted for finding in results[key]) for key in results}
    )
    findings = results[max_skip][: task.top]
    if get_automatic_arguments(task.bounds) and all(len(finding.pattern) == 1 for finding in findings):
        max_skip = None  # it does not affect patterns of one event
    return _build_model(task, study, findings, max_skip)


def _build_model(
    task: DiscoveryTask, study: OutcomeStudy | None, findings: list[ClassFinding], max_skip: int | None
) -> ModelState:
    """Return the model of `findings` under `max_skip`, with their hazards if there is a `study`."""
    patterns = [finding.pattern for finding in findings]
    statistics = {
        "p_adjusted": np.exp([finding.log_p_adjusted for finding in findings]),
        CLASS_KEY: np.array([finding.label for finding in findings], np.int64),
    }
    if study:
        bounds = task.bounds._replace(max_skip=max_skip)
        estimates = study.estimate_hazards(find_exposures(task.database, *patterns_to_tree(patterns), bounds))
        statistics.update(zip(HAZARD_KEYS, estimates, strict=True))
    return task.build_model(patterns, max_skip, statistics=statistics, metadata={"by": "classes"})


def _shortlist_patterns(candidates: list[ScoredPattern], scale: float, min_score: float) -> list[Pattern]:
    """Return the leading `candidates` whose adjusted score reaches `min_score`, within `_MAX_TOTAL_COUNT`.

    `scale` is the number of groups of the whole database over that of the sample that scored them.
    """
    candidates = [scored for scored in candidates if scored.adjusted_score >= min_score]
    total_counts = np.cumsum([scored.counts.sum() * scale for scored in candidates])
    return [
        scored.pattern
        for scored in candidates[: max(int(total_counts.searchsorted(_MAX_TOTAL_COUNT)), _MIN_TESTED)]
    ]


def _drop_patterns_with_related_items(
    task: DiscoveryTask, patterns: list[Pattern], constraints: FindingConstraints
) -> list[Pattern]:
    """Return the `patterns` in which no item meets its super-item, or an item it implies in another field.

    Without `constraints.repeats`, no item may occur twice either.
    """
    related = {(item, other) for item, others in constraints.related_items.items() for other in others}
    if not constraints.repeats:
        related.update((item, item) for pattern in patterns for item in list_items(pattern))
    if len(task.codebook.items.fields) > 1 and patterns:
        fields = task.codebook.items.field_indices
        pairs = find_implied_pairs(task.database)
        related.update(map(tuple, pairs[fields[pairs[:, 0]] != fields[pairs[:, 1]]].tolist()))
    return [
        pattern
        for pattern in patterns
        if not related or related.isdisjoint(permutations(list_items(pattern), 2))
    ]
