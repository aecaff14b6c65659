"""The log-rank test against statsmodels and a slow reference, and the exposures that it takes."""

import random

import numpy as np
import pytest
from scipy.stats import hypergeom

from seqframe._core.pattern_tuples import tree_to_patterns
from seqframe._stats.class_design_effects import compute_class_design_effects
from seqframe._stats.exposures import find_exposures
from seqframe._stats.log_rank import Episodes, RankedExposures, RiskSets
from seqframe.model import get_model_state
from tests import naive
from tests.support.labelled_tables import generate_noise
from tests.support.tables import COLUMNS

NEVER = 99


def draw_study(seed, n_groups=60):
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 4, n_groups) * (
        seed % 3 == 0
    )  # statsmodels takes late entry only without strata
    stops = starts + rng.integers(1, 12, n_groups)
    strata = rng.integers(0, 1 + seed % 3, n_groups)
    return rng, Episodes(np.arange(n_groups), strata, starts, stops, rng.random(n_groups) < 0.6)


def build_exposures(*rank_arrays):
    groups = [np.flatnonzero(ranks < NEVER) for ranks in rank_arrays]
    ranks = np.concatenate([ranks[ranks < NEVER] for ranks in rank_arrays])
    offsets = np.cumsum([0, *map(len, groups)])
    return RankedExposures(offsets, np.concatenate(groups).astype(np.int32), ranks.astype(np.int32))


def sum_tables_naively(episodes, ranks, base_ranks, condition_ranks):
    """Return the observed and expected outcomes and their variance, from one table per stratum and time."""
    sums = np.zeros(3)
    for time in range(1, episodes.stops.max() + 1):
        is_at_risk = (episodes.starts < time) & (time <= episodes.stops) & (base_ranks < time)
        strata = 2 * episodes.strata + (condition_ranks < time)
        for stratum in np.unique(strata[is_at_risk]):
            members = is_at_risk & (strata == stratum)
            has_outcome = (episodes.has_outcome & (episodes.stops == time))[members]
            is_exposed = ranks[members] < time
            table = members.sum(), has_outcome.sum(), is_exposed.sum()
            with np.errstate(all="ignore"):
                variance = hypergeom.var(*table) if members.sum() > 1 else 0
            sums += (has_outcome & is_exposed).sum(), table[1] * table[2] / table[0], variance
    return sums


@pytest.mark.parametrize("seed", range(12))
def test_statistic_equals_that_of_statsmodels(seed):
    survival = pytest.importorskip("statsmodels.duration.survfunc")
    rng, episodes = draw_study(seed)
    is_exposed = rng.random(len(episodes.groups)) < 0.4
    exposures = build_exposures(np.where(is_exposed, 0, NEVER))
    sums = RiskSets(episodes, len(is_exposed)).sum_tables(exposures, np.array([0]))
    design = {"strata": episodes.strata} if episodes.strata.any() else {"entry": episodes.starts + 0.5}
    expected, _ = survival.survdiff(episodes.stops, episodes.has_outcome, is_exposed, **design)
    assert (sums.observed - sums.expected) ** 2 / sums.variance == pytest.approx([expected])


@pytest.mark.parametrize("seed", range(6))
def test_time_varying_exposures_match_the_reference(seed):
    rng, episodes = draw_study(seed)
    n_groups = len(episodes.groups)
    base_ranks, condition_ranks = np.where(
        rng.random((2, n_groups)) < 0.7, rng.integers(0, 6, (2, n_groups)), NEVER
    )
    ranks = np.where(rng.random(n_groups) < 0.6, base_ranks + rng.integers(0, 4, n_groups), NEVER)
    exposures = build_exposures(ranks, base_ranks)
    risk_sets = RiskSets(episodes, n_groups)
    split = risk_sets.split_strata(*build_exposures(condition_ranks)[1:])
    always, never = np.zeros(n_groups), np.full(n_groups, NEVER)
    for sums, arguments in [
        (risk_sets.sum_tables(exposures, np.array([0])), (always, never)),
        (risk_sets.sum_tables(exposures, np.array([0]), np.array([1])), (base_ranks, never)),
        (split.sum_tables(exposures, np.array([0])), (always, condition_ranks)),
    ]:
        np.testing.assert_allclose(np.ravel(sums[:3]), sum_tables_naively(episodes, ranks, *arguments))
    observed, expected, _ = sum_tables_naively(episodes, ranks, always, never)
    assert risk_sets.compute_residuals(*build_exposures(ranks)[1:]).sum() == pytest.approx(
        observed - expected
    )


@pytest.mark.parametrize("bounds", [{}, {"max_skip": 1}, {"window": 300}, {"min_gap": 200, "max_gap": 300}])
def test_exposure_begins_at_the_earliest_completion(bounds):
    frame = generate_noise(0, 25, n_items=4, width=2)
    model = get_model_state(frame.seq.mine(**COLUMNS, min_count=5, max_items=3, **bounds))
    nodes = np.array(random.Random(0).sample(model.pattern_rows.nodes.tolist(), 20))
    tree = model.pattern_rows.tree
    exposures = find_exposures(model.context.database, tree, nodes, model.context.bounds)
    histories = list(naive.build_groups(frame, {}).values())
    for row, codes in enumerate(tree_to_patterns(tree, nodes)):
        pattern = tuple(tuple(f"i{code:02}" for code in itemset) for itemset in codes)
        expected = {}
        for group, history in enumerate(histories):
            if ends := [
                events[-1] for events in naive.find_occurrences(history, pattern, naive.Bounds(**bounds))
            ]:
                expected[group] = min(ends)
        entries = slice(*exposures.offsets[row : row + 2])
        assert dict(zip(exposures.groups[entries], exposures.event_indices[entries], strict=True)) == expected
        np.testing.assert_array_equal(exposures.ages[entries], 100 * exposures.event_indices[entries])


@pytest.mark.parametrize("n_copies", [1, 7])
def test_design_effect_is_the_number_of_identical_sessions(n_copies):
    is_in_class, contains = (np.random.default_rng(0).random((2, 50)) < 0.4).repeat(n_copies, axis=1)
    users = np.arange(50, dtype=np.int32).repeat(n_copies)
    groups = np.flatnonzero(contains).astype(np.int32)
    design_effects = compute_class_design_effects(users, is_in_class, np.array([0, len(groups)]), groups)
    assert design_effects == pytest.approx([n_copies])
