"""`per="event"` on one long stream: compared with SPMF's EMMA, and as the stream and the window grow.

The stream for EMMA is leviathan from the data directory, or generated clicks, with the groups concatenated.
EMMA's time includes starting Java and reading its file. Its answer is checked, but for the sequences with an
item that is rare by itself, which it does not find.
"""

import numpy as np
import pandas as pd

from benchmarks.generators import generate_clicks
from benchmarks.harness import Settings, format_cell, format_ratio, print_table_header, print_table_row
from benchmarks.miners import EMMA, PeerInput
from benchmarks.peers import measure_peak_megabytes
from benchmarks.workloads import Workload, make_workload
from seqframe import SequenceModel


def run_suite(settings: Settings) -> None:
    text = settings.load_table("leviathan")
    stream = _concatenate_groups(generate_clicks(settings.scale_size(10_000)) if text is None else text)
    print_table_header(
        f"One stream of {len(stream):,} events",
        "window",
        "min_count",
        "sequences",
        "seqframe",
        "EMMA",
        "ratio",
    )
    for window, min_count in (4, 200), (10, 100):
        workload = _make_stream_workload(settings, stream, window, min_count)
        seconds, model = workload.time_mining()
        peer = EMMA.measure_run(
            PeerInput.from_workload(workload),
            _select_frequent_item_patterns(model),
            settings.timeout,
            settings.peer_python,
        )
        ratio = peer.seconds and format_ratio(peer.seconds / seconds)
        print_table_row(
            window, min_count, len(model.sequences), seconds, peer.failure or format_cell(peer.seconds), ratio
        )

    print_table_header("A longer stream", "events", "window", "max_items", "sequences", "seconds", "peak MB")
    full_stream = _concatenate_groups(generate_clicks(settings.scale_size(500_000), items=100))
    for stream in full_stream.head(len(full_stream) // 10), full_stream:
        for window, max_items in (10, 4), (1_000, 2):
            workload = _make_stream_workload(
                settings, stream, window, len(stream) // 500, max_items=max_items
            )
            seconds, model = workload.time_mining()
            print_table_row(
                len(stream),
                window,
                max_items,
                len(model.sequences),
                seconds,
                measure_peak_megabytes(workload),
            )


def _select_frequent_item_patterns(model: SequenceModel) -> pd.DataFrame:
    sequences = model.sequences
    elements = model.elements
    frequent = elements["item"][elements["sequence_id"].isin(sequences.index[sequences["n_items"] == 1])]
    return sequences.drop(elements["sequence_id"][~elements["item"].isin(frequent)])


def _concatenate_groups(frame: pd.DataFrame) -> pd.DataFrame:
    items = frame.sort_values(["sid", "eid"])["item"].to_numpy()
    return pd.DataFrame({"sid": 1, "eid": np.arange(1, len(items) + 1), "item": items})


def _make_stream_workload(
    settings: Settings, stream: pd.DataFrame, window: int, min_count: int, **arguments: int
) -> Workload:
    return make_workload(
        settings, "stream", stream, per="event", window=window, min_count=min_count, **arguments
    )
