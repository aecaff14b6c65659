"""The disk cache of compiled kernels. It has one file per kernel and no index, so writers never conflict."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core.caching import NullCache
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from seqframe._jit.builtin_intrinsics import RANGE_LOWERINGS
from seqframe._jit.fingerprint import compute_fingerprint
from seqframe._jit.pointers import BOUNDS_CHECKED, LOWERINGS

PORTABLE_CPU = "x86-64-v3"
_PORTABLE_FEATURES = {"+avx", "+avx2", "+bmi", "+bmi2", "+f16c", "+fma", "+lzcnt", "+movbe"}
_DIGEST_BYTES = 32  # a file starts with the SHA-256 of its content, since corrupt machine code would crash

# Called before a kernel is compiled.
cache_miss_hook: ContextVar[Callable[[], None] | None] = ContextVar("cache_miss_hook", default=None)


@dataclass(eq=False)
class KernelCache(NullCache):
    """The cache of one kernel, with the interface that numba's dispatcher calls."""

    function: Callable[..., Any]

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached compilation for `signature`, preferring native code to portable code, or None."""
        native = context.codegen().magic_tuple()
        for target in [native, (native[0], PORTABLE_CPU, "")] if supports_portable_code() else [native]:
            for directory in get_cache_directories():
                if content := _read_entry(directory / self._build_file_name(signature, target)):
                    return CompileResult._rebuild(context, *pickle.loads(content))
        _print_compilation_notice()
        if hook := cache_miss_hook.get():
            hook()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store the compilation `result` for `signature`, if a cache directory is writable."""
        if (directory := get_writable_cache_directory()) and not result.library.has_dynamic_globals:
            file_name = self._build_file_name(signature, result.codegen.magic_tuple())
            _write_entry(directory / file_name, dumps(result._reduce()))

    def _build_file_name(self, signature: Any, target: tuple[str, str, str]) -> str:
        """Return the name of the cache file for `signature` on `target`: an LLVM triple, CPU and features."""
        toolchain = (numba.__version__, sys.implementation.cache_tag, repr(numba.config.OPT), BOUNDS_CHECKED)
        key = compute_fingerprint(self.function, signature, target, toolchain, LOWERINGS, RANGE_LOWERINGS)
        return f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}.{key}.nbc"


@cache
def supports_portable_code() -> bool:
    """Return whether the target CPU can run kernels that were compiled for `PORTABLE_CPU`."""
    features = numba.config.CPU_FEATURES
    return set((get_host_cpu_features() if features is None else features).split(",")) >= _PORTABLE_FEATURES


@cache
def get_cache_directories() -> list[Path]:
    """Return the directories to load kernels from: all candidates up to the first one that is writable.

    Read-only ones are included, because a container image may hold precompiled kernels.
    """
    candidates = [Path(__file__).parents[1] / "__pycache__", Path(user_cache_dir("seqframe", False))]
    if numba.config.CACHE_DIR:
        candidates.insert(0, Path(numba.config.CACHE_DIR, "seqframe"))
    stop = next((k + 1 for k, directory in enumerate(candidates) if _ensure_writable(directory)), None)
    return candidates[:stop]


def get_writable_cache_directory() -> Path | None:
    """Return the directory to save kernels in, or None if no candidate is writable."""
    return get_cache_directories()[-1] if _ensure_writable(get_cache_directories()[-1]) else None


def _ensure_writable(directory: Path) -> bool:
    """Try to create `directory`, and return whether a file can be created in it.

    `os.access` cannot tell: on Windows it ignores access control lists.
    """
    probe = directory / f"{uuid4().hex}.partial"
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
        return True
    return False


def _read_entry(path: Path) -> bytes | None:
    """Return the content of the cache file `path`, or None if it is unreadable or fails its checksum."""
    with suppress(OSError):
        data = path.read_bytes()
        if hashlib.sha256(data[_DIGEST_BYTES:]).digest() == data[:_DIGEST_BYTES]:
            return data[_DIGEST_BYTES:]
    return None


def _write_entry(path: Path, content: bytes) -> None:
    """Write `content` and its checksum to `path` atomically. On failure, a later process compiles again."""
    temporary_path = path.with_name(f"{uuid4().hex}.partial")
    with suppress(OSError):
        try:
            temporary_path.write_bytes(hashlib.sha256(content).digest() + content)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


@cache
def _print_compilation_notice() -> None:
    """Print to stderr, once per process, that kernels are being compiled."""
    detail = (
        "later runs load them from the cache"
        if get_writable_cache_directory()
        else "set NUMBA_CACHE_DIR to a writable directory to cache them"
    )
    print(f"seqframe: compiling kernels for this machine; {detail}.", file=sys.stderr)
