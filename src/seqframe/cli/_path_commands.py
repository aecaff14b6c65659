"""The commands `paths`, `variants` and `transitions`."""

from typing import Any

import click

import seqframe
from seqframe.cli._command_factory import define_command
from seqframe.cli._output import Output

_PRINTED_ROWS = 30


@define_command("Count what directly follows or precedes a query, as a tree.", seqframe.paths)
@click.argument("query", required=False)
@click.option("--direction", type=click.Choice(["after", "before"]), help="After QUERY by default.")
@click.option("--depth", type=int, metavar="N", help="Steps in a path; 4 by default.")
@click.option("--top", type=int, metavar="N", help="Children of each node; 5 by default.")
def run_paths(table: Any, output: Output, **arguments: Any) -> None:
    """Count the events of TABLE that directly follow, or precede, each group's occurrence of QUERY.

    QUERY is as for funnel. Without it, the paths begin at each group's start, or lead to its end.

    \b
      seqframe paths clicks.csv --group user --order time --depth 3
      seqframe paths clicks.csv '{cart} -> !{paid}' --group user --order time -o instead.csv
    """
    output.emit_frame(seqframe.paths(table, **arguments), "paths", _PRINTED_ROWS)


@define_command("List the most frequent whole histories.", seqframe.variants)
@click.option("--top", type=int, metavar="N", help="Histories for each class; 20 by default.")
def run_variants(table: Any, output: Output, **arguments: Any) -> None:
    """List the most frequent whole histories of TABLE, with their share of the groups and median span.

    \b
      seqframe variants cases.csv --group case --order time --collapse --top 10
    """
    frame = seqframe.variants(table, **arguments)
    output.emit_frame(frame, "variants", default_row_count=None)


@define_command("Count the pairs of neighbouring events.", seqframe.transitions)
def run_transitions(table: Any, output: Output, **arguments: Any) -> None:
    """Count every pair of neighbouring events in TABLE, with its rate and median gap.

    ^ is a group's start and $ its end.

    \b
      seqframe transitions clicks.csv --group user --order time --session 30min -o transitions.csv
    """
    frame = seqframe.transitions(table, **arguments)
    output.emit_frame(frame, "transitions", _PRINTED_ROWS)
