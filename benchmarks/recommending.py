"""The hit rate of `recommend` against the baselines of `backtest`, and its cost against that of `mine`."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import pandas as pd

import seqframe
from benchmarks import generators
from benchmarks.harness import (
    Settings,
    format_ratio,
    measure_best_time,
    print_table_header,
    print_table_row,
    time_call,
)
from benchmarks.isolation import measure_in_subprocess

_SPMF_COLUMNS = ("sid", "eid", "item")
_PROCESS_LOG_COLUMNS = ("case_id", "timestamp", "activity")
# Each table's columns, and `top`: fewer where there are few items.
DEVELOPMENT_TABLES = {
    "online_retail": (("CustomerID", "InvoiceDate", "StockCode"), 10),
    "completejourney": (("household_id", "transaction_timestamp", "product_category"), 10),
    "bms1": (_SPMF_COLUMNS, 10),
    "msnbc": (_SPMF_COLUMNS, 1),
    "sepsis": (_PROCESS_LOG_COLUMNS, 1),
}
HELD_OUT_TABLES = {
    "clicks": (("client_id", "timestamp", "event"), 1),
    "receipt": (("case:concept:name", "time:timestamp", "concept:name"), 1),
    "bpic2011_hospital": (_PROCESS_LOG_COLUMNS, 3),
    "kosarak70k": (_SPMF_COLUMNS, 10),
    "leviathan": (_SPMF_COLUMNS, 10),
    "starcraft2": (_SPMF_COLUMNS, 3),
    "quest_small": (_SPMF_COLUMNS, 10),
}
type Table = tuple[str, pd.DataFrame, tuple[str, ...], int]


def run_suite(settings: Settings) -> None:
    generated = [
        ("generated clicks", generators.generate_clicks(settings.scale_size(20_000)), _SPMF_COLUMNS, 10),
        ("generated baskets", generators.generate_baskets(settings.scale_size(5_000)), _SPMF_COLUMNS, 10),
    ]
    _report_hit_rates("Next items", [*_load_public_tables(settings, DEVELOPMENT_TABLES)], settings)
    _report_hit_rates(
        "Next items in other tables", [*_load_public_tables(settings, HELD_OUT_TABLES), *generated], settings
    )
    print_table_header(
        "Recommending for generated baskets", "groups", "rows", "seconds", "of mine", "MB", "bytes a row"
    )
    for groups in map(settings.scale_size, (12_500, 50_000, 200_000)):
        frame = generators.generate_baskets(groups)
        mine_seconds = measure_best_time(
            partial(seqframe.mine, frame, *_SPMF_COLUMNS, threads=settings.threads, progress=False)
        )[0]
        measurement = measure_in_subprocess(
            _prepare_recommend, frame, settings.threads, timeout=4 * settings.timeout
        )
        if measurement.seconds is None or measurement.megabytes is None:
            print_table_row(groups, len(frame), measurement.failure, None, None, None)
        else:
            memory = measurement.megabytes, measurement.megabytes * 1e6 / len(frame)
            print_table_row(
                groups,
                len(frame),
                measurement.seconds,
                format_ratio(measurement.seconds / mine_seconds),
                *memory,
            )


def _load_public_tables(settings: Settings, specifications: dict[str, Any]) -> Iterator[Table]:
    return (
        (name, frame, *rest)
        for name, rest in specifications.items()
        if (frame := settings.load_table(name)) is not None
    )


def _report_hit_rates(title: str, tables: list[Table], settings: Settings) -> None:
    if not tables:
        return
    methods = ["popular", "repeat", "markov", "recommend"]
    print_table_header(f"{title}: hit rates", "table", "top", *methods, "of the best", "seconds", "of mine")
    gains = []
    for name, frame, columns, top in tables:
        rates = seqframe.backtest(frame, *columns, top=top, threads=settings.threads)["hit_rate"][methods]
        gains.append(rates["recommend"] / rates.drop("recommend").max())
        seconds = time_call(partial(seqframe.recommend, frame, *columns, top=top, threads=settings.threads))[
            0
        ]
        mine_seconds = measure_best_time(
            partial(seqframe.mine, frame, *columns, threads=settings.threads, progress=False)
        )[0]
        print_table_row(
            name, top, *rates, format_ratio(gains[-1]), seconds, format_ratio(seconds / mine_seconds)
        )
    print_table_row("geometric mean", *[""] * 5, format_ratio(geometric_mean(gains)), "", "")


def _prepare_recommend(frame: pd.DataFrame, threads: int) -> Callable[[], Any]:
    seqframe.recommend(frame.head(2_000), *_SPMF_COLUMNS)  # loads the kernels
    return partial(seqframe.recommend, frame, *_SPMF_COLUMNS, threads=threads)
