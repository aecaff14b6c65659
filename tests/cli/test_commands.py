"""The `seqframe` command."""

import gzip
import io
import os
import shlex
import subprocess
import sys

import pandas as pd
import pytest

import seqframe
from seqframe._options import ARGUMENTS
from seqframe.cli import main

SHOP = "shop.parquet --group CUSTOMER_ID --order TRANSDATE --item ITEMID"
COLUMNS = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID"}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = seqframe.examples.shop()
    frame.to_parquet("shop.parquet")
    return frame


@pytest.fixture
def run_cli(shop, capsys):
    """Return a function that runs a command line, checks its status, and returns stdout and stderr lines."""

    def run_command(line, status=0):
        exit_status = main(shlex.split(line))
        out, err = capsys.readouterr()
        lines = [line for line in err.splitlines() if "compiling" not in line]
        assert exit_status == status, err
        return out, lines

    return run_command


def assert_parquet_equals(path, frame):
    pd.testing.assert_frame_equal(pd.read_parquet(path), frame, check_dtype=False)


def test_getting_started_commands_run(run_cli):
    run_cli("example mine.parquet")
    _, stderr = run_cli("mine mine.parquet --group CUSTOMER_ID --order TRANSDATE -o shop.pmml")
    assert stderr[0].startswith("warning: Using --item='ITEMID'")
    assert len(stderr) == 2
    assert "{bread} -> {jam}" in run_cli("show shop.pmml")[0]


def test_paper_example_matches_the_published_result(run_cli):
    run_cli("example paper.csv --name paper")
    run_cli("mine paper.csv --group group --order time --min-support 0.75 --only maximal -o found.csv")
    assert set(pd.read_csv("found.csv")["sequence"]) == {"{A} -> {A}", "{B} -> {A}", "{A, B} -> {B}"}


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        (
            "--min-support 0.1 --max-gap 30D --max-skip 0",
            {"min_support": 0.1, "max_gap": "30D", "max_skip": 0},
        ),
        ("--top 9 --contains ink --contains jam", {"top": 9, "contains": ["ink", "jam"]}),
        ("--min-count 9 --prune-implied --no-progress", {"min_count": 9, "prune_implied": True}),
        (
            "--min-count 30 --super-items hot=tea --super-items hot=coffee --super-items 'a={tent} -> {gas}'",
            {"min_count": 30, "super_items": {"hot": ["tea", "coffee"], "a": "{tent} -> {gas}"}},
        ),
        (
            "--label STOREID --min-count harbour=9 --min-count station=30 --min-count 'market square'=20",
            {"label": "STOREID", "min_count": {"harbour": 9, "station": 30, "market square": 20}},
        ),
        ("--item STOREID --min-count 30", {"item": ["ITEMID", "STOREID"], "min_count": 30}),
    ],
)
def test_flags_are_equivalent_to_library_arguments(run_cli, shop, flags, arguments):
    run_cli(f"mine {SHOP} {flags} -o found.parquet")
    assert_parquet_equals("found.parquet", shop.seq.mine(**COLUMNS | arguments).sequences.reset_index())


def test_every_argument_has_a_flag(run_cli):
    words = (run_cli("mine --help")[0] + run_cli("funnel --help")[0]).split()
    assert {"--" + name.replace("_", "-") for name in ARGUMENTS} <= set(words)


def test_predict_and_show_agree_with_the_library(run_cli, shop):
    model = shop.seq.mine(**COLUMNS, min_count=20, max_gap="30D")
    run_cli(f"mine {SHOP} --min-count 20 --max-gap 30D -o shop.pmml --pmml-version 4.1 --model-name Shop")
    run_cli("show shop.pmml --frame rules -o rules.parquet")
    assert_parquet_equals("rules.parquet", model.rules.reset_index())
    run_cli("predict shop.pmml shop.parquet -o next.parquet")
    assert_parquet_equals("next.parquet", model.predict(shop).reset_index(drop=True))

    shop.rename(columns={"CUSTOMER_ID": "who", "ITEMID": "itemid"}).to_csv("new.csv", index=False)
    run_cli("predict shop.pmml new.csv --group who --at 2024-03-01 --top 1 -o next.csv")
    actual = pd.read_csv("next.csv")
    expected = model.predict(shop, top=1, at="2024-03-01")
    assert len(expected)
    assert (
        actual[["who", "rule_id"]].to_numpy().tolist()
        == expected[["CUSTOMER_ID", "rule_id"]].to_numpy().tolist()
    )


