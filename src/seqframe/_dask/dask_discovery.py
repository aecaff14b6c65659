"""`discover`, `assess` and `compare` on a Dask DataFrame. The null model and the tests use all partitions."""

from math import ceil
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta

from seqframe._core import SequenceDatabase
from seqframe._dask.dask_mining import get_database_bytes
from seqframe._dask.partition_encoding import encode_dask, encode_input_dask
from seqframe._dask.shuffle import get_max_replicated_bytes, select_required_columns
from seqframe._dask.tasks import cancel_on_failure, compute_map_reduce
from seqframe._discovery import (
    assess_database,
    compare_database,
    discover_in_database,
    extend_codebook,
    find_unseen_items,
    select_assessable_rows,
    select_comparable_rows,
    validate_discover_arguments,
)
from seqframe._jit import limit_threads
from seqframe._mining import take_every_nth_group
from seqframe._options import Options
from seqframe._results import InputOverrides, ModelState, encode_input


def discover_dask(
    data: dd.DataFrame, options: Options, *, top: int, alpha: float, repeats: bool | None, kind: Any
) -> ModelState:
    """Return the significant patterns of `data`. Candidates from a sample are tested on all groups."""
    validate_discover_arguments(options, repeats, kind)
    if options.per == "event":
        raise TypeError(
            "discover(per='event') takes no Dask DataFrame. Pass data.compute() if that fits in memory, "
            "or select some of its groups or a shorter period."
        )
    with cancel_on_failure(), limit_threads(options.threads):
        database, codebook, options = encode_dask(data, options)

        def sample_groups() -> SequenceDatabase:
            """Return every n-th group, with the smallest n for which the sample fits on one worker."""
            stride = max(
                ceil(database.map_reduce(get_database_bytes, np.add) / get_max_replicated_bytes()), 1
            )
            return database.map_reduce(take_every_nth_group, SequenceDatabase.concat, stride)

        return discover_in_database(
            database, codebook, options, sample_groups, top=top, alpha=alpha, repeats=repeats, kind=kind
        )


def assess_dask(
    model: ModelState, data: dd.DataFrame, overrides: InputOverrides, sequences: Any
) -> pd.DataFrame:
    """Return the observed and expected count in `data` of each pattern that `sequences` selects."""
    rows = select_assessable_rows(model, sequences)
    with cancel_on_failure():
        options = encode_input(model.context, make_meta(data), overrides).encoded.options
        partitions = select_required_columns(data, options).to_delayed()
        unseen_items = compute_map_reduce(
            find_unseen_items, _merge_unseen_items, partitions, options, model.context.codebook.items
        )
        context, codes = extend_codebook(model.context, unseen_items)
        encoded = encode_input_dask(context, data, overrides, keep_incomplete=False)
        return assess_database(model, rows, codes, *encoded)


def compare_dask(
    model: ModelState, data: dd.DataFrame, overrides: InputOverrides, sequences: Any
) -> pd.DataFrame:
    """Test the support in `model` against that in `data`, for each pattern that `sequences` selects."""
    rows = select_comparable_rows(model, sequences)
    database, codebook, options = encode_input_dask(model.context, data, overrides, keep_incomplete=False)
    return compare_database(model, rows, database, codebook.time_encoding.encode_bounds(options))


def _merge_unseen_items(left: list[pd.Index], right: list[pd.Index]) -> list[pd.Index]:
    """Return the union of two partitions' values for each item field, in order of first appearance."""
    return [
        first.append(second).unique() if len(first) else second
        for first, second in zip(left, right, strict=True)
    ]
