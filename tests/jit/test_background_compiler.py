"""The child process that compiles other kernels while the first `mine` compiles the search."""

import os
import sys
import time
from contextlib import suppress
from threading import Lock

import pytest

from seqframe._jit import background_compiler
from seqframe._jit.background_compiler import compile_in_background
from seqframe._jit.kernel_cache import cache_miss_hook
from seqframe._jit.parallel import limit_threads
from tests.support.processes import start_python, wait_for_output

CHILD_MODULE = """
import pathlib, sys, time

def report_and_sleep():
    print("to stdout", flush=True)
    print("to stderr", file=sys.stderr, flush=True)
    pathlib.Path(__file__).with_name("started").touch()
    time.sleep(300)

def fail():
    raise RuntimeError
"""


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def simulate_cache_miss():
    if hook := cache_miss_hook.get():
        hook()


@pytest.fixture
def children(tmp_path, monkeypatch):
    """The list of started children, which can import `sample_warmups` only through the parent's sys.path."""
    (tmp_path / "sample_warmups.py").write_text(CHILD_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(background_compiler, "_start_once", Lock())
    start = background_compiler._start_python
    started = []

    def start_and_record(function_name):
        started.append(start(function_name))
        return started[-1]

    monkeypatch.setattr(background_compiler, "_start_python", start_and_record)
    with limit_threads(2):
        yield started


def test_one_silent_child_starts_at_the_first_cache_miss_and_ends_with_the_block(children, tmp_path, capfd):
    with suppress(KeyboardInterrupt), compile_in_background("sample_warmups:report_and_sleep"):
        assert not children
        simulate_cache_miss()
        simulate_cache_miss()
        wait_until((tmp_path / "started").exists)
        raise KeyboardInterrupt
    assert [child.returncode is not None for child in children] == [True]
    assert capfd.readouterr() == ("", "")


def test_the_child_exits_when_its_pipe_closes_as_on_the_death_of_its_parent(children, tmp_path):
    with compile_in_background("sample_warmups:report_and_sleep"):
        simulate_cache_miss()
        wait_until((tmp_path / "started").exists)
        children[0].stdin.close()
        assert children[0].wait(60) == 1


def test_the_child_imports_nothing_from_the_working_directory(children, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/pkgutil.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path / "project")
    with compile_in_background("sample_warmups:report_and_sleep"):
        simulate_cache_miss()
        wait_until((tmp_path / "started").exists)


def test_a_failed_child_is_not_an_error(children, capfd):
    with compile_in_background("sample_warmups:fail"):
        simulate_cache_miss()
        assert children[0].wait(60) != 0
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("target", "value"),
    [
        ("seqframe._jit.background_compiler.get_thread_count", lambda: 1),
        ("seqframe._jit.background_compiler.get_writable_cache_directory", lambda: None),
        ("multiprocessing.parent_process", object),
        ("sys.frozen", True),
        ("sys.executable", os.path.join(os.path.dirname(sys.executable), "application")),
        ("sys.executable", os.path.join(os.path.dirname(sys.executable), "python-missing")),
        ("sys.executable", None),
    ],
)
def test_no_child_starts_where_it_cannot_help(children, monkeypatch, target, value):
    monkeypatch.setattr(target, value, raising=False)
    with compile_in_background("sample_warmups:fail"):
        simulate_cache_miss()
    assert not children


LIST_SEARCH_VARIANTS = """
import seqframe
from seqframe._mining.scheduling.depth_first import search_depth_first
from seqframe._precompile import _COLUMNS, _generate_log, warm_up_around_search

warm_up_around_search()
print(len(search_depth_first.signatures))
try:
    seqframe.mine(_generate_log(30), "group", "time", "misspelled")
except KeyError:
    print(len(search_depth_first.signatures))
seqframe.mine(_generate_log({}).assign(price=1.5), *_COLUMNS, top=5, {})
print(len(search_depth_first.signatures))
"""


@pytest.mark.parametrize(
    ("n_groups", "arguments"),
    [(30, ""), (4_000, ""), (4_000, "per='event', window=3"), (4_000, "weight='price'")],
)
def test_only_the_search_variant_that_the_table_needs_is_compiled(n_groups, arguments):
    process = start_python(LIST_SEARCH_VARIANTS.format(n_groups, arguments))
    assert wait_for_output(process)[0].split() == ["0", "0", "1"]
