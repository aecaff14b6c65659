"""The tables of the sweep, with the columns and values that the statements in sweep_cases.py refer to."""

import pickle
import uuid
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

import seqframe
from benchmarks.harness import Settings
from seqframe.cli import main
from seqframe.sklearn import SequenceFeatures, by_group

type TableLoader = Callable[[int], pd.DataFrame]

_TABLE_CALLS = (
    *("mine", "discover", "evaluate", "describe", "funnel", "find", "paths", "variants", "transitions"),
    *("recommend", "backtest", "report"),
)
_PUBLIC_TABLE_COLUMNS = {
    "online_retail": ["CustomerID", "InvoiceDate", "StockCode"],
    "completejourney": ["household_id", "transaction_timestamp", "product_category"],
    "bpic2011_hospital": ["case_id", "timestamp", "activity"],
    "kosarak70k": ["sid", "eid", "item"],
}


class CommandError(Exception):
    """The command line refused its input."""


def list_table_loaders(settings: Settings) -> dict[str, TableLoader]:
    """Return, by table name, a function from a row count to a table with user, time and item columns."""
    loaders: dict[str, TableLoader] = {
        "ordinary": _generate_log,
        "one_group": lambda rows: _generate_log(rows, group_rows=rows),
        "one_event_groups": partial(_generate_log, group_rows=1.1),
        "long_groups": lambda rows: _generate_log(rows, group_rows=rows / 8),
        "wide_baskets": partial(_generate_log, group_rows=400, event_rows=100, item_count=2_000),
        "many_items": lambda rows: _generate_log(rows, item_count=5 * rows),
        "heavy_ties": partial(_generate_log, event_rows=8, item_count=12),
        "text_keys": lambda rows: _convert_to_text(_generate_log(rows)),
        "compound_keys": lambda rows: _split_keys(_generate_log(rows)),
    }
    for name, columns in _PUBLIC_TABLE_COLUMNS.items():
        if path := settings.find_table_path(name):
            loaders[name] = partial(_read_first_groups, path, columns)
    return loaders


def _generate_log(
    row_count: int, group_rows: float = 20, event_rows: float = 1, item_count: int = 200
) -> pd.DataFrame:
    """Generate a log in order of time. Item k has weight 1 / (k + 3), and a third follow from the last."""
    rng = np.random.default_rng(0)
    user = np.sort(rng.integers(max(round(row_count / group_rows), 1), size=row_count))
    if group_rows < 2:
        user = (np.arange(row_count) / group_rows).astype(int)
    gaps = pd.Series(rng.exponential(3_600, row_count) * (rng.random(row_count) < 1 / event_rows))
    seconds = gaps.groupby(user).cumsum() + rng.uniform(0, 90 * 86_400, row_count)[user]
    weights = 1 / (np.arange(item_count) + 3)
    item = rng.choice(item_count, row_count, p=weights / weights.sum())
    item = np.where(rng.random(row_count) < 1 / 3, (np.roll(item, 1) + 5) % item_count, item)
    time = pd.Timestamp("2025-01-01") + pd.to_timedelta(seconds.round(), unit="s")
    return pd.DataFrame({"user": user, "time": time, "item": item}).sort_values("time", ignore_index=True)


def _convert_to_text(log: pd.DataFrame) -> pd.DataFrame:
    """Return `log` with UUIDs as its group keys, and with times and items as text."""
    return log.assign(
        user=[str(uuid.uuid5(uuid.NAMESPACE_OID, str(user))) for user in log["user"]],
        time=log["time"].dt.strftime("%Y-%m-%dT%H:%M:%S+01:00"),
        item="/catalog/page-" + log["item"].astype(str),
    )


