"""How cost grows with threads and rows, and what the steps around the search cost."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.generators import generate_baskets
from benchmarks.harness import (
    Settings,
    format_ratio,
    measure_best_time,
    print_table_header,
    print_table_row,
    time_call,
)
from benchmarks.peers import measure_peak_megabytes
from benchmarks.workloads import COLUMNS, Workload, iter_workloads, make_workload
from seqframe import SequenceModel
from seqframe._encoding.encoder import encode_table
from seqframe._jit.parallel import limit_threads
from seqframe._options import parse_options
from seqframe._results.model_state import ModelState


def run_suite(settings: Settings) -> None:
    print_table_header(
        f"Seconds by step on {settings.threads} threads",
        *("workload", "sequences", "one thread", "all threads", "speed-up"),
        *("encoding", "search", "sequences frame", "rules", "rules frame"),
    )
    for workload in iter_workloads(settings):
        with limit_threads(settings.threads):
            _report_stages(workload)
    if not settings.only:
        _report_encoding(settings)
        _report_row_scaling(settings)


def _report_stages(workload: Workload) -> None:
    single_thread_seconds, _ = workload.time_mining(threads=1)
    seconds, model = workload.time_mining()

    def time_frame(frame: str) -> tuple[float, pd.DataFrame]:
        return measure_best_time(
            lambda: getattr(SequenceModel(ModelState(model._state.context, model._state.pattern_rows)), frame)
        )

    encoding, _ = measure_best_time(_prepare_encoding(workload.frame, workload.arguments))
    sequences, _ = time_frame("sequences")
    rules, built = time_frame("rules")
    stage_seconds = encoding, seconds - encoding - sequences, sequences
    print_table_row(
        workload.name,
        len(model.sequences),
        single_thread_seconds,
        seconds,
        format_ratio(single_thread_seconds / seconds),
        *stage_seconds,
        len(built),
        rules,
    )


def _prepare_encoding(frame: pd.DataFrame, arguments: dict[str, Any]) -> Callable[[], object]:
    return lambda: encode_table(frame, parse_options(**arguments)).database


def _report_encoding(settings: Settings) -> None:
    rows = generate_baskets(settings.scale_size(200_000)).sample(frac=1, random_state=0, ignore_index=True)
    names = pd.Series([f"C{n:07}" for n in np.random.default_rng(0).permutation(rows["sid"].max() + 1)])
    seconds = rows["eid"].astype("int64") * 86_400 + rows["sid"]
    frame = pd.DataFrame(
        {
            "sid": names.take(rows["sid"]).array,
            "eid": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, unit="s"),
            "item": names.take(rows["item"] % len(names)).array,
        }
    )
    with limit_threads(settings.threads):
        encode_seconds, _ = measure_best_time(_prepare_encoding(frame, COLUMNS))
    sort_seconds, _ = time_call(lambda: frame.sort_values(["sid", "eid"]))
    print_table_header(
        "Shuffled rows with text ids and datetimes", "rows", "to events (s)", "sort_values (s)", "ratio"
    )
    print_table_row(len(frame), encode_seconds, sort_seconds, format_ratio(sort_seconds / encode_seconds))


def _report_row_scaling(settings: Settings) -> None:
    print_table_header("Ten times the rows", "rows", "sequences", "seconds", "growth", "peak MB", "growth")
    previous = None
    for partition_count in (1, 10, 100):
        groups = settings.scale_size(20_000)
        frame = pd.concat(
            [generate_baskets(groups, part=partition) for partition in range(partition_count)],
            ignore_index=True,
        )
        workload = make_workload(
            settings, "baskets", frame, min_count=max(groups // 200, 5) * partition_count
        )
        seconds, model = workload.time_mining()
        megabytes = max(measure_peak_megabytes(workload) or 0.0, 0.1)
        growth = (
            (format_ratio(seconds / previous[0]), format_ratio(megabytes / previous[1]))
            if previous
            else (None, None)
        )
        print_table_row(len(frame), len(model.sequences), seconds, growth[0], megabytes, growth[1])
        previous = seconds, megabytes
