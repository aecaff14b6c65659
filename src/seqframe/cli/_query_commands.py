"""The commands `funnel` and `find`."""

from typing import Any

import click

import seqframe
from seqframe.cli._command_factory import define_command
from seqframe.cli._output import Output


@define_command("Count the groups that reach each step of a query.", seqframe.funnel)
@click.argument("query")
def run_funnel(table: Any, output: Output, **arguments: Any) -> None:
    """Count the groups of TABLE that reach each step of QUERY, and time each step.

    QUERY is a sequence in which {a} | {b} matches either, !{x} forbids x at that position, {a}*3 is three
    events, {a}? is optional, and ^ and $ match a group's start and end. Put it in single quotes.

    \b
      seqframe funnel clicks.csv '{cart} -> !{remove} -> {card} | {cash}' --group user --order time
      seqframe funnel clicks.csv '{view} -> {cart}' --group user --order time --by device --period W
      seqframe funnel clicks.csv '{pricey} -> {cart} -> {paid}' --group user --order time --item event \\
        --define 'pricey=event == "view" and price > 100' --same product --max-gap 10min --max-gap 1D
    """
    output.emit_frame(seqframe.funnel(table, **arguments), "steps", default_row_count=None)


@define_command("List the groups that match a query.", seqframe.find)
@click.argument("query")
def run_find(table: Any, output: Output, **arguments: Any) -> None:
    """List the groups of TABLE that match QUERY, with a row for each matched item.

    QUERY is as for funnel. The column `row` is the position in TABLE, from 0.

    \b
      seqframe find cases.csv '{triage} -> !{antibiotics}' --group case --order time --window 1h -o late.csv
    """
    output.emit_frame(seqframe.find(table, **arguments).reset_index(drop=True), "matches")
