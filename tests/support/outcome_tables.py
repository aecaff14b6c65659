"""Seeded logs with an outcome that is random, or that follows a planted pattern."""

import numpy as np
import pandas as pd

OUTCOME = "outcome"
MECHANISMS = ("per_group", "per_event", "per_time", "until_log_end", "in_season", "per_item")
SECONDS_PER_DAY = 86_400


def generate_cases(seed, n_groups=800, max_width=1):
    """Return a year of cases, in seconds, whose items reveal their stage, pace, basket size and season."""
    rng = np.random.default_rng([seed, 0])
    lengths = 2 + rng.geometric(0.15, n_groups)
    group = np.repeat(np.arange(n_groups), lengths)
    firsts = np.cumsum(lengths) - lengths
    pace = rng.lognormal(9, 1, n_groups)
    elapsed = np.cumsum(2 + rng.exponential(pace[group]).astype(np.int64))
    time = elapsed - elapsed[firsts][group] + rng.integers(365 * SECONDS_PER_DAY, size=n_groups)[group]
    item = rng.choice(list("abcdef"), len(group)).astype(object)
    item[(pace[group] > np.median(pace)) & (rng.random(len(group)) < 0.2)] = "wait"
    item[(time > 300 * SECONDS_PER_DAY) & (rng.random(len(group)) < 0.4)] = "winter"
    item[firsts] = "open"
    item[firsts + lengths - 1] = "close"
    events = np.repeat(np.arange(len(group)), rng.integers(max_width, size=n_groups)[group])
    extras = pd.DataFrame(
        {"group": group[events], "time": time[events], "item": rng.choice(list("uvwxyz"), len(events))}
    )
    return pd.concat([pd.DataFrame({"group": group, "time": time, "item": item}), extras]).astype(
        {"item": "str"}
    )


def add_outcome(table, mechanism, seed, pair=None, hazard_ratio=1):
    """Return `table` with OUTCOME in some groups. Only `pair`, under "per_event", affects its hazard."""
    rng = np.random.default_rng([seed, 1])
    events = table.groupby(["group", "time"], as_index=False).size()
    spans = events.groupby("group", as_index=False)["time"].agg(["min", "max"])
    if mechanism == "in_place":  # of a random item
        return table.assign(item=table["item"].mask(rng.random(len(table)) < 0.05, OUTCOME))
    if mechanism == "any_time":  # of a random group's history
        times = rng.integers(spans["min"], spans["max"])
        outcomes = spans.assign(time=times).sample(frac=0.35, random_state=rng)
    elif mechanism == "per_group":
        outcomes = events.groupby("group").sample(1, random_state=rng).sample(frac=0.35, random_state=rng)
    elif mechanism in ("per_time", "until_log_end"):
        durations = (spans["max"] if mechanism == "per_time" else spans["max"].max()) - spans["min"]
        waits = rng.exponential(2 * durations.median(), len(spans)).astype(np.int64)
        outcomes = spans.assign(time=spans["min"] + waits)[waits < durations]
    else:
        weights = np.ones(len(events))
        if mechanism == "in_season":
            weights[events["time"] > 300 * SECONDS_PER_DAY] = 6
        elif mechanism == "per_item":
            weights = events["size"].to_numpy(float)
        hazard = 0.4 * len(spans) * weights / weights.sum()
        if pair:
            hazard[events["time"] >= events["group"].map(find_completion_times(table, *pair))] *= hazard_ratio
        outcomes = events[rng.random(len(events)) < hazard].drop_duplicates("group")
    outcomes = pd.DataFrame({"group": outcomes["group"], "time": outcomes["time"] + 1, "item": OUTCOME})
    return pd.concat([table, outcomes], ignore_index=True)


def find_completion_times(table, first_item, second_item):
    """Return, by group, the first time at which `second_item` follows `first_item`."""
    first_times = table[table["item"] == first_item].groupby("group")["time"].min()
    is_completion = (table["item"] == second_item) & (table["time"] > table["group"].map(first_times))
    return table[is_completion].groupby("group")["time"].min()


def generate_sessions(seed, n_users=80):
    """Return sessions 1,000 apart, of users who differ in their habits and in their number of sessions."""
    rng = np.random.default_rng([seed, 2])
    users = np.repeat(np.arange(n_users), rng.geometric(1 / 15, n_users))
    habits = rng.dirichlet(np.full(10, 0.4), n_users).cumsum(axis=1)
    session = np.repeat(np.arange(len(users)), 2 + rng.poisson(3, len(users)))
    items = (rng.random((len(session), 1)) > habits[users[session]]).sum(axis=1)
    time = 1000 * session + 2 * (np.arange(len(session)) - session.searchsorted(session))
    return pd.DataFrame({"group": users[session], "time": time, "item": [f"i{item}" for item in items]})
