"""Tables with a known answer: noise with the usual confounders, and some planted patterns."""

import numpy as np
import pandas as pd

N_DAYS = 360


def generate_planted_table(
    seed, n_groups=1500, n_items=300, width=1.0, seasonal=False, n_patterns=6, max_skip=2, support=0.05
):
    """Return a table with the columns group, time and item, and the texts of its planted patterns.

    Group lengths are log-normal, item frequencies follow Zipf's law, and `width` is the mean number of
    items per event. With `seasonal`, each item peaks at its own time of year. Each pattern is planted in
    the fraction `support` of the groups, with up to `max_skip` events of noise after each of its items.
    """
    rng = np.random.default_rng(seed)
    lengths = 2 + rng.lognormal(2, 0.9, n_groups).astype(int)
    unused_items = iter(rng.permutation(np.arange(n_items // 5, n_items)).tolist())
    patterns = [[next(unused_items) for _ in range(rng.integers(2, 6))] for _ in range(n_patterns)]
    histories = [[-1] * length for length in lengths]  # the planted item of each event, or -1
    for pattern in patterns:
        for group in np.flatnonzero(rng.random(n_groups) < support):
            history = histories[group]
            position = rng.integers(lengths[group] + 1)
            if any(item >= 0 for item in history[:position]):  # do not split another planted pattern
                position = len(history)
            history[position:position] = [
                code for item in pattern for code in [item] + [-1] * rng.integers(max_skip + 1)
            ]
    groups = np.repeat(np.arange(n_groups), [len(history) for history in histories])
    planted = np.concatenate(histories)
    days = rng.uniform(0, N_DAYS, len(groups))
    days = days[np.lexsort((days, groups))]

    events = np.repeat(np.arange(len(groups)), rng.poisson(width - 1, len(groups)) + (planted < 0))
    phases = 2 * np.pi * (np.arange(N_DAYS)[:, None] / N_DAYS - rng.random(n_items))
    weights = np.exp(1.5 * seasonal * np.cos(phases)) / np.arange(1, n_items + 1)
    cumulative = np.cumsum(weights / weights.sum(axis=1, keepdims=True))  # day d spans d to d + 1
    noise = cumulative.searchsorted(days[events].astype(int) + rng.random(len(events))) % n_items
    events = np.r_[events, np.flatnonzero(planted >= 0)]
    times = pd.Timestamp("2023-01-01") + pd.to_timedelta(
        (days[events] * 86_400e6).astype(np.int64), unit="us"
    )
    frame = pd.DataFrame(
        {"group": groups[events], "time": times, "item": np.r_[noise, planted[planted >= 0]]}
    )
    return frame, [" -> ".join(f"{{{item}}}" for item in pattern) for pattern in patterns]


def shuffle_within_months(frame, time_column, item_column, seed):
    """Return `frame` with `item_column` permuted at random among the rows of each calendar month."""
    months = (frame[time_column].dt.year * 12 + frame[time_column].dt.month).to_numpy()
    order = np.empty(len(frame), int)
    order[months.argsort(kind="stable")] = np.lexsort(
        (np.random.default_rng(seed).random(len(frame)), months)
    )
    return frame.assign(**{item_column: frame[item_column].take(order).array})
