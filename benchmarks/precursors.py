"""Placebos, power and speed of `discover(per="event")`, and placebos of `by_group` and `compare`."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import seqframe
from benchmarks.alarm_logs import FAILURE, PLACEBOS, generate_alarm_log
from benchmarks.findings import COLUMNS_BY_TABLE
from benchmarks.harness import Settings, format_ratio, measure_best_time, print_table_header, print_table_row
from benchmarks.placebo_tables import COLUMNS, OUTCOME, generate_cases, generate_visits, insert_random_outcome

MECHANISMS = ("per_group", "per_event")
STREAM_ARGUMENTS: dict[str, Any] = {
    "group": "machine",
    "order": "time",
    "item": "alarm",
    "per": "event",
    "window": "10min",
}


def run_suite(settings: Settings) -> None:
    seeds = range(1 if settings.quick else 100)
    _print_precursor_placebos(seeds)
    _print_grouped_placebos(settings, seeds[:20])
    _print_precursor_speed(settings)
    _print_classifier_placebos(settings, seeds[:5])
    _print_comparison_placebos(seeds[:40])


def _print_precursor_placebos(seeds: range) -> None:
    def list_findings(placebo: str, precursor: tuple[str, ...]) -> list[list[str]]:
        logs = (generate_alarm_log(placebo, seed, precursor) for seed in seeds)
        models = (seqframe.discover(log, **STREAM_ARGUMENTS, outcome=FAILURE) for log in logs)
        return [model.sequences["sequence"].tolist() for model in models]

    print_table_header(
        f"Precursors, in {len(seeds)} runs", "failures", "any false finding", "an alarm leads", "a pair leads"
    )
    for placebo in PLACEBOS:
        print_table_row(
            placebo,
            sum(map(bool, list_findings(placebo, ()))),
            sum(found[:1] == ["{alarm 7}"] for found in list_findings(placebo, ("alarm 7",))),
            sum(
                found[:1] == ["{alarm 7} -> {alarm 3}"]
                for found in list_findings(placebo, ("alarm 7", "alarm 3"))
            ),
        )


def _print_grouped_placebos(settings: Settings, seeds: range) -> None:
    def count_runs_with_finding(table: pd.DataFrame, mechanism: str) -> int:
        tables = (insert_random_outcome(table, mechanism, seed) for seed in seeds)
        arguments: dict[str, Any] = {**COLUMNS, "per": "event", "outcome": OUTCOME, "window": "1h"}
        return sum(not seqframe.discover(table, **arguments).sequences.empty for table in tables)

    print_table_header(f"Runs of {len(seeds)} with a false precursor, in short groups", "table", *MECHANISMS)
    for name, table in _iter_tables(settings):
        print_table_row(name, *(count_runs_with_finding(table, mechanism) for mechanism in MECHANISMS))


def _print_precursor_speed(settings: Settings) -> None:
    print_table_header("Precursors as the log grows", "rows", "failures", "seconds", "bare mine", "over mine")
    for scale, n_failures in (1, 60), (10, 600), (100, 600), (100, 20_000):
        log = generate_alarm_log(
            "per_time",
            0,
            ("alarm 7",),
            max(settings.scale_size(n_failures), 2),
            settings.scale_size(1_500 * scale),
            84 * scale,
        )
        arguments = STREAM_ARGUMENTS | {"threads": settings.threads, "progress": False}
        seconds, _ = measure_best_time(partial(seqframe.discover, log, **arguments, outcome=FAILURE))
        mine_seconds, _ = measure_best_time(partial(seqframe.mine, log, **arguments))
        print_table_row(len(log), n_failures, seconds, mine_seconds, format_ratio(seconds / mine_seconds))


def _print_classifier_placebos(settings: Settings, seeds: range) -> None:
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.pipeline import make_pipeline

    from seqframe.sklearn import SequenceFeatures, by_group

    def measure_aucs(table: pd.DataFrame, mechanism: str, seed: int) -> tuple[float, float, float]:
        table = insert_random_outcome(table, mechanism, seed)
        X, y = by_group(table, "group", order="time", item="item", outcome=OUTCOME, random_state=seed)
        pipeline = make_pipeline(SequenceFeatures("time", "item"), LogisticRegression())
        folds = StratifiedKFold(3, shuffle=True, random_state=seed)
        return (
            cross_val_score(pipeline, X, y, cv=folds, scoring="roc_auc").mean(),
            roc_auc_score(y, X["item"].list.len()),
            roc_auc_score(y, X["time"].map(np.ptp).rank()),
        )

    print_table_header(
        "Mean AUC on a random outcome", "table", "mechanism", "classifier", "events", "time span"
    )
    for (name, table), mechanism in product(_iter_tables(settings), MECHANISMS):
        aucs = np.mean([measure_aucs(table, mechanism, seed) for seed in seeds], axis=0)
        print_table_row(name, mechanism, *(f"{auc:.2f}" for auc in aucs))


def _iter_tables(settings: Settings) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield a generated table, and the process logs of the data directory."""
    yield "generated", generate_cases(0)
    for name in "sepsis", "clicks", "receipt":
        if (table := settings.load_table(name)) is not None:
            yield name, table[list(COLUMNS_BY_TABLE[name])].set_axis(list(COLUMNS.values()), axis=1)


def _print_comparison_placebos(seeds: range) -> None:
    def count_runs_with_change(n_users: int, planted_share: float) -> int:
        models = (
            seqframe.mine(generate_visits(seed, n_users), **COLUMNS, session=30, min_support=0.01)
            for seed in seeds
        )
        return sum(
            model.compare(generate_visits(1_000 + seed, n_users, planted_share))["p_adjusted"].min() <= 0.05
            for seed, model in zip(seeds, models, strict=True)
        )

    print_table_header(
        f"compare with session, in {len(seeds)} runs", "users", "no change", "a planted change"
    )
    for n_users in 10, 150, 1_000:
        print_table_row(
            n_users, int(count_runs_with_change(n_users, 0)), int(count_runs_with_change(n_users, 0.4))
        )
