"""Calls and tables that are prone to performance cliffs, each compared with a similar, ordinary call."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import seqframe
from benchmarks.generators import generate_baskets, generate_clicks
from benchmarks.harness import (
    Settings,
    format_ratio,
    measure_best_time,
    print_table_header,
    print_table_row,
    time_call,
)

type Call = tuple[pd.DataFrame, dict[str, Any]]
_PROCESS_LOG_COLUMNS = {"group": "case_id", "order": "timestamp", "item": "activity"}
_RETAIL_COLUMNS = {"group": "CustomerID", "order": "InvoiceDate", "item": "StockCode"}


def run_suite(settings: Settings) -> None:
    defaults: dict[str, Any] = {
        "group": "sid",
        "order": "eid",
        "item": "item",
        "threads": settings.threads,
        "progress": False,
    }

    def measure_mining(frame: pd.DataFrame, arguments: dict[str, Any]) -> tuple[float, int | str]:
        def count_sequences() -> int | str:
            try:
                return len(seqframe.mine(frame, **defaults | arguments).sequences)
            except seqframe.TooManySequencesError:
                return "refused"

        seconds, outcome = time_call(count_sequences)
        return (seconds, outcome) if seconds > 8 else measure_best_time(count_sequences)

    print_table_header(
        "Closed and maximal, over listing all", "table", "all", "seconds", "closed", "time", "maximal", "time"
    )
    for name, (frame, arguments) in _iter_listable_cases(settings):
        listing, size = measure_mining(frame, arguments)
        condensed = [measure_mining(frame, arguments | {"only": only}) for only in ("closed", "maximal")]
        print_table_row(
            name,
            size,
            listing,
            *(cell for seconds, outcome in condensed for cell in (outcome, format_ratio(seconds / listing))),
        )

    print_table_header(
        "Chosen threshold, over a run that is given it", "call", "sequences", "seconds", "time"
    )
    for name, (frame, arguments) in _iter_chosen_threshold_cases(settings):
        seconds, outcome = measure_mining(frame, arguments)
        model = seqframe.mine(frame, **defaults | arguments)
        min_count = int(model.sequences["count"].min()) if "top" in arguments else model.min_count
        given_seconds, _ = measure_mining(frame, arguments | {"top": None, "min_count": min_count})
        print_table_row(name, outcome, seconds, format_ratio(seconds / given_seconds))

    print_table_header("Unusual calls", "call", "sequences", "seconds", "baseline", "seconds")
    for name, call, baseline_name, baseline_call in _iter_unusual_cases(settings):
        seconds, outcome = measure_mining(*call)
        print_table_row(
            name, outcome, seconds, baseline_name, baseline_call and measure_mining(*baseline_call)[0]
        )


def _iter_listable_cases(settings: Settings) -> Iterator[tuple[str, Call]]:
    yield (
        "clicks",
        (generate_clicks(settings.scale_size(10_000)), {"min_support": 0.04 if settings.quick else 0.004}),
    )
    for name, arguments in (
        ("sign", {"min_support": 0.03}),
        ("sepsis", {"min_support": 0.05} | _PROCESS_LOG_COLUMNS),
        ("bpic2011_hospital", {"min_support": 0.45} | _PROCESS_LOG_COLUMNS),
        ("bms1", {"min_count": 36}),
    ):
        if (table := settings.load_table(name)) is not None:
            yield name, (table, arguments)


def _iter_chosen_threshold_cases(settings: Settings) -> Iterator[tuple[str, Call]]:
    yield "clicks, `min_length=4`", (generate_clicks(settings.scale_size(10_000)), {"min_length": 4})
    for name, columns, arguments in (
        ("bpic2011_hospital", _PROCESS_LOG_COLUMNS, {"min_length": 10}),
        ("bpic2011_hospital", _PROCESS_LOG_COLUMNS, {"min_length": 10, "top": 1000}),
        ("bpic2011_hospital", _PROCESS_LOG_COLUMNS, {"per": "event", "window": "7D"}),
        ("online_retail", _RETAIL_COLUMNS, {"min_length": 3, "max_gap": "1D"}),
    ):
        if (table := settings.load_table(name)) is not None:
            text = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
            yield f"{name}, `{text}`", (table.dropna(subset=columns["group"]), columns | arguments)


def _iter_long_group_cases(settings: Settings) -> Iterator[tuple[str, Call, str | None, Call | None]]:
    for name, shape in {
        "groups of five baskets of 200": (settings.scale_size(500), 5, 200, 1_000),
        "groups of 1,000 events": (settings.scale_size(200), 1_000, 1, 100),
        "group of 30,000 events": (1, 30_000, 1, 100),
    }.items():
        table = _generate_independent_items(*shape)
        yield f"{shape[0]} {name}, closed, no threshold", (table, {"only": "closed"}), "bare", (table, {})

    log = _generate_independent_items(settings.scale_size(30_000), 10, 1, 2_000)
    members = log.head(len(log) * 3 // 5)
    guest = log.tail(len(log) * 2 // 5).assign(sid=-1, eid=lambda rows: np.arange(len(rows)))
    for name, arguments in {"": {}, ", `max_gap=3`": {"max_gap": 3}}.items():
        call = (pd.concat([members, guest]), arguments)
        yield f"40% of {len(log):,} rows in one group{name}", call, "without it", (members, arguments)


def _generate_independent_items(n_groups: int, n_events: int, width: int, n_items: int) -> pd.DataFrame:
    """Generate groups of `n_events` events of `width` draws, in which item k has the weight 1 / (k + 3)."""
    weights = 1 / (np.arange(n_items) + 3)
    events = np.arange(n_groups * n_events).repeat(width)
    items = np.random.default_rng(0).choice(n_items, len(events), p=weights / weights.sum())
    return pd.DataFrame({"sid": events // n_events, "eid": events % n_events, "item": items})


def _iter_unusual_cases(settings: Settings) -> Iterator[tuple[str, Call, str | None, Call | None]]:
    yield from _iter_long_group_cases(settings)
    size = 100 if settings.quick else 1_000
    closed = {"only": "closed", "min_count": 2}
    identical_groups = _repeat_group(100, np.arange(size), np.arange(size))
    yield f"100 identical groups of {size:,} events, closed", (identical_groups, closed), None, None
    yield "the same with no threshold and no `only`", (identical_groups, {}), None, None
    yield (
        f"two groups share a basket of {2 * size:,}, closed",
        (_repeat_group(2, 0, np.arange(2 * size)), closed),
        None,
        None,
    )

    shop = generate_baskets(settings.scale_size(10_000))
    rare = np.arange(10 * size) + 10**6
    pruned = {"min_support": 0.1, "prune_implied": True}
    bulk = pd.concat([shop, _repeat_group(1, 0, rare)])
    yield (
        f"`prune_implied`, one basket of {len(rare):,} rare items",
        (bulk, pruned),
        "without it",
        (shop, pruned),
    )

    visits = generate_clicks(settings.scale_size(30_000), items=30 * size)
    pairs = {"min_count": 5, "max_items": 2}
    crawled = pd.concat([visits, _repeat_group(1, np.arange(30 * size), np.arange(30 * size) + 1)])
    yield f"pairs, one crawler visits {30 * size:,} items", (crawled, pairs), "without it", (visits, pairs)

    if (bms1 := settings.load_table("bms1")) is not None:
        closed_arguments = {"min_count": 33, "only": "closed"}
        for bound in ("max_gap", "max_length"):
            yield (
                f"bms1 at 33, closed, `{bound}=1000`",
                (bms1, closed_arguments | {bound: 1000}),
                "no bound",
                (bms1, closed_arguments),
            )
    if (bpic := settings.load_table("bpic2011_hospital")) is not None:
        yield (
            "bpic2011_hospital, `min_length=8`",
            (bpic, _PROCESS_LOG_COLUMNS | {"min_length": 8}),
            "bare",
            (bpic, _PROCESS_LOG_COLUMNS),
        )
        yield (
            "bpic2011_hospital at 30%, maximal",
            (bpic, _PROCESS_LOG_COLUMNS | {"min_support": 0.3, "only": "maximal"}),
            None,
            None,
        )
    if (context := settings.load_table("context")) is not None:
        yield "context, by label", (context, {"label": "label"}), "bare", (context, {})


def _repeat_group(n_groups: int, times: Any, items: np.ndarray) -> pd.DataFrame:
    return pd.concat(pd.DataFrame({"sid": -k, "eid": times, "item": items}) for k in range(n_groups))
