"""Arithmetic on limbs, against Python's integers."""

import numpy as np
import pytest

from seqframe._matching.wide_integers import carry_limbs, limbs_to_float, multiply_limbs


def to_integers(limbs):
    return [sum(limb << 32 * index for index, limb in enumerate(column)) for column in limbs.T.tolist()]


@pytest.mark.parametrize("bits", [1, 20, 32, 62])
def test_products_equal_python_integers(bits):
    left, right = np.random.default_rng(bits).integers(0, 2**bits, (2, 3, 50))
    expected = [a * b for a, b in zip(to_integers(left), to_integers(right), strict=True)]
    product = carry_limbs(multiply_limbs(carry_limbs(left), carry_limbs(right)))
    assert to_integers(product) == expected
    assert limbs_to_float(product).tolist() == pytest.approx(expected, rel=1e-15)
