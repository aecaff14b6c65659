"""A model's threshold as a fraction of its groups, or of their weight."""

from fractions import Fraction
from math import nextafter
from typing import Any

from seqframe._results.model_records import ModelContext


def get_min_support(context: ModelContext) -> float | dict[Any, float] | None:
    """Return the `min_support` that reproduces the threshold of a model, by class if it has classes.

    It is None without a threshold, and if weighted supports were subject to `min_count` instead.
    """
    if context.weighting:
        supports = context.weighting.min_supports
    elif isinstance(context.options.min_support, float):
        supports = [context.options.min_support] * len(context.min_counts)
    elif context.min_count is None or not context.n_units:
        return None
    else:
        supports = list(
            map(divide_rounding_down, context.min_counts.tolist(), context.unit_counts, strict=True)
        )
    return None if supports is None else context.codebook.map_classes(supports)


def divide_rounding_down(numerator: int, denominator: int) -> float:
    """Return the quotient, at most 1, as the nearest float whose decimal form does not exceed it."""
    quotient = min(Fraction(numerator, max(denominator, 1)), Fraction(1))
    nearest = float(quotient)
    return nextafter(nearest, 0) if Fraction(repr(nearest)) > quotient else nearest
