"""`recommend` and `backtest`: against brute-force references, on planted patterns and on edge cases."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import seqframe
from seqframe import DataWarning, LimitError, limits
from seqframe._core.pattern_text import format_patterns
from seqframe._encoding.encoder import encode_table
from seqframe._options import parse_options
from seqframe._recommend import recommender
from seqframe._recommend.feature_extraction import PRIOR_WEIGHTS, FeatureExtractor
from seqframe._recommend.histories import RecommendOptions
from seqframe._recommend.next_item_rules import mine_pattern_families
from seqframe.cli import main
from tests import naive
from tests.support import tables
from tests.support.assertions import get_sequence_counts, list_rows
from tests.support.tables import COLUMNS, parse_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


def draw_table(seed):
    """Return a table with baskets and missing items. Every third seed has more items than candidates."""
    rng = random.Random(seed)
    return tables.draw_wide_table(rng) if seed % 3 == 0 else tables.draw_many_groups_table(rng)


def build_event_table(histories):
    """Return a table with one group per history and one event per item."""
    rows = [(group, time, item) for group, items in enumerate(histories) for time, item in enumerate(items)]
    return pd.DataFrame(rows, columns=["group", "time", "item"])


def is_last_event(frame):
    """Return a mask of the rows in the last event of their group."""
    return frame["time"] == frame.groupby("group")["time"].transform("max")


def compute_metrics(recommendations, groups, new_only):
    """Return the hit rate, the recall and the number of groups, with each last event as the target."""
    targets = {
        group_id: group.events[-1].difference(*group.events[:-1] * new_only)
        for group_id, group in groups.items()
    }
    recalls = [
        len(target & set(recommendations.get(group_id, ()))) / len(target)
        for group_id, target in targets.items()
        if target
    ]
    return [np.mean([recall > 0 for recall in recalls]), np.mean(recalls), len(recalls)]


def rank_with_baselines(histories, top, new_only):
    """Return each baseline's `top` items for each group, by brute force."""
    popularity = Counter(item for history in histories.values() for event in history for item in event)
    event_pairs = [pair for history in histories.values() for pair in pairwise(history)]
    antecedent_counts = Counter(a for before, _ in event_pairs for a in before)
    bigram_counts = Counter((a, b) for before, after in event_pairs for a in before for b in after)
    scorers = {
        "popular": lambda history, item: 0,
        "repeat": lambda history, item: sum(item in event for event in history),
        "markov": lambda history, item: round(
            sum(bigram_counts[a, item] / max(antecedent_counts[a], 1) for a in history[-1]), 9
        ),
    }

    def rank_top_items(scorer, history):
        """Return the `top` items for `history` by `scorer`, then by popularity, then by value."""
        candidates = set(popularity).difference(*history * new_only)
        return sorted(candidates, key=lambda item: (-scorer(history, item), -popularity[item], item))[:top]

    return {
        name: {group_id: rank_top_items(scorer, history) for group_id, history in histories.items()}
        for name, scorer in scorers.items()
    }


@pytest.mark.parametrize("seed", range(12))
def test_backtest_metrics_match_brute_force(seed):
    frame = draw_table(seed)
    arguments = {"top": 1 + seed % 4, "new_only": seed % 2 == 1}
    groups = {
        group_id: group for group_id, group in naive.build_groups(frame, {}).items() if any(group.events[:-1])
    }
    baseline_items = rank_with_baselines(
        {group_id: group.events[:-1] for group_id, group in groups.items()}, **arguments
    )
    recommended = (
        frame[~is_last_event(frame)].seq.recommend(**COLUMNS, **arguments).groupby("group")["item"].agg(list)
    )
    result = frame.seq.backtest(**COLUMNS, **arguments)
    assert result.index.tolist() == ["recommend", *baseline_items]
    for name, items in {"recommend": recommended.to_dict(), **baseline_items}.items():
        assert result.loc[name].tolist() == pytest.approx(
            compute_metrics(items, groups, arguments["new_only"])
        ), name


