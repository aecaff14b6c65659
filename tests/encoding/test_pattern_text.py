"""Formatting and lookup of items, and parsing of pattern texts."""

import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from seqframe._core.prefix_tree import I_STEP, S_STEP
from seqframe._encoding.items.catalog import ItemCatalog
from seqframe._encoding.items.pattern_parser import parse_flat_patterns, parse_pattern
from seqframe._encoding.values import Field

FRAGMENTS = [*'ab1{},"\\->=[]# \t\n\0\x1c\x85\xa0\u2028\u3000é😀', "->", " [1]", " #2"]


def build_catalog(*values, names=None, super_items=()):
    """Return an `ItemCatalog` with one field for each array in `values`."""
    return ItemCatalog.from_values(
        [Field(name, "object") for name in "fg"[: len(values)]], values, names, super_items
    )[0]


def draw_special_texts(rng, count):
    """Return `count` random texts of characters that need quoting or resemble label suffixes."""
    return ["".join(rng.choices(FRAGMENTS, k=rng.randrange(4))) for _ in range(count)]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("whole milk", "whole milk"),
        ("=1+1", "=1+1"),
        ("a-b>c\\", "a-b>c\\"),
        ("", '""'),
        (" é", '" é"'),
        ("SQL, managed", '"SQL, managed"'),
        ("a -> b", '"a -> b"'),
        ("{", '"{"'),
        ('5"', r'"5\""'),
        ("a\nb", r'"a\nb"'),
        (17850.0, "17850"),
        (np.float32(0.1), "0.1"),
        (Decimal("10.00"), "10"),
        (Decimal("10"), "10"),
        (True, "True"),
    ],
)
def test_item_text_is_quoted_only_if_needed(value, text):
    items = build_catalog(np.array([value]))
    assert items.format_items(np.array([0])).to_pylist() == [text]
    assert items.find_codes([value, text]).tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(60))
def test_random_items_round_trip_through_pattern_text(seed):
    rng = random.Random(seed)
    values = [[*draw_special_texts(rng, 30), *[1, "1"] * (seed % 2)] for _ in range(rng.choice([1, 2]))]
    names = [
        [rng.choice([None, "a", *draw_special_texts(rng, 1)]) for _ in field_values]
        for field_values in values
    ]
    items = build_catalog(*values, names=rng.choice([None, names]), super_items=["any, all"])
    assert len(items) == sum(len(set(field_values)) for field_values in values) + 1
    texts = items.format_items(np.arange(len(items))).to_pylist()
    pattern = [sorted(rng.sample(range(len(items)), rng.randint(1, 9))) for _ in range(5)]
    text = " -> ".join("{" + ", ".join(texts[code] for code in itemset) + "}" for itemset in pattern)
    paths = parse_flat_patterns([text], items)
    assert paths.item.tolist() == [code for itemset in pattern for code in itemset]
    assert paths.extension_type.tolist() == [
        I_STEP if k else S_STEP for itemset in pattern for k in range(len(itemset))
    ]


def test_parser_ignores_whitespace_item_order_and_duplicates():
    paths = parse_flat_patterns([' {b,a ,"b"}->{ a } ', "{b}"], build_catalog(["a", "b"]))
    assert (paths.offsets.tolist(), paths.item.tolist()) == ([0, 3, 4], [0, 1, 0, 1])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a",
        "{}",
        "{ }",
        "{a",
        "{a,}",
        "{a} ->",
        "{a} {b}",
        "{a -> b}",
        '{"a}',
        '{"a"b}',
        r'{"\ud800"}',
        "{{a}}",
    ],
)
def test_syntax_error_reports_its_position(text):
    with pytest.raises(ValueError, match=r"expected .* at character \d"):
        parse_flat_patterns([text], build_catalog(["a"]))


def test_quoted_arrow_is_part_of_the_item():
    paths = parse_flat_patterns(['{b} -> {"a} -> {b"} -> {b}', "{b}"], build_catalog(["a} -> {b", "b"]))
    assert (paths.offsets.tolist(), paths.item.tolist()) == ([0, 3, 4], [1, 0, 1, 1])


def test_mutated_texts_round_trip_or_raise_syntax_errors():
    rng = random.Random(0)
    n_parsed = 0
    for _ in range(3000):
        text = list('{a, "b, \\"c"} -> {d e} -> {"", f}')
        for _ in range(rng.randint(1, 3)):
            position = rng.randrange(len(text))
            text[position : position + rng.randrange(3)] = rng.choices(FRAGMENTS, k=rng.randrange(3))
        try:
            pattern = parse_pattern("".join(text))[0]
            message = ""
        except ValueError as error:
            message = str(error)
        if message:
            assert message.startswith("Cannot read the sequence")
            continue
        items = build_catalog([item for itemset in pattern for item in itemset])
        itemset_texts = [
            ", ".join(items.format_items(items.find_codes(itemset)).to_pylist()) for itemset in pattern
        ]
        assert parse_pattern("{" + "} -> {".join(itemset_texts) + "}")[0] == pattern
        n_parsed += 1
    assert 300 < n_parsed < 2700


def test_items_are_found_by_value_name_or_text():
    items = build_catalog([7, 8, 9], names=[["milk", "milk", "jam"]])
    assert items.find_codes([7, "8", 9.0, "jam", "milk [8]", "tea", None]).tolist() == [0, 1, 2, 2, 1, -1, -1]
    assert (
        items.find_all_codes(["milk", "tea"]).tolist()
        == items.require_codes("contains", ["milk"]).tolist()
        == [0, 1]
    )
    with pytest.raises(ValueError, match=r"'milk' is ambiguous: it matches 2 items.*'milk \[7\]'"):
        items.find_codes(["milk"])
    with pytest.raises(ValueError, match=r"contains: there is no item 'Jamm'. Did you mean 'jam'"):
        items.require_codes("contains", ["Jamm"])
    with pytest.raises(ValueError, match=r"'jamm'.*Did you mean 'jam'"):
        parse_flat_patterns(["{jamm}"], items)


def test_catalog_with_several_fields_encodes_and_finds_items():
    fields = [Field("f", "str"), Field("g", "int64")]
    items, codes = ItemCatalog.from_values(fields, [["x", "1", "x"], [2, 1]], super_items=["z", "y"])
    assert [field_values.tolist() for field_values in codes] == [[1, 0, 1], [3, 2], [5, 4]]
    assert items.find_codes(["f=1", "g=1", "x", 2, "y"]).tolist() == [0, 2, 1, 3, 4]
    pd.testing.assert_index_equal(items.get_values(np.array([3, 1])), pd.Index([2, "x"], dtype=object))
