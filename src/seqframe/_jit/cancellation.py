"""Checkpoints: the points at which a long computation can be paused or cancelled."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

CHUNK_SIZE = 2**21  # elements per kernel call; Python handles Ctrl-C only between calls

_hooks: ContextVar[tuple[Callable[[int], None], ...]] = ContextVar("checkpoint_hooks", default=())


def run_checkpoint(work: int = 0) -> None:
    """Call the hooks of the current context, outermost first. A hook blocks to pause and raises to cancel.

    Each receives `work`: the caller's counted work since its previous checkpoint, in estimated nanoseconds.
    """
    for hook in _hooks.get():
        hook(work)


def add_checkpoint_hook(hook: Callable[[int], None]) -> AbstractContextManager[object]:
    """Return a context manager within which `run_checkpoint` also calls `hook`."""
    return _hooks.set((*_hooks.get(), hook))


def call_in_chunks(function: Callable[..., Any], start: int, stop: int, *args: Any) -> None:
    """Call `function(*args, chunk_start, chunk_stop)` on consecutive chunks of `range(start, stop)`."""
    for chunk_start in range(start, stop, CHUNK_SIZE):
        function(*args, chunk_start, min(chunk_start + CHUNK_SIZE, stop))
