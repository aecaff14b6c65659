"""The manual's examples run, and its tables agree with the code."""

import inspect
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import seqframe
from seqframe._options import ARGUMENTS
from seqframe.accessor import SeqAccessor

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
API = (ROOT / "docs/reference/api.md").read_text("utf-8")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def extract_script(page):
    """Return a page's Python blocks and its calls of the seqframe command, in order, as one program."""
    statements = []
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            statements.append(block)
        elif language in ("sh", "bash"):
            for command in re.split(r"\n| && ", block.replace("\\\n", " ")):
                if command.startswith("seqframe "):
                    argv = [sys.executable, "-m", *shlex.split(command, comments=True)]
                    statements.append(f"__import__('subprocess').run({argv!r}, check=True)")
    return "\n".join(statements)


@pytest.mark.parametrize("page", [page for page in PAGES if extract_script(page)], ids=lambda page: page.name)
def test_page_examples_run(page, tmp_path):
    process = subprocess.run(
        [sys.executable, "-W", "error::DeprecationWarning", "-c", extract_script(page)],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_readme_lists_every_page_and_ci_runs_its_test_command():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
    (command,) = [block for _, block in BLOCK.findall(readme) if "pytest" in block]
    assert command.strip() in (ROOT / ".ci/run").read_text("utf-8")


def test_api_page_lists_every_argument():
    first_cells = " ".join(re.findall(r"(?m)^\| ([^|]+) \|", API))
    assert [name for name in ARGUMENTS if f"`{name}`" not in first_cells] == []


def test_api_page_has_every_call_with_its_parameters():
    owners = {"seqframe": seqframe, "df.seq": SeqAccessor, "model": seqframe.SequenceModel}
    for prefix, owner in owners.items():
        names = getattr(owner, "__all__", None) or [name for name in vars(owner) if name[0] != "_"]
        for name in set(names) - set(vars(SeqAccessor) if owner is seqframe else ()):
            found = re.search(rf"\| `{prefix}\.{name}(?:\((.*?)\))?`", API)
            assert found, f"{prefix}.{name}"
            if found[1] is not None and "..." not in found[1]:
                parameters = inspect.signature(getattr(owner, name)).parameters
                assert re.findall(r"\w+", found[1]) == [
                    parameter for parameter in parameters if parameter != "self"
                ]


def test_every_method_of_a_frame_is_a_function_too():
    assert {name for name in vars(SeqAccessor) if name[0] != "_"} <= {*seqframe.__all__}


@pytest.mark.parametrize("frame", ["sequences", "rules", "class_rules", "elements"])
def test_api_page_has_the_columns(frame):
    model = seqframe.examples.paper().seq.mine("group", "time", "item", min_count=3)
    assert f"| `model.{frame}` | {', '.join(f'`{name}`' for name in getattr(model, frame))} |" in API


def test_limits_page_has_every_limit():
    listed = re.findall(
        r"(?m)^\| `(\w+)` \| ([\d,]+) \|", (ROOT / "docs/reference/limits.md").read_text("utf-8")
    )
    assert dict(listed) == {name: f"{n:,}" for name, n in vars(seqframe.limits).items() if name.isupper()}


def test_changelog_has_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert seqframe.__version__ == version
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name)
def test_notebooks_are_small_and_saved_with_clean_outputs(path):
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert outputs
    # Warnings and the compile notice go to stderr, and warnings name paths.
    assert not any(output["output_type"] == "error" or output.get("name") == "stderr" for output in outputs)
    assert path.stat().st_size < 400_000
