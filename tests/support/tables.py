"""Test tables and arguments: parsed from a short notation, or drawn from a seed."""

import random
import re
from string import ascii_lowercase

import numpy as np
import pandas as pd

import seqframe
from tests import naive

COLUMNS = {"group": "group", "order": "time", "item": "item"}
PAPER = "{A,B}@10 B@20 {A,B}@30; {A,C}@20 {A,B,C}@30 B@50; A@10 B@30 A@40; {A,B}@30 A@40 B@50"


def parse_table(notation, labels=None):
    """Return the table for `notation`, with `labels[k]` as the class of group k + 1.

    `A@1 {B,C}@2; A@5` is two groups, numbered from 1. The first has A at time 1, then B and C at time 2.
    """
    rows = [
        (group, int(time), item)
        for group, events in enumerate(notation.split(";"), start=1)
        for items, time in re.findall(r"(\S+)@(-?\d+)", events)
        for item in items.strip("{}").split(",")
    ]
    frame = pd.DataFrame(rows, columns=["group", "time", "item"])
    return frame if labels is None else frame.assign(label=[labels[group - 1] for group in frame["group"]])


def _draw_table(rng, lengths, items, widths, max_group_rows=None):
    """Return shuffled groups of these `lengths`, with duplicate rows, labels and sometimes missing items."""
    weights = [1 / (rank + 1) ** 0.7 for rank in range(len(items))]
    items = rng.sample(items, len(items))
    classes = ["x", "y", "z"][: rng.choice([2, 2, 3])]
    missing_rate = rng.choice([0, 0, 0.15])
    has_implied_item = rng.random() < 0.3
    rows = []
    for group, length in enumerate(lengths):
        time = rng.randint(-5, 5)
        label = rng.choice(classes)
        group_rows = []
        for _ in range(length):
            time += rng.choice([1, 1, 1, 2, 3, 6])
            basket = rng.choices(items, weights, k=rng.choice(widths))
            if has_implied_item and items[1] in basket:  # so that one item implies another
                basket.append(items[0])
            group_rows += [
                (group, time, item, label)
                for item in ([None] if group_rows and rng.random() < missing_rate else basket)
            ]
        rows += group_rows[:max_group_rows]
    if missing_rate:
        rows.append((len(lengths), 0, None, rows[0][3]))  # a group without items does not count
    rng.shuffle(rows)
    return pd.DataFrame(rows, columns=["group", "time", "item", "label"])


def draw_small_table(rng):
    """Return a table whose groups are short enough to enumerate all their patterns."""
    lengths = [rng.randint(1, 8) for _ in range(rng.choice([1, 2, 4, 6, 8, 8, 10, 12]))]
    items = list(ascii_lowercase[: rng.randint(2, 5)])
    return _draw_table(rng, lengths, items, rng.choice([[1], [1, 1, 2], [1, 2, 3]]), max_group_rows=9)


def draw_long_table(rng):
    """Return a table with group lengths around the multiples of a machine word."""
    boundary_lengths = [15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 150]
    lengths = [
        rng.choice([65, 129]),
        *rng.sample(boundary_lengths, 2),
        *(rng.randint(1, 12) for _ in range(3)),
    ]
    frame = _draw_table(rng, rng.sample(lengths, len(lengths)), list("abcd"), rng.choice([[1], [1, 1, 2]]))
    items = [rng.choice("pqr") if rng.random() < 0.04 else item for item in frame["item"]]
    return frame.assign(item=items)  # frequent items occur in every order; rare ones test the positions


def draw_wide_table(rng):
    """Return a table with more frequent items than a machine word has bits."""
    items = [f"i{n:03}" for n in range(rng.choice([66, 70, 131]))]
    frame = _draw_table(rng, [rng.randint(2, 4) for _ in range(12)], items, [1, 2, 3])
    labels = frame.dropna().groupby("group")["label"].first()
    extra_rows = [
        (group, rng.randint(0, 9), item, labels[group])
        for item in items
        for group in rng.sample(range(12), 2)
    ]
    return pd.concat([frame, pd.DataFrame(extra_rows, columns=frame.columns)], ignore_index=True)


def draw_many_groups_table(rng):
    """Return a table with more groups than a vector register has lanes, many of them equal."""
    return _draw_table(
        rng, [rng.randint(1, 5) for _ in range(rng.randint(65, 140))], list("abc"), [1, 1, 2], 6
    )


def _draw_range(rng, arguments, min_name, max_name, values, probability):
    """Set each of `min_name` and `max_name` in `arguments` with `probability`, to ordered `values`."""
    for name, value in zip((min_name, max_name), sorted(rng.choices(values, k=2)), strict=True):
        if name and rng.random() < probability:
            arguments[name] = value


def draw_bounds(rng, probability=0.3):
    """Return random gap, skip, lead and window arguments, each present with about `probability`."""
    arguments = {}
    _draw_range(rng, arguments, "min_gap", "max_gap", [0, 1, 2, 2, 3, 3, 4, 7], probability)
    _draw_range(rng, arguments, "min_window", "window", [0, 2, 3, 4, 6, 9, 14], probability)
    _draw_range(rng, arguments, "min_lead", "max_lead", [0, 1, 2, 3, 5, 8], probability / 2)
    _draw_range(rng, arguments, None, "max_skip", [0, 0, 0, 1, 2], probability)
    return arguments


