"""Exports of analytics tools, with the arguments that read further columns: define, same, by and value."""

import gzip
import json
import unicodedata
import zipfile

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqframe
from seqframe.cli import main
from tests.io.test_nested_fields import iterate_sources, write_jsonl

pytestmark = pytest.mark.filterwarnings("ignore:Skipped . missing item")

MIXPANEL = [
    {"event": event, "properties": {"id": user, "time": 1_700_000_000, "n": n, "$os": os, "price": price}}
    for n, (user, event, os, price) in enumerate(
        [("x", "view", "ios", 150), ("x", "cart", "ios", 140), ("y", "view", "web", 50)]
    )
]
MIXPANEL_COLUMNS = {
    "group": "properties.id",
    "order": "properties.time",
    "item": "event",
    "epoch_unit": "s",
    "tiebreak": "properties.n",
}
PRICES = {"a": 1.0, "b": 10.0}
GA4 = [
    {"user": user, "time": time, "name": name}
    | {"items": [{"id": sku, "price": PRICES[sku], "category": "c"} for sku in skus]}
    for user, time, name, skus in [
        (1, 1, "view", "a"),
        (1, 2, "buy", "ab"),
        (2, 0, "home", ""),
        (2, 1, "view", "a"),
        (2, 2, "buy", "b"),
    ]
]


def write_amounts(directory, *texts):
    """Write a CSV file with a group for each of `texts`, which are its column v. Only the first has a."""
    rows = [f"{index};{index};{'b' if index else 'a'};{text}\n" for index, text in enumerate(texts)]
    (path := directory / "a.csv").write_text("g;t;i;v\n" + "".join(rows), encoding="utf-8")
    return path


def count_rows(data, condition, *columns, **arguments):
    """Return the number of groups that have a row which meets `condition`."""
    return seqframe.funnel(data, "{x}", *columns, define={"x": condition}, **arguments)["count"].item()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["12,5", "3"], 12.5),
        (["1.250", "12,5"], 1250),
        (["1,250", "12.5"], 1250),
        (["-1.234,50", "999"], -1234.5),
        (["1 234,5", "2"], 1234.5),
        (["20240131", "20240201.5"], 20240131),
    ],
)
def test_the_whole_column_determines_the_decimal_separator(tmp_path, texts, expected):
    path = write_amounts(tmp_path, *texts)
    for data in path, pd.read_csv(path, sep=";", dtype={"v": str}):
        assert seqframe.evaluate(data, "{a}", *"gti", value="v").sequences["value"].item() == expected
        assert seqframe.funnel(data, "{a}", *"gti", value="v")["value"].item() == expected
        assert expected < 0 or seqframe.funnel(data, "{a}", *"gti", weight="v")["weight"].item() == expected
    assert count_rows(path, f"v == {expected}", *"gt") == 1


@pytest.mark.parametrize("text", ["1.250", "1,250"])
@pytest.mark.parametrize("arguments", [{"value": "v"}, {"weight": "v"}, {"define": {"x": "v > 5"}}], ids=str)
def test_an_ambiguous_separator_is_refused(tmp_path, text, arguments):
    path = write_amounts(tmp_path, text, "999")
    with pytest.raises(ValueError, match=f"'v': the .* in '{text}' could separate decimals or thousands"):
        seqframe.funnel(path, "{a}", *"gti", **arguments)
    assert count_rows(path, "i != 'view'", *"gt") == count_rows(path, lambda rows: rows["g"] >= 0, *"gt") == 2


@pytest.mark.parametrize("condition", ["v", "v == True", "t == 1", "t > 0"])
def test_a_condition_sees_the_booleans_and_the_order_of_a_csv_file(tmp_path, condition):
    assert count_rows(write_amounts(tmp_path, "true", "FALSE"), condition, *"gt") == 1


@pytest.mark.parametrize(
    "condition",
    [
        "properties.price > 100 and event != 'properties.price'",
        "`properties.price` > 100",
        "properties.$os.str.startswith('i')",
        lambda rows: rows["properties.price"] > 100,
    ],
)
def test_every_argument_takes_a_dotted_name(tmp_path, condition):
    arguments = {"by": "properties.$os", "same": "properties.$os", "value": "properties.price", "period": "D"}
    for data in *iterate_sources(MIXPANEL, tmp_path), pd.json_normalize(MIXPANEL):
        funnel = seqframe.funnel(
            data, "{x} -> {cart}", **MIXPANEL_COLUMNS, define={"x": condition}, **arguments
        )
        assert funnel[["properties.$os", "value"]].to_numpy().tolist() == [["ios", 150], ["ios", 140]]


