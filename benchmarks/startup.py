"""The cost of a fresh process, of the first run ever, and of one small call."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.generators import generate_baskets, generate_clicks
from benchmarks.harness import (
    Settings,
    format_ratio,
    measure_best_time,
    print_table_header,
    print_table_row,
    time_call,
)
from benchmarks.workloads import make_workload

BARE_CALL = """
import sys, pandas as pd, seqframe
pd.read_parquet(sys.argv[1]).seq.mine(*sys.argv[2:]).rules
"""


def run_suite(settings: Settings) -> None:
    print_table_header("A fresh process", "what it does", "seconds", "over the first")
    import_seconds, _ = measure_best_time(partial(_run_python, "-c", "import pandas, numba"), budget=2)

    def report_time(name: str, seconds: float) -> None:
        print_table_row(name, seconds, format_ratio(seconds / import_seconds))

    report_time("import pandas, numba", import_seconds)
    report_time(
        "import seqframe", measure_best_time(partial(_run_python, "-c", "import seqframe"), budget=2)[0]
    )
    with TemporaryDirectory() as directory:
        name = "online_retail"
        columns = ["CustomerID", "InvoiceDate", "StockCode"]
        if (path := settings.find_table_path(name)) is None:
            name = "baskets"
            columns = ["sid", "eid", "item"]
            path = Path(directory, "baskets.parquet")
            generate_baskets(settings.scale_size(10_000)).to_parquet(path)
        flags = [
            f"--{role}={column}" for role, column in zip(("group", "order", "item"), columns, strict=True)
        ]
        conversion = ["-m", "seqframe", "mine", str(path), *flags, "-o", f"{directory}/model.pmml"]
        jobs = {f"convert {name} to PMML": conversion}
        if not settings.quick:
            jobs["convert it with --threads 1"] = [*conversion, "--threads=1"]
            jobs["make the bare call with its rules"] = ["-c", BARE_CALL, str(path), *columns]
            jobs["seqframe compile"] = ["-m", "seqframe", "compile"]
        for index, (job_name, arguments) in enumerate(jobs.items()):
            run_job = partial(_run_python, *arguments, NUMBA_CACHE_DIR=f"{directory}/cache{index}")
            report_time(f"{job_name}, the first time ever", time_call(run_job)[0])
            report_time(f"{job_name}, again", time_call(run_job)[0])

    print_table_header("A warm call on a thousand rows", "threshold", "sequences", "milliseconds")
    small = make_workload(settings, "clicks", generate_clicks(100, events=11).head(1000))
    for name, support in (("min_support=0.05", 0.05), ("automatic", None)):
        seconds, model = small.time_mining(min_support=support)
        print_table_row(name, len(model.sequences), seconds * 1000)


def _run_python(*arguments: str, **environment: str) -> None:
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True
    )
