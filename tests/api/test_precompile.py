"""`seqframe compile`. CI also runs it in full, and checks that the manual then compiles nothing."""

import shutil

import pytest

from seqframe._jit.kernel_cache import supports_portable_code
from seqframe.cli import main
from tests.support.processes import start_python, wait_for_output

LIST_UNCOMPILED_KERNELS = """
import gc, importlib, pkgutil, warnings, seqframe
from seqframe._precompile import WARMUPS
from seqframe._jit.decorators import Kernel

warnings.simplefilter("ignore")
for run_warmup in WARMUPS.values():
    run_warmup()
for module in pkgutil.walk_packages(seqframe.__path__, "seqframe."):
    if "@jit_kernel" in (module.module_finder.find_spec(module.name).loader.get_source(module.name) or ""):
        importlib.import_module(module.name)
print(*(kernel.__name__ for kernel in gc.get_objects() if type(kernel) is Kernel and not kernel.signatures))
"""


def test_warmups_compile_every_kernel():
    assert wait_for_output(start_python(LIST_UNCOMPILED_KERNELS))[0] == ""


@pytest.mark.skipif(not supports_portable_code(), reason="needs an x86-64-v3 processor")
def test_portable_cache_is_relocatable_but_not_used_on_an_older_processor(tmp_path, monkeypatch):
    monkeypatch.setattr("seqframe._precompile.WARMUPS", {"encoding": None})
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "built"))
    assert main(["compile", "--portable"]) == 0
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(shutil.move(tmp_path / "built", tmp_path / "moved")))
    code = "import seqframe; print(len(seqframe.examples.paper().seq.describe('group', 'time', 'item')) > 0)"
    assert wait_for_output(start_python(code)) == ("True", "")
    assert (
        "compiling"
        in wait_for_output(start_python(code, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="+sse2"))[1]
    )


def test_unwritable_cache_directory_is_an_error(monkeypatch, capsys):
    monkeypatch.setattr("seqframe._precompile.get_writable_cache_directory", lambda: None)
    assert main(["compile"]) == 1
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
