"""Small event tables for examples and experiments."""

from collections.abc import Iterator, Sequence
from random import Random

import pandas as pd

__all__ = ["paper", "shop"]

# Each planted pattern: the fraction of customers who start it, and its events as (min_days, max_days, items).
_PLANTED_PATTERNS = [
    (0.45, [(0, 0, ["bread", "milk"]), (1, 7, ["jam"])]),
    (0.30, [(0, 0, ["printer"]), (2, 10, ["paper", "ink"]), (20, 40, ["ink"])]),
    (0.25, [(0, 0, ["tent"]), (3, 14, ["sleeping bag"]), (1, 10, ["stove", "gas"])]),
    (0.20, [(0, 0, ["coffee machine", "coffee"]), (10, 25, ["coffee"]), (30, 60, ["descaler"])]),
]
_CONTINUATION_PROBABILITY = 0.8
_NOISE_ITEMS = ["apples", "bread", "butter", "buttermilk", "cheese", "coffee", "eggs", "milk", "soap", "tea"]
_STORES = ["harbour", "market square", "station"]


def shop() -> pd.DataFrame:
    """Generate the purchases of 200 synthetic customers. Every call returns the same table.

    Besides random purchases, some customers follow a planted pattern, such as a printer, then paper and ink.

    Returns
    -------
    DataFrame
        One row per item bought, with the columns of the PMML specification's example.

    Examples
    --------
    >>> import seqframe
    >>> seqframe.examples.shop().columns.tolist()
    ['CUSTOMER_ID', 'TRANSDATE', 'ITEMID', 'STOREID', 'TRANSID']
    """
    random = Random(1)
    rows = []
    for customer in range(1001, 1201):
        store = _choose_randomly(random, _STORES)
        for day, item in sorted(set(_generate_purchases(random))):
            rows.append((customer, pd.Timestamp("2024-01-01") + pd.Timedelta(days=day), item, store))
    frame = pd.DataFrame(rows, columns=["CUSTOMER_ID", "TRANSDATE", "ITEMID", "STOREID"])
    receipt_numbers = frame.groupby(["TRANSDATE", "CUSTOMER_ID"]).ngroup() + 1
    frame["TRANSID"] = receipt_numbers.map("T{:04}".format)
    return frame.sort_values(["TRANSID", "ITEMID"], ignore_index=True)


def paper() -> pd.DataFrame:
    """Return the four groups of Figure 1 in Zaki's cSPADE paper.

    Returns
    -------
    DataFrame
        One row per item, with the columns `group`, `time` and `item`.

    Examples
    --------
    >>> import seqframe
    >>> seqframe.examples.paper().head(2).to_numpy().tolist()
    [[1, 10, 'A'], [1, 10, 'B']]
    """
    groups = {
        1: {10: "AB", 20: "B", 30: "AB"},
        2: {20: "AC", 30: "ABC", 50: "B"},
        3: {10: "A", 30: "B", 40: "A"},
        4: {30: "AB", 40: "A", 50: "B"},
    }
    rows = [
        (group, time, item)
        for group, events in groups.items()
        for time, items in events.items()
        for item in items
    ]
    return pd.DataFrame(rows, columns=["group", "time", "item"])


def _generate_purchases(random: Random) -> Iterator[tuple[int, str]]:
    """Yield one customer's (day, item) pairs: random purchases, then prefixes of the planted patterns."""
    for _ in range(_choose_randomly(random, range(1, 5))):
        day = _choose_randomly(random, range(180))
        for _ in range(_choose_randomly(random, range(1, 3))):
            yield day, _choose_randomly(random, _NOISE_ITEMS)
    for start_probability, events in _PLANTED_PATTERNS:
        day = _choose_randomly(random, range(90))
        for position, (min_days, max_days, items) in enumerate(events):
            if random.random() >= (_CONTINUATION_PROBABILITY if position else start_probability):
                break
            day += _choose_randomly(random, range(min_days, max_days + 1))
            yield from ((day, item) for item in items)


def _choose_randomly[T](random: Random, choices: Sequence[T]) -> T:
    """Return a random element of `choices`, using only `random()`, which is stable across Python versions."""
    return choices[int(random.random() * len(choices))]