@pytest.mark.parametrize("seed", range(4))
def test_held_out_events_do_not_leak_into_the_fit(seed, monkeypatch):
    """Changing their items and times changes neither the weights nor the ranking."""
    frame = draw_table(seed).dropna()
    results = []
    is_held_out = is_last_event(frame)
    fit_weights = recommender.fit_weights
    rank_items = recommender.rank_items
    monkeypatch.setattr(
        recommender, "fit_weights", lambda *args: results.append(fit_weights(*args)) or results[-1]
    )
    monkeypatch.setattr(
        recommender, "rank_items", lambda *args: results.append(rank_items(*args)) or results[-1]
    )
    frame.seq.backtest(**COLUMNS, top=2)
    shuffled = frame["item"].mask(
        is_held_out, np.random.default_rng(seed).permutation(frame["item"].to_numpy())
    )
    modified = pd.concat([frame.assign(item=shuffled), frame[is_held_out]])  # so that no item's code changes
    modified.assign(time=modified["time"] + 100 * is_last_event(modified)).seq.backtest(**COLUMNS, top=2)
    assert not np.array_equal(results[0], [*PRIOR_WEIGHTS.values()])
    np.testing.assert_equal(results[:2], results[2:])


@pytest.mark.parametrize("seed", range(4))
def test_subtract_holdout_equals_mining_the_training_events(seed):
    def get_pattern_counts(mined):
        """Map the text of each pattern in `mined` to its count."""
        texts = format_patterns(mined.tree, mined.nodes, pa.array(list("abcdpqr"), pa.large_string()))
        return dict(zip(texts.to_pylist(), mined.counts[mined.nodes].tolist(), strict=True))

    database = encode_table(tables.draw_long_table(random.Random(seed)), parse_options(**COLUMNS)).database
    holdout_sizes = np.random.default_rng(seed).integers(np.diff(database.group_offsets).clip(max=9))
    training = database.take_event_ranges(
        database.group_offsets[:-1], database.group_offsets[1:] - holdout_sizes
    )
    for full, expected in zip(mine_pattern_families(database), mine_pattern_families(training), strict=True):
        assert get_pattern_counts(full.subtract_holdout(database, holdout_sizes)) == get_pattern_counts(
            expected
        )


def test_item_only_in_held_out_events_is_never_predicted():
    result = build_event_table(["abz"] * 50).seq.backtest(**COLUMNS)
    assert result["hit_rate"].tolist() == [0] * 4


@pytest.mark.parametrize("seed", range(6))
def test_ranking_matches_dense_computation(seed, monkeypatch):
    monkeypatch.setattr("seqframe._recommend.item_ranking._BATCH_SIZE", 40)
    weights = np.random.default_rng(seed).normal(size=len(PRIOR_WEIGHTS))
    monkeypatch.setattr(recommender, "fit_weights", lambda *_: weights)
    database = encode_table(draw_table(seed), parse_options(**COLUMNS)).database
    options = RecommendOptions(3, False)
    extractor = FeatureExtractor(database, mine_pattern_families(database), options.n_candidates)
    shape = (database.n_groups, database.n_items)
    features = [np.broadcast_to(column, shape) for column in extractor.popularity.T]
    is_candidate = np.zeros(shape, bool)
    is_candidate[:, np.argsort(-np.bincount(database.items), kind="stable")[: options.n_candidates]] = True
    for block in extractor.build_blocks(database):
        activations = block.activations.toarray()[
            :, np.repeat(np.arange(len(block.offsets) - 1), np.diff(block.offsets))
        ]
        entry_items = block.items[:, None] == np.arange(database.n_items)
        features += [activations @ (entry_items * column[:, None]) for column in block.features.T]
        is_candidate |= activations @ entry_items > 0
    exponentials = np.exp(np.tensordot(weights, features, 1)) * is_candidate
    probabilities = exponentials / exponentials.sum(axis=1, keepdims=True)
    ranking = recommender.rank_next_items(database, options)[0]
    np.testing.assert_allclose(ranking.probabilities, -np.sort(-probabilities)[:, : options.top])
    np.testing.assert_allclose(ranking.probabilities, np.take_along_axis(probabilities, ranking.items, 1))


