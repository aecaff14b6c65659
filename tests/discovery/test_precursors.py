"""`discover(per="event")`: the precursors of incidents in a stream."""

import pickle

import numpy as np
import pandas as pd
import pytest

import seqframe
from benchmarks.alarm_logs import FAILURE, PLACEBOS, generate_alarm_log
from benchmarks.placebo_tables import COLUMNS, OUTCOME, generate_cases, insert_random_outcome
from seqframe.cli import main
from seqframe.errors import UnsupportedArgumentError

ARGUMENTS = {"order": "time", "item": "alarm", "per": "event", "outcome": FAILURE, "window": "10min"}


def list_precursors(log, **arguments):
    return log.seq.discover("machine", **ARGUMENTS | arguments).sequences["sequence"].tolist()


@pytest.fixture(scope="module")
def log():
    return generate_alarm_log("per_time", 0, ("alarm 7",))


@pytest.fixture(scope="module")
def model(log):
    return log.seq.discover(**ARGUMENTS)


@pytest.mark.parametrize("placebo", PLACEBOS)
def test_failures_without_a_precursor_give_no_finding(placebo):
    assert not any(list_precursors(generate_alarm_log(placebo, seed)) for seed in range(5))


@pytest.mark.parametrize("placebo", ["per_time", "per_event", "machines", "flapping", "nightly_job"])
@pytest.mark.parametrize("precursor", [("alarm 7",), ("alarm 7", "alarm 3")])
def test_planted_precursor_is_the_only_finding(placebo, precursor):
    expected = " -> ".join(f"{{{alarm}}}" for alarm in precursor)
    assert list_precursors(generate_alarm_log(placebo, 1, precursor)) == [expected]


@pytest.mark.parametrize("failure_rate", [0.5, 0.8, 1])
def test_job_at_the_time_of_nightly_failures_is_no_precursor(failure_rate):
    rng = np.random.default_rng(0)
    nights = pd.date_range("2024-01-01 02:00", periods=84)
    log = generate_alarm_log("per_time", 0, n_failures=0)
    jobs = pd.DataFrame({"time": nights[rng.random(84) < 0.5], "alarm": "backup"})
    failure_times = nights[rng.random(84) < failure_rate] + pd.Timedelta("5min")
    failures = pd.DataFrame({"time": failure_times, "alarm": FAILURE})
    assert not list_precursors(pd.concat([log, jobs, failures]).assign(machine=0))


@pytest.mark.parametrize("mechanism", ["per_group", "per_event"])
def test_random_outcome_in_many_short_groups_gives_no_finding(mechanism):
    table = insert_random_outcome(generate_cases(0, 2_000), mechanism, 0)
    assert table.seq.discover(**COLUMNS, per="event", outcome=OUTCOME, window="2h").sequences.empty


def find_earliest_end(events, items, start, window):
    """Return the time at which the earliest occurrence of `items` from the time `start` ends, or None."""
    time = start
    for item in items[1:]:
        time = min((t for t, other in events if other == item and time < t <= start + window), default=None)
        if time is None:
            return None
    return time