def _split_keys(log: pd.DataFrame) -> pd.DataFrame:
    """Return `log` with a group key of two columns: UUID objects, and text."""
    return log.assign(
        user=[uuid.UUID(int=user // 4) for user in log["user"]], user_site="s" + (log["user"] % 4).astype(str)
    )


def _read_first_groups(path: Path, columns: list[str], row_count: int) -> pd.DataFrame:
    table = pd.read_parquet(path, columns=columns).dropna().set_axis(["user", "time", "item"], axis=1)
    return table.sort_values("user", kind="stable").head(row_count).sort_index().reset_index(drop=True)


def build_namespace(log: pd.DataFrame, directory: Path) -> dict[str, Any]:
    """Return the globals of the cases' statements for `log`. Their files are written to `directory`."""
    columns: dict[str, Any] = {"group": list(log.filter(like="user")), "order": "time", "item": "item"}
    groups = log.groupby(columns["group"], sort=False).ngroup().to_numpy()
    times = pd.to_datetime(log["time"]) if log["time"].dtype == "str" else log["time"]
    table = _add_columns(log, groups, times)
    gaps = times.sort_values().groupby(pd.Series(groups)).diff().dropna()
    a, b, c, *other_items = table["item"].value_counts().index.tolist()

    @cache
    def write_table(suffix: str) -> str:
        path = directory / f"table.{suffix}"
        plain = table.astype({"user": str}) if table["user"].dtype == object else table
        getattr(plain, f"to_{suffix}")(path, index=False)
        return str(path)

    return {
        **{name: partial(_call_on_table, name, table, columns) for name in _TABLE_CALLS},
        "seqframe": seqframe,
        "pickle": pickle,
        "table": table,
        "first_group": table[groups == 0],
        "columns": columns,
        "a": a,
        "b": b,
        "c": c,
        "rare": other_items[min(8, len(other_items) - 1)],
        "items": [a, b, c, *other_items],
        "query": f"{{{a}}} -> {{{b}}} -> {{{c}}}",
        "gap": gaps[gaps > gaps.min() * 0].median(),
        "middle": times.median(),
        "by_group": partial(by_group, table, columns["group"]),
        "SequenceFeatures": partial(SequenceFeatures, order="time", item="item"),
        "draw": _draw_figure,
        "write_table": write_table,
        "run_command": partial(_run_command, directory),
        "flags": [f"--group={name}" for name in columns["group"]] + ["--order=time", "--item=item"],
        "model_path": str(directory / "model.pmml"),
    }


def _add_columns(log: pd.DataFrame, groups: np.ndarray, times: pd.Series) -> pd.DataFrame:
    """Return `log` with a column for each role that an argument can give to one."""
    rng = np.random.default_rng(1)
    row_count = len(log)
    items = pd.factorize(log["item"])[0]
    epoch = times.dt.as_unit("ms").astype("int64") if times.dtype.kind == "M" else times
    return log.assign(
        name="product " + pd.Series(items).astype(str),
        category=items % 40,
        department=items % 5,
        price=rng.lognormal(2, 1, row_count).round(2),
        channel=rng.choice(["web", "app", "shop"], row_count),
        line=rng.permutation(row_count),
        epoch=epoch,
        plan=np.array(["free", "paid"])[groups % 2],
        region=groups % 50,
        spend=rng.lognormal(3, 1, row_count)[groups],
        multiple=groups % 3 + 1,
    )


def _call_on_table(
    name: str, table: pd.DataFrame, columns: dict[str, Any], *args: Any, data: Any = None, **arguments: Any
) -> Any:
    """Run the public call `name` on `table` or `data`, and build the `sequences` of a resulting model."""
    result = getattr(seqframe, name)(table if data is None else data, *args, **columns | arguments)
    if isinstance(result, seqframe.SequenceModel):
        len(result.sequences)
    return result


def _draw_figure(axes: Any) -> None:
    """Render and close the figure that a plotting call has returned `axes` of."""
    plt.gcf().canvas.draw()
    plt.close("all")


def _run_command(directory: Path, *arguments: str, output: str | None = None) -> None:
    """Run the command line in this process, with `-o` a file of the suffix `output`."""
    output_flags = ["-o", str(directory / f"output.{output}")] if output else []
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
        if main([*arguments, *output_flags]):
            raise CommandError(errors.getvalue().splitlines()[-1])
