"""Deferring Ctrl-C in code that an interrupt would leave in an inconsistent state."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass
class _DeferringHandler:
    """A SIGINT handler that only records the signal, so that `original_handler` can receive it later."""

    original_handler: Any
    is_pending: bool = False

    def __call__(self, *_: object) -> None:
        self.is_pending = True


def _get_sigint_handler() -> Any:
    """Return the installed SIGINT handler, or None outside the main thread, which alone handles signals."""
    return signal.getsignal(signal.SIGINT) if threading.current_thread() is threading.main_thread() else None


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Delay Ctrl-C until the end of the block, or until `deliver_pending_interrupt` is called in it."""
    original_handler = _get_sigint_handler()
    if not callable(original_handler) or isinstance(original_handler, _DeferringHandler):
        yield
        return
    handler = _DeferringHandler(original_handler)
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, original_handler)
        if handler.is_pending:
            original_handler(signal.SIGINT, None)


def deliver_pending_interrupt() -> None:
    """Call the original SIGINT handler now, if `defer_interrupts` has recorded a Ctrl-C."""
    handler = _get_sigint_handler()
    if isinstance(handler, _DeferringHandler) and handler.is_pending:
        handler.is_pending = False
        handler.original_handler(signal.SIGINT, None)
