"""Test statistics and p-values. Every test is one-sided, against "more successes than expected".

A `*_test` function returns the natural logarithm of its p-value, and a `*_log_likelihood_ratio` function
returns a statistic that approximates minus that logarithm. A 2x2 table is given by its top-left cell and
its margins: `successes` among `sample_size` units drawn from `population_size`, of which `total_successes`
are successes. For a class rule, the sample is the groups that contain the pattern, and a success is a
group of the class.
"""

from math import exp, expm1, lgamma, log, log1p

import numpy as np
lazy from scipy.special import log_ndtr, xlog1py

from seqframe._jit import as_kernel_array, jit_inline, jit_internal, jit_kernel, parallel_map, split_range
from seqframe._stats.stratification import Strata

Z_95 = 1.959963984540054  # the 97.5% quantile of the standard normal distribution


def binomial_log_likelihood_ratio(successes: float, trials: float, log_probability: float) -> float:
    """Return the log-likelihood ratio of `successes` in `trials` against a null of `exp(log_probability)`.

    It is 0 if `successes` does not exceed its expectation. By Hoeffding's inequality, independent trials
    with that mean probability reach a ratio of `x` with a probability of at most `exp(-x)`, even if their
    individual probabilities differ.
    """
    if successes <= trials * exp(log_probability):
        return 0.0
    failures = trials - successes
    ratio = successes * (log(successes / trials) - log_probability)
    return ratio + failures * log(failures / trials / -expm1(log_probability)) if failures > 0 else ratio


def tabulate_x_log_x(max_count: int) -> np.ndarray:
    """Return `x * log(x)` for each integer `x` from 0 to `max_count`."""
    counts = np.arange(max_count + 1.0)
    return counts * np.log(counts.clip(1))


def g_test_log_likelihood_ratio(
    successes: np.ndarray,
    sample_size: np.ndarray,
    total_successes: np.ndarray,
    population_size: np.ndarray | int,
    x_log_x: np.ndarray,
) -> np.ndarray:
    """Return half the G statistic of each 2x2 table, or 0 where `successes` is at most its expectation.

    `x_log_x` is the result of `tabulate_x_log_x` for at least `population_size`.
    """
    cells = (
        x_log_x[successes]
        + x_log_x[sample_size - successes]
        + x_log_x[total_successes - successes]
        + x_log_x[population_size - sample_size - total_successes + successes]
    )
    margins = (
        x_log_x[sample_size]
        + x_log_x[population_size - sample_size]
        + x_log_x[total_successes]
        + x_log_x[population_size - total_successes]
    )
    return (cells - margins + x_log_x[population_size]) * (
        successes * population_size > sample_size * total_successes
    )


def fisher_exact_test(
    successes: np.ndarray,
    sample_size: np.ndarray,
    total_successes: np.ndarray | int,
    population_size: np.ndarray | int,
) -> np.ndarray:
    """Return, for each 2x2 table, the log probability of at least `successes` given the table's margins."""
    tables = np.array(np.broadcast_arrays(successes, sample_size, total_successes, population_size), np.int64)
    log_p = np.empty(len(successes))
    parallel_map(
        lambda chunk: _fill_fisher_log_p(tables, log_p, *chunk), split_range(len(log_p), 10_000, 100_000)
    )
    return log_p


@jit_kernel
def _fill_fisher_log_p(tables: np.ndarray, log_p: np.ndarray, start: int, stop: int) -> None:
    """Fill `log_p[start:stop]`. The rows of `tables` are the four arguments of `fisher_exact_test`."""
    for index in range(start, stop):
        successes = tables[0, index]
        sample_size = tables[1, index]
        total_successes = tables[2, index]
        total_failures = tables[3, index] - total_successes
        if successes <= max(0, sample_size - total_failures):
            log_p[index] = 0.0
        elif successes * tables[3, index] >= sample_size * total_successes:
            log_p[index] = min(
                0.0, _sum_hypergeometric_tail(successes, sample_size, total_successes, total_failures)
            )
        else:  # below the mean the complement, which is the upper tail of the failures, has fewer terms
            log_p[index] = log1p(
                -exp(
                    _sum_hypergeometric_tail(
                        sample_size - successes + 1, sample_size, total_failures, total_successes
                    )
                )
            )


@jit_internal
def _sum_hypergeometric_tail(
    successes: int, sample_size: int, total_successes: int, total_failures: int
) -> float:
    """Return the log probability of at least `successes`, which must be at or above the mean."""
    if successes > min(sample_size, total_successes):
        return -np.inf
    log_first_term = (
        _log_binomial_coefficient(total_successes, successes)
        + _log_binomial_coefficient(total_failures, sample_size - successes)
        - _log_binomial_coefficient(total_successes + total_failures, sample_size)
    )
    term = 1.0  # relative to the first term
    total = 0.0
    while term > total * 1e-17:
        total += term
        term *= (
            (total_successes - successes)
            * (sample_size - successes)
            / ((successes + 1) * (total_failures - sample_size + successes + 1))
        )
        successes += 1
    return log_first_term + log(total)


