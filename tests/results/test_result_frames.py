"""Every result frame works with pandas, Parquet and Polars, whatever the user's columns are named."""

import io

import numpy as np
import pandas as pd
import pytest

import seqframe
from seqframe.sklearn import SequenceFeatures, by_group

pl = pytest.importorskip("polars")

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")

SHOP = seqframe.examples.shop().query("CUSTOMER_ID.isin(CUSTOMER_ID.unique()[:60])")
QUERY = "{bread} -> {jam}"
# Each takes a table, its columns as keyword arguments, and a model that was mined from it.
CALLS = {
    "sequences": lambda frame, columns, model: model.sequences,
    "rules": lambda frame, columns, model: model.rules,
    "class_rules": lambda frame, columns, model: model.class_rules,
    "elements": lambda frame, columns, model: model.elements,
    "timings": lambda frame, columns, model: model.timings(),
    "match": lambda frame, columns, model: model.match(frame, QUERY),
    "transform": lambda frame, columns, model: model.transform(frame, [QUERY, "{jam}"], sparse=False),
    "predict": lambda frame, columns, model: model.predict(frame),
    "assess": lambda frame, columns, model: model.assess(frame, QUERY),
    "compare": lambda frame, columns, model: model.compare(frame, QUERY),
    "discover": lambda frame, columns, model: frame.seq.discover(**columns, top=2).sequences,
    "funnel": lambda frame, columns, model: frame.seq.funnel(QUERY, **columns),
    "find": lambda frame, columns, model: frame.seq.find(QUERY, **columns),
    "paths": lambda frame, columns, model: frame.seq.paths(**columns, depth=1),
    "variants": lambda frame, columns, model: frame.seq.variants(**columns),
    "transitions": lambda frame, columns, model: frame.seq.transitions(**columns),
    "recommend": lambda frame, columns, model: frame.seq.recommend(**columns, top=1),
    "backtest": lambda frame, columns, model: frame.seq.backtest(**columns, top=1),
}


def run_call(call, group_names):
    """Return the result of `call` on a table whose group columns have `group_names`."""
    frame = SHOP[["TRANSDATE", "ITEMID", "STOREID"]].copy()
    for name in group_names:
        frame[name] = SHOP["CUSTOMER_ID"]
    columns = {"group": list(group_names), "order": "TRANSDATE", "item": "ITEMID"}
    model = frame.seq.mine(**columns, label="STOREID", min_support=0.2, max_items=2)
    return CALLS[call](frame, columns, model)


def assert_interoperable(result):
    flat = result.reset_index()
    assert flat.columns.is_unique
    for name in [*result.columns, *filter(None, result.index.names)]:
        assert result.groupby(name, dropna=False).size().sum() == len(result)
        assert len(result.merge(flat[[name]].drop_duplicates(), on=name)) == len(result)
    restored = pd.read_parquet(io.BytesIO(result.to_parquet()))
    pd.testing.assert_frame_equal(restored.reset_index(), flat, check_dtype=False, check_names=False)
    assert pl.from_pandas(result).shape == result.shape
    assert pl.from_pandas(flat).shape == flat.shape


@pytest.mark.parametrize("call", CALLS)
def test_a_result_works_when_the_group_columns_have_its_names(call):
    plain = run_call(call, ["customer"])
    own_names = [name for name in plain.reset_index().columns if name != "customer"]
    names = dict.fromkeys([*own_names, *(f"group_{name}" for name in own_names), "id", "id_", "index"])
    result = run_call(call, names)
    for frame in plain, result:
        assert_interoperable(frame)
    group_column_count = len(names) - 1 if "customer" in plain.reset_index() else 0
    assert result.reset_index().shape == (len(plain), plain.reset_index().shape[1] + group_column_count)
    for name in plain.columns.drop("customer", errors="ignore"):
        assert result[name].reset_index(drop=True).equals(plain[name].reset_index(drop=True))


def test_a_group_column_named_id_keeps_its_name():
    result = run_call("find", ["id"])
    assert (result.index.name, result.columns[0]) == ("id_", "id")


