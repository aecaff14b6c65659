"""Fixed-point forms of values and weights. Their sums are exact, whatever the threads and partitions."""

from math import floor, log10
from typing import NamedTuple

import numpy as np

from seqframe._core.database import SequenceDatabase
from seqframe._core.partitioned_database import PartitionedDatabase

_MAX_SCALED_SUM = 2**60  # leaves headroom in an int64
_MAX_SCALED_NUMBER = 2**50  # below this, rounding a scaled float recovers its decimal digits
_MAX_SEARCH_UNITS = 2**30  # the search counts in 32 bits, and rounding up adds a unit per group


class WeightScale(NamedTuple):
    """Converts group weights to int64 for exact sums, and to coarser int32 units for the search."""

    scale: float  # a power of ten: the fixed-point value of a weight of 1
    unit: int = 1  # a power of ten: the fixed-point value of one search unit
    min_units: int = 0  # per group

    def to_fixed_point(self, database: SequenceDatabase) -> np.ndarray:
        """Return the int64 weight of each group of `database`."""
        assert database.weights is not None
        return np.rint(database.weights * self.scale).astype(np.int64)

    def to_units(self, database: SequenceDatabase) -> np.ndarray:
        """Return the int32 search units of each group of `database`: its weight, rounded up."""
        return np.maximum(-(-self.to_fixed_point(database) // self.unit), self.min_units).astype(np.int32)


def choose_decimal_scale(partitions: PartitionedDatabase, field: str) -> float:
    """Return the largest power of ten by which the array `field` can be scaled to int64 and summed.

    Decimal numbers, such as prices, are then summed exactly.
    """
    magnitudes: np.ndarray = partitions.map_reduce(_measure_magnitudes, np.append, field).reshape(-1, 2)
    total = magnitudes[:, 0].sum()
    if not total:
        return 1.0
    return 10.0 ** floor(
        log10(min(_MAX_SCALED_SUM / total, _MAX_SCALED_NUMBER / magnitudes[:, 1].max(), 1e300))
    )


def choose_weight_scale(partitions: PartitionedDatabase, needs_every_group: bool) -> WeightScale:
    """Return a scale whose unit divides every weight, or else the finest unit that the search can count.

    With `needs_every_group`, a group of weight 0 gets one unit, so that equal sums mean equal sets of groups.
    """
    scale = WeightScale(choose_decimal_scale(partitions, "weights"))
    summaries: np.ndarray = partitions.map_reduce(_summarize_weights, np.append, scale).reshape(-1, 3)
    totals, divisors, zero_counts = summaries.T
    min_units = int(needs_every_group and zero_counts.any())
    exact_unit = 1 if min_units else int(np.gcd.reduce(divisors))
    unit = 1
    while unit * _MAX_SEARCH_UNITS < int(totals.sum()) or (
        exact_unit and exact_unit % (10 * unit) == 0 and unit < scale.scale
    ):
        unit *= 10
    return scale._replace(unit=unit, min_units=min_units)


def _measure_magnitudes(database: SequenceDatabase, field: str) -> np.ndarray:
    """Return the sum and the maximum of the absolute values in the array `field` of `database`."""
    magnitudes = np.abs(getattr(database, field))
    return np.array([magnitudes.sum(), magnitudes.max(initial=0)])


def _summarize_weights(database: SequenceDatabase, scale: WeightScale) -> np.ndarray:
    """Return the sum and the greatest common divisor of the fixed-point weights, and how many are 0."""
    weights = scale.to_fixed_point(database)
    return np.array([weights.sum(), np.gcd.reduce(weights), np.count_nonzero(weights == 0)])
