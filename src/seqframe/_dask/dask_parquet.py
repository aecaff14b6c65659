"""Connect to a running cluster and read Parquet files on it, for the command line."""

from itertools import accumulate
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from distributed import Client

from seqframe._io import DatasetColumns, explode_nested_lists, open_fragments, read_fragment, to_pandas
from seqframe._options import Options

_CONNECT_TIMEOUT_SECONDS = 10
_PARTITION_ROWS = 5_000_000  # about 256 MB, the size at which Dask's own reader splits a file


def connect_to_scheduler(address: str) -> Client:
    """Return a client of the Dask scheduler at `address`, to be used as a context manager."""
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(
            f"--scheduler {address}: {error}. Pass the address that `dask scheduler` printed."
        ) from None


def read_parquet_lazily(root: Path, files: list[Path], options: Options) -> dd.DataFrame:
    """Return the columns of `files` that `options` needs as a Dask frame, with the local reader's dtypes.

    The workers must be able to open the same paths.
    """
    fragments, columns = open_fragments(root, files, "parquet", options)
    chunks = [chunk for fragment in fragments for chunk in _split_fragment(fragment)]
    first_rows = [0, *accumulate(sum(group.num_rows for group in chunk.row_groups) for chunk in chunks[:-1])]
    meta = _convert_table(columns.schema.empty_table(), 0, columns, options)
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(
            _read_chunk, chunks, first_rows, args=[columns, options], meta=meta, enforce_metadata=False
        )


def _split_fragment(fragment: Any) -> list[Any]:
    """Split a Parquet `fragment` at row-group boundaries into chunks of about `_PARTITION_ROWS` rows."""
    stride = max(1, _PARTITION_ROWS * fragment.num_row_groups // max(fragment.metadata.num_rows, 1))
    ids = range(fragment.num_row_groups)
    return [fragment.subset(row_group_ids=ids[start : start + stride]) for start in ids[::stride]] or [
        fragment
    ]


def _read_chunk(
    chunk: Any, first_row: int, dataset_columns: DatasetColumns, options: Options
) -> pd.DataFrame:
    """Read the `dataset_columns` of the fragment `chunk`, with an index that starts at `first_row`."""
    return _convert_table(read_fragment(chunk, dataset_columns), first_row, dataset_columns, options)


def _convert_table(
    table: pa.Table, first_row: int, columns: DatasetColumns, options: Options
) -> pd.DataFrame:
    """Return `table`, which has `columns`, as `load_frame` would, but indexed from `first_row`."""
    frame = to_pandas(dict(zip(columns.paths, table.columns, strict=True)))
    frame.index += first_row
    return explode_nested_lists(frame, options)
