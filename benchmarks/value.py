"""The cost of `value`, `min_value` and `rank_by`, compared with mining the same table without them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.generators import generate_baskets, generate_clicks
from benchmarks.harness import Settings, format_ratio, print_table_header, print_table_row
from benchmarks.workloads import Workload, make_workload

_RETAIL_COLUMNS = {"group": "CustomerID", "order": "InvoiceDate", "item": "StockCode"}
_TOP_BY_VALUE = {"rank_by": "value", "top": 100}


def run_suite(settings: Settings) -> None:
    print_table_header("Mining by value", "workload", "frequent", "seconds", "selected", "seconds", "ratio")
    for workload, selection in _iter_cases(settings):
        plain_seconds, frequent = workload.time_mining()
        seconds, model = workload.time_mining(value="value", **selection)
        print_table_row(
            workload.name,
            len(frequent.sequences),
            plain_seconds,
            len(model.sequences),
            seconds,
            format_ratio(seconds / plain_seconds),
        )


def _iter_cases(settings: Settings) -> Iterator[tuple[Workload, dict[str, Any]]]:
    """Yield workloads whose tables have a column `value`, each with the arguments that select by it."""
    if (text := settings.load_table("leviathan")) is not None:
        text = text.sort_values(["sid", "eid"])
        text["value"] = np.random.default_rng(0).integers(1, 11, len(text))
        yield make_workload(settings, "leviathan", text, min_count=50), {"min_value": 5424}
    if (retail := settings.load_table("online_retail")) is not None:
        retail["value"] = retail["Quantity"] * retail["UnitPrice"]
        for bounds in {}, {"max_gap": "30D"}, {"window": "60D"}:
            name = " ".join(["online_retail", *bounds])
            yield (
                make_workload(settings, name, retail, **_RETAIL_COLUMNS, min_count=50, **bounds),
                _TOP_BY_VALUE,
            )
    n_groups = settings.scale_size(50_000)
    for name, frame in ("clicks", generate_clicks(n_groups)), ("baskets", generate_baskets(n_groups)):
        frame["value"] = np.random.default_rng(0).lognormal(size=len(frame)).round(2)
        yield make_workload(settings, name, frame, min_count=max(n_groups // 200, 10)), _TOP_BY_VALUE
