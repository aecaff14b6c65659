"""Every call and argument on tables of odd shapes: the worst ratios, the worst growth, and the failures.

Times are CPU seconds. Each table runs half of the cases at 1x, and a few of those at 10x. `--only` selects a
table by its name, or cases by a part of their text, and runs all that it selects at both sizes.
"""

import math
import multiprocessing
import signal
import time
import timeit
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import seqframe
from benchmarks.harness import Settings, format_ratio, print_table_header, print_table_row
from benchmarks.sweep_cases import CASES, Case
from benchmarks.sweep_tables import CommandError, TableLoader, build_namespace, list_table_loaders

ROW_COUNT = 20_000
_WARM_UP_ROW_COUNT = 300
_TIMEOUT_SECONDS = {1: 3, 10: 10}  # by scale
_CASE_STRIDES = {1: 2, 10: 24}  # by scale: a table runs one in this many cases
_MIN_SECONDS = 0.01  # A shorter time counts as this in a denominator.
_PRINTED_ROWS = 25


class Result(NamedTuple):
    seconds: float = math.nan  # NaN if the case was refused or has failed
    failure: str | None = None


type Results = dict[tuple[str, int, str], Result]  # by table, scale and case name


def run_suite(settings: Settings) -> None:
    results = run_sweep(settings)
    neighbours = {case.name: case.neighbour.name for case in CASES if case.neighbour}
    _print_worst_ratios(
        "Worst ratios to the neighbour",
        results,
        {key: (*key[:2], neighbours[key[2]]) for key in results if key[2] in neighbours},
    )
    _print_worst_ratios(
        "Worst growth from 1x to 10x", results, {key: (key[0], 1, key[2]) for key in results if key[1] > 1}
    )
    print_table_header(f"Failures among {len(results):,} runs", "case", "table", "size", "failure")
    for (table, scale, name), result in results.items():
        if result.failure:
            print_table_row(_format_code(name), table, f"{scale}x", result.failure)


def run_sweep(settings: Settings) -> Results:
    """Measure the cases that `settings` selects. A quick run spreads the cases over tiny tables."""
    loaders = list_table_loaders(settings)
    table_names = [name for name in loaders if name in settings.only] or list(loaders)
    patterns = [text for text in settings.only if text not in loaders] or [""]
    selected = [case for case in CASES if any(pattern in case.name for pattern in patterns)]

    with TemporaryDirectory() as directory:  # The forked workers inherit the kernels that this loads.
        namespace = build_namespace(loaders["ordinary"](_WARM_UP_ROW_COUNT), Path(directory))
        for case in _add_neighbours(selected):
            measure_case(case, namespace)

    results: Results = {}
    for index, table in enumerate(table_names):
        for scale in (1,) if settings.quick else (1, 10):
            stride = 1 if settings.only else _CASE_STRIDES[10 if settings.quick else scale]
            run_cases = _add_neighbours(selected[index % stride :: stride])
            row_count = _WARM_UP_ROW_COUNT if settings.quick else scale * ROW_COUNT
            measured = _measure_cases(run_cases, loaders[table], row_count, _TIMEOUT_SECONDS[scale])
            results |= {(table, scale, case.name): r for case, r in zip(run_cases, measured, strict=True)}
    return results


def _add_neighbours(cases: Sequence[Case]) -> list[Case]:
    names = {case.name for case in cases} | {case.neighbour.name for case in cases if case.neighbour}
    return [case for case in CASES if case.name in names]


def measure_case(case: Case, namespace: dict[str, Any]) -> Result:
    """Run `case` once. An error counts as a refusal only if a `raise` statement of seqframe is its source."""
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", seqframe.DataWarning)
            return Result(timeit.timeit(case.statement, case.setup, time.process_time, 1, namespace))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_own = Path(frame.filename).is_relative_to(Path(seqframe.__file__).parent)
        if isinstance(error, CommandError) or (is_own and (frame.line or "").startswith("raise ")):
            return Result()
        return Result(failure=f"{error!r:.100} in {Path(frame.filename).name}:{frame.lineno}")


def _measure_cases(cases: Sequence[Case], load: TableLoader, row_count: int, timeout: float) -> list[Result]:
    """Measure `cases` in a forked worker. After a timeout or a crash, a new worker runs the remainder."""
    results: list[Result] = []
    with TemporaryDirectory() as directory:
        namespace = build_namespace(load(row_count), Path(directory))
        while len(results) < len(cases):
            receiver, sender = multiprocessing.Pipe(duplex=False)
            worker = multiprocessing.get_context("fork").Process(
                target=_send_results, args=(sender, cases[len(results) :], namespace, timeout)
            )
            worker.start()
            sender.close()
            with receiver, suppress(EOFError):
                while True:
                    results.append(receiver.recv())
            worker.join()
            if worker.exitcode == -signal.SIGPROF:
                results.append(Result(failure=f"over {timeout:g} s"))
            elif worker.exitcode:
                results.append(Result(failure=f"exit code {worker.exitcode}"))
    return results


def _send_results(
    sender: Connection, cases: Sequence[Case], namespace: dict[str, Any], timeout: float
) -> None:
    """In the worker: send the result of each case. SIGPROF ends the process after `timeout` CPU seconds."""
    for case in cases:
        signal.setitimer(signal.ITIMER_PROF, timeout)
        result = measure_case(case, namespace)
        signal.setitimer(signal.ITIMER_PROF, 0)
        sender.send(result)


def _print_worst_ratios(title: str, results: Results, baselines: dict[Any, Any]) -> None:
    """Print the cases with the highest ratios of a result to its baseline, each on its worst table."""
    rows = [
        (results[key].seconds / max(results[baseline].seconds, _MIN_SECONDS), key, baseline)
        for key, baseline in baselines.items()
        if baseline in results and not math.isnan(results[key].seconds + results[baseline].seconds)
    ]
    worst_by_case = {key[2]: (ratio, key, baseline) for ratio, key, baseline in sorted(rows)}
    print_table_header(title, "case", "table", "size", "seconds", "baseline, s", "ratio")
    for ratio, key, baseline in sorted(worst_by_case.values(), reverse=True)[:_PRINTED_ROWS]:
        table, scale, name = key
        seconds = results[key].seconds, results[baseline].seconds
        print_table_row(_format_code(name), table, f"{scale}x", *seconds, format_ratio(ratio))


def _format_code(code: str) -> str:
    return "`" + code.replace("|", "\\|") + "`"
