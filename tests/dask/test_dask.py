"""Dask frames give the same results as pandas. Cluster tests use two worker processes on loopback."""

import pickle
import random
import re
import signal
import subprocess
import sys
import threading
import time
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import seqframe
from seqframe.cli import main
from tests import naive
from tests.support import tables
from tests.support.assertions import assert_model
from tests.support.tables import COLUMNS

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture
def sync_scheduler():
    """Use Dask's synchronous scheduler, which is faster for tests that need no cluster."""
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(params=["single", "replicated", "levelwise"])
def search_mode(request, monkeypatch):
    """Force one partition, several partitions with replicated search, or levelwise search."""
    if request.param != "single":
        monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda *_: 3)
    if request.param == "levelwise":
        monkeypatch.setattr("seqframe._dask.shuffle.MAX_REPLICATED_BYTES", 0)


levelwise_only = pytest.mark.parametrize("search_mode", ["levelwise"], indirect=True)


def split_into_partitions(frame, seed=0):
    """Return `frame` as a Dask frame with groups that span partitions, one of which is empty."""
    first_cut, second_cut = sorted(random.Random(seed).choices(range(len(frame) + 1), k=2))
    partitions = [
        frame.iloc[:first_cut],
        frame.iloc[first_cut:first_cut],
        frame.iloc[first_cut:second_cut],
        frame.iloc[second_cut:],
    ]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(pd.DataFrame.copy, partitions, meta=frame.iloc[:0])


def assert_same_as_local(frame, **arguments):
    model = split_into_partitions(frame).seq.mine(**arguments)
    local = frame.seq.mine(**arguments)
    assert (model.n_groups, model.min_count) == (local.n_groups, local.min_count)
    for name in ["sequences", "rules", "elements"] + ["class_rules"] * ("label" in arguments):
        pd.testing.assert_frame_equal(getattr(model, name), getattr(local, name))
    return model, local


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("seed", range(3))
def test_frames_equal_the_local_frames(seed, search_mode, client):
    frame, arguments = tables.draw_case(seed, ["small", "crowded"][seed % 2])
    assert_same_as_local(frame, **COLUMNS, **arguments)


@pytest.mark.parametrize("search_mode", ["replicated", "levelwise"], indirect=True)
@pytest.mark.parametrize(("kind", "seed"), [*(("small", seed) for seed in range(100, 120)), ("wide", 1)])
def test_random_arguments_match_brute_force(kind, seed, search_mode, sync_scheduler):
    frame, arguments = tables.draw_case(seed, kind)
    model = split_into_partitions(frame, seed).seq.mine(**COLUMNS, **arguments)
    assert_model(model, naive.Model(frame, **arguments))


def test_partition_count_depends_on_the_table_size(sync_scheduler, monkeypatch):
    frame = tables.draw_many_groups_table(random.Random(1))
    assert (
        len(split_into_partitions(frame).seq.mine(**COLUMNS, top=5)._state.context.database.partitions) == 1
    )
    monkeypatch.setattr("seqframe._dask.shuffle.MAX_REPLICATED_BYTES", 2000)
    sizes = [
        len(partition.compute().items)
        for partition in split_into_partitions(frame)
        .seq.mine(**COLUMNS, top=5)
        ._state.context.database.partitions
    ]
    assert max(sizes) < len(frame) / 3


@levelwise_only
def test_pairs_and_candidates_can_be_batched(search_mode, sync_scheduler, monkeypatch):
    monkeypatch.setattr("seqframe._dask.levelwise_search.BATCH_SIZE", 40)
    monkeypatch.setattr("seqframe._dask.pair_candidates._MAX_PAIRS_PER_BATCH", 0)
    assert_same_as_local(
        tables.parse_table("{a,b,c,d,e}@1 {a,b,c,d,e}@2; a@1 e@2"), **COLUMNS, min_count=1, max_items=3
    )


