"""`value`, `min_value` and `rank_by`, against the sum over every occurrence by brute force."""

import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import seqframe
from tests import naive
from tests.support.stored_models import assert_frames_are_stored
from tests.support.tables import COLUMNS, draw_case, mine_table, parse_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")


def add_prices(frame, seed):
    """Return `frame` with a column of prices in cents, some of them negative."""
    rng = random.Random(seed)
    return frame.assign(price=[rng.randint(-300, 999) / 100 for _ in range(len(frame))])


class ValueReference:
    """The value of a pattern, by enumerating its occurrences."""

    def __init__(self, frame, arguments):
        self.groups = naive.build_groups(frame, arguments)
        self.bounds = naive.Bounds.from_arguments(arguments)
        self.values = Counter()
        parents = {
            name: members
            for name, members in arguments.get("super_items", {}).items()
            if not isinstance(members, str)
        }
        for row in frame.dropna(subset="item").itertuples():
            for item in row.item, *(name for name, members in parents.items() if row.item in members):
                self.values[row.group, row.time, item] += Fraction(str(row.price))

    def compute_value(self, pattern, split=None):
        """Return the value of `pattern`, or with `split` that of the itemsets from that index on."""
        return float(
            sum(
                max(
                    (
                        sum(
                            self.values[key, group.times[position], item]
                            for position, itemset in list(zip(occurrence, pattern, strict=True))[split:]
                            for item in itemset
                        )
                        for occurrence in naive.find_occurrences(group, pattern, self.bounds, split)
                    ),
                    default=0,
                )
                for key, group in self.groups.items()
            )
        )


@pytest.mark.parametrize(
    ("kind", "seed"), [*(("small", seed) for seed in range(80)), *(("long", seed) for seed in range(8))]
)
def test_values_equal_the_reference(kind, seed, monkeypatch):
    if seed % 2:  # so that the stacks overflow, and threads share the groups
        monkeypatch.setattr("seqframe._matching.matcher._INITIAL_STACK_CAPACITY", 64)
        monkeypatch.setattr("seqframe._matching.matcher._THREAD_WORK", 1)
    frame, arguments = draw_case(seed, kind)
    arguments.pop("tiebreak", None)
    frame = add_prices(frame, seed)
    model = mine_table(frame, **arguments, value="price")
    pd.testing.assert_frame_equal(
        model.sequences.drop(columns="value"), mine_table(frame, **arguments).sequences
    )
    reference = ValueReference(frame, arguments)
    n_checked = 40 if kind == "small" else 4
    for row in model.sequences.sample(frac=1, random_state=0).head(n_checked).itertuples():
        assert row.value == reference.compute_value(naive.parse_pattern(row.sequence)), row
    for row in model.rules.sample(frac=1, random_state=0).head(n_checked).itertuples():
        antecedent = naive.parse_pattern(row.antecedent)
        pattern = antecedent + naive.parse_pattern(row.consequent)
        assert row.consequent_value == reference.compute_value(pattern, len(antecedent)), row


def test_window_keeps_an_earlier_start_with_a_higher_value():
    frame = parse_table("A@1 A@2 B@3 C@4 C@9").assign(price=[50, 1, 1, 1, 100])
    values = [
        seqframe.evaluate(frame, "{A} -> {B} -> {C}", **COLUMNS, value="price", window=window).sequences[
            "value"
        ]
        for window in (2, 3, 7, 8)
    ]
    assert pd.concat(values).tolist() == [3, 52, 102, 151]


