"""A workload is a table and the arguments to mine it with.

A workloads file is JSON of the form `{name: {"data": table, "mine": arguments, "answer": checksum}}`.
The table names a Parquet file in the data directory, and the answer is optional. With `"quest": arguments`
in place of "data", the table is `quest(**arguments)` of a quest.py beside the file. `"peer": name` says which
peer is the fastest.

Without such a file, each table in the data directory that has the columns sid, eid and item is a workload at
its automatic threshold. Without a data directory, the tables are generated.
"""

import json
import runpy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow.parquet as pq

import seqframe
from benchmarks.generators import generate_baskets, generate_clicks
from benchmarks.harness import Settings, measure_best_time

COLUMNS: dict[str, Any] = {"group": "sid", "order": "eid", "item": "item"}


class Workload(NamedTuple):
    name: str
    frame: pd.DataFrame
    arguments: dict[str, Any]  # always with min_count
    entry: dict[str, Any]  # as the workloads file has it

    @property
    def time_bounds(self) -> dict[str, Any]:
        names = ("min_gap", "max_gap", "window")
        return {name: self.arguments[name] for name in names if name in self.arguments}

    def mine_model(self, **changes: Any) -> Any:
        """Mine the workload with `changes` to its arguments, and return the model with `sequences` built."""
        model = seqframe.mine(self.frame, **self.arguments | changes)
        len(model.sequences)
        return model

    def time_mining(self, **changes: Any) -> tuple[float, Any]:
        """Return the seconds from the frame to `model.sequences`, and the model."""
        return measure_best_time(partial(self.mine_model, **changes))


def make_workload(settings: Settings, name: str, frame: pd.DataFrame, **arguments: Any) -> Workload:
    """Return a workload on the columns sid, eid and item, unless `arguments` name others."""
    return Workload(name, frame, COLUMNS | {"threads": settings.threads, "progress": False} | arguments, {})


def iter_workloads(settings: Settings) -> Iterator[Workload]:
    """Yield the workloads that `settings` selects, loading one table at a time."""
    for name, (load, entry) in _list_workload_loaders(settings).items():
        if name in settings.only or not settings.only:
            workload = make_workload(settings, name, load(), **entry.get("mine", {}))._replace(entry=entry)
            if "min_count" not in workload.arguments:
                workload.arguments.update(min_count=workload.mine_model().min_count, min_support=None)
            yield workload


def _list_workload_loaders(
    settings: Settings,
) -> dict[str, tuple[Callable[[], pd.DataFrame], dict[str, Any]]]:
    if settings.workloads:
        entries = json.loads(settings.workloads.read_text())
        return {
            name: (partial(_load_listed_table, settings, entry), entry) for name, entry in entries.items()
        }
    if settings.data:
        paths = sorted(settings.data.glob("*.parquet"))
        usable = [path for path in paths if set(COLUMNS.values()) <= set(pq.read_schema(path).names)]
        return {path.stem: (partial(pd.read_parquet, path), {}) for path in usable}

    def describe_generated(
        generate: Callable[..., pd.DataFrame], groups: int, support: float, **gaps: int
    ) -> Any:
        groups = settings.scale_size(groups)
        return partial(generate, groups), {"mine": {"min_count": max(round(groups * support), 30), **gaps}}

    return {
        "clicks": describe_generated(generate_clicks, 50_000, 0.003),
        "long_clicks": describe_generated(partial(generate_clicks, events=100, items=2_000), 5_000, 0.4),
        "dense_baskets": describe_generated(
            partial(generate_baskets, events=8, width=4, items=300), 20_000, 0.02
        ),
        "sparse_baskets": describe_generated(generate_baskets, 200_000, 0.005),
        "clicks_min_gap": describe_generated(generate_clicks, 50_000, 0.001, min_gap=3),
        "clicks_max_gap": describe_generated(generate_clicks, 50_000, 0.001, max_gap=2),
        "clicks_window": describe_generated(generate_clicks, 50_000, 0.0005, window=6),
    }


def _load_listed_table(settings: Settings, entry: dict[str, Any]) -> pd.DataFrame:
    if "quest" in entry:
        return load_sibling_script(settings, "quest.py")["quest"](**entry["quest"])
    if (table := settings.load_table(entry["data"])) is None:
        raise SystemExit(f"Pass --data with the directory that contains {entry['data']}.parquet.")
    return table


def load_sibling_script(settings: Settings, script: str) -> dict[str, Any]:
    """Run `script` from the directory of the workloads file, and return its globals."""
    return runpy.run_path(str(Path(settings.workloads or ".").resolve().with_name(script)))
