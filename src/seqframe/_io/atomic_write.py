"""Atomic file replacement: after a failure, the file is as it was before."""

import errno
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import current_thread, main_thread
from typing import BinaryIO


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise OSError if `open_atomic` could not write `path`, so that a job can fail before it starts."""
    target = Path(path).expanduser()
    if target.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        raise OSError(f"Cannot write {path}. Name a writable file in an existing directory.")


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path`, with the same permissions, if the block succeeds.

    An OSError names `path`, not the temporary file.
    """
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            with target.open("wb") as file:
                yield file
            return
        with (
            TemporaryDirectory(prefix=".seqframe-", dir=target.resolve().parent) as directory,
            _remove_on_termination(directory),
        ):
            temporary = Path(directory, target.name)
            with temporary.open("wb") as file:
                yield file
            shutil.copymode(target if target.exists() else temporary, temporary)
            temporary.replace(target.resolve())
    except OSError as error:
        reason = error.strerror or str(error)
        raise OSError(error.errno or errno.EIO, f"Cannot write {path}: {reason}") from None


@contextmanager
def _remove_on_termination(directory: str) -> Iterator[None]:
    """Remove `directory` if SIGTERM ends the process in the block. A program's own handler is kept."""

    def remove_and_terminate(*_: object) -> None:
        shutil.rmtree(directory, ignore_errors=True)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    if current_thread() is not main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, remove_and_terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
