"""seqframe compared with the miners on PyPI: the same work, the answers checked, time and peak memory.

seqframe is timed from the DataFrame to `model.sequences`, with kernels loaded. A peer runs in a subprocess,
on input already in its format. Memory is the peak above that of the process before the call. A tight workload
has one item per event, and `max_gap` or `window`.

arulesSequences is not on PyPI. `--estimate-arules` estimates its time as that of a sketch.py next to the
workloads file, multiplied by the workload's "arules_over_sketch".

To time another instruction set, set NUMBA_CPU_NAME to x86-64-v3 or generic.
"""

from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import pandas as pd

from benchmarks.harness import Settings, format_cell, format_ratio, print_table_header, print_table_row
from benchmarks.isolation import Measurement, measure_in_subprocess
from benchmarks.miners import FREQUENT_PATTERN_MINERS, PeerInput, PeerMiner, compute_checksum
from benchmarks.workloads import Workload, iter_workloads, load_sibling_script

_SHORT_SECONDS = 1


def run_suite(settings: Settings) -> None:
    sketch = load_sibling_script(settings, "sketch.py") if settings.estimate_arules else None
    names = [peer.name for peer in FREQUENT_PATTERN_MINERS] + ["arules (estimate)"] * settings.estimate_arules
    title = f"Seconds (peak MB) on {settings.threads} threads"
    print_table_header(title, "workload", "rows", "sequences", "seqframe", *names, "fastest peer / seqframe")
    ratios: dict[str, dict[str, float]] = {"Tight": {}, "Other": {}}
    mismatches = []
    for workload in iter_workloads(settings):
        seconds, model = workload.time_mining()
        if workload.entry.get("answer") not in (None, compute_checksum(model.sequences)):
            mismatches.append(workload.name)
        peer_input = PeerInput.from_workload(workload)
        runs = _run_peers(settings, workload, peer_input, model.sequences)
        if sketch:
            runs.append(
                Measurement(_estimate_arules_seconds(sketch, workload, peer_input))
                if "sketch" in workload.entry
                else Measurement()
            )
        ratio = min(
            (measurement.seconds / seconds for measurement in runs if measurement.seconds), default=None
        )
        if ratio:
            ratios["Tight" if peer_input.is_tight else "Other"][workload.name] = ratio
        cells = map(_format_measurement, [Measurement(seconds, measure_peak_megabytes(workload)), *runs])
        print_table_row(
            workload.name, len(workload.frame), len(model.sequences), *cells, ratio and format_ratio(ratio)
        )
    for family, family_ratios in ratios.items():
        if family_ratios:
            worst = min(family_ratios, key=family_ratios.__getitem__)
            mean = format_ratio(geometric_mean(family_ratios.values()))
            lowest = format_ratio(family_ratios[worst])
            print(f"\n{family}: geometric mean of {len(family_ratios)}, {mean}. Lowest: {lowest} ({worst}).")
    if mismatches:
        raise SystemExit(f"seqframe's answer differs from the workloads file's on {', '.join(mismatches)}.")


def _run_peers(
    settings: Settings, workload: Workload, peer_input: PeerInput, sequences: pd.DataFrame
) -> list[Measurement]:
    """With `--fastest`, the others run only if the peer that the workload names gives no answer."""
    fastest_name = workload.entry.get("peer", "").partition(".")[0]
    runs = {}
    for peer in sorted(FREQUENT_PATTERN_MINERS, key=lambda peer: peer.name.lower() != fastest_name):
        runs[peer] = _measure_peer(peer, peer_input, sequences, settings)
        if settings.fastest and peer.name.lower() == fastest_name and runs[peer].seconds:
            break
    return [runs.get(peer, Measurement()) for peer in FREQUENT_PATTERN_MINERS]


def _measure_peer(
    peer: PeerMiner, peer_input: PeerInput, sequences: pd.DataFrame, settings: Settings
) -> Measurement:
    """Run `peer` once, or twice if it takes under a second, and return the faster run."""
    first = peer.measure_run(peer_input, sequences, settings.timeout, settings.peer_python)
    if not first.seconds or first.seconds >= _SHORT_SECONDS:
        return first
    second = peer.measure_run(peer_input, sequences, settings.timeout, settings.peer_python)
    return second if second.seconds and second.seconds < first.seconds else first


def measure_peak_megabytes(workload: Workload) -> float | None:
    """Return the peak memory of mining `workload`, on top of its frame and the loaded kernels."""
    return measure_in_subprocess(_prepare_warm_mining, workload, timeout=3600, digest=bool).megabytes


def _prepare_warm_mining(workload: Workload) -> Callable[[], Any]:
    """Load the kernels on a small sample, and return the call that mines all of `workload`."""
    workload._replace(frame=workload.frame.head(1000)).mine_model(min_count=1, max_items=2)
    return workload.mine_model


def _estimate_arules_seconds(sketch: dict[str, Any], workload: Workload, peer_input: PeerInput) -> float:
    join = sketch[workload.entry["sketch"]]
    seconds, _ = sketch["run"](
        peer_input.rows, peer_input.min_count, peer_input.time_bounds.get("max_gap", 0), join
    )
    return seconds * workload.entry["arules_over_sketch"]


def _format_measurement(run: Measurement) -> str:
    memory = "" if run.megabytes is None else f" ({run.megabytes:,.0f})"
    return run.failure or format_cell(run.seconds) + memory
