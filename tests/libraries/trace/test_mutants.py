"""No change to an update that alters its gradients gets a pass with an unchanged rule.

The environment variable MUTANTS says how many to trace of each trainer. `-s` shows each outcome.
"""

import os
import random
from types import SimpleNamespace

import gymnasium as gym
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from support.mutation import mutants
from support.trainers import off_policy, on_policy
from support.trainers.common import Variations
from support.trainers.tracing import TRAINERS, traced

COUNT = int(os.environ.get("MUTANTS", "3"))
UPDATES = {
    "ppo: entropy-bonus": [
        on_policy._with_targets,
        on_policy._policy_loss,
        on_policy._clipped,
        on_policy._value_loss,
    ],
    "dqn: double": [off_policy.build_dqn],
    "sac:": [off_policy.build_sac],
}


def gradients(line):
    """All that the optimizers are given in a short run without the trace, or None for a crash."""
    name, _, words = line.partition(":")
    env_id = "MountainCarContinuous-v0" if name == "sac" else "CartPole-v1"
    steps = 128 if name == "ppo" else off_policy.COPIES * (off_policy.WARM_UP + 4)
    task = SimpleNamespace(seed=0, gamma=0.9, steps=steps)
    task.make_env, seen = lambda: gym.make(env_id, max_episode_steps=16), []

    def keep(optimizer, *_):
        own = (each.grad for group in optimizer.param_groups for each in group["params"])
        seen.extend(each.flatten().clone() for each in own if each is not None)

    with register_optimizer_step_pre_hook(keep):
        try:
            TRAINERS[name](task, Variations(words))
        except (RuntimeError, IndexError, ValueError, TypeError):
            return None
    return torch.cat(seen)


def changed_figures(sound, trace):
    """A figure that has bounds counts only if they exclude each other."""
    for name in sorted(sound.rule.keys() | trace.rule.keys()):
        if name in sound.intervals and name in trace.intervals:
            lows, highs = zip(sound.intervals[name], trace.intervals[name], strict=True)
            if max(lows) < min(highs) + 1e-3:
                continue
        due = sound.rule.get(name)
        if trace.rule.get(name) != (pytest.approx(due, rel=0.02) if type(due) is float else due):
            yield name


@pytest.mark.parametrize("line", UPDATES)
def test_a_mutant_is_noticed(line):
    sound, due = traced(line).trace, gradients(line)
    assert sound.status == "passed"
    candidates = [mutant for function in UPDATES[line] for mutant in mutants(function)]
    random.Random(0).shuffle(candidates)
    outcomes = {}
    for mutant in candidates:
        with mutant.applied():
            found = gradients(line)
            # One that changes a network's size is another trainer, and no other update.
            if found is None or found.shape != due.shape or torch.allclose(found, due):
                continue
            trace = traced(line).trace
        is_pass = trace.status == "passed"
        told = list(changed_figures(sound, trace)) if is_pass else [trace.status, *trace.faults]
        outcomes[mutant.change] = told
        print(mutant.change, told)
        if len(outcomes) == COUNT:
            break
    assert outcomes
    assert [change for change, told in outcomes.items() if not told] == []
