"""The stored outcomes, how they are scored, and their tables. Nothing here needs PyTorch."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .cases import BUGS, HEALTHY, Bug


@dataclass(frozen=True)
class Outcome:
    """What one check said of one trainer, at one commit of the checks."""

    trainer: str
    commit: str
    status: str
    faults: list[str]
    trace_status: str
    trace_faults: list[str]
    probe_faults: list[str]
    cpu_seconds: float
    text: str


Outcomes = dict[str, Outcome]


def load(path: Path) -> Outcomes:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {outcome.trainer: outcome for outcome in (Outcome(**json.loads(x)) for x in lines)}


def record(outcome: Outcome, path: Path) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(outcome)) + "\n")


def caught_as(bug: Bug, outcomes: Outcomes) -> list[str]:
    """The faults named for a bug, but for those that its mended trainer is accused of too."""
    return [f for f in outcomes[bug.trainer].faults if f not in outcomes[bug.mended].faults]


def named_rightly(bug: Bug, outcomes: Outcomes) -> bool:
    """Only the first name counts, since a user is told to mend that one first."""
    return any(fault in bug.right_names for fault in caught_as(bug, outcomes)[:1])


def totals(outcomes: Outcomes) -> str:
    def caught_by(method: str) -> int:
        return sum(
            not set(caught_as(bug, outcomes)).isdisjoint(getattr(outcomes[bug.trainer], method))
            for bug in BUGS
        )

    missed = [outcomes[bug.trainer].status for bug in BUGS if not caught_as(bug, outcomes)]
    healthy = [outcomes[trainer].status for trainer in HEALTHY]
    counts = [
        ("Bugs caught", len(BUGS) - len(missed), BUGS),
        ("Bugs caught by the trace", caught_by("trace_faults"), BUGS),
        ("Bugs caught by the probes", caught_by("probe_faults"), BUGS),
        ("Bugs named rightly", sum(named_rightly(bug, outcomes) for bug in BUGS), BUGS),
        ("Bugs that passed the check", missed.count("passed"), BUGS),
        ("Healthy trainers accused (false alarms)", healthy.count("failed"), HEALTHY),
        ("Healthy trainers that passed", healthy.count("passed"), HEALTHY),
    ]
    return _table(["", "count"], ([what, f"{n} of {len(among)}"] for what, n, among in counts))


def by_bug(outcomes: Outcomes) -> str:
    def verdict(bug: Bug) -> str:
        if caught_as(bug, outcomes):
            return "named rightly" if named_rightly(bug, outcomes) else "caught"
        return f"missed ({outcomes[bug.trainer].status})"

    rows = (
        [bug.link, bug.summary, _ids(bug.right_names), *_found(outcomes[bug.trainer]), verdict(bug)]
        for bug in BUGS
    )
    return _table(["report", "bug", "right names", "trace", "probes", "result"], rows)


def by_healthy_trainer(outcomes: Outcomes) -> str:
    rows = ([f"`{name}`", *_found(outcomes[name]), outcomes[name].status] for name in HEALTHY)
    return _table(["healthy trainer", "trace", "probes", "status"], rows)


def _found(outcome: Outcome) -> list[str]:
    unseen = outcome.trace_status == "not seen"
    return ["not seen" if unseen else _ids(outcome.trace_faults), _ids(outcome.probe_faults)]


def _ids(faults: Sequence[str]) -> str:
    return ", ".join(f"`{fault}`" for fault in faults) or "none"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
