"""Alarm logs whose failures have no precursor, each with another confounder, and planted precursors.

A log has the columns `machine`, `time` and `alarm`. Times are generated in seconds.
"""

import numpy as np
import pandas as pd

FAILURE = "failure"
PLACEBOS = (
    "per_time",
    "per_event",
    "shifts",
    "nightly_job",
    "weekly_job",
    "machines",
    "maintenance",
    "flapping",
)
_HOUR = 3_600
_DAY = 24 * _HOUR
_ALARMS = np.array([f"alarm {number}" for number in range(30)])


def generate_alarm_log(
    placebo: str,
    seed: int,
    precursor: tuple[str, ...] = (),
    n_failures: int = 60,
    n_bursts: int = 1_500,
    n_days: int = 84,
) -> pd.DataFrame:
    """Return bursts of alarms, and failures that arise as `placebo` says and are each logged several times.

    The alarms in `precursor` are inserted, in that order, 1 to 8 minutes before every second failure.
    """
    rng = np.random.default_rng(seed)
    duration = n_days * _DAY
    bursts = np.repeat(np.arange(n_bursts), rng.lognormal(1.3, 1.1, n_bursts).astype(int) + 1)
    times = rng.uniform(0, duration, n_bursts)[bursts] + rng.exponential(100, len(bursts))
    alarms = rng.choice(_ALARMS, (n_bursts, 2))[bursts, rng.integers(0, 2, len(bursts))]
    machines = np.zeros(len(times), int)
    onsets = rng.uniform(0, duration, n_failures)
    onset_machines = np.zeros(n_failures, int)
    parts = []

    def add_rows(row_times: np.ndarray, alarm: str | np.ndarray, machine: int | np.ndarray = 0) -> None:
        parts.append(pd.DataFrame({"machine": machine, "time": row_times.ravel(), "alarm": alarm}))

    match placebo:
        case "per_event":  # failures follow random alarms
            onsets = rng.choice(times, n_failures) + 0.01
        case "shifts":  # failures and door alarms occur only from 9:00 to 15:00
            onsets, doors = (
                rng.integers(0, n_days, size) * _DAY + rng.uniform(9, 15, size) * _HOUR
                for size in (n_failures, 15 * n_days)
            )
            add_rows(doors, "door")
        case "nightly_job" | "weekly_job":  # two unrelated jobs: one starts at 2:00, and one may fail at 2:05
            starts = np.arange(2 * _HOUR, duration, _DAY if placebo == "nightly_job" else 7 * _DAY)
            add_rows(starts, "backup")
            onsets[: len(starts) // 2] = rng.permutation(starts)[: len(starts) // 2][:n_failures] + 300
        case "machines":  # one machine in ten has most of the failures, and the only fan
            machines = rng.integers(0, 10, n_bursts)[bursts]
            onset_machines = rng.integers(0, 10, n_failures) * (rng.random(n_failures) < 0.3)
            add_rows(rng.uniform(0, duration, 50 * n_days), "fan")
        case (
            "maintenance"
        ):  # most failures are in unscheduled 2-hour periods, which have an alarm of their own
            starts = rng.uniform(0, duration, n_failures // 3)
            add_rows(starts[:, None] + rng.uniform(0, 2 * _HOUR, (len(starts), 25)), "panel open")
            inside = rng.choice(starts, n_failures) + rng.uniform(0, 2 * _HOUR, n_failures)
            onsets = np.where(rng.random(n_failures) < 0.7, inside, onsets)
        case "flapping":  # failures recur within the hour, and a restart follows each
            runs = onsets[: n_failures // 3, None] + rng.uniform(0, _HOUR, (n_failures // 3, 4))
            onsets = runs.ravel()[:n_failures]
            add_rows(onsets + rng.uniform(240, 720, n_failures), "restart")
    add_rows(times, alarms, machines)
    copies = np.repeat(np.arange(n_failures), 1 + rng.poisson(3, n_failures))
    delays = rng.exponential(30, len(copies)) * (np.diff(copies, prepend=-1) == 0)
    add_rows(onsets[copies] + delays, FAILURE, onset_machines[copies])
    leads = np.sort(rng.uniform(60, 480, (len(precursor), len(onsets[::2]))), axis=0)[::-1]
    for alarm, alarm_leads in zip(precursor, leads, strict=True):
        add_rows(onsets[::2] - alarm_leads, alarm, onset_machines[::2])
    log = pd.concat(parts, ignore_index=True)
    return log.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta((log["time"] * 1000).round(), "ms"))