def test_top_and_the_automatic_threshold_bound_an_exponential_search(search_mode, sync_scheduler):
    frame = tables.parse_table(
        "; ".join(" ".join(f"i{n}@{n}" for n in range(length)) for length in (40, 40, 3))
    )
    assert_same_as_local(frame, **COLUMNS, top=900)
    assert_same_as_local(frame, **COLUMNS)
    with pytest.raises(seqframe.TooManySequencesError, match="max_sequences"):
        split_into_partitions(frame).seq.mine(**COLUMNS, min_count=2, max_sequences=5000)


@levelwise_only
def test_one_very_large_group_does_not_exceed_max_sequences(search_mode, client):
    """The group is alone in its partition, where it contains every sequence of its items."""
    rng = np.random.default_rng(0)
    large_group = pd.DataFrame({"group": 0, "time": np.arange(20_000), "item": rng.integers(30, size=20_000)})
    rest = pd.DataFrame(
        {"group": rng.integers(1, 30, 200), "time": range(200), "item": rng.integers(30, size=200)}
    )
    assert_same_as_local(
        pd.concat([large_group, rest], ignore_index=True), **COLUMNS, min_count=3, max_sequences=5000
    )


@levelwise_only
def test_timings_and_pmml_count_on_the_cluster(search_mode, client):
    model, local = assert_same_as_local(
        seqframe.examples.shop(), group="CUSTOMER_ID", order="TRANSDATE", top=40
    )
    pd.testing.assert_frame_equal(model.timings(), local.timings())
    dask_text, local_text = (
        re.sub("<Timestamp>.*</Timestamp>", "", result.to_pmml()) for result in (model, local)
    )
    assert dask_text == local_text


def _get_dates(frame):
    return pd.Timestamp("2024-01-20") + pd.to_timedelta(frame["time"], unit="D")


TABLE_VARIANTS = {
    "two item fields": (
        lambda frame: frame.assign(size=frame["time"] % 2),
        {"item": ["item", "size"], "max_items": 2},
    ),
    "names": (
        lambda frame: frame.assign(name=frame["item"] + (frame["group"] % 3).astype(str)),
        {"names": "name"},
    ),
    "chosen item": (lambda frame: frame.assign(price=0.5, row=range(len(frame))), {"item": None}),
    "baskets": (lambda frame: frame.assign(item=[[item, "z"] for item in frame["item"]]), {"max_items": 2}),
    "categories": (lambda frame: frame.astype({"item": "category", "group": "category"}), {}),
    "composite group": (lambda frame: frame.assign(half=frame["time"] % 2), {"group": ["group", "half"]}),
    "index level": (lambda frame: frame.set_index("group"), {}),
    "missing groups": (lambda frame: frame.assign(group=frame["group"].where(frame["time"] != 3)), {}),
    "text dates": (
        lambda frame: frame.assign(time=_get_dates(frame).dt.strftime("%d/%m/%Y")),
        {"max_gap": "2D"},
    ),
    "zone and freq": (
        lambda frame: frame.assign(time=_get_dates(frame).dt.tz_localize("Asia/Tokyo")),
        {"freq": "W"},
    ),
    "one far date": (
        lambda frame: frame.assign(
            time=_get_dates(frame).dt.as_unit("us").mask(frame.index == 0, pd.Timestamp("9999-12-31"))
        ),
        {"window": "3D"},
    ),
    "one fraction": (
        lambda frame: frame.assign(time=frame["time"].astype(str).mask(frame.index == 0, "0.5")),
        {"max_gap": 2},
    ),
    "one rare class": (
        lambda frame: frame.assign(label=frame["label"].mask(frame["group"] == 0, "a")),
        {"label": "label"},
    ),
}


@levelwise_only
@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_partitions_agree_on_items_classes_and_times(variant, search_mode, sync_scheduler):
    transform, arguments = TABLE_VARIANTS[variant]
    frame = transform(tables.draw_many_groups_table(random.Random(1)))
    model, local = assert_same_as_local(frame, **COLUMNS | {"min_support": 0.1} | arguments)
    assert model.summary() == local.summary()
    pd.testing.assert_frame_equal(model.timings(), local.timings())


