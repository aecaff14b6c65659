"""Ahead-of-time compilation of every kernel, by running each kind of call on synthetic tables.

numba compiles a kernel once per combination of argument types. CI fails if an example in the manual needs
a combination that these warmups do not produce.
"""

import gc
import io
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe import api, examples
from seqframe._encoding import MIN_ROWS_FOR_KERNELS, encode_table, encode_texts
from seqframe._jit import (
    PORTABLE_CPU,
    get_writable_cache_directory,
    limit_threads,
    parallel_map,
    supports_portable_code,
)
from seqframe._mining import precompile_search_stages
from seqframe._options import parse_options
from seqframe.model import read_pmml

_COLUMNS = ("group", "time", "item")
# Some kernels run only on small tables, and some only on large ones.
_SMALL_GROUP_COUNT = 30
_LARGE_GROUP_COUNT = 4_000


def compile_all_kernels(portable: bool = False) -> Path:
    """Fill the kernel cache, and return its directory. `portable` targets PORTABLE_CPU instead of this CPU.

    The warmups run in two subprocesses, because numba compiles on one core. More would mostly compile the
    same kernels.
    """
    if (cache_directory := get_writable_cache_directory()) is None:
        raise OSError("No kernel cache directory is writable. Set NUMBA_CACHE_DIR to one that is.")
    if portable and not supports_portable_code():
        raise ValueError(
            f"This processor does not support {PORTABLE_CPU}. Compile on one that does, or omit --portable."
        )
    cpu_variables = {"NUMBA_CPU_NAME": PORTABLE_CPU, "NUMBA_CPU_FEATURES": ""} if portable else {}

    def run_warmups(names: list[str]) -> None:
        """Run the `WARMUPS` called `names` in a subprocess, and raise ChildProcessError if it fails."""
        command = [sys.executable, "-m", __name__, *names]
        process = subprocess.run(
            command, env=os.environ | cpu_variables, capture_output=True, text=True, errors="replace"
        )
        if process.returncode:
            raise ChildProcessError(f"Compiling the kernels failed: {process.stderr[-2000:]}")

    search_names = [name for name in WARMUPS if name in _SEARCH_WARMUPS]
    parallel_map(run_warmups, [search_names, [name for name in WARMUPS if name not in _SEARCH_WARMUPS]])
    return cache_directory


def _generate_log(n_groups: int) -> pd.DataFrame:
    """Return `n_groups` groups of uneven length, with multi-item events and a pattern in one class."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(n_groups), np.where(np.arange(n_groups) % 100, 12, 80))
    item = rng.choice(list("abcdefghijklmnop"), len(group))
    for earlier, later in ("ab", "bc"):
        item[1:][(item[:-1] == earlier) & (group[1:] % 2 == 0)] = later
    time = np.cumsum(rng.random(len(group)) < 0.8)
    return pd.DataFrame(
        {"group": group, "time": time - time[group.searchsorted(group)], "item": item, "label": group % 2}
    )


def _generate_logs() -> Iterator[pd.DataFrame]:
    """Yield a small and a large log, each with integer and with float times."""
    for log in map(_generate_log, (_SMALL_GROUP_COUNT, _LARGE_GROUP_COUNT)):
        yield from (log, log.assign(time=log["time"] + 0.5))


def warm_up_around_search() -> None:
    """Compile the kernels that `mine` and `to_pmml` call before and after the search, but not the search.

    A child process runs this while the first `mine` compiles the search, so the commonest kernels go first.
    """
    log = _generate_log(_LARGE_GROUP_COUNT)
    api.evaluate(log, ["{a}", "{b}", "{a} -> {b}"], *_COLUMNS, threads=1).to_pmml()
    precompile_search_stages(encode_table(log.sort_values("time"), parse_options(*_COLUMNS)).database)
    api.describe(log.astype({"time": "int32"}), *_COLUMNS)


def _warm_up_mining_kernels() -> None:
    """Compile the kernels of the search, with and without constraints and classes."""
    for log in _generate_logs():
        api.mine(
            log, *_COLUMNS, min_support=0.2, max_gap=3, min_gap=1, window=6, contains="a", prune_implied=True
        )
        api.mine(log, *_COLUMNS, min_support=0.2, label="label", prune_pure=True).class_rules  # noqa: B018
        api.mine(log, *_COLUMNS, top=5, outcome="p", session=2).class_rules  # noqa: B018


def _warm_up_encoding_kernels() -> None:
    """Compile the kernels of encoding and preprocessing, for each integer width and row order."""
    log = _generate_log(_LARGE_GROUP_COUNT)
    for dtype, time_scale, is_shuffled in product(
        ("int8", "int16", "int32", "int64"), (1, 2**40), (False, True)
    ):
        table = pd.DataFrame({"group": log["group"] % 100, "item": log["group"] % 7}).astype(np.dtype(dtype))
        table = table.assign(time=log["time"] * time_scale if time_scale > 1 else log["time"].astype("int32"))
        table = (
            table.sample(frac=1, random_state=0) if is_shuffled else table.sort_values("group", kind="stable")
        )
        for frame in (table, table.astype({"group": "category", "item": "category"})):
            api.describe(frame, *_COLUMNS)
    for log in _generate_logs():
        api.describe(
            log.sample(frac=1, random_state=0), *_COLUMNS, session=2, first=9, outcome="p", collapse=True
        )


def _warm_up_text_id_kernels() -> None:
    """Compile the kernels that encode a long column of many distinct texts."""
    encode_texts(pa.chunked_array([pa.array(np.arange(MIN_ROWS_FOR_KERNELS) + 10**9).cast(pa.string())]))


def _warm_up_matching_kernels() -> None:
    """Compile the kernels of evaluate, the model's methods, PMML and queries."""
    for log in _generate_logs():
        for window, max_lead in ((None, None), (6, 3)):
            model = api.evaluate(
                log,
                ["{a}", "{b}", "{a} -> {b}", "{a} -> {b} -> {c}"],
                *_COLUMNS,
                label="label",
                window=window,
                max_lead=max_lead,
            )
            model.timings(quantiles=[0.5])
            model.timings(rules=model.rules)
            model.sequences_with("a")
            model.rules_with("a")
            model.elements, model.class_rules  # noqa: B018
            for method in (model.match, model.transform, model.predict, model.compare):
                method(log)
            read_pmml(io.BytesIO(str(model.to_pmml()).encode())).rules  # noqa: B018
            for query_call in (api.funnel, api.find):
                query_call(log, "{a} -> !{c} -> {b} | {d}", *_COLUMNS, window=window)


