"""A slow reference implementation of `session`, `outcome`, `first` and `collapse`, for `naive`'s tables."""

import pandas as pd


def preprocess_table(table, session=None, outcome=None, first=None, collapse=False):
    """Return the kept rows of `table` with their original index, plus the columns `session` and `outcome`."""
    outcome = set() if outcome is None else {outcome} if isinstance(outcome, str) else set(outcome)
    kept_rows = []
    for _, group_rows in table.groupby("group"):
        group_events = [
            (time, set(rows["item"].dropna()), rows.index) for time, rows in group_rows.groupby("time")
        ]
        for number, events in enumerate(_split_sessions(group_events, session)):
            outcome_times = [time for time, items, _ in events if items & outcome]
            last_time = events[-1][0] if first is None else events[0][0] + first
            if outcome_times and first is not None and outcome_times[0] <= last_time:
                continue
            events = [
                event
                for event in events
                if event[0] <= last_time and not (outcome_times and event[0] >= outcome_times[0])
            ]
            if collapse:
                events = [event for k, event in enumerate(events) if k == 0 or event[1] != events[k - 1][1]]
            if any(items for _, items, _ in events):
                kept_rows += [(row, number, bool(outcome_times)) for _, _, index in events for row in index]
    derived_columns = pd.DataFrame(kept_rows, columns=["row", "session", "outcome"]).set_index("row")
    return table.join(derived_columns, how="inner")


def _split_sessions(events, max_gap):
    """Split the `(time, ...)` tuples `events` into lists at each gap longer than `max_gap`, if given."""
    sessions = [[events[0]]]
    for event in events[1:]:
        if max_gap is not None and event[0] - sessions[-1][-1][0] > max_gap:
            sessions.append([])
        sessions[-1].append(event)
    return sessions
