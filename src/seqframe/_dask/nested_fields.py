"""Dotted column names on a Dask DataFrame."""

import dask.dataframe as dd
import pandas as pd
from dask.dataframe.utils import make_meta

from seqframe._dask.tasks import compute_first_partition, map_call, serialize_call
from seqframe._encoding import list_column_names
from seqframe._io import FieldPaths, add_frame_fields, find_frame_fields, list_field_names
from seqframe._options import Options


def add_nested_fields(frame: dd.DataFrame, options: Options) -> dd.DataFrame:
    """Return `frame` with a column for each nested field that `options` names.

    Dask does not know the fields of an object column, so they are looked up in the first partition with rows.
    """
    if not list_field_names(list_column_names(make_meta(frame)), options):
        return frame
    sample = compute_first_partition(frame)
    if not (paths := find_frame_fields(sample, options)):
        return frame
    meta = add_frame_fields(sample, paths, options).iloc[:0]
    return map_call(frame, meta, serialize_call(_add_partition_fields, paths, options, meta))


def _add_partition_fields(
    partition: pd.DataFrame, paths: FieldPaths, options: Options, meta: pd.DataFrame
) -> pd.DataFrame:
    """Return `partition` with the fields at `paths`. One that has no value here gets its dtype in `meta`."""
    partition = add_frame_fields(partition, paths, options)
    for name in [name for name in paths if not partition[name].count()]:
        nullable = meta[name].convert_dtypes() if meta[name].dtype.kind in "iub" else meta[name]
        partition[name] = nullable.array.take([-1] * len(partition), allow_fill=True)
    return partition
