"""Settings, timers and Markdown output for the suites. A suite is a module with `run_suite(settings)`."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Settings:
    """The command-line options of `python -m benchmarks`."""

    data: Path | None = None
    workloads: Path | None = None
    only: Sequence[str] = ()
    estimate_arules: bool = False
    fastest: bool = False
    peer_python: str = sys.executable
    timeout: float = 45
    threads: int = 2
    quick: bool = False

    def scale_size(self, size: int) -> int:
        """Return the size for a generated input: `size`, or a hundredth of it in a quick run."""
        return max(size // 100, 1) if self.quick else size

    def find_table_path(self, name: str) -> Path | None:
        """Return the path of `name`.parquet in the data directory, or None if there is no such file."""
        path = self.data / f"{name}.parquet" if self.data else None
        return path if path and path.exists() else None

    def load_table(self, name: str) -> pd.DataFrame | None:
        """Read `name`.parquet from the data directory, or return None if there is no such file."""
        return pd.read_parquet(path) if (path := self.find_table_path(name)) else None


def time_call[R](call: Callable[[], R]) -> tuple[float, R]:
    """Return the seconds that `call()` takes, and its result."""
    start_time = time.perf_counter()
    result = call()
    return time.perf_counter() - start_time, result


def measure_best_time[R](call: Callable[[], R], budget: float = 0.5) -> tuple[float, R]:
    """Repeat `call` 2 to 9 times, for about `budget` seconds. Return the minimum time and the last result."""
    durations: list[float] = []
    while len(durations) < 2 or (len(durations) < 9 and sum(durations) < budget):
        result = None  # Free the previous result outside the timed section.
        seconds, result = time_call(call)
        durations.append(seconds)
    return min(durations), result  # type: ignore[return-value]


def print_table_header(title: str, *columns: str) -> None:
    """Print the heading and the header row of a Markdown table."""
    print(f"\n### {title}\n")
    print_table_row(*columns)
    print_table_row(*["---"] * len(columns))


def print_table_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(format_cell, cells)), "|", flush=True)


def format_cell(cell: object) -> str:
    """Format a float with three significant digits, an integer with separators, and None as a dash."""
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def format_ratio(ratio: float) -> str:
    """Format a ratio of times, such as "12.5x"."""
    return f"{ratio:,.1f}x" if ratio >= 3 else f"{ratio:.2f}x"
