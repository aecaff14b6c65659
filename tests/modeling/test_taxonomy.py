"""`taxonomy`, against the reference on a table that lists the ancestors as items."""

import random
import re

import numpy as np
import pandas as pd
import pytest

import seqframe
from tests import naive
from tests.support.stored_models import assert_frames_are_stored
from tests.support.tables import COLUMNS, draw_case, mine_table, parse_table

pytestmark = pytest.mark.filterwarnings("ignore:Dropped")
LEVELS = ["kind", "aisle"]


def generate_shop(seed, n_groups=1_500, n_miscoded=0):
    """Return purchases of 3,000 products in 150 kinds and 10 aisles, in which kind 3 leads to kind 77."""
    rng = np.random.default_rng(seed)
    products = rng.integers(0, 3_000, (n_groups, 8, 2))
    planted = np.flatnonzero(rng.random(n_groups) < 0.12)
    times = rng.integers(0, 7, len(planted))
    products[planted, times, 0] = 3 * 20 + rng.integers(0, 20, len(planted))
    products[planted, times + 1, 0] = 77 * 20 + rng.integers(0, 20, len(planted))
    groups, times, _ = np.indices(products.shape).reshape(3, -1)
    frame = pd.DataFrame({"group": groups, "time": times, "item": products.ravel()})
    frame["kind"] = frame["item"] // 20
    frame["aisle"] = frame["kind"] // 15
    frame.loc[rng.choice(len(frame), n_miscoded, replace=False), "kind"] = 3
    return frame


@pytest.mark.parametrize("seed", range(60))
def test_taxonomy_equals_mining_the_ancestors_as_items(seed):
    frame, arguments = draw_case(seed)
    for name in (
        "only",
        "top",
        "prune_pure",
        "prune_implied",
        "collapse",
        "tiebreak",
        "outcome",
    ):
        arguments.pop(name, None)
    arguments["max_items"] = min(arguments.get("max_items", 3), max(arguments.get("min_items", 3), 3))
    if isinstance(arguments.get("min_count", arguments.get("min_support", {})), dict):
        arguments |= {"min_count": 2, "min_support": None}
    rng = random.Random(seed)
    frame = frame.dropna(subset="item")
    kinds = {item: rng.choice(["x", "y", "z", None]) for item in sorted(frame["item"].unique())}
    aisles = {"x": "1", "y": "1", "z": "2"}
    frame = frame.assign(kind=frame["item"].map(kinds), aisle=frame["item"].map(kinds).map(aisles))
    ancestors = {item: {f"kind={kind}", f"aisle={aisles[kind]}"} for item, kind in kinds.items() if kind}
    ancestors |= {f"kind={kind}": {f"aisle={aisle}"} for kind, aisle in aisles.items()}
    expanded = pd.concat(
        [
            frame,
            *(frame.dropna(subset=name).assign(item=f"{name}=" + frame[name].dropna()) for name in LEVELS),
        ]
    )
    expected = {
        naive.format_pattern(pattern): count
        for text, count in mine_table(expanded, **arguments).sequences[["sequence", "count"]].to_numpy()
        for pattern in [naive.parse_pattern(text)]
        if not any(ancestors.get(item, set()) & {*itemset} for itemset in pattern for item in itemset)
    }
    model = mine_table(frame, **arguments, taxonomy=LEVELS)
    assert dict(model.sequences[["sequence", "count"]].to_numpy()) == expected
    if expected and seed % 4 == 0:
        assert_frames_are_stored(model)


@pytest.mark.parametrize("version", ["4.1", "4.4"])
def test_stored_taxonomy_applies_to_a_table_of_items_alone(version):
    frame = generate_shop(0, 300).assign(name=lambda table: "product " + table["item"].astype(str))
    model = mine_table(frame, names="name", taxonomy=LEVELS, min_count=25, max_items=2, exclude="aisle=9")
    document = model.to_pmml(version=version)
    for child, parent in (60, "kind=3"), ("kind=3", "aisle=0"):
        assert re.search(rf"<child>{child}</child>\s*<parent>{parent}</parent>", document)
    assert "<child>2999<" not in document or "kind=149" in model.sequences["sequence"].str.cat()
    expected = dict(model.sequences[["sequence", "count"]].to_numpy())
    foreign = re.sub(r"<Extension [^>]*/>", "", document)
    for copy in (
        model,
        seqframe.read_pmml(seqframe.read_pmml(document).to_pmml()),
        seqframe.read_pmml(foreign),
    ):
        assert copy.transform(frame[list(COLUMNS.values())]).sum().to_dict() == expected


