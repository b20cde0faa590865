"""The page of reported bugs, and the README's headline, show the outcomes that are stored."""

import importlib
from collections import Counter

import pytest

from support.manual import ROOT


@pytest.fixture
def outcomes(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("benchmarks.wild_bugs.outcomes")


def test_the_tables_are_those_of_the_stored_outcomes(outcomes):
    page = (ROOT / "docs" / "wild-bugs.md").read_text(encoding="utf-8")
    assert [table in page for table in outcomes.tables()] == [True] * 3


def test_so_is_the_headline(outcomes):
    def count(name, score, mode="plain"):
        return Counter(score(case, mode) for case in outcomes.load(name))

    plain, told = (count("bugs", outcomes.of_bug, mode) for mode in outcomes.MODES)
    twins, programs = count("bugs", outcomes.of_twin), count("programs", outcomes.of_program)
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    for words in (
        f"named {plain['named rightly']} rightly, or {told['named rightly']} with `--algorithm`",
        f"passed {plain['passed']},",
        f"accused {twins['falsely accused']} of their mended twins",
        f"right about {programs['right']} and falsely accused {programs['falsely accused']}",
    ):
        assert words in readme
