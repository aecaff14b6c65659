"""Paths, variants and transitions in plain pandas, on the columns `group`, `time`, `item` and `label`."""

import numpy as np
import pandas as pd


def list_events(table, tiebreak=None):
    """Return one row per event, in order, with its `group`, `label`, `time` and `step` text."""
    table = table[table["item"].notna().groupby(table["group"]).transform("any")]
    keys = ["label", "group", "time", *([tiebreak] if tiebreak else [])]
    steps = table.groupby(keys)["item"].agg(lambda items: "{" + ", ".join(sorted(set(items.dropna()))) + "}")
    return steps.rename("step").reset_index()


def count_transitions(events):
    by_group = events.groupby("group")
    pairs = pd.concat(
        [
            events.assign(
                source=events["step"],
                target=by_group["step"].shift(-1).fillna("$"),
                gap=by_group["time"].shift(-1) - events["time"],
            ),
            by_group.head(1).assign(source="^", target=events["step"]),
        ]
    )
    rows = pairs.groupby(["label", "source", "target"]).agg(
        count=("group", "size"), median_gap=("gap", "median")
    )
    rows.insert(1, "rate", rows["count"] / rows.groupby(["label", "source"])["count"].transform("sum"))
    rows = rows.reset_index().sort_values(["label", "count"], ascending=[True, False], kind="stable")
    return rows.reset_index(drop=True)


def count_variants(events, top):
    histories = events.groupby(["label", "group"]).agg(
        sequence=("step", " -> ".join), span=("time", lambda times: times.max() - times.min())
    )
    rows = histories.groupby(["label", "sequence"]).agg(
        count=("span", "size"), median_span=("span", "median")
    )
    rows = rows.reset_index().sort_values(["label", "count"], ascending=[True, False], kind="stable")
    rows.insert(3, "share", rows["count"] / rows.groupby("label")["count"].transform("sum"))
    rows.insert(4, "cumulative_share", rows.groupby("label")["share"].cumsum())
    return rows.groupby("label").head(top or len(rows)).reset_index(drop=True)


def build_path_tree(events, origins, direction, depth, top):
    """Return the tree next to `origins`, a list of (group, time), or None for the group boundaries."""
    sign, terminal = (1, "$") if direction == "after" else (-1, "^")
    histories = {group: rows.iloc[::sign] for group, rows in events.groupby("group")}
    walks = {}
    for group, time in [(group, None) for group in histories] if origins is None else origins:
        rows = histories[group]
        gaps = rows["time"].diff().abs()
        is_next = np.full(len(rows), True) if time is None else (rows["time"] > time) == (sign > 0)
        is_next &= rows["time"] != time
        walk = [*zip(rows["step"][is_next], gaps[is_next], strict=True), (terminal, None)]
        walks.setdefault(rows["label"].iloc[0], []).append(walk)

    def list_nodes(label, path, walks):
        if len(path) == depth:
            return
        steps = pd.Series([walk[len(path)][0] for walk in walks])
        counts = (
            steps[steps != terminal].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        )
        kept = counts.index[:top].tolist()
        steps = steps.where(steps.isin([*kept, terminal]), "(other)")
        for step in [*kept, "(other)", terminal]:
            if members := [walk for walk, other in zip(walks, steps, strict=True) if other == step]:
                gap = pd.Series([walk[len(path)][1] for walk in members], dtype=gap_dtype).median()
                text = " -> ".join([*path, step][::sign])
                yield label, text, len(path) + 1, step, len(members), len(members) / len(walks), gap
                if step in kept:
                    yield from list_nodes(label, [*path, step], members)

    gap_dtype = events["time"].diff().dtype
    nodes = [node for label in sorted(walks) for node in list_nodes(label, [], walks[label])]
    return pd.DataFrame(nodes, columns=["label", "path", "depth", "item", "count", "share", "median_gap"])
