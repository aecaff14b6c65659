"""A random table gives the same model in any text format, dtype and layout, or requests `date_format`."""

import random
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import seqframe
from tests.dask.test_dask import build_dask_frame
from tests.support.encoding import ARROW_LAYOUTS

dask = pytest.importorskip("dask")

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")

UNAMBIGUOUS_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y", "%a, %d %b %Y", "%d%b%Y", "%Y%m%d"]
AMBIGUOUS_FORMATS = [
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%y",
    "%m/%d/%y",
    "%y/%m/%d",
    "%d-%b-%y",
    "%d%m%Y",
    "%m%d%Y",
]
TIME_FORMATS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S%p"]
NUMBER_FORMATTERS = [
    lambda n: f"{n}",
    lambda n: f"{n:,.1f}",
    lambda n: f"{n:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda n: f" {n:_} ".replace("_", " "),
    lambda n: f"{n:.9e}",
    lambda n: Decimal(n),
]
TEXT_DTYPES = [object, "string[python]", "string[pyarrow]", "category"]
ID_DTYPES = ["Int64", "float64", "Float32", "int64[pyarrow]", "category", object]


def draw_table(rng):
    """Return a random table and a `max_gap` in minutes. Its dates often share the day of the month."""
    n_rows = rng.choice([4, 12, 60])
    freq = rng.choice(["D", "MS", "YS", "367min"])
    start = pd.Timestamp(rng.randrange(1990, 2030), rng.randrange(1, 13), rng.randrange(1, 29))
    timestamps = pd.date_range(start, periods=rng.choice([3, 11, 30]), freq=freq)
    columns = {"g": range(5), "t": list(timestamps), "i": range(8, 12)}
    frame = pd.DataFrame({name: rng.choices(values, k=n_rows) for name, values in columns.items()})
    frame["t"] = frame["t"].mask((frame.index == 1) & (rng.random() < 0.3))
    return frame, int((timestamps[2] - timestamps[0]) / pd.Timedelta(minutes=1))


def reformat_times(frame, gap, rng):
    """Return `frame` with a random time format, its arguments, and that format if it may be ambiguous."""
    times = frame["t"]
    arguments = {"order": "t", "max_gap": f"{gap}min"}
    ambiguous_format = None
    kind = rng.randrange(6)
    day_format = rng.choice(UNAMBIGUOUS_FORMATS + AMBIGUOUS_FORMATS)
    time_format = rng.choice(TIME_FORMATS)
    if kind == 0:
        minutes = (times - times.min()) / pd.Timedelta(minutes=1)
        format_number = rng.choice(NUMBER_FORMATTERS)
        return (
            frame.assign(t=[None if pd.isna(n) else format_number(int(n)) for n in minutes]),
            {"order": "t", "max_gap": gap},
            None,
        )
    if kind == 1:
        dtype = rng.choice(["M8[s]", "M8[ns]", object, "category", "timestamp[ms][pyarrow]"])
        return frame.assign(t=times.astype(dtype)), arguments, None
    if kind == 2:
        frame = frame.assign(t=times.dt.strftime(day_format), c=times.dt.strftime(time_format))
        arguments = arguments | {"order": ["t", "c"]}
    elif kind == 3:
        local = times.dt.tz_localize("UTC").dt.tz_convert(rng.choice(["Europe/Berlin", "Asia/Kolkata"]))
        frame = frame.assign(t=local.dt.strftime(f"{day_format} {time_format} %z"))
    else:
        is_dates = (times.dropna() == times.dropna().dt.normalize()).all() and kind == 4
        frame = frame.assign(
            t=times.dt.strftime(
                day_format if is_dates else day_format + rng.choice([" ", "T", ", "]) + time_format
            )
        )
    ambiguous_format = day_format if day_format in AMBIGUOUS_FORMATS else None
    return frame.astype({"t": rng.choice(TEXT_DTYPES)}), arguments, ambiguous_format


def convert_layout(frame, rng):
    """Return `frame` as a random choice of pandas, list columns, Arrow or Dask."""

    def cast_ids(rows):
        """Cast the group and item columns of `rows` to random dtypes."""
        return rows.astype({name: rng.choice(ID_DTYPES) for name in "gi"})

    kind = rng.choice(["pandas", "lists", "arrow", "dask", "dask"])
    if kind == "lists":
        return frame.astype(object).groupby("g", as_index=False).agg(list)
    if kind == "arrow":
        table = pa.Table.from_pandas(frame, preserve_index=False).combine_chunks()
        layouts = [layout for name, layout in ARROW_LAYOUTS.items() if "list" not in name]
        texts = {name: table[name].chunk(0).cast(pa.string()) for name in "g"}
        if pd.api.types.infer_dtype(frame["t"]) == "string":
            texts["t"] = table["t"].chunk(0).cast(pa.string())
        return pa.table(
            {name: rng.choice(layouts)(texts[name]) if name in texts else table[name] for name in frame}
        )
    if kind == "dask":
        offsets = [0, *sorted(rng.choices(range(len(frame) + 1), k=3)), len(frame)]
        return build_dask_frame(*(cast_ids(frame.iloc[start:stop]) for start, stop in pairwise(offsets)))
    return cast_ids(frame)


def mine_counts(data, **arguments):
    """Mine `data`, and return its `[pattern text, count]` rows and the model."""
    model = seqframe.mine(data, "g", item="i", min_count=1, max_items=3, **arguments)
    return model.sequences[["sequence", "count"]].to_numpy().tolist(), model


@pytest.mark.parametrize("seed", range(50))
def test_any_format_gives_the_same_model_or_requests_date_format(seed, monkeypatch):
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda _: 3)
    rng = random.Random(seed)
    frame, gap = draw_table(rng)
    expected, _ = mine_counts(frame, order="t", max_gap=f"{gap}min")
    reformatted, arguments, ambiguous_format = reformat_times(frame, gap, rng)
    data = convert_layout(reformatted, rng)
    with dask.config.set(scheduler="sync"):
        try:
            actual, model = mine_counts(data, **arguments)
        except ValueError:
            assert ambiguous_format
            for table in data, reformatted:  # the layout is never the cause
                with pytest.raises(ValueError, match="date_format"):
                    mine_counts(table, **arguments)
            actual, model = mine_counts(data, **arguments, date_format=ambiguous_format)
        features = model.transform(data)
        features = features if isinstance(features, pd.DataFrame) else features.compute()
    assert actual == expected
    assert np.asarray(features).sum(axis=0).tolist() == [count for _, count in expected]
