"""`report` compared with `discover`, and the size of its page compared with that of skrub's TableReport."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import pandas as pd

import seqframe
from benchmarks.findings import iter_tables
from benchmarks.generators import generate_clicks
from benchmarks.harness import Settings, format_ratio, measure_best_time, print_table_header, print_table_row
from benchmarks.workloads import COLUMNS


def run_suite(settings: Settings) -> None:
    arguments = COLUMNS | {"threads": settings.threads, "progress": False}

    def render_report(frame: pd.DataFrame) -> bytes:
        return str(seqframe.report(frame, **arguments).to_html()).encode()

    def print_measurements(name: str, frame: pd.DataFrame) -> None:
        seconds, page = measure_best_time(partial(render_report, frame), budget=0.3)
        discover_seconds, _ = measure_best_time(partial(seqframe.discover, frame, **arguments), budget=0.3)
        print_table_row(
            name,
            len(frame),
            seconds,
            discover_seconds,
            format_ratio(seconds / discover_seconds),
            len(page) // 1000,
        )

    columns = ("table", "rows", "seconds", "discover", "over discover", "KB")
    print_table_header("report, to HTML", *columns)
    for name, frame in iter_tables(settings):
        print_measurements(name, frame)
    if not settings.only:
        print_table_header("report as a table grows", *columns)
        for groups in (2_000, 20_000, 200_000):
            print_measurements("clicks", generate_clicks(settings.scale_size(groups)))

    if find_spec("skrub") and (retail := settings.load_table("online_retail")) is not None:
        page = import_module("skrub").TableReport(retail, verbose=0).html()
        print(f"\nskrub's TableReport of online_retail is {len(page.encode()) // 1000:,} KB.")
