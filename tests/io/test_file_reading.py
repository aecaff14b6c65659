"""Reading CSV, JSON Lines, Parquet and miner formats, and writing files."""

import csv
import gzip
import os
import random
import stat
import warnings
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqframe
from seqframe._io.atomic_write import open_atomic
from seqframe._io.sources import Source, load_frame
from seqframe._options import parse_options
from seqframe.cli._table_writer import write_table

pytestmark = pytest.mark.filterwarnings("ignore:.*counts as a value")

ROWS = [["007", "1", "café"], ["7", "2", "jam, red"], ["NA", "3", '12" pizza'], ["#4", "4", "null"]]
PLAIN_CSV = 'who,when,what\n007,1,café\n7,2,"jam, red"\nNA,3,"12"" pizza"\n#4,4,null\n'


def read_columns(path, encoding=None, **columns):
    """Load `columns` from `path`; by default who, when and what."""
    columns = columns or {"group": "who", "order": "when", "item": "what"}
    return load_frame(Source(path, encoding=encoding), parse_options(**columns))


def write_file(directory, name, content):
    """Write `content`, as UTF-8 if it is text."""
    (path := directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV,
        "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
        PLAIN_CSV.replace("\n", "\r"),
        PLAIN_CSV.replace("\n", "\r\n", 2),
        PLAIN_CSV.rstrip(),
        PLAIN_CSV.replace(",", ";").replace("jam;", "jam,"),
        PLAIN_CSV.replace(",", "\t").replace("jam\t", "jam,"),
        "sep=,\n" + PLAIN_CSV,
        "Sales, by day\n\n" + PLAIN_CSV,
        "Sales,,\n,,\n" + PLAIN_CSV,
        "# exported today\n" + PLAIN_CSV + "\n   \n,,\n",
        PLAIN_CSV.replace("\n", ",\n"),
        PLAIN_CSV.replace("\n", ",\n").replace("what,", "what"),
        PLAIN_CSV.replace("what\n", "what,note\n").replace("café", "café,only here"),
        PLAIN_CSV.replace(',"', ', "'),
        PLAIN_CSV.replace("NA,", "\ufeffwho,when,what\nNA,"),
        '"Sales\n' + PLAIN_CSV,
        'Report,"on ""who"", and more"\nwho,everyone\n' + PLAIN_CSV,
        PLAIN_CSV.replace("who,when,what", "WHO, When ,What").replace("007,1,", " 007 ,1, "),
    ],
)
def test_csv_variants_give_the_same_rows(tmp_path, text):
    frame = read_columns(write_file(tmp_path, "sales [1].CSV", text))
    assert list(frame.columns) == ["who", "when", "what"]
    assert frame.to_numpy().tolist() == ROWS


def test_csv_compressed_or_in_another_encoding(tmp_path):
    assert (
        read_columns(write_file(tmp_path, "a.csv.gz", gzip.compress(PLAIN_CSV.encode()))).to_numpy().tolist()
        == ROWS
    )
    for encoding in "cp1252", "utf-16", "utf-16-le":
        path = write_file(tmp_path, "a.csv", PLAIN_CSV.encode(encoding))
        assert read_columns(path, encoding).to_numpy().tolist() == ROWS
        with pytest.raises(ValueError, match="Name its encoding"):
            read_columns(path)


@pytest.mark.parametrize("n_valid_rows", [1, 30_000], ids=["early", "late"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2,jam, red", "more cells than the header"),
        ('1,2,"jam', "quote"),
        ('1,"2,jam', "quote"),
        ('1,2,"jam\n1,3,"tea"', "quote"),
        ('1,2,"12\\" pizza"', "quote"),
    ],
)
def test_malformed_csv_row_is_rejected_with_its_line(tmp_path, n_valid_rows, row, message):
    with pytest.raises(ValueError, match=f"line {n_valid_rows + 2:,}.*{message}"):
        read_columns(
            write_file(
                tmp_path, "a.csv", "who,when,what\n" + "1,1,tea\n" * n_valid_rows + row + "\n2,2,tea\n"
            )
        )


