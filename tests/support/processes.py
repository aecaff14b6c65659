"""Running Python code in a subprocess."""

import os
import subprocess
import sys


def start_python(code, cwd=None, **environment):
    """Start `python -c code` in `cwd` with extra `environment` variables, and return the process."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | environment, cwd=cwd, **pipes)


def wait_for_output(process):
    """Assert that `process` exits successfully, and return its stripped stdout and its stderr."""
    stdout, stderr = process.communicate(timeout=300)
    assert process.returncode == 0, stderr
    return stdout.strip(), stderr