def test_parent_is_the_most_frequent_in_the_nearest_column():
    frame = parse_table("a@1 a@2 a@3 b@4 c@5; a@1 b@2").assign(
        kind=["x", "y", "y", None, None, None, None], aisle=[1, 1, 1, 2, None, 1, 2]
    )
    with pytest.warns(seqframe.DataWarning, match="taxonomy: 1 row.*'a' is under 'kind=y'.* 'kind=x'"):
        model = mine_table(frame, taxonomy=LEVELS, min_count=1, max_items=1)
    counts = dict(model.sequences[["sequence", "count"]].to_numpy())
    assert counts == {"{a}": 2, "{b}": 2, "{c}": 1, "{kind=y}": 2, "{aisle=1}": 2, "{aisle=2}": 2}


def test_ancestors_have_the_value_of_their_items_and_survive_missing_items():
    frame = parse_table("a@1 b@1 c@2; a@1 c@3").assign(kind=list("xxyxy"), price=[1, 2, 4, 8, 16])
    with pytest.warns(seqframe.DataWarning, match="absent"):
        model = seqframe.evaluate(
            frame, ["{kind=x} -> {c}", "{absent}"], **COLUMNS, taxonomy="kind", value="price"
        )
    assert model.sequences["value"].tolist() == [31, 0]


@pytest.mark.filterwarnings("ignore:taxonomy")
@pytest.mark.parametrize(("seed", "n_miscoded"), [(0, 0), (1, 0), (2, 15)])
def test_discover_finds_a_sequence_of_kinds_once(seed, n_miscoded):
    found = generate_shop(seed, n_miscoded=n_miscoded).seq.discover(**COLUMNS, taxonomy=LEVELS)
    assert found.sequences["sequence"].tolist() == ["{kind=3} -> {kind=77}"]
    assert_frames_are_stored(found)


def test_discover_with_classes_finds_a_kind_once():
    frame = generate_shop(3)
    has_kind = frame["kind"].eq(77).groupby(frame["group"]).transform("any")
    frame["label"] = has_kind & (frame["group"] % 3 > 0) | (frame["group"] % 10 == 0)
    found = frame.seq.discover(**COLUMNS, label="label", taxonomy=LEVELS)
    assert found.sequences["sequence"].tolist() == ["{kind=77}"]


def test_dask_gives_the_local_result():
    dd = pytest.importorskip("dask.dataframe")
    frame = generate_shop(4, 400, n_miscoded=30)
    arguments = COLUMNS | {"taxonomy": LEVELS, "min_count": 30, "max_items": 2}
    with pytest.warns(seqframe.DataWarning, match="taxonomy") as caught:
        models = [table.seq.mine(**arguments) for table in (frame, dd.from_pandas(frame, npartitions=3))]
    assert str(caught[0].message) == str(caught[1].message)
    pd.testing.assert_frame_equal(models[0].sequences, models[1].sequences)


def test_cycle_in_a_file_names_its_row():
    model = mine_table(parse_table("a@1; a@1").assign(kind="x", aisle="y"), taxonomy=LEVELS)
    document = model.to_pmml().replace("<parent>kind=x</parent>", "<parent>aisle=y</parent>")
    document = document.replace("<child>a</child>", "<child>aisle=y</child>")
    line = next(number for number, text in enumerate(document.splitlines(), 1) if "<row>" in text)
    with pytest.raises(ValueError, match=f"line {line}: row.*cycle.*'aisle=y' is under 'aisle=y'"):
        seqframe.read_pmml(document)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"taxonomy": "item"}, "item and taxonomy both name"),
        ({"taxonomy": ["kind", "kind"]}, "twice"),
        ({"item": ["item", "aisle"], "taxonomy": "kind"}, "single item column"),
    ],
)
def test_invalid_taxonomy_is_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        parse_table("a@1; a@1").assign(kind="x", aisle="y").seq.mine(**COLUMNS | arguments)
