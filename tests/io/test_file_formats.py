"""Files that a reader could silently misinterpret."""

import json
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqframe
from seqframe.cli import main
from tests.support.assertions import get_sequence_counts

pytestmark = pytest.mark.filterwarnings("error::seqframe.DataWarning")


def mine_sequences(data, columns="goi", **arguments):
    """Mine `data` and return the texts of all its sequences."""
    return set(get_sequence_counts(seqframe.mine(data, *columns, min_count=1, **arguments)))


def write_parquet_files(root, **files):
    """Write a Parquet file for each entry of `files`, and return their directory."""
    for name, columns in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), root / f"{name}.parquet")
    return root


def test_date_format_accepts_utc_offset_before_year():
    times = [f"Wed Jan 31 {hour}:00:00 +0900 2024" for hour in ("08", "10")]
    frame = pd.DataFrame({"g": 1, "o": times, "i": ["a", "b"]})
    assert "{a, b}" in mine_sequences(frame, date_format="%a %b %d %H:%M:%S %z %Y", freq="D")


def test_digit_dates_are_parsed_in_partitions_and_baskets(tmp_path):
    days = {"o=31012024/x": {"g": [1], "i": ["a"]}, "o=01022024/x": {"g": [1], "i": ["b"]}}
    assert "{a} -> {b}" in mine_sequences(write_parquet_files(tmp_path / "days", **days), max_gap="1D")
    (path := tmp_path / "days.baskets").write_text("1 31012024 a\n1 13022024 b\n")
    assert "{a} -> {b}" in mine_sequences(path, ["sid", "eid", "item"])


def test_file_column_overrides_partition_key(tmp_path):
    rows = {"g": ["x", "x"], "o": ["2024-01-01 10:00", "2024-01-01 11:00"], "i": ["a", "b"]}
    assert "{a} -> {b}" in mine_sequences(write_parquet_files(tmp_path, **{"g=1/o=2024-01-01/x": rows}))


def test_json_numbers_keep_their_digits(tmp_path):
    lines = [f'{{"g": 1, "o": 1700000000.123456{digit}00, "i": "{item}"}}' for digit, item in ("7a", "8b")]
    (path := tmp_path / "log.jsonl").write_text("\n".join(lines))
    with pytest.raises(ValueError, match="differ by less than a float"):
        mine_sequences(path)
    path.write_text(
        "\n".join(json.dumps({"g": 1, "o": o, "i": i}) for o, i in ((0.1 + 0.2, "b"), (1e-9, "a"), (2, "c")))
    )
    assert "{a} -> {b} -> {c}" in mine_sequences(path)
    path.write_text('{"g": 1, "o": 1, "i": "\\ud83d"}')
    with pytest.raises(ValueError, match=r"'i' has .* unpaired surrogate"):
        mine_sequences(path)


def test_ordered_categories_are_unified_across_files(tmp_path):
    def build_stage_columns(value, *order):
        return {"g": [1], "o": pa.array(pd.Categorical([value], order, ordered=True)), "i": [value]}

    nested = write_parquet_files(
        tmp_path / "nested",
        a=build_stage_columns("hi", "mid", "hi"),
        b=build_stage_columns("lo", "lo", "mid", "hi"),
    )
    assert "{lo} -> {hi}" in mine_sequences(nested)
    with pytest.raises(ValueError, match="ordered categorical"):
        mine_sequences(
            write_parquet_files(
                tmp_path / "apart",
                a=build_stage_columns("hi", "mid", "hi"),
                b=build_stage_columns("lo", "lo", "mid"),
            )
        )


def test_warning_lists_every_ambiguous_null(tmp_path, capsys):
    (path := tmp_path / "log.csv").write_text("g,o,i\nNA,1,a\nNULL,1,b\nx,1,c\n-9.0,1,d\n")
    main(["mine", str(path), "--group", "g", "--order", "o", "--item", "i"])
    assert "--missing='NA' --missing='NULL'" in capsys.readouterr().err
    with pytest.warns(seqframe.DataWarning, match="Dropped 3"):
        assert mine_sequences(seqframe.Source(path, missing=["NA", "NULL", -9])) == {"{c}"}


@pytest.mark.parametrize("rows", ['1,1,"a, b",\n1,2,None,', '1,1,a,"a"\n1,2,None,"b"'])
def test_ambiguous_null_is_kept_unless_column_is_fully_quoted(tmp_path, rows):
    (path := tmp_path / "log.csv").write_text(f"g,o,i,note\n{rows}\n")
    with pytest.warns(seqframe.DataWarning, match="'None' in the column 'i' counts as a value"):
        assert "{None}" in mine_sequences(path)


def test_row_padding_accepts_cells_above_csv_field_limit(tmp_path):
    (path := tmp_path / "log.csv").write_text(f"g,o,i,note\n1,1,a,{'x' * 140_000}\n1,2,b\n")
    assert "{a} -> {b}" in mine_sequences(path)


def test_incompatible_files_and_types_get_specific_errors(tmp_path):
    rows = {"g": [1], "i": ["a"]}
    write_parquet_files(tmp_path, a=rows | {"o": [2**60 + 1]}, b=rows | {"o": [0.5]})
    with pytest.raises(ValueError, match="one type for each column"):
        mine_sequences(tmp_path)
    (tmp_path / "README.txt").write_text("notes")
    with pytest.raises(ValueError, match=r"README.txt.* glob that ends in \*.parquet"):
        mine_sequences(tmp_path)
    with pytest.raises(TypeError, match=r"convert the column 'o' of type time64\[ns\]"):
        mine_sequences(pa.table(rows | {"o": pa.array([1], pa.time64("ns"))}))


@pytest.mark.parametrize("day", ["00", "32", "45"])
def test_invalid_day_does_not_swap_year_and_day(day):
    frame = pd.DataFrame({"g": 1, "o": [f"21/03/{day}", "22/07/09", "21/04/06", "21/10/13"], "i": [*"abcd"]})
    with pytest.raises(ValueError, match="Pass one as date_format"):
        mine_sequences(frame)
    with pytest.raises(ValueError, match=f"'21/03/{day}' does not match"):
        mine_sequences(frame, date_format="%y/%m/%d")


def test_spreadsheet_cells_keep_their_types(tmp_path):
    times = [date(2024, 1, 31), datetime(2024, 1, 31, 9)]
    frame = pd.DataFrame({"g": [7.0, 7], "o": times, "i": [1.5, 2.0]})
    frame.to_excel(path := tmp_path / "log.xlsx", sheet_name="Log", index=False)
    assert "{1.5} -> {2}" in mine_sequences(path, max_gap="9h")
    assert "{1.5} -> {2}" not in mine_sequences(path, max_gap="8h")
    with pytest.raises(ValueError, match=r"sheet must be one of \['Log'\].*got 'May'"):
        mine_sequences(seqframe.Source(path, sheet="May"))
