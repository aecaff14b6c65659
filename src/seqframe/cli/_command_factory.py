"""The command group, and the decorator that adds the parameters that its commands share."""

import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any

import click

from seqframe._dispatch import dask_operations
from seqframe._encoding import COLUMN_ROLES
from seqframe._extras import require_extra
from seqframe._io import FORMATS, MINER_FORMATS, Source, resolve_source
from seqframe._options import ARGUMENTS, Options
from seqframe._options.signatures import accepts_arrow_list
from seqframe._pmml import PMML_VERSIONS
from seqframe.cli._flags import build_flag
from seqframe.cli._output import FRAME_SUFFIXES, MODEL_FRAMES, Output
from seqframe.model import get_model_state, read_pmml
lazy from seqframe._dask.dask_parquet import connect_to_scheduler, read_parquet_lazily

_MINER_FORMAT_COLUMNS = frozendict(group="sid", order="eid", item="item")
_MODEL_COLUMN_HELP = frozendict(
    (role, f"The {role} column, if its name differs from MODEL's.") for role in _MINER_FORMAT_COLUMNS
)
_MODEL_ARGUMENT = click.Argument(["model"], type=click.Path(exists=True, dir_okay=False))
_SOURCE_FLAGS = (
    click.Option(
        ["--format"], type=click.Choice(list(FORMATS)), help="Of TABLE, if its suffix is ambiguous."
    ),
    click.Option(
        ["--sep"],
        type=lambda text: text.replace("\\t", "\t"),
        metavar="CHAR",
        help="The cell separator; \\t is a tab.",
    ),
    click.Option(
        ["--missing"], multiple=True, metavar="TEXT...", help="A cell text that means missing, such as NA."
    ),
    click.Option(
        ["--sheet"], metavar="NAME", help="The worksheet; by default the one with the named columns."
    ),
    click.Option(["--sizes/--no-sizes"], default=None, help="Whether baskets state their number of items."),
    click.Option(
        ["--quote"], metavar="CHAR", help="'' if quotes in a CSV file are text; '\"' to trust them."
    ),
    click.Option(
        ["--escape"],
        type=lambda text: text.replace("\\\\", "\\"),
        metavar="CHAR",
        help="The character before a quote inside a quoted cell, such as Spark's backslash.",
    ),
    click.Option(["--encoding"], metavar="NAME", help="The encoding of a text file; UTF-8 by default."),
)
_SCHEDULER_FLAG = click.Option(
    ["--scheduler"], metavar="ADDRESS", help="Run on the Dask cluster at this address (Parquet only)."
)
_OUTPUT_FLAGS = (
    click.Option(
        ["-o", "--output", "path"], type=Path, metavar="FILE", help="Write this file instead of printing."
    ),
    click.Option(
        ["--rows", "row_count"], type=click.IntRange(0), metavar="N", help="Number of rows to print."
    ),
)
_MODEL_OUTPUT_FLAGS = (
    click.Option(
        ["--frame", "frame_name"],
        type=click.Choice(MODEL_FRAMES),
        help="The frame to print or write as a table.",
    ),
    click.Option(
        ["--pmml-version"], type=click.Choice(PMML_VERSIONS), help=f"{PMML_VERSIONS[-1]} by default."
    ),
    click.Option(["--model-name"], help="The model's name in the PMML file."),
)


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="seqframe")
@click.pass_context
def command_group(context: click.Context) -> None:
    """Mine frequent sequences and rules from a table, and apply them.

    \b
      seqframe example shop.parquet
      seqframe mine shop.parquet --group CUSTOMER_ID --order TRANSDATE -o shop.pmml
      seqframe show shop.pmml
      seqframe predict shop.pmml shop.parquet -o next.csv
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def define_command(
    short_help: str,
    call: Callable[..., Any] | None = None,
    *,
    reads_model: bool = False,
    outputs_model: bool = False,
    suffixes: tuple[str, ...] = FRAME_SUFFIXES,
) -> Callable[[Callable[..., None]], click.Command]:
    """Return a decorator that registers the function `run_NAME` as the command NAME.

    The function receives `output`, an `Output`, and its own click parameters. In addition:

    call: the library call that it runs. The command takes TABLE, a flag for each shared argument of `call`,
        and --scheduler if `call` supports Dask. The function receives `table` and the flags that were set.
    reads_model: the command takes the PMML file MODEL, and the function receives `model`, a SequenceModel.
    outputs_model: the function calls `output.emit_model`, so the command can write PMML.
    suffixes: those of the other formats that -o takes.
    """

    def register_command(function: Callable[..., None]) -> click.Command:
        """Build the command's parameters around those of `function`, and register it."""
        own = click.command()(function).params
        leading = [_MODEL_ARGUMENT] * reads_model + [click.Argument(["table"])] * bool(call)
        output_flags = _OUTPUT_FLAGS + _MODEL_OUTPUT_FLAGS * outputs_model
        call_flags = _build_call_flags(call, own, _MODEL_COLUMN_HELP if reads_model else {}) if call else []

        @wraps(function, updated=())
        def run_command(**parsed: Any) -> None:
            """Check the output path, open the inputs, and call `function` with the values that were set."""
            values = {name: value for name, value in parsed.items() if value not in (None, ())}
            output = Output(**_pop_fields(values, Output))
            inputs = [Source(values["model"])] if reads_model else []
            if call:
                inputs.append(Source(values["table"], **_pop_fields(values, Source)))
            output.validate_path(inputs, suffixes, allow_pmml=outputs_model)
            if reads_model:
                values["model"] = read_pmml(values["model"])
            if call:
                values = _get_cli_defaults(inputs[-1], parsed) | values
                scheduler = values.pop("scheduler", None)
                values["table"] = _read_on_cluster(scheduler, inputs[-1], values) if scheduler else inputs[-1]
            function(output=output, **values)

        return command_group.command(
            function.__name__.removeprefix("run_"),
            short_help=short_help,
            params=[*leading, *output_flags, *own, *call_flags],
        )(run_command)

    return register_command