def get_values(frame, name):
    """Return the column `name` as a list, with None for missing values."""
    return [None if pd.isna(cell) else cell for cell in frame[name]]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("who;when;what\n1;1;salt, pepper, oil, thyme\n", ["salt, pepper, oil, thyme"]),
        ("who;when;what;price\n1;1,5;Milch 3,5%, 1,5 l;2,49\n", ["Milch 3,5%, 1,5 l"]),
        ('who\twhen\twhat\n1\t1\t"Best" tea\n1\t2\t"a\tb"\n', ['"Best" tea', "a\tb"]),
        ('who,when,what\n1,1,12" pizza\n1,2,7" pie\n', ['12" pizza', '7" pie']),
        ("who,when,what\n1,1,7.0\n1,2,\n1,3,-8\n", [7, None, -8]),
        ("who,when,what\n1,1,7.0\n1,2,7.10\n1,3,7.1\n", ["7.0", "7.10", "7.1"]),
        ("who,when,what\n1,1,True\n1,2,False\n", [True, False]),
        ("who,when,what\n1,1,true\n1,2,what\n", ["true", "what"]),
        ("who,when,what\n1,1,0x10\n1,2,16\n", ["0x10", "16"]),
        ("who,when,what\n1,1,-0\n1,2,0\n", ["-0", "0"]),
        (f"who,when,what\n1,1,{2**64 + 1}\n1,2,{2**64}\n", [str(2**64 + 1), str(2**64)]),
        ("who,when,what\n1,1,7\n1,2,NA\n1,3,NULL\n1,4,\\N\n", [7, None, None, None]),
        ("who,when,what\n1,1,007\n1,2,NA\n", ["007", None]),
        ('who,when,what\n1,1,"tea"\n1,2,NA\n1,3,\\N\n1,4,""\n', ["tea", None, None, None]),
    ],
)
def test_csv_values_get_their_inferred_types(tmp_path, text, items):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert get_values(read_columns(write_file(tmp_path, "a.csv", text)), "what") == items


@pytest.mark.parametrize(
    ("column", "expected_ids"), [(["EU", "NA"], ["EU", "NA"]), (['"EU"', '"NA"', "NA"], ["EU", "NA", None])]
)
def test_na_that_may_be_an_id_is_kept_with_a_warning(tmp_path, column, expected_ids):
    path = write_file(tmp_path, "a.csv", "who,what\n" + ",a\n".join([*column, ""]))
    options = parse_options("who")
    with pytest.warns(seqframe.DataWarning, match="missing='NA'"):
        assert get_values(load_frame(path, options), "who") == expected_ids
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert get_values(load_frame(Source(path, missing=""), options), "who") == [
            "EU",
            *["NA"] * len(expected_ids[1:]),
        ]
        assert get_values(load_frame(Source(path, missing=["NA", "EU"]), options), "who") == [None] * len(
            expected_ids
        )


@pytest.mark.parametrize("last", ["2024-01-03", "2024-01-03 09:00", "2024-01-03 09:00:00.000000001", "NA"])
def test_last_row_can_change_the_time_type(tmp_path, last):
    path = write_file(tmp_path, "a.csv", "g,t,i\n" + "1,2024-01-01,a\n" * 1000 + f"1,{last},b\n")
    times = pd.to_datetime(
        read_columns(path, group="g", order="t")["t"].astype(str), format="ISO8601", errors="coerce"
    )
    assert get_values({"t": times}, "t")[-2:] == [
        pd.Timestamp("2024-01-01"),
        None if last == "NA" else pd.Timestamp(last),
    ]


def test_csv_flags_and_a_single_column(tmp_path):
    path = write_file(tmp_path, "a.csv", "who,bread,jam\n1,TRUE,False\n1,NA,true\n")
    frame = read_columns(path, group="who", item=["bread", "jam"])
    assert (get_values(frame, "bread"), get_values(frame, "jam")) == ([True, None], [False, True])
    stream = read_columns(
        write_file(tmp_path, "b.csv", "what\na;b\nc\n"), per="event", max_skip=0, item="what"
    )
    assert get_values(stream, "what") == ["a;b", "c"]


def test_json_lines_keep_texts_and_ignore_other_keys(tmp_path):
    lines = [
        '{"who": 1152921504606846977, "when": "2024-01-01T23:00:00-05:00", "what": ["2024-01-01"], "x": 1}',
        "",
        '{"what": [], "x": {"a": "b"}}',
    ]
    frame = read_columns(write_file(tmp_path, "a.ndjson", "\r\n".join(lines)))
    assert (get_values(frame, "who"), get_values(frame, "when")) == (
        [2**60 + 1, None],
        ["2024-01-01T23:00:00-05:00", None],
    )
    assert frame["what"].tolist() == [["2024-01-01"], []]


