"""Seeded tables with classes: noise, and noise with patterns planted in some classes."""

import numpy as np
import pandas as pd


def generate_noise(seed, n_groups=400, n_items=25, mean_length=8, width=1):
    """Return a table of independent items with skewed frequencies, in groups of geometric length."""
    rng = np.random.default_rng(seed)
    lengths = 1 + rng.geometric(1 / mean_length, n_groups)
    group = np.repeat(np.arange(n_groups), lengths)
    time = 100 * (np.arange(len(group)) - np.repeat(np.cumsum(lengths) - lengths, lengths))
    event = np.repeat(np.arange(len(group)), rng.integers(1, width + 1, len(group)))
    weights = 1 / np.arange(3, n_items + 3)
    item = rng.choice([f"i{k:02}" for k in range(n_items)], len(event), p=weights / weights.sum())
    return pd.DataFrame({"group": group[event], "time": time[event], "item": item})


def add_random_labels(frame, seed, n_classes=2):
    """Return `frame` with a column `label` that has a uniformly random class for each group."""
    labels = np.random.default_rng([seed, 1]).integers(n_classes, size=frame["group"].max() + 1)
    return frame.assign(label=labels[frame["group"]])


def plant_class_pattern(frame, seed, items, label, support, spread=False):
    """Return `frame` with `items` added in order to the fraction `support` of the groups of class `label`.

    They are consecutive events, or with `spread` at random positions.
    """
    rng = np.random.default_rng([seed, 2, *"".join(items).encode()])
    last_times = frame[frame["label"] == label].groupby("group")["time"].max()
    rows = []
    for group, last_time in last_times[rng.random(len(last_times)) < support].items():
        positions = np.sort(rng.integers(-1, last_time // 100 + 1, len(items) if spread else 1))
        times = 100 * positions + rng.integers(1, 80) + np.arange(len(items))
        rows += [(group, time, item, label) for time, item in zip(times, items, strict=True)]
    return pd.concat([frame, pd.DataFrame(rows, columns=frame.columns)], ignore_index=True)
