"""The commands `example` and `compile`, which read no input."""

from pathlib import Path

import click

from seqframe import examples
from seqframe.cli._command_factory import command_group
from seqframe.cli._output import Output
lazy from seqframe._precompile import compile_all_kernels


@command_group.command("example", short_help="Write a small example table.")
@click.argument("path", type=Path, metavar="FILE")
@click.option("--name", type=click.Choice(examples.__all__), default="shop", show_default=True)
def run_example(path: Path, name: str) -> None:
    """Write synthetic purchases, or the cSPADE paper's example, to FILE (.parquet or .csv).

    \b
      seqframe example shop.parquet
    """
    output = Output(path)
    output.validate_path()
    output.emit_frame(getattr(examples, name)(), "rows")


@command_group.command("compile", short_help="Compile every kernel ahead of time.")
@click.option("--portable", is_flag=True, help="Target any x86-64-v3 processor (AVX2), not only this model.")
def run_compile(portable: bool) -> None:
    """Fill the kernel cache, for example in a Dockerfile. NUMBA_CACHE_DIR sets its directory.

    \b
      seqframe compile
      seqframe compile --portable
    """
    click.echo(f"The kernels are in {compile_all_kernels(portable)}")
