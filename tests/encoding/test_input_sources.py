"""Encoding of Arrow, Polars, DuckDB and Parquet sources, and `describe`."""

from datetime import date

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqframe
from seqframe._encoding.encoder import encode_table
from seqframe._io.sources import load_frame
from seqframe._options import Options

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")

LARGE_ID = 2**60
TABLE = pa.table(
    {
        "g": [LARGE_ID + 1, LARGE_ID, None, LARGE_ID],
        "t": [date(2024, 1, day) for day in (1, 3, 1, 2)],
        "text": ["a", "b", "c", "a"],
        "code": pa.array(["a", "b", "c", "a"]).dictionary_encode(),
        "basket": [["a"], ["b", "b"], [], ["a", None]],
        "part": ["x", "y", "x", "y"],
        "unused": [{"a": 1}] * 4,
    }
)


@pytest.fixture(params=["table", "stream", "polars", "duckdb", "file", "directory"])
def source(request, tmp_path):
    """Return `TABLE` as each supported type of source."""
    match request.param:
        case "table":
            return TABLE
        case "stream":
            return TABLE.to_reader(max_chunksize=1)
        case "polars":
            return pytest.importorskip("polars").from_arrow(TABLE)
        case "duckdb":
            return duckdb.from_arrow(TABLE)
        case "file":
            pq.write_table(TABLE, tmp_path / "table.parquet")
            return str(tmp_path / "table.parquet")
    pq.write_to_dataset(TABLE, tmp_path, partition_cols=["part"])
    return tmp_path


@pytest.mark.parametrize("item", ["text", "code", "basket", None])
def test_all_sources_give_the_same_database(source, item):
    options = Options("g", "t", item, label="part")
    frame = load_frame(source, options)
    assert set(frame.columns) == ({"g", "t", item, "part"} if item else set(TABLE.column_names) - {"unused"})
    encoded = encode_table(frame, options)
    assert encoded.group_ids.tolist() == [LARGE_ID, LARGE_ID + 1]
    assert encoded.codebook.items.get_values(encoded.database.items).tolist() == ["a", "b", "a"]
    assert [day.day for day in encoded.codebook.time_encoding.decode_times(encoded.database.times)] == [
        2,
        3,
        1,
    ]
    assert encoded.database.labels.tolist() == [1, 0]


def test_parquet_preserves_pandas_index_and_periods(tmp_path):
    months = pd.period_range("2024-01", periods=3, freq="M")
    frame = pd.DataFrame({"g": 1, "t": months, "i": list("abc")}, index=[5, 3, 4])
    frame.set_index("g", append=True).to_parquet(tmp_path / "table.parquet")
    loaded = load_frame(tmp_path / "table.parquet", Options("g", "t"))
    assert loaded.to_dict("list") == frame.to_dict("list")


def test_invalid_sources_raise_descriptive_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load_frame(tmp_path / "absent", Options("g"))
    with pytest.raises(FileNotFoundError):  # not the current directory
        load_frame("", Options("g"))
    with pytest.raises(TypeError, match="not a list"):
        load_frame([[1, 2]], Options("g"))
    with pytest.raises(KeyError, match="Did you mean 'text'"):
        load_frame(TABLE, Options("g", item="txt"))
    with pytest.raises(ValueError, match="Several columns are called 'g'"):
        load_frame(TABLE.append_column("g", TABLE["t"]), Options("g"))


def test_describe_reports_counts_quantiles_and_supports():
    summary = seqframe.examples.paper().seq.describe(group="group", order="time")
    assert summary[["rows", "groups", "events", "items"]].tolist() == [18, 4, 12, 3]
    assert summary[["events per group, max", "items per event, median", "items per event, max"]].tolist() == [
        3,
        1,
        3,
    ]
    assert summary[["gap, median", "gap, 90%", "span of a group, max"]].tolist() == [10, 20, 30]
    assert summary[-3:].to_dict() == {"support of {A}": 1, "support of {B}": 1, "support of {C}": 0.25}


def test_describe_gives_times_as_timedeltas():
    frame = pd.DataFrame({"g": 1, "t": ["2024-01-01", "2024-01-04"], "i": "a"})
    assert frame.seq.describe(group="g", order="t")["gap, median"] == pd.Timedelta("3D")
    assert "gap, median" not in frame.seq.describe(group="g", order="t", freq="M")