@pytest.mark.parametrize("seed", range(4))
def test_reason_is_an_observed_pattern_whose_antecedent_is_in_the_history(seed):
    frame = draw_table(seed)
    result = frame.seq.recommend(**COLUMNS, top=3).dropna()
    groups = naive.build_groups(frame, {})
    assert min(get_sequence_counts(frame.seq.evaluate(result["because"].unique(), **COLUMNS)).values()) > 0
    for group_id, item, text in list_rows(result, ["group", "item", "because"]):
        *antecedent, (consequent,) = naive.parse_pattern(text.replace(">>", "->"))
        events = groups[group_id].events
        assert consequent == item
        if ">>" in text:
            assert all(
                expected in event
                for (expected,), event in zip(antecedent, events[-len(antecedent) :], strict=True)
            )
        else:
            assert any(antecedent[0][0] in event for event in events)


def test_ngrams_capture_second_order_dependencies():
    rng = random.Random(0)
    frame = build_event_table("".join(rng.choices(["amx", "bmy", "cmz"], k=4)) for _ in range(150))
    result = frame.seq.backtest(**COLUMNS, top=1)["hit_rate"]
    assert result["recommend"] == 1
    assert result.drop("recommend").max() < 0.5
    first = (
        pd.concat([frame, parse_table("b@1 m@2").assign(group=-1)]).seq.recommend(**COLUMNS, top=1).iloc[0]
    )
    assert (first["group"], first["item"]) == (-1, "y")
    assert first["because"] == "{b} >> {m} >> {y}"


def test_fitted_weights_adapt_to_the_repeat_rate():
    """In one table each group repeats two items. In the other, no group repeats an item."""
    rng = random.Random(0)
    repeating = build_event_table(rng.choices(rng.sample(range(40), 2), k=8) for _ in range(200))
    non_repeating = build_event_table(rng.sample(range(12), 9) for _ in range(200))
    for frame, repeat_fraction in (repeating, 1), (non_repeating, 0):
        result = frame.seq.recommend(**COLUMNS, top=1).merge(frame, on=["group", "item"])
        assert result["group"].nunique() / 200 == pytest.approx(repeat_fraction, abs=0.02)


def test_result_preserves_ids_dtypes_and_item_names():
    frame = (
        build_event_table([[7, 8, 9], [7, 8], [8]])
        .rename(columns={"group": "rank"})
        .astype({"item": "int16"})
    )
    frame["title"] = frame["item"].map({7: "tea", 8: "jam, red"})
    result = frame.seq.recommend("rank", "time", "item", names="title", top=5)
    assert result.columns.tolist() == ["group_rank", "rank", "item", "name", "score", "because"]
    assert result["item"].dtype == "int16"
    assert list_rows(result, ["group_rank", "rank"]) == [
        (group, rank) for group in range(3) for rank in (1, 2, 3)
    ]
    assert dict(list_rows(result.fillna("-"), ["item", "name"])) == {7: "tea", 8: "jam, red", 9: "-"}
    assert result.groupby("group_rank")["score"].sum().tolist() == pytest.approx([1] * 3)
    assert (result.groupby("group_rank")["score"].diff().dropna() <= 0).all()


def test_field_column_distinguishes_items_of_several_columns():
    frame = pd.DataFrame({"group": 1, "time": [1, 2], "page": [1, 2], "device": [1, 1]})
    result = frame.seq.recommend("group", "time", ["page", "device"])
    assert sorted(list_rows(result, ["field", "item"])) == [("device", 1), ("page", 1), ("page", 2)]


@pytest.mark.parametrize("seed", range(3))
def test_new_only_fills_all_ranks_with_unseen_items(seed):
    frame = draw_table(seed).dropna()
    result = frame.seq.recommend(**COLUMNS, top=40, new_only=True)
    n_available = (frame["item"].nunique() - frame.groupby("group")["item"].nunique()).clip(upper=40)
    assert result.groupby("group").size().to_dict() == n_available[n_available > 0].to_dict()
    assert result.merge(frame, on=["group", "item"]).empty
    assert not result.duplicated(["group", "item"]).any()


def test_result_is_independent_of_row_order_and_thread_count(monkeypatch):
    frame = draw_table(1)
    result = frame.seq.recommend(**COLUMNS, threads=1)
    monkeypatch.setattr("seqframe._recommend.item_ranking._BATCH_SIZE", 100)
    pd.testing.assert_frame_equal(result, frame.iloc[::-1].seq.recommend(**COLUMNS, threads=3))


