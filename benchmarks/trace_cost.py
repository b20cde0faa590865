"""What a check costs, against the bare program until it reaches the same step. For Linux.

From the repository's root, with the `sb3` extra and psutil: `python -m benchmarks.trace_cost`.
`python -m benchmarks.trace_cost python train.py` measures another program. The bare run is not
guarded, so it writes whatever that program writes.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from simple_rl_envs.checks import Report

_ALGORITHMS = {
    "stable_baselines3": ("PPO", "A2C", "DQN", "SAC", "TD3", "DDPG"),
    "sb3_contrib": ("TRPO", "RecurrentPPO", "QRDQN", "TQC", "CrossQ"),
}
_CONTINUOUS = ("SAC", "TD3", "DDPG", "TQC", "CrossQ")
_SAMPLING_SECONDS = 0.05

# As `sitecustomize`, this ends a program and its forked workers at a step of their environments.
_STOPPER = """
import importlib.util, multiprocessing, os, signal
left = multiprocessing.RawValue("d", int(os.environ["STEPS"]))

def counted(step):
    def method(self, action):
        left.value -= 1
        if left.value < 0:
            os.killpg(0, signal.SIGKILL)
        return step(self, action)
    return method

for name in ("gymnasium", "gym"):
    if importlib.util.find_spec(name):
        wrapper = importlib.import_module(name + ".wrappers").OrderEnforcing
        wrapper.step = counted(wrapper.step)
if os.environ["AGENTS"] == "several" and importlib.util.find_spec("pettingzoo"):
    from pettingzoo.utils.conversions import aec_to_parallel_wrapper as wrapper
    wrapper.step = counted(wrapper.step)
"""


class Cost(NamedTuple):
    """Of a command and all its processes: CPU seconds, and the peak of their memory in MB."""

    seconds: float
    memory: float
    output: str


def cost(command: Sequence[str], **variables: str) -> Cost:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", **variables}
    process = psutil.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )
    seconds, peak, ended = {}, 0, threading.Event()

    def watch() -> None:
        """The guard's processes are not all waited for, so their times are read as they run."""
        nonlocal peak
        while not ended.wait(_SAMPLING_SECONDS):
            try:
                family = [process, *process.children(recursive=True)]
                seconds.update({own.pid: sum(own.cpu_times()[:2]) for own in family})
                peak = max(peak, sum(own.memory_info().rss for own in family))
            except psutil.NoSuchProcess:
                continue

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        output, _ = process.communicate()
    finally:
        if process.poll() is None:  # Ctrl-C does not reach its session.
            process.terminate()
        ended.set()
    watcher.join()
    return Cost(sum(seconds.values()), peak / 2**20, output)


def measure(name: str, command: Sequence[str]) -> float:
    """Print a row of the table, and return the CPU time from the first step on."""
    check = [sys.executable, "-m", "simple_rl_envs", "check", "--json", "--methods", "trace"]
    checked = cost([*check, "--", *command])
    trace = Report.from_json(checked.output).trace
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sitecustomize.py").write_text(_STOPPER)
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        agents = "several" if "networks" in trace.rule else "one"
        bare = cost(command, PYTHONPATH=path, STEPS=str(trace.steps), AGENTS=agents)
    verdict = ", ".join(f"`{fault}`" for fault in trace.faults) or trace.status
    figures = f"{trace.seconds:.1f} | {checked.seconds:.1f} | {bare.seconds:.1f}"
    print(f"| {name} | {verdict} | {figures} | {checked.memory - bare.memory:.0f} |", flush=True)
    return trace.seconds


def programs() -> dict[str, list[str]]:
    found = {}
    for module, names in _ALGORITHMS.items():
        for name in names:
            policy = "MlpLstmPolicy" if name == "RecurrentPPO" else "MlpPolicy"
            env_id = "Pendulum-v1" if name in _CONTINUOUS else "CartPole-v1"
            source = f"import {module} as m; m.{name}({policy!r}, {env_id!r}, seed=0).learn(10**6)"
            found[name] = [sys.executable, "-c", source]
    return found


def main() -> None:
    chosen = {sys.argv[-1]: sys.argv[1:]} if sys.argv[1:] else programs()
    print("| program | verdict | trace, s | whole check, s | bare, s | more memory, MB |")
    print("| --- " * 6 + "|")
    seconds = [measure(name, command) for name, command in chosen.items()]
    print(f"\nThe median trace takes {statistics.median(seconds):.1f} s.")


if __name__ == "__main__":
    main()
