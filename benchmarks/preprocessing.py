"""What `session`, `outcome`, `first` and `collapse` add to the time of turning a table into events."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import generators
from benchmarks.harness import Settings, measure_best_time, print_table_header, print_table_row
from seqframe._encoding.encoder import encode_table
from seqframe._options import parse_options

COLUMNS = {"group": "sid", "order": "eid", "item": "item"}


def run_suite(settings: Settings) -> None:
    names = ["session", "outcome", "first", "collapse", "all four", "session with label"]
    print_table_header("Time that preprocessing adds to encoding", "table", "rows", "encoding, s", *names)
    for name, frame, columns, preprocessing in _iter_tables(settings):
        cases = [{key: value} for key, value in preprocessing.items()] + [preprocessing]
        seconds = [_time_encoding(frame, columns | case) for case in ({}, *cases)]
        labelled = (
            frame.assign(label=frame.groupby(columns["group"]).ngroup() % 2),
            columns | {"label": "label"},
        )
        with_label = _time_encoding(labelled[0], labelled[1] | cases[0]) / _time_encoding(*labelled)
        added = [*(case_seconds / seconds[0] for case_seconds in seconds[1:]), with_label]
        print_table_row(name, len(frame), seconds[0], *(f"{ratio - 1:+.0%}" for ratio in added))


def _time_encoding(frame: pd.DataFrame, arguments: dict[str, Any]) -> float:
    with warnings.catch_warnings(action="ignore"):
        return measure_best_time(partial(encode_table, frame, parse_options(**arguments)))[0]


def _iter_tables(settings: Settings) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any], dict[str, Any]]]:
    numbers = generators.generate_clicks(settings.scale_size(100_000))
    pauses = np.random.default_rng(0).lognormal(4, 2.5, len(numbers)).astype(np.int64) + 1
    numbers["eid"] = pd.Series(pauses).groupby(numbers["sid"]).cumsum()
    in_seconds = {"session": 1800, "outcome": 20, "first": 600, "collapse": True}
    yield "clicks: sorted integers", numbers, COLUMNS, in_seconds
    log = pd.DataFrame(
        {
            "sid": "user " + numbers["sid"].astype(str),
            "eid": pd.to_datetime(numbers["eid"] + numbers["sid"] * 60, unit="s"),
            "item": "page " + numbers["item"].astype(str),
        }
    ).sort_values("eid", ignore_index=True)
    yield "clicks: text, in order of time", log, COLUMNS, _make_preprocessing("30min", "page 20", "10min")
    baskets = generators.generate_baskets(settings.scale_size(40_000))
    top_item = baskets["item"].mode()[0]
    yield "baskets: sorted integers", baskets, COLUMNS, _make_preprocessing(1, top_item, 4)
    yield (
        "baskets: shuffled integers",
        baskets.sample(frac=1, random_state=0),
        COLUMNS,
        _make_preprocessing(1, top_item, 4),
    )
    for name, (columns, preprocessing) in PUBLIC_TABLES.items():
        if (frame := settings.load_table(name)) is not None:
            yield name, frame, dict(zip(COLUMNS, columns, strict=True)), preprocessing


def _make_preprocessing(session: Any, outcome: Any, first: Any) -> dict[str, Any]:
    return {"session": session, "outcome": outcome, "first": first, "collapse": True}


PUBLIC_TABLES = {
    "online_retail": (("CustomerID", "InvoiceDate", "StockCode"), _make_preprocessing("30D", "POST", "7D")),
    "completejourney": (
        ("household_id", "transaction_timestamp", "product_category"),
        _make_preprocessing("14D", "BABY FOODS", "7D"),
    ),
}
