"""Files and streams that are easy to misread give the right rows, or a message that names the remedy."""

import datetime
import io
import lzma
import os
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqframe
from seqframe import Source
from seqframe._io.sources import load_frame
from seqframe._io.text_files import open_decompressed
from seqframe._options import Options
from seqframe.cli import main
from tests.support.processes import start_python, wait_for_output

FRAME = pd.DataFrame({"g": [1, 1, 2, 2], "t": [1, 2, 1, 2], "i": [*"abab"]})
FLAGS = ["--group", "g", "--order", "t", "--item", "i"]


def read_column(data, name, **arguments):
    return load_frame(data, Options("g", "t", "i", **arguments))[name].tolist()


def test_stray_quotes_that_enclose_rows_are_refused(tmp_path, capsys):
    notes = ['"best pizza', "", "x", "y", 'pizza 12"', "z"]
    rows = [f"{index // 2}\t{index}\ta\t{note}\n" for index, note in enumerate(notes)]
    (path := tmp_path / "a.tsv").write_text("g\tt\ti\tnote\n" + "".join(rows))
    with pytest.raises(ValueError, match=r"line 2.*quote=''"):
        read_column(path, "g")
    assert read_column(Source(path, quote=""), "g") == [0, 0, 1, 1, 2, 2]
    assert read_column(Source(path, quote='"'), "g") == [0, 2]
    assert main(["mine", str(path), *FLAGS]) == 1
    assert "--quote=''" in capsys.readouterr().err
    assert main(["mine", str(path), *FLAGS, "--quote", ""]) == 0


def test_prose_with_separators_and_line_breaks_is_one_cell(tmp_path):
    (path := tmp_path / "a.csv").write_text('g,t,i\n1,1,"Dear Ann\nthanks, again, Bo"\n')
    assert read_column(path, "i") == ["Dear Ann\nthanks, again, Bo"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (r'"12\" pizza"', '12" pizza'),
        (r'"the \"best\" tea"', 'the "best" tea'),
        (r'"\"a\\\", b"', '"a\\", b'),
    ],
)
def test_backslash_escapes_need_the_escape_option(tmp_path, cell, expected):
    (path := tmp_path / "a.csv").write_text(f'g,t,i\n1,1,{cell}\n1,2,""\n1,3,c:\\d\n')
    with pytest.raises(ValueError, match="escape="):
        read_column(path, "i")
    assert read_column(Source(path, escape="\\"), "i")[::2] == [expected, "c:\\d"]
    assert main(["mine", str(path), *FLAGS, "--escape", "\\\\"]) == 0


def test_pandas_types_are_read_in_a_fresh_process(tmp_path):
    times = pd.period_range("2024-01-01", periods=2, freq="15min")[[0, 1, 0, 1]]
    months = pd.PeriodIndex(["2024-01", "2024-02"] * 2, freq="M")
    FRAME.assign(t=times, i=months).to_parquet(tmp_path / "a.parquet")
    code = "import seqframe; print(*seqframe.mine('a.parquet', *'gti', max_gap=1).sequences.sequence)"
    assert "{2024-01} -> {2024-02}" in wait_for_output(start_python(code, tmp_path))[0]


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_a_named_range_index_is_a_column(tmp_path, suffix):
    frame = FRAME[["g", "i"]].set_axis(pd.RangeIndex(10, 18, 2, name="t"))
    getattr(frame, f"to_{suffix}")(tmp_path / f"a.{suffix}")
    assert read_column(tmp_path / f"a.{suffix}", "t") == [10, 12, 14, 16]


def test_a_range_index_continues_across_dask_partitions(tmp_path, monkeypatch):
    pytest.importorskip("dask")
    from seqframe._dask.dask_parquet import read_parquet_lazily

    monkeypatch.setattr("seqframe._dask.dask_parquet._PARTITION_ROWS", 1)
    FRAME[["g", "i"]].rename_axis("t").to_parquet(path := tmp_path / "a.parquet", row_group_size=1)
    frame = read_parquet_lazily(path, [path], Options("g", "t", "i"))
    assert frame.compute(scheduler="sync")["t"].tolist() == [0, 1, 2, 3]


def test_files_may_spell_utc_differently(tmp_path):
    for index, zone in enumerate(["UTC", "Etc/UTC", "+00:00"]):
        table = pa.table({"g": [1], "t": pa.array([index], pa.timestamp("s", zone)), "i": ["a"]})
        pq.write_table(table, tmp_path / f"{index}.parquet")
    assert read_column(tmp_path, "t") == pd.to_datetime([0, 1, 2], unit="s", utc=True).tolist()