def test_json_with_nan_and_mixed_ids_also_as_one_array(tmp_path):
    lines = ['{"who": 7, "what": NaN}', '{"who": "guest", "what": "a"}', '{"who": NaN, "what": "a"}']
    for text in "\r".join(lines), f"[{', '.join(lines)}]":
        frame = read_columns(write_file(tmp_path, "a.json", text), group="who")
        assert (get_values(frame, "who"), get_values(frame, "what")) == (
            ["7", "guest", None],
            [None, "a", "a"],
        )


def test_empty_csv_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="is empty"):
        read_columns(write_file(tmp_path, "a.csv", ""))


def test_case_insensitive_name_must_match_one_column(tmp_path):
    path = write_file(tmp_path, "a.csv", "Id,ID,what\n1,2,x\n")
    assert read_columns(path, group="ID", item="WHAT").to_dict("list") == {"ID": [2], "WHAT": ["x"]}
    with pytest.raises(KeyError, match="group='id' is not a column"):
        read_columns(path, group="id")
    with pytest.raises(ValueError, match="Several columns are called 'what'"):
        read_columns(write_file(tmp_path, "b.csv", "who,what,what\n1,2,3\n"), group="who", item="what")


def test_parquet_and_feather_as_file_directory_and_glob(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["who", "when", "what"]).assign(unused=0)
    (directory := tmp_path / "parts").mkdir()
    frame[:2].to_parquet(directory / "a.parquet")
    frame[2:].to_parquet(directory / "b.parquet")
    frame.set_index("who").to_parquet(tmp_path / "indexed.pq")
    frame.to_feather(tmp_path / "all.feather")
    for name in "parts", "parts/*.parquet", "indexed.pq", "all.feather":
        loaded = read_columns(tmp_path / name)
        assert sorted(loaded.columns) == ["what", "when", "who"]
        assert loaded[["who", "when", "what"]].to_numpy().tolist() == ROWS


def write_parquet_files(directory, files, **options):
    """Write a Parquet file for each entry of `files`, and return their directory."""
    for name, columns in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(
            pa.table({"who": [1] * max(map(len, columns.values()))} | columns), directory / name, **options
        )
    return directory


def test_partition_values_keep_leading_zeros_and_nulls(tmp_path):
    names = ["g=007/n=10/a.pq", "g=7/n=9/a.pq", "g=__HIVE_DEFAULT_PARTITION__/n=9/a.pq", "g=a%2Fb/n=9/a.pq"]
    write_parquet_files(
        tmp_path, {name: {"what": ["a"]} for name in [*names, "_temporary/a.pq", "g=7/.a.pq"]}
    )
    frame = read_columns(tmp_path, group=["g", "n"], item="what")
    assert (get_values(frame, "g"), get_values(frame, "n")) == (["7", "007", None, "a/b"], [9, 10, 9, 9])


def test_glob_ignores_partition_keys_above_its_pattern(tmp_path):
    write_parquet_files(tmp_path, {"run=9/day=1/a.parquet": {"what": ["a"]}})
    assert list(read_columns(tmp_path / "run=9/day=1/*.parquet", group="who")) == ["who", "what"]
    assert list(read_columns(tmp_path / "run=9/*/*.parquet", group="who")) == ["day", "who", "what"]


def test_files_are_read_in_natural_order(tmp_path):
    write_parquet_files(tmp_path, {f"part.{index}.parquet": {"what": [index]} for index in range(12)})
    for path in tmp_path, tmp_path / "part*":
        assert get_values(read_columns(path, group="who"), "what") == list(range(12))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([date(2024, 1, 1)], [datetime(2024, 1, 1, 9)], [datetime(2024, 1, 1), datetime(2024, 1, 1, 9)]),
        ([None], ["a"], [None, "a"]),
        ([1], [1.5], [1, 1.5]),
        (pa.array([1], pa.int8()), [2**40], [1, 2**40]),
        (pa.array(["a"]).dictionary_encode(), ["b"], ["a", "b"]),
    ],
)
def test_column_types_are_promoted_across_files(tmp_path, first, second, expected):
    write_parquet_files(tmp_path, {"a.parquet": {"x": first}, "b.parquet": {"x": second}})
    assert get_values(read_columns(tmp_path, group="who"), "x") == expected


