"""The time that `tiebreak` and `epoch_unit` add to encoding, for logs in several row orders."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import Settings, measure_best_time, print_table_header, print_table_row
from seqframe._encoding.encoder import encode_table
from seqframe._jit.parallel import limit_threads
from seqframe._options import Options

_VARIANTS = frozendict(
    {"tiebreak=True": {"tiebreak": True}, "a column": {"tiebreak": "tie"}, "epoch_unit": {"epoch_unit": "s"}}
)


def run_suite(settings: Settings) -> None:
    n_rows = settings.scale_size(2_000_000)
    print_table_header(f"Time added to encoding {n_rows:,} rows", "log", "encoding, s", *_VARIANTS)
    for name, log in _generate_logs(n_rows):
        with limit_threads(settings.threads):
            baseline, *durations = (
                measure_best_time(partial(encode_table, log, Options("group", "time", "item", **arguments)))[
                    0
                ]
                for arguments in ({}, *_VARIANTS.values())
            )
        print_table_row(name, baseline, *(f"{seconds / baseline - 1:+.0%}" for seconds in durations))


def _generate_logs(n_rows: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield named logs of 20 rows a group, in which about a third of the rows tie with the one before."""
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {
            "group": np.arange(n_rows) // 20,
            "time": 1_700_000_000 + np.cumsum(rng.integers(3, size=n_rows)) % 10**5,
            "item": rng.integers(100, size=n_rows),
            "tie": np.arange(n_rows),
        }
    ).sort_values(["group", "time", "tie"], ignore_index=True)
    by_time = log.sort_values(["time", "tie"], ignore_index=True)
    shuffled = log.sample(frac=1, random_state=0, ignore_index=True)
    yield "sorted by group", log
    yield "sorted by group, no ties", log.assign(time=np.arange(n_rows))
    yield "sorted by time", by_time
    yield "sorted by time, text ids and items", by_time.astype({"group": "str", "item": "str"})
    yield "shuffled", shuffled
    yield "shuffled, 100 long groups", shuffled.assign(group=shuffled["group"] * 2_000 // n_rows)
