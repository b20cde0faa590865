"""Check ML-Agents' PPO, with and without an LSTM, and its POCA.

python examples/check_mlagents.py [CHECK ...]
"""

import sys

import numpy as np
from mlagents.torch_utils import torch
from mlagents_train import LSTM, PPO, Policy, TeamPolicy, changed, train

from simple_rl_envs.checks import check_trainer


class ScaledPolicy(Policy):
    """It has learned on the step protocol's [-1, 1], and is asked in Gymnasium's bounds."""

    def __init__(self, trainer, space):
        super().__init__(trainer)
        self.space = space

    def __call__(self, observation, action_mask=None):
        action = super().__call__(observation, action_mask)
        if isinstance(action, dict):
            return {**action, "continuous": scaled(action["continuous"], self.space["continuous"])}
        return scaled(action, self.space) if self.spec.action_spec.is_continuous() else action


def scaled(action, box):
    return (box.low + (action + 1) / 2 * (box.high - box.low)).astype(np.float32)


def train_ppo(task, **changes):
    signals = {"extrinsic": {"gamma": task.gamma}}
    config = changed(PPO, max_steps=task.steps, reward_signals=signals, **changes)
    (trainer,) = train(task.make_base_env(num_envs=8), config, task.seed).values()
    if task.multi_agent:
        return TeamPolicy(trainer)
    return ScaledPolicy(trainer, task.make_env().action_space)


def train_lstm(task):
    return train_ppo(task, network_settings=LSTM)


def train_poca(task):
    return train_ppo(task, trainer_type="poca")


CHECKS = {
    "discrete": (train_ppo, {"features": ["masks", "images", "branches", "groups"]}),
    "continuous": (train_ppo, {"actions": "continuous"}),
    "hybrid": (train_ppo, {"actions": "hybrid"}),
    "lstm": (train_lstm, {"features": ["memory"]}),
    "poca": (train_poca, {"features": ["groups"], "probes": ["Agents", "Gift"]}),
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or CHECKS:
        trainer, options = CHECKS[name]
        print(f"{name}\n{check_trainer(trainer, **options)}\n")
