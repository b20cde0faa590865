"""What a check costs, against the bare program until it reaches the same step. For Linux.

From the repository's root, with the `sb3` extra and psutil: `python -m benchmarks.trace_cost`.
`python -m benchmarks.trace_cost python train.py` measures another program. The bare run is not
guarded, so it writes whatever that program writes. What JAX spends on compiling is given apart.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.program.launch import ONE_THREAD
from simple_rl_envs.checks.trainer.trace.storage import load

_ALGORITHMS = {
    "stable_baselines3": ("PPO", "A2C", "DQN", "SAC", "TD3", "DDPG"),
    "sb3_contrib": ("TRPO", "RecurrentPPO", "QRDQN", "TQC", "CrossQ"),
}
_CONTINUOUS = ("SAC", "TD3", "DDPG", "TQC", "CrossQ")
_SAMPLING_SECONDS = 0.05
# The two take turns so many times, and each figure is a median.
_RUNS = 3
_FIGURES = (
    "trace",
    "whole check",
    "bare program",
    "more memory, MB",
    "compiling",
    "bare compiling",
)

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
if os.environ["KIND"] == "several" and importlib.util.find_spec("pettingzoo"):
    from pettingzoo.utils.conversions import aec_to_parallel_wrapper as wrapper
    wrapper.step = counted(wrapper.step)
if os.environ["KIND"] == "pure":  # Compiled steps are taken to cost nothing.
    import jax
    from gymnax.environments.environment import Environment

    def step(*arguments, real=Environment.step, **options):
        jax.debug.callback(lambda: os.killpg(0, signal.SIGKILL))
        return real(*arguments, **options)

    Environment.step = step
"""
# This stops a program's CPU clock while JAX traces, lowers and compiles. A guarded program can keep
# no file, so the sum is shown as the name of its process.
_STOPWATCH = """
import contextlib, pathlib, time
from jax._src import dispatch
clock, logged, depth, compiling = time.process_time, dispatch.log_elapsed_time, 0, 0.0

@contextlib.contextmanager
def timed(*arguments, **options):
    global depth, compiling
    depth, began = depth + 1, clock()
    try:
        with logged(*arguments, **options):
            yield
    finally:
        depth -= 1
        if not depth:
            compiling += clock() - began
            pathlib.Path("/proc/self/comm").write_text(f"jax={compiling:.2f}")

dispatch.log_elapsed_time, time.process_time = timed, lambda: clock() - compiling
"""


class Cost(NamedTuple):
    """Of a command and all its processes: CPU seconds but for compiling, and the peak in MB."""

    seconds: float
    compiling: float
    memory: float
    output: str


def cost(command: Sequence[str], start_up: str = "", **variables: str) -> Cost:
    """`start_up` is code that the program's Python runs first."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sitecustomize.py").write_text(start_up)
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        return _watched(command, {**ONE_THREAD, "PYTHONPATH": path, **variables})


def _watched(command: Sequence[str], variables: Mapping[str, str]) -> Cost:
    process = psutil.Popen(
        command,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )
    seconds, compiling, peak, ended = {}, {}, 0, threading.Event()

    def watch() -> None:
        """The guard's processes are not all waited for, so their times are read as they run."""
        nonlocal peak
        while not ended.wait(_SAMPLING_SECONDS):
            try:
                family = [process, *process.children(recursive=True)]
                seconds.update({own.pid: sum(own.cpu_times()[:2]) for own in family})
                names = {own.pid: own.name().partition("jax=")[2] for own in family}
                compiling.update({pid: float(name) for pid, name in names.items() if name})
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
    compiled = sum(compiling.values())
    return Cost(sum(seconds.values()) - compiled, compiled, peak / 2**20, output)


def measure(name: str, command: Sequence[str]) -> float:
    """Print a row of the table, and return the CPU time from the first step on."""
    check = [sys.executable, "-m", "simple_rl_envs", "check", "--json", "--methods", "trace"]
    with tempfile.TemporaryDirectory() as folder:  # This run also warms the caches of files.
        cost([*check, "--record", str(path := Path(folder, "run.npz")), "--", *command])
        with path.open("rb") as file:
            recording = load(file)
    stopwatch = _STOPWATCH if recording.networks.framework == "JAX" else ""
    kind = "pure" if recording.environment.pure else "several" if recording.teams else "one"
    in_the_program = "import os\nif 'SIMPLE_RL_CHECK' in os.environ:\n    exec({!r})"
    rows, verdicts = [], set()
    for _ in range(_RUNS):
        checked = cost([*check, "--", *command], in_the_program.format(stopwatch))
        trace = Report.from_json(checked.output).trace
        bare = cost(command, stopwatch + _STOPPER, STEPS=str(trace.steps), KIND=kind)
        verdicts.add(", ".join(f"`{fault}`" for fault in trace.faults) or trace.status)
        times = trace.seconds, checked.seconds, bare.seconds
        rows.append((*times, checked.memory - bare.memory, checked.compiling, bare.compiling))
    figures = [f"{statistics.median(column):.1f}" for column in zip(*rows, strict=True)]
    print(f"| {name} | {' or '.join(sorted(verdicts))} | {' | '.join(figures)} |", flush=True)
    return statistics.median(row[0] for row in rows)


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
    columns = ("program", "verdict", *_FIGURES)
    print(f"| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")
    seconds = [measure(name, command) for name, command in chosen.items()]
    print(f"\nThe median trace takes {statistics.median(seconds):.1f} s.")


if __name__ == "__main__":
    main()
