"""Tables whose items go together but have no order, each for a reason that real logs have.

Every generator takes a seed, and returns a table with the columns group, time and item.
"""

import numpy as np
import pandas as pd

START = pd.Timestamp("2023-01-02")
N_DAYS = 360
_N_ITEMS = 120
_FAMILY_SIZE = 4
_N_FAMILIES = 10


def build_table(groups, days, items):
    times = START + pd.to_timedelta(np.round(np.asarray(days) * 86_400_000).astype(np.int64), unit="ms")
    return pd.DataFrame({"group": groups, "time": times, "item": pd.Series(items).astype(str)})


def draw_events(rng, n_groups, mean_length):
    """Return the group and the day of each event, at uniform random times."""
    groups = np.repeat(np.arange(n_groups), 2 + rng.poisson(mean_length - 2, n_groups))
    return groups, rng.uniform(0, N_DAYS, len(groups))


def draw_items(rng, weights):
    """Return one item for each row of `weights`, with probabilities in proportion to that row."""
    cumulative = weights.cumsum(axis=1)
    return (cumulative < rng.random((len(weights), 1)) * cumulative[:, -1:]).sum(axis=1)


def draw_preferences(rng, groups):
    """Return item weights for each entry of `groups`. Each group favours one family of items."""
    families = rng.integers(_N_FAMILIES, size=groups.max() + 1)[groups]
    item_families = (np.arange(_N_ITEMS) - 20) // _FAMILY_SIZE
    return np.where(item_families == families[:, None], 25, 1) / (10 + np.arange(_N_ITEMS))


def generate_preferences(seed, n_groups=2000, mean_length=10):
    rng = np.random.default_rng(seed)
    groups, days = draw_events(rng, n_groups, mean_length)
    return build_table(groups, days, draw_items(rng, draw_preferences(rng, groups)))


def generate_launches(seed, n_groups=2000, mean_length=10):
    """Preferences, where a third of the items are launched in mid-year and a third are discontinued."""
    rng = np.random.default_rng(seed)
    groups, days = draw_events(rng, n_groups, mean_length)
    is_before = days[:, None] < rng.uniform(0.25, 0.75, _N_ITEMS) * N_DAYS
    is_available = np.choose(np.arange(_N_ITEMS) % 3, [True, is_before, ~is_before])
    return build_table(groups, days, draw_items(rng, draw_preferences(rng, groups) * is_available))


def generate_cycles(seed, cycle_days=1, n_groups=600):
    """Items that each peak at one phase of a cycle, in groups that are active for a few whole cycles."""
    rng = np.random.default_rng(seed)
    groups, _ = draw_events(rng, n_groups, 24)
    active_cycles = rng.integers(N_DAYS // cycle_days, size=(n_groups, 4))
    phases = rng.random(len(groups))
    days = (active_cycles[groups, rng.integers(4, size=len(groups))] + phases) * cycle_days
    weights = np.exp(6 * np.cos(2 * np.pi * (phases[:, None] - np.arange(16) / 16)))
    return build_table(groups, days, draw_items(rng, weights))


def generate_copies(seed, n_groups=300, n_copies=12):
    """Random groups, of which a tenth were each imported `n_copies` times under new ids."""
    rng = np.random.default_rng(seed)
    groups, days = draw_events(rng, n_groups, 8)
    table = build_table(groups, days, rng.integers(_N_ITEMS, size=len(groups)))
    copied = table[table["group"] < n_groups // 10]
    copies = (copied.assign(group=copied["group"] + n_groups * copy) for copy in range(1, n_copies))
    return pd.concat([table, *copies], ignore_index=True)


def generate_habits(seed, n_users=80):
    """Visits of a few minutes. Each user repeats a random route of three items in half of the visits."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(n_users), 2 + rng.lognormal(2.5, 1, n_users).astype(int))
    items = rng.integers(_N_ITEMS, size=(len(users), 5))
    is_habit = rng.random(len(users)) < 0.5
    items[is_habit, 1:4] = rng.integers(_N_ITEMS, size=(n_users, 3))[users[is_habit]]
    days = rng.uniform(0, N_DAYS, (len(users), 1)) + np.arange(5) / 1440
    return build_table(users.repeat(5), days.ravel(), items.ravel())


def generate_bursts(seed, n_groups=800):
    """Visits that each browse one family of items in random order, as a shopper compares products."""
    rng = np.random.default_rng(seed)
    groups, days = draw_events(rng, n_groups, 4)
    visits = np.repeat(np.arange(len(groups)), 1 + rng.poisson(3, len(groups)))
    items = draw_items(rng, draw_preferences(rng, visits))
    return build_table(groups[visits], days[visits] + rng.uniform(0, 0.01, len(visits)), items)


def generate_accessories(seed, n_groups=1500):
    """Noise in which "ink" soon follows "printer". Their buyers also buy "paper", at any time."""
    rng = np.random.default_rng(seed)
    groups, days = draw_events(rng, n_groups, 6)
    owners = np.flatnonzero(rng.random(n_groups) < 0.2)
    purchases = rng.uniform(0, N_DAYS, len(owners))
    return pd.concat(
        [
            build_table(groups, days, rng.integers(_N_ITEMS, size=len(groups))),
            build_table(owners, purchases, ["printer"] * len(owners)),
            build_table(owners, purchases + rng.uniform(0, 5, len(owners)), ["ink"] * len(owners)),
            build_table(owners, rng.uniform(0, N_DAYS, len(owners)), ["paper"] * len(owners)),
        ],
        ignore_index=True,
    )


def shuffle_events(table, seed):
    """Return `table` with the events of each group permuted among that group's times."""
    events = table[["group", "time"]].drop_duplicates().dropna().sort_values(["group", "time"])
    order = np.lexsort((np.random.default_rng(seed).random(len(events)), pd.factorize(events["group"])[0]))
    shuffled = table.merge(events.assign(new_time=events["time"].array.take(order)))
    return shuffled.drop(columns="time").rename(columns={"new_time": "time"})


def plant_pairs(table, seed, n_pairs=6, share=0.04, max_days=15):
    """Return `table` with ordered pairs of new items, each in `share` of the groups, and their texts.

    Each new item also occurs as often by itself.
    """
    rng = np.random.default_rng([seed, 1])
    all_groups = table["group"].unique()
    size = int(share * len(all_groups))
    parts = [table]
    for pair in range(n_pairs):
        groups = rng.choice(all_groups, size, replace=False)
        days = rng.uniform(0, N_DAYS - max_days, size)
        for item, delay in (f"a{pair}", 0), (f"b{pair}", rng.uniform(0, max_days, size)):
            parts.append(build_table(groups, days + delay, [item] * size))
            parts.append(
                build_table(rng.choice(all_groups, size), rng.uniform(0, N_DAYS, size), [item] * size)
            )
    return pd.concat(parts, ignore_index=True), [f"{{a{pair}}} -> {{b{pair}}}" for pair in range(n_pairs)]
