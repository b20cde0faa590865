"""The stored outcomes, how they are scored, and their tables."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

Case: TypeAlias = dict[str, Any]

#: Each case was judged in these two ways.
MODES = ("plain", "with_algorithm")
_NO_VERDICT = {"inconclusive": "inconclusive", "error": "crashed or timed out"}


def load(name: str) -> list[Case]:
    text = Path(__file__).with_name(f"{name}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]


def of_bug(bug: Case, mode: str) -> str:
    """A fault counts only if the mended twin lacks it. Only the first name can be the right one."""
    result, twin = bug[mode], bug[f"twin_{mode}"]
    if caught := [fault for fault in result["faults"] if fault not in twin["faults"]]:
        return "named rightly" if caught[0] in bug["right"] else "caught under another name"
    missed = {"passed": "passed", "failed": "failed only as its twin does"}
    return (missed | _NO_VERDICT)[result["status"]]


def of_twin(bug: Case, mode: str) -> str:
    result = bug[f"twin_{mode}"]
    if set(result["faults"]) & set(bug["twin_false_alarms"]):
        return "falsely accused"
    verdicts = {"passed": "passed", "failed": "failed for a fault that it has"}
    return (verdicts | _NO_VERDICT)[result["status"]]


def of_program(program: Case, mode: str) -> str:
    result = program[mode]
    if set(result["faults"]) & set(program["false_alarms"]):
        return "falsely accused"
    is_right = set(result["faults"]) == set(program["right"])
    return _NO_VERDICT.get(result["status"], "right" if is_right else "a fault missed")


def tables() -> list[str]:
    """The totals, then each bug, then each program."""
    bugs, programs = load("bugs"), load("programs")
    totals = [
        *_totals(f"{len(bugs)} bugs", bugs, of_bug),
        *_totals("their mended twins", bugs, of_twin),
        *_totals(f"{len(programs)} programs", programs, of_program),
    ]
    by_bug = (
        [f"[{bug['report']}]({bug['url']})", bug["bug"], bug["code"], _both(bug, of_bug)]
        for bug in bugs
    )
    by_program = (
        [_link(own), f"`{own['command']}`", _ids(own["right"]), _both(own, of_program)]
        for own in programs
    )
    return [
        _table(["of", "result", "by default", "with `--algorithm`"], totals),
        _table(["report", "bug", "code", "result"], by_bug),
        _table(["repository and commit", "command", "its faults", "result"], by_program),
    ]


def _totals(
    title: str, cases: Sequence[Case], score: Callable[[Case, str], str]
) -> Iterable[list[str]]:
    counts = [Counter(score(case, mode) for case in cases) for mode in MODES]
    for place, (result, _) in enumerate(sum(counts, Counter()).most_common()):
        yield [title * (not place), result, *(str(own[result]) for own in counts)]


def _both(case: Case, score: Callable[[Case, str], str]) -> str:
    plain, told = (score(case, mode) for mode in MODES)
    return plain if plain == told else f"{plain}; with `{case['algorithm']}`, {told}"


def _link(program: Case) -> str:
    name = program["repository"]
    return f"[{name}](https://github.com/{name}) `{program['commit']}`"


def _ids(faults: Sequence[str]) -> str:
    return ", ".join(f"`{fault}`" for fault in faults) or "none"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
