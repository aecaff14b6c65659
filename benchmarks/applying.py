"""Applying a model: the cost of each call, and the hit rate of its predictions."""

import random
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.generators import generate_baskets, generate_clicks
from benchmarks.harness import (
    Settings,
    format_ratio,
    measure_best_time,
    print_table_header,
    print_table_row,
    time_call,
)
from benchmarks.workloads import Workload, make_workload

TIMED_TABLES = ["sign", "leviathan", "bms1", "kosarak70k", "msnbc", "bible", "quest_small"]
SEPSIS = {"group": "case_id", "order": "timestamp", "item": "activity"}
RECEIPT = {"group": "case:concept:name", "order": "time:timestamp", "item": "concept:name"}
PEER_SEQUENCE_COUNT = 10  # seq2pat is timed on a sample, because all cells would take hours.
PEER_GROUP_COUNT = 500


def run_suite(settings: Settings) -> None:
    report_call_costs(settings)
    report_hit_rates(settings)


def report_call_costs(settings: Settings) -> None:
    print_table_header(
        "Seconds to apply the 10,000 most frequent sequences to their own table",
        *("table", "mine", "transform", "transform / mine", "seq2pat, scaled up", "seq2pat / transform"),
        *("timings", "predict"),
    )
    for workload in _iter_timed_workloads(settings):
        top = settings.scale_size(10_000)
        min_count = int(workload.mine_model(top=top).sequences["count"].iloc[-1])
        mine_seconds, model = workload.time_mining(min_count=min_count)
        transform, features = measure_best_time(partial(model.transform, workload.frame))
        assert [entry.array.npoints for _, entry in features.items()] == model.sequences["count"].tolist()
        peer = _time_seq2pat(workload.frame, model, features)
        timings, predict = (
            measure_best_time(call)[0] for call in (model.timings, partial(model.predict, workload.frame))
        )
        ratio = None if peer is None else format_ratio(peer / transform)
        print_table_row(
            workload.name,
            mine_seconds,
            transform,
            format_ratio(transform / mine_seconds),
            peer,
            ratio,
            timings,
            predict,
        )


def _iter_timed_workloads(settings: Settings) -> Iterator[Workload]:
    names = [name for name in TIMED_TABLES if settings.find_table_path(name)]
    for name in names:
        yield make_workload(settings, name, settings.load_table(name))
    if not names:
        yield make_workload(settings, "clicks", generate_clicks(settings.scale_size(50_000)))
        yield make_workload(
            settings, "baskets", generate_baskets(settings.scale_size(20_000), events=8, width=4, items=300)
        )


def _time_seq2pat(frame: pd.DataFrame, model: Any, features: pd.DataFrame) -> float | None:
    """Return seq2pat's seconds on a sample of the cells, scaled to all, or None for a table with baskets.

    Its exact mode starts a solver for each cell. Its rolling window is faster, and also exact once the
    window is as long as the longest group.
    """
    if not find_spec("sequential") or frame.duplicated(["sid", "eid"]).any():
        return None
    from sequential.pat2feat import Pat2Feat

    rng = random.Random(0)
    groups = rng.sample(features.index.tolist(), min(PEER_GROUP_COUNT, len(features)))
    ids = rng.sample(model.sequences.index.tolist(), PEER_SEQUENCE_COUNT)
    lists = (
        frame[frame["sid"].isin(groups)].sort_values("eid").groupby("sid")["item"].agg(list)[groups].tolist()
    )
    patterns = model.elements.groupby("sequence_id")["item"].agg(list)[ids].tolist()
    span = max(map(len, lists))
    seconds, peer_features = time_call(lambda: Pat2Feat().get_features(lists, patterns, None, span, False))
    assert np.array_equal(peer_features.iloc[:, 1:], features.iloc[:, ids].sparse.to_dense().loc[groups])
    return seconds * features.size / (len(groups) * len(ids))


def report_hit_rates(settings: Settings) -> None:
    print_table_header(
        "The next event of held-out groups, after each prefix",
        *("table", "prefixes", "predict, top 1", "most frequent item", "predict, top 3", "3 most frequent"),
    )
    tables = [
        (name, settings.load_table(name), columns)
        for name, columns in (("receipt", RECEIPT), ("sepsis", SEPSIS))
    ]
    tables = [entry for entry in tables if entry[1] is not None] or [
        (
            "clicks",
            generate_clicks(settings.scale_size(20_000)),
            {"group": "sid", "order": "eid", "item": "item"},
        )
    ]
    for name, frame, columns in tables:
        frame = frame[list(columns.values())].set_axis(list(columns), axis=1)
        is_test = frame.groupby("group").ngroup() % 5 == 0
        train = frame[~is_test]
        (prefixes, following) = _split_prefixes(frame[is_test])
        model = train.seq.mine(
            "group",
            "order",
            "item",
            max_skip=0,
            max_items=4,
            max_consequent_items=1,
            min_count=5,
            progress=False,
        )
        predicted = model.predict(prefixes, top=3)
        predicted["item"] = predicted["consequent"].map(_index_items_by_text(model))
        is_later = train["order"] > train.groupby("group")["order"].transform("min")  # skip first events
        hits = predicted.merge(following)
        frequent = train["item"][is_later].value_counts().index
        prefix_count = following["group"].nunique()
        rates = []
        for top in 1, 3:
            rates.append(hits["group"][hits["rank"] <= top].nunique() / prefix_count)
            rates.append(following["group"][following["item"].isin(frequent[:top])].nunique() / prefix_count)
        print_table_row(name, prefix_count, *rates)


def _split_prefixes(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each proper prefix of each group as a group of its own, and the items of its next event."""
    cuts = frame[["group", "order"]].drop_duplicates().rename(columns={"order": "cut"})
    cuts = cuts[cuts["cut"] > cuts.groupby("group")["cut"].transform("min")]
    pairs = frame.merge(cuts.assign(prefix=np.arange(len(cuts))))
    pairs["group"] = pairs["prefix"]
    return pairs[pairs["order"] < pairs["cut"]], pairs.loc[pairs["order"] == pairs["cut"], ["group", "item"]]


def _index_items_by_text(model: Any) -> pd.Series:
    singles = model.sequences.query("n_items == 1").join(model.elements.set_index("sequence_id"))
    return singles.set_index("sequence")["item"]
