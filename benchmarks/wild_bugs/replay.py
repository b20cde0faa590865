"""Replay buffers, healthy and not, and the loop that the off-policy trainers share."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .common import Agent, Step, tensor

if TYPE_CHECKING:
    from simple_rl_envs.checks import TrainingTask


class Batch(NamedTuple):
    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminated: Tensor
    span: Tensor
    """The number of steps from `obs` to `next_obs`."""
    rows: np.ndarray


class Buffer:
    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        self.capacity, self.rng = capacity, rng
        self.position, self.full = 0, False
        self.fields: list[np.ndarray] = []

    def __len__(self) -> int:
        return self.capacity if self.full else self.position

    def add(self, *fields: np.ndarray) -> np.ndarray:
        """Store some rows of each of a `Batch`'s tensors, and return where they went."""
        if not self.fields:
            self.fields = [np.zeros((self.capacity, *f.shape[1:]), np.float32) for f in fields]
        end = self.position + len(fields[0])
        rows = np.arange(self.position, end) % self.capacity
        for stored, field in zip(self.fields, fields, strict=True):
            stored[rows] = field
        self.position, self.full = end % self.capacity, self.full or end >= self.capacity
        return rows

    def choose(self, size: int) -> np.ndarray:
        return self.rng.integers(len(self), size=size)

    def sample(self, size: int) -> Batch:
        rows = self.choose(size)
        return Batch(*(tensor(field[rows]) for field in self.fields), rows)


class EmptiedWhenFull(Buffer):
    def add(self, *fields: np.ndarray) -> np.ndarray:
        if self.position + len(fields[0]) >= self.capacity:
            self.position = 0
        return super().add(*fields)


class FullTooEarly(Buffer):
    def add(self, *fields: np.ndarray) -> np.ndarray:
        rows = super().add(*fields)
        # The report's buffer asks again for each field, after the first has moved the position.
        self.full = self.full or self.position + len(rows) >= self.capacity
        return rows


class PrioritizedBuffer(Buffer):
    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        super().__init__(capacity, rng)
        self.priority = np.ones(capacity)

    def add(self, *fields: np.ndarray) -> np.ndarray:
        rows = super().add(*fields)
        self.priority[rows] = self.priority[: len(self)].max()
        return rows

    def choose(self, size: int) -> np.ndarray:
        priority = self.priority[: len(self)]
        return self.rng.choice(len(self), size, p=priority / priority.sum())

    def weights(self, rows: np.ndarray) -> Tensor:
        weights = self.priority[rows] ** -0.4
        return tensor(weights / weights.max())

    def prioritize(self, rows: np.ndarray, td_error: Tensor) -> None:
        self.priority[rows] = (td_error.detach().abs().numpy() + 1e-3) ** 0.6


class OffPolicy(Agent):
    buffer_type = Buffer
    batch_size = 128
    rollout_steps = 4
    gradient_steps = 3
    learning_rate = 1e-2

    def __init__(self, task: TrainingTask) -> None:
        super().__init__(task)
        self.buffer = self.buffer_type(self.capacity(), self.rng)
        self.updates = 0

    def capacity(self) -> int:
        return max(self.total_steps // 2, 2 * self.batch_size)

    def explore(self) -> np.ndarray:
        raise NotImplementedError

    def update(self, batch: Batch) -> None:
        raise NotImplementedError

    def learn(self) -> None:
        while self.steps < self.total_steps:
            self.collect()
            if len(self.buffer) >= self.batch_size:
                self.optimize()

    def collect(self) -> None:
        for _ in range(self.rollout_steps):
            self.store(self.step(self.explore()))

    def store(self, step: Step) -> None:
        span = np.ones_like(step.reward)
        self.buffer.add(step.obs, step.action, step.reward, step.next_obs, step.terminated, span)

    def optimize(self) -> None:
        for _ in range(self.gradient_steps):
            self.updates += 1
            self.update(self.buffer.sample(self.batch_size))

    def td_target(self, batch: Batch, next_value: Tensor) -> Tensor:
        return batch.reward + self.gamma**batch.span * (1 - batch.terminated) * next_value


@torch.no_grad()
def soft_update(target: nn.Module, online: nn.Module, tau: float) -> None:
    for old, new in zip(target.parameters(), online.parameters(), strict=True):
        old.copy_(tau * new + (1 - tau) * old)
