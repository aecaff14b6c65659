"""Sequence mining for pandas. Importing this package adds the `seq` accessor to DataFrames.

>>> import seqframe
>>> df = seqframe.examples.shop()
>>> model = df.seq.mine(group="CUSTOMER_ID", order="TRANSDATE", item="ITEMID", min_length=2, top=1)
>>> model.sequences["sequence"].tolist()
['{bread} -> {jam}']
"""

from importlib import import_module
from typing import Any

from seqframe import _cli_startup, examples, limits  # noqa: F401
from seqframe._accessor_registration import register_dask_accessor
from seqframe._report import Report
from seqframe.api import (
    backtest,
    describe,
    discover,
    evaluate,
    find,
    funnel,
    mine,
    paths,
    recommend,
    report,
    transitions,
    variants,
)
from seqframe.errors import DataWarning, LimitError, TooManySequencesError, UnsupportedArgumentError
from seqframe.model import SequenceModel, read_pmml
lazy from seqframe._io import Source, read_baskets, read_spmf

__all__ = [
    "DataWarning",
    "LimitError",
    "Report",
    "SequenceModel",
    "Source",
    "TooManySequencesError",
    "UnsupportedArgumentError",
    "backtest",
    "describe",
    "discover",
    "evaluate",
    "examples",
    "find",
    "funnel",
    "limits",
    "mine",
    "paths",
    "read_baskets",
    "read_pmml",
    "read_spmf",
    "recommend",
    "report",
    "transitions",
    "variants",
]

register_dask_accessor()


def __getattr__(name: str) -> Any:
    """Compute `__version__`, and import `plot` (which requires matplotlib), on first access."""
    if name == "__version__":
        return import_module("importlib.metadata").version("seqframe")
    if name == "plot":
        return import_module("seqframe.plot")
    raise AttributeError(f"module 'seqframe' has no attribute {name!r}")
