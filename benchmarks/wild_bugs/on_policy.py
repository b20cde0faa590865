"""A2C and PPO, each followed by its reported bugs."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical
from torch.nn.functional import mse_loss

from .common import Agent, Step, descend, mlp, tensor

if TYPE_CHECKING:
    from simple_rl_envs.checks import TrainingTask


class A2C(Agent):
    rollout_steps = 5
    gae_lambda = 1.0
    learning_rate = 1e-2

    def __init__(self, task: TrainingTask) -> None:
        super().__init__(task)
        self.actor = mlp(self.obs_size, self.action_space.n, nn.Tanh)
        self.critic = mlp(self.obs_size, 1, nn.Tanh)
        parameters = [*self.actor.parameters(), *self.critic.parameters()]
        self.optimizer = torch.optim.Adam(parameters, self.learning_rate)

    @torch.no_grad()
    def predict(self, obs: np.ndarray) -> int:
        return int(self.actor(tensor(obs)).argmax())

    @torch.no_grad()
    def explore(self) -> np.ndarray:
        return Categorical(logits=self.actor(tensor(self.obs))).sample().numpy()

    def learn(self) -> None:
        while self.steps < self.total_steps:
            self.update([self.step(self.explore()) for _ in range(self.rollout_steps)])

    @torch.no_grad()
    def advantages_and_returns(self, rollout: Sequence[Step]) -> tuple[Tensor, Tensor]:
        obs, _, reward, next_obs, terminated, truncated = map(tensor, stacked(rollout))
        value, next_value = self.critic(obs).squeeze(-1), self.critic(next_obs).squeeze(-1)
        delta = reward + self.gamma * (1 - terminated) * next_value - value
        carry = self.gamma * self.gae_lambda * (1 - terminated) * (1 - truncated)
        advantage = delta.clone()
        for t in reversed(range(len(rollout) - 1)):
            advantage[t] += carry[t] * advantage[t + 1]
        return advantage.flatten(), (advantage + value).flatten()

    def update(self, rollout: Sequence[Step]) -> None:
        obs, action = choices(rollout)
        advantage, returns = self.advantages_and_returns(rollout)
        policy = Categorical(logits=self.actor(obs))
        policy_loss = -(policy.log_prob(action) * advantage).mean()
        value_loss = mse_loss(self.critic(obs).squeeze(-1), returns)
        descend(self.optimizer, policy_loss + 0.5 * value_loss - 0.02 * policy.entropy().mean())


def stacked(rollout: Sequence[Step]) -> Step:
    return Step(*map(np.stack, zip(*rollout, strict=True)))


def choices(rollout: Sequence[Step]) -> tuple[Tensor, Tensor]:
    """The observations and the actions taken on them, one row a sample."""
    steps = stacked(rollout)
    return tensor(steps.obs).flatten(0, 1), torch.as_tensor(steps.action).flatten()


class RolloutNotFlushed(A2C):
    def learn(self) -> None:
        rollout: deque[Step] = deque(maxlen=self.rollout_steps)
        while self.steps < self.total_steps:
            rollout.append(self.step(self.explore()))
            if len(rollout) == self.rollout_steps:
                self.update(rollout)


class PPO(A2C):
    rollout_steps = 16
    gae_lambda = 0.95
    learning_rate = 5e-3
    epochs = 4

    def update(self, rollout: Sequence[Step]) -> None:
        obs, action = choices(rollout)
        old_log_prob = self.log_prob(obs, action)
        advantage, returns = self.advantages_and_returns(rollout)
        for _ in range(self.epochs):
            self.epoch(obs, action, old_log_prob, advantage, returns)

    @torch.no_grad()
    def log_prob(self, obs: Tensor, action: Tensor) -> Tensor:
        return Categorical(logits=self.actor(obs)).log_prob(action)

    def epoch(
        self, obs: Tensor, action: Tensor, old_log_prob: Tensor, advantage: Tensor, returns: Tensor
    ) -> None:
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        for rows in torch.randperm(len(obs)).split(64):
            policy = Categorical(logits=self.actor(obs[rows]))
            ratio = (policy.log_prob(action[rows]) - old_log_prob[rows]).exp()
            objective = self.objective(ratio, advantage[rows]).mean()
            value_loss = mse_loss(self.critic(obs[rows]).squeeze(-1), returns[rows])
            descend(self.optimizer, -objective + 0.5 * value_loss - 0.02 * policy.entropy().mean())

    def objective(self, ratio: Tensor, advantage: Tensor) -> Tensor:
        return torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)


class ObjectiveNegatedTwice(PPO):
    def objective(self, ratio: Tensor, advantage: Tensor) -> Tensor:
        return -super().objective(ratio, advantage)


class ReturnsRecomputed(PPO):
    def update(self, rollout: Sequence[Step]) -> None:
        obs, action = choices(rollout)
        old_log_prob = self.log_prob(obs, action)
        for _ in range(self.epochs):
            self.epoch(obs, action, old_log_prob, *self.advantages_and_returns(rollout))
