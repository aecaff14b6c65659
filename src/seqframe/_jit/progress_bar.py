"""A progress bar that appears only on long runs."""

import io
import sys
import time
from contextlib import AbstractContextManager
from threading import Lock
from typing import Any

lazy from tqdm.auto import tqdm  # in a notebook, the import alone may warn

DISPLAY_DELAY_SECONDS = 2.0


def can_display_progress() -> bool:
    """Return whether standard error is a terminal or a notebook's stream, and not a file or a pipe."""
    return sys.stderr is not None and (sys.stderr.isatty() or not isinstance(sys.stderr, io.TextIOWrapper))


class ProgressBar(AbstractContextManager["ProgressBar"]):
    """A thread-safe tqdm bar that is created `DISPLAY_DELAY_SECONDS` after the first update, if `enabled`."""

    def __init__(self, enabled: bool, **tqdm_options: Any) -> None:
        self._enabled = enabled and can_display_progress()
        self._tqdm_options = tqdm_options
        self._lock = Lock()
        self._n_completed = 0
        self._start_time = 0.0
        self._bar: Any = None

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def add_completed(self, count: int = 0) -> None:
        """Advance the bar by `count` units, and display it if the delay has passed."""
        with self._lock:
            self._start_time = self._start_time or time.monotonic()  # set late, to exclude compilation
            self._n_completed += count
            if self._bar is not None:
                self._bar.update(count)
            elif self._enabled and time.monotonic() - self._start_time > DISPLAY_DELAY_SECONDS:
                self._bar = tqdm(initial=self._n_completed, leave=False, miniters=0, **self._tqdm_options)
