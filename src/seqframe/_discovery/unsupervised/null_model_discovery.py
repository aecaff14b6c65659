"""`discover` without classes: generate candidates, test them against the null model, and rank them."""

from dataclasses import replace
from itertools import starmap

import numpy as np

from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._discovery.finding_constraints import build_finding_constraints
from seqframe._discovery.max_skip_selection import count_max_skip_choices, get_automatic_arguments
from seqframe._discovery.null_model_fitting import fit_table
from seqframe._discovery.unsupervised.candidate_search import CandidateSearch
from seqframe._discovery.unsupervised.finding_ranking import Finding, rank_findings, select_findings
from seqframe._discovery.unsupervised.greedy_growth import ScoredPattern
from seqframe._jit import ProgressBar
from seqframe._results import (
    AFFINITIES_KEY,
    FINDING_KINDS,
    KIND_KEY,
    ORDER_TESTS_KEY,
    ModelState,
    classify_finding,
)
from seqframe._stats import PatternStatistics

_MIN_CANDIDATES = 30  # so that the same findings compete for any small `top`
_CANDIDATES_PER_ROW = 1.5
_STATISTIC_DTYPES = frozendict(expected="f8", lift="f8", p_adjusted="f8", reverse_count="i8")


def discover_unexpected_patterns(task: DiscoveryTask) -> ModelState:
    """Return a model of up to `task.top` patterns whose counts significantly exceed the null model's."""
    table = fit_table(task.database, task.codebook, task.options.collapse)
    constraints = build_finding_constraints(task)
    if task.kinds == {"basket"}:
        constraints = replace(constraints, max_length=1)
    auto_options = get_automatic_arguments(task.bounds)
    n_bounds = count_max_skip_choices(auto_options)
    max_candidates = max(_MIN_CANDIDATES, int(_CANDIDATES_PER_ROW * task.top))
    candidates = []
    with ProgressBar(task.options.progress, desc="Discovering", unit=" candidates") as progress:
        search = CandidateSearch(
            task.load_sample(), table, constraints, task.alpha, n_bounds, progress.add_completed
        )
        screen = search.choose_screen() if auto_options else search.build_screen(task.bounds)
        for stages in search.generate_candidates(screen, task.kinds, max_candidates):
            candidates.append(stages)
            progress.add_completed(1)
    bounds = screen.test.bounds
    n_chains = sum(len(stage.pattern) > 1 for stages in candidates for stage in stages[1:])
    n_order_tests = screen.n_screens * max(screen.n_pairs + n_chains, 1)

    def test_stages(stages: list[ScoredPattern]) -> list[Finding]:
        """Return those of `stages` that are significant against the null model, with their kinds."""
        patterns = [stage.pattern for stage in stages]
        rows = zip(*table.compute_statistics(bounds, patterns, n_bounds), strict=True)
        p_orders = np.minimum(screen.test.compute_p_values(patterns) * n_order_tests, 1).tolist()
        return [
            Finding(stage, statistics, p_order, classify_finding(len(stage.pattern), p_order, task.alpha))
            for stage, statistics, p_order in zip(
                stages, starmap(PatternStatistics, rows), p_orders, strict=True
            )
            if statistics.p_adjusted <= task.alpha
        ]

    findings, n_affinities = select_findings(candidates, test_stages, task.kinds)
    ranked = rank_findings(findings, task.top)
    patterns = [finding.stage.pattern for finding in ranked]
    statistics = {
        name: np.array([getattr(finding.statistics, name) for finding in ranked], dtype)
        for name, dtype in _STATISTIC_DTYPES.items()
    }
    statistics["p_order"] = np.array([finding.p_order for finding in ranked], float)
    statistics[KIND_KEY] = np.array([FINDING_KINDS.index(finding.kind) for finding in ranked], np.int64)
    metadata = {
        "repeats": task.repeats,
        "periods": len(table.null_model.period_starts) + 1,
        ORDER_TESTS_KEY: n_order_tests,
        AFFINITIES_KEY: n_affinities,
    }
    return task.build_model(patterns, bounds.max_skip, statistics, metadata)