def _draw_threshold(rng, frame, is_labelled):
    """Return a random `min_count` or `min_support` argument, sometimes by class."""
    sizes = frame.dropna().groupby("label")["group"].nunique()
    counts = [1, 1, 2, 2, 2, 3] if sizes.sum() < 30 else [2, 5, 10, 20]
    name, values = rng.choice(
        [("min_count", counts), ("min_support", [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.5])]
    )
    by_class = is_labelled and rng.random() < 0.4
    return {name: {label: rng.choice(values) for label in sizes.index} if by_class else rng.choice(values)}


def _draw_item_constraints(rng, frame, probability):
    """Return random super-items and item constraints over the items of `frame`."""
    items = sorted(set(frame["item"].dropna()))

    def sample_items(population):
        return rng.sample(population, rng.randint(1, min(2, len(population))))

    super_items = {}
    if rng.random() < probability:
        super_items["b_any"] = sample_items(items)
    if rng.random() < probability / 2:
        super_items["Then"] = naive.format_pattern([[rng.choice(items)], sorted(sample_items(items))])
    arguments = {"super_items": super_items} if super_items else {}
    for name in ("contains", "contains_all", "starts_with", "ends_with", "exclude"):
        if rng.random() < probability * 0.7:
            chosen = sample_items(items + list(super_items))
            arguments[name] = chosen[0] if len(chosen) == 1 and rng.random() < 0.5 else chosen
    return arguments


def draw_arguments(rng, frame, max_items=None):
    """Return a valid random combination of up to a dozen arguments of `mine`, without the columns."""
    probability = rng.choice([0.1, 0.15, 0.2, 0.3])
    arguments = draw_bounds(rng, probability * 1.5) | _draw_item_constraints(rng, frame, probability)
    if "super_items" in arguments:  # they multiply the number of patterns
        max_items = min(max_items or 4, 4)
    _draw_range(rng, arguments, "min_length", "max_length", [1, 2, 2, 3, 4], probability)
    _draw_range(rng, arguments, None, "max_width", [1, 1, 2], probability)
    _draw_range(rng, arguments, "min_items", "max_items", range(1, (max_items or 5) + 1), probability)
    for side in ("antecedent", "consequent"):
        _draw_range(rng, arguments, f"min_{side}_items", f"max_{side}_items", [1, 1, 2, 3], probability / 2)
    _draw_range(rng, arguments, "min_confidence", None, [0.2, 0.4, 0.5, 0.6, 0.75, 1], probability)
    _draw_range(
        rng, arguments, rng.choice(["min_lift", "min_pmml_lift"]), None, [1, 1.5, 2, 3, 6], probability / 2
    )
    if max_items:
        arguments.setdefault("max_items", max_items)
    if rng.random() < probability:
        arguments["prune_implied"] = True
    if is_labelled := rng.random() < 0.3:
        arguments["label"] = "label"
        if rng.random() < 0.4 and not naive.Bounds.from_arguments(arguments).has_leads:
            arguments["prune_pure"] = True
    if only := rng.choice([None, None, None, "closed", "maximal"]):
        arguments["only"] = only
    if top := rng.choice([None] * 12 + [1, 3, 10, 40]):
        arguments["top"] = top
    needs_threshold = only == "maximal" if top else is_labelled
    if needs_threshold or rng.random() < (0.5 if top else 0.9):
        arguments |= _draw_threshold(rng, frame, is_labelled)
    return arguments


def draw_ties(rng, frame, allow_row_order=True):
    """Return `frame` with coarser times and its old ones in the column `tie`, and a `tiebreak` argument."""
    tied = frame.assign(time=frame["time"] // rng.choice([2, 3, 5]), tie=frame["time"] * rng.choice([1, -1]))
    return tied, {"tiebreak": rng.choice(["tie", True]) if allow_row_order else "tie"}


KINDS = {
    "small": (draw_small_table, None),
    "crowded": (draw_many_groups_table, 4),
    "long": (draw_long_table, 3),
    "wide": (draw_wide_table, 2),
}


def draw_case(seed, kind="small"):
    """Return a table of one of the `KINDS`, and arguments with which the reference can mine it quickly."""
    rng = random.Random(f"{kind} {seed}")
    draw_table, max_items = KINDS[kind]
    frame = draw_table(rng)
    arguments = draw_arguments(rng, frame, max_items)
    if seed % 4 == 3:
        frame, tiebreak = draw_ties(rng, frame, allow_row_order=kind == "small")
        arguments |= tiebreak
    return frame, arguments


def mine_table(frame, **arguments):
    """Return `seqframe.mine` of a table with the standard `COLUMNS`."""
    print(arguments)  # shown if the test fails
    return seqframe.mine(frame, **COLUMNS, **arguments)


def repeat_group(n_groups, items, time=None):
    """Return `n_groups` identical groups of `items`, at `time` or else in consecutive events."""
    time = np.arange(len(items)) if time is None else time
    return pd.concat([pd.DataFrame({"group": k, "time": time, "item": items}) for k in range(n_groups)])
