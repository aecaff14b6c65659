"""Each test statistic against SciPy or an exact computation."""

import numpy as np
import pytest
from scipy import stats

from seqframe._stats.hypothesis_tests import (
    binomial_log_likelihood_ratio,
    cochran_mantel_haenszel_test,
    fisher_exact_test,
    g_test_log_likelihood_ratio,
    tabulate_x_log_x,
)
from seqframe._stats.stratification import Stratification


def compute_margins(tables):
    """Return the top-left cell, first row sum, first column sum and total of each 2x2 table."""
    return tables[:, 0, 0], tables[:, 0].sum(axis=1), tables[:, :, 0].sum(axis=1), tables.sum(axis=(1, 2))


def test_fisher_exact_test_matches_scipy():
    tables = np.random.default_rng(0).integers(30, size=(100, 2, 2))
    expected = [stats.fisher_exact(table, alternative="greater").pvalue for table in tables]
    np.testing.assert_allclose(np.exp(fisher_exact_test(*compute_margins(tables))), expected)


def test_g_test_matches_scipy_for_positive_association_and_is_zero_otherwise():
    tables = np.random.default_rng(0).integers(1, 30, size=(100, 2, 2))
    expected = [
        stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic / 2
        if np.linalg.det(table) > 0
        else 0
        for table in tables
    ]
    ratios = g_test_log_likelihood_ratio(*compute_margins(tables), tabulate_x_log_x(120))
    np.testing.assert_allclose(ratios, expected, atol=1e-9)


@pytest.mark.parametrize("probability", [0.01, 0.3, 0.9])
def test_binomial_log_likelihood_ratio_matches_scipy_and_bounds_the_tail(probability):
    for successes in range(51):
        ratio = binomial_log_likelihood_ratio(successes, 50, np.log(probability))
        alternative, null = stats.binom.logpmf(successes, 50, [max(successes / 50, probability), probability])
        assert ratio == pytest.approx(alternative - null, abs=1e-9)
        assert stats.binom.logsf(successes - 1, 50, probability) <= -ratio + 1e-9


@pytest.mark.parametrize(
    ("class_rate", "support"), [(0.5, 0.5), (0.03, 0.04), (0.03, 0.9), (0.3, 0.1), (0.95, 0.1)]
)
def test_cochran_mantel_haenszel_test_is_close_to_exact_and_conservative(class_rate, support):
    rng = np.random.default_rng(0)
    sizes = rng.integers(300, size=1000)
    labels = (rng.random(1000) < class_rate).astype(int)
    strata = Stratification.from_sizes(sizes).split_cells(np.arange(0, 1000, 3)).build_strata(labels, 2)
    for effect in np.linspace(0.2, 2, 10):
        log_odds = np.log(support / (1 - support)) + effect * (labels - class_rate)
        groups = np.flatnonzero(rng.logistic(size=1000) < log_odds)
        pmf = np.ones(1)
        for stratum in range(strata.group_strata.max() + 1):
            is_member = strata.group_strata == stratum
            n_sampled = is_member[groups].sum()
            distribution = stats.hypergeom(is_member.sum(), labels[is_member].sum(), n_sampled)
            pmf = np.convolve(pmf, distribution.pmf(range(n_sampled + 1)))
        exact = np.log(pmf[labels[groups].sum() :].sum())
        (log_p,) = cochran_mantel_haenszel_test(
            strata, np.array([0, len(groups)]), groups.astype(np.int32), np.array([0]), np.array([1])
        )
        assert exact - 0.3 <= log_p <= 0.6 * exact + 1
