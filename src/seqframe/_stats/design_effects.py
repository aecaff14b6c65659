"""The comparison of two tables of sessions, of which one user's may be alike.

A design effect is the variance of a pattern's support with users as the unit of sampling, divided by its
variance with independent sessions. Counts divided by it are effective counts (the Rao-Scott correction).
"""

from operator import add
from typing import NamedTuple

import numpy as np
lazy from scipy.special import ndtri_exp, stdtr

from seqframe._core import PartitionedDatabase, PrefixTree, SequenceDatabase, TimeBounds
from seqframe._matching import count_partition_support, find_supporting_groups
from seqframe._stats.hypothesis_tests import fisher_exact_test

_BATCH_MATCHES = 2**22  # the supporting sessions that are listed at once


class SessionCounts(NamedTuple):
    """The sessions of one table that contain each of some patterns."""

    counts: np.ndarray
    n_sessions: int
    design_effects: np.ndarray
    cluster_size: float  # the mean, over the sessions, of their user's number of sessions


def measure_design_effects(
    database: PartitionedDatabase, tree: PrefixTree, nodes: np.ndarray, bounds: TimeBounds
) -> SessionCounts:
    """Return the counts and design effects of `nodes` in `database`, whose partitions must have `users`."""
    moments = database.map_reduce(_sum_user_moments, add, tree, nodes, bounds)
    n_sessions, squared_sizes, _ = moments[:, 0]
    counts, squared_counts, cross_products = moments[:, 1:]
    support = counts / n_sessions
    variance = squared_counts - 2 * support * cross_products + support**2 * squared_sizes
    design_effects = (variance / (counts * (1 - support)).clip(0.5)).clip(1)
    return SessionCounts(
        counts.astype(np.int64), int(n_sessions), design_effects, float(squared_sizes / n_sessions)
    )


def _sum_user_moments(
    database: SequenceDatabase, tree: PrefixTree, nodes: np.ndarray, bounds: TimeBounds
) -> np.ndarray:
    """Return three rows of sums over users: of their count, its square, and its product with their sessions.

    Column 0 counts all sessions, and column `k + 1` those that contain `nodes[k]`.
    """
    moments = np.zeros((3, len(nodes) + 1))
    if not database.n_groups:
        return moments
    assert database.users is not None
    sizes = np.bincount(database.users).astype(float)
    moments[:, 0] = sizes.sum(), sizes @ sizes, sizes @ sizes
    counts = count_partition_support(database, tree, bounds, nodes=nodes)[nodes].sum(axis=1)
    boundaries = np.flatnonzero(np.diff(np.cumsum(counts) // _BATCH_MATCHES)) + 1
    for rows in np.split(np.arange(len(nodes)), boundaries):
        offsets, sessions = find_supporting_groups(database, tree, nodes[rows], bounds, lambda _: None)
        # A user's sessions are consecutive, so each run of equal keys is one user's count of one pattern.
        keys = np.repeat(rows + 1, np.diff(offsets)) * len(sizes) + database.users[sessions]
        run_starts = np.flatnonzero(np.diff(keys, prepend=-1))
        user_counts = np.diff(run_starts, append=len(keys))
        columns, users = np.divmod(keys[run_starts], len(sizes))
        for sums, factors in zip(moments, (1, user_counts, sizes[users]), strict=True):
            sums += np.bincount(columns, user_counts * factors, len(sums))
    return moments


def clustered_fisher_test(higher: SessionCounts, lower: SessionCounts) -> np.ndarray:
    """Return the log p-value of each pattern against "its support in `higher` is at most that in `lower`".

    It is Fisher's exact test on effective counts, rounded toward the null hypothesis. The design effects are
    estimates, so the result is referred to a t distribution with the effective number of users.
    """
    n_users = higher.n_sessions / higher.cluster_size + lower.n_sessions / lower.cluster_size
    if n_users <= 2:
        return np.zeros(len(higher.counts))
    higher_size = _compute_effective_sizes(higher, lower)
    lower_size = _compute_effective_sizes(lower, higher)
    higher_counts = higher.counts * higher_size // higher.n_sessions
    lower_counts = -(-lower.counts * lower_size // lower.n_sessions)
    log_p = fisher_exact_test(
        higher_counts, higher_counts + lower_counts, higher_size, higher_size + lower_size
    )
    with np.errstate(divide="ignore"):
        return np.maximum(log_p, np.log(stdtr(n_users - 2, ndtri_exp(log_p))))


def _compute_effective_sizes(table: SessionCounts, other: SessionCounts) -> np.ndarray:
    """Return, for each pattern, the number of independent sessions that is as informative as `table`.

    Under the null hypothesis a user's sessions are as correlated in `table` as in `other`, which may show
    it more clearly. If neither table varies, they are taken to be fully correlated.
    """
    correlation = ((other.design_effects - 1) / max(other.cluster_size - 1, 1e-9)).clip(0, 1)
    correlation[(table.counts % table.n_sessions == 0) & (other.counts % other.n_sessions == 0)] = 1
    design_effects = np.maximum(table.design_effects, 1 + (table.cluster_size - 1) * correlation)
    return np.rint(table.n_sessions / design_effects).clip(1).astype(np.int64)
