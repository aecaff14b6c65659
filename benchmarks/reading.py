"""From a CSV, JSON Lines or Parquet file to the search, compared with Arrow reading the same file."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks.harness import Settings, format_ratio, print_table_header, print_table_row
from benchmarks.isolation import Measurement, measure_in_subprocess

NESTED_COLUMNS = ("properties.distinct_id", "properties.time", "event")
PYARROW_READERS = {
    ".csv": pyarrow.csv.read_csv,
    ".jsonl": pyarrow.json.read_json,
    ".parquet": pyarrow.parquet.read_table,
}


def generate_log(row_count: int, ids: str, shuffled: bool) -> pa.Table:
    """Generate a log with 20 rows per group, 5,000 items, and times to the second within a year."""
    rng = np.random.default_rng(0)
    group = rng.integers(0, row_count // 20 + 1, row_count)
    seconds = rng.integers(1_700_000_000, 1_731_000_000, row_count)
    order = np.argsort(seconds) if shuffled else np.lexsort((seconds, group))
    group_ids = (
        pa.array([f"u{k:x}" for k in range(row_count // 20 + 1)]).take(group) if ids == "text" else group
    )
    items = pa.array([f"item-{k}" for k in range(5000)]).take(rng.zipf(1.3, row_count) % 5000)
    return pa.table({"who": group_ids, "when": seconds.astype("M8[s]"), "what": items}).take(order)


def prepare_seqframe(path: Path, warmup_path: Path, threads: int) -> Callable[[], Any]:
    from seqframe._encoding.encoder import encode_table
    from seqframe._io.sources import load_frame
    from seqframe._jit.parallel import limit_threads
    from seqframe._options import parse_options

    def encode_file(path: Path = path) -> Any:
        options = parse_options(*(NESTED_COLUMNS if path.suffix != ".csv" else ("who", "when", "what")))
        with limit_threads(threads):
            return encode_table(load_frame(path, options), options).database.times

    pa.set_cpu_count(threads)
    encode_file(warmup_path)
    return encode_file


def prepare_pyarrow(path: Path, warmup_path: Path, threads: int) -> Callable[[], Any]:
    pa.set_cpu_count(threads)
    read_file = PYARROW_READERS[path.suffix]
    read_file(warmup_path)
    return lambda: read_file(path)


def measure_faster_run(
    prepare: Callable[..., Any], path: Path, warmup_path: Path, settings: Settings
) -> Measurement:
    """Return the faster of two runs, since the cost of page faults varies widely."""
    repeats = range(1 if settings.quick else 2)
    runs = [
        measure_in_subprocess(prepare, path, warmup_path, settings.threads, timeout=settings.timeout)
        for _ in repeats
    ]
    return min(runs, key=lambda run: run.seconds or np.inf)


def write_log(table: pa.Table, path: Path, quoting: str) -> Path:
    """Write `table` as CSV, or else nested like an analytics export, with two fields that are not needed."""
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style=quoting))
        return path
    seconds = table["when"].cast(pa.int64())
    url = pc.binary_join_element_wise("/shop/", table["what"], "")
    fields = ["distinct_id", "time", "url", "width"]
    properties = pc.make_struct(
        table["who"], seconds, url, pc.bit_wise_and(seconds, 1023), field_names=fields
    )
    nested = pa.table({"event": table["what"], "properties": properties})
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(nested, path)
    else:
        with path.open("w") as file:
            for batch in nested.to_batches(100_000):
                batch.to_pandas().to_json(file, orient="records", lines=True)
    return path


CASES = {
    "CSV sorted by group": (".csv", "integer", False, "none"),
    "nested JSON Lines, integer ids": (".jsonl", "integer", True, ""),
    "nested Parquet, integer ids": (".parquet", "integer", True, ""),
    "nested JSON Lines, text ids": (".jsonl", "text", True, ""),
    "nested Parquet, text ids": (".parquet", "text", True, ""),
    "CSV sorted by time": (".csv", "integer", True, "none"),
    "CSV sorted by time, items in quotes": (".csv", "integer", True, "needed"),
    "CSV sorted by time, items and text ids in quotes": (".csv", "text", True, "needed"),
}


def run_suite(settings: Settings) -> None:
    row_count = settings.scale_size(10_000_000)
    columns = "seconds", "pyarrow's", "ratio", "MB", "pyarrow's", "ratio"
    print_table_header(
        f"From a file of {row_count:,} rows to the search, compared with pyarrow reading it", "file", *columns
    )
    for case, (suffix, ids, shuffled, quoting) in [*CASES.items()][: 3 if settings.quick else None]:
        with TemporaryDirectory() as directory:
            table = generate_log(row_count, ids, shuffled)
            path = write_log(table, Path(directory, f"log{suffix}"), quoting)
            warmup_path = write_log(table[:1000], Path(directory, f"small{suffix}"), quoting)
            del table
            seqframe_run, pyarrow_run = (
                measure_faster_run(prepare, path, warmup_path, settings)
                for prepare in (prepare_seqframe, prepare_pyarrow)
            )
        if seqframe_run.failure or pyarrow_run.failure:
            print_table_row(case, seqframe_run.failure or pyarrow_run.failure, *[None] * 5)
            continue
        seconds = seqframe_run.seconds / pyarrow_run.seconds
        memory = seqframe_run.megabytes / max(pyarrow_run.megabytes, 1)
        print_table_row(
            case,
            seqframe_run.seconds,
            pyarrow_run.seconds,
            format_ratio(seconds),
            seqframe_run.megabytes,
            pyarrow_run.megabytes,
            format_ratio(memory),
        )
