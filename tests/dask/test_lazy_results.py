"""A model's lazy results can be filtered and stored, also on a local scheduler beside a client."""

import pandas as pd
import pytest

import seqframe
from tests.dask.test_dask import client, cluster, dask, dd, sync_scheduler  # noqa: F401

DAYS = pd.to_datetime(["2024-01-01", "2024-01-14"] * 3)
FRAME = pd.DataFrame({"id": [1, 1, 2, 2, 3, 3], "t": DAYS, "i": [*"ab"] * 3})
ORDERS = {
    "timestamps": DAYS,
    "dates": DAYS.date,
    "date texts": DAYS.astype(str),
    "time texts": DAYS.strftime("%F 10:30"),
}


@pytest.mark.usefixtures("sync_scheduler")
@pytest.mark.parametrize("fitted", ["timestamps", "date texts"])
@pytest.mark.parametrize("applied", ORDERS)
def test_match_declares_the_dtype_of_its_times(tmp_path, fitted, applied):
    model = FRAME.assign(t=ORDERS[fitted]).seq.mine("id", "t", "i", min_count=3)
    frame = FRAME.assign(t=ORDERS[applied])
    expected = model.match(frame, "{a} -> {b}")["time"]
    matches = model.match(dd.from_pandas(frame, npartitions=3), "{a} -> {b}")
    assert matches["time"].dtype == expected.dtype
    assert matches[matches["time"] > expected.min()].compute()["item"].tolist() == ["b"] * 3
    matches.to_parquet(tmp_path)
    assert sorted(pd.read_parquet(tmp_path)["time"]) == sorted(expected)


@pytest.mark.usefixtures("sync_scheduler")
@pytest.mark.parametrize("group", ["id", ["id", "shop"]])
def test_dense_transform_is_written_to_parquet(tmp_path, group):
    frame = FRAME.assign(shop="x")
    model = frame.seq.mine(group, "t", "i", min_count=1)
    model.transform(dd.from_pandas(frame, npartitions=3), sparse=False).to_parquet(tmp_path)
    expected = model.transform(frame, sparse=False)
    stored = pd.read_parquet(tmp_path).reset_index().set_index(group)  # Dask may reorder index levels
    pd.testing.assert_frame_equal(stored.sort_index(), expected, check_index_type=False)


@pytest.mark.usefixtures("client")
def test_the_synchronous_scheduler_works_beside_a_client():
    with dask.config.set(scheduler="sync"):
        frame = dd.from_pandas(FRAME, npartitions=3)
        model = seqframe.mine(frame, "id", "t", "i", min_count=3)
        assert len(model.match(frame, "{a} -> {b}").compute()) == 6