def test_merged_cells_apply_to_each_of_their_rows(tmp_path):
    frame = FRAME.assign(t=[1, 1, 1, 2])
    frame.set_index(["g", "t", "i"]).assign(n=0).to_excel(tmp_path / "a.xlsx", engine="openpyxl")
    assert read_column(tmp_path / "a.xlsx", "g") == [1, 1, 2, 2]
    assert read_column(tmp_path / "a.xlsx", "t") == ["1", "1", "1", "2"]


def test_a_sheet_without_a_header_is_named_in_a_warning(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx", engine="openpyxl") as writer:
        FRAME.to_excel(writer, sheet_name="Log", index=False)
        FRAME.to_excel(writer, sheet_name="More", index=False, header=False, startcol=1)
        pd.DataFrame({"About": ["A log"]}).to_excel(writer, sheet_name="About", index=False)
    with pytest.warns(seqframe.DataWarning, match=r"not 'More'\. .*sheet='Log'"):
        read_column(path, "g")
    assert len(read_column(Source(path, sheet="Log"), "g")) == 4


@pytest.mark.parametrize("second", ["13/02/2024", datetime.datetime(2024, 2, 13, 9, 30)])
def test_date_cells_are_read_with_a_date_format(tmp_path, second):
    frame = FRAME.assign(t=[datetime.date(2024, 2, 1), second] * 2)
    frame.to_excel(tmp_path / "a.xlsx", index=False, engine="openpyxl")
    found = seqframe.find(tmp_path / "a.xlsx", "{a} -> {b}", *"gti", date_format="%d/%m/%Y")
    assert [str(time)[:10] for time in found["time"]] == ["2024-02-01", "2024-02-13"] * 2


def test_a_consumed_reader_is_refused():
    reader = pa.Table.from_pandas(FRAME).to_reader()
    model = seqframe.mine(reader, *"gti", min_count=2)
    with pytest.raises(ValueError, match=r"no rows left.*read_all"):
        model.transform(reader)


@pytest.mark.parametrize(
    ("items", "expected"),
    [(['""', '"a"'], [None, "a"]), (['""', "7"], [None, 7]), (["true", "1.5"], ["true", "1.5"])],
)
def test_json_values_keep_their_meaning(tmp_path, items, expected):
    (tmp_path / "a.jsonl").write_text("".join(f'{{"g": 1, "t": 1, "i": {item}}}\n' for item in items))
    assert [None if pd.isna(item) else item for item in read_column(tmp_path / "a.jsonl", "i")] == expected


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot truncate an open file")
def test_a_file_that_is_truncated_while_it_is_read_is_an_error(tmp_path):
    FRAME.to_csv(path := tmp_path / "a.csv")
    with pytest.raises(ValueError, match="truncated"), open_decompressed(path):
        os.truncate(path, 10)


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_an_archive_is_read_in_the_format_of_its_only_file(tmp_path):
    members = {"export/": "", "export/log.csv": FRAME.to_csv(), "__MACOSX/export/._log.csv": "\0"}
    assert read_column(write_zip(tmp_path / "export.zip", members), "i") == [*"abab"]
    assert read_column(write_zip(tmp_path / "b.zip", {"b.parquet": FRAME.to_parquet()}), "i") == [*"abab"]
    with pytest.raises(ValueError, match=r"one file, but has 2.*other\.csv"):
        read_column(write_zip(tmp_path / "c.zip", members | {"other.csv": ""}), "i")


@pytest.mark.parametrize("name", ["a.csv.zip", "a.csv.xz", "a.jsonl.xz"])
def test_a_damaged_archive_is_refused(tmp_path, name):
    text = FRAME.to_csv().encode()
    data = write_zip(io.BytesIO(), {"a.csv": text}).getvalue() if "zip" in name else lzma.compress(text)
    (tmp_path / name).write_bytes(data[:-20])
    with pytest.raises(ValueError, match=f"Cannot decompress .*{name}"):
        read_column(tmp_path / name, "i")


def test_a_lazy_frame_computes_only_the_needed_columns():
    polars = pytest.importorskip("polars")
    frame = polars.from_pandas(FRAME).lazy().with_columns(invalid=polars.col("i").cast(int))
    assert read_column(frame, "i") == [*"abab"]


def test_ids_that_differ_only_in_unicode_form_get_a_warning(tmp_path):
    (path := tmp_path / "a.csv").write_text("g,t,i\n17,1,a\n\uff117,2,b\nx,1,a\nX,1,a\n", encoding="utf-8")
    with pytest.warns(seqframe.DataWarning, match=r"1 id\(s\) of 'g' are spelled almost alike"):
        read_column(path, "g")