def test_excluded_items_are_neither_recommended_nor_tested():
    frame = parse_table("a@1 x@2 b@3; a@1 {b,x}@2; a@1 x@2; x@1")
    with pytest.warns(DataWarning, match="exclude: the table has no item 'gone'"):
        result = frame.seq.recommend(**COLUMNS, exclude=["x", "gone"])
    assert result.groupby("group")["item"].agg(set).to_dict() == {
        group_id: set("ab") for group_id in range(1, 5)
    }
    assert frame.seq.backtest(**COLUMNS, exclude="x")["groups"].tolist() == [2] * 4
    with pytest.raises(ValueError, match="exclude leaves no item"):
        frame.seq.recommend(**COLUMNS, exclude=list("abx"))


@pytest.mark.parametrize(
    ("notation", "arguments", "expected"),
    [
        ("a@1", {}, [(1, "a")]),
        ("a@1", {"new_only": True}, []),
        ("a@1; b@1; b@1", {}, [(1, "b"), (2, "b"), (3, "b")]),
        ("a@1 a@2; a@1 a@2", {"new_only": True}, []),
        (" ".join(f"{'abc'[k % 3]}@{k}" for k in range(200)), {}, [(1, "c")]),
        ("a@1 a@2 b@3 b@4 a@5 a@6 b@7 b@8 a@9", {"collapse": True}, [(1, "b")]),
    ],
)
def test_tiny_tables_give_expected_recommendations(notation, arguments, expected):
    result = parse_table(notation).seq.recommend(**COLUMNS, top=1, **arguments)
    assert list_rows(result, ["group", "item"]) == expected
    assert result["score"].between(0, 1).all()


def test_recommend_works_without_group_and_with_sessions():
    stream = parse_table("a@1 b@2 a@3 b@4 a@20 b@21 a@22").drop(columns="group")
    assert stream.seq.recommend(order="time", top=1).iloc[0, :2].tolist() == [1, "b"]
    assert list_rows(stream.seq.recommend(order="time", session=5, top=1), ["session", "item"]) == [
        (0, "a"),
        (1, "b"),
    ]


@pytest.mark.parametrize("call", [seqframe.recommend, seqframe.backtest])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"top": 0}, "top must be an integer >= 1"),
        ({"top": None}, "top must be an integer"),
        ({"new_only": "yes"}, "new_only must be True or False"),
        ({"min_support": 0.1}, "takes no min_support"),
        ({"max_gap": 3}, "takes no max_gap"),
        ({"label": "group"}, "takes no label"),
        ({"max_sequences": 5}, "takes no max_sequences"),
    ],
)
def test_invalid_arguments_are_rejected(call, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(parse_table("a@1 b@2"), **COLUMNS, **arguments)


def test_untestable_and_oversized_inputs_are_rejected(monkeypatch):
    with pytest.raises(ValueError, match="nothing to test"):
        parse_table("a@1; b@1").seq.backtest(**COLUMNS)
    with pytest.raises(ValueError, match=r"nothing to test\. Omit new_only"):
        parse_table("a@1 a@2").seq.backtest(**COLUMNS, new_only=True)
    monkeypatch.setattr(limits, "FRAME_ROWS", 3)
    with pytest.raises(LimitError, match=r"FRAME_ROWS.*Decrease top"):
        parse_table("a@1; b@1").seq.recommend(**COLUMNS)


@pytest.mark.parametrize("call", [seqframe.recommend, seqframe.backtest])
def test_dask_frame_is_rejected(call):
    frame = pytest.importorskip("dask.dataframe").from_pandas(parse_table("a@1 b@2"), npartitions=1)
    with pytest.raises(TypeError, match=r"Pass data\.compute\(\)"):
        call(frame, **COLUMNS)


@pytest.mark.parametrize("call", ["recommend", "backtest"])
def test_commands_write_the_same_result_as_the_api(call, tmp_path):
    frame = draw_table(0)
    source = str(tmp_path / "in.parquet")
    target = str(tmp_path / "out.parquet")
    frame.to_parquet(source)
    flags = "--group group --order time --item item --top 2 --new-only"
    main([call, source, *flags.split(), "-o", target])
    expected = getattr(frame.seq, call)(**COLUMNS, top=2, new_only=True).reset_index(drop=call == "recommend")
    pd.testing.assert_frame_equal(pd.read_parquet(target), expected, check_dtype=False)
