"""What every trainer here starts from: its copies of the environment, and small networks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from simple_rl_envs.checks import TrainingTask


class Step(NamedTuple):
    """One step of every copy. At an episode's end `next_obs` is its final observation."""

    obs: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_obs: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


def mlp(inputs: int, outputs: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 64), activation(), nn.Linear(64, outputs))


def tensor(array: Any) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


class Agent:
    """One training run. A subclass says how to `learn`, and how to `predict` the greedy action."""

    actions = "discrete"
    num_envs = 8

    def __init__(self, task: TrainingTask) -> None:
        torch.manual_seed(task.seed)
        self.rng = np.random.default_rng(task.seed)
        self.gamma, self.total_steps, self.steps = task.gamma, task.steps, 0
        self.envs = [task.make_env() for _ in range(self.num_envs)]
        self.obs = np.stack([env.reset(seed=task.seed + i)[0] for i, env in enumerate(self.envs)])
        self.obs_size, self.action_space = self.obs.shape[1], self.envs[0].action_space

    @classmethod
    def train(cls, task: TrainingTask) -> Callable[[np.ndarray], Any]:
        agent = cls(task)
        agent.learn()
        return agent.predict

    def learn(self) -> None:
        raise NotImplementedError

    def predict(self, obs: np.ndarray) -> Any:
        raise NotImplementedError

    def to_env(self, action: np.ndarray) -> np.ndarray:
        return action

    def step(self, action: np.ndarray) -> Step:
        results = [env.step(a)[:4] for env, a in zip(self.envs, self.to_env(action), strict=True)]
        next_obs, reward, terminated, truncated = map(np.array, zip(*results, strict=True))
        step = Step(self.obs, action, reward, next_obs, terminated, truncated)
        self.obs = next_obs.copy()
        for i in np.flatnonzero(terminated | truncated):
            self.obs[i] = self.envs[i].reset()[0]
        self.steps += self.num_envs
        return step