@pytest.mark.parametrize("other", ["Café", "café.", "\uff43afé"])
def test_near_duplicate_items_emit_a_warning(run_cli, tmp_path, other):
    (tmp_path / "a.csv").write_text(f"who,what\n1,café\n2,{other}\n", encoding="utf-8")
    out, (stderr,) = run_cli("mine a.csv --group who --min-count 1")
    assert "sequences: 2" in out
    assert "1 item(s) of 'what' are spelled almost alike" in stderr


def test_spmf_and_basket_formats_need_no_column_flags(run_cli, tmp_path):
    (tmp_path / "a.txt").write_text("1 2 -1 3 -1 -2\n1 -1 4 -1 3 -1 -2\n")
    (tmp_path / "a.baskets").write_text("1 1 2 1 2\n1 2 1 3\n2 1 1 1\n2 5 1 3\n")
    for source in "a.txt --format spmf", "a.baskets":
        run_cli(f"mine {source} --min-count 2 --min-length 2 -o found.csv")
        assert pd.read_csv("found.csv")["sequence"].tolist() == ["{1} -> {3}"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("mine shop.parquet -o kept.pmml", 1, "group is required"),
        (f"mine {SHOP} --min-suport 1 -o kept.pmml", 2, "--min-support"),
        (f"mine {SHOP} --top many -o kept.pmml", 2, "--top"),
        (f"mine {SHOP} --top 1 --top 2 -o kept.pmml", 2, "pass it once"),
        (f"mine {SHOP} --min-support 5 -o kept.pmml", 1, "use --min-count"),
        (f"mine {SHOP} --max-gap 7 -o kept.pmml", 1, "--max-gap='7D'"),
        (f"mine {SHOP} --contains min_count -o kept.pmml", 1, "no item 'min_count'"),
        (f"mine {SHOP} --min-count 999 -o kept.pmml", 1, "at least one sequence"),
        (f"mine {SHOP} --min-count 1 --max-sequences 50 -o kept.pmml", 1, "exceeds --max-sequences"),
        ("mine shop.parquet --group CUSTOMER -o kept.pmml", 1, "Did you mean 'CUSTOMER_ID'"),
        ("mine absent.csv --group a -o kept.pmml", 1, "no file or directory absent.csv"),
        ("mine kept.pmml --group a", 1, "as in --format='csv'"),
        ("mine kept.pmml --format parquet --group a", 1, "kept.pmml"),
        (f"mine {SHOP} -o shop.parquet", 1, "would change the input"),
        ("mine . --group a -o inside.parquet", 1, "would change the input"),
        (f"mine {SHOP} -o found.docx", 1, "End it with"),
        (f"mine {SHOP} -o absent/found.csv", 1, "an existing directory"),
        (f"mine {SHOP} --sep ; -o kept.pmml", 1, "takes no --sep"),
        ("show kept.pmml", 1, "not XML"),
        ("predict kept.pmml shop.parquet -o shop.parquet", 1, "would change the input"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(run_cli, tmp_path, line, status, message):
    (tmp_path / "kept.pmml").write_text("original")
    before = {name: (tmp_path / name).read_bytes() for name in os.listdir()}
    out, (stderr,) = run_cli(line, status)
    assert stderr.startswith("error: ")
    assert message in stderr
    assert not out
    assert {name: (tmp_path / name).read_bytes() for name in os.listdir()} == before


def test_a_compressed_model_is_written_and_read(run_cli, tmp_path):
    run_cli(f"mine {SHOP} --top 30 -o shop.PMML.GZ")
    assert gzip.decompress((tmp_path / "shop.PMML.GZ").read_bytes()).startswith(b"<?xml")
    assert "{bread} -> {jam}" in run_cli("show shop.PMML.GZ --rows 30")[0]


def test_unencodable_character_is_printed_as_an_escape(run_cli, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("who,what\n1,茶\n", encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    run_cli("mine a.csv --group who --min-count 1")
    assert rb"{\u8336}" in terminal.buffer.getvalue()


def test_ids_written_as_floats_match_the_models(run_cli, tmp_path):
    (tmp_path / "old.csv").write_text("g,t,i\n1,1,7\n1,2,8\n")
    (tmp_path / "new.csv").write_text("g,t,i\n5.0,1,7.0\n,1,\n")
    run_cli("mine old.csv --group g --order t -o model.pmml")
    run_cli("predict model.pmml new.csv -o next.csv")
    assert pd.read_csv("next.csv", dtype=str)[["g", "consequent"]].to_numpy().tolist() == [["5", "{8}"]]


def test_float_id_is_printed_with_all_digits(run_cli):
    pd.DataFrame({"g": [12346.0, 12347.0, 12347.0], "i": ["a", "a", "b"]}).to_parquet("a.parquet")
    run_cli("mine a.parquet --group g --min-count 1 -o model.pmml")
    assert "12346 " in run_cli("predict model.pmml a.parquet")[0]


def test_keyboard_interrupt_exits_with_130(run_cli, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(seqframe, "mine", raise_interrupt)
    assert run_cli(f"mine {SHOP}", 130)[1][-1] == "error: Interrupted."


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "seqframe", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "seqframe mine shop.parquet" in process.stdout
    assert not {line.split("|")[-1].strip() for line in process.stderr.splitlines()} & {
        "numba",
        "lxml",
        "duckdb",
    }


def test_day_first_dates_of_the_groceries_table_are_parsed(run_cli, shared):
    run_cli(f"mine {shared}/data/csv/groceries.csv --group Member_number --order Date --top 1 -o found.csv")
    assert pd.read_csv("found.csv").loc[0, ["sequence", "count"]].tolist() == ["{whole milk}", 1786]


def test_numbered_items_sort_by_value_in_csv_too(run_cli, tmp_path):
    (tmp_path / "log.csv").write_text(
        "g,t,i\n007,20240131,10\n007,20240131,9\n007,20240201,100\n7,20240201,\n"
    )
    run_cli("mine log.csv --group g --order t --max-gap 1D --min-items 3 -o found.parquet")
    assert pd.read_parquet("found.parquet")["sequence"].tolist() == ["{9, 10} -> {100}"]


def test_predict_takes_a_date_format(run_cli, tmp_path):
    (tmp_path / "old.csv").write_text("g,t,i\n1,20/01/2024,A\n1,22/01/2024,B\n")
    (tmp_path / "new.csv").write_text("g,t,i\n007,01/02/2024,A\n")
    run_cli("mine old.csv --group g --order t --max-gap 7D -o model.pmml")
    run_cli("predict model.pmml new.csv --date-format %d/%m/%Y --at 03/02/2024 -o next.parquet")
    assert pd.read_parquet("next.parquet")[["g", "consequent"]].to_numpy().tolist() == [["007", "{B}"]]


@pytest.mark.parametrize("command", ["mine", "discover", "recommend"])
def test_invalid_top_gives_the_same_error_in_every_command(run_cli, command):
    assert run_cli(f"{command} {SHOP} --top 0", 1)[1] == ["error: top must be an integer >= 1, got 0."]


def test_commands_list_only_the_flags_that_their_call_accepts(run_cli):
    assert {"--label", "--max-sequences", "--scheduler"}.isdisjoint(run_cli("recommend --help")[0].split())
    assert {"--label", "--scheduler"} <= set(run_cli("funnel --help")[0].split())
