"""Emitting `DataWarning`."""

import os
import warnings

from seqframe.errors import DataWarning


def emit_data_warning(message: str) -> None:
    """Emit `message` as a DataWarning at the first stack frame outside this package, unless it is empty."""
    if message:
        warnings.warn(message, DataWarning, skip_file_prefixes=(os.path.dirname(__file__) + os.sep,))
