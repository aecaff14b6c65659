"""Generated tables with the columns sid, eid and item, all counted from 1."""

import numpy as np
import pandas as pd


def generate_baskets(
    groups: int,
    events: float = 10,
    width: float = 5,
    pattern_length: float = 4,
    pattern_width: float = 2.5,
    items: int = 10_000,
    part: int = 0,
) -> pd.DataFrame:
    """Generate purchases as in section 5 of the cSPADE paper, by default its C10T5S4I2.5 (50 rows a group).

    Each group is a blend of patterns, each with some items left out. Tables that differ only in `part`
    share their patterns and have different groups.
    """
    rng = np.random.default_rng(0)
    itemset_size = _draw_sizes(rng, pattern_width, items * 5 // 2)
    itemset_items = rng.integers(items, size=itemset_size.sum())
    pattern_size = _draw_sizes(rng, pattern_length, items // 2)
    pattern_itemsets = rng.choice(
        len(itemset_size), pattern_size.sum(), p=_draw_weights(rng, len(itemset_size))
    )
    popularity = _draw_weights(rng, len(pattern_size))
    kept_share = rng.normal(0.75, 0.1, len(pattern_size))

    rng = np.random.default_rng([1, part])
    n_events = _draw_sizes(rng, events, groups)
    n_patterns = _draw_sizes(
        rng, np.maximum(n_events * width / (0.75 * pattern_length * pattern_width), 1), groups
    )
    group, _ = _expand_lists(n_patterns)
    pattern = rng.choice(len(pattern_size), len(group), p=popularity)

    source, offset = _expand_lists(pattern_size[pattern])
    group = group[source]
    pattern = pattern[source]
    itemset = pattern_itemsets[_compute_offsets(pattern_size)[pattern] + offset]
    event = ((offset + rng.random(len(offset))) / pattern_size[pattern] * n_events[group]).astype(np.int64)

    source, position = _expand_lists(itemset_size[itemset])
    item = itemset_items[_compute_offsets(itemset_size)[itemset[source]] + position]
    kept = rng.random(len(source)) < kept_share[pattern[source]]
    shape = groups, n_events.max(), items
    keys = np.sort(np.ravel_multi_index((group[source], event[source], item), shape)[kept])
    group, event, item = np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], shape)
    return _build_table(group + part * groups, event, item)


def generate_clicks(groups: int, events: float = 20, items: int = 500) -> pd.DataFrame:
    """Generate visits with one page per event. A few pages are popular, and each links to three others."""
    rng = np.random.default_rng(0)
    popularity = 1 / np.arange(1, items + 1)
    popularity /= popularity.sum()
    links = rng.choice(items, (items, 3), p=popularity)
    group, event = _expand_lists(_draw_sizes(rng, events, groups))
    item = rng.choice(items, len(group), p=popularity)
    follows_link = rng.random(len(group)) < 0.5
    for offset in range(1, event.max() + 1):
        rows = np.flatnonzero(follows_link & (event == offset))
        item[rows] = links[item[rows - 1], rng.integers(3, size=len(rows))]
    return _build_table(group, event, item)


def _draw_sizes(rng: np.random.Generator, mean: float | np.ndarray, count: int) -> np.ndarray:
    return 1 + rng.poisson(mean - 1, count)


def _draw_weights(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.dirichlet(np.ones(count))


def _compute_offsets(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes


def _expand_lists(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For concatenated lists of `sizes`, return each entry's list index and its position in that list."""
    list_index = np.repeat(np.arange(len(sizes)), sizes)
    return list_index, np.arange(len(list_index)) - _compute_offsets(sizes)[list_index]


def _build_table(group: np.ndarray, event: np.ndarray, item: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"sid": group + 1, "eid": event + 1, "item": item + 1}, dtype=np.int32)
