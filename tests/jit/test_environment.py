"""The runtime under Ctrl-C, a redirected standard error and an unwritable cache directory."""

import io
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import seqframe
from seqframe._jit import kernel_cache
from seqframe._jit.parallel import limit_threads, parallel_map


def test_ctrl_c_while_threads_start_raises_keyboard_interrupt(monkeypatch):
    submit = ThreadPoolExecutor.submit

    def interrupt_and_submit(*args):
        signal.raise_signal(signal.SIGINT)
        return submit(*args)

    monkeypatch.setattr(ThreadPoolExecutor, "submit", interrupt_and_submit)
    with pytest.raises(KeyboardInterrupt), limit_threads(3):
        parallel_map(abs, range(10))


def test_the_progress_bar_appears_in_a_notebook_but_not_in_a_log(tmp_path, monkeypatch):
    monkeypatch.setattr("seqframe._jit.progress_bar.DISPLAY_DELAY_SECONDS", -1)
    with (tmp_path / "log").open("w+") as log:
        for stream, has_bar in (log, False), (io.StringIO(), True):
            monkeypatch.setattr("sys.stderr", stream)
            seqframe.examples.paper().seq.mine("group", "time", "item", min_count=1)
            stream.seek(0)
            assert ("Mining" in stream.read()) == has_bar


def test_a_directory_that_only_appears_writable_is_not_the_cache(tmp_path, monkeypatch):
    touch = Path.touch

    def touch_unless_in_package(path):
        if not path.is_relative_to(tmp_path):
            raise PermissionError
        touch(path)

    monkeypatch.setattr(Path, "touch", touch_unless_in_package)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr(kernel_cache, "user_cache_dir", lambda *_: tmp_path)
    assert kernel_cache.get_cache_directories.__wrapped__()[-1] == tmp_path