def test_a_condition_reads_a_list_by_element_if_the_order_is_a_list(tmp_path):
    rows = [{"g": 1, "events": [{"t": 1, "type": "a"}, {"t": 2, "type": "b"}], "tags": ["x"]}]
    arguments = {"group": "g", "order": "events.t", "define": {"x": "events.type == 'b'"}}
    for data in iterate_sources(rows, tmp_path):
        assert seqframe.find(data, "{x}", **arguments)["time"].tolist() == [2]
    with dask.config.set(scheduler="sync"):
        data = dd.read_parquet(tmp_path / "a.parquet", dtype_backend="pyarrow")
        assert seqframe.find(data, "{x}", **arguments).compute()["time"].tolist() == [2]
    lists = pd.DataFrame({"g": [1], "t": [[1, 2]], "i": [[*"ab"]], "v": [[3, 4]], "tags": [["x"]]})
    define = {"x": "v == 4 and tags.str.len() == 1"}
    assert lists.seq.funnel("{a} -> {x}", *"gti", define=define, value="v")["value"].tolist() == [3, 4]


def test_the_products_of_a_purchase_have_their_own_attributes(tmp_path):
    for data in iterate_sources(GA4, tmp_path):
        arguments = {"value": "items.price", "taxonomy": "items.category"}
        model = seqframe.evaluate(
            data, ["{a, b}", "{items.category=c}"], "user", "time", "items.id", **arguments
        )
        assert sorted(model.sequences["value"]) == [11, 21]
        funnel = seqframe.funnel(data, "{view} -> {buy}", "user", "time", "name", same="items.id")
        assert funnel["count"].tolist() == [2, 1]
    with pytest.raises(ValueError, match="would be separate events"):
        seqframe.mine(data, "user", "time", "items.id", value="items.price", tiebreak=True)


def test_a_comparison_with_a_list_is_refused_with_a_remedy(tmp_path):
    rows = [row | {"user": {"id": row["user"]}} for row in GA4]
    for data in iterate_sources(rows, tmp_path):
        with pytest.raises(TypeError, match=r"compares 'items\.id', which contains lists"):
            count_rows(data, "items.id == 'b'", "user.id", "time")
        assert (
            count_rows(data, lambda rows: rows["items.id"].map(lambda ids: "b" in ids), "user.id", "time")
            == 2
        )


def test_a_directory_of_json_lines_is_one_table(tmp_path, capsys):
    with zipfile.ZipFile(archive_path := tmp_path / "export.zip", "w") as archive:
        for hour, row in enumerate(MIXPANEL):
            archive.writestr(f"1/{hour}#0.json.gz", gzip.compress(json.dumps(row).encode()))
        archive.extractall(tmp_path / "export")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in MIXPANEL_COLUMNS.items()]
    assert main(["variants", str(archive_path), *flags]) == 1
    assert "the directory" in capsys.readouterr().err
    assert main(["variants", str(tmp_path / "export"), *flags]) == 0
    assert "{view} -> {cart}" in capsys.readouterr().out


def test_a_compressed_file_in_an_archive_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.json.gz", gzip.compress(b"{}"))
    with pytest.raises(ValueError, match=r"compressed file 'a\.json\.gz'\. Extract it"):
        seqframe.mine(tmp_path / "a.zip", "g")


def test_a_moodle_log_is_an_array_of_arrays_with_the_newest_row_first(tmp_path):
    rows = [{"User": "Ann", "Time": f"13/03/2024, 14:0{n // 2}", "Event": "ab"[n % 2]} for n in range(8)]
    (path := tmp_path / "logs.json").write_text(json.dumps([rows[::-1]]))
    with pytest.warns(seqframe.DataWarning, match="newest row first"):
        seqframe.variants(path, "User", "Time", "Event", tiebreak=True)
    variants = seqframe.variants(pd.DataFrame(rows), "User", "Time", "Event", tiebreak=True)
    assert variants["sequence"].item().startswith("{a} -> {b}")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_the_unicode_form_of_an_item_does_not_matter(tmp_path, form):
    frame = pd.DataFrame({"g": 1, "t": [1, 2], "i": ["caf\xe9", "tea"]})
    saved = frame.assign(i=frame["i"].str.normalize("NFD"))
    saved.to_csv(tmp_path / "a.csv")
    paths = [tmp_path / "a.csv", write_jsonl(tmp_path / "a.jsonl", saved.to_dict("records"))]
    pq.write_table(pa.table(saved), tmp_path / "a.parquet")
    query = unicodedata.normalize(form, "{caf\xe9} -> {tea}")
    model = frame.assign(i=frame["i"].str.normalize(form)).seq.mine(*"gti", min_count=1)
    for data in frame, saved, tmp_path / "a.parquet", *paths:
        assert seqframe.funnel(data, query, *"gti")["count"].tolist() == [1, 1]
        assert model.transform(data, sparse=False).to_numpy().all()
    for path in paths:
        assert seqframe.variants(path, *"gti")["sequence"].item() == "{caf\xe9} -> {tea}"
