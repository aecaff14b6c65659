"""Each reader error names its cause, and applying its remedy gives the expected result."""

import io
import re
import shlex
import sys
import warnings
from ast import literal_eval

import pandas as pd
import pytest

import seqframe
from seqframe import Source
from seqframe.cli import main

EXPECTED_COUNTS = {"{café}": 2, "{tea}": 2, "{café} -> {tea}": 2}
ROWS = [(1, 1, "café"), (1, 2, "tea"), (2, 1, "café"), (2, 2, "tea")]
FRAME = pd.DataFrame(ROWS, columns=["sid", "eid", "item"])
CSV = FRAME.to_csv(index=False)
MINING_FLAGS = "--group sid --order eid --item item --min-count 2"


def build_workbook(**sheets):
    """Return the bytes of an xlsx file with these sheets."""
    with pd.ExcelWriter(data := io.BytesIO(), engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return data.getvalue()


REMEDY_CASES = [
    ("a.csv", CSV.encode("cp1252"), "not UTF-8", "encoding"),
    ("a.csv", CSV.replace(",", " "), "no row with the named columns", "sep"),
    ("a.log", CSV, "as parquet", "format"),
    (
        "a.csv",
        re.sub(r"\n(\d)", r"\nu\1", CSV) + "NULL,1,café\nNULL,2,tea\n",
        "'NULL' in the column 'sid'",
        "missing",
    ),
    ("a.xlsx", lambda: build_workbook(May=FRAME, June=FRAME[:1]), "'May', 'June'", "sheet"),
    ("a.baskets", "1 1 1 café\n1 2 tea\n2 1 café\n2 2 tea\n", "line 2", "sizes"),
    ("a.baskets", "1 1 1 café\n1 2 2 tea a,b\n2 1 1 café\n2 2 1 tea\n", "line 2", "sep"),
]


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, content):
    """Write `content`, as UTF-8 if it is text."""
    content = content() if callable(content) else content
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def get_counts(frame):
    """Return the count of each sequence in `frame`."""
    return dict(zip(frame["sequence"], frame["count"], strict=True))


def mine_counts(data):
    """Mine `data` and return the count of each sequence."""
    return get_counts(seqframe.mine(data, "sid", "eid", "item", min_count=2).sequences)


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(("name", "content", "cause", "argument"), REMEDY_CASES)
def test_suggested_source_argument_fixes_the_error(name, content, cause, argument):
    write_file(name, content)
    with warnings.catch_warnings():
        warnings.simplefilter("error", seqframe.DataWarning)
        with pytest.raises((ValueError, seqframe.DataWarning), match=cause) as raised:
            mine_counts(name)
    value = re.search(rf"{argument}=('[^']*'|False)", str(raised.value))[1]
    assert mine_counts(Source(name, **{argument: literal_eval(value)})) == EXPECTED_COUNTS


@pytest.mark.parametrize(("name", "content", "cause", "argument"), REMEDY_CASES)
def test_suggested_flag_fixes_the_error(name, content, cause, argument, capsys):
    write_file(name, content)
    main(shlex.split(f"mine {name} {MINING_FLAGS}"))
    stderr = capsys.readouterr().err
    assert cause in stderr
    assert "seqframe.Source" not in stderr
    flag = re.search(rf"--{argument}='[^']*'|--no-{argument}", stderr)[0]
    assert main(shlex.split(f"mine {name} {MINING_FLAGS} {flag} -o found.csv")) == 0
    assert get_counts(pd.read_csv("found.csv")) == EXPECTED_COUNTS


JSON_LINES = FRAME.to_json(orient="records", lines=True)


@pytest.mark.parametrize(
    ("name", "broken", "remedy", "repaired"),
    [
        ("a.csv", CSV + '3,1,"jam\n', "Close or remove it", CSV + '3,1,"jam"\n'),
        ("a.csv", CSV + '3,1,"12" jam"\n', "inside quotes twice", CSV + '3,1,"12"" jam"\n'),
        ("a.csv", CSV + "3,1,jam, red\n", "separator in quotes", CSV + '3,1,"jam, red"\n'),
        ("a.csv", CSV + "3,1,jam,x\n", "Name that column", CSV.replace("item", "item,note") + "3,1,jam,x\n"),
        ("a.csv", "item," + CSV, "Rename all but one", CSV),
        ("a.jsonl", JSON_LINES + "[3, 1]", "one object on each line", JSON_LINES),
        (
            "a.jsonl",
            JSON_LINES.replace('"tea"', '["tea"]'),
            "one type for all its values",
            re.sub(r'item":(".*")', r'item":[\1]', JSON_LINES),
        ),
        ("a.baskets", '1 1 "café\n', "Close its quote", '1 1 "café"\n1 2 tea\n2 1 café\n2 2 tea\n'),
    ],
)
def test_suggested_edit_fixes_the_error(name, broken, remedy, repaired):
    write_file(name, broken)
    with pytest.raises(ValueError, match=remedy):
        mine_counts(name)
    write_file(name, repaired)
    assert mine_counts(name) == EXPECTED_COUNTS


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (CSV.encode(), ""),
        (CSV.replace(",", "\t").encode(), r"--sep '\t'"),
        (JSON_LINES.encode(), "--format jsonl"),
        (FRAME.to_parquet(), "--format parquet"),
    ],
    ids=["csv", "tsv", "jsonl", "parquet"],
)
def test_reads_standard_input(monkeypatch, content, flags):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert main(shlex.split(f"mine - {MINING_FLAGS} {flags} -o found.csv")) == 0
    assert get_counts(pd.read_csv("found.csv")) == EXPECTED_COUNTS


def test_unsupported_argument_or_format_is_rejected():
    FRAME.to_parquet("a.parquet")
    with pytest.raises(TypeError, match="as parquet, which takes no sep="):
        mine_counts(Source("a.parquet", sep=";"))
    with pytest.raises(ValueError, match="format must be"):
        mine_counts(Source("a.parquet", format="orc"))
