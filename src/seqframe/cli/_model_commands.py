"""The commands `show`, `predict`, `assess` and `compare`, which read a PMML model."""

from typing import Any

import click

from seqframe import SequenceModel
from seqframe.cli._command_factory import define_command
from seqframe.cli._output import Output


@define_command("Print a PMML model, or write one of its frames.", reads_model=True, outputs_model=True)
def run_show(model: SequenceModel, output: Output) -> None:
    """Print the PMML file MODEL, or write one of its frames as Parquet or CSV.

    \b
      seqframe show shop.pmml --frame rules --rows 30
      seqframe show shop.pmml --frame rules -o rules.csv
    """
    output.emit_model(model)


@define_command("Predict what each group of a table does next.", SequenceModel.predict, reads_model=True)
@click.option("--top", type=int, metavar="N", help="Consequents per group; 3 by default.")
@click.option("--at", metavar="WHEN", help="Ignore events after this time; each group's last by default.")
def run_predict(model: SequenceModel, table: Any, output: Output, **arguments: Any) -> None:
    """Apply the rules of the PMML file MODEL to TABLE, and list each group's best possible consequents.

    \b
      seqframe predict shop.pmml shop.parquet -o next.csv
      seqframe predict shop.pmml new.csv --group customer --at 2024-07-01 --top 1
    """
    output.emit_frame(model.predict(table, **arguments).reset_index(drop=True), "predictions")


@define_command(
    "Test the significance of a model's sequences in a table.", SequenceModel.assess, reads_model=True
)
def run_assess(model: SequenceModel, table: Any, output: Output, **arguments: Any) -> None:
    """Count the sequences of MODEL in TABLE, and test the counts against those of the null model.

    \b
      seqframe assess shop.pmml shop.parquet -o assessed.csv
    """
    output.emit_frame(model.assess(table, **arguments), "sequences", default_row_count=20)


@define_command(
    "Test which sequences of a model have changed in a table.", SequenceModel.compare, reads_model=True
)
def run_compare(model: SequenceModel, table: Any, output: Output, **arguments: Any) -> None:
    """Count the sequences of the PMML file MODEL in TABLE, and list them, most significant change first.

    A change whose p_adjusted is above 0.05 is not significant.

    \b
      seqframe compare spring.pmml summer.parquet
      seqframe compare spring.pmml summer.csv --group customer -o changes.csv
    """
    output.emit_frame(model.compare(table, **arguments), "sequences")
