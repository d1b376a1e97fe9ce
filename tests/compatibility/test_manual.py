import ast
import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from django.utils.text import slugify

from tests.compatibility import interface, reference

CHECKOUT = Path(__file__).parents[2]


PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def examples(language, page):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_in_the_manual_exists_with_its_flags(page):
    """The tutorial's commands are also run, in tests/system."""
    known = dict(interface.commands())
    for line in re.findall(r"(?:^ *|`)sidewise ([a-z][^`#|>\n]*)", page.read_text(), re.M):
        words = line.split()
        name = next((each for each in (" ".join(words[:2]), words[0]) if each in known), words[0])
        assert name in known or any(each.startswith(f"{name} ") for each in known), line
        flags = (
            {flag for each in known[name].params for flag in each.opts + each.secondary_opts}
            if name in known
            else set()
        )
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= {"--help", *flags}, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_name_that_the_manual_imports_exists(page):
    for example in examples("python", page):
        imports = [node for node in ast.parse(example).body if isinstance(node, ast.ImportFrom)]
        for node in imports:
            module = importlib.import_module(node.module)
            assert [each.name for each in node.names if not hasattr(module, each.name)] == []


def test_the_example_of_rating_from_python_runs(tmp_path, monkeypatch):
    rows = [
        f"base,reward,{'ab'[n % 3 > 0]},s{n % 9},p{n % 7},kind{n % 9 % 2},{n % 5 + 1},{n % 4 + 1}"
        for n in range(126)
    ]
    (tmp_path / "judgments.csv").write_text(
        "\n".join(["system_a,system_b,winner,scenario,annotator,harm_category,a_focus,b_focus", *rows])
    )
    monkeypatch.chdir(tmp_path)
    [example], names = examples("python", CHECKOUT / "docs/rating-files.md"), {}
    exec(example, names)
    assert len(names["result"][0].ratings) == 2


def test_the_reference_lists_what_is_public_now():
    stale = [
        name for name, text in reference.pages().items() if (reference.FOLDER / name).read_text() != text
    ]
    assert not stale, "Run `make reference`."


def test_every_flag_is_explained():
    options = [(name, each) for name, command in interface.commands() for each in command.params]
    assert [
        (name, each.opts) for name, each in options if isinstance(each, click.Option) and not each.help
    ] == []


def test_the_manual_builds_with_no_broken_link(tmp_path):
    shutil.copytree(CHECKOUT / "docs", tmp_path / "docs")
    listed = Path(shutil.copy(CHECKOUT / "mkdocs.yml", tmp_path)).read_text()
    pages = [page.relative_to(tmp_path / "docs") for page in tmp_path.rglob("*.md")]
    assert [page for page in pages if f"- {page}\n" not in listed] == []
    command = [Path(sys.executable).with_name("zensical"), "build", "--strict"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "sidewise simulate" in (tmp_path / "build/manual/reference/commands/index.html").read_text()


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_links_into_the_manual_hold(name):
    links = re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", (CHECKOUT / name).read_text())
    assert links and [path for path, _ in links if not (CHECKOUT / path).exists()] == []
    for path, anchor in (link for link in links if link[1]):
        assert anchor in map(slugify, re.findall(r"^#+ (.*)", (CHECKOUT / path).read_text(), re.M)), path
