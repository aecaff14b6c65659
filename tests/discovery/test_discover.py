"""`discover` without classes finds the planted patterns, and no others."""

import pickle
import re
import shlex
from html import unescape
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import seqframe
from seqframe.cli import main
from tests import naive
from tests.support.planted_tables import generate_planted_table, shuffle_within_months
from tests.support.pmml_checks import assert_round_trips
from tests.support.tables import COLUMNS

SHOP = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID"}
STATISTIC_COLUMNS = ["count", "expected", "lift", "p_adjusted", "reverse_count", "p_order"]


def list_sequences(model):
    return model.sequences["sequence"].tolist()


def generate_basket_table(patterns, n_groups=600, seed=0):
    """Return groups of noise, with each of `patterns` (lists of baskets) inserted into a fifth of them."""
    rng = np.random.default_rng(seed)
    rows = []
    items = sorted(
        {*"ghijklmnouvw", *(item for pattern in patterns for basket in pattern for item in basket)}
    )
    for group in range(n_groups):
        segments = [[rng.choice(items, rng.integers(1, 3))] for _ in range(12)]
        segments += [pattern for pattern in patterns if rng.random() < 0.2]
        events = [basket for k in rng.permutation(len(segments)) for basket in segments[k]]
        rows += [(group, time, item) for time, basket in enumerate(events) for item in basket]
    return pd.DataFrame(rows, columns=["group", "time", "item"])


@pytest.mark.parametrize("max_skip", [0, 3, 10])
@pytest.mark.parametrize(("width", "seasonal"), [(1, False), (1, True), (3, False), (3, True)])
def test_planted_patterns_are_found_exactly(max_skip, width, seasonal):
    frame, planted = generate_planted_table(
        max_skip + width, width=width, seasonal=seasonal, max_skip=max_skip
    )
    assert sorted(list_sequences(frame.seq.discover(**COLUMNS))) == sorted(planted)


def test_gapped_patterns_are_found_among_more_contiguous_ones():
    tight, tight_patterns = generate_planted_table(20, n_patterns=8, max_skip=0, support=0.1)
    slow, slow_patterns = generate_planted_table(21, n_patterns=2, max_skip=10, support=0.1)
    frame = pd.concat([tight, slow.assign(group=slow["group"] + 10_000)])
    assert sorted(list_sequences(frame.seq.discover(**COLUMNS))) == sorted(tight_patterns + slow_patterns)


def test_itemsets_do_not_displace_a_weaker_ordered_pattern():
    frame = generate_basket_table([[[f"a{k}", f"b{k}", f"c{k}"]] for k in range(35)], n_groups=400)
    rare = pd.DataFrame({"group": np.repeat(range(20), 2), "time": [100, 101] * 20, "item": ["x", "y"] * 20})
    assert list_sequences(pd.concat([frame, rare]).seq.discover(**COLUMNS))[0] == "{x} -> {y}"


def test_noise_gives_no_findings():
    sizes = [(1, 3), (1, 300), (4, 300), (6, 20)]
    tables = (
        generate_planted_table(k, 500, items, width, k % 2, n_patterns=0)[0]
        for k in range(5)
        for width, items in sizes
    )
    assert sum(len(frame.seq.discover(**COLUMNS).sequences) > 0 for frame in tables) <= 1


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("sepsis", ["case_id", "timestamp", "activity"]),
        ("bpic2011_hospital", ["case_id", "timestamp", "activity"]),
        ("mvad", ["id", "month", "state"]),
    ],
)
def test_real_tables_shuffled_within_months_give_no_findings(shared, name, columns):
    frame = pd.read_parquet(shared / f"data/{name}.parquet")
    assert len(frame.seq.discover(*columns).sequences)
    for seed in range(2):
        assert shuffle_within_months(frame, *columns[1:], seed).seq.discover(*columns).sequences.empty


@pytest.mark.parametrize("as_numbers", [False, True])
def test_consecutive_seasonal_items_give_no_findings(as_numbers):
    frame, _ = generate_planted_table(5, n_groups=3000, n_patterns=0)
    day = frame["time"].dt.day_of_year
    is_replaced = np.random.default_rng(0).random(len(frame)) < 0.2
    frame.loc[is_replaced & day.between(290, 317), "item"] = 1000
    frame.loc[is_replaced & day.between(318, 358), "item"] = 1001
    if as_numbers:
        frame["time"] = frame["time"].astype("int64") / 1e6
    assert frame.seq.discover(**COLUMNS).sequences.empty


