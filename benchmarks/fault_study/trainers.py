"""The healthy trainers of the study: real libraries, under several ordinary settings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from examples import torch_ppo
from simple_rl_envs.checks import TrainingTask


class SB3Policy:
    """Calls `predict` as Stable-Baselines3's documentation does."""

    def __init__(self, model: Any, deterministic: bool) -> None:
        self.model, self.deterministic, self.state = model, deterministic, None

    def reset(self) -> None:
        self.state = None

    def __call__(self, observation: Any, action_mask: Any = None) -> Any:
        model, options = self.model, {"deterministic": self.deterministic}
        if (normalizer := model.get_vec_normalize_env()) is not None:
            observation = normalizer.normalize_obs(observation)
        if isinstance(model, MaskablePPO):
            options["action_masks"] = action_mask
        action, self.state = model.predict(observation, self.state, **options)
        return action


@dataclass(frozen=True)
class SB3:
    """A Stable-Baselines3 algorithm with its hyperparameters, as a trainer."""

    algorithm: Any
    options: dict[str, Any] = field(default_factory=dict)
    num_envs: int = 8
    normalize: bool = False
    deterministic: bool = True
    noise: float = 0.0

    def __call__(self, task: TrainingTask) -> SB3Policy:
        flat = task.actions == "hybrid"
        envs = DummyVecEnv([lambda: task.make_env(flatten_hybrid=flat)] * self.num_envs)
        if self.normalize:
            envs = VecNormalize(envs, gamma=task.gamma)
        options = {**self.options, "gamma": task.gamma, "seed": task.seed, "device": "cpu"}
        options["policy_kwargs"] = dict(options.get("policy_kwargs", {}))  # SB3 writes into it.
        if self.noise:
            zeros = np.zeros(envs.action_space.shape)
            options["action_noise"] = NormalActionNoise(zeros, zeros + self.noise)
        policy = "MlpLstmPolicy" if self.algorithm is RecurrentPPO else "MlpPolicy"
        model = self.algorithm(policy, envs, **options).learn(task.steps)
        return SB3Policy(model, self.deterministic)


def _net(*widths: int, **options: Any) -> dict[str, Any]:
    return {"policy_kwargs": {"net_arch": list(widths), **options}}


_PPO = {"n_steps": 32, "batch_size": 256, "n_epochs": 6, "learning_rate": 5e-3, **_net(32)}
_WIDE_PPO = {"n_steps": 64, "batch_size": 128, "n_epochs": 4, "learning_rate": 1e-3}
_REPLAY = {"buffer_size": 50_000, "batch_size": 64, "train_freq": 1}
_DQN = {**_REPLAY, "target_update_interval": 64, "exploration_fraction": 0.5, **_net(32)}
_SAC = {**_REPLAY, "learning_rate": 5e-3, "tau": 0.1, **_net(32)}
_TD3 = {**_REPLAY, "tau": 0.05, "learning_starts": 512, **_net(64, 64)}

TRAINERS: dict[str, Callable[[TrainingTask], Any]] = {
    "PPO": SB3(PPO, _PPO),
    "PPO, 64x64, entropy bonus": SB3(PPO, {**_WIDE_PPO, "ent_coef": 0.01}, num_envs=4),
    "PPO, VecNormalize": SB3(PPO, _PPO, normalize=True),
    "PPO, sampling": SB3(PPO, _PPO, deterministic=False),
    "PPO, defaults": SB3(PPO, num_envs=1),
    "A2C": SB3(A2C, {"learning_rate": 3e-3, **_net(32)}),
    "A2C, defaults": SB3(A2C, num_envs=4),
    "DQN": SB3(DQN, {**_DQN, "learning_rate": 5e-3}),
    "DQN, 3-step": SB3(DQN, {**_DQN, "learning_rate": 5e-3, "n_steps": 3}),
    "DQN, 64x64": SB3(
        DQN, {**_DQN, "learning_rate": 1e-3, "target_update_interval": 250, **_net(64, 64)}
    ),
    "SAC": SB3(SAC, _SAC),
    "SAC, fixed entropy": SB3(SAC, {**_SAC, "ent_coef": 0.2}),
    "TD3": SB3(TD3, _TD3, noise=0.3),
    "TD3, long warm-up": SB3(TD3, {**_TD3, "learning_starts": 25_000}, noise=0.3),
    "RecurrentPPO": SB3(
        RecurrentPPO,
        {**_PPO, "n_steps": 16, "batch_size": 256, "n_epochs": 4, **_net(32, lstm_hidden_size=16)},
        num_envs=16,
    ),
    "MaskablePPO": SB3(MaskablePPO, _PPO),
    "PyTorch example": torch_ppo.train,
}
