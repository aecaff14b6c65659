"""Every public name has a numpydoc docstring whose parameters are right and whose example runs."""

import doctest
import inspect
import pkgutil
import re
from functools import cached_property
from importlib import import_module

import pytest

import seqframe

PUBLIC_MODULES = ["accessor", "api", "cli", "errors", "examples", "limits", "model", "plot", "sklearn"]


def collect_public_objects():
    """Return {qualified name: object} for the public functions and classes, and the classes' members."""
    objects = {}
    for module in [seqframe, *(import_module(f"seqframe.{name}") for name in PUBLIC_MODULES)]:
        for name in module.__all__:
            value = getattr(module, name)
            if callable(value) and value not in objects.values():
                objects[f"{module.__name__}.{name}"] = value
    for class_name, public_class in list(objects.items()):
        for name, member in vars(public_class).items() if inspect.isclass(public_class) else ():
            if not name.startswith("_") and (inspect.isfunction(member) or is_property(member)):
                objects[f"{class_name}.{name}"] = member
    return objects


def is_property(value):
    return isinstance(value, property | cached_property)


def split_sections(docstring):
    """Return {heading: text} for the sections of a numpydoc docstring."""
    _, *parts = re.split(r"(?m)^(\w+)\n-{3,}\n", docstring)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def list_parameter_names(value):
    """Return the parameters that the docstring of `value` must describe."""
    if is_property(value) or (inspect.isclass(value) and issubclass(value, BaseException)):
        return []
    return [name for name in inspect.signature(value).parameters if name != "self"]


pytest.importorskip("matplotlib").use("Agg")
pytest.importorskip("sklearn")
PUBLIC_OBJECTS = collect_public_objects()


def test_all_other_modules_are_private():
    names = [module.name for module in pkgutil.walk_packages(seqframe.__path__, "seqframe.")]
    assert sorted(name for name in names if "._" not in name) == [
        f"seqframe.{name}" for name in PUBLIC_MODULES
    ]


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_has_parameters_returns_and_examples(name):
    value = PUBLIC_OBJECTS[name]
    sections = split_sections(inspect.cleandoc(value.__doc__ or ""))
    entries = re.findall(r"(?m)^(\w[\w, ]*?)(?: : .*)?\n    \S", sections.get("Parameters", ""))
    assert [name for entry in entries for name in entry.split(", ")] == list_parameter_names(value)
    assert inspect.isclass(value) or "Returns" in sections
    assert ">>> " in sections.get("Examples", "")


@pytest.mark.parametrize("name", ["seqframe", "seqframe.limits", *PUBLIC_OBJECTS])
def test_docstring_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    docstring = (PUBLIC_OBJECTS.get(name) or import_module(name)).__doc__
    example = doctest.DocTestParser().get_doctest(docstring, {"seqframe": seqframe}, name, None, None)
    report = []
    result = doctest.DocTestRunner().run(example, out=report.append)
    import_module("matplotlib.pyplot").close("all")
    assert result.attempted
    assert not result.failed, "".join(report)
