"""Classes: what `discover` and `compare` find and cost, and the accuracy of `SequenceFeatures`."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.generators import generate_clicks
from benchmarks.harness import Settings, format_ratio, measure_best_time, print_table_header, print_table_row

COLUMNS = {"group": "sid", "order": "eid", "item": "item"}
ACCURACY_TABLES = ["aslbu", "context", "skating", "splice", "sepsis"]
# Each table's columns for sid, eid and item, and its label column or its outcome.
COLUMNS_BY_TABLE = {
    "sepsis": ("case_id", "timestamp", "activity", {"outcome": "Return ER"}),
    "mvad": ("id", "month", "state", {"label": "gcse5eq"}),
    "receipt": ("case:concept:name", "time:timestamp", "concept:name", {"label": "case:channel"}),
    "clicks": ("client_id", "timestamp", "event", {"outcome": "payment_done"}),
}


def run_suite(settings: Settings) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of regressions that stop at their default number of steps
        tables = dict(_iter_labelled_tables(settings))
        report_costs(settings, tables)
        report_false_positives(settings, tables)
        report_accuracy(settings, tables)


def _iter_labelled_tables(settings: Settings) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield tables of sid, eid, item and label. Groups with an outcome are truncated just before it."""
    names = [
        name
        for name in dict.fromkeys([*ACCURACY_TABLES, *COLUMNS_BY_TABLE])
        if settings.find_table_path(name)
    ]
    for name in names:
        *columns, classes = COLUMNS_BY_TABLE.get(name, (*COLUMNS.values(), {"label": "label"}))
        table = settings.load_table(name)
        frame = table[columns].set_axis(list(COLUMNS.values()), axis=1)
        if "label" in classes:
            yield name, frame.assign(label=table[classes["label"]])
        else:
            end = (
                frame["eid"].where(frame["item"] == classes["outcome"]).groupby(frame["sid"]).transform("min")
            )
            yield name, frame.assign(label=end.notna())[~(frame["eid"] >= end)]
    if not names:
        frame = generate_clicks(settings.scale_size(5_000) + 200, items=20)
        first, second = frame["item"].value_counts().index[:2]
        first_times = frame.pivot_table("eid", "sid", "item", "min")
        yield "generated", frame.assign(label=frame["sid"].map(first_times[first] < first_times[second]))


def report_costs(settings: Settings, tables: dict[str, pd.DataFrame]) -> None:
    from seqframe.sklearn import SequenceFeatures, by_group

    print_table_header(
        "Seconds with classes, compared with the bare `mine` without",
        *("table", "mine", "discover", "discover / mine", "findings", "fit", "fit / mine", "features"),
        "compare / mine",
    )
    for name, frame in tables.items():
        options: dict[str, Any] = {"threads": settings.threads, "progress": False}
        mine_seconds, model = measure_best_time(partial(frame.seq.mine, **COLUMNS, **options))
        discover_seconds, found = measure_best_time(
            partial(frame.seq.discover, **COLUMNS, label="label", **options)
        )
        transformer = SequenceFeatures("eid", "item", **options)
        fit_seconds, _ = measure_best_time(partial(transformer.fit, *by_group(frame, "sid", "label")))
        compare_seconds, _ = measure_best_time(partial(model.compare, frame))
        print_table_row(
            *(
                name,
                mine_seconds,
                discover_seconds,
                format_ratio(discover_seconds / mine_seconds),
                len(found.sequences),
            ),
            *(
                fit_seconds,
                format_ratio(fit_seconds / mine_seconds),
                len(transformer.features_),
                format_ratio(compare_seconds / mine_seconds),
            ),
        )


def report_false_positives(settings: Settings, tables: dict[str, pd.DataFrame]) -> None:
    run_count = 2 if settings.quick else 20
    print_table_header(
        f"Runs of {run_count} with any `p_adjusted` of 0.05 or less, where there is nothing to find",
        *("table", "discover, coin flips", "discover, odds by size", "class_rules, coin flips"),
        *("the same by `p_value`", "compare, random halves"),
    )
    options: dict[str, Any] = {**COLUMNS, "threads": settings.threads, "progress": False}
    for name, frame in tables.items():
        group = frame.groupby("sid").ngroup().to_numpy()
        false_positives = np.zeros(5, int)
        size = pd.Series(np.bincount(group)).rank(pct=True).to_numpy()
        for seed in range(run_count):
            draw = np.random.default_rng(seed).random(len(size))
            random_labels, size_labels = (frame.assign(label=(draw < odds)[group]) for odds in (0.5, size))
            found = [
                result.seq.discover(**options, label="label").sequences
                for result in (random_labels, size_labels)
            ]
            rules = random_labels.seq.mine(**options, label="label").class_rules
            changes = (
                frame[random_labels["label"]].seq.mine(**options).compare(frame[~random_labels["label"]])
            )
            p_values = [result["p_adjusted"] for result in (*found, rules)] + [
                rules["p_value"],
                changes["p_adjusted"],
            ]
            false_positives += [(result <= 0.05).any() for result in p_values]
        print_table_row(name, *false_positives.tolist())


def report_accuracy(settings: Settings, tables: dict[str, pd.DataFrame]) -> None:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.pipeline import make_pipeline

    from seqframe.sklearn import SequenceFeatures, by_group

    print_table_header(
        "Five-fold accuracy of a default logistic regression, averaged over three splits",
        *("table", "single items", "1- to 3-grams", "SequenceFeatures()", "above the better"),
    )
    margins = []
    for name in [name for name in ACCURACY_TABLES if name in tables] or tables:
        frame = tables[name].sort_values(["sid", "eid"], kind="stable")
        X, y = by_group(frame, "sid", "label")
        words = frame["item"].factorize()[0].astype(str)
        texts = pd.Series(words, frame["sid"]).groupby(level=0).agg(" ".join).to_numpy(object)
        folds = [
            fold
            for seed in range(3)
            for fold in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)
        ]
        baseline_features = [
            (CountVectorizer(ngram_range=(1, n), binary=True, token_pattern=r"\S+"), texts) for n in (1, 3)
        ]
        *baselines, seqframe_accuracy = (
            float(cross_val_score(make_pipeline(features, LogisticRegression()), samples, y, cv=folds).mean())
            for features, samples in [
                *baseline_features,
                (SequenceFeatures("eid", "item", threads=settings.threads), X),
            ]
        )
        margins.append(seqframe_accuracy - max(baselines))
        print_table_row(name, *baselines, seqframe_accuracy, f"{margins[-1]:+.3f}")
    print_table_row("mean", None, None, None, f"{np.mean(margins):+.3f}")