def _warm_up_query_kernels() -> None:
    """Compile the kernels of queries on rows, and of their prefilter for integer and for text items."""
    for log in _generate_logs():
        for items in log["item"], log["item"].map(ord):
            first, second = items.unique()[:2]
            table = log.assign(item=items, product=log.index % 3)
            for query_call, same in product((api.funnel, api.find), (None, "product")):
                query_call(table, f"{{{first}}} -> {{{second}}}", *_COLUMNS, window=1, same=same, by="label")
        api.funnel(log, "{a} -> {late}", *_COLUMNS, define={"late": log["time"] > 40})


def _warm_up_closed_patterns_kernels() -> None:
    """Compile the kernels of closed patterns, on tables with too many frequent patterns to list."""
    for n_groups in (2, 300):
        identical = pd.DataFrame(product(range(n_groups), range(40)), columns=["group", "time"])
        api.mine(identical.assign(item=identical["time"]), *_COLUMNS, min_count=2, only="closed")
    api.mine(_generate_log(_SMALL_GROUP_COUNT), *_COLUMNS, min_support=0.5, max_skip=1, only="closed").rules  # noqa: B018


def _warm_up_value_kernels() -> None:
    """Compile the matcher's kernels for `value` and `weight`."""
    for log in _generate_logs():
        api.mine(log.assign(price=1.5), *_COLUMNS, top=10, value="price", weight="price")


def _warm_up_per_event_kernels() -> None:
    """Compile the kernels of mining, timings and funnels under per='event'."""
    for log in _generate_logs():
        model = api.mine(log, *_COLUMNS, top=100, per="event", window=3)
        model.timings(rules=model.rules)
        api.funnel(log, "{a} -> {b}", *_COLUMNS, per="event", window=3)


def _warm_up_paths_kernels() -> None:
    """Compile the kernels of paths, variants, transitions and report."""
    for log in _generate_logs():
        api.paths(log, "{a}", *_COLUMNS)
        api.variants(log, *_COLUMNS)
        api.transitions(log, *_COLUMNS)
        api.report(log, *_COLUMNS, query="{a} -> {b}")


def _warm_up_discovery_kernels() -> None:
    """Compile the kernels of discover, assess, recommend and backtest."""
    for log in _generate_logs():
        api.discover(log, *_COLUMNS).assess(log)
        api.discover(log, *_COLUMNS, label="label")
        api.recommend(log, *_COLUMNS)
        api.backtest(log, *_COLUMNS)
    api.discover(examples.shop(), "CUSTOMER_ID", "TRANSDATE", "ITEMID")  # dates have a calendar and copies


# These share a process, because the variants of the search kernel share most of their functions.
_SEARCH_WARMUPS = ("mining", "per_event", "closed_patterns", "discovery")
# `value` also searches. It follows the others of its process, so that it finds the search in the cache.
WARMUPS = frozendict(
    mining=_warm_up_mining_kernels,
    encoding=_warm_up_encoding_kernels,
    matching=_warm_up_matching_kernels,
    queries=_warm_up_query_kernels,
    per_event=_warm_up_per_event_kernels,
    closed_patterns=_warm_up_closed_patterns_kernels,
    paths=_warm_up_paths_kernels,
    text_ids=_warm_up_text_id_kernels,
    value=_warm_up_value_kernels,
    discovery=_warm_up_discovery_kernels,
)

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with limit_threads(1):  # also keeps `mine` from starting a process of its own
        for warmup_name in sys.argv[1:]:
            WARMUPS[warmup_name]()
    gc.freeze()  # skips the garbage collection at exit
