"""Picks a stretch of the run to draw: copies against time, and whose value each target holds."""

from __future__ import annotations

import numpy as np

from ..fitting.terms import NEXT_VALUE, START_VALUE
from ..marking.journal import Ending
from ..result import Cell
from .run import Run

_COPIES, _LENGTH = 4, 26
_ENDINGS = {Ending.TERMINATED: "terminated", Ending.TRUNCATED: "truncated"}


def timeline(run: Run, faults: list[str]) -> tuple[tuple[Cell, ...], ...]:
    """The last observations of each copy's first rollout, or of its first steps."""
    if not run.rules:
        return ()
    journal, rule = run.journal, run.rules[0]
    samples = rule.samples
    numbers = np.round([rule.targets, run.due(rule)], 4).T.tolist()
    known = dict(zip(samples.ids.tolist(), numbers, strict=True))
    edges = samples.ids[samples.at(Ending.ROLLOUT_END)] if rule.n_steps is None else samples.ids[:0]
    stored = "autoreset-step-stored" in faults

    def cell(index: int) -> Cell:
        ending, target = Ending(journal.ending[index]), known.get(index, (None, None))
        if journal.final[index]:
            return Cell("final", "start" * stored, "")
        if ending in _ENDINGS:
            sources = {"next": rule[NEXT_VALUE, ending], "start": rule[START_VALUE, ending]}
            source = next((name for name, weight in sources.items() if weight.above(0.02)), "")
            wrong = {"truncation-as-terminal", "bootstrap-from-reset"} & set(faults)
            due = "" if ending is Ending.TERMINATED else "next" if wrong else source
            return Cell(_ENDINGS[ending], source, due, *target)
        if index in edges:
            return Cell(
                "rollout end", "next" * ("rollout-end-wrong" not in faults), "next", *target
            )
        return Cell("", "next" * ("no-delayed-credit" not in faults), "next", *target)

    rows = []
    for copy in np.unique(journal.copy[samples.ids])[:_COPIES]:
        own, ends = np.flatnonzero(journal.copy == copy), edges[journal.copy[edges] == copy]
        stop = int(np.searchsorted(own, ends[0])) + 2 if len(ends) else 0
        rows.append(tuple(map(cell, own[: max(stop, _LENGTH)][-_LENGTH:].tolist())))
    return tuple(rows)
