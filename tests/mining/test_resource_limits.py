"""Jobs that are too large raise a clear error, and Ctrl-C leaves the library usable."""

import _thread
import threading

import numpy as np
import pytest

from seqframe import LimitError, TooManySequencesError, limits
from seqframe._mining.scheduling.search_monitor import SearchMonitor
from tests.support import tables
from tests.support.tables import repeat_group

PAPER = tables.parse_table(tables.PAPER)


def mine_quietly(frame, **arguments):
    return tables.mine_table(frame, **{"progress": False} | arguments)


def test_a_large_basket_exceeds_max_sequences_unless_only_or_top_is_set():
    basket = repeat_group(1, np.arange(60), time=0)
    with pytest.raises(TooManySequencesError, match=r"max_width.*only='closed'"):
        mine_quietly(basket, min_count=1)
    assert mine_quietly(basket, min_count=1, only="closed").sequences["n_items"].tolist() == [60]
    assert mine_quietly(basket, top=70).sequences["n_items"].tolist() == [1] * 60 + [2] * 10


@pytest.mark.parametrize("n_items", [1, 5, 1000, 10**5])
def test_a_very_long_group_raises_a_limit_error(n_items, monkeypatch):
    monkeypatch.setattr(limits, "IDLIST_BYTES", 2**26)
    with pytest.raises(LimitError, match="max_items"):
        mine_quietly(
            repeat_group(1, np.random.default_rng(0).integers(0, n_items, 10**5)),
            min_count=1,
            max_sequences=10**6,
        )


def test_a_result_of_exactly_max_sequences_is_allowed():
    frame = repeat_group(1, np.arange(12))
    assert len(mine_quietly(frame, min_count=1, max_sequences=4095).sequences) == 4095
    with pytest.raises(TooManySequencesError, match="4,094"):
        mine_quietly(frame, min_count=1, max_sequences=4094)


@pytest.mark.parametrize(
    ("limit", "attribute"), [("TEXT_BYTES", "sequences"), ("FRAME_ROWS", "rules"), ("FRAME_ROWS", "elements")]
)
def test_each_frame_has_a_limit_with_advice(limit, attribute, monkeypatch):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(LimitError, match=rf"{limit}.*Increase min_count"):
        getattr(mine_quietly(PAPER, min_count=1), attribute)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_the_search_and_its_threads(threads, monkeypatch):
    record_batch = SearchMonitor.record_batch
    call_numbers = iter(range(10**9))
    initial_thread_count = threading.active_count()

    def interrupt_at_sixth_batch(*args):
        if next(call_numbers) == 5:
            _thread.interrupt_main()
        record_batch(*args)

    monkeypatch.setattr(SearchMonitor, "record_batch", interrupt_at_sixth_batch)
    with pytest.raises(KeyboardInterrupt):
        mine_quietly(repeat_group(1, np.arange(26)), min_count=1, threads=threads, max_sequences=10**8)
    assert threading.active_count() == initial_thread_count
    assert len(mine_quietly(PAPER, min_support=0.75).sequences) == 8


@pytest.mark.parametrize("progress", [True, False])
def test_a_long_search_shows_a_progress_bar_only_if_enabled(progress, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("seqframe._jit.progress_bar.DISPLAY_DELAY_SECONDS", -1)
    mine_quietly(PAPER, min_count=1, progress=progress)
    assert ("Mining" in capsys.readouterr().err) == progress
