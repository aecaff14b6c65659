"""Encoding of groups, items, baskets, display names, labels and missing values."""

import pickle
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from seqframe import limits
from seqframe._encoding.encoder import encode_table
from seqframe._encoding.factorization import factorize_column
from seqframe._jit.parallel import limit_threads
from seqframe._options import Options
from seqframe.errors import DataWarning, LimitError
from tests.support.encoding import encode_columns, list_groups

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")

STRING_DTYPES = [object, "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string()), "category"]


def list_groups_naively(frame):
    """Return the result that `list_groups` should give for `frame`, computed with plain Python."""
    groups = {}
    for group, time, item in frame.astype(object).dropna(subset=["g", "t"]).itertuples(index=False):
        groups.setdefault(group, {}).setdefault(time, set()).update([] if pd.isna(item) else [item])
    return [
        (group, [(time, [str(item) for item in sorted(events[time])]) for time in sorted(events)])
        for group, events in sorted(groups.items())
        if any(events.values())
    ]


def draw_frame(rng):
    """Return a random frame with varied size, cardinality, dtypes, missing values and row order."""
    n_rows = int(rng.choice([3, 40, 1500]))
    columns = {}
    for name in "gti":
        numbers = rng.integers(0, rng.choice([2, 9, 300, 10**6]), n_rows)
        numbers = numbers * rng.choice([1, 1, 10**9]) + rng.choice([0, 0, -5, 10**12])
        column = pd.Series(numbers, dtype="Int64")
        if name != "t" and rng.random() < 0.4:
            column = pd.Series(["x" * (number % 3 * 9) + str(number) for number in numbers])
            column = column.astype(STRING_DTYPES[rng.integers(len(STRING_DTYPES))])
        if rng.random() < 0.3:
            column = column.mask((rng.random(n_rows) < 0.3) & (np.arange(n_rows) > 0))
        elif column.dtype == "Int64":
            column = column.astype(np.int32 if column.abs().max() < 2**31 else np.int64)
        columns[name] = column
    return pd.DataFrame(columns).sort_values(list(rng.choice(["", "g", "t", "gt", "gti"])))


@pytest.mark.parametrize("seed", range(150))
def test_random_tables_match_the_naive_encoding(seed, monkeypatch):
    if seed % 2:  # as if the table were large enough for threads
        for module in "factorization", "assembly":
            monkeypatch.setattr(f"seqframe._encoding.{module}.MIN_ROWS_PER_THREAD", 20)
    frame = draw_frame(np.random.default_rng(seed))
    original = frame.copy(deep=True)
    with limit_threads(3):
        assert list_groups(encode_columns(frame)) == list_groups_naively(frame)
    pd.testing.assert_frame_equal(frame, original)


def test_chunked_text_column_is_encoded():
    chunks = pa.chunked_array([["x", "b"], [], [None], ["a", "b"]], pa.string())[1:]
    encoded = encode_columns({"g": 1, "i": pd.arrays.ArrowExtensionArray(chunks)}, order=None)
    assert list_groups(encoded) == [(1, [(0, ["b"]), (1, []), (2, ["a"]), (3, ["b"])])]


@pytest.mark.parametrize("max_length", [0, 1, 16, 17, 48, 49])
def test_factorization_distinguishes_nearly_equal_texts(max_length):
    rng = np.random.default_rng(max_length)
    specs = rng.integers(0, [max_length + 1, 50, 100], (25_000, 3))
    texts = [
        ("\0" * n_leading_nulls + chr(letter)).ljust(50, "\0")[:size]
        for size, n_leading_nulls, letter in specs
    ]
    chunks = pa.chunked_array([[None], texts[:5], [None], texts[5:]], pa.large_string())
    for column in chunks, pa.chunked_array([chunks.combine_chunks()])[3:]:
        keys, values, *_ = factorize_column(pd.Series(pd.arrays.ArrowExtensionArray(column)))
        assert len(set(values)) == len(values)
        assert np.array([*values, None], object)[keys].tolist() == column.to_pylist()


def test_large_basket_is_sorted_and_deduplicated():
    items = np.random.default_rng(0).integers(0, 10**6, 600_000)
    encoded = encode_columns({"g": 1, "t": 1, "i": items})
    assert encoded.codebook.items.get_values(encoded.database.items).tolist() == sorted(set(items.tolist()))


NUMERIC_DTYPES = [
    "int8",
    "uint16",
    "uint64",
    ">i4",
    "float16",
    "float32",
    "Int16",
    "Float64",
    "int32[pyarrow]",
]


@pytest.mark.parametrize("dtype", [*NUMERIC_DTYPES, "double[pyarrow]", object, "category", "Sparse[int]"])
def test_result_is_independent_of_numeric_dtype(dtype):
    frame = pd.DataFrame({"g": [10, 2, 10, 2], "t": [5, 3, 1, 3], "i": [7, 10, 8, 9]}).astype(dtype)
    assert list_groups(encode_columns(frame)) == [(2, [(3, ["9", "10"])]), (10, [(1, ["8"]), (5, ["7"])])]


@pytest.mark.parametrize("dtype", [*STRING_DTYPES, pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))])
def test_text_ids_are_preserved(dtype):
    ids = ["7", "007", "a\0b", "a\0c", "é", "", "NA"]
    if dtype == "category" or "dictionary" in str(dtype):  # pandas itself cuts text at a NUL there
        ids.remove("a\0c")
    encoded = encode_columns(pd.DataFrame({"g": ids, "i": ids}).astype(dtype).assign(t=1))
    assert encoded.group_ids.tolist() == sorted(ids)
    assert encoded.group_ids.dtype == ("category" if "dictionary" in str(dtype) else dtype)
    assert encoded.codebook.items.get_values(encoded.database.items).tolist() == sorted(ids)


