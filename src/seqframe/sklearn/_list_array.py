"""A column of Arrow lists that pandas can read back from Parquet."""

from typing import cast

import pandas as pd


class _ListDtype(pd.ArrowDtype):
    """An Arrow list dtype that a Parquet file's metadata describes as "object".

    pyarrow stores `str(dtype)` there, and `pd.read_parquet` cannot parse the name of a list type.
    """

    def __str__(self) -> str:
        return "object"


class ListArray(pd.arrays.ArrowExtensionArray):
    """An array of Arrow lists, which `pd.read_parquet` returns as a column of NumPy arrays."""

    @property
    def dtype(self) -> pd.ArrowDtype:
        """The Arrow dtype. Operations such as `len` reuse this class for results that are not lists."""
        dtype = cast("pd.ArrowDtype", super().dtype)
        return _ListDtype(dtype.pyarrow_dtype) if dtype.type is list else dtype
