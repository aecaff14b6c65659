"""The expected counts and p-values of the null model, against simulations and a worked example."""

import numpy as np
import pandas as pd
import pytest

from seqframe._core.pattern_tuples import list_items, remove_first_item, remove_last_item
from tests import naive
from tests.support.planted_tables import generate_planted_table
from tests.support.tables import COLUMNS


def simulate_mean_count(frame, sequence, arguments, rng, n_rounds):
    """Return the larger mean count of `sequence` when its first or last item is permuted within months."""
    means = []
    for remove_item in (remove_first_item, remove_last_item):
        base = remove_item(naive.parse_pattern(sequence))[0]
        free_rows = frame[~frame["item"].isin([int(item) for item in list_items(base)])]
        month = free_rows["time"].dt.month.to_numpy()
        row_ids = free_rows.index[month.argsort(kind="stable")]
        counts = []
        for _ in range(n_rounds):
            permuted = frame["item"].to_numpy().copy()
            permuted[row_ids] = free_rows["item"].to_numpy()[np.lexsort((rng.random(len(month)), month))]
            counts.append(
                frame.assign(item=permuted).seq.evaluate(sequence, **arguments).sequences["count"][0]
            )
        means.append(np.mean(counts))
    return max(means)


@pytest.mark.parametrize(
    ("width", "bounds"),
    [(1, {"max_skip": 0}), (1, {}), (3, {"max_gap": "30D"}), (3, {"window": "60D", "min_gap": "5D"})],
)
def test_expected_count_matches_a_permutation_simulation(width, bounds):
    frame, planted = generate_planted_table(
        1, n_groups=500, n_items=40, width=width, seasonal=True, n_patterns=2, max_skip=0, support=0.3
    )
    frame = frame.drop_duplicates(ignore_index=True)
    sequences = [*planted, "{9} -> {5}", "{4} -> {6} -> {7}", *["{5, 8}", "{3} -> {4, 6}"] * (width > 1)]
    result = frame.seq.evaluate(sequences, **COLUMNS, **bounds).assess(frame)
    rng = np.random.default_rng(0)
    n_rounds = 12
    for sequence, expected in zip(result["sequence"], result["expected"], strict=True):
        mean = simulate_mean_count(frame, sequence, COLUMNS | bounds, rng, n_rounds)
        assert expected == pytest.approx(mean, abs=0.12 * mean + 3 * np.sqrt(max(mean, 1) / n_rounds)), (
            sequence
        )


@pytest.mark.parametrize(("width", "items"), [(1, 4), (1, 100), (5, 30), (5, 300)])
@pytest.mark.parametrize("bounds", [{}, {"max_gap": "10D"}, {"max_skip": 0}])
def test_lift_is_near_one_in_noise(width, items, bounds):
    frame, _ = generate_planted_table(
        2, n_groups=800, n_items=items, width=width, seasonal=True, n_patterns=0
    )
    result = frame.seq.mine(**COLUMNS, **bounds, top=150, min_items=2, max_items=4).assess(frame)
    assert 0.93 < result["lift"].median() < 1.07
    assert result["p_adjusted"].min() > 0.05


def test_statistics_match_a_worked_example():
    # Each a is followed by an event without a. Of the 90 such events, 30 contain b. Likewise in reverse.
    frame = pd.DataFrame({"group": np.repeat(range(30), 4), "item": list("abcd") * 30})
    model = frame.seq.evaluate(["{a} -> {b}", "{b} -> {a}", "{a}"], "group", item="item", max_skip=0)
    result = model.assess(frame).set_index("sequence")
    assert list(result) == ["count", "expected", "lift", "p_adjusted", "reverse_count", "p_order"]
    assert result.loc["{a} -> {b}", ["count", "expected", "lift", "reverse_count"]].tolist() == pytest.approx(
        [30, 10, 3, 0]
    )
    probability = 1 - (2 / 3) ** 1.05
    assert result.loc["{a} -> {b}", "p_adjusted"] == pytest.approx(probability**30 * 6 * 2 * 4 * 4)
    assert result.loc["{b} -> {a}", ["count", "lift", "p_adjusted", "reverse_count"]].tolist() == [
        0,
        0,
        1,
        30,
    ]
    assert result.loc["{a}", ["expected", "p_adjusted"]].tolist() == pytest.approx([30 * (1 - 0.75**4), 1])


def test_each_item_column_is_modelled_separately():
    frame, _ = generate_planted_table(4, n_items=12, n_patterns=0)
    frame["device"] = np.random.default_rng(0).choice(["phone", "desktop", "tablet"], len(frame))
    model = frame.seq.mine("group", "time", ["item", "device"], top=60, min_items=2, max_skip=0)
    result = model.assess(frame)
    assert result["sequence"].str.contains(",").any()
    assert result["lift"].between(0.85, 1.15).all()


@pytest.mark.parametrize("width", [1, 3])
def test_super_items_do_not_count_toward_event_width(width):
    frame, planted = generate_planted_table(6, n_groups=600, n_items=40, width=width, n_patterns=2)
    reference = frame.seq.evaluate(planted, **COLUMNS, max_skip=2).assess(frame)
    super_items = {"few": [0, 3], "even": list(range(0, 40, 2))}
    result = frame.seq.evaluate(
        [*planted, "{1} -> {few}", "{even} -> {5}"], **COLUMNS, max_skip=2, super_items=super_items
    )
    result = result.assess(frame).set_index("sequence")
    assert result["expected"][reference["sequence"]].tolist() == pytest.approx(
        reference["expected"].tolist(), rel=1e-3
    )
    assert result["lift"].drop(planted).between(0.85, 1.15).all()
