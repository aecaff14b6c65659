"""Sorting, numbering and formatting of search results, on inputs large enough to use several threads."""

import numpy as np
import pyarrow as pa
import pytest

from seqframe._core.pattern_text import format_patterns
from seqframe._core.prefix_tree import ADJACENT_FLAG, I_STEP, S_STEP, build_preorder_tree
from seqframe._jit.counting_sort import counting_argsort
from seqframe._jit.parallel import limit_threads, parallel_map

SEPARATORS = frozendict({I_STEP: ", ", S_STEP: "} -> {", S_STEP + ADJACENT_FLAG: "} >> {"})


@pytest.mark.parametrize("n_keys", [1, 50, 70_000, 2**40])
@pytest.mark.parametrize("threads", [1, 3])
def test_counting_argsort_is_stable(n_keys, threads):
    keys = np.random.default_rng(0).integers(0, n_keys, 250_000)
    with limit_threads(threads):
        assert np.array_equal(counting_argsort(keys), np.argsort(keys, kind="stable"))


def draw_patterns(n_draws, n_items):
    """Map distinct random patterns, tuples of (extension type, item), to indices with prefixes first."""
    rng = np.random.default_rng(n_draws)
    indices = {(): 0}
    patterns = [()]
    for fraction, extension_type, item in zip(
        rng.random(n_draws),
        rng.choice(list(SEPARATORS), n_draws).tolist(),
        rng.integers(0, n_items, n_draws).tolist(),
        strict=True,
    ):
        prefix = patterns[int(fraction * len(patterns))]
        pattern = (*prefix, (extension_type if prefix else S_STEP, item))
        if pattern not in indices:
            indices[pattern] = len(patterns)
            patterns.append(pattern)
    return indices


@pytest.mark.parametrize(("n_draws", "n_items"), [(0, 1), (300, 3), (80_000, 40), (40_000, 30_000)])
def test_nodes_are_numbered_in_preorder_and_formatted(n_draws, n_items):
    indices = draw_patterns(n_draws, n_items)
    edges = np.array([(indices[pattern[:-1]], *(pattern[-1] if pattern else (0, 0))) for pattern in indices])
    names = [f"é{k}" + "x" * (k % 70) for k in range(n_items)]
    ordered = sorted(indices)
    nodes = np.random.default_rng(0).integers(1, max(len(indices), 2), n_draws)
    with limit_threads(3):
        tree, preorder = build_preorder_tree(*edges.T)
        texts = format_patterns(tree, nodes, pa.array(["", *names], pa.large_string())[1:])
    assert [ordered[k] for k in preorder] == list(indices)
    assert [ordered[k] for k in tree.parent] == [pattern[:-1] for pattern in ordered]
    assert tree.n_items.tolist() == [len(pattern) for pattern in ordered]
    assert tree.length.tolist() == [
        sum(extension_type != I_STEP for extension_type, _ in pattern) for pattern in ordered
    ]
    assert texts.to_pylist() == [
        "".join(SEPARATORS[extension_type] + names[item] for extension_type, item in ordered[node])[5:] + "}"
        for node in nodes
    ]


@pytest.mark.parametrize("failing_index", [0, 1, 7])
@pytest.mark.parametrize("error_type", [KeyError, KeyboardInterrupt])
def test_exception_on_any_thread_stops_parallel_map_and_propagates(failing_index, error_type):
    results = []

    def process_index(index):
        if index == failing_index:
            raise error_type(index)
        results.append(np.arange(10_000).sum())

    with limit_threads(3), pytest.raises(error_type):
        parallel_map(process_index, range(10**6))
    assert len(results) < 10**5