def test_positional_order_is_not_split_into_periods():
    frame = pd.DataFrame(
        {"group": np.repeat(range(400), 3), "time": [1, 2, 3] * 400, "item": list("abc") * 400}
    )
    assert list_sequences(frame.seq.discover(**COLUMNS)) == ["{a} -> {b} -> {c}"]


@pytest.mark.parametrize(
    "bounds", [{}, {"max_skip": 4}, {"max_gap": "60D"}, {"window": "90D"}, {"min_gap": "1D", "max_skip": 3}]
)
def test_statistics_equal_those_of_evaluate_and_assess(bounds):
    frame, _ = generate_planted_table(6, n_groups=800, width=2)
    model = frame.seq.discover(**COLUMNS, **bounds)
    findings = model.sequences
    assert len(findings) > 3
    assert ("chosen automatically" in model.summary()) == (not bounds)
    pd.testing.assert_frame_equal(model.assess(frame), findings[["sequence", *STATISTIC_COLUMNS]])
    assert (findings["p_adjusted"] <= 0.05).all()
    reverses = findings["sequence"].map(lambda text: " -> ".join(text.split(" -> ")[::-1]))
    counted = frame.seq.evaluate([*findings["sequence"], *reverses], **COLUMNS, **bounds or {"max_skip": 2})
    counts = counted.sequences.set_index("sequence")["count"]
    assert counts[findings["sequence"]].tolist() == findings["count"].tolist()
    assert counts[reverses].tolist() == findings["reverse_count"].tolist()


def test_no_finding_is_a_subsequence_of_another():
    pattern = [["a"], ["b", "c"], ["d"], ["e"]]
    findings = list_sequences(
        generate_basket_table([pattern, pattern[:3], pattern[1:], [pattern[0], ["x"]]]).seq.discover(
            **COLUMNS
        )
    )
    assert "{a} -> {x}" in findings
    for pattern, other in permutations(map(naive.parse_pattern, findings), 2):
        assert pattern not in naive.list_subsequences(other, False)


def test_patterns_with_a_common_prefix_are_each_found_in_full():
    frame = generate_basket_table([[["a"], ["b"], ["c"]], [["a"], ["b"], ["d"]]])
    assert sorted(list_sequences(frame.seq.discover(**COLUMNS))) == ["{a} -> {b} -> {c}", "{a} -> {b} -> {d}"]


def test_top_truncates_and_result_is_independent_of_threads_and_row_order():
    frame, _ = generate_planted_table(7, n_groups=800)
    all_rows = frame.seq.discover(**COLUMNS, threads=1).sequences
    pd.testing.assert_frame_equal(frame.seq.discover(**COLUMNS, top=3).sequences, all_rows.head(3))
    pd.testing.assert_frame_equal(frame[::-1].seq.discover(**COLUMNS, threads=3).sequences, all_rows)
    assert len(frame.seq.discover(**COLUMNS, alpha=1e-300).sequences) < len(all_rows)


@pytest.fixture(scope="module")
def planted_frame():
    return generate_basket_table([[["a"], ["b", "c"], ["d"]], [["p", "q"]], [["x"], ["y"]]])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, ["{a} -> {b, c} -> {d}", "{p, q}", "{x} -> {y}"]),
        ({"min_length": 2}, ["{a} -> {b, c} -> {d}", "{x} -> {y}"]),
        ({"min_items": 3}, ["{a} -> {b, c} -> {d}"]),
        ({"max_length": 1}, ["{b, c}", "{p, q}"]),
        ({"contains": ["d", "q"]}, ["{a} -> {b, c} -> {d}", "{p, q}"]),
        ({"contains_all": ["a", "d"]}, ["{a} -> {b, c} -> {d}"]),
        ({"starts_with": "b"}, ["{b, c} -> {d}"]),
        ({"ends_with": ["c", "y"]}, ["{a} -> {b, c}", "{x} -> {y}"]),
        ({"starts_with": "a", "ends_with": "d"}, ["{a} -> {b, c} -> {d}"]),
        ({"exclude": ["c", "p"]}, ["{a} -> {b} -> {d}", "{x} -> {y}"]),
    ],
)
def test_size_and_item_constraints_are_satisfied(planted_frame, arguments, expected):
    assert sorted(list_sequences(planted_frame.seq.discover(**COLUMNS, **arguments))) == expected


