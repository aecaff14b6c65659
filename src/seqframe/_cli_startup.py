"""Process setup for the `seqframe` command: Ctrl-C before its `main` can handle it, and a fast exit.

The package imports this module first. It has no effect in any other program.
"""

import atexit
import gc
import os
import signal
import sys
from itertools import pairwise


def _is_command_starting() -> bool:
    """Return whether this process is the `seqframe` script or `python -m seqframe`."""
    program = os.path.basename(sys.argv[0]) if sys.argv else ""
    is_module = program == "-m" and ("-m", "seqframe") in pairwise(sys.orig_argv)
    return is_module or program in ("seqframe", "seqframe.exe")


def _exit_interrupted(*_: object) -> None:
    """Exit at once: an extension module would convert a KeyboardInterrupt to an ImportError."""
    os.write(2, b"error: Interrupted.\n")
    os._exit(130)


def restore_interrupt_handler() -> None:
    """Make Ctrl-C raise KeyboardInterrupt again, if this module has changed that."""
    if signal.getsignal(signal.SIGINT) is _exit_interrupted:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_command_starting():
    atexit.register(gc.freeze)  # skips the final garbage collection, which takes a second after compilation
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _exit_interrupted)