def test_dense_transform_equals_the_sparse_one(monkeypatch):
    model = SHOP.seq.mine("CUSTOMER_ID", "TRANSDATE", "ITEMID", min_count=5)
    rows = model.sequences.sample(frac=0.5, random_state=0)
    dense = model.transform(SHOP, rows, sparse=False)
    assert set(dense.dtypes) == {np.dtype(bool)}
    assert dense.sum().tolist() == rows["count"].tolist()
    pd.testing.assert_frame_equal(dense, model.transform(SHOP, rows).sparse.to_dense())
    monkeypatch.setattr("seqframe.limits.CELLS", dense.size - 1)
    with pytest.raises(seqframe.LimitError, match="sparse=True"):
        model.transform(SHOP, rows, sparse=False)


def test_polars_rows_select_sequences_and_rules():
    model = SHOP.seq.mine("CUSTOMER_ID", "TRANSDATE", "ITEMID", min_count=5)
    rows = model.sequences.iloc[[7, 2]]
    polars_rows = pl.from_pandas(rows)
    for selection in polars_rows, polars_rows.lazy(), polars_rows["sequence"], polars_rows.to_arrow():
        assert model.transform(SHOP, selection).columns.tolist() == rows["sequence"].tolist()
        evaluated = SHOP.seq.evaluate(selection, "CUSTOMER_ID", "TRANSDATE", "ITEMID")
        assert set(evaluated.sequences["sequence"]) == set(rows["sequence"])
    rules = model.rules.iloc[3:5]
    assert model.predict(SHOP, rules=pl.from_pandas(rules)).equals(model.predict(SHOP, rules=rules))


def test_by_group_takes_any_table_and_survives_parquet(tmp_path):
    SHOP.to_parquet(tmp_path / "shop.parquet")
    SHOP.to_csv(tmp_path / "shop.csv", index=False)
    transformer = SequenceFeatures(order="TRANSDATE", item="ITEMID")
    samples, labels = by_group(SHOP, "CUSTOMER_ID", "STOREID")
    expected = transformer.fit_transform(samples)
    for data in SHOP, pl.from_pandas(SHOP), tmp_path / "shop.parquet", tmp_path / "shop.csv":
        samples, other_labels = by_group(data, "CUSTOMER_ID", "STOREID")
        assert other_labels.tolist() == labels.tolist()
        assert pl.from_pandas(samples).shape == samples.shape
        restored = pd.read_parquet(io.BytesIO(samples.iloc[::-1].iloc[::-1].to_parquet()))
        assert not (transformer.transform(restored) != expected).sum()


@pytest.mark.parametrize("call", ["funnel", "find", "paths"])
def test_a_query_works_when_its_segments_have_its_names(call):
    def run_query(frame, by):
        weights = {} if call == "find" else {"value": "CUSTOMER_ID", "weight": "CUSTOMER_ID"}
        columns = "CUSTOMER_ID", "TRANSDATE", "ITEMID"
        return getattr(frame.seq, call)(QUERY, *columns, period="M", by=by, **weights)

    plain = run_query(SHOP, "STOREID")
    names = [*plain.columns.drop(["STOREID", "CUSTOMER_ID"], errors="ignore"), "id", "index"]
    result = run_query(SHOP.assign(**dict.fromkeys(names, SHOP["STOREID"])), names)
    for name in plain.columns.drop("STOREID"):
        assert result[name].equals(plain[name])
    assert_interoperable(result)


@pytest.mark.parametrize("bins", [[0, 1.5, 10**6], [1, 2]])
def test_segments_from_pd_cut_are_interoperable(bins):
    frame = SHOP.assign(size=pd.cut(SHOP["CUSTOMER_ID"] % 3 + 1, bins))
    result = frame.seq.funnel("{bread}", "CUSTOMER_ID", "TRANSDATE", "ITEMID", by="size")
    assert result["size"].iloc[0] == pd.Interval(*bins[:2])
    assert_interoperable(result)