@pytest.mark.parametrize(
    "ids",
    [
        np.array([-(2**63), -(2**63) + 1]),
        np.array([-(2**63), 2**63 - 1]),
        np.array([2**63 - 2, 2**63 - 1]),
        np.array([2**64 - 2, 2**64 - 1], np.uint64),
        np.array([-128, 127], np.int8),
        np.array([2**70, 2**70 + 1], object),
        np.array([False, True]),
        pd.to_datetime(["2024-01-01", "2024-01-02"], utc=True),
    ],
)
def test_extreme_ids_keep_value_and_dtype(ids):
    encoded = encode_columns({"g": ids[::-1], "t": 0, "i": ids[::-1]})
    assert list_groups(encoded) == [(value, [(0, [str(value)])]) for value in ids.tolist()]
    assert encoded.group_ids.dtype == encoded.codebook.items.get_values(np.arange(2)).dtype == ids.dtype


def test_categories_are_sorted_by_value_and_unused_ones_dropped():
    values = pd.Categorical(["b", "a"], categories=["z", "b", "a"])
    encoded = encode_columns({"g": values, "t": 0, "i": values})
    assert list_groups(encoded) == [("a", [(0, ["a"])]), ("b", [(0, ["b"])])]
    assert (encoded.database.n_items, encoded.group_ids.dtype) == (2, values.dtype)


def test_nan_is_missing_in_arrow_columns():
    values = pd.arrays.ArrowExtensionArray(pa.array([2.0, np.nan, None]))
    assert list_groups(encode_columns({"g": values, "t": 0, "i": values})) == [(2, [(0, ["2"])])]


def test_values_with_equal_text_and_different_types_are_distinct():
    encoded = encode_columns({"g": [7, "7", 7, 7], "t": 0, "i": ["1", "b", 1, 2.5]})
    assert list_groups(encoded) == [(7, [(0, ["1", "2.5", "1 #2"])]), ("7", [(0, ["b"])])]
    assert encoded.codebook.items.find_codes([1, "1"]).tolist() == [0, 2]


