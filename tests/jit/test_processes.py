"""Threads, forks, new processes and the kernel cache."""

import compileall
import multiprocessing
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import seqframe
from tests.support.processes import start_python, wait_for_output


def mine_shop_sequences(min_count=3):
    frame = seqframe.examples.shop()
    return frame.seq.mine("CUSTOMER_ID", "TRANSDATE", "ITEMID", min_count=min_count, threads=2).sequences


def test_concurrent_calls_from_several_threads_give_the_serial_results():
    with ThreadPoolExecutor(4) as pool:
        for k, actual in enumerate(pool.map(mine_shop_sequences, [2, 3] * 4)):
            pd.testing.assert_frame_equal(actual, mine_shop_sequences(2 + k % 2))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_a_child_process_can_mine_after_its_parent_has(method):
    expected = mine_shop_sequences(2)
    with multiprocessing.get_context(method).Pool(1) as pool:
        pd.testing.assert_frame_equal(pool.apply_async(mine_shop_sequences, (2,)).get(300), expected)


def test_importing_seqframe_does_not_import_slow_dependencies():
    code = (
        "import sys, seqframe; print(*{'numba', 'lxml', 'duckdb', 'dask', 'matplotlib'} & set(sys.modules))"
    )
    assert wait_for_output(start_python(code))[0] == ""


def test_a_new_process_compiles_nothing_and_gives_the_same_result_with_another_hash_seed():
    expected = str(pd.util.hash_pandas_object(mine_shop_sequences()).sum())
    code = (
        f"import pandas; from {__name__} import mine_shop_sequences\n"
        "print(pandas.util.hash_pandas_object(mine_shop_sequences()).sum())"
    )
    assert wait_for_output(start_python(code, Path(__file__).parents[2], PYTHONHASHSEED="7")) == (
        expected,
        "",
    )


CALLER_MODULE = """
from seqframe._jit.decorators import jit_kernel
from seqframe._jit.intrinsics import *
from seqframe.sample_kernels.callee import PAIR, add_increment

@jit_kernel
def add_twice(x):
    return add_increment(add_increment(x))

@jit_kernel
def access_element(array, operation, k):
    words = as_pointer(array)
    if operation == 0:
        words[k] = offset_pointer(words, 1)[k - 1] + 1
    elif operation == 1:
        as_int32_pointer(words)[2 * k + 1] = 0
    elif operation == 2:
        as_records(words, PAIR)[k].high = 0
    elif operation == 3:
        fill_zeros(offset_pointer(words, k), 1)
    elif operation == 4:
        copy_elements(words, offset_pointer(words, k), 1)
    else:
        array[k if k >= 0 else k - len(array)] = 0
"""
CALLEE_MODULE = """
import numpy as np
from seqframe._jit.decorators import jit_internal

PAIR = np.dtype([("low", np.int32), ("high", np.int32)])
INCREMENT = {}

@jit_internal
def add_increment(x):
    return max(x, 0) + INCREMENT
"""
CALL_SCRIPT = """
import seqframe
seqframe.__path__.append(".")
from seqframe.sample_kernels.caller import add_twice
print(*map(add_twice, {}))
"""


@pytest.fixture
def package_directory(tmp_path, monkeypatch):
    """A directory with a subpackage of small kernels, and an empty kernel cache."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "sample_kernels").mkdir()
    (tmp_path / "sample_kernels/caller.py").write_text(CALLER_MODULE)
    (tmp_path / "sample_kernels/callee.py").write_text(CALLEE_MODULE.format(1))
    return tmp_path


def test_the_cache_allows_concurrent_writers_and_is_invalidated_by_code_or_corruption_but_not_comments(
    package_directory,
):
    def start_call(*values):
        return start_python(CALL_SCRIPT.format(values), package_directory)

    callee_path = package_directory / "sample_kernels/callee.py"
    for process in [start_call(1), start_call(0.5)]:
        assert "compiling" in wait_for_output(process)[1]
    callee_path.write_text("# A new first line.\n" + CALLEE_MODULE.format(1))
    assert wait_for_output(start_call(1, 0.5)) == ("3 2.5", "")
    for path in (package_directory / "cache/seqframe").iterdir():
        content = path.read_bytes()
        code_offset = content.index(b"\x7fELF") + 64 if b"\x7fELF" in content else 512
        path.write_bytes(content[:code_offset] + bytes(512) + content[code_offset + 512 :])
    stdout, stderr = wait_for_output(start_call(1))
    assert stdout == "3"
    assert "compiling" in stderr
    callee_path.write_text(CALLEE_MODULE.format(100))
    assert wait_for_output(start_call(1))[0] == "201"


def test_zipped_bytecode_runs_without_a_writable_cache_and_with_the_jit_disabled(package_directory):
    build_directory = shutil.copytree(
        Path(seqframe.__file__).parent,
        package_directory / "build/seqframe",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    shutil.move(package_directory / "sample_kernels", build_directory)
    compileall.compile_dir(build_directory, legacy=True, quiet=1, ddir="missing")
    for source in build_directory.rglob("*.py"):
        source.unlink()
    archive = shutil.make_archive(str(package_directory / "app"), "zip", build_directory.parent)
    unwritable = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], f"{archive}/child")
    process = start_python(
        CALL_SCRIPT.format([1]), package_directory, PYTHONPATH=archive, NUMBA_DISABLE_JIT="1", **unwritable
    )
    stdout, stderr = wait_for_output(process)
    assert stdout == "3"
    assert "set NUMBA_CACHE_DIR" in stderr


ACCESS_SCRIPT = """
import numpy, seqframe
seqframe.__path__.append(".")
from seqframe.sample_kernels.caller import access_element
for operation in range({}):
    for k in (0, 2, 3, -1):
        try:
            access_element(numpy.zeros(5, numpy.int64)[1:4], operation, k)
        except IndexError as error:
            print(operation, k, error)
"""


def test_bounds_checks_cover_pointers_and_never_load_unchecked_code(package_directory):
    unchecked = start_python(ACCESS_SCRIPT.format(1), package_directory, NUMBA_BOUNDSCHECK="0")
    assert wait_for_output(unchecked)[0] == ""
    checked = start_python(ACCESS_SCRIPT.format(6), package_directory, NUMBA_BOUNDSCHECK="1")
    errors = wait_for_output(checked)[0].splitlines()
    expected = [[str(operation), k] for operation in range(6) for k in ("3", "-1")]
    assert [line.split()[:2] for line in errors] == expected
    assert errors[0].endswith("caller.py:14")


INTERRUPT_SCRIPT = """
import signal, sys, seqframe
seqframe.__path__.append(".")

class InterruptingFinder:
    "Raises SIGINT as each of these modules is imported: two by numba itself, and two by its compiler."
    modules = {"numba.core.types", "numba.core.registry", "numba.cpython.hashing", "numba.np.linalg"}
    def find_spec(self, name, *_):
        if name in self.modules:
            self.modules.remove(name)
            signal.raise_signal(signal.SIGINT)

sys.meta_path.insert(0, InterruptingFinder())
for attempt in range(3):
    try:
        from seqframe.sample_kernels.caller import add_twice
        print(add_twice(1))
    except KeyboardInterrupt:
        print("interrupted")
"""


def test_ctrl_c_during_import_or_compilation_does_not_break_the_next_call(package_directory):
    stdout, _ = wait_for_output(start_python(INTERRUPT_SCRIPT, package_directory))
    assert stdout.split() == ["interrupted", "interrupted", "3"]
