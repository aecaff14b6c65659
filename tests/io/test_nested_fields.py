"""Dotted names read nested fields from every kind of source, like the columns of the flat table."""

import json
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqframe
from seqframe._io.sources import load_frame
from seqframe._options import Options
from seqframe.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")

FLAT = pd.DataFrame({"who": [*"xxyyz"], "when": [1, 2, 1, 3, 5], "what": [*"ababb"]})
EVENTS = [
    {"event": what, "properties": {"distinct_id": who, "time": when, "page": {"url": "/"}}}
    for who, when, what in FLAT.to_numpy().tolist()
]
VISITS = [
    {"visit": who, "events": [{"ts": when, "type": what} for _, when, what in rows.to_numpy().tolist()]}
    for who, rows in FLAT.groupby("who")
] + [{"visit": "empty", "events": []}, {"visit": "absent", "events": None}]
BATCHES = [{"day": 1, "visits": VISITS[:2]}, {"day": 2, "visits": VISITS[2:]}]
LAYOUTS = {
    "struct": (EVENTS, ("properties.distinct_id", "properties.time", "event")),
    "list": (VISITS, ("visit", "events.ts", "events.type")),
    "list of lists": (BATCHES, ("visits.visit", "visits.events.ts", "visits.events.type")),
}


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def count_sequences(data, *columns, **arguments):
    model = seqframe.mine(data, *columns, min_count=1, **arguments)
    return model.n_groups, model.sequences[["sequence", "count"]].to_numpy().tolist()


def iterate_sources(rows, directory):
    """Yield the objects `rows` as each kind of local source."""
    polars = pytest.importorskip("polars")
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, directory / "a.parquet", row_group_size=2)
    table.to_pandas().to_feather(directory / "a.feather")
    yield from (write_jsonl(directory / "a.jsonl", rows), directory / "a.parquet", directory / "a.feather")
    yield from (table, pa.concat_tables([table[:1], table[1:]]))
    yield from (pd.DataFrame(rows), table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype))
    yield from (polars.from_arrow(table), polars.scan_parquet(directory / "a.parquet"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_source_gives_the_flat_result(tmp_path, layout, monkeypatch):
    monkeypatch.setattr("seqframe._io.jsonl_reader._BLOCK_BYTES", 1)
    rows, columns = LAYOUTS[layout]
    expected = count_sequences(FLAT, *FLAT.columns, max_gap=1)
    model = seqframe.read_pmml(seqframe.mine(pd.DataFrame(rows), *columns, min_count=2).to_pmml())
    for data in iterate_sources(rows, tmp_path):
        assert count_sequences(data, *columns, max_gap=1) == expected, data
        assert model.match(data, "{a} -> {b}")[columns[0]].tolist() == [*"xxyy"]
        assert seqframe.funnel(data, "{a} -> {b}", *columns)["count"].tolist() == [2, 2]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dask_reads_nested_fields(tmp_path, layout):
    dask = pytest.importorskip("dask")
    import dask.dataframe as dd

    from seqframe._dask.dask_parquet import read_parquet_lazily

    rows, columns = LAYOUTS[layout]
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.parquet", row_group_size=1)
    model = seqframe.mine(path, *columns, min_count=2)
    with dask.config.set(scheduler="sync"):
        for data in (
            dd.read_parquet(path, split_row_groups=True),
            dd.read_parquet(path, dtype_backend="pyarrow"),
            read_parquet_lazily(path, [path], Options(*columns)),
        ):
            assert count_sequences(data, *columns) == count_sequences(FLAT, *FLAT.columns)
            assert sorted(model.match(data, "{a} -> {b}").compute()[columns[0]]) == [*"xxyy"]
            assert sorted(seqframe.find(data, "{a}", *columns).compute()[columns[0]]) == [*"xy"]


def test_the_command_line_reads_nested_fields(tmp_path, capsys):
    path = write_jsonl(tmp_path / "a.jsonl", VISITS)
    flags = ["--group", "visit", "--order", "Events.TS", "--min-count", "2"]
    assert main(["mine", str(path), *flags]) == 0
    assert "{a} -> {b}" in capsys.readouterr().out


def test_a_match_names_the_row_that_contains_its_list():
    frame = pd.DataFrame(VISITS, index=[*"pqrst"])
    assert frame.seq.find("{a} -> {b}", *LAYOUTS["list"][1])["row"].tolist() == [*"ppqq"]


def test_a_column_with_the_dotted_name_takes_precedence(tmp_path):
    rows = [{"g": 1, "p.item": "column", "p": {"item": "field", "a.b": 7}}]
    for data in iterate_sources(rows, tmp_path):
        assert count_sequences(data, "g", "p.a.b", "p.item") == (1, [["{column}", 1]])


def test_a_list_of_structs_beside_one_time_is_a_basket(tmp_path):
    rows = [{"g": 1, "t": 1, "products": [{"sku": "a"}, {"sku": "b"}]}]
    for data in iterate_sources(rows, tmp_path):
        assert ["{a, b}", 1] in count_sequences(data, "g", "t", "products.sku")[1]


def test_a_misspelled_field_is_an_error_with_a_suggestion(tmp_path):
    for data in iterate_sources(EVENTS, tmp_path):
        with pytest.raises(KeyError, match=r"Did you mean 'properties\.time'"):
            seqframe.mine(data, "properties.distinct_id", "properties.tme", "event")


def test_parquet_maps_and_files_with_different_fields_are_read(tmp_path):
    maps = pa.array([{"page": "a"}, {"other": "x", "page": "b"}], pa.map_(pa.string(), pa.string()))
    pq.write_table(pa.table({"p": [{"g": 1, "t": 1}, {"g": 1, "t": 2}], "m": maps}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"p": [{"t": 2.5, "extra": "x"}]}), tmp_path / "2.parquet")
    frame = load_frame(tmp_path, Options("p.g", "p.t", "m.page"))
    assert frame.astype(object).fillna("-").to_numpy().tolist() == [[1, 1, "a"], [1, 2, "b"], ["-", 2.5, "-"]]


@pytest.mark.parametrize("seed", range(40))
def test_json_blocks_give_the_same_columns_as_one_block(tmp_path, seed, monkeypatch):
    rng = random.Random(seed)
    pools = [[1, 2, 10**15], ["a", "2024-01-01", "é"], [1.5, 2], [True, False], [["a"], [], ["b", ""]]]
    pool = rng.choice(pools)
    outliers = [None, "", float("nan")] + ([] if pool is pools[-1] else ["guest", 2.5, True, 10**20])
    values = [rng.choice(outliers if rng.random() < 0.1 else pool) for _ in range(30)]
    first_row = rng.choice([0, 20])
    rows = [
        {"g": index, "p": {"other": rng.choice([1, "x"])} | ({"v": value} if index >= first_row else {})}
        for index, value in enumerate(values)
    ]
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    expected = count_sequences(path, "g", None, "p.v")
    monkeypatch.setattr("seqframe._io.jsonl_reader._BLOCK_BYTES", 150)
    assert count_sequences(path, "g", None, "p.v") == expected


def test_invalid_json_in_a_later_block_names_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr("seqframe._io.jsonl_reader._BLOCK_BYTES", 30)
    (tmp_path / "a.jsonl").write_text('{"g": 1, "i": "a"}\n' * 6 + '{"g": 1, "i": }\n')
    with pytest.raises(ValueError, match="line 7"):
        seqframe.mine(tmp_path / "a.jsonl", "g", item="i")
