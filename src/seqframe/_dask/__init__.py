"""The operations on Dask DataFrames. Only the modules of this package import Dask."""

import sys
from typing import Any


def is_dask(data: Any) -> bool:
    """Return whether `data` is a Dask DataFrame, without importing Dask."""
    return isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))
