"""Time seqframe and print Markdown tables. benchmarks/requirements.txt says how to install the peers."""

import argparse
import os
import platform
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Settings
from seqframe.errors import DataWarning

SUITES = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if "\ndef run_suite(settings" in path.read_text("utf-8")
)
DEFAULT_SUITES = [suite for suite in SUITES if suite != "cluster"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add_argument = parser.add_argument
    add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; all but cluster by default"
    )
    add_argument("--data", type=Path, help="a directory of Parquet tables; without it, data is generated")
    add_argument(
        "--workloads", type=Path, help="a JSON file of workloads, as benchmarks/workloads.py describes"
    )
    add_argument(
        "--only", action="append", default=[], metavar="NAME", help="run this workload alone; may repeat"
    )
    add_argument(
        "--estimate-arules",
        action="store_true",
        help="also estimate arulesSequences; see benchmarks/peers.py",
    )
    add_argument(
        "--fastest", action="store_true", help="run only the peer that the workloads file names as fastest"
    )
    add_argument("--peer-python", default=Settings.peer_python, help="the interpreter that has the peers")
    add_argument("--timeout", type=float, default=Settings.timeout, help="seconds allowed to a peer")
    add_argument("--threads", type=int, default=Settings.threads)
    add_argument("--quick", action="store_true", help="tiny generated inputs, to see that everything runs")
    arguments = vars(parser.parse_args())
    suites = arguments.pop("suites") or DEFAULT_SUITES
    if unknown := set(suites) - set(SUITES):
        parser.error(f"no suite {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}")

    warnings.simplefilter("ignore", DataWarning)
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
    for suite in suites:
        import_module(f"benchmarks.{suite}").run_suite(Settings(**arguments))


if __name__ == "__main__":
    main()
