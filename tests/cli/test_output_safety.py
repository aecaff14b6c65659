"""What the command prints and leaves on disk for unusual items, signals and failed writes."""

import errno
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

from seqframe._io.atomic_write import open_atomic
from seqframe.cli import main
from tests.support.processes import start_python

FLAGS = ["--group", "g", "--order", "t", "--item", "i"]
requires_posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")


def test_printed_values_are_escaped_and_shortened(tmp_path, capsys):
    items = ["\x1b]0;title\x07", "\x9b2J\u202e", "x" * 5_000]
    frame = pd.DataFrame({"g": pd.Categorical(["\x1b[2J"] * 3), "t": [1, 2, 3], "i": items})
    frame.to_parquet(path := str(tmp_path / "a.parquet"))
    assert main(["mine", path, *FLAGS, "--min-count", "1", "--exclude", "\x07"]) == 0
    assert main(["recommend", path, *FLAGS]) == 0
    out, err = capsys.readouterr()
    assert (out + err).replace("\n", "").isprintable()
    assert r"]0;title\x07" in out
    assert max(map(len, out.splitlines())) < 500


def test_changed_csv_cells_are_reported(tmp_path, capsys):
    pd.DataFrame({"g": ["@ann", "+49 170"], "t": 1, "i": "a"}).to_parquet(tmp_path / "a.parquet")
    assert main(["find", str(tmp_path / "a.parquet"), "{a}", *FLAGS, "-o", str(tmp_path / "b.csv")]) == 0
    assert "warning: 2 cell(s), such as '+49 170', got a leading quote" in capsys.readouterr().err


def test_a_failed_write_names_the_path(tmp_path):
    with pytest.raises(OSError, match=r"out\.csv: No space") as error, open_atomic(tmp_path / "out.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert error.value.errno == errno.ENOSPC
    assert not [*tmp_path.iterdir()]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@requires_posix
def test_sigterm_during_a_write_leaves_no_temporary_directory(tmp_path):
    code = (
        "import signal; from seqframe._io import open_atomic\n"
        "with open_atomic('out.csv'): signal.raise_signal(signal.SIGTERM)"
    )
    process = start_python(code, tmp_path)
    process.communicate(timeout=300)
    assert process.returncode == -signal.SIGTERM
    assert not [*tmp_path.iterdir()]


@requires_posix
def test_ctrl_c_during_the_imports_prints_one_line(tmp_path):
    # `python -m` imports from the working directory first.
    (tmp_path / "pandas.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    command = [sys.executable, "-m", "seqframe", "--help"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (130, "error: Interrupted.\n")
