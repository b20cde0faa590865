"""Races ours against each peer in separate runs, and prints the medians as Markdown."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import median

from tqdm import trange

from . import memory
from .race import chosen_cases, race_all

PACKAGES = ("numpy", "numba", "jax", "gymnasium", "pettingzoo", "mpe2", "gymnax")


def shown(steps_a_second: float) -> str:
    if steps_a_second < 100:
        return f"{1000 / steps_a_second:.0f} ms"
    return f"{steps_a_second / 1e6:.3g} M/s"


def installed(package: str) -> str:
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        return f"no {package}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("-k", default="", help="only the cases whose names contain this")
    parser.add_argument("--runs", type=int, default=3, help="each in a new process")
    parser.add_argument("--rounds", type=int, default=11, help="for each case, in each run")
    parser.add_argument("--plot", type=Path, help="write a picture here (needs Matplotlib)")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    runs = []
    for _ in trange(arguments.runs, unit="run", disable=None):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            runs.append(process.submit(race_all, arguments.k, arguments.rounds).result())

    chosen, medians = chosen_cases(arguments.k), []
    print("| case | ours | peer | peer's rate | ratio | range |")
    print("|---|--:|---|--:|--:|--:|")
    for case, *results in zip(chosen, *runs, strict=True):
        ours, peer, ratios = zip(*results, strict=True)
        medians.append(median(ratios))
        cells = [case.name, shown(median(ours)), case.peer_name, shown(median(peer))]
        cells += [f"{medians[-1]:.3g}", f"{min(ratios):.3g} to {max(ratios):.3g}"]
        print("|", " | ".join(cells), "|")
    print(f"\nPython {sys.version.split()[0]}, {', '.join(map(installed, PACKAGES))}", flush=True)
    if arguments.k in "memory" and sys.platform != "win32":
        print("", *memory.report(), sep="\n")
    if arguments.plot:
        from .plot import plot

        plot(chosen, medians, arguments.plot)


if __name__ == "__main__":
    main()
