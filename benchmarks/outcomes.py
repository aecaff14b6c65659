"""Outcomes and sessions in class tests: false findings on placebos, power, and the cost of `discover`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Settings, format_ratio, measure_best_time, print_table_header, print_table_row
from benchmarks.placebo_tables import COLUMNS, OUTCOME, generate_cases

# Each table's columns, a value of `first` that leaves most groups, and the pair to plant.
TABLES = {
    "sepsis": (["case_id", "timestamp", "activity"], "1D", ("Admission NC", "CRP")),
    "clicks": (["client_id", "timestamp", "event"], "2min", ("cart", "main")),
    "receipt": (["case:concept:name", "time:timestamp", "concept:name"], "1min", None),
    "online_retail": (["CustomerID", "InvoiceDate", "StockCode"], "30D", None),
}
MECHANISMS = (
    "per group",
    "per event",
    "per time",
    "until the log ends",
    "in season",
    "per item",
    "in place",
    "any time",
)

type NamedTable = tuple[str, pd.DataFrame, str, tuple[str, str] | None]


def run_suite(settings: Settings) -> None:
    tables = [table for table in _iter_tables(settings) if not settings.only or table[0] in settings.only]
    report_outcome_placebos(settings, tables)
    report_session_placebos(settings, tables)
    report_power(settings, tables)
    report_costs(settings, tables)


def _iter_tables(settings: Settings) -> Iterator[NamedTable]:
    """Yield the tables of `TABLES` that the data directory has, or else a generated one."""
    names = [name for name in TABLES if settings.find_table_path(name)]
    for name in names:
        columns, first, pair = TABLES[name]
        table = settings.load_table(name)[columns].dropna().set_axis(list(COLUMNS.values()), axis=1)
        yield (
            name,
            table.assign(time=table["time"].dt.as_unit("us"), item=table["item"].astype(str)),
            first,
            pair,
        )
    if not names:
        yield "generated", generate_cases(0), "1h", ("a", "b")


def add_outcome(table: pd.DataFrame, mechanism: str, seed: int, hazard_ratios: Any = 1.0) -> pd.DataFrame:
    """Return `table` with OUTCOME in some groups, independently of their items.

    "in season" is six times as likely after the last fifth of the events, and "per item" is proportional to
    the size of an event. `hazard_ratios`, by row, multiplies the probability of those and of "per event".
    "in place" replaces random items, and "any time" is uniform over the history of a random group.
    """
    rng = np.random.default_rng(seed)
    if mechanism == "in place":
        is_replaced = rng.random(len(table)) < 0.5 * table["group"].nunique() / len(table)
        return table.assign(item=table["item"].mask(is_replaced, OUTCOME))
    events = (
        table.assign(ratio=hazard_ratios)
        .groupby(["group", "time"], as_index=False)["ratio"]
        .agg(["max", "size"])
    )
    spans = events.groupby("group", as_index=False)["time"].agg(["min", "max"])
    if mechanism == "per group":
        outcomes = events.groupby("group").sample(1, random_state=rng).sample(frac=0.3, random_state=rng)
    elif mechanism == "any time":
        times = spans["min"] + (spans["max"] - spans["min"]) * rng.random(len(spans))
        outcomes = spans.assign(time=times).sample(frac=0.3, random_state=rng)
    elif mechanism in ("per time", "until the log ends"):
        durations = (spans["max"] if mechanism == "per time" else spans["max"].max()) - spans["min"]
        waits = pd.Series(rng.exponential(2, len(spans))) * durations[durations > pd.Timedelta(0)].median()
        outcomes = spans.assign(time=spans["min"] + waits)[waits < durations]
    else:
        weights = {
            "per event": np.ones(len(events)),
            "in season": np.where(events["time"].rank(pct=True) > 0.8, 6, 1),
            "per item": events["size"],
        }[mechanism]
        hazard = 0.35 * len(spans) * weights / weights.sum() * events["max"]
        outcomes = events[rng.random(len(events)) < hazard].drop_duplicates("group")
    outcomes = outcomes[["group"]].assign(time=outcomes["time"] + pd.Timedelta("1us"), item=OUTCOME)
    return pd.concat([table, outcomes], ignore_index=True)


def _detect_findings(settings: Settings, table: pd.DataFrame, **arguments: Any) -> np.ndarray:
    """Return whether `discover` has a finding, and whether any of 300 mined sequences is significant."""
    arguments |= COLUMNS | {"threads": settings.threads, "progress": False}
    models = table.seq.discover(**arguments), table.seq.mine(**arguments, top=300)
    return np.array([(model.class_rules["p_adjusted"] <= 0.05).any() for model in models], int)


def report_outcome_placebos(settings: Settings, tables: list[NamedTable]) -> None:
    run_count = 1 if settings.quick else 10
    print_table_header(
        f"Runs of {run_count} in which `discover` / `class_rules` explains a random outcome",
        "table",
        *MECHANISMS,
    )
    for name, table, first, _ in tables:
        counts = np.zeros((2, len(MECHANISMS), 2), int)
        for seed, index in np.ndindex(run_count, len(MECHANISMS)):
            placebo = add_outcome(table, MECHANISMS[index], seed)
            counts[:, index] += [
                _detect_findings(settings, placebo, outcome=OUTCOME, first=span) for span in (None, first)
            ]
        for title, row in zip((name, f'{name}, `first="{first}"`'), counts, strict=True):
            print_table_row(title, *(f"{found} / {mined}" for found, mined in row))


def report_session_placebos(settings: Settings, tables: list[NamedTable]) -> None:
    run_count = 1 if settings.quick else 20
    print_table_header(
        f"Runs of {run_count} in which `discover` / `class_rules` explains a random label of sessions",
        *("table", "a coin flip per user", "one user in ten", "per session, at each user's own odds"),
    )
    for name, table, _, _ in tables:
        table = table.sort_values(["group", "time"], ignore_index=True)
        user = table.groupby("group").ngroup().to_numpy()
        session = (~(table.groupby("group")["time"].diff() <= pd.Timedelta("30min"))).cumsum().to_numpy()
        counts = np.zeros((3, 2), int)
        for seed in range(run_count):
            odds, draws = np.random.default_rng(seed).random((2, len(table) + 1))
            counts += [
                _detect_findings(settings, table.assign(label=label), label="label", session="30min")
                for label in (odds[user] < 0.5, odds[user] < 0.1, draws[session] < odds[user] ** 3)
            ]
        print_table_row(name, *(f"{found} / {mined}" for found, mined in counts))


def report_power(settings: Settings, tables: list[NamedTable]) -> None:
    run_count = 1 if settings.quick else 10
    ratios = (2, 3, 6)
    print_table_header(
        f"Runs of {run_count} with a planted pair among the first two findings",
        *("table", "pair", *(f"hazard ratio {ratio}" for ratio in ratios)),
    )
    for name, table, _, pair in tables:
        if pair is None:
            continue
        is_exposed = pd.Series(True, table.index)
        for item, compare in zip(pair, (pd.Series.gt, pd.Series.ge), strict=True):
            first_times = table[is_exposed & (table["item"] == item)].groupby("group")["time"].min()
            is_exposed = compare(table["time"], table["group"].map(first_times))
        text = f"{{{pair[0]}}} -> {{{pair[1]}}}"
        counts = np.zeros(len(ratios), int)
        for seed, index in np.ndindex(run_count, len(ratios)):
            planted = add_outcome(table, "per event", seed, np.where(is_exposed, ratios[index], 1))
            found = planted.seq.discover(**COLUMNS, outcome=OUTCOME, threads=settings.threads, progress=False)
            counts[index] += text in found.sequences["sequence"][:2].tolist()
        print_table_row(name, f"`{text}`", *counts.tolist())


def report_costs(settings: Settings, tables: list[NamedTable]) -> None:
    print_table_header(
        "Seconds with an outcome, compared with the bare `mine` without",
        *("table", "rows", "mine", "discover", "discover / mine"),
    )
    inputs = [(name, add_outcome(table, "per event", 0)) for name, table, _, _ in tables]
    for size in 10_000, 100_000:
        table = generate_cases(0, settings.scale_size(size))
        is_exposed = (table["item"] == "a").groupby(table["group"]).cummax()
        inputs.append(("generated, with an effect", add_outcome(table, "per event", 0, 1 + is_exposed)))
    arguments: dict[str, Any] = {**COLUMNS, "threads": settings.threads, "progress": False}
    for name, table in inputs:
        mine_seconds, _ = measure_best_time(partial(table.seq.mine, **arguments))
        seconds, _ = measure_best_time(partial(table.seq.discover, **arguments, outcome=OUTCOME))
        print_table_row(name, len(table), mine_seconds, seconds, format_ratio(seconds / mine_seconds))
