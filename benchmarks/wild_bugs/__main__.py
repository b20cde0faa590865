"""Check each trainer that the results lack, and print the tables.

From the repository's root: `python -m benchmarks.wild_bugs`.
"""

from __future__ import annotations

import argparse
import time
from importlib import import_module
from pathlib import Path

from tqdm import tqdm

from simple_rl_envs.checks import check_trainer

from .cases import BUGS
from .outcomes import Outcome, by_bug, by_healthy_trainer, load, record, totals


def check(trainer: str, commit: str) -> Outcome:
    import torch  # Printing stored results does without it.

    torch.set_num_threads(1)
    module, name = trainer.split(".")
    agent = getattr(import_module(f".{module}", __package__), name)
    start = time.process_time()
    report = check_trainer(agent.train, actions=agent.actions)
    return Outcome(
        trainer=trainer,
        commit=commit,
        status=report.status,
        faults=report.faults,
        trace_status=report.trace.status,
        trace_faults=list(report.trace.faults),
        probe_faults=list(dict.fromkeys(r.fault for r in report.results if r.fault)),
        cpu_seconds=round(time.process_time() - start, 1),
        text=str(report),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--results",
        type=Path,
        default=Path(__file__).with_name("first_try.jsonl"),
        help="where outcomes are kept; name a new file to measure afresh",
    )
    parser.add_argument("--commit", help="the commit of the checks, stored with each new outcome")
    arguments = parser.parse_args()

    done = load(arguments.results)
    trainers = dict.fromkeys(name for bug in BUGS for name in (bug.mended, bug.trainer))
    missing = [trainer for trainer in trainers if trainer not in done]
    if missing and not arguments.commit:
        parser.error(f"{len(missing)} trainers are still to be checked, which needs --commit")
    for trainer in tqdm(missing, unit="check", disable=None):
        record(check(trainer, arguments.commit), arguments.results)

    outcomes = load(arguments.results)
    print(totals(outcomes), by_bug(outcomes), by_healthy_trainer(outcomes), sep="\n\n")


if __name__ == "__main__":
    main()
