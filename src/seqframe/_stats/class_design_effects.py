"""The factor by which a class test overstates its evidence when it treats a user's sessions as independent.

A test statistic is a sum of scores, one per session. The design effect is the sum of the squares of their
totals by user, over the sum of their own squares. It is about 1 if a user's sessions are unrelated, and is
their number if they are all alike. Dividing a log p-value by it makes such a user a single trial.
"""

import numpy as np

from seqframe._jit import jit_kernel


def compute_design_effects(
    users: np.ndarray,
    residuals: np.ndarray,
    offsets: np.ndarray,
    groups: np.ndarray,
    exposed_residuals: np.ndarray,
    exposed_shares: np.ndarray,
) -> np.ndarray:
    """Return the design effect of each pattern, which is at least 1.

    `users` and `residuals` (observed minus expected) are by session, and a user's sessions are consecutive.
    Pattern `k` is in the sessions `groups[offsets[k] : offsets[k + 1]]`, and `exposed_residuals` has the part
    of each one's residual that accrues while it contains the pattern. The score of a session is that part, if
    any, minus `exposed_shares[k]` times its whole residual.
    """

    def sum_squared_scores(clusters: np.ndarray) -> np.ndarray:
        """Return, for each pattern, the sum of the squares of the total scores of `clusters`."""
        totals = np.bincount(clusters, residuals)
        products = np.zeros((len(offsets) - 1, 2))
        _sum_cluster_products(clusters, totals, offsets, groups, exposed_residuals, products)
        return products[:, 0] - 2 * exposed_shares * products[:, 1] + exposed_shares**2 * (totals @ totals)

    independent = sum_squared_scores(np.arange(len(users), dtype=np.int32))
    return np.maximum(sum_squared_scores(users) / independent.clip(1e-6), 1.0)


def compute_class_design_effects(
    users: np.ndarray, is_in_class: np.ndarray, offsets: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Return each pattern's design effect for one class. `is_in_class` is a mask of its sessions."""
    residuals = is_in_class - is_in_class.mean()
    return compute_design_effects(
        users, residuals, offsets, groups, residuals[groups], np.diff(offsets) / len(users)
    )


@jit_kernel
def _sum_cluster_products(
    clusters: np.ndarray,
    totals: np.ndarray,
    offsets: np.ndarray,
    groups: np.ndarray,
    values: np.ndarray,
    products: np.ndarray,
) -> None:
    """Add to each pattern's row of `products` the sums over clusters of `x * x` and of `x * totals[cluster]`.

    `x` is the sum of the pattern's `values`, which are parallel to `groups`, in one cluster.
    """
    for row in range(len(products)):
        cluster_sum = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            cluster = clusters[groups[entry]]
            cluster_sum += values[entry]
            if entry + 1 == offsets[row + 1] or clusters[groups[entry + 1]] != cluster:
                products[row, 0] += cluster_sum * cluster_sum
                products[row, 1] += cluster_sum * totals[cluster]
                cluster_sum = 0.0
