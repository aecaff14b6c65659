"""The commands `mine` and `discover`, which build a model from a table."""

from typing import Any

import click

import seqframe
from seqframe._results import FINDING_KINDS
from seqframe.cli._command_factory import define_command
from seqframe.cli._output import Output
from seqframe.model import get_model_state


@define_command("Mine a table into PMML, Parquet or CSV.", seqframe.mine, outputs_model=True)
def run_mine(table: Any, output: Output, **arguments: Any) -> None:
    """Find the frequent sequences of TABLE, and their rules.

    The output's suffix selects its format: .pmml stores the model, .parquet and .csv one of its frames.
    Repeat a flag marked ... to pass several values. A TIME is a number, or has a unit: 30D, 12h, 90min.

    \b
      seqframe mine shop.parquet --group CUSTOMER_ID --order TRANSDATE -o shop.pmml
      seqframe mine log.csv --group case --order time --max-gap 2h --frame rules -o rules.csv
      seqframe mine sign.txt --format spmf --min-support 0.3 --only closed
    """
    output.emit_model(seqframe.mine(table, **arguments))


@define_command(
    "Find the statistically significant sequences of a table.", seqframe.discover, outputs_model=True
)
@click.option("--top", type=int, metavar="N", help="Maximum number of sequences; 20 by default.")
@click.option("--alpha", type=float, help="The probability of any false positive; 0.05 by default.")
@click.option(
    "--repeats/--no-repeats",
    default=None,
    help="Allow an item to occur more than once in a sequence; by default only with classes.",
)
@click.option(
    "--kind",
    multiple=True,
    metavar=f"{'|'.join(FINDING_KINDS)}...",
    help="Without classes, the kinds of finding to return; by default all but affinity.",
)
def run_discover(table: Any, output: Output, **arguments: Any) -> None:
    """Find the sequences of TABLE that significantly more groups contain than expected, ordered ones first.

    With --label or --outcome, find those whose support differs between the classes. It takes no threshold.
    With --per event, --outcome and --window, find what precedes the outcome in a stream.

    \b
      seqframe discover shop.parquet --group CUSTOMER_ID --order TRANSDATE --item ITEMID
      seqframe discover log.csv --group case --order time --item activity --max-gap 2h -o found.pmml
      seqframe discover alarms.csv --order time --item alarm --per event --outcome failure --window 10min
    """
    model = seqframe.discover(table, **arguments)
    if model.sequences.empty and output.is_pmml:
        click.echo(
            f"No significant sequences, and PMML needs one, so {output.path} is not written.", err=True
        )
    else:
        has_classes = get_model_state(model).context.options.has_classes
        output.emit_model(model, ["class_rules" if has_classes else "sequences"], default_row_count=None)
        output.emit_findings(model)
