"""A random table gives the same model in every supported format, or an error that names the cause."""

import bz2
import csv
import gzip
import json
import lzma
import pickle
import random
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqframe
from seqframe._io.sources import Source, resolve_source
from seqframe._options import parse_options
from tests.support.processes import start_python, wait_for_output

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")

COLUMNS = {"group": "who", "order": "when", "item": "what"}
IDS = [[7, 8, -9, 0, 10**14], ["007", "7", "07", "+7", "7e0"], ["ann", "Doe, J.", "O'Neil", "李", "a/b=c"]]
ITEMS = [
    [1, 2, 10, 33],
    ["tea", "salt, pepper", '12" pizza', "café; noir"],
    ["=1+1", "a\nb", '"Best" tea', "a|b"],
]
DATE_FORMATS = [
    "%Y-%m-%dT%H:%M:%S",
    "%d.%m.%Y %H:%M",
    "%m/%d/%Y %I:%M %p",
    "%d/%m/%y %H:%M",
    "%d %b %Y %H:%M",
    "%Y%m%d%H%M%S",
]


def draw_table(rng):
    """Return a random table with missing values. In some, no day is above 12, so dates are ambiguous."""
    ids = rng.choice(IDS)
    items = rng.choice(ITEMS)
    days = rng.choice([12, 28])
    rows = [
        (
            rng.choice([*ids, None] if index > 5 else ids),
            pd.Timestamp(2024, rng.randint(1, 3), rng.randint(1, days), rng.choice([0, 9, 10, 21])),
            rng.choice([*items, None] if index > 5 else items),
            rng.choice(["", "x, y", "two\nlines"]),
        )
        for index in range(rng.randint(12, 40))
    ]
    return pd.DataFrame(rows, columns=["who", "when", "what", "note"], dtype=object).convert_dtypes()


def save_as_text_files(frame, directory, rng):
    """Yield `frame` saved in text formats and as a workbook, each with its date format or None."""
    for date_format in DATE_FORMATS:
        sep = rng.choice(",;\t|")
        encoding = rng.choice([None, "utf-8-sig", "utf-16"])
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        text = frame.sample(frac=1, axis=1, random_state=rng.randrange(99)).to_csv(
            sep=sep,
            index=rng.random() < 0.5,
            quoting=quoting,
            date_format=date_format,
            lineterminator=rng.choice(["\n", "\r\n"]),
        )
        text = rng.choice(["", "Sales, by who\n\n", f"sep={sep}\n"]) + text + rng.choice(["", "\n \n"])
        suffix, compress = rng.choice(
            [
                (".csv", bytes),
                (".CSV.GZ", gzip.compress),
                (".tsv.bz2", bz2.compress),
                (".csv.xz", lzma.compress),
            ]
        )
        (path := directory / f"a{suffix}").write_bytes(compress(text.encode(encoding or "utf-8")))
        yield Source(path, encoding=encoding), date_format
    floats = frame.astype({name: float for name in ("who", "what") if frame[name].dtype == "Int64"})
    floats.to_csv(directory / "floats.csv")
    yield directory / "floats.csv", None
    frame.to_csv(directory / "nulls.csv", na_rep="\\N")
    yield Source(directory / "nulls.csv", missing="\\N"), None
    frame.to_json(directory / "a.jsonl", orient="records", lines=True, date_format="iso")
    yield directory / "a.jsonl", None
    with pd.ExcelWriter(directory / "a.xlsx", engine="openpyxl") as writer:
        pd.DataFrame({"about": ["who"]}).to_excel(writer, sheet_name="About")
        frame.to_excel(writer, sheet_name="Log", startrow=2, startcol=1, index=False)
        for row in writer.sheets["Log"].iter_rows():
            for cell in (cell for cell in row if cell.data_type == "f"):
                cell.data_type = "s"  # or openpyxl writes the text =1+1 as a formula
    yield directory / "a.xlsx", None


def save_as_arrow_tables(frame, directory, rng):
    """Yield `frame` as Arrow streams and as Parquet and Feather files."""
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    yield table
    yield table.to_reader(max_chunksize=3)
    yield pytest.importorskip("polars").from_arrow(table)
    frame.to_feather(directory / "a.feather")
    yield directory / "a.feather"
    pq.write_table(table, directory / "spark.parquet", use_deprecated_int96_timestamps=True, row_group_size=5)
    yield directory / "spark.parquet"
    for keys in ["who"], ["what", "who"]:
        pq.write_to_dataset(table, hive := directory / f"hive{len(keys)}", partition_cols=keys)
        yield hive
        yield hive / "**" / "*.parquet"
    (parts := directory / "run=9").mkdir()
    for index in range(0, len(frame), 2):  # each file has the types that its own rows suggest
        part = pa.Table.from_pylist(table.slice(index, 2).to_pylist())
        unit = rng.choice(["ms", "us", "ns"])
        pq.write_table(
            part.set_column(1, "when", part["when"].cast(pa.timestamp(unit))), parts / f"{index}.pq"
        )
    yield parts
    yield parts / "*.pq"


