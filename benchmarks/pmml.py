"""Writing and reading PMML with timings: the time beside bare lxml, and how memory grows with the file."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lxml import etree

import seqframe
from benchmarks import generators
from benchmarks.harness import Settings, print_table_header, print_table_row
from benchmarks.isolation import measure_in_subprocess


def run_suite(settings: Settings) -> None:
    print_table_header(
        "PMML", "sequences", "rules", "file MB", "write s", "write MB", "read s", "read MB", "lxml s"
    )
    for top in map(settings.scale_size, (10_000, 50_000, 100_000)):
        with TemporaryDirectory() as directory:
            path = Path(directory, "model.pmml")
            written = measure_in_subprocess(
                _prepare_write, path, top, settings.threads, timeout=settings.timeout, digest=int
            )
            if written.failure:
                print_table_row(top, written.failure)
                continue
            read = measure_in_subprocess(_prepare_read, path, timeout=settings.timeout, digest=int)
            parsed = measure_in_subprocess(_prepare_parse, path, timeout=settings.timeout, digest=bool)
            size = path.stat().st_size / 1e6
            print_table_row(
                top,
                written.value,
                size,
                *written[:2],
                read.failure or read.seconds,
                read.megabytes,
                parsed.seconds,
            )


def _prepare_write(path: Path, top: int, threads: int) -> Callable[[], Any]:
    model = generators.generate_baskets(5_000).seq.mine("sid", "eid", "item", top=top, threads=threads)
    model.to_pmml(path.with_name("small.pmml"), sequences=model.sequences[:9], rules=model.rules[:9])

    def write_model() -> int:
        model.to_pmml(path)
        return len(model.rules)

    return write_model


def _prepare_parse(path: Path) -> Callable[[], Any]:
    return lambda: etree.parse(path)


def _prepare_read(path: Path) -> Callable[[], Any]:
    seqframe.read_pmml(path.with_name("small.pmml"))
    return lambda: len(seqframe.read_pmml(path).sequences)
