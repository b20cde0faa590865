"""The page of reported bugs, and the README's headline, show the outcomes that are stored."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "benchmarks" / "wild_bugs"


@pytest.fixture
def tables(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("benchmarks.wild_bugs.outcomes")


def test_the_tables_are_those_of_the_first_try(tables):
    outcomes = tables.load(RESULTS / "first_try.jsonl")
    page = (ROOT / "docs" / "wild-bugs.md").read_text(encoding="utf-8")
    assert tables.totals(outcomes) in page
    assert tables.by_bug(outcomes) in page


def test_the_later_totals_are_those_that_are_stored(tables):
    page = (ROOT / "docs" / "wild-bugs.md").read_text(encoding="utf-8")
    assert tables.totals(tables.load(RESULTS / "after_mending.jsonl")) in page


def test_the_headline_is_the_first_try(tables):
    outcomes = tables.load(RESULTS / "first_try.jsonl")
    caught = sum(bool(tables.caught_as(bug, outcomes)) for bug in tables.BUGS)
    named = sum(tables.named_rightly(bug, outcomes) for bug in tables.BUGS)
    accused = sum(outcomes[name].status == "failed" for name in tables.HEALTHY)
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    assert f"caught {caught} and named {named} rightly" in readme
    assert f"accused {accused} of {len(tables.HEALTHY)} healthy" in readme
