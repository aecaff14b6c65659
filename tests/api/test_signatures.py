"""Each call accepts exactly the arguments of its signature, and validates them like every other call."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import seqframe
from seqframe import api
from seqframe._dispatch import dask_operations, local_operations
from seqframe._options import ARGUMENTS, Role
from seqframe.accessor import SeqAccessor

PAPER = seqframe.examples.paper()
COLUMNS = ("group", "time", "item")


def run_call(name, *columns, frame=PAPER, **arguments):
    """Run the accessor method `name`, with a query or a sequence first if it takes one."""
    leading = ["{A} -> {B}"] * (name in ("evaluate", "funnel", "find", "paths"))
    return getattr(frame.seq, name)(*leading, *(columns or COLUMNS), **arguments)


def get_parameters(function):
    return inspect.signature(function).parameters


def test_mine_declares_every_shared_argument_with_its_default():
    defaults = {name: parameter.default for name, parameter in get_parameters(seqframe.mine).items()}
    assert list(defaults.items())[1:] == [
        (name, spec.default) for name, spec in ARGUMENTS.items() if spec.role is not Role.QUERY
    ]


@pytest.mark.parametrize("name", api.__all__)
def test_accessor_method_has_the_signature_of_its_function(name):
    assert (
        list(get_parameters(getattr(PAPER.seq, name)).values())
        == list(get_parameters(getattr(seqframe, name)).values())[1:]
    )


def test_accessor_has_a_method_for_every_call():
    assert {name for name in vars(SeqAccessor) if not name.startswith("_")} == set(api.__all__)


@pytest.mark.parametrize("name", api.__all__)
def test_arguments_outside_the_signature_are_rejected(name):
    for argument in ARGUMENTS.keys() - get_parameters(getattr(seqframe, name)).keys():
        with pytest.raises(seqframe.UnsupportedArgumentError, match=rf"{name}\(\) takes no {argument}\. \w"):
            run_call(name, **{argument: 2})
    with pytest.raises(TypeError, match=r"has no argument 'colapse'\. Did you mean collapse"):
        run_call(name, colapse=True)
    with pytest.raises(TypeError, match="has no argument 'needs_group'"):
        run_call(name, needs_group=False)


@pytest.mark.parametrize(
    ("name", "argument"),
    [
        ("recommend", "label"),
        ("find", "label"),
        ("funnel", "max_sequences"),
        ("evaluate", "max_sequences"),
    ],
)
def test_ineffective_arguments_are_not_in_the_signature(name, argument):
    assert argument not in get_parameters(getattr(seqframe, name))


def test_unsupported_argument_with_its_default_value_is_ignored():
    assert run_call("describe", min_count=None, per="group").equals(run_call("describe"))


@pytest.mark.parametrize("name", api.__all__)
def test_column_arguments_have_the_same_positions_in_every_call(name, monkeypatch):
    received = []
    monkeypatch.setattr(api, "select_operation", lambda *_: lambda *args, **_: received.extend(args))
    run_call(name, *COLUMNS, "display", None, "D", "%d")
    (options,) = [value for value in received if isinstance(value, api.Options)]
    assert options.get_specified() == {
        "group": "group",
        "order": "time",
        "item": "item",
        "names": "display",
        "freq": "D",
        "date_format": "%d",
    }
    with pytest.raises(TypeError, match="positional"):
        run_call(name, *COLUMNS, None, None, None, None, 1)
    with pytest.raises(TypeError, match="multiple values"):
        run_call(name, *COLUMNS, None, None, "D", freq="W")


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (0, ValueError),
        (1.5, ValueError),
        (float("nan"), ValueError),
        (float("inf"), ValueError),
        ("3", TypeError),
        (True, TypeError),
    ],
)
def test_invalid_top_raises_the_same_exception_everywhere(value, error):
    messages = set()
    for name in ("mine", "discover", "recommend", "backtest"):
        with pytest.raises(error, match="top must be an integer") as raised:
            run_call(name, top=value)
        messages.add(str(raised.value))
    with pytest.raises(error, match="top must be an integer") as raised:
        run_call("mine", min_count=3).predict(PAPER, top=value)
    assert messages == {str(raised.value)}


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("discover", {"alpha": 1}, ValueError, r"alpha must be a number in \(0, 1\), got 1"),
        ("discover", {"alpha": "x"}, TypeError, "alpha must be a number, got 'x'"),
        ("discover", {"repeats": 1}, TypeError, "repeats must be True or False, got 1"),
        ("recommend", {"new_only": 1}, TypeError, "new_only must be True or False, got 1"),
        ("mine", {"min_support": 0}, ValueError, r"min_support must be a number in \(0, 1\].*min_count"),
        ("mine", {"min_count": 0.5}, ValueError, "min_count must be an integer >= 1.*min_support"),
        ("mine", {"max_skip": -1}, ValueError, "max_skip must be an integer >= 0, got -1"),
        ("mine", {"min_lift": -1}, ValueError, "min_lift must be a finite number >= 0"),
        ("mine", {"only": "open"}, ValueError, "only must be 'closed' or 'maximal', got 'open'"),
    ],
)
def test_error_names_the_parameter_constraint_and_value(name, arguments, error, message):
    with pytest.raises(error, match=message):
        run_call(name, **arguments)


@pytest.mark.parametrize("name", api.__all__)
def test_every_call_has_a_local_implementation_and_one_dask_behavior(name):
    assert name in dir(local_operations)
    assert (name in dir(dask_operations)) != (name in dask_operations.ALTERNATIVES)


TYPED_PROGRAM = """\
import seqframe
from seqframe.accessor import SeqAccessor
seqframe.mine("log.csv", "who", "when", max_gap="1D", only="closed").sequences
seqframe.mine("log.csv", "who", maxgap="1D")
seqframe.mine("log.csv", "who", only="open")
seqframe.recommend("log.csv", "who", label="class")
SeqAccessor(None).funnel("{a}", "who", max_sequences=5)
SeqAccessor(None).funnel("{a}", "who", window=5)
"""


def test_mypy_rejects_misspelled_and_unsupported_arguments(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(TYPED_PROGRAM)
    package = Path(seqframe.__file__).parent
    # Only the modules that define the signatures are analyzed, which takes seconds instead of minutes.
    sources = [package / name for name in ("__init__.py", "api.py", "accessor.py", "model.py", "_options")]
    process = subprocess.run(
        [sys.executable, "-m", "mypy", "--follow-imports=skip", "--no-site-packages", "program.py", *sources],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    errors = [
        line for line in process.stdout.splitlines() if line.startswith("program.py") and "error:" in line
    ]
    assert [int(line.split(":")[1]) for line in errors] == [4, 5, 6, 7], process.stdout
