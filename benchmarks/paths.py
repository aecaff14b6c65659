"""`transitions`, `paths` and `variants` compared with DuckDB's window and list queries."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

import seqframe
from benchmarks.harness import Settings, format_ratio, measure_best_time, print_table_header, print_table_row

# The number of distinct items, whose frequencies follow Zipf's law, the rows per group, and the items' type.
SHAPES = ((50, 10, "integers"), (20, 100, "texts"), (1_000, 20, "integers"))
# The times of a group are distinct, so these queries need not merge rows into baskets, as seqframe must.
# They do less than the calls: the first omits the start rows and the rates, and the second the medians.
QUERIES = {
    "transitions": """
        SELECT item, target, count(*) AS n, median(gap) FROM (
            SELECT item, lead(item) OVER w AS target, epoch_us(lead(time) OVER w) - epoch_us(time) AS gap
            FROM frame WINDOW w AS (PARTITION BY user ORDER BY time)
        ) GROUP BY ALL""",
    "paths": """
        SELECT item, second, third, fourth, count(*) AS n FROM (
            SELECT item, lead(item, 1) OVER w AS second, lead(item, 2) OVER w AS third,
                lead(item, 3) OVER w AS fourth, row_number() OVER w AS position
            FROM frame WINDOW w AS (PARTITION BY user ORDER BY time)
        ) WHERE position = 1 GROUP BY ALL""",
    "variants": """
        SELECT history, count(*) AS n, median(span) FROM (
            SELECT list(item ORDER BY time) AS history, epoch_us(max(time)) - epoch_us(min(time)) AS span
            FROM frame GROUP BY user
        ) GROUP BY ALL ORDER BY n DESC LIMIT 20""",
}


def run_suite(settings: Settings) -> None:
    n_rows = settings.scale_size(10_000_000)
    print_table_header(
        f"Transitions, paths and variants of {n_rows:,} shuffled rows",
        *("call", "groups", "items", "seqframe, s", "DuckDB, s", "ratio", "same counts"),
    )
    for n_items, length, kind in SHAPES:
        frame = _generate_log(n_rows, n_rows // length, n_items, kind)
        for name in [name for name in QUERIES if name in (settings.only or QUERIES)]:
            call = partial(
                getattr(seqframe, name),
                frame,
                group="user",
                order="time",
                item="item",
                threads=settings.threads,
            )
            seconds, result = measure_best_time(call, budget=1)
            peer = (
                _measure_duckdb(frame, name, settings.threads, seconds, result)
                if find_spec("duckdb")
                else [None] * 3
            )
            print_table_row(f"`{name}`", n_rows // length, f"{n_items:,} {kind}", seconds, *peer)


def _generate_log(n_rows: int, n_groups: int, n_items: int, kind: str) -> pd.DataFrame:
    rng = np.random.default_rng(n_items)
    popularity = 1 / np.arange(1, n_items + 1)
    items = rng.choice(n_items, n_rows, p=popularity / popularity.sum())
    pages = pd.Series([f"page_{k}" for k in range(n_items)])
    return pd.DataFrame(
        {
            "user": rng.integers(0, n_groups, n_rows),
            "time": pd.to_datetime(1_700_000_000 + rng.permutation(n_rows), unit="s"),
            "item": pages.take(items).array if kind == "texts" else items,
        }
    )


def _measure_duckdb(
    frame: pd.DataFrame, name: str, threads: int, seconds: float, result: pd.DataFrame
) -> list[Any]:
    """Return DuckDB's seconds for the call `name`, their ratio to `seconds`, and whether `result` agrees."""
    import duckdb

    # Without a temp_directory, a query that exceeds the memory limit fails instead of spilling to disk.
    with duckdb.connect(
        config={"threads": threads, "memory_limit": "3GB", "temp_directory": ""}
    ) as connection:
        connection.register("frame", frame)
        try:
            peer_seconds, rows = measure_best_time(lambda: connection.execute(QUERIES[name]).df())
        except duckdb.OutOfMemoryException:
            return ["over 3 GB", None, None]
    return [
        peer_seconds,
        format_ratio(peer_seconds / seconds),
        "yes" if _compare_counts(name, result, rows) else "no",
    ]


def _compare_counts(name: str, result: pd.DataFrame, rows: pd.DataFrame) -> bool:
    """Return whether the counts of seqframe's `result` of the call `name` agree with DuckDB's `rows`."""
    counts = rows["n"]
    if name == "transitions":
        result = result[result["source"] != "^"]
    elif name == "paths":  # the five most frequent first steps
        result = result[(result["depth"] == 1) & (result["item"] != "(other)")]
        counts = rows.groupby("item")["n"].sum().nlargest(len(result))
    return sorted(result["count"]) == sorted(counts)
