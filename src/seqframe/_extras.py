"""Error messages for missing optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Add the command that installs `extra` to a ModuleNotFoundError raised in the `with` block."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{error}. It is part of seqframe\'s {extra} extra: in a clone, run pip install ".[{extra}]"',
            name=error.name,
        ) from None
