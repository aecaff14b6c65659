"""Fixtures for all tests."""

import signal
from pathlib import Path

import pytest

# A background process inherits an ignored SIGINT, with which the Ctrl-C tests would never finish.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The directory of public data sets and schemas next to the checkout. Skips the test if it is absent."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("there is no directory of reference data next to the checkout")
    return directory


STRATEGIES = {"scan": (0, 0), "cost_model": (1, 1), "bitmap": (1e9, 0), "packed_bitmap": (1e9, 1e9)}


@pytest.fixture(params=STRATEGIES)
def strategy(request, monkeypatch):
    """Run the test with each join strategy forced wherever it applies, and with the cost model's choice."""
    for name, bias in zip(("BITMAP_BIAS", "PACKED_BIAS"), STRATEGIES[request.param], strict=True):
        monkeypatch.setattr(f"seqframe._mining.joins.cost_model.{name}", bias)


@pytest.fixture
def interrupted(monkeypatch):
    """Arguments for a search on three threads whose kernel returns after every task."""
    monkeypatch.setattr("seqframe._mining.scheduling.scheduler.SLICE_WORK", 1)
    return {"threads": 3}
