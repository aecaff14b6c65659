"""Dask on two one-thread workers of 4 GB each: compared with the local run, and on 100 million rows.

Every run starts from Parquet files and ends with the sequences. All servers listen on 127.0.0.1 only.
`--only` takes "local" and "large", the names of the two tables.
"""

import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import seqframe
from benchmarks.generators import generate_baskets
from benchmarks.harness import (
    Settings,
    format_ratio,
    measure_best_time,
    print_table_header,
    print_table_row,
    time_call,
)
from benchmarks.workloads import COLUMNS, Workload, iter_workloads, make_workload
from seqframe._dask import dask_mining, shuffle

SUPPORT = 0.005
ARGUMENTS = COLUMNS | {"min_support": SUPPORT, "progress": False}


def run_suite(settings: Settings) -> None:
    requested = settings.only or ["local", "large"]
    frame = _load_ten_million_rows(settings).frame
    if "local" in requested:
        _compare_with_local(frame)
    if "large" in requested:
        _report_large_tables(settings)


def _load_ten_million_rows(settings: Settings) -> Workload:
    """Return the workloads file's quest_200k if there is one, or else a table of its kind."""
    matching = iter_workloads(Settings(workloads=settings.workloads, only=["quest_200k"]))
    return next(matching, None) or make_workload(
        settings, "baskets", generate_baskets(settings.scale_size(200_000))
    )


def _start_cluster() -> LocalCluster:
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="4GB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    )


def _write_parquet_pair(frame: pd.DataFrame, directory: str, name: int = 0) -> None:
    """Write `frame` as two files, so that most groups have rows in both."""
    for half in (0, 1):
        frame[frame["eid"] % 2 == half].to_parquet(Path(directory, f"{name:03}-{half}.parquet"), index=False)


def _mine_on_dask(directory: str) -> Any:
    return seqframe.mine(dd.read_parquet(directory), **ARGUMENTS)


def _compare_with_local(frame: pd.DataFrame) -> None:
    print_table_header(f"{len(frame):,} rows", "run", "sequences", "seconds", "over local")
    with TemporaryDirectory() as directory:
        _write_parquet_pair(frame, directory)
        local, expected = measure_best_time(
            lambda: seqframe.mine(directory, threads=2, **ARGUMENTS).sequences, budget=5
        )
        print_table_row("local, 2 threads", len(expected), local, None)
        with _start_cluster() as cluster, Client(cluster):
            for name, max_replicated_bytes in (
                ("Dask", shuffle.MAX_REPLICATED_BYTES),
                ("Dask, forced level by level", 2**25),
            ):
                with patch.object(shuffle, "MAX_REPLICATED_BYTES", max_replicated_bytes):
                    seconds, found = measure_best_time(lambda: _mine_on_dask(directory).sequences, budget=8)
                pd.testing.assert_frame_equal(found, expected)
                print_table_row(name, len(found), seconds, format_ratio(seconds / local))


def _report_large_tables(settings: Settings) -> None:
    print_table_header(
        "Level by level",
        *("rows", "parts", "sequences", "seconds", "to events (CPU s)", "search (CPU s)", "timings (CPU s)"),
        *("events (MB)", "peak per worker (MB)"),
    )
    with TemporaryDirectory() as directory:
        n_rows = 0
        for start, stop in (0, 5), (5, 10):
            for partition in range(start, stop):
                frame = generate_baskets(settings.scale_size(200_000), part=partition)
                _write_parquet_pair(frame, directory, partition)
                n_rows += len(frame)
            with _start_cluster() as cluster, Client(cluster) as client:
                with patch.object(shuffle, "MAX_REPLICATED_BYTES", 2**18):  # load the kernels on both workers
                    seqframe.mine(
                        dd.from_pandas(frame.head(50_000), npartitions=2), **COLUMNS, top=9
                    ).timings()
                print_table_row(n_rows, *_measure_stages(directory, client))


def _measure_stages(directory: str, client: Client) -> list[object]:
    mine_database = dask_mining.mine_database
    readings = []

    def read_clocks() -> None:
        readings.append(sum(client.run(time.process_time).values()))

    def mine_with_timing(*args: Any) -> Any:
        read_clocks()
        return mine_database(*args)

    read_clocks()
    with patch.object(dask_mining, "mine_database", mine_with_timing):
        seconds, model = time_call(lambda: _mine_on_dask(directory))
    read_clocks()
    model.timings()
    read_clocks()
    database = model._state.context.database
    memory = (
        database.map_reduce(dask_mining.get_database_bytes, np.add) / 1e6,
        max(client.run(_get_peak_bytes).values()) / 1e6,
    )
    return [len(database.partitions), len(model.sequences), seconds, *np.diff(readings).tolist(), *memory]


def _get_peak_bytes(dask_worker: Any) -> int:
    """Return the peak memory that Dask's monitor has recorded for the worker."""
    return max(dask_worker.monitor.quantities["memory"])
