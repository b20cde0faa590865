"""Time the default check of the built-in learner and of a small PPO, start-up included.

From the repository's root: `python -m benchmarks.fault_study.timing`.
"""

import os
import subprocess
import sys
import time
from statistics import median

CHECKS = {
    "the built-in learner": ["--inject", "none"],
    "a small SB3 PPO": ["examples/check_sb3.py:train_ppo"],
}
REPEATS = 3


def measure(arguments: list[str]) -> tuple[float, float]:
    """The wall and CPU seconds of one check, which must pass."""
    command = [sys.executable, "-m", "simple_rl_envs", "check", *arguments]
    wall, cpu = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - wall, sum(os.times()[2:4]) - cpu


if __name__ == "__main__":
    for name, arguments in CHECKS.items():
        wall, cpu = map(median, zip(*(measure(arguments) for _ in range(REPEATS)), strict=True))
        print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU (median of {REPEATS})")
