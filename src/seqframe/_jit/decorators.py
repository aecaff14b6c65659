"""The decorators that compile functions.

Jitted code has no reference counting, so it cannot allocate: the caller passes every array that it needs.
This removes the overhead of calls between jitted functions, and shortens compilation. Closures and
recursion are not supported.
"""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.core.registry import CPUDispatcher

from seqframe._jit.compiler_overrides import apply_compiler_overrides
from seqframe._jit.compiler_pipeline import InternalCompiler, KernelCompiler
from seqframe._jit.interrupts import defer_interrupts
from seqframe._jit.kernel_cache import KernelCache

_OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cast(F, Kernel(function))


def jit_internal[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only jitted code calls."""
    return cast(F, _InternalFunction(function, inline=False))


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only jitted code calls, and inline it into each caller."""
    return cast(F, _InternalFunction(function, inline=True))


class Kernel(CPUDispatcher):
    """The numba dispatcher of a `jit_kernel` function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, {}, _OPTIONS | {"nogil": True}, KernelCompiler)
        self._cache = KernelCache(function)

    def _compilation_chain_init_hook(self) -> None:
        """Skip numba's scan of all installed packages for extensions, which runs even on a cache hit."""

    def _compile_for_args(self, *args: Any) -> Any:
        """Load or compile the kernel for the types of `args`, with Ctrl-C deferred to safe points."""
        with defer_interrupts(), apply_compiler_overrides():
            return super()._compile_for_args(*args)


class _InternalFunction(CPUDispatcher):
    """The numba dispatcher of a `jit_internal` or `jit_inline` function."""

    def __init__(self, function: Callable[..., Any], inline: bool) -> None:
        options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": inline}
        super().__init__(function, {}, options, InternalCompiler)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"Only jitted code can call {self.__name__}. From Python, call its py_func.")

    def get_call_template(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Compile the function for the normalized argument types, and return numba's typing template."""
        keyword_types = {name: _normalize_type(numba_type) for name, numba_type in kwargs.items()}
        return super().get_call_template(tuple(map(_normalize_type, args)), keyword_types)


def _normalize_type(numba_type: Any) -> Any:
    """Map signed integers to int64 and literals to their base type, to avoid a compilation for each."""
    is_signed_integer = isinstance(numba_type, types.Integer) and numba_type.signed
    return types.int64 if is_signed_integer else types.unliteral(numba_type)
