"""The implementation of each operation for a table in memory or in a file. Each is imported on first use."""

# ruff: noqa: F401
from typing import Any

import pandas as pd

from seqframe._options import Options
lazy from seqframe._discovery import assess_patterns as assess
lazy from seqframe._discovery import compare_patterns as compare
lazy from seqframe._discovery import discover_patterns as discover
lazy from seqframe._encoding import describe_table
lazy from seqframe._io import load_frame
lazy from seqframe._jit import limit_threads
lazy from seqframe._modeling import evaluate_local as evaluate
lazy from seqframe._modeling import mine_local as mine
lazy from seqframe._paths import paths_local as paths
lazy from seqframe._paths import transitions_local as transitions
lazy from seqframe._paths import variants_local as variants
lazy from seqframe._queries import find_local as find
lazy from seqframe._queries import funnel_local as funnel
lazy from seqframe._recommend import recommend_items as recommend
lazy from seqframe._recommend import run_backtest as backtest
lazy from seqframe._report import report_local as report
lazy from seqframe._results import bind_input_local as bind_input
lazy from seqframe._results import match_local as match
lazy from seqframe._results import predict_local as predict
lazy from seqframe._results import transform_local as transform


def describe(data: Any, options: Options) -> pd.Series:
    """Load the table `data`, and return its summary statistics."""
    with limit_threads(options.threads):
        return describe_table(load_frame(data, options), options)
