"""DDPG, TD3 and SAC, each followed by its reported bugs."""

from __future__ import annotations

from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn.functional import mse_loss

from .common import descend, mlp, tensor
from .replay import Batch, OffPolicy, PrioritizedBuffer, soft_update

if TYPE_CHECKING:
    from simple_rl_envs.checks import TrainingTask


class Critics(nn.Module):
    def __init__(self, inputs: int, count: int) -> None:
        super().__init__()
        self.nets = nn.ModuleList(mlp(inputs, 1) for _ in range(count))

    def forward(self, obs: Tensor, action: Tensor) -> list[Tensor]:
        both = torch.cat([obs, action], 1)
        return [net(both).squeeze(1) for net in self.nets]


class DDPG(OffPolicy):
    """Actions lie within [-1, 1] until they are handed to the environment."""

    actions = "continuous"
    gradient_steps = 2
    actor_learning_rate = 3e-3
    num_critics = 1
    outputs_per_action = 1
    policy_delay = 1
    tau = 0.2

    def __init__(self, task: TrainingTask) -> None:
        super().__init__(task)
        self.action_size = self.action_space.shape[0]
        self.actor = mlp(self.obs_size, self.outputs_per_action * self.action_size)
        self.critics = Critics(self.obs_size + self.action_size, self.num_critics)
        self.target_actor, self.target_critics = deepcopy(self.actor), deepcopy(self.critics)
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), self.actor_learning_rate)
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), self.learning_rate)

    def to_env(self, action: np.ndarray) -> np.ndarray:
        low, high = self.action_space.low, self.action_space.high
        return (low + (action + 1) / 2 * (high - low)).astype(np.float32)

    @torch.no_grad()
    def predict(self, obs: np.ndarray) -> np.ndarray:
        return self.to_env(self.actor(tensor(obs))[: self.action_size].tanh().numpy())

    @torch.no_grad()
    def explore(self) -> np.ndarray:
        shape = (self.num_envs, self.action_size)
        if self.steps < self.total_steps // 4:
            return self.rng.uniform(-1, 1, shape)
        action = self.actor(tensor(self.obs)).tanh().numpy()
        return np.clip(action + self.rng.normal(0, 0.3, shape), -1, 1)

    def next_action(self, batch: Batch) -> Tensor:
        return self.target_actor(batch.next_obs).tanh()

    def next_value(self, batch: Batch) -> Tensor:
        return self.target_critics(batch.next_obs, self.next_action(batch))[0]

    def critic_loss(self, batch: Batch, target: Tensor) -> Tensor:
        return sum(mse_loss(q, target) for q in self.critics(batch.obs, batch.action))

    def update_actor(self, obs: Tensor) -> None:
        descend(self.actor_optimizer, -self.critics(obs, self.actor(obs).tanh())[0].mean())

    def update_targets(self) -> None:
        soft_update(self.target_actor, self.actor, self.tau)
        soft_update(self.target_critics, self.critics, self.tau)

    def update(self, batch: Batch) -> None:
        with torch.no_grad():
            target = self.td_target(batch, self.next_value(batch))
        descend(self.critic_optimizer, self.critic_loss(batch, target))
        if self.updates % self.policy_delay == 0:
            self.update_actor(batch.obs)
            self.update_targets()


class ActionGradientLost(DDPG):
    def update_actor(self, obs: Tensor) -> None:
        # The report's TensorFlow asks for dQ/da behind a stop_gradient and gets None. Given None
        # as the gradient of the actions, it takes ones.
        descend(self.actor_optimizer, -self.actor(obs).tanh().sum())


class TD3(DDPG):
    num_critics = 2
    policy_delay = 2
    gradient_steps = 4

    def smooth(self, action: Tensor) -> Tensor:
        return (action + (0.2 * torch.randn_like(action)).clamp(-0.5, 0.5)).clamp(-1, 1)

    def next_value(self, batch: Batch) -> Tensor:
        return torch.min(*self.target_critics(batch.next_obs, self.smooth(self.next_action(batch))))


class NextActionFromCurrentState(TD3):
    def next_action(self, batch: Batch) -> Tensor:
        return self.target_actor(batch.obs).tanh()


class NoTargetSmoothing(TD3):
    def smooth(self, action: Tensor) -> Tensor:
        return action


class CriticLossQuartered(TD3):
    def critic_loss(self, batch: Batch, target: Tensor) -> Tensor:
        error = torch.stack(self.critics(batch.obs, batch.action), 1) - target.unsqueeze(1)
        return 0.5 * error.square().mean()


class BatchReused(TD3):
    def optimize(self) -> None:
        batch = self.buffer.sample(self.batch_size)
        for _ in range(self.gradient_steps):
            self.updates += 1
            self.update(batch)


class TwinNotOptimized(TD3):
    def critic_loss(self, batch: Batch, target: Tensor) -> Tensor:
        q1, _ = self.critics(batch.obs, batch.action)
        return mse_loss(q1, target) + mse_loss(q1, target)


class SAC(DDPG):
    num_critics = 2
    outputs_per_action = 2
    alpha = 0.02

    def sample(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.actor(obs).chunk(2, 1)
        normal = Normal(mean, log_std.clamp(-5, 2).exp(), validate_args=False)
        raw = normal.rsample()
        action = raw.tanh()
        return action, (normal.log_prob(raw) - (1 - action.square() + 1e-6).log()).sum(1)

    @torch.no_grad()
    def explore(self) -> np.ndarray:
        return self.sample(tensor(self.obs))[0].numpy()

    def next_value(self, batch: Batch) -> Tensor:
        action, log_prob = self.sample(batch.next_obs)
        return torch.min(*self.target_critics(batch.next_obs, action)) - self.alpha * log_prob

    def update_actor(self, obs: Tensor) -> None:
        action, log_prob = self.sample(obs)
        value = torch.min(*self.critics(obs, action))
        descend(self.actor_optimizer, (self.alpha * log_prob - value).mean())

    def update_targets(self) -> None:
        soft_update(self.target_critics, self.critics, self.tau)


class NextValueAtCurrentState(SAC):
    def next_value(self, batch: Batch) -> Tensor:
        action, log_prob = self.sample(batch.next_obs)
        return torch.min(*self.target_critics(batch.obs, action)) - self.alpha * log_prob


class PrioritizedSAC(SAC):
    buffer_type = PrioritizedBuffer
    buffer: PrioritizedBuffer

    def td_error(self, target: Tensor, q1: Tensor, q2: Tensor) -> Tensor:
        return target - torch.min(q1, q2)

    def critic_loss(self, batch: Batch, target: Tensor) -> Tensor:
        q1, q2 = self.critics(batch.obs, batch.action)
        weights = self.buffer.weights(batch.rows)
        self.buffer.prioritize(batch.rows, self.td_error(target, q1, q2))
        return (weights * ((q1 - target).square() + (q2 - target).square())).mean()


class PriorityFromOneCritic(PrioritizedSAC):
    def td_error(self, target: Tensor, q1: Tensor, q2: Tensor) -> Tensor:
        return target - torch.min(q1, q1)
