"""The entry point, which reports each warning and each error as one line on stderr."""

import io
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import fields

import click
import pyarrow as pa

from seqframe._cli_startup import restore_interrupt_handler
from seqframe._io import Source
from seqframe._options import ARGUMENTS
from seqframe.cli._command_factory import command_group
from seqframe.cli._flags import format_flag
from seqframe.cli._terminal_text import escape_control_characters
from seqframe.errors import DataWarning, LimitError

_USER_ERRORS = (ValueError, TypeError, KeyError, OSError, ModuleNotFoundError, LimitError, pa.ArrowException)
_SOURCE_CALL = re.compile(r"seqframe\.Source\(path, (\w+=(?:'[^']*'|[^)]*))\)")
# Group 1 is a name with an underscore or before "=". Quoted text is skipped because it is the user's data,
# and a bare word such as "order" because it may be prose.
_ARGUMENT_NAME = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|(?<![\w/.-])([a-z]+_[a-z_]+\b(?![./]\w)|[a-z]+(?==))"""
)


def main(args: Sequence[str] | None = None) -> int:
    """Run the `seqframe` command.

    Parameters
    ----------
    args : list of str, optional
        The command-line arguments; `sys.argv[1:]` by default.

    Returns
    -------
    int
        The exit status: 0 on success, 1 for invalid input, 2 for a usage error and 130 after Ctrl-C.

    Examples
    --------
    >>> from seqframe.cli import main
    >>> main(["--help"])  # doctest: +ELLIPSIS
    Usage: seqframe ...
    0
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal's encoding may lack an item's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = lambda message, *_, **__: _print_diagnostic(
            "warning", _substitute_flags(str(message))
        )
        try:
            restore_interrupt_handler()
            return command_group.main(args, prog_name="seqframe", standalone_mode=False) or 0
        except click.ClickException as error:
            _print_diagnostic("error", error.format_message())
            return error.exit_code
        except click.Abort:
            _print_diagnostic("error", "Interrupted.")
            return 130
        except MemoryError:
            _print_diagnostic(
                "error", "Out of memory. Increase --min-support, or read fewer rows or columns."
            )
        except _USER_ERRORS as error:
            _print_diagnostic(
                "error", _substitute_flags(str(error.args[0] if isinstance(error, KeyError) else error))
            )
    return 1


def _substitute_flags(message: str) -> str:
    """Return the library's `message` with each argument name replaced by its command-line flag."""
    names = {*ARGUMENTS, *(field.name for field in fields(Source))}
    message = _SOURCE_CALL.sub(r"\1", message).replace("sizes=False", "--no-sizes")
    message = re.sub(
        r"missing=\[(.*?)\]", lambda match: "missing=" + match[1].replace(", ", " missing="), message
    )
    return _ARGUMENT_NAME.sub(lambda match: format_flag(match[1]) if match[1] in names else match[0], message)


def _print_diagnostic(severity: str, message: str) -> None:
    """Print `severity: message` to stderr, on one line unless it ends in a caret that marks a position."""
    if not message.rstrip().endswith("^"):
        message = " ".join(line.strip() for line in message.splitlines())
    click.echo(f"{severity}: {escape_control_characters(message)}", err=True)
