"""Funnels compared with ClickHouse's `windowFunnel`, their scaling, and the matcher on one long stream."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import seqframe
from benchmarks.harness import Settings, format_ratio, measure_best_time, print_table_header, print_table_row
from benchmarks.isolation import measure_in_subprocess

STEPS = (1, 2, 3)
DAY = 86_400
# The number of distinct items, all equally common, and the rows per group.
SHAPES = ((50, 10), (25, 100), (12, 20))
SEQUENCES = ["{1} -> {2}", "{1} -> {2} -> {3}", "{4} -> {4} -> {5} -> {6}"]
COLUMNS = frozendict(group="user", order="time", item="item")
PLAIN_QUERY = "{1} -> {2} -> {3}"
CONDITIONS = frozendict(
    pricey="item == 1 and price > 50", bulk="item == 2 and quantity >= 3", paid="item == 3"
)


class Workload(NamedTuple):
    """A funnel, and the SQL queries that give its counts. Each names its table `Python(frame)`."""

    name: str
    frame: pd.DataFrame
    query: str
    arguments: dict[str, Any]
    statements: list[str]


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all threads
    result: Any


def run_suite(settings: Settings) -> None:
    _report_funnels(settings)
    _report_scaling(settings)
    _report_streams(settings)


def generate_log(n_rows: int, n_items: int, group_length: int) -> pd.DataFrame:
    """Return shuffled rows of 30 days. Each user's rows are about 5 of 5,000 products."""
    rng = np.random.default_rng(n_items)
    users = rng.integers(0, max(n_rows // group_length, 1), n_rows)
    return pd.DataFrame(
        {
            "user": users,
            "time": pd.to_datetime(1_700_000_000 + rng.integers(0, 30 * DAY, n_rows), unit="s"),
            "item": rng.integers(0, n_items, n_rows),
            "product": (users * 7 + rng.integers(0, 5, n_rows)) % 5_000,
            "price": rng.integers(1, 10_000, n_rows) / 100,
            "quantity": rng.integers(1, 10, n_rows),
            "device": pd.array(["android", "ios", "web"]).take(rng.integers(0, 3, n_rows)),
        }
    )


def list_workloads(settings: Settings) -> Iterator[Workload]:
    """Yield the plain funnel on each shape, its variations on the second shape, and those on real data."""
    n_rows = settings.scale_size(10_000_000)
    arguments = {**COLUMNS, "window": "7D"}
    steps = [f"item = {step}" for step in STEPS]
    for n_items, length in SHAPES:
        log = generate_log(n_rows, n_items, length)
        share = f"{len(STEPS) / n_items:.0%} of rows, {length} per group"
        yield Workload(f"{share}, integer items", log, PLAIN_QUERY, arguments, _write_sql(steps))
        pages = pd.array([f"page_{k}" for k in range(n_items)])
        yield Workload(
            f"{share}, text items",
            log.assign(item=pages.take(log["item"])),
            " -> ".join(f"{{page_{step}}}" for step in STEPS),
            arguments,
            _write_sql([f"item = 'page_{step}'" for step in STEPS]),
        )
        if (n_items, length) == SHAPES[1]:
            yield from _list_variations(log, arguments, steps)
    if (retail := settings.load_table("online_retail")) is not None:
        yield from _list_retail_workloads(retail)


def _list_variations(log: pd.DataFrame, arguments: dict[str, Any], steps: list[str]) -> Iterator[Workload]:
    yield Workload(
        "12%, three conditions",
        log,
        " -> ".join(f"{{{name}}}" for name in CONDITIONS),
        arguments | {"item": None, "define": CONDITIONS},
        _write_sql(list(CONDITIONS.values())),
    )
    segment = f"argMinIf(device, (time, device), {steps[0]})"
    yield Workload(
        "12%, by device", log, PLAIN_QUERY, arguments | {"by": "device"}, _write_sql(steps, by=segment)
    )
    yield Workload(
        "12%, same product",
        log,
        PLAIN_QUERY,
        arguments | {"same": "product"},
        _write_sql(steps, same="product"),
    )
    yield Workload(
        "12%, compound group",
        log,
        PLAIN_QUERY,
        arguments | {"group": ["user", "product"]},
        _write_sql(steps, group="user, product"),
    )
    names = pd.array([f"user_{user * 2_654_435_761 % 2**32:08x}" for user in range(log["user"].max() + 1)])
    yield Workload(
        "12%, text group", log.assign(user=names.take(log["user"])), PLAIN_QUERY, arguments, _write_sql(steps)
    )


def _list_retail_workloads(retail: pd.DataFrame) -> Iterator[Workload]:
    frame = retail.dropna(subset="CustomerID").rename(columns={"CustomerID": "user", "InvoiceDate": "time"})
    conditions = {"bought": "Quantity > 0", "returned": "Quantity < 0"}
    arguments = {"group": "user", "order": "time", "define": conditions, "window": "30D"}
    write_sql = partial(_write_sql, list(conditions.values()), days=30)
    query = "{bought} -> {returned}"
    yield Workload(
        "online_retail, same product",
        frame,
        query,
        arguments | {"same": "StockCode"},
        write_sql(same="StockCode"),
    )
    yield Workload(
        "online_retail, compound group",
        frame,
        query,
        arguments | {"group": ["user", "StockCode"]},
        write_sql(group="user, StockCode"),
    )


def _write_sql(
    steps: list[str], group: str = "user", same: str = "", by: str = "", days: int = 7
) -> list[str]:
    """Return the variants of the query for `steps`, all of which drop the other rows before grouping.

    'strict_increase' alone is faster, but gives wrong counts on some tables.
    """
    is_simple = all(step.startswith("item = ") for step in steps)
    row_filter = (
        f"item IN ({', '.join(step[7:] for step in steps)})"
        if is_simple
        else " OR ".join(f"({step})" for step in steps)
    )
    counts = ", ".join(f"countIf(level > {index})" for index in range(len(steps)))
    statements = []
    for modes in "'strict_increase'", "'strict_increase', 'strict_once'":
        levels = f"""
            SELECT {group}, {by or 0} AS segment,
                windowFunnel({days * DAY}, {modes})(toDateTime(time), {", ".join(steps)}) AS level
            FROM Python(frame) WHERE {row_filter} GROUP BY {group}{same and f", {same}"}"""
        if same:
            levels = f"SELECT 0 AS segment, max(level) AS level FROM ({levels}) GROUP BY {group}"
        statements.append(
            f"SELECT {counts} FROM ({levels}) WHERE level > 0 GROUP BY segment ORDER BY segment"
        )
    return statements


def _report_funnels(settings: Settings) -> None:
    print_table_header(
        f"Three steps within 7 days, over {settings.scale_size(10_000_000):,} shuffled rows of 30 days",
        *("rows with a step's item, and variation", "seqframe, s", "chdb, s", "ratio"),
        *("seqframe, CPU s", "chdb, CPU s", "CPU ratio", "same counts"),
    )
    for workload in list_workloads(settings):
        if not settings.only or any(text in workload.name for text in settings.only):
            print_table_row(workload.name, *_compare_with_chdb(workload, settings.threads))


def _compare_with_chdb(workload: Workload, threads: int) -> tuple[Any, ...]:
    """Return the cells of one row. The peer is the fastest SQL query with equal counts, if there is one."""
    ours = _measure_call(
        partial(seqframe.funnel, workload.frame, workload.query, **workload.arguments, threads=threads)
    )
    if not find_spec("chdb"):
        return ours.seconds, None, None, ours.cpu_seconds, None, None, None
    expected = ours.result["count"].tolist()
    runs = [
        _measure_call(partial(_count_with_chdb, workload.frame, sql, threads)) for sql in workload.statements
    ]
    peer = min(runs, key=lambda run: (run.result != expected, run.seconds))
    return (
        *(ours.seconds, peer.seconds, format_ratio(peer.seconds / ours.seconds)),
        *(ours.cpu_seconds, peer.cpu_seconds, format_ratio(peer.cpu_seconds / ours.cpu_seconds)),
        "yes" if peer.result == expected else "no",
    )


def _measure_call(call: Callable[[], Any]) -> Timing:
    """Return the best times of several runs of `call`. Other processes disturb the CPU time less."""
    cpu_durations = []

    def run_call() -> Any:
        start_time = time.process_time()
        result = call()
        cpu_durations.append(time.process_time() - start_time)
        return result

    seconds, result = measure_best_time(run_call, budget=1.5)
    return Timing(seconds, min(cpu_durations), result)


def _count_with_chdb(frame: pd.DataFrame, statement: str, threads: int) -> list[int]:
    """Return the numbers in the result of `statement`. chdb finds `frame` by its name."""
    import chdb

    result = chdb.query(f"{statement} SETTINGS max_threads = {threads}", "CSV")
    return [int(count) for count in result.bytes().replace(b",", b" ").split()]


def _report_scaling(settings: Settings) -> None:
    print_table_header(
        "A funnel with define, same, a gap per arrow, by, period and value",
        "rows",
        "seconds",
        "peak megabytes",
    )
    for n_rows in map(settings.scale_size, (1_000_000, 3_000_000, 10_000_000)):
        seconds, _ = measure_best_time(_prepare_full_funnel(n_rows, settings.threads))
        measurement = measure_in_subprocess(
            _prepare_full_funnel, n_rows, settings.threads, timeout=settings.timeout
        )
        print_table_row(n_rows, seconds, measurement.failure or measurement.megabytes)


def _prepare_full_funnel(n_rows: int, threads: int) -> Any:
    return partial(
        seqframe.funnel,
        generate_log(n_rows, *SHAPES[1]),
        "{pricey} -> {2} -> {3}",
        **COLUMNS,
        define={"pricey": CONDITIONS["pricey"]},
        same="product",
        max_gap=["3D", "7D"],
        by="device",
        period="W",
        value="price",
        threads=threads,
    )


def _report_streams(settings: Settings) -> None:
    calls = ("evaluate", "timings", "funnel")
    print_table_header(
        "One stream of 20 kinds of event, counted by event: seconds, and megabytes of peak memory",
        *("events", "window, in events", *calls, "memory of all three"),
    )
    for n_events, window in (1_000_000, 100), (10_000_000, 100), (10_000_000, 100_000):
        n_events = settings.scale_size(n_events)
        seconds = [
            measure_best_time(call)[0] for call in _build_stream_calls(n_events, window, settings.threads)
        ]
        measurement = measure_in_subprocess(
            _prepare_all_stream_calls, n_events, window, settings.threads, timeout=settings.timeout
        )
        print_table_row(n_events, window, *seconds, measurement.failure or measurement.megabytes)


def _build_stream_calls(n_events: int, window: int, threads: int) -> list[Any]:
    items = np.random.default_rng(0).integers(0, 20, n_events)
    log = pd.DataFrame({"time": np.arange(n_events), "item": items})
    arguments = {"order": "time", "item": "item", "per": "event", "window": window, "threads": threads}
    evaluate = partial(seqframe.evaluate, log, SEQUENCES, **arguments)
    return [
        evaluate,
        evaluate().timings,
        partial(seqframe.funnel, log, "{1} -> !{4} -> {2} -> {3}", **arguments),
    ]


def _prepare_all_stream_calls(n_events: int, window: int, threads: int) -> Any:
    calls = _build_stream_calls(n_events, window, threads)
    return lambda: [call() for call in calls]