def test_max_items_and_max_width_are_satisfied(planted_frame):
    assert planted_frame.seq.discover(**COLUMNS, max_items=2).sequences["n_items"].max() == 2
    narrow = planted_frame.seq.discover(**COLUMNS, max_width=1).sequences
    assert narrow["n_items"].max() == 3
    assert narrow["n_items"].equals(narrow["length"])


def test_items_repeat_only_with_repeats():
    frame = generate_basket_table([[["a"], ["b"], ["a"]], [["x"], ["x"]]])
    assert sorted(list_sequences(frame.seq.discover(**COLUMNS, repeats=True))) == [
        "{a} -> {b} -> {a}",
        "{x} -> {x}",
    ]
    assert list_sequences(frame.seq.discover(**COLUMNS, kind="affinity")) in (["{a} -> {b}"], ["{b} -> {a}"])


def test_no_item_appears_with_one_that_it_implies():
    frame, planted = generate_planted_table(8, n_items=100, width=2, n_patterns=3, max_skip=0)
    frame["aisle"] = frame["item"] % 9
    findings = list_sequences(frame.seq.discover("group", "time", ["item", "aisle"]))
    assert sorted(text.replace("item=", "") for text in findings) == sorted(planted)
    first, second = (int(itemset[0]) for itemset in naive.parse_pattern(planted[0])[:2])
    super_items = {"either": [first, second], "both": f"{{{first}}} -> {{{second}}}"}
    for text in list_sequences(frame.seq.discover(**COLUMNS, super_items=super_items, max_skip=0)):
        items = set(naive.list_items(naive.parse_pattern(text)))
        assert items.isdisjoint(super_items) or items.isdisjoint({str(first), str(second)})


@pytest.mark.parametrize(
    ("arguments", "parameter"),
    [
        ({"min_support": 0.1}, "min_support"),
        ({"min_count": 5}, "min_count"),
        ({"only": "closed"}, "only"),
        ({"prune_implied": True}, "prune_implied"),
        ({"min_confidence": 0.5}, "min_confidence"),
        ({"max_lead": "3D"}, "max_lead"),
        ({"per": "event", "max_skip": 1}, "per"),
        ({"max_sequences": 5}, "max_sequences"),
        ({"top": 0}, "top"),
        ({"top": None}, "top"),
        ({"alpha": 5}, "alpha"),
        ({"repeats": "no"}, "repeats"),
        ({"max_items": 1}, "max_items"),
        ({"contains": "yacht"}, "contains"),
    ],
)
def test_invalid_argument_error_names_the_parameter(arguments, parameter):
    with pytest.raises((TypeError, ValueError), match=rf"\b{parameter}\b"):
        seqframe.examples.shop().seq.discover(**SHOP, **arguments)


def test_result_has_rules_and_round_trips():
    shop = seqframe.examples.shop()
    model = shop.seq.discover(**SHOP)
    assert list_sequences(model)[0] == "{bread, milk} -> {jam}"
    assert model.rules.set_index("antecedent").loc["{bread, milk}", "count"] == model.sequences["count"][0]
    loaded = assert_round_trips(model, shop)
    pd.testing.assert_frame_equal(loaded.assess(shop), model.assess(shop))


def test_empty_result_has_all_columns_and_a_message():
    model = seqframe.examples.paper().seq.discover(**COLUMNS)
    assert list(model.sequences) == [
        "sequence",
        "count",
        "support",
        "length",
        "n_items",
        *STATISTIC_COLUMNS[1:],
        "kind",
    ]
    assert model.sequences.empty
    assert model.rules.empty
    assert "No significant sequences" in model.summary()
    assert "No significant sequences" in model._repr_html_()


