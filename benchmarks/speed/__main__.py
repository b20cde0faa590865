"""Runs ours and each peer in turns, and prints the medians and their ratio as Markdown."""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

from . import memory
from .cases import Case, Run, cases


def rate(run: Run) -> float:
    """Steps a second, over at least 50 ms, so that fast and slow runs warm the caches alike."""
    began, steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - began) < 0.05:
        steps += run()
    return steps / seconds


def race(case: Case, rounds: int) -> list[float]:
    """The medians of our rate, the peer's, and their ratio, after a round to warm up."""
    ours, peer = case.ours(), case.peer()
    rates = [(rate(ours), rate(peer)) for _ in range(rounds + 1)][1:]
    return list(map(statistics.median, zip(*((a, b, a / b) for a, b in rates), strict=True)))


def shown(steps_a_second: float) -> str:
    if steps_a_second < 100:
        return f"{1000 / steps_a_second:.0f} ms"
    return f"{steps_a_second / 1e6:.3g} M/s"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("-k", default="", help="only the cases whose names contain this")
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--plot", type=Path, help="write a picture here (needs Matplotlib)")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    chosen, ratios = [case for case in cases() if arguments.k in case.name], []
    print("| case | ours | peer | peer's rate | ratio | target |\n|---|--:|---|--:|--:|--:|")
    for case in chosen:
        ours, peer, ratio = race(case, arguments.rounds)
        ratios.append(ratio)
        verdict = f"{case.target:.2g}" + ("" if ratios[-1] >= case.target else " (missed)")
        cells = [case.name, shown(ours), case.peer_name, shown(peer), f"{ratios[-1]:.3g}", verdict]
        print("|", " | ".join(cells), "|", flush=True)
    if arguments.k in "memory" and sys.platform != "win32":
        print("", *memory.report(), sep="\n")
    if arguments.plot:
        from .plot import plot

        plot(chosen, ratios, arguments.plot)


if __name__ == "__main__":
    main()
