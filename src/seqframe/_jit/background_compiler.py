"""Compiling kernels in a second process, because numba compiles on one core.

The two processes share only the kernel cache, and neither waits for the other. If the second one fails, the
first compiles the missing kernels when it needs them.
"""

import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numba

from seqframe._jit.interrupts import defer_interrupts
from seqframe._jit.kernel_cache import cache_miss_hook, get_writable_cache_directory
from seqframe._jit.parallel import get_thread_count

# Its arguments are the function's name and the parent's `sys.path`. Its stdin closes if the parent dies.
_CHILD_PROGRAM = """
import os, pkgutil, sys, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
function_name, *sys.path[:] = sys.argv[1:]
pkgutil.resolve_name(function_name)()
os._exit(0)
"""

_start_once = threading.Lock()  # never released, so that concurrent calls start one child in total


@contextmanager
def compile_in_background(function_name: str) -> Iterator[None]:
    """If the block must compile a kernel, call `function_name` in a child process until the block ends.

    `function_name` has the form "module:function". The function should call the kernels that will be needed
    after the block, and none that the block calls.
    """
    with ExitStack() as cleanup:

        def start_child() -> None:
            """Start the child, unless this process has started one before or may not start any."""
            if is_allowed and _is_child_useful() and _start_once.acquire(blocking=False):
                with suppress(OSError), defer_interrupts():
                    child = cleanup.enter_context(_start_python(function_name))
                    cleanup.callback(child.kill)

        is_allowed = get_thread_count() > 1  # the hook may run within `parallel_map`, where this is 1
        with cache_miss_hook.set(start_child):
            yield


def _is_child_useful() -> bool:
    """Return whether a child could run on an idle core, and pass its kernels to this process."""
    # In a frozen or embedded Python, `sys.executable` is the user's application.
    is_interpreter = Path(sys.executable or "").name.lower().startswith("python")
    is_pool_worker = multiprocessing.parent_process() is not None  # its siblings use the other cores
    return (
        is_interpreter
        and not getattr(sys, "frozen", False)
        and not is_pool_worker
        and get_writable_cache_directory() is not None
    )


def _start_python(function_name: str) -> subprocess.Popen[bytes]:
    """Start a silent interpreter that calls `function_name`, with this process's modules and kernel cache."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _CHILD_PROGRAM, function_name, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"NUMBA_CACHE_DIR": str(numba.config.CACHE_DIR)},
    )
