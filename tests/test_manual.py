"""The README and the docs run, and say what is so."""

import re
import runpy
import shlex

import pytest

from simple_rl_envs import reference
from simple_rl_envs.catalogue import find
from simple_rl_envs.cli import main
from support import ids
from support.manual import (
    NEEDS_JAX,
    NEEDS_TORCH,
    PAGES,
    ROOT,
    blocks,
    commands,
    over_pages,
    run_blocks,
)


def needs_a_library(source):
    """Such a block or command runs in that library's tests."""
    return NEEDS_TORCH.search(source) or NEEDS_JAX.search(source) or "--ray" in source


def slow_if_it_trains(page):
    return pytest.param(page, marks=[pytest.mark.slow] if page.stem == "trainer-checks" else [])


@over_pages([slow_if_it_trains(page) for page in PAGES if blocks(page, "python")])
def test_python_blocks_run(page, monkeypatch, tmp_path):
    sources = [source for source in blocks(page, "python") if not needs_a_library(source)]
    run_blocks(page, sources, monkeypatch, tmp_path)


@over_pages([slow_if_it_trains(page) for page in PAGES if commands(page)])
def test_commands_run(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    for command in commands(page):
        if not needs_a_library(command):
            is_broken = "--inject" in command and "--inject none" not in command
            assert main(shlex.split(command)) == is_broken, command


@over_pages(PAGES)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    manual = PAGES[0].read_text(encoding="utf-8").partition("## Manual")[2]
    listed = set(re.findall(r"\]\((docs/[^)#]*\.md)\)", manual))
    assert listed == {f"docs/{page.name}" for page in PAGES if page.parent.name == "docs"}


def test_the_table_of_faults_is_their_records():
    page = (ROOT / "docs" / "faults.md").read_text(encoding="utf-8")
    assert runpy.run_path(ROOT / "docs" / "list_faults.py")["table"]() in page


@pytest.mark.parametrize("env_id", ids.TASKS)
def test_the_table_of_tasks_is_the_catalogue(env_id):
    entry, known = find(env_id), reference(env_id)
    returns = f"{known.blind_return:.2f} | {known.threshold:.3f} | {known.optimal_return:.2f}"
    row = f"| `{entry.id}` | {entry.api} | {entry.skill} | {returns} |"
    assert row in (ROOT / "docs" / "tasks.md").read_text(encoding="utf-8").splitlines()