def save_as_analytics_exports(frame, directory, rng):
    """Yield `frame` nested, with epoch times and zipped, each with the arguments that read it."""
    unit = rng.choice(["s", "ms", "us", "ns"])
    epochs = frame.assign(when=frame["when"].dt.as_unit(unit).astype("int64"))
    for name, table, arguments in ("iso", frame, {}), ("epoch", epochs, {"epoch_unit": unit}):
        rows = pa.Table.from_pandas(table).to_pylist()
        events = [{"what": row["what"], "properties": row} for row in rows]
        visits = [
            {"user": {"id": who}, "events": [row for row in rows if row["who"] == who]}
            for who in dict.fromkeys(row["who"] for row in rows)
        ]
        for layout, objects, columns in (
            ("flat", rows, COLUMNS),
            ("events", events, {"group": "properties.who", "order": "properties.when", "item": "what"}),
            ("visits", visits, {"group": "user.id", "order": "events.when", "item": "events.what"}),
        ):
            text = "".join(json.dumps(row, default=str) + "\n" for row in objects)
            stem = directory / f"{name}-{layout}"
            pq.write_table(pa.Table.from_pylist(objects), stem.with_suffix(".parquet"))
            stem.with_suffix(".jsonl.xz").write_bytes(lzma.compress(text.encode(), preset=0))
            with zipfile.ZipFile(stem.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("export/events.json", text)
            for suffix in ".parquet", ".jsonl.xz", ".zip":
                yield stem.with_suffix(suffix), columns | arguments
        table.to_csv(directory / f"{name}.csv.zip")
        yield directory / f"{name}.csv.zip", arguments


def mine_summary(data, **arguments):
    """Mine `data` and return its number of groups and its sequences with their counts."""
    model = seqframe.mine(data, **COLUMNS | arguments, min_count=1, max_items=3, max_gap="20D")
    return model.n_groups, model.sequences[["sequence", "count"]].to_numpy().tolist()


@pytest.mark.parametrize("seed", range(12))
def test_every_file_format_gives_the_same_model(tmp_path, seed):
    rng = random.Random(seed)
    frame = draw_table(rng)
    expected = mine_summary(frame)
    for data in save_as_arrow_tables(frame, tmp_path, rng):
        assert mine_summary(data) == expected, data
    for data, date_format in save_as_text_files(frame, tmp_path, rng):
        try:
            result = mine_summary(data)
        except ValueError as error:
            if "date_format" not in str(error) or not date_format.startswith(("%d/", "%d.", "%m/")):
                raise
            result = mine_summary(data, date_format=date_format)
        assert result == expected, (data, date_format)


@pytest.mark.parametrize("seed", range(6))
def test_nested_epoch_and_zipped_files_give_the_same_model(tmp_path, seed, monkeypatch):
    monkeypatch.setattr("seqframe._io.jsonl_reader._BLOCK_BYTES", 500 if seed % 2 else 2**20)
    frame = draw_table(rng := random.Random(seed))
    expected = mine_summary(frame)
    for path, arguments in save_as_analytics_exports(frame, tmp_path, rng):
        assert mine_summary(path, **arguments) == expected, path


def test_files_give_the_same_model_in_a_process_that_did_not_write_them(tmp_path):
    frame = draw_table(rng := random.Random(0))
    paths = [data for data in save_as_arrow_tables(frame, tmp_path, rng) if isinstance(data, Path)]
    # Text files of one suffix overwrite each other, so only the last has its date format.
    texts = {
        str(getattr(data, "path", data)): (data, {"date_format": date_format})
        for data, date_format in save_as_text_files(frame, tmp_path, rng)
    }
    cases = [
        *((path, {}) for path in paths),
        *texts.values(),
        *save_as_analytics_exports(frame, tmp_path, rng),
    ]
    (tmp_path / "cases.pickle").write_bytes(pickle.dumps([(data, COLUMNS | rest) for data, rest in cases]))
    code = (
        "import json, pathlib, pickle, seqframe\n"
        "for data, arguments in pickle.loads(pathlib.Path('cases.pickle').read_bytes()):\n"
        "    model = seqframe.mine(data, **arguments, min_count=1, max_items=3, max_gap='20D')\n"
        "    print(json.dumps([model.n_groups, model.sequences[['sequence', 'count']].values.tolist()]))"
    )
    output, _ = wait_for_output(start_python(code, tmp_path))
    assert [json.loads(line) for line in output.splitlines()] == [[*mine_summary(frame)]] * len(cases)


@pytest.mark.parametrize("seed", range(3))
def test_parquet_gives_the_same_model_on_dask(tmp_path, seed, monkeypatch):
    dask = pytest.importorskip("dask")
    from seqframe._dask.dask_parquet import read_parquet_lazily

    monkeypatch.setattr("seqframe._dask.dask_parquet._PARTITION_ROWS", 10)
    frame = draw_table(rng := random.Random(seed))
    expected = mine_summary(frame)
    list(save_as_arrow_tables(frame, tmp_path, rng))
    for name in "spark.parquet", "hive2", "run=9":
        root, files, _, _ = resolve_source(Source(tmp_path / name))
        with dask.config.set(scheduler="sync"):
            dask_frame = read_parquet_lazily(root, files, parse_options("who", "when", "what"))
            assert mine_summary(dask_frame) == expected, name
            assert dask_frame.index.compute().tolist() == list(range(len(frame)))
