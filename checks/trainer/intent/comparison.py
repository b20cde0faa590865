"""What an author meant, and how a traced rule stands to that."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ....envs import validation
from ....envs.errors import InvalidTypeError, InvalidValueError
from ..trace.result import Figure, Trace
from .algorithms import ALGORITHMS, Algorithm
from .baseline_file import read_baseline
from .rules import ANY, NONE, Known, Rule, agreement_in, exact, rule_of
from .vocabulary import kind_of

Outcome: TypeAlias = Literal["holds", "differs", "not seen", "excused"]
Expected: TypeAlias = Mapping[str, Figure | None]

EXPECTED = "the expected figures"
NEEDS_THE_TRACE = "algorithm, expect and baseline need the trace: add it to methods."


@dataclass(frozen=True)
class Comparison:
    """One figure of the rule, or one line of the trace's table, against what was meant.

    Attributes:
        name: The figure, or the line's topic.
        outcome: `"holds"`, `"differs"`, or `"not seen"`, which makes the check inconclusive. A
            baseline has `"excused"` a figure that only some runs show, and what it could not
            explain either.
        found, due: Both values, in words.
        source: What says that it is due.
        where: The trainer's line, as "path:line".
    """

    name: str
    outcome: Outcome
    found: str
    due: str
    source: str
    where: str = ""


@dataclass(frozen=True)
class Intent:
    """A method, some figures and a baseline, of which any may be missing.

    Attributes:
        options: The arguments that it was made from, as plain data.
    """

    options: dict[str, Any] = field(default_factory=dict)
    algorithm: Algorithm | None = None
    expected: Rule | None = None
    baseline: Rule | None = None

    def __bool__(self) -> bool:
        return bool(self.options)

    def compared(self, trace: Trace) -> Iterator[Comparison]:
        """All that it demands, against what the trace read."""
        found = rule_of(trace)
        if self.algorithm:
            yield from _with_algorithm(self.algorithm, found)
        if self.expected:
            yield from _with_figures(_as_people_mean(self.expected, found), found, EXPECTED)
        if self.baseline:
            source = f"the baseline {self.options['baseline']}"
            yield from _with_figures(self.baseline, found, source, excuses=True)
            yield from _with_explained(self.baseline, trace, source)


def read_intent(algorithm: object, expect: object, baseline: object, *, traced: bool) -> Intent:
    """Check the arguments of `check_trainer` that have these names, and read the baseline."""
    if not traced and (algorithm, expect, baseline) != (None, None, None):
        raise InvalidValueError(NEEDS_THE_TRACE)
    options: dict[str, Any] = {}
    method = expected = stored = None
    if algorithm is not None:
        name = algorithm.lower() if isinstance(algorithm, str) else algorithm
        options["algorithm"] = validation.choice("algorithm", name, list(ALGORITHMS))
        method = ALGORITHMS[options["algorithm"]]
    if expect is not None and not isinstance(expect, Mapping):
        raise InvalidTypeError(f"expect must be a dict such as {{'clip': 0.2}}, got {expect!r}.")
    if expect:
        expected = Rule({str(name): exact(str(name), own) for name, own in expect.items()})
        options["expect"] = {name: known.value for name, known in expected.figures.items()}
    if baseline is not None:
        if not isinstance(baseline, str | os.PathLike):
            raise InvalidTypeError(f"baseline must be a file's path, got {baseline!r}.")
        options["baseline"], stored = os.fspath(baseline), read_baseline(Path(baseline))
    return Intent(options, method, expected, stored)


def _with_algorithm(algorithm: Algorithm, found: Rule) -> Iterator[Comparison]:
    source = f"the definition of {algorithm.title} ({algorithm.paper})"
    for trait in algorithm.traits:
        each = [
            _comparison(name, trait.agreement(known), known, trait.due, source)
            for name, known in trait.found_in(found).items()
        ]
        yield from each
        if trait is algorithm.traits[0] and any(own.outcome == "differs" for own in each):
            return


def _as_people_mean(expected: Rule, found: Rule) -> Rule:
    """A clip has two sides, and some figures are the advantage's where the critic has others."""
    figures = dict(expected.figures)
    clip, below = figures.get("clip"), found.figures.get("clip_below")
    if clip and clip.value not in (NONE, ANY) and below:
        is_alike = agreement_in("clip", found, found, below) == "holds"
        figures = figures if is_alike else {"clip_below": clip} | figures
    for bare in ("gae_lambda", "values_taken"):
        if (name := found.of_the_policy(bare)) not in figures and bare in figures:
            figures[name] = figures.pop(bare)
    return Rule(figures)


def _with_figures(
    due: Rule, found: Rule, source: str, *, excuses: bool = False
) -> Iterator[Comparison]:
    """With `excuses`, a figure that only some runs show need not be seen in this one."""
    for figure, wanted in due.figures.items():
        for name, known in found.find(figure).items() if wanted.value != ANY else ():
            outcome: Outcome = agreement_in(figure, due, found, known)
            if (
                outcome == "not seen"
                and excuses
                and (kind_of(figure).shows or wanted.value == NONE)
            ):
                outcome = "excused"
            yield _comparison(name, outcome, known, str(wanted), source)


def _with_explained(baseline: Rule, trace: Trace, source: str) -> Iterator[Comparison]:
    for topic in trace.doubts:
        lines = [line for line in trace.lines if line.topic == topic and line.status != "right"]
        line = min(lines, key=lambda own: own.status != "unexplained")
        found = f"{line.status} ({line.found})"
        if topic in baseline.unexplained:
            yield Comparison(topic, "excused", found, "unexplained", source, line.where)
        elif line.status == "unexplained":
            yield Comparison(topic, "differs", found, "explained", source, line.where)


def _comparison(
    name: str, outcome: Outcome, known: Known | None, due: str, source: str
) -> Comparison:
    if known is None:
        return Comparison(name, outcome, "not seen", due, source)
    found = f"{known}, and another run may give another" if known.varies else str(known)
    return Comparison(name, outcome, found, due, source, known.where)
