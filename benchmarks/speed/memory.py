"""Peak memory, each figure from a process of its own. It needs Linux or macOS."""

import subprocess
import sys

_SCRIPT = """
import resource, sys
import gymnasium as gym

env = gym.{make}
env.reset(seed=0)
actions = [env.action_space.sample() for _ in range({actions})]
for total in {marks}:
    for step in range(total):
        result = env.step(actions[step % len(actions)])
        if result[2] is True or result[3] is True:
            env.reset()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6)
"""
_ID = "'simple_rl_envs:SimpleRL/Goal-v0'"


def peaks(make: str, actions: int, marks: list[int]) -> list[float]:
    """The process's peak in MB, after each further number of steps."""
    script = _SCRIPT.format(make=make, actions=actions, marks=marks)
    # Through a shell that forks, since a child inherits the peak of the process that it was.
    command = ["sh", "-c", '"$0" -c "$1"; exit $?', sys.executable, script]
    return list(map(float, subprocess.check_output(command, text=True).split()))


def report() -> list[str]:
    """The figures, as sentences."""
    (million,) = peaks(f"make_vec({_ID}, 1_000_000, backend='numpy')", 3, [120])
    early, late = peaks(f"make({_ID})", 1000, [100_000, 9_900_000])
    return [
        f"A million rows of Goal peak at {million:.0f} MB.",
        f"One agent: {early:.1f} MB after 100,000 steps, and {late:.1f} MB after ten million.",
    ]