@levelwise_only
def test_integer_and_float_ids_are_one_group(search_mode, client):
    first, second = (tables.parse_table("; ".join([event] * 20)) for event in ("A@1", "B@2"))
    partitions = [first, second.astype({"group": float})]
    frame = dd.from_map(pd.DataFrame.copy, partitions, meta=first.iloc[:0], enforce_metadata=False)
    assert frame.seq.mine(**COLUMNS).sequences["count"].tolist() == [20, 20, 20]


@levelwise_only
def test_shuffle_accepts_mixed_items_and_integer_column_names(search_mode, client):
    frame = tables.parse_table(tables.PAPER).set_axis([0, 1, 2], axis=1)
    frame[2] = [1 if item == "A" else item for item in frame[2]]
    assert_same_as_local(frame, group=0, order=1, item=2, max_items=2)


def test_one_warning_counts_the_whole_table(search_mode, sync_scheduler):
    frame = tables.draw_many_groups_table(random.Random(1))
    frame = frame.assign(
        time=frame["time"].where(frame.index % 9 > 0), item=frame["item"].where(frame.index % 5 > 0)
    )
    with pytest.warns(seqframe.DataWarning) as caught:
        assert_same_as_local(frame, **COLUMNS, min_support=0.5)
    dask_text, local = (
        str(warning.message) for warning in caught if warning.category is seqframe.DataWarning
    )
    assert dask_text == local


def test_row_order_needs_known_divisions(search_mode, sync_scheduler):
    frame = tables.draw_many_groups_table(random.Random(1))
    arguments = {"group": "group", "item": "item", "max_skip": 0, "min_count": 5}
    model = dd.from_pandas(frame, npartitions=4).seq.mine(**arguments)
    pd.testing.assert_frame_equal(model.sequences, frame.seq.mine(**arguments).sequences)
    with pytest.raises(ValueError, match="order=None"):
        split_into_partitions(frame).seq.mine(**arguments)


def test_invalid_tables_raise_the_local_errors(search_mode, sync_scheduler):
    frame = tables.parse_table(tables.PAPER)
    with pytest.raises(KeyError, match="Did you mean 'time'"):
        split_into_partitions(frame).seq.mine("group", "tim")
    with pytest.raises(ValueError, match="no rows"):
        split_into_partitions(frame.iloc[:0]).seq.mine(**COLUMNS)
    with pytest.raises(ValueError, match="varies within group"):
        split_into_partitions(frame.assign(label=frame["time"])).seq.mine(**COLUMNS, label="label")


def test_match_transform_and_predict_stay_lazy(client):
    frame = tables.draw_many_groups_table(random.Random(1))
    model = split_into_partitions(frame).seq.mine(**COLUMNS, min_support=0.2, max_gap=3)
    for method, keys in [(model.match, ["sequence_id", "group"]), (model.predict, ["group", "rank"])]:
        lazy = method(split_into_partitions(frame))
        assert isinstance(lazy, dd.DataFrame)
        actual = lazy.compute().sort_values(keys, kind="stable", ignore_index=True)
        pd.testing.assert_frame_equal(actual, method(frame).reset_index(drop=True))
    features = model.transform(split_into_partitions(frame))
    pd.testing.assert_frame_equal(features.compute().sort_index(), model.transform(frame))
    model.predict(split_into_partitions(frame).map_partitions(lambda rows: 1 / 0, meta=frame.iloc[:0]))


def test_a_model_outlives_its_cluster(cluster):
    frame = tables.parse_table(tables.PAPER)
    local = frame.seq.mine(**COLUMNS, min_lead=15)
    with distributed.Client(cluster):
        model = split_into_partitions(frame).seq.mine(**COLUMNS, min_lead=15)
        assert len(model.rules)
        copy = pickle.loads(pickle.dumps(model))
    for candidate in model, copy:
        pd.testing.assert_frame_equal(candidate.predict(frame), local.predict(frame))
    pd.testing.assert_frame_equal(copy.timings(), local.timings())
    with pytest.raises(RuntimeError, match="no longer connected"):
        model.timings()


