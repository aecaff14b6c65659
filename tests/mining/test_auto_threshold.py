"""The automatic choice of `min_count` and `max_items`."""

import random
from math import comb

import numpy as np
import pandas as pd
import pytest

from seqframe import DataWarning, TooManySequencesError
from tests import naive
from tests.support import tables
from tests.support.assertions import assert_sequences
from tests.support.tables import mine_table, repeat_group


@pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")
@pytest.mark.parametrize("seed", range(60))
def test_the_lowest_min_count_and_then_the_largest_max_items_are_chosen(seed, monkeypatch):
    rng = random.Random(seed)
    frame = tables.draw_small_table(rng)
    if seed % 2:  # copy some rows of one group into all groups
        first_group = frame[frame["group"] == frame["group"].iloc[0]].head(7)
        frame = pd.concat([frame, *(first_group.assign(group=group) for group in frame["group"].unique())])
    max_patterns = rng.choice([3, 12, 40])
    arguments = rng.choice([{}, {"min_length": 3}, {"max_skip": 1}])
    arguments = arguments | {"max_items": 5}
    monkeypatch.setattr("seqframe._mining.automatic_selection.AUTO_MAX_PATTERNS", max_patterns)
    count = naive.Model(frame, max_patterns, **arguments).min_count
    for max_items in range(5, arguments.get("min_length", 1) - 1, -1):
        expected = naive.Model(frame, **arguments | {"min_count": count, "max_items": max_items})
        if sum(len(naive.list_items(pattern)) > 1 for pattern in expected.output_patterns) <= max_patterns:
            break
    model = mine_table(frame, **arguments)
    assert model.min_count == count
    assert_sequences(model, expected)


@pytest.mark.parametrize("label", [None, "group"])
@pytest.mark.parametrize("time", [0, None], ids=["basket", "chain"])
def test_identical_groups_get_a_max_items_that_the_summary_states(time, label):
    frame = repeat_group(6, np.arange(35), time).assign(kind=lambda rows: rows["group"] % 2)
    model = mine_table(frame, label=label and "kind")
    assert len(model.sequences) == sum(comb(35, k) for k in (1, 2, 3))
    assert "max_items=3, chosen automatically" in repr(model)
    explicit = mine_table(frame, label=label and "kind", min_count=model.min_count, max_items=3)
    pd.testing.assert_frame_equal(explicit.sequences, model.sequences)


def test_closed_sequences_need_no_max_items_if_they_are_few():
    assert mine_table(repeat_group(3, np.arange(35)), only="closed").sequences["length"].tolist() == [35]


def test_a_min_count_that_would_exceed_max_sequences_is_not_chosen():
    """Two groups share exponentially many patterns, all smaller than `min_items`."""
    frame = pd.concat([repeat_group(2, np.arange(10, 40), 0), repeat_group(3, [1], 1)])
    with pytest.warns(DataWarning, match="min_count is 3, which leaves 0 sequences.*max_sequences=1,000"):
        model = mine_table(frame, min_items=20, max_sequences=1000)
    assert (model.min_count, len(model.sequences)) == (3, 0)


@pytest.mark.parametrize("label", [None, "kind"])
@pytest.mark.parametrize(
    "constraint", [{"min_items": 8}, {"min_length": 8}, {"contains_all": list(range(20))}]
)
def test_a_minimum_size_that_exceeds_max_sequences_at_every_count_gives_no_rows_and_a_warning(
    constraint, label
):
    frame = repeat_group(6, np.arange(35)).assign(kind=lambda rows: rows["group"] % 2)
    arguments = {"label": label, "max_sequences": 10, **constraint}
    with pytest.warns(DataWarning, match="leaves 0 sequences.*max_sequences=10"):
        model = mine_table(frame, **arguments)
    assert model.min_count == ({0: 4, 1: 4} if label else 7)
    assert (len(model.sequences), len(model.rules)) == (0, 0)
    assert mine_table(frame, min_count=model.min_count, **arguments).sequences.empty


@pytest.mark.parametrize("max_sequences", [150, 1_000, 4_000])
def test_a_capped_min_count_is_the_lowest_within_max_sequences(max_sequences):
    rng = np.random.default_rng(max_sequences)
    frame = pd.DataFrame(
        {"group": np.arange(3000) // 30, "time": np.arange(3000), "item": rng.integers(0, 9, 3000)}
    )
    arguments = {"min_items": 6, "max_sequences": max_sequences}
    with pytest.warns(DataWarning, match="At any lower one"):
        model = mine_table(frame, **arguments)
    pd.testing.assert_frame_equal(
        mine_table(frame, min_count=model.min_count, **arguments).sequences, model.sequences
    )
    with pytest.raises(TooManySequencesError):
        mine_table(frame, min_count=model.min_count - 1, **arguments)


def test_min_length_skips_the_subsets_of_baskets_without_long_extensions():
    baskets = repeat_group(6, np.arange(10, 50), 0).assign(group=lambda rows: rows["group"] + 9)
    model = mine_table(
        pd.concat([repeat_group(3, [1, 2, 3, 4, 5], [1, 2, 2, 3, 4]), baskets]),
        min_length=4,
        max_sequences=1000,
    )
    assert (model.min_count, len(model.sequences)) == (2, 3)


def test_a_single_group_gets_valid_advice_for_streams():
    frame = repeat_group(1, np.arange(35) % 31, np.arange(35) + np.arange(35) // 31 * 100)
    with pytest.warns(DataWarning, match="per='event'.*session"):
        assert mine_table(frame).sequences["n_items"].max() == 3
    with pytest.raises(TooManySequencesError, match=r"per='event'.*session"):
        mine_table(frame, min_count=1)
    assert mine_table(frame, session=50).sequences["count"].max() == 2