def test_dropped_rows_emit_one_warning_at_the_call_site():
    frame = {"g": [1, 1, 1, np.nan, 2, 3], "t": [1, 2, None, 1, 1, 1], "i": ["a", None, "x", "y", None, "b"]}
    with pytest.warns(DataWarning) as caught:
        encoded = encode_table(pd.DataFrame(frame), Options("g", "t", "i"))
    assert [(warning.filename, str(warning.message)) for warning in caught] == [
        (
            __file__,
            "Dropped 2 of 6 rows: 1 with a missing group value, 1 with a missing order value. "
            "Skipped 2 missing item(s). "
            "Dropped 1 group(s) with no items.",
        )
    ]
    assert list_groups(encoded) == [(1, [(1, ["a"]), (2, [])]), (3, [(1, ["b"])])]
    assert encoded.database.n_items == 2


def test_times_default_to_row_positions_within_the_group():
    encoded = encode_columns({"g": [2, 1, 2, 1, 2], "i": ["c", "b", None, "a", "c"]}, order=None)
    assert list_groups(encoded) == [(1, [(0, ["b"]), (1, ["a"])]), (2, [(0, ["c"]), (1, []), (2, ["c"])])]


def test_group_accepts_several_columns_and_index_levels():
    frame = pd.DataFrame({"g": ["b", "a", "b", None], 0: [1, 2, 0, 0], "t": 5, ("x", 1): list("pqrs")})
    for table in frame, frame.set_index(["g", "t"]), frame.set_index(0, drop=False):
        encoded = encode_columns(table, group=["g", 0], item=("x", 1))
        assert list_groups(encoded) == [
            (("a", 2), [(5, ["q"])]),
            (("b", 0), [(5, ["r"])]),
            (("b", 1), [(5, ["p"])]),
        ]
        assert encoded.group_ids.names == ["g", 0]
        assert encoded.group_ids.dtypes.tolist() == frame.dtypes[:2].tolist()


def test_several_item_columns_prefix_items_with_the_column_name():
    encoded = encode_columns({"g": 1, "t": [2, 1], "i": ["a", None], "n": [10, 9]}, item=["i", "n"])
    assert list_groups(encoded) == [(1, [(1, ["n=9"]), (2, ["i=a", "n=10"])])]
    assert encoded.codebook.items.get_values(np.arange(3)).tolist() == ["a", 9, 10]


@pytest.mark.parametrize(
    "baskets",
    [
        [[10, 9, 10], [], None, [8, None]],
        [(10, 9), set(), np.nan, 8],
        [frozenset([9, 10]), np.array([]), None, np.array([8])],
        pd.array([[10, 9], [], None, [8]], pd.ArrowDtype(pa.list_(pa.int16()))),
        pd.Categorical([(10, 9), (), None, (8,)]),
    ],
)
def test_list_values_are_baskets(baskets):
    frame = pd.DataFrame({"g": 1, "i": pd.Series(baskets), "j": list("wxyz")}).set_axis([5, 5, 4, 4])
    assert list_groups(encode_columns(frame, order=None)) == [
        (1, [(0, ["9", "10"]), (1, []), (2, []), (3, ["8"])])
    ]
    both = encode_columns(frame.assign(t=[1, None, 2, 2]), item=["j", "i"])
    assert list_groups(both) == [(1, [(1, ["j=w", "i=9", "i=10"]), (2, ["j=y", "j=z", "i=8"])])]


def test_an_empty_basket_is_not_a_missing_item():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert encode_columns({"g": 1, "t": [1, 2], "i": [["a"], []]}).database.n_events == 2


def test_display_names_are_most_frequent_and_unique():
    frame = pd.DataFrame({"g": 1, "t": 1, "i": [1, 1, 1, 2, 2, 3, 4], "n": [*"zzaqpp", None]})
    for table in frame, frame[::-1]:
        assert list_groups(encode_columns(table, names="n")) == [(1, [(1, ["z", "p [2]", "p [3]", "4"])])]


def test_super_item_codes_sort_among_texts_and_after_numbers():
    frame = {"g": 1, "t": 1, "i": ["d", "b"], "n": [5, 3]}
    text_items = encode_columns(frame, super_items={"e": ["b"], "c": ["d"]})
    assert text_items.codebook.items.labels.to_pylist() == ["b", "c", "d", "e"]
    assert text_items.database.items.tolist() == [0, 2]
    numeric_items = encode_columns(frame, item="n", super_items={"1": [3]})
    assert numeric_items.codebook.items.labels.to_pylist() == ["3", "5", "1"]


