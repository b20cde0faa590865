"""A trace is bounded by counts, and a limit that is reached gives no verdict."""

import dataclasses
import time

import gymnasium as gym
import numpy as np
import torch

from simple_rl_envs.checks import check_trainer
from simple_rl_envs.checks.trainer.trace import session
from support.trainers.common import floats
from support.trainers.tracing import traced


def test_a_slow_machine_gets_the_same_trace(monkeypatch):
    usual = traced("ppo: flags-merged").trace
    for name in ("time", "monotonic", "perf_counter", "process_time", "thread_time"):
        clock = getattr(time, name)
        monkeypatch.setattr(time, name, lambda clock=clock: 100 * clock())
    slow = traced("ppo: flags-merged").trace
    assert slow.seconds > 10 * usual.seconds
    assert dataclasses.replace(slow, seconds=usual.seconds) == usual


def test_a_full_recording_is_no_fault_and_no_pass(monkeypatch):
    monkeypatch.setattr(session, "MOST_OBSERVATIONS", 400)
    report = traced("ppo:")
    assert (report.status, report.faults) == ("inconclusive", []), report
    assert "the recording was full" in report.trace.reason


def long_rollouts(task, steps=1024, copies=128):
    """A sound actor-critic that collects 131,072 steps before its first update."""
    torch.manual_seed(task.seed)
    envs = gym.vector.SyncVectorEnv([task.make_env] * copies, autoreset_mode="SameStep")
    size = envs.single_observation_space.shape[0]
    actor, critic = torch.nn.Linear(size, 2), torch.nn.Linear(size, 1)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()])
    observations, _ = envs.reset(seed=task.seed)
    for _ in range(task.steps // (steps * copies) + 1):
        rollout = []
        for _ in range(steps):
            seen = floats(observations)
            with torch.no_grad():
                actions = torch.distributions.Categorical(logits=actor(seen)).sample()
                observations, rewards, terminated, truncated, info = envs.step(actions.numpy())
                final = observations.copy()
                for row in np.flatnonzero(terminated | truncated):
                    final[row] = info["final_obs"][row]
                later = task.gamma * floats(~terminated) * critic(floats(final))[:, 0]
                targets = floats(rewards) + later
                rollout.append((seen, actions, targets, targets - critic(seen)[:, 0]))
        seen, actions, targets, advantages = map(torch.cat, zip(*rollout, strict=True))
        for rows in torch.randperm(len(seen)).chunk(512):
            policy = torch.distributions.Categorical(logits=actor(seen[rows]))
            gain = advantages[rows] * policy.log_prob(actions[rows])
            optimizer.zero_grad()
            ((critic(seen[rows])[:, 0] - targets[rows]) ** 2 - gain).mean().backward()
            optimizer.step()


def test_a_rollout_of_131_072_steps_passes():
    report = check_trainer(long_rollouts, methods=["trace"])
    assert report.passed, report
    assert report.trace.steps >= 131_072