@pytest.mark.parametrize("threshold", [{"min_count": 20}, {}])
def test_selection_by_value_applies_among_the_frequent_sequences(threshold):
    frame = add_prices(seqframe.examples.shop(), 0)
    arguments = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID", "value": "price"} | threshold
    frequent = frame.seq.mine(**arguments).sequences
    minimum = frequent["value"].nlargest(30).iloc[-1]
    for selection, expected in [
        (
            {"rank_by": "value", "top": 10},
            frequent.sort_values("value", ascending=False, kind="stable").head(10),
        ),
        ({"min_value": minimum}, frequent[frequent["value"] >= minimum]),
        ({"min_value": minimum, "top": 5}, frequent[frequent["value"] >= minimum].head(5)),
    ]:
        model = frame.seq.mine(**arguments, **selection)
        assert model.sequences.to_dict("records") == expected.to_dict("records")
        assert_frames_are_stored(model)


def test_preprocessing_drops_the_values_of_dropped_events():
    frame = parse_table("A@1 A@2 B@3 X@4 B@5; A@1 B@2 A@50 B@51").assign(
        price=[1, 2, 4, np.nan, 8, 16, 32, 64, 128]
    )
    model = mine_table(frame, value="price", min_count=1, session=10, outcome="X", collapse=True)
    assert model.sequences.set_index("sequence")["value"]["{A} -> {B}"] == 1 + 4 + 16 + 32 + 64 + 128


def test_discover_and_evaluate_agree_on_value():
    frame = add_prices(seqframe.examples.shop(), 0)
    arguments = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID", "max_gap": "30D"}
    found = frame.seq.discover(**arguments, value="price")
    counted = frame.seq.evaluate(found.sequences, **arguments, value="price")
    values = [model.sequences.set_index("sequence")["value"].to_dict() for model in (found, counted)]
    assert values[0]
    assert values[0] == values[1]
    assert_frames_are_stored(found)


def test_dask_gives_the_local_values():
    dd = pytest.importorskip("dask.dataframe")
    frame = add_prices(seqframe.examples.shop(), 0)
    arguments = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID", "value": "price"}
    arguments |= {"rank_by": "value", "top": 30, "min_count": 15, "super_items": {"office": ["ink", "paper"]}}
    expected = frame.seq.mine(**arguments)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("seqframe._dask.shuffle.MAX_REPLICATED_BYTES", 2**12)
        model = dd.from_pandas(frame, npartitions=3).seq.mine(**arguments)
    pd.testing.assert_frame_equal(model.sequences, expected.sequences)
    pd.testing.assert_frame_equal(model.rules, expected.rules)


@pytest.mark.parametrize("cell", [np.nan, np.inf, None, "12 EUR"])
def test_invalid_value_names_its_row(cell):
    frame = parse_table("A@1 B@2; A@1").assign(price=[1, cell, 3]).set_axis(["x", "y", "z"])
    with pytest.raises(ValueError, match=r"value='price' must be a finite number.* in row 'y'"):
        mine_table(frame, value="price")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_value": 3}, "need value="),
        ({"rank_by": "value"}, "need value="),
        ({"value": "time", "per": "event", "window": 3}, "takes no value"),
        ({"value": "time", "min_value": np.nan}, "finite"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        mine_table(parse_table("A@1 B@2"), **arguments)


def test_value_column_is_read_from_csv_and_not_inferred_as_the_item(tmp_path):
    parse_table("A@1 B@2; A@1 B@3").assign(price=[1, 2.5, 1, 2.5]).to_csv(tmp_path / "log.csv", index=False)
    model = seqframe.mine(tmp_path / "log.csv", "group", "time", value="price", rank_by="value", top=1)
    assert model.sequences[["sequence", "value"]].to_numpy().tolist() == [["{A} -> {B}", 7]]


def test_view_and_plot_show_the_value():
    pytest.importorskip("matplotlib")
    frame = parse_table("A@1 B@2; A@1 B@3").assign(**{"$price$": [1000, 2.5, 1, 2.5]})
    model = mine_table(frame, value="$price$", rank_by="value", min_count=2)
    assert "1,006.00" in model._repr_html_()
    ax = model.plot.sequences()
    assert [bar.get_width() for bar in ax.patches] == [1006]
    assert ax.get_xlabel() == "total $price$, and number of groups"
