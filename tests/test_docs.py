"""The docs' examples. Python sessions and `$` sessions are run, and other commands are parsed."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from recordings import DICTATION_TEXT, ROOT

from harpynet.cli.main import main

pytestmark = pytest.mark.slow

PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("[lms]*/README.md")]
NEEDS_MORE = re.compile(r"DATA/|facebook/|nvidia/|openai/")  # test sets, or a download

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def as_a_new_user_offline(no_model_named, monkeypatch):
    """Granite dictates if it is on this machine, and otherwise the hybrid. Examples suit both."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def blocks(page, kind):
    return re.findall(rf"(?ms)^```{kind}\n(.*?)^```", page.read_text(encoding="utf-8"))


def shell(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    return subprocess.check_output(command, shell=True, cwd=ROOT, env=environment, text=True)


def parse(command, arguments):
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        command = command.get_command(click.Context(command), arguments.pop(0))
    if "--help" not in arguments:
        command.make_context("harpynet", arguments)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_first_command_of_the_readme_prints_what_it_says():
    readme = ROOT / "README.md"
    last_step = blocks(readme, "sh")[0].split("&&")[-1].replace(".venv/bin/", "")
    assert shell(last_step).strip(".\n").lower() == DICTATION_TEXT
    assert f"`{DICTATION_TEXT.capitalize()}.`" in readme.read_text(encoding="utf-8")


@each_page
def test_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed
    for block in blocks(page, "console"):
        if not NEEDS_MORE.search(block):
            for command, output in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block):
                assert shell(command) == output
    for block in blocks(page, "(?:sh|console)"):
        for line in re.findall(r"(?m)(?:^|[$|] )harpynet ([^|>\n]*)", block.replace("\\\n", "")):
            parse(main, shlex.split(line, comments=True))


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^:)#]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
