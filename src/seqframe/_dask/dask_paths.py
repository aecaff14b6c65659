"""`paths`, `variants` and `transitions` on a Dask DataFrame."""

from typing import Any

import dask.dataframe as dd
import pandas as pd

from seqframe._dask.dask_queries import map_query_tables
from seqframe._dask.partition_encoding import encode_dask
from seqframe._options import Options
from seqframe._paths import (
    TreeShape,
    build_transitions_frame,
    build_tree_frame,
    build_variants_frame,
    collect_windows,
    merge_windows,
)


def paths_dask(data: dd.DataFrame, text: Any, options: Options, **shape_arguments: Any) -> pd.DataFrame:
    """Return the tree of the events of `data` next to the query `text`, or to a group's boundary if None."""
    shape = TreeShape(**shape_arguments)
    partitions = map_query_tables(collect_windows, data, text, options, shape, is_optional=True)
    return build_tree_frame(merge_windows(partitions), shape)


def variants_dask(data: dd.DataFrame, options: Options, top: int | None) -> pd.DataFrame:
    """Return the `top` most frequent whole histories of `data`."""
    database, codebook, _ = encode_dask(data, options)
    return build_variants_frame(database, codebook, top)


def transitions_dask(data: dd.DataFrame, options: Options) -> pd.DataFrame:
    """Return the counts of the pairs of neighbouring events of `data`."""
    database, codebook, _ = encode_dask(data, options)
    return build_transitions_frame(database, codebook)
