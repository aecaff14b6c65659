"""`discover` compared with the bare `mine` and SPMF's GoKrimp, and as tables grow."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

import seqframe
from benchmarks.generators import generate_baskets, generate_clicks
from benchmarks.harness import Settings, format_ratio, measure_best_time, print_table_header, print_table_row
from benchmarks.isolation import measure_in_subprocess
from benchmarks.miners import prepare_gokrimp
from benchmarks.workloads import COLUMNS

COLUMNS_BY_TABLE = {
    "online_retail": ("CustomerID", "InvoiceDate", "StockCode"),
    "completejourney": ("household_id", "transaction_timestamp", "product_category"),
    "clicks": ("client_id", "timestamp", "event"),
    "sepsis": ("case_id", "timestamp", "activity"),
    "bpic2011_hospital": ("case_id", "timestamp", "activity"),
    "receipt": ("case:concept:name", "time:timestamp", "concept:name"),
    "mvad": ("id", "month", "state"),
}
PEER_TIMEOUT_SECONDS = 20


def run_suite(settings: Settings) -> None:
    def time_sequences(call: Callable[..., Any], frame: pd.DataFrame) -> tuple[float, Any]:
        run_call = partial(call, frame, **COLUMNS, threads=settings.threads, progress=False)
        return measure_best_time(lambda: run_call().sequences, budget=0.3)

    print_table_header("discover", "table", "rows", "findings", "seconds", "bare mine", "over mine")
    for name, frame in iter_tables(settings):
        (seconds, found) = time_sequences(seqframe.discover, frame)
        (mine_seconds, _) = time_sequences(seqframe.mine, frame)
        print_table_row(
            name, len(frame), len(found), seconds, mine_seconds, format_ratio(seconds / mine_seconds)
        )

    print_table_header("discover as baskets grow", "groups", "rows", "seconds", "microseconds a row")
    for groups in (12_500, 50_000, 200_000):
        frame = generate_baskets(settings.scale_size(groups))
        seconds, _ = time_sequences(seqframe.discover, frame)
        print_table_row(settings.scale_size(groups), len(frame), seconds, 1e6 * seconds / len(frame))

    if not shutil.which("java"):
        return
    print_table_header("discover compared with SPMF's GoKrimp", "table", "seconds", "GoKrimp", "faster by")
    public_tables = {
        name: settings.load_table(name) for name in ("alice", "sign") if settings.find_table_path(name)
    }
    for name, frame in (public_tables or {"clicks": generate_clicks(settings.scale_size(2_000))}).items():
        limit = min(settings.timeout, PEER_TIMEOUT_SECONDS)
        seconds = time_sequences(seqframe.discover, frame)[0]
        peer = measure_in_subprocess(
            prepare_gokrimp, frame, timeout=limit, digest=bool, python=settings.peer_python
        )
        if peer.seconds:
            print_table_row(name, seconds, peer.seconds, format_ratio(peer.seconds / seconds))
        elif peer.failure:
            print_table_row(
                name,
                seconds,
                peer.failure,
                f"over {format_ratio(limit / seconds)}" if peer.failure != "crashed" else None,
            )


def iter_tables(settings: Settings) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each table of the data directory whose columns are known, or else generated ones."""
    if not settings.data:
        yield "clicks", generate_clicks(settings.scale_size(50_000))
        yield "dense_baskets", generate_baskets(settings.scale_size(20_000), events=8, width=4, items=300)
        yield "sparse_baskets", generate_baskets(settings.scale_size(20_000))
        return
    for path in sorted(settings.data.glob("*.parquet")):
        names = list(COLUMNS_BY_TABLE.get(path.stem, COLUMNS.values()))
        if set(names) <= set(pq.read_schema(path).names) and path.stem in (settings.only or [path.stem]):
            yield path.stem, pd.read_parquet(path, columns=names).set_axis(list(COLUMNS.values()), axis=1)
