"""The cost of `taxonomy` in `discover` and in PMML, compared with the products alone."""

import io
from collections.abc import Iterator
from functools import partial

import pandas as pd

import seqframe
from benchmarks.generators import generate_baskets
from benchmarks.harness import Settings, format_ratio, measure_best_time, print_table_header, print_table_row
from benchmarks.workloads import COLUMNS

_LEVELS = ["level_1", "level_2", "level_3"]


def run_suite(settings: Settings) -> None:
    print_table_header("discover with three levels", "table", "items", "products alone", "taxonomy", "ratio")
    for name, frame in _iter_tables(settings):
        discover = partial(seqframe.discover, frame, **COLUMNS, threads=settings.threads, progress=False)
        plain_seconds, _ = measure_best_time(discover)
        seconds, _ = measure_best_time(partial(discover, taxonomy=_LEVELS))
        ratio = format_ratio(seconds / plain_seconds)
        print_table_row(name, frame["item"].nunique(), plain_seconds, seconds, ratio)

    n_members = settings.scale_size(100_000)
    frame = pd.DataFrame({"sid": range(n_members), "eid": 0, "item": range(n_members)})
    frame["category"] = frame["item"] // 50
    super_items = {f"c{key}": items.tolist() for key, items in frame.groupby("category")["item"]}
    print_table_header(f"PMML with {n_members:,} members", "argument", "mine", "to_pmml", "read_pmml")
    for name, value in ("taxonomy", "category"), ("super_items", super_items):
        mine_seconds, model = measure_best_time(
            partial(frame.seq.mine, **COLUMNS, min_count=2, **{name: value})
        )
        write_seconds, text = measure_best_time(model.to_pmml)
        read_seconds, _ = measure_best_time(lambda text=text: seqframe.read_pmml(io.BytesIO(text.encode())))
        print_table_row(name, mine_seconds, write_seconds, read_seconds)


def _iter_tables(settings: Settings) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield tables of baskets, with three generated levels above the item."""
    yield "baskets", _add_levels(generate_baskets(settings.scale_size(50_000)))
    if (retail := settings.load_table("online_retail")) is not None:
        retail = retail.dropna(subset="CustomerID")[["CustomerID", "InvoiceDate", "StockCode"]]
        yield "online_retail", _add_levels(retail.set_axis(list(COLUMNS.values()), axis=1))
    if (journey := settings.load_table("completejourney")) is not None:
        journey = journey.dropna(subset="product_category").iloc[:, :3]
        yield "completejourney", _add_levels(journey.set_axis(list(COLUMNS.values()), axis=1))


def _add_levels(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with three levels, in each of which a value has four neighbouring children."""
    ranks = pd.factorize(frame["item"], sort=True)[0]
    return frame.assign(**{name: ranks // 4 ** (index + 1) for index, name in enumerate(_LEVELS)})
