"""Measure the time and peak memory of one call in a subprocess.

The subprocess may be the interpreter that has the peers installed, so this module must run on Python 3.11.
"""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil
import pyarrow as pa


class Measurement(NamedTuple):
    """The result of one call in a subprocess. Every field is None if the call was skipped."""

    seconds: float | None = None
    megabytes: float | None = None  # Peak resident memory, above that at the start of the call.
    value: Any = None
    failure: str | None = None


def measure_in_subprocess(
    prepare: Callable[..., Callable[[], Any]],
    *args: Any,
    timeout: float,
    digest: Callable[[Any], Any] = len,
    python: str = sys.executable,
) -> Measurement:
    """Run `call = prepare(*args)` in a new process of `python`, and measure `call()` there.

    The process runs in a temporary directory, and `digest(result)` is returned as the `value`. A crash or a
    timeout is returned as a `failure`. The call is skipped if `prepare` needs a package that is not
    installed. `prepare` and `digest` must be importable functions, or partials of them.
    """
    parent_end, child_end = Pipe()
    search_path = os.pathsep.join([str(Path(__file__).resolve().parents[1]), os.getenv("PYTHONPATH", "")])
    with TemporaryDirectory() as working_directory:
        process = psutil.Popen(
            [python, "-m", __name__, str(child_end.fileno())],
            pass_fds=[child_end.fileno()],
            cwd=working_directory,
            env=os.environ | {"PYTHONPATH": search_path},
            stdout=subprocess.DEVNULL,
        )
        child_end.close()
        try:
            parent_end.send((prepare, args, digest))
            return _monitor_call(parent_end, process, timeout)
        except (EOFError, ConnectionError):
            return Measurement(failure="crashed")
        finally:
            for descendant in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
            process.wait()


def _monitor_call(connection: Connection, process: psutil.Process, timeout: float) -> Measurement:
    """Poll the resident memory of `process` until it reports its result or `timeout` seconds pass."""
    start_bytes = peak_bytes = connection.recv()
    if start_bytes is None:
        return Measurement()
    deadline = time.monotonic() + timeout
    while not connection.poll(0.005):
        if time.monotonic() > deadline:
            return Measurement(failure=f"over {timeout:g} s")
        with suppress(psutil.NoSuchProcess):
            peak_bytes = max(peak_bytes, process.memory_info().rss)
    return Measurement(connection.recv(), (peak_bytes - start_bytes) / 1e6, connection.recv())


def _serve_call(connection: Connection) -> None:
    """In the subprocess: prepare the call, then send the resident bytes, the seconds and the digest."""
    warnings.simplefilter("ignore")
    prepare, args, digest = connection.recv()
    try:
        call = prepare(*args)
    except ModuleNotFoundError:
        connection.send(None)
        return
    pa.default_memory_pool().release_unused()  # Otherwise the call could reuse that memory unmeasured.
    connection.send(psutil.Process().memory_info().rss)
    start_time = time.perf_counter()
    result = call()
    connection.send(time.perf_counter() - start_time)
    connection.send(digest(result))


if __name__ == "__main__":
    _serve_call(Connection(int(sys.argv[1])))