def test_keyboard_interrupt_stops_the_search_and_closes_the_progress_bar(monkeypatch, capsys):
    calls = []

    def update(bar, n):
        calls.append(bar)
        if n:
            raise KeyboardInterrupt

    monkeypatch.setattr("seqframe._jit.progress_bar.DISPLAY_DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("tqdm.auto.tqdm.update", update)
    with pytest.raises(KeyboardInterrupt):
        seqframe.examples.shop().seq.discover(**SHOP)
    assert len(calls) > 5
    assert calls[0].disable  # tqdm sets this when it closes a bar
    assert "Discovering" in capsys.readouterr().err


@pytest.mark.parametrize("max_bytes", [2**28, 150_000])
def test_dask_tests_sampled_candidates_on_all_groups(monkeypatch, max_bytes):
    dask = pytest.importorskip("dask")
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda *_: 3)
    monkeypatch.setattr("seqframe._dask.dask_discovery.get_max_replicated_bytes", lambda: max_bytes)
    frame, _ = generate_planted_table(9, width=2, seasonal=True, support=0.1)
    model = frame.seq.discover(**COLUMNS, max_skip=2)
    with dask.config.set(scheduler="sync"):
        dask_frame = dd.from_pandas(frame, npartitions=4)
        findings = seqframe.discover(dask_frame, **COLUMNS, max_skip=2).sequences
        assessed = model.assess(dask_frame)
        stored = pickle.loads(pickle.dumps(model))
        pd.testing.assert_frame_equal(stored.assess(dask_frame), assessed)
    pd.testing.assert_frame_equal(assessed, model.assess(frame))
    pd.testing.assert_frame_equal(
        *(rows.set_index("sequence").sort_index() for rows in (findings, model.sequences))
    )


def test_discover_and_assess_commands_match_the_api(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shop = seqframe.examples.shop()
    shop.to_parquet("shop.parquet")
    line = "discover shop.parquet --group CUSTOMER_ID --order TRANSDATE --item ITEMID"
    model = shop.seq.discover(**SHOP, top=2, alpha=0.01, max_gap="14D")
    for command in (
        f"{line} --top 2 --alpha 0.01 --max-gap 14D -o a.pmml",
        "assess a.pmml shop.parquet -o a.csv",
    ):
        assert not main(shlex.split(command))
    pd.testing.assert_frame_equal(seqframe.read_pmml("a.pmml").sequences, model.sequences)
    assert pd.read_csv("a.csv")["lift"].tolist() == pytest.approx(model.sequences["lift"].tolist())
    assert not main(shlex.split(line))
    assert "{bread, milk} -> {jam}" in capsys.readouterr().out
    assert not main(shlex.split(f"{line} --alpha 1e-300 -o none.pmml"))
    assert "No significant sequences" in capsys.readouterr().err
    assert not (tmp_path / "none.pmml").exists()


def test_notebook_view_describes_each_finding():
    shop = seqframe.examples.shop().replace({"jam": "<i>jam</i> $1 $2"})
    model = shop.seq.discover(**SHOP)
    row = model.sequences.iloc[0]
    gaps = model.timings([0], quantiles=[0.5]).iloc[0]
    for shown, statistic in ((model, "q50"), (seqframe.read_pmml(model.to_pmml()), "mean")):
        text = unescape(re.sub("<[^>]*>", "", shown._repr_html_().replace("</td>", "|")))
        days = gaps[statistic] / pd.Timedelta("1D")
        assert f"bread + milk, then after {days:.3g} days <i>jam</i> $1 $2|{row['count']}" in text
        assert f"|{row['expected']:.0f}|in this order (1 reversed)" in text
        assert ("Gaps are means" in text) == (statistic == "mean")


def test_findings_plot_shows_counts_expected_counts_and_gaps():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model = seqframe.examples.shop().seq.discover(**SHOP)
    ax = model.plot.findings(top=2, ax=figure.add_subplot())
    shown = model.sequences.head(2)
    assert [bar.get_width() for bar in ax.patches[:4]] == pytest.approx([*shown["count"], *shown["expected"]])
    assert "median gaps" in (labels := [text.get_text() for text in ax.texts])
    assert re.fullmatch(r"[\d.]+ days, [\d.]+ days", labels[-1])
    empty = seqframe.examples.paper().seq.discover(**COLUMNS).plot(ax=figure.add_subplot())
    assert [text.get_text() for text in empty.texts] == ["No significant sequences."]
    with pytest.raises(ValueError, match="discover"):
        seqframe.examples.paper().seq.mine(**COLUMNS).plot.findings()
