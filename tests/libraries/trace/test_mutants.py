"""Any change to an update that alters its gradients is a fault, or departs from its baseline.

The environment variable MUTANTS says how many to trace of each trainer. `-s` shows each outcome.
"""

import os
import random
from types import SimpleNamespace

import gymnasium as gym
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from simple_rl_envs.checks.trainer.intent.baseline_file import baseline_text
from simple_rl_envs.checks.trainer.intent.rules import rule_of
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


@pytest.mark.parametrize("line", UPDATES)
def test_a_mutant_fails_the_check(line, tmp_path):
    sound, due = traced(line).trace, gradients(line)
    assert sound.status == "passed"
    (baseline := tmp_path / "rule.toml").write_text(baseline_text(rule_of(sound)))
    # Exploration is no part of the update, and its figures are only estimated.
    candidates = [mutant for own in UPDATES[line] for mutant in mutants(own, spared=["act"])]
    random.Random(0).shuffle(candidates)
    outcomes = {}
    for mutant in candidates:
        with mutant.applied():
            found = gradients(line)
            # One that changes a network's size is another trainer, and no other update.
            if found is None or found.shape != due.shape or torch.allclose(found, due):
                continue
            report = traced(line, baseline=baseline)
        outcomes[mutant.change] = report.status
        changed = [own.name for own in report.compared("differs")]
        print(mutant.change, "|", report.status, report.trace.status, report.trace.faults, changed)
        if len(outcomes) == COUNT:
            break
    assert outcomes
    assert [change for change, status in outcomes.items() if status != "failed"] == []
