"""The cost of `weight`, compared with mining about as many sequences without it."""

from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.harness import Settings, format_ratio, print_table_header, print_table_row
from benchmarks.workloads import Workload, iter_workloads

_DISTRIBUTIONS = {
    "whole, up to 10^6": lambda rng, n_groups: rng.integers(1, 10**6, n_groups),
    "lognormal": lambda rng, n_groups: rng.lognormal(0, 1.5, n_groups),
}


def run_suite(settings: Settings) -> None:
    print_table_header(
        "Weighted mining", "workload", "weights", "sequences", "seconds", "weighted", "seconds", "ratio"
    )
    ratios = []
    for workload in iter_workloads(settings):
        for name, draw_weights in _DISTRIBUTIONS.items():
            codes, groups = pd.factorize(workload.frame[workload.arguments["group"]])
            weights = draw_weights(np.random.default_rng(0), len(groups))
            weighted = workload._replace(frame=workload.frame.assign(weight=weights[codes]))
            plain_seconds, plain = workload.time_mining()
            arguments = {"weight": "weight", "min_count": None}
            min_support = _find_min_support(weighted, len(plain.sequences), arguments)
            seconds, model = weighted.time_mining(**arguments, min_support=min_support)
            ratios.append(seconds / plain_seconds)
            print_table_row(
                workload.name,
                name,
                len(plain.sequences),
                plain_seconds,
                len(model.sequences),
                seconds,
                format_ratio(ratios[-1]),
            )
    print_table_row("geometric mean", "", "", "", "", "", format_ratio(geometric_mean(ratios)))


def _find_min_support(workload: Workload, n_sequences: int, arguments: dict) -> float:
    """Return a support at which `workload` has about `n_sequences` weighted sequences.

    It is just above that of the last one, which may tie with every subsequence of one heavy group.
    """
    supports = workload.mine_model(**arguments, top=max(n_sequences, 1)).sequences["support"]
    return min(float(supports.iloc[-1]) * 1.001, 1.0)
