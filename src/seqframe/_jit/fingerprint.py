"""A digest of everything that a kernel compiles from: its bytecode and, transitively, what that references.

It needs no source files, and it ignores comments, line numbers and the rest of each module.
"""

import hashlib
from collections.abc import Iterator
from functools import cache
from inspect import unwrap
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types

from seqframe._jit.pointers import BOUNDS_CHECKED

_PACKAGE = __name__.partition(".")[0]

_in_progress: set[FunctionType] = set()  # breaks reference cycles; guarded by numba's compiler lock


def compute_fingerprint(*values: Any) -> str:
    """Return a hexadecimal digest of `values`, which may be functions, constants and numba types."""
    return hashlib.sha256("\0".join(map(_serialize_value, values)).encode()).hexdigest()[:24]


def _serialize_value(value: Any) -> str:
    """Return a string that is the same in every process, and changes if `value` would compile differently."""
    if callable(value) and isinstance(function := unwrap(value), FunctionType) and _is_in_package(function):
        return f"{sorted(getattr(value, 'targetoptions', {}).items())}{_fingerprint_function(function)}"
    if isinstance(value, types.BaseTuple):  # its name omits the field names
        return f"{_serialize_value(getattr(value, 'instance_class', None))}{[*map(_serialize_value, value)]}"
    if isinstance(value, tuple | list | frozenset):
        members = [*map(_serialize_value, value)]
        return (
            f"{_serialize_value(type(value))}{sorted(members) if isinstance(value, frozenset) else members}"
        )
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.tolist()}"
    if isinstance(value, CodeType):
        return f"{value.co_code!r}{value.co_names}{value.co_varnames}{_serialize_value(value.co_consts)}"
    if hasattr(value, "__name__"):  # a class, a module or a third-party function
        return f"{value.__name__}{getattr(value, '_fields', '')}{getattr(value, '_field_defaults', '')}"
    return f"{type(value).__name__}:{value}"


def _is_in_package(value: FunctionType | ModuleType | type) -> bool:
    """Return whether a function, module or class is defined in seqframe."""
    return (value.__name__ if isinstance(value, ModuleType) else value.__module__).startswith(_PACKAGE)


@cache
def _fingerprint_function(function: FunctionType) -> str:
    """Return a digest of the name, bytecode, defaults, closure and referenced globals of `function`."""
    if function in _in_progress:
        return function.__name__
    _in_progress.add(function)
    try:
        code = function.__code__
        constants = tuple(constant for constant in code.co_consts if constant is not function.__doc__)
        return compute_fingerprint(
            function.__module__,
            function.__qualname__,
            code.replace(co_consts=constants),
            [*code.co_lines()] if BOUNDS_CHECKED else None,  # a failed bounds check reports its line
            function.__defaults__,
            [cell.cell_contents for cell in function.__closure__ or ()],
            [*_resolve_names(function.__globals__, [*_iterate_names(code)])],
        )
    finally:
        _in_progress.remove(function)


def _iterate_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that `code` and its nested code objects use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)


def _resolve_names(namespace: dict[str, Any], names: list[str]) -> Iterator[Any]:
    """Yield the values of `names` in `namespace`, and in any seqframe module or class among those values."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        if isinstance(value, ModuleType | type) and _is_in_package(value):
            members = (vars(value).get(name) for name in names)
            yield from (
                member for member in members if callable(member) or isinstance(member, int | float | tuple)
            )
