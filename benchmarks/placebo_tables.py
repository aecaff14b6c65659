"""Tables of groups into which no effect was put, for `by_group(outcome=)` and `compare`."""

import numpy as np
import pandas as pd

OUTCOME = "outcome"
COLUMNS = {"group": "group", "order": "time", "item": "item"}


def generate_cases(seed: int, n_groups: int = 600) -> pd.DataFrame:
    """Return cases of a process that start with "open", end with "close" and vary in length and pace."""
    rng = np.random.default_rng(seed)
    lengths = 3 + rng.geometric(0.12, n_groups)
    groups = np.repeat(np.arange(n_groups), lengths)
    items = rng.choice(list("abcdefgh"), len(groups)).astype(object)
    items[np.cumsum(lengths) - lengths] = "open"
    items[np.cumsum(lengths) - 1] = "close"
    seconds = np.cumsum(1 + rng.exponential(rng.lognormal(7, 1, n_groups)[groups]).round())
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"group": groups, "time": times, "item": items})


def insert_random_outcome(table: pd.DataFrame, mechanism: str, seed: int) -> pd.DataFrame:
    """Return `table` with OUTCOME after a random event of about a third of the groups.

    Under "per_group" every group is equally likely to get it, and under "per_event" every event is.
    """
    events = table[["group", "time"]].drop_duplicates().sample(frac=1, random_state=seed)
    n_outcomes = events["group"].nunique() // 3
    if mechanism == "per_group":
        events = events.drop_duplicates("group").sample(frac=1, random_state=seed)
    outcomes = events.head(n_outcomes).assign(
        time=lambda rows: rows["time"] + pd.Timedelta("1us"), item=OUTCOME
    )
    return pd.concat([table, outcomes], ignore_index=True)


def generate_visits(seed: int, n_users: int = 150, planted_share: float = 0) -> pd.DataFrame:
    """Return one visit a day by users who differ in their number of visits and in their favourite pages.

    `planted_share` of the visits start with the page "p0", whatever their user.
    """
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(n_users), 1 + rng.lognormal(2, 1, n_users).astype(int))
    pages = rng.integers(0, 25, (len(users), 4))
    favourites = rng.integers(0, 25, (n_users, 4))[users]
    pages = np.where(rng.random(pages.shape) < 0.7, favourites, pages)
    pages[rng.random(len(users)) < planted_share, 0] = 0
    minutes = 1_440 * np.arange(len(users))[:, None] + np.arange(4)
    return pd.DataFrame(
        {
            "group": users.repeat(4),
            "time": minutes.ravel(),
            "item": np.char.add("p", pages.ravel().astype(str)),
        }
    )