@pytest.mark.parametrize(("first", "second"), [([7], ["7"]), ([2**60 + 1], [1.5])])
def test_incompatible_types_are_rejected_only_in_needed_columns(tmp_path, first, second):
    write_parquet_files(tmp_path, {"a.parquet": {"x": first, "y": [1]}, "b.parquet": {"x": second, "y": [2]}})
    assert get_values(read_columns(tmp_path, group="who", item="y"), "y") == [1, 2]
    with pytest.raises(ValueError, match=r"'x' is int64 and string|not in range"):
        read_columns(tmp_path, group="who", item="x")


@pytest.mark.parametrize(
    "times", [["9999-12-31T00:00:00.000001", "2024-01-01"], ["2024-01-01T00:00:00.000000001"]]
)
def test_int96_times_keep_their_years_and_their_nanoseconds(tmp_path, times):
    times = np.array(times, "M8")
    write_parquet_files(tmp_path, {"a.parquet": {"when": times}}, use_deprecated_int96_timestamps=True)
    assert (read_columns(tmp_path, group="who")["when"].to_numpy() == times).all()


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/a.commit", "metadata/v1.metadata.json"])
def test_table_with_transaction_log_is_rejected(tmp_path, log):
    write_parquet_files(tmp_path, {"data/a.parquet": {"what": ["a"]}, log: {"x": [1]}})
    for path in tmp_path, tmp_path / "data", tmp_path / "*/*.parquet":
        with pytest.raises(ValueError, match="deleted rows"):
            read_columns(path, group="who")
    assert len(read_columns(tmp_path / "data/a.parquet", group="who")) == 1


def test_polars_int128_is_read_as_text(tmp_path):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"who": pl.Series([2**100, 1], dtype=pl.Int128), "g": [1, 1], "what": ["a", "b"]})
    assert list(load_frame(frame, parse_options("g", item="what"))) == ["g", "what"]
    assert get_values(load_frame(frame, parse_options("who")), "who") == [str(2**100), "1"]