def _build_call_flags(
    call: Callable[..., Any], own: list[click.Parameter], help_overrides: Mapping[str, str]
) -> list[click.Option]:
    """Return the flags for the shared arguments of `call` that are not in `own`, and for reading TABLE."""
    parameters = signature(call).parameters
    names = (parameters.keys() & ARGUMENTS) - {parameter.name for parameter in own}
    flags = [
        build_flag(name, help_overrides.get(name, spec.help), per_arrow=accepts_arrow_list(parameters[name]))
        for name, spec in ARGUMENTS.items()
        if name in names
    ]
    return [*flags, *_SOURCE_FLAGS] + [_SCHEDULER_FLAG] * (call.__name__ not in dask_operations.ALTERNATIVES)


def _pop_fields(values: dict[str, Any], record_type: Any) -> dict[str, Any]:
    """Remove from `values`, and return, the entries that are fields of the dataclass `record_type`."""
    return {field.name: values.pop(field.name) for field in fields(record_type) if field.name in values}


def _get_cli_defaults(source: Source, flag_names: Collection[str]) -> dict[str, Any]:
    """Return the defaults of those `flag_names` whose command-line default differs from the library's."""
    columns = _MINER_FORMAT_COLUMNS if resolve_source(source).format in MINER_FORMATS else {}
    defaults = {"progress": sys.stderr.isatty(), **columns}
    return {name: value for name, value in defaults.items() if name in flag_names}


def _read_on_cluster(scheduler: str, source: Source, values: dict[str, Any]) -> Any:
    """Return the needed columns of `source` as a Dask DataFrame, and connect to `scheduler` until exit.

    The columns are those that the flag `values` name, or else those of `values["model"]`.
    """
    root, files, file_format, _ = resolve_source(source)
    if file_format != "parquet" or source.path == "-":
        raise click.UsageError("--scheduler takes Parquet: a file, a directory or a quoted glob.")
    model_options = get_model_state(values["model"]).context.options if "model" in values else Options()
    columns = {role: getattr(model_options, role) for role in (*_MINER_FORMAT_COLUMNS, "tiebreak")}
    columns |= {role: values[role] for role in (*COLUMN_ROLES, "define") if role in values}
    with require_extra("dask"):
        frame = read_parquet_lazily(root, files, Options(**columns))
    click.get_current_context().with_resource(connect_to_scheduler(scheduler))
    return frame
