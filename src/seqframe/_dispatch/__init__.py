"""The choice between the local and the Dask implementation of an operation, which is made only here.

`local_operations` and `dask_operations` bind each operation's name to a function of the same signature.
"""

from collections.abc import Callable
from typing import Any

from seqframe._dask import is_dask
from seqframe._dispatch import dask_operations, local_operations
from seqframe._extras import require_extra


def select_operation(name: str, data: Any) -> Callable[..., Any]:
    """Import and return the implementation of the operation `name` for `data`: Dask's, or the local one.

    Raises TypeError if `data` is a Dask DataFrame and the operation has no Dask implementation.
    """
    if not is_dask(data):
        return getattr(local_operations, name)
    if name in dask_operations.ALTERNATIVES:
        raise TypeError(
            f"{name}() takes no Dask DataFrame. Pass data.compute() if that fits in memory, "
            f"or {dask_operations.ALTERNATIVES[name]}."
        )
    with require_extra("dask"):
        return getattr(dask_operations, name)