def test_the_command_line_takes_a_scheduler(cluster, tmp_path):
    frame = tables.parse_table(tables.PAPER)
    split_into_partitions(frame).to_parquet(tmp_path / "rows", write_index=False)
    flags = ["--group", "group", "--order", "time", "--scheduler", cluster.scheduler_address]
    assert main(["mine", str(tmp_path / "rows"), *flags, "-o", str(tmp_path / "model.pmml")]) == 0
    pd.testing.assert_frame_equal(
        seqframe.read_pmml(tmp_path / "model.pmml").rules, frame.seq.mine(**COLUMNS).rules
    )


def _has_no_tasks(client):
    task_counts = client.run(lambda dask_worker: len(dask_worker.state.tasks))
    return not any(task_counts.values()) and not client.cluster.scheduler.tasks


@levelwise_only
def test_an_error_leaves_nothing_on_the_cluster(search_mode, client):
    with pytest.raises(ValueError, match="contains") as caught:
        split_into_partitions(tables.parse_table(tables.PAPER)).seq.mine(**COLUMNS, contains="absent")
    wait_until(lambda: _has_no_tasks(client))
    assert caught.traceback  # still held, as a notebook holds it


def test_polling_for_cancellation_does_not_stop_a_task(search_mode, client):
    def set_poll_interval(seconds):
        from seqframe._dask import tasks

        previous = tasks.POLL_SECONDS
        tasks.POLL_SECONDS = seconds
        return previous

    default_interval = max(client.run(set_poll_interval, 0).values())
    try:
        assert_same_as_local(
            tables.draw_many_groups_table(random.Random(1)), **COLUMNS, min_support=0.1, only="closed"
        )
    finally:
        client.run(set_poll_interval, default_interval)


