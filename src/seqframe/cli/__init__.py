"""The `seqframe` command."""

# Importing a module of commands registers them on `_command_factory.command_group`.
from seqframe.cli import (  # noqa: F401
    _mining_commands,
    _model_commands,
    _path_commands,
    _query_commands,
    _recommend_commands,
    _report_commands,
    _setup_commands,
)
from seqframe.cli._entry_point import main

__all__ = ["main"]
