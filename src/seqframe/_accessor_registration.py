"""Registers `ddf.seq` on Dask's DataFrame, whether `dask.dataframe` is imported before seqframe or after."""

import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

lazy from dask.dataframe.extensions import register_dataframe_accessor

from seqframe.accessor import SeqAccessor

_DASK_MODULE = "dask.dataframe"


class _DaskImportHook(MetaPathFinder):
    """An import hook that registers the accessor as soon as `dask.dataframe` has been executed."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """Return the spec of `dask.dataframe` with a wrapped loader, or None for any other module."""
        if name != _DASK_MODULE or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute_module = loader.exec_module

        def execute_and_register(module: Any) -> None:
            """Execute `module`, then register the accessor on its DataFrame."""
            execute_module(module)
            register_dask_accessor()

        loader.exec_module = execute_and_register
        return spec


def register_dask_accessor() -> None:
    """Register the accessor now if `dask.dataframe` is imported, and otherwise when it is."""
    if _DASK_MODULE in sys.modules:
        register_dataframe_accessor("seq")(SeqAccessor)
    else:
        sys.meta_path.insert(0, _DaskImportHook())