def test_ctrl_c_stops_the_workers(client):
    """The search would visit a trillion sequences, nearly all of them slowly."""
    frame = pd.DataFrame(
        [(group, tick, tick) for group in range(3000) for tick in range(40)], columns=list(COLUMNS.values())
    )
    scheduler = client.cluster.scheduler

    def interrupt_search():
        wait_until(
            lambda: (
                sum(task.state == "processing" for task in list(scheduler.tasks.values())) > 1 and searching
            )
        )
        time.sleep(0.5)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    searching = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "seqframe._dask.replicated_search.count_worker_threads", lambda: searching.append(True) or 2
        )
        threading.Thread(target=interrupt_search, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            split_into_partitions(frame).seq.mine(**COLUMNS, min_count=2, max_gap=39, max_sequences=10**8)
    wait_until(lambda: _has_no_tasks(client))


@levelwise_only
def test_result_is_unchanged_when_a_worker_is_killed(search_mode, client, monkeypatch):
    from seqframe._dask import levelwise_search

    find_pairs = levelwise_search.find_candidate_pairs
    killed = []

    def kill_worker_and_find_pairs(database, *args):
        worker_address = next(iter(client.who_has(distributed.futures_of(database.partitions)).values()))[0]
        nanny = next(
            worker for worker in client.cluster.workers.values() if worker.worker_address == worker_address
        )
        nanny.process.process._process.kill()
        killed.append(worker_address)
        return find_pairs(database, *args)

    monkeypatch.setattr(levelwise_search, "find_candidate_pairs", kill_worker_and_find_pairs)
    assert_same_as_local(
        tables.draw_many_groups_table(random.Random(1)), **COLUMNS, min_support=0.1, ends_with="a"
    )
    assert killed[0] not in client.nthreads()


@pytest.mark.parametrize(
    "imports",
    [
        "import seqframe; assert 'dask' not in sys.modules; import dask.dataframe",
        "import dask.dataframe, seqframe",
    ],
)
def test_the_order_of_imports_does_not_matter(imports):
    subprocess.run(
        [sys.executable, "-W", "error", "-c", f"import sys; {imports}; dask.dataframe.DataFrame.seq.mine"],
        check=True,
    )


def build_dask_frame(*partitions):
    """Return a Dask frame of `partitions`, which keep their own dtypes."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(pd.DataFrame.copy, partitions, meta=partitions[0].iloc[:0], enforce_metadata=False)


def assert_same_as_pandas(lazy, frame, **arguments):
    """Assert that mining and transforming the Dask frame `lazy` give the same results as `frame`."""
    arguments = COLUMNS | {"min_count": 1} | arguments
    local = frame.seq.mine(**arguments)
    pd.testing.assert_frame_equal(lazy.seq.mine(**arguments).sequences, local.sequences)
    actual = local.transform(lazy).compute()
    assert (len(actual), actual.sum().tolist()) == (local.n_groups, local.sequences["count"].tolist())


BASKETS = [["a", "b"], (1, 2), ("a",), np.array(["a", "b"]), {"a"}, [], [np.int64(1)], [None, 1.5]]


@pytest.mark.parametrize("basket", BASKETS, ids=repr)
def test_stringified_baskets_are_rejected(basket, sync_scheduler):
    frame = pd.DataFrame({"group": [1, 2], "time": 0, "item": [basket, "jam"]})
    stringified = dd.from_pandas(frame, npartitions=2)
    model = frame.seq.mine(**COLUMNS)
    with dask.config.set({"dataframe.convert-string": False}):  # too late for `stringified`
        for call in lambda: stringified.seq.mine(**COLUMNS), lambda: model.transform(stringified).compute():
            with pytest.raises(ValueError, match="convert-string"):
                call()
        assert_same_as_pandas(dd.from_pandas(frame, npartitions=2), frame)


def test_text_that_resembles_a_repr_and_stringified_flags(sync_scheduler):
    frame = pd.DataFrame({"group": 1, "time": [1, 2, 3], "item": ["[login]", "(1)", "[404]"]})
    assert_same_as_pandas(dd.from_pandas(frame[:2], npartitions=1), frame[:2])
    with pytest.raises(ValueError, match=r"astype\({'item': object}\)"):
        dd.from_pandas(frame, npartitions=1).seq.mine(**COLUMNS)
    assert_same_as_pandas(dd.from_pandas(frame, npartitions=1).astype({"item": object}), frame)
    flags = frame.assign(a=[True, None, False], b=[False, True, True])
    with pytest.raises(ValueError, match="convert-string"):
        dd.from_pandas(flags, npartitions=1).seq.mine("group", "time", ["a", "b"])
    assert_same_as_pandas(split_into_partitions(flags), flags, item=["a", "b"])


IDS = pd.Series(range(30))
IDS_BY_DTYPE_PAIR = {
    "categories of int and float": (IDS.astype("category"), IDS.astype(float).astype("category")),
    "categories and int": (IDS.astype("category"), IDS),
    "other categories": (IDS.astype("category"), IDS.astype(pd.CategoricalDtype(range(40, -1, -1)))),
    "ns and us": (pd.to_datetime(IDS, unit="D").dt.as_unit(unit) for unit in ("ns", "us")),
    "two zones": (
        pd.to_datetime(IDS, unit="D", utc=True).dt.tz_convert(zone) for zone in ("UTC", "Asia/Tokyo")
    ),
    "nullable": (IDS.astype("Int8"), IDS.astype("uint64")),
    "objects": (IDS.astype(object), IDS.astype(float).astype(object)),
    "decimals": (IDS.map(Decimal), IDS.map(lambda number: Decimal(f"{number}.00"))),
    "object and int": (IDS.astype(object), IDS),
    "text": (IDS.astype(str).astype(object), IDS.astype(str).astype("string[pyarrow]")),
}
IDS_BY_DTYPE_PAIR = {name: tuple(ids) for name, ids in IDS_BY_DTYPE_PAIR.items()}


@levelwise_only
@pytest.mark.parametrize(
    ("variant", "scheduler_fixture"),
    [
        *((variant, "sync_scheduler") for variant in IDS_BY_DTYPE_PAIR),
        *((variant, "client") for variant in list(IDS_BY_DTYPE_PAIR)[:5:3]),
    ],
)
def test_equal_ids_are_one_group_across_partition_dtypes(variant, scheduler_fixture, search_mode, request):
    request.getfixturevalue(scheduler_fixture)
    partitions = [
        pd.DataFrame({"group": ids, "time": index, "item": "ab"[index]})
        for index, ids in enumerate(IDS_BY_DTYPE_PAIR[variant])
    ]
    assert_same_as_pandas(
        build_dask_frame(*partitions), pd.concat([partition.assign(group=IDS) for partition in partitions])
    )


@levelwise_only
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["13/01/2024", "01/02/2024"], ["01/13/2024", "01/02/2024"]),
        (["1.000,5", "1,250"], ["1,000.5", "1,250"]),
        (["31012024", "13022024"], ["30022024", "30022024"]),
        (["31012024", "13022024"], ["99999999", "99999999"]),
        (["2024-01-01 10:00Z"] * 2, ["2024-01-01 10:00"] * 2),
        (["1", "2"], ["2024-01-01", "2024-01-02"]),
        (["20240101", "20240102"], [1, 2]),
        (pd.Categorical(["a", "b"], ordered=True), pd.Categorical(["a", "b"], ["b", "a"], ordered=True)),
    ],
)
def test_partitions_with_conflicting_order_formats_are_rejected(first, second, search_mode, sync_scheduler):
    for group in range(1, 5):  # wherever the shuffle puts them
        frame = pd.DataFrame({"group": 0, "time": first, "item": ["a", "b"]})
        lazy = build_dask_frame(frame, frame.assign(group=group, time=second))
        with pytest.raises(ValueError, match="'time'"):
            lazy.seq.mine(**COLUMNS)
    with pytest.raises(ValueError, match="'time'"):
        frame.assign(time=[1, 2]).seq.mine(**COLUMNS).transform(lazy).compute()


@levelwise_only
@pytest.mark.parametrize(
    ("ambiguous", "disambiguating", "arguments"),
    [
        (["01/02/2024", "02/01/2024"], "13/01/2024", {}),
        (["1.000", "2"], "0,5", {}),
        (["20240131", "20240201"], list(map(str, range(9))), {"max_gap": 1}),
        (["2024-01-01 10:20+05:30", "2024-01-01 10:40+05:30"], "2024-01-01 10:00Z", {"freq": "h"}),
        ([["01/02/2024"], ["02/01/2024"]], [["13/01/2024"]], {}),
    ],
)
def test_one_group_determines_the_order_format_of_all_partitions(
    ambiguous, disambiguating, arguments, search_mode, sync_scheduler
):
    partitions = [pd.DataFrame({"group": group, "time": ambiguous, "item": ["a", "b"]}) for group in range(9)]
    partitions.append(
        pd.DataFrame({"time": pd.Series(disambiguating)}).assign(group=9, item="c")[list(partitions[0])]
    )
    if isinstance(ambiguous[0], list):
        partitions = [partition.assign(item=partition["item"].map(list)) for partition in partitions]
    assert_same_as_pandas(build_dask_frame(*partitions), pd.concat(partitions), **arguments)


def test_table_without_model_items_warns_once(sync_scheduler):
    frame = pd.DataFrame({"group": range(12), "time": 0, "item": ["milk"] + ["MILK"] * 11})
    model = frame[:1].seq.mine(**COLUMNS)
    for rows, expected in (frame, 0), (frame[1:], 1):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.transform(split_into_partitions(rows)).compute()
        assert sum("None of the model's items" in str(warning.message) for warning in caught) == expected