def test_labels_become_class_codes_per_group():
    encoded = encode_columns({"g": [3, 1, 3, 2], "t": 1, "i": 1, "y": ["no", "yes", None, "no"]}, label="y")
    assert encoded.codebook.classes.tolist() == ["no", "yes"]
    assert (encoded.database.labels.tolist(), encoded.database.n_classes) == ([1, 0, 0], 2)


@pytest.mark.parametrize("seed", range(20))
def test_item_inference_chooses_the_highest_scoring_column(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.integers(0, rng.integers(2, 60), 40) for name in "gabc"})

    def score_column(name):
        """Count the distinct (group, value) pairs of the column `name` whose value is in several groups."""
        groups = Counter(value for _, value in set(zip(frame["g"], frame[name], strict=True)))
        return sum(count for count in groups.values() if count > 1)

    noise = rng.integers(0, 12, 40)
    days = pd.to_datetime(noise, unit="D")
    frame = frame.assign(t=0, price=noise / 2, day=days, date=days.date, spelled=days.strftime("%d/%m/%Y"))
    with pytest.warns(DataWarning, match=f"item='{max('abc', key=score_column)}', chosen over .*'price'"):
        assert encode_columns(frame, item=None).options.item == max("abc", key=score_column)


def test_only_candidate_becomes_item_without_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        encoded = encode_columns(
            {"g": [1], "t": 1, "y": 1, "n": "a", "x": 0.5}, item=None, label="y", names="n"
        )
    assert encoded.options.item == "x"


@pytest.mark.parametrize("seed", range(20))
def test_find_source_rows_returns_first_matching_row(seed):
    frame = draw_frame(np.random.default_rng(seed)).reset_index(drop=True)
    encoded = encode_columns(frame, super_items={"super": []})
    first_rows = {}
    for row, group, time, item in frame.astype(object).dropna(subset=["g", "t"]).itertuples():
        first_rows.setdefault((group, time, str(item)), row)
        first_rows.setdefault((group, time, "super"), row)
    all_events = [(group, time, items) for group, events in list_groups(encoded) for time, items in events]
    requests = [(e, (g, t, item)) for e, (g, t, items) in enumerate(all_events) for item in [*items, "super"]]
    codes = encoded.codebook.items.find_codes(key[2] for _, key in requests)
    assert encoded.find_source_rows(np.array([e for e, _ in requests]), codes).tolist() == [
        first_rows[key] for _, key in requests
    ]


def test_new_data_uses_the_model_codebook():
    codebook = encode_columns({"g": ["secret", "b"], "t": 1, "i": [177, 5], "y": [1, 0]}, label="y").codebook
    assert b"secret" not in pickle.dumps(codebook)
    codebook = pickle.loads(pickle.dumps(codebook))
    new_frame = pd.DataFrame({"g": [1, 1, 2], "t": [1, 2, 1], "x": ["177", "new", "new"], "y": "1"})
    encoded = encode_columns(new_frame, codebook, item="x", label="y")
    assert list_groups(encoded) == [(1, [(1, ["177"]), (2, [])]), (2, [(1, [])])]
    assert (encoded.database.items.tolist(), encoded.database.labels.tolist()) == ([1], [1, 1])
    for empty_frame in (
        new_frame[:0],
        new_frame[:0].astype(object),
        new_frame.assign(g=None),
        new_frame.assign(t=None),
        new_frame.assign(x=None),
    ):
        assert list_groups(encode_columns(empty_frame, codebook, item="x", label="y")) == []
        assert list_groups(encode_columns(empty_frame, codebook, item="x", group=["g", "y"])) == []
    with pytest.raises(ValueError, match="not a class of the model"):
        encode_columns(new_frame.assign(y=2), codebook, item="x", label="y")
    with pytest.raises(ValueError, match="model's items come from"):
        encode_columns(new_frame, codebook, item=["x", "y"])


