"""`-o` with .html and .xlsx."""

import datetime
import shlex
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from lxml import html

import seqframe
from seqframe.cli import main
from seqframe.cli._command_factory import command_group
from seqframe.cli._workbook_writer import write_workbook

TABLE = "shop.parquet --group CUSTOMER_ID --order TRANSDATE --item ITEMID"
ARGUMENTS = {
    **dict.fromkeys(["mine", "discover", "recommend", "backtest", "report"], TABLE),
    **dict.fromkeys(["paths", "variants", "transitions"], f"{TABLE} --label STOREID"),
    **dict.fromkeys(["funnel", "find"], f"{TABLE} '{{tent}} -> {{gas}}'"),
    **dict.fromkeys(["predict", "assess", "compare"], "shop.pmml shop.parquet"),
    "show": "shop.pmml --frame rules",
}


@pytest.fixture
def shop_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop = seqframe.examples.shop()
    shop.to_parquet("shop.parquet")
    shop.seq.mine("CUSTOMER_ID", "TRANSDATE", "ITEMID", min_count=40).to_pmml("shop.pmml")


def test_every_command_with_an_output_is_covered():
    commands = command_group.commands.items()
    assert {name for name, command in commands if any("-o" in flag.opts for flag in command.params)} == {
        *ARGUMENTS
    }


@pytest.mark.usefixtures("shop_files")
@pytest.mark.parametrize("command", ARGUMENTS)
def test_page_and_workbook_have_the_rows_of_the_result(command):
    for suffix in ("html", "xlsx", "parquet"):
        status = main(shlex.split(f"{command} {ARGUMENTS[command]} -o result.{suffix}"))
        assert status == (command == "report" and suffix == "parquet")
    page = html.fromstring(Path("result.html").read_bytes())
    sheets = pd.read_excel("result.xlsx", sheet_name=None, engine="openpyxl")
    if command == "report":
        assert list(sheets) == ["summary", "paths", "transitions", "sequences"]
        assert all(text in page.text_content() for text in sheets["summary"]["result"][1:])
        return
    expected = pd.read_parquet("result.parquet")
    (sheet,) = sheets.values()
    assert list(sheet) == list(expected)
    pd.testing.assert_frame_equal(
        sheet[expected.select_dtypes("float").columns], expected.select_dtypes("float"), check_dtype=False
    )
    if command not in ("mine", "discover"):
        assert len(page.xpath("//tbody/tr")) == len(expected)
    assert len(page.xpath("//svg")) == 3 * (command in ("paths", "transitions"))


def test_workbook_keeps_text_as_text_and_other_values_exact(tmp_path):
    texts = ["=1+1", "{=1+1}", "+1", "007", "https://example.com", "<r><t>a</t></r>", "#N/A", " 茶 "]
    write_workbook({"texts": pd.DataFrame({"=A1": texts})}, tmp_path / "texts.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "texts.xlsx")["texts"]["A"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (text, "s", None) for text in ["=A1", *texts]
    ]

    cases = [
        (2**60 + 1, str(2**60 + 1)),
        (float("inf"), "inf"),
        (pd.NaT, None),
        (True, True),
        (pd.Timedelta("36h"), datetime.timedelta(hours=36)),
        (pd.Timestamp("2024-06-01 12:00", tz="Europe/Paris"), datetime.datetime(2024, 6, 1, 12)),
        (datetime.date(1800, 1, 1), "1800-01-01"),
        (pd.Period("2024-06"), "2024-06"),
    ]
    write_workbook({"values": pd.DataFrame([[value for value, _ in cases]])}, tmp_path / "values.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "values.xlsx")["values"][2]
    assert [cell.value for cell in cells] == [expected for _, expected in cases]
    assert "Europe/Paris" in cells[5].number_format


@pytest.mark.parametrize("column", [["x" * 40_000], range(2**20)])
def test_workbook_refuses_what_excel_would_truncate(tmp_path, column):
    with pytest.raises(ValueError, match=r"holds .* Write \.parquet or \.csv"):
        write_workbook({"rows": pd.DataFrame({"a": column})}, tmp_path / "large.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("shop_files")
def test_large_page_is_refused(monkeypatch, capsys):
    monkeypatch.setattr("seqframe._report.frame_page._MAX_CELLS", 10)
    assert main(shlex.split(f"transitions {TABLE} -o result.html")) == 1
    assert "holds 10 cells" in capsys.readouterr().err
