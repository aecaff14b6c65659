"""The hash table and the prefix sort for texts, compared with Arrow's own functions."""

import numpy as np
import pyarrow as pa
import pytest

from seqframe._encoding import text_dictionary
from seqframe._jit.parallel import limit_threads


def draw_texts(rng, count):
    """Return `count` texts with a common prefix, NUL bytes and sizes around multiples of a word."""
    prefix = rng.choice(["", "customer_", "é"])
    max_size = rng.choice([3, 7, 9, 30])
    return [
        prefix + "".join("ab\0é"[k] for k in rng.integers(0, 4, size))
        for size in rng.integers(0, max_size + 1, count)
    ]


@pytest.fixture(autouse=True)
def use_fast_paths(monkeypatch):
    monkeypatch.setattr(text_dictionary, "_has_many_distinct", len)
    monkeypatch.setattr(text_dictionary, "MIN_TEXTS_FOR_PREFIX_SORT", 1)
    monkeypatch.setattr(text_dictionary, "_BLOCK_ROWS", 100)


@pytest.mark.parametrize("seed", range(40))
def test_encoding_equals_arrow(seed):
    rng = np.random.default_rng(seed)
    distinct = pa.array(
        [*draw_texts(rng, 400), *[None] * (seed % 3 * 300)], [pa.string(), pa.large_string()][seed % 2]
    )
    texts = pa.chunked_array(
        [distinct.take(rng.integers(0, len(distinct), size))[1:] for size in rng.integers(0, 700, 4)]
    )
    with limit_threads(2):
        encoded = text_dictionary._encode_by_hash(texts)
    assert encoded.equals(texts.cast(pa.large_string()).dictionary_encode().combine_chunks())


@pytest.mark.parametrize("other", ["customer_2", "customer_1\0", "kustomer_1"])
def test_hash_collision_does_not_merge_texts(monkeypatch, other):
    monkeypatch.setattr(text_dictionary, "_hash_strings", lambda _, hashes: hashes.fill(7) or 10)
    texts = ["customer_1", other, "customer_1"]
    assert text_dictionary.encode_texts(pa.chunked_array([texts])).to_pylist() == texts


@pytest.mark.parametrize("seed", range(40))
def test_sort_equals_python(seed):
    texts = [*dict.fromkeys(draw_texts(np.random.default_rng(seed), [1, 5, 300][seed % 3]))]
    order = text_dictionary.argsort_texts(pa.array(["sliced off", *texts], pa.large_string())[1:])
    assert [texts[index] for index in order] == sorted(texts)
