"""The fast paths of factorization, against pandas."""

import numpy as np
import pandas as pd
import pytest

from seqframe._encoding.factorization import combine_factorized, factorize_column


@pytest.mark.parametrize("n_values", [3, 200])
def test_combined_keys_are_the_sorted_group_numbers(n_values):
    rng = np.random.default_rng(n_values)
    frame = pd.DataFrame(rng.integers(0, n_values, (3_000, 3))).mask(rng.random((3_000, 3)) < 0.05)
    frame[1] = frame[1].astype("str")
    combined = combine_factorized([factorize_column(column) for _, column in frame.items()], len(frame))
    groups = frame.groupby([0, 1, 2])
    assert combined.keys.tolist() == groups.ngroup().fillna(-1).tolist()
    assert combined.rank_values().values.tolist() == groups.size().index.tolist()
