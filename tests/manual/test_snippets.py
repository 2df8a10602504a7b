"""The README's and the manual's snippets run, each page's in order, at the root of a clone."""

import re
import shlex
import tomllib
import webbrowser
from importlib.util import find_spec

import pytest
from typer.testing import CliRunner

from docs.gallery import DOCS
from geoscale import MissingExtraError
from geoscale.cli.main import app, expanded

ROOT = DOCS.parent
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(DOCS.glob("*.md")))
    if FENCE.search(page.read_text("utf-8"))
]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"][
    "optional-dependencies"
]


def run_line(line):
    """Run a line of geoscale. Of those that install, test or benchmark, check what they name."""
    match shlex.split(line, comments=True):
        case [] | ["python3", "run.py", "test"]:
            pass
        case ["geoscale", *arguments] | ["python3", "run.py", *arguments]:
            assert "--scheduler" not in arguments, "a snippet must not need another machine"
            done = CliRunner().invoke(app, expanded(arguments), catch_exceptions=False)
            if "pip install 'geoscale[" in done.stderr:
                raise MissingExtraError(done.stderr)
            stated = re.search(r"#.*exits with (\d)", line)
            assert done.exit_code == (int(stated[1]) if stated else 0), f"{line}\n{done.output}"
        case ["pip", "install", *_, requirement]:
            here, *extras = re.findall(r"[\w.]+", requirement)
            assert here == "."
            assert set(extras) <= set(EXTRAS)
        case ["python", "-m", module, *_] if module.startswith("benchmarks."):
            assert find_spec(module)
        case _:
            pytest.fail(f"this test cannot run: {line}")


def run_page(page):
    text, names = page.read_text("utf-8"), {}
    for fence in FENCE.finditer(text):
        language, code = fence.groups()
        if language == "python":
            lines_above = "\n" * text.count("\n", 0, fence.start(2))
            exec(compile(lines_above + code, page, "exec"), names)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_line(line)
        else:
            assert language in ("text", "json"), f"a block is python, sh, text or json:\n{code}"


@pytest.mark.usefixtures("clone")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_snippets_of_a_page_run(page, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", lambda address: True)
    run_page(page)


@pytest.mark.usefixtures("clone")
@pytest.mark.parametrize(
    ("language", "code"),
    [("sh", "geoscale info missing.ply"), ("sh", "pip install '.[lasers]'"), ("", "1 + 1")],
)
def test_a_wrong_snippet_fails(language, code, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{language}\n{code}\n```\n")
    with pytest.raises(AssertionError):
        run_page(page)