@jit_internal
def _log_binomial_coefficient(n: int, k: int) -> float:
    """Return the natural logarithm of `n` choose `k`."""
    return lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0)


def cochran_mantel_haenszel_test(
    strata: Strata, offsets: np.ndarray, groups: np.ndarray, samples: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return the log p-value of each of `samples`, under random permutation of classes within `strata`.

    Sample `s` is `groups[offsets[s] : offsets[s + 1]]`, and a success in `samples[k]` is a group of class
    `labels[k]`.
    """
    moments = np.zeros((len(samples), 3))
    sampled, touched = np.zeros((2, len(strata.sizes) + 1), np.int64)
    _accumulate_stratified_moments(
        strata,
        offsets,
        groups,
        as_kernel_array(samples, np.int64),
        as_kernel_array(labels, np.int64),
        sampled,
        touched,
        moments,
    )
    return compute_poisson_tail(*moments.T)


def compute_poisson_tail(excess: np.ndarray, variance: np.ndarray, third_moment: np.ndarray) -> np.ndarray:
    """Return the log probability that a count exceeds its mean by at least `excess`.

    The tail is that of a scaled Poisson distribution with the same first three moments, because the usual
    normal approximation understates the p-value of a rare class.
    """
    excess = excess - 0.5  # continuity correction
    variance = variance.clip(1e-9)
    scale = (third_moment / variance).clip(1e-3)
    relative_excess = excess.clip(0) * scale / variance
    deviance = 2 * variance / scale**2 * (xlog1py(1 + relative_excess, relative_excess) - relative_excess)
    return np.where(excess > 0, log_ndtr(-np.sqrt(deviance.clip(0))), 0.0)


@jit_inline
def compute_hypergeometric_moments(
    sample_size: int, total_successes: int, population_size: int
) -> tuple[float, float, float]:
    """Return the mean, the variance and the third central moment of the number of successes in a sample."""
    size = float(population_size)
    success_rate = total_successes / size
    sampling_rate = sample_size / size
    mean = total_successes * sampling_rate
    variance = mean * (1 - success_rate) * (1 - sampling_rate) * size / max(size - 1, 1.0)
    return (
        mean,
        variance,
        variance * (1 - 2 * success_rate) * (1 - 2 * sampling_rate) * size / max(size - 2, 1.0),
    )


@jit_kernel
def _accumulate_stratified_moments(
    strata: Strata,
    offsets: np.ndarray,
    groups: np.ndarray,
    samples: np.ndarray,
    labels: np.ndarray,
    sampled: np.ndarray,
    touched: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Write each sample's excess of successes, its null variance and its third moment to `moments`.

    Each is a sum of hypergeometric moments over `strata`; negative third moments count as 0. `sampled`
    (all zeros) and `touched` are scratch arrays, longer than the number of strata.
    """
    for row in range(len(samples)):
        n_touched = successes = 0
        for index in range(offsets[samples[row]], offsets[samples[row] + 1]):
            group = groups[index]
            touched[n_touched] = stratum = strata.group_strata[group]
            n_touched += sampled[stratum] == 0
            sampled[stratum] += 1
            successes += strata.group_labels[group] == labels[row]
        moments[row, 0] = successes
        for index in range(n_touched):
            stratum = touched[index]
            mean, variance, third_moment = compute_hypergeometric_moments(
                sampled[stratum], strata.class_counts[stratum, labels[row]], strata.sizes[stratum]
            )
            moments[row, 0] -= mean
            moments[row, 1] += variance
            moments[row, 2] += max(third_moment, 0.0)
            sampled[stratum] = 0


def compute_odds_ratios(
    successes: np.ndarray,
    sample_size: np.ndarray,
    total_successes: np.ndarray,
    population_size: int,
    design_effects: np.ndarray | float,
) -> dict[str, np.ndarray]:
    """Return the columns `odds_ratio`, `odds_low` and `odds_high` (Woolf's 95% interval) of 2x2 tables.

    A table with an empty cell has 0.5 added to each cell (the Haldane-Anscombe correction). If the whole
    population is sampled or successful, the ratio is 1 and the interval is unbounded. `design_effects`
    multiplies the variance.
    """
    cells = np.array(
        [
            successes,
            sample_size - successes,
            total_successes - successes,
            population_size - sample_size - total_successes + successes,
        ],
        float,
    )
    cells += (cells == 0).any(axis=0) / 2
    is_degenerate = (sample_size == population_size) | (total_successes == population_size)
    ratio = np.where(is_degenerate, 1, cells[0] * cells[3] / (cells[1] * cells[2]))
    factor = np.where(is_degenerate, np.inf, np.exp(Z_95 * np.sqrt((1 / cells).sum(axis=0) * design_effects)))
    return {"odds_ratio": ratio, "odds_low": ratio / factor, "odds_high": ratio * factor}
