"""Run the study, or what is missing of it, and print its tables.

From the repository's root: `python -m benchmarks.fault_study`.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import torch
from tqdm import tqdm

from .outcomes import by_case, load, totals
from .study import GROUPS, perform, plan, record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101])
    parser.add_argument("--only", nargs="+", default=[], help="groups, faults or trainers")
    parser.add_argument(
        "--results",
        type=Path,
        default=Path(__file__).with_name("results.jsonl"),
        help="where outcomes are kept; name a new file to measure afresh",
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    done = {(outcome.setup, outcome.bug, outcome.seed) for outcome in load(arguments.results)}
    missing = [
        run
        for run in plan(arguments.seeds, arguments.only)
        if (str(run.case.setup), run.case.bug, run.seed) not in done
    ]
    for run in tqdm(missing, unit="check", disable=None):
        record(perform(run), arguments.results)

    outcomes = load(arguments.results)
    print(totals(outcomes), *(by_case(outcomes, group) for group in GROUPS), sep="\n\n")


if __name__ == "__main__":
    main()
