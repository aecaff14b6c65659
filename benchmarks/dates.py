"""Order columns of text: the time to read them, compared with pandas when it is given the format."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import (
    Settings,
    format_ratio,
    measure_best_time,
    print_table_header,
    print_table_row,
    time_call,
)
from seqframe._encoding.order.sort_keys import encode_order
from seqframe._jit.parallel import limit_threads
from seqframe._options import Options

_DATE_FORMATS = [  # of the day and of the time
    ("%Y-%m-%d", ""),
    ("%d/%m/%Y", ""),
    ("%Y-%m-%d", "T%H:%M:%S"),
    ("%Y-%m-%d", " %H:%M:%S+01:00"),
    ("%d/%m/%Y", " %H:%M:%S"),
    ("%b %d, %Y", " %I:%M:%S %p"),
]
_PANDAS_SAMPLE_STEP = 10  # it reads one row in this many


def run_suite(settings: Settings) -> None:
    n_rows = settings.scale_size(10_000_000)
    print_table_header(
        f"{n_rows:,} text dates", "example", "s", "ns a row", "pd.to_datetime, ns a row", "speed-up"
    )
    for day, time in _DATE_FORMATS:
        column = _generate_text_dates(day, time, n_rows)
        with limit_threads(settings.threads):
            seconds, _ = measure_best_time(partial(encode_order, [column], Options(order="t"), None))
        sample = column[: n_rows // _PANDAS_SAMPLE_STEP]
        date_format = day + time.replace("+01:00", "%z")
        pandas_seconds = (
            time_call(partial(pd.to_datetime, sample, format=date_format))[0] * _PANDAS_SAMPLE_STEP
        )
        print_table_row(
            f"`{column[0]}`",
            seconds,
            seconds / n_rows * 1e9,
            pandas_seconds / n_rows * 1e9,
            format_ratio(pandas_seconds / seconds),
        )


def _generate_text_dates(day: str, time: str, n_rows: int) -> pd.Series:
    """Return `n_rows` random times within three years, as text in the formats `day` and `time`."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2022-01-01", "2024-12-31").strftime(day)
    times_of_day = pd.date_range("2022-01-01", periods=86_400, freq="s").strftime(time) if time else [""]
    parts = [
        pa.array(list(texts)).take(rng.integers(len(texts), size=n_rows)) for texts in (days, times_of_day)
    ]
    return pd.Series(pd.arrays.ArrowExtensionArray(pc.binary_join_element_wise(*parts, "")))
