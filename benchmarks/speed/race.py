"""One run: ours and the peer take turns, case after case."""

import time
from statistics import median

from .cases import Case, Run, cases


def chosen_cases(part_of_name: str) -> list[Case]:
    return [case for case in cases() if part_of_name in case.name]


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
    return list(map(median, zip(*((a, b, a / b) for a, b in rates), strict=True)))


def race_all(part_of_name: str, rounds: int) -> list[list[float]]:
    return [race(case, rounds) for case in chosen_cases(part_of_name)]
