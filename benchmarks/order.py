"""`discover` without classes on tables that have no order, and on the same tables with planted order."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

import seqframe
from benchmarks.findings import iter_tables
from benchmarks.harness import Settings, format_ratio, measure_best_time, print_table_header, print_table_row
from benchmarks.workloads import COLUMNS as TABLE_COLUMNS
from tests.support import order_tables
from tests.support.planted_tables import generate_planted_table

COLUMNS = ("group", "time", "item")
type Generator = Callable[[int], pd.DataFrame]  # of a seed

# The placebos into which pairs can be planted.
BACKGROUNDS: dict[str, Generator] = {
    "preferences": order_tables.generate_preferences,
    "preferences and launches": order_tables.generate_launches,
    "the same, 60 events a group": partial(order_tables.generate_launches, n_groups=600, mean_length=60),
    "a daily cycle": order_tables.generate_cycles,
    "a weekly cycle": partial(order_tables.generate_cycles, cycle_days=7),
    "visits to one family of items": order_tables.generate_bursts,
}
PLACEBOS: dict[str, tuple[Generator, dict[str, Any]]] = {
    **{name: (generate, {}) for name, generate in BACKGROUNDS.items()},
    "launches, 300 groups": (partial(order_tables.generate_launches, n_groups=300), {}),
    "launches, max_gap='30D'": (order_tables.generate_launches, {"max_gap": "30D"}),
    "copied groups": (order_tables.generate_copies, {}),
    "users' habits, session='30min'": (order_tables.generate_habits, {"session": "30min"}),
    "an accessory of an ordered pair, min_length=3": (order_tables.generate_accessories, {"min_length": 3}),
}
CHAIN_SETTINGS: list[dict[str, Any]] = [
    {},
    {"max_skip": 0, "seasonal": True},
    {"max_skip": 8, "width": 3},
    {"n_groups": 400},
]
SHUFFLED_TABLES = ("online_retail", "clicks", "sepsis")


def run_suite(settings: Settings) -> None:
    seeds = range(settings.scale_size(20))

    def discover(frame: pd.DataFrame, **arguments: Any) -> pd.DataFrame:
        return seqframe.discover(
            frame, *COLUMNS, threads=settings.threads, progress=False, **arguments
        ).sequences

    print_table_header("Placebos without order", "placebo", "runs", "runs with an arrow")
    for name, generate, arguments in _iter_placebos(settings):
        n_false = sum((discover(generate(seed), **arguments)["length"] > 1).any() for seed in seeds)
        print_table_row(name, len(seeds), int(n_false))

    print_table_header("Planted order", "table", "planted", "found", "other findings")
    cases = {f"pairs among {name}": partial(_plant_pairs, generate) for name, generate in BACKGROUNDS.items()}
    cases |= {f"chains in noise, {case}": partial(generate_planted_table, **case) for case in CHAIN_SETTINGS}
    for name, generate_case in cases.items():
        results = [
            (set(planted), set(discover(frame)["sequence"]))
            for frame, planted in map(generate_case, seeds[:5])
        ]
        print_table_row(
            name,
            sum(len(planted) for planted, _ in results),
            sum(len(planted & found) for planted, found in results),
            sum(len(found - planted) for planted, found in results),
        )

    print_table_header("assess compared with compare", "table", "sequences", "seconds", "over compare")
    for name, frame in iter_tables(settings):
        model = seqframe.mine(
            frame, **TABLE_COLUMNS, top=settings.scale_size(2_000), threads=settings.threads
        )
        assess_seconds, _ = measure_best_time(partial(model.assess, frame))
        compare_seconds, _ = measure_best_time(partial(model.compare, frame))
        print_table_row(
            name, len(model.sequences), assess_seconds, format_ratio(assess_seconds / compare_seconds)
        )


def _iter_placebos(settings: Settings) -> Iterator[tuple[str, Generator, dict[str, Any]]]:
    """Yield the name, the generator and the arguments of each placebo, with shuffled public tables last."""
    for name, (generate, arguments) in PLACEBOS.items():
        yield name, generate, arguments
    for name, frame in iter_tables(settings) if settings.data else ():
        if name in SHUFFLED_TABLES:
            shuffle = partial(order_tables.shuffle_events, frame.set_axis(list(COLUMNS), axis=1))
            yield f"{name}, each group's events shuffled", shuffle, {"min_length": 2}


def _plant_pairs(generate: Generator, seed: int) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of `generate` with ordered pairs planted in it, and their texts."""
    return order_tables.plant_pairs(generate(seed), seed)