@pytest.mark.parametrize("rows", [0, 1])
def test_partition_may_have_no_kept_rows(rows):
    frame = pd.DataFrame({"g": [1], "t": "2024-01-01", "i": None, "n": "a", "y": 1})[:rows]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        encoded = encode_table(
            frame, Options("g", "t", "i", "n", "y", super_items={"s": ["a"]}), is_partition=True
        )
    assert (list_groups(encoded), encoded.dropped_counts.n_empty_groups) == ([], rows)


VALID_FRAME = pd.DataFrame({"g": [1, 1], "t": [1, 2], "i": ["a", "b"]})


@pytest.mark.parametrize(
    ("frame", "arguments", "error", "message"),
    [
        (VALID_FRAME, {"group": "G"}, KeyError, "group='G' is not a column.*Did you mean 'g'"),
        (VALID_FRAME, {"item": ["i", "zebra"]}, KeyError, "item='zebra'.*has 'g', 't', 'i'"),
        (VALID_FRAME, {"group": VALID_FRAME["g"]}, TypeError, "group takes column names"),
        (VALID_FRAME, {"group": []}, ValueError, "group must name at least one column"),
        (VALID_FRAME, {"order": ["t", "i", "g"]}, ValueError, "order must name one column"),
        (VALID_FRAME, {"item": ["i", "i"]}, ValueError, "twice"),
        (VALID_FRAME, {"item": "g"}, ValueError, "group and item both"),
        (VALID_FRAME, {"label": "i"}, ValueError, r"label='i' varies within group 1, which has \['a', 'b'\]"),
        (VALID_FRAME.assign(y=None), {"label": "y"}, ValueError, "label='y' is missing for 1 group"),
        (VALID_FRAME, {"super_items": {"a": ["b"]}}, ValueError, "'a' is already an item"),
        (
            VALID_FRAME.assign(j=1),
            {"item": ["i", "j"], "names": "j"},
            ValueError,
            "names needs a single item",
        ),
        (VALID_FRAME[:0], {}, ValueError, "no rows"),
        (VALID_FRAME.assign(i=None), {}, ValueError, "No rows remain.*no item"),
        (VALID_FRAME.assign(i=[[], []]), {}, ValueError, "No rows remain.*no item"),
        (
            VALID_FRAME.assign(g=np.nan, j=1),
            {"item": None},
            ValueError,
            "No rows remain.*2 with a missing group",
        ),
        (VALID_FRAME.assign(t=pd.NaT), {"freq": "W"}, ValueError, "No rows remain.*2 with a missing order"),
        (VALID_FRAME[["g", "t"]], {"item": None}, ValueError, "every column has another role"),
        (VALID_FRAME.assign(i=0.5, j=1.5), {"item": None}, ValueError, "Pass item= explicitly"),
        (VALID_FRAME[["g", "t", "i", "i"]], {}, ValueError, "item='i' matches 2 columns"),
        (
            VALID_FRAME.assign(i=pd.Series(["\ud800"] * 2, dtype=object)),
            {},
            TypeError,
            "item='i'.*valid text",
        ),
        (VALID_FRAME.assign(g=[[1], [2]]), {}, TypeError, "group='g' must contain single values"),
        (VALID_FRAME.assign(i=[{"a": 1}, ["b"]]), {}, TypeError, "item='i' must contain single values"),
        (VALID_FRAME.assign(i=[[["a"]], ["b"]]), {}, TypeError, "item='i' must contain single values"),
    ],
)
def test_invalid_input_raises_descriptive_error(frame, arguments, error, message):
    with pytest.raises(error, match=message):
        encode_columns(frame, **arguments)


def test_exceeding_table_rows_raises_limit_error(monkeypatch):
    monkeypatch.setattr(limits, "TABLE_ROWS", 2)
    with pytest.raises(LimitError, match=r"TABLE_ROWS.*Dask"):
        encode_columns(VALID_FRAME.assign(i=[["a", "b"], ["c"]]))
