"""`SiteFinder` against the naive enumeration of occurrences."""

import random

import numpy as np
import pytest

from seqframe._core.pattern_tuples import InsertionPoint, insert_item
from seqframe._encoding.encoder import encode_table
from seqframe._matching.extension_sites import SiteFinder
from seqframe._matching.inverted_index import InvertedIndex
from seqframe._options import parse_options
from tests import naive
from tests.support import tables
from tests.support.tables import COLUMNS


@pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")
@pytest.mark.parametrize("seed", range(60))
def test_extension_sites_match_the_reference(seed):
    rng = random.Random(seed)
    frame = tables.draw_small_table(rng)
    arguments = tables.draw_bounds(rng, 0.5)
    options = parse_options(**COLUMNS, **arguments)
    encoded = encode_table(frame, options)
    site_finder = SiteFinder(
        InvertedIndex(encoded.database), encoded.codebook.time_encoding.encode_bounds(options)
    )
    values = encoded.codebook.items.get_values(np.arange(encoded.database.n_items)).tolist()
    groups = list(naive.build_groups(frame, arguments).values())
    bounds = naive.Bounds.from_arguments(arguments)
    for _ in range(10):
        sizes = [rng.choice([1, 1, min(2, len(values))]) for _ in range(rng.randint(1, 3))]
        pattern = tuple(tuple(sorted(rng.sample(range(len(values)), size))) for size in sizes)
        size = len(pattern)
        slots = [
            InsertionPoint(0, False),
            InsertionPoint(0, True),
            InsertionPoint(size - 1, True),
            InsertionPoint(size, False),
        ]
        slots += [InsertionPoint(k, True) for k in range(size)] if bounds.window is None else []
        for slot, result in zip(slots, site_finder.find_sites(pattern, slots), strict=True):
            with_wildcard = [
                [values[code] for code in itemset if code >= 0] for itemset in insert_item(pattern, slot, -1)
            ]
            expected = {
                start + occurrence[slot.position]
                for start, group in zip(encoded.database.group_offsets, groups, strict=False)
                for occurrence in naive.find_occurrences(group, with_wildcard, bounds)
            }
            assert result.tolist() == sorted(expected)
