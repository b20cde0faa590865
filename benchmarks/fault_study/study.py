"""Runs the cases, and keeps each outcome as a line of JSON, so that a study can be resumed."""

from __future__ import annotations

import json
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from simple_rl_envs.checks import check_trainer

from .bugs import FAULTY, UNTRAINED
from .cases import HEALTHY, Case
from .edits import applied
from .outcomes import Outcome
from .trainers import TRAINERS

GROUPS = {"healthy": HEALTHY, "faulty": FAULTY, "untrained": UNTRAINED}


class Run(NamedTuple):
    """One case on one seed of the study."""

    group: str
    case: Case
    seed: int


def plan(seeds: Sequence[int], only: Sequence[str]) -> Iterator[Run]:
    """Seed by seed, the cases whose group, fault or trainer is in `only`, or else all."""
    for seed in seeds:
        for group, cases in GROUPS.items():
            for case in cases:
                if not only or {group, case.fault, case.setup.trainer} & set(only):
                    yield Run(group, case, seed)


def perform(run: Run) -> Outcome:
    """Check one trainer, with its bug if it has one."""
    (trainer, actions, features, gamma), bug, fault, edit = run.case
    # Each case gets seeds and layouts of its own, so that runs are independent.
    seed = zlib.crc32(f"{run.case} {run.seed}".encode())
    wall, cpu = time.perf_counter(), time.process_time()
    with nullcontext() if edit is None else applied(edit):
        report = check_trainer(
            TRAINERS[trainer], actions=actions, features=features, gamma=gamma, seed=seed
        )
    if report.interrupted:
        raise KeyboardInterrupt
    causes = [r for r in report.results if r.status != "passed" and r.blocked_by is None]
    traced = {f"trace, {found.topic}": found.found for found in report.trace.findings}
    return Outcome(
        group=run.group,
        setup=str(run.case.setup),
        bug=bug,
        fault=fault,
        seed=run.seed,
        status=report.status,
        named=report.faults,
        trace_status=report.trace.status,
        trace_named=list(report.trace.faults),
        evidence={**traced, **{result.name: result.evidence for result in causes}},
        wall_seconds=round(time.perf_counter() - wall, 1),
        cpu_seconds=round(time.process_time() - cpu, 1),
    )


def record(outcome: Outcome, path: Path) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(outcome._asdict()) + "\n")
