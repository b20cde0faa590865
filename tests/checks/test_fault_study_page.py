"""The study's page shows the outcomes that are stored."""

import importlib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tables_are_those_of_the_results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    tables = importlib.import_module("benchmarks.fault_study.outcomes")
    outcomes = tables.load(ROOT / "benchmarks" / "fault_study" / "results.jsonl")
    page = (ROOT / "docs" / "fault-study.md").read_text(encoding="utf-8")
    assert {outcome.group for outcome in outcomes} == {"healthy", "faulty", "untrained"}
    assert tables.totals(outcomes) in page
    for group in ("healthy", "faulty"):
        assert tables.by_case(outcomes, group) in page