def test_csv_output_escapes_spreadsheet_formulas(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-5", "a=b"]
    frame = pd.DataFrame({"=text": texts, "kind": pd.Categorical(texts), "number": -1})
    with pytest.warns(seqframe.DataWarning, match=r"13 cell.*leading quote.*\.parquet or \.xlsx"):
        write_table(frame, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=text", "kind", "number"]
    assert rows == [[text, text, "-1"] for text in [*("'" + formula for formula in texts[:6]), "-5", "a=b"]]
    write_table(frame, tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet")["=text"].tolist() == texts


def test_csv_output_formats_durations_and_periods(tmp_path):
    frame = pd.DataFrame(
        {"gap": pd.to_timedelta(["90min", None]), "month": pd.PeriodIndex(["2024-01", None], freq="M")}
    )
    write_table(frame, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[1:] == ['"0 days 01:30:00","2024-01"', ","]


def test_open_atomic_keeps_the_old_file_on_failure(tmp_path):
    target = write_file(tmp_path, "model", "old")
    target.chmod(0o640)
    (link := tmp_path / "link").symlink_to(target)

    def write_and_interrupt():
        with open_atomic(link) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_interrupt()
    assert target.read_text() == "old"
    with open_atomic(link) as file:
        file.write(b"new")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o640)
    assert link.is_symlink()
    assert sorted(os.listdir(tmp_path)) == ["link", "model"]


def test_open_atomic_writes_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with open_atomic(pipe) as file:
        file.write(b"through")
    assert os.read(reader, 99) == b"through"
    os.close(reader)


@pytest.mark.parametrize("seed", range(10))
def test_miner_formats_round_trip_random_groups(tmp_path, seed):
    rng = random.Random(seed)
    groups = [
        [(time, rng.sample(range(20), rng.randint(1, 3))) for time in sorted(rng.sample(range(50), length))]
        for length in rng.choices(range(1, 5), k=rng.randint(1, 6))
    ]
    events = [
        (sid, index, *event) for sid, group in enumerate(groups, 1) for index, event in enumerate(group, 1)
    ]
    rows_by_time = [[sid, time, item] for sid, _, time, items in events for item in items]
    rows_by_position = [[sid, index, item] for sid, index, _, items in events for item in items]

    def write_spmf(format_time):
        lines = [
            "".join(f"{format_time(t)}{' '.join(map(str, items))} -1 " for t, items in group)
            for group in groups
        ]
        return write_file(tmp_path, "a.txt", "# made up\r\n" + "-2 \r\n\r\n".join([*lines, ""]))

    assert seqframe.read_spmf(write_spmf(lambda _: "")).to_numpy().tolist() == rows_by_position
    assert seqframe.read_spmf(write_spmf(lambda time: f"<{time}> ")).to_numpy().tolist() == rows_by_time
    lines = [f"{sid}\t{time}  {len(items)} {' '.join(map(str, items))}\n" for sid, _, time, items in events]
    assert (
        seqframe.read_baskets(write_file(tmp_path, "b.txt", "".join(lines))).to_numpy().tolist()
        == rows_by_time
    )


def test_spmf_item_definitions_add_a_name_column(tmp_path):
    frame = seqframe.read_spmf(
        write_file(tmp_path, "a.txt", "@CONVERTED_FROM_TEXT\n@ITEM=1=rye bread\n1 -1 2 -1 -2")
    )
    assert frame.fillna("").to_numpy().tolist() == [[1, 1, 1, "rye bread"], [1, 2, 2, ""]]


@pytest.mark.parametrize("text", ["1 2 3\n4\n", "1 2 3 -2\n4 -2\n"])
def test_spmf_without_event_terminators_has_an_event_per_item(tmp_path, text):
    frame = seqframe.read_spmf(write_file(tmp_path, "a.txt", text))
    assert frame.to_numpy().tolist() == [[1, 1, 1], [1, 2, 2], [1, 3, 3], [2, 1, 4]]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ('1,1,"low dose"\n', ["low dose"]),
        ('"1","1",2,"low, dose","12\\" pie"\r\n', ["low, dose", '12" pie']),
        ("1;1;low dose;1,5 l\n", ["low dose", "1,5 l"]),
        ("1 1 a, b\n", ["a", "b"]),
        ("1 1 a,b 7\n", ["a", "b", "7"]),
        ('1\t1 3 "low dose", "a ""b""" 12"\n', ["low dose", 'a "b"', '12"']),
    ],
)
def test_basket_separators_and_quotes_are_detected(tmp_path, text, items):
    frame = seqframe.read_baskets(write_file(tmp_path, "a.txt", text))
    assert frame.to_numpy().tolist() == [[1, 1, item] for item in items]


def test_baskets_without_sizes_keep_leading_zeros(tmp_path):
    path = write_file(tmp_path, "a.txt", "007;10;rye bread; milk\n7;10;jam;\n")
    frame = seqframe.read_baskets(path, sizes=False, sep=";")
    assert frame.to_numpy().tolist() == [["007", 10, "rye bread"], ["007", 10, "milk"], ["7", 10, "jam"]]


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        ("read_spmf", "1 -1 -2\n1 2 3\n", "line 2"),
        ("read_spmf", "1 -1 -2 2 -1 -2\n", "line 1"),
        ("read_spmf", "<1> 1 -1 2 -1 -2\n", "every event starts with one time"),
        ("read_spmf", "7 -3 2 -1 -2\n", "dialect with dimensions"),
        ("read_spmf", "1(2) -1\n", "dialect with values"),
        ("read_spmf", "1[5] -1\n", "dialect with utilities"),
        ("read_spmf", "1 -1 2 -1 #SUP: 3\n", "dialect for results"),
        ("read_spmf", "<5> 1 -1 <5> 2 -1 -2\n", "tied in time"),
        ("read_spmf", "<5> 1 -1 -2\n<5> 1 -1 <4> 2 -1 -2\n", "line 2.*out of order"),
        ("read_baskets", "1 1 7 8\n", "sizes=False"),
        ("read_baskets", "sequenceID eventID SIZE\n1 1 1 a\n", "line 1"),
        ("read_spmf", "# nothing\n", "no data"),
        ("read_baskets", "1 1 1 a\n\n1 2 3 a b\n", "line 3.*sizes=False"),
        ("read_baskets", "1 1 1 a\n1\n", "line 2"),
    ],
)
def test_miner_format_errors_name_the_line(tmp_path, reader, text, message):
    with pytest.raises(ValueError, match=message):
        getattr(seqframe, reader)(write_file(tmp_path, "a.txt", text))