@pytest.mark.parametrize("seed", range(4))
def test_columns_equal_a_brute_force_count(seed):
    rng = np.random.default_rng(seed)
    window = 6
    onsets = rng.integers(10, 3_000, 80)
    rows = [(time, rng.choice(list("abcdef"))) for time in rng.integers(0, 3_000, 900)]
    rows += [(time + delay, FAILURE) for time in onsets for delay in (0, rng.integers(0, 9))]
    rows += [
        (time - rng.integers(*leads), item)
        for time in onsets
        for item, leads in (("a", (4, 8)), ("b", (0, 4)))
    ]
    table = pd.DataFrame(rows, columns=["time", "alarm"]).assign(machine=lambda rows: rows["time"] // 1_000)
    table["time"] %= 1_000
    found = table.seq.discover("machine", **ARGUMENTS | {"window": window}, max_width=1)
    assert found.sequences["length"].max() > 1
    for row in found.sequences.itertuples():
        items = row.sequence[1:-1].split("} -> {")
        leads, is_followed, n_incidents = [], [], 0
        for _, machine in table.groupby("machine"):
            events = set(zip(machine["time"], machine["alarm"], strict=True))
            outcomes = {time for time, item in events if item == FAILURE}
            incidents = [t for t in outcomes if not any(t - window <= other < t for other in outcomes)]
            ends = {t: find_earliest_end(events, items, t, window) for t, item in events if item == items[0]}
            spans = [(start, end) for start, end in ends.items() if end is not None]
            is_followed += [any(end < t <= start + window for t in incidents) for start, end in spans]
            by_incident = [[t - end for start, end in spans if end < t <= start + window] for t in incidents]
            leads += [max(incident_leads) for incident_leads in by_incident if incident_leads]
            n_incidents += len(incidents)
        assert (row.count, row.incident_count) == (len(is_followed), len(leads))
        assert (row.precision, row.median_lead) == pytest.approx((np.mean(is_followed), np.median(leads)))
        assert row.lift == pytest.approx(row.incident_count / row.expected)
        assert f"Incidents:   {n_incidents} of failure" in found.summary()


def test_expected_is_near_the_share_of_windows_that_contain_an_independent_alarm():
    rng = np.random.default_rng(0)
    onsets = 5_000 * np.arange(1, 200) + rng.uniform(0, 4_000, 199)
    parts = {
        FAILURE: onsets,
        "a": np.append(onsets - 1, rng.uniform(0, 1e6, 2_000)),
        "b": rng.uniform(0, 1e6, 90_000),
    }
    table = pd.concat(pd.DataFrame({"time": times, "alarm": alarm}) for alarm, times in parts.items())
    (expected,) = table.seq.discover(**ARGUMENTS | {"window": 100}).sequences["expected"]
    assert expected == pytest.approx(199 * (1 - np.exp(-0.2)), rel=0.2)  # the highest of several estimates


def test_stored_model_keeps_its_rows_and_wording(log, model):
    for stored in seqframe.read_pmml(model.to_pmml()), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(stored.sequences, model.sequences)
        assert "60 of failure, each with none in the 10 minutes before it" in stored.summary()
        assert "Precursors of failure" in stored._repr_html_()
        assert len(stored.match(log)) == model.sequences["count"].sum()  # also after the first failure


def test_plot_and_command_count_incidents(log, model, tmp_path, capsys):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = model.plot(ax=figure.add_subplot())
    assert ax.patches[0].get_width() == model.sequences["incident_count"].iloc[0]
    assert ax.get_xlabel() == "incidents with it in the 10 minutes before, of 60"
    log.to_parquet(path := tmp_path / "log.parquet")
    assert main(["discover", str(path), *(f"--{name}={value}" for name, value in ARGUMENTS.items())]) == 0
    assert "how often a warning would be right" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("alarms", [[FAILURE], [FAILURE, "a"], ["a", FAILURE], ["a", FAILURE] * 3])
@pytest.mark.parametrize("window", [1, np.inf])
def test_summary_says_that_incidents_are_too_few(alarms, window):
    model = pd.DataFrame({"alarm": alarms}).seq.discover(**ARGUMENTS | {"order": None, "window": window})
    assert model.sequences.empty
    assert "too few to tell" in model.summary()


def test_constraints_on_items_and_size_apply(log):
    assert not list_precursors(log, exclude="alarm 7")
    pair_log = generate_alarm_log("per_time", 1, ("alarm 7", "alarm 3"))
    assert sorted(list_precursors(pair_log, max_items=1)) == ["{alarm 3}", "{alarm 7}"]
    assert list_precursors(pair_log, ends_with="alarm 7") == ["{alarm 7}"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"outcome": None}, UnsupportedArgumentError, "without outcome"),
        ({"outcome": "falure"}, ValueError, "falure"),
        ({"window": None, "max_gap": "1min"}, ValueError, "needs window"),
        ({"window": "0s"}, ValueError, "leaves no time"),
        ({"session": "1h"}, UnsupportedArgumentError, "takes no session"),
        ({"collapse": True}, UnsupportedArgumentError, "takes no collapse"),
    ],
)
def test_invalid_arguments_are_rejected(log, arguments, error, message):
    with pytest.raises(error, match=message):
        log.seq.discover(**ARGUMENTS | arguments)


def test_dask_frame_is_rejected(log):
    with pytest.raises(TypeError, match="no Dask DataFrame"):
        seqframe.discover(pytest.importorskip("dask.dataframe").from_pandas(log), **ARGUMENTS)
