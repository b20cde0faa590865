"""DQN and its variants, each followed by its reported bugs."""

from __future__ import annotations

from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from .common import Step, descend, mlp, tensor
from .replay import Batch, EmptiedWhenFull, FullTooEarly, OffPolicy

if TYPE_CHECKING:
    from simple_rl_envs.checks import TrainingTask


class DQN(OffPolicy):
    target_interval = 8

    def __init__(self, task: TrainingTask) -> None:
        super().__init__(task)
        self.q = mlp(self.obs_size, self.action_space.n)
        self.target = deepcopy(self.q)
        self.optimizer = torch.optim.Adam(self.q.parameters(), self.learning_rate)

    @torch.no_grad()
    def predict(self, obs: np.ndarray) -> int:
        return int(self.q(tensor(obs)).argmax())

    @torch.no_grad()
    def explore(self) -> np.ndarray:
        epsilon = max(0.1, 1 - 2 * self.steps / self.total_steps)
        greedy = self.q(tensor(self.obs)).argmax(1).numpy()
        random = self.rng.integers(self.action_space.n, size=self.num_envs)
        return np.where(self.rng.random(self.num_envs) < epsilon, random, greedy)

    def next_value(self, batch: Batch) -> Tensor:
        return self.target(batch.next_obs).max(1).values

    def loss(self, batch: Batch, target: Tensor) -> Tensor:
        return mse_loss(pick(self.q(batch.obs), batch.action.long()), target)

    def update(self, batch: Batch) -> None:
        with torch.no_grad():
            target = self.td_target(batch, self.next_value(batch))
        descend(self.optimizer, self.loss(batch, target))
        if self.updates % self.target_interval == 0:
            self.target.load_state_dict(self.q.state_dict())


def pick(values: Tensor, action: Tensor) -> Tensor:
    return values.gather(1, action.unsqueeze(1)).squeeze(1)


class OnlineBootstrap(DQN):
    def next_value(self, batch: Batch) -> Tensor:
        return self.q(batch.next_obs).max(1).values


class TargetFedCurrentState(DQN):
    def next_value(self, batch: Batch) -> Tensor:
        return self.target(batch.obs).max(1).values


class GammaNotPassed(DQN):
    def td_target(self, batch: Batch, next_value: Tensor, gamma: float = 0.99) -> Tensor:
        return batch.reward + gamma * (1 - batch.terminated) * next_value


class BufferEmptied(DQN):
    buffer_type = EmptiedWhenFull


class DoubleDQN(DQN):
    def next_action(self, batch: Batch) -> Tensor:
        return self.q(batch.next_obs).argmax(1)

    def next_value(self, batch: Batch) -> Tensor:
        return pick(self.target(batch.next_obs), self.next_action(batch))


class NotDouble(DoubleDQN):
    def next_action(self, batch: Batch) -> Tensor:
        return self.target(batch.next_obs).argmax(1)


class ArgmaxAtCurrentState(DoubleDQN):
    def next_action(self, batch: Batch) -> Tensor:
        return self.q(batch.obs).argmax(1)


class NStepDQN(DQN):
    """Cuts each finished episode into transitions of up to three steps."""

    n_step = 3

    def __init__(self, task: TrainingTask) -> None:
        super().__init__(task)
        self.episodes: list[list[Step]] = [[] for _ in self.envs]

    def starts(self, length: int) -> range:
        return range(length)

    def store(self, step: Step) -> None:
        for episode, *fields in zip(self.episodes, *step, strict=True):
            episode.append(Step(*fields))
            if episode[-1].terminated or episode[-1].truncated:
                rows = [self.fold(episode[t : t + self.n_step]) for t in self.starts(len(episode))]
                if rows:
                    self.buffer.add(*map(np.array, zip(*rows, strict=True)))
                episode.clear()

    def fold(self, steps: list[Step]) -> tuple[object, ...]:
        first, last = steps[0], steps[-1]
        reward = sum(self.gamma**k * step.reward for k, step in enumerate(steps))
        return first.obs, first.action, reward, last.next_obs, last.terminated, len(steps)


class EpisodeTailDropped(NStepDQN):
    def starts(self, length: int) -> range:
        return range(length - self.n_step + 1)


class AllActionsDQN(DQN):
    """Fits every output, as Keras code does: an action not taken has its own value as target."""

    def untaken_targets(self, obs: Tensor) -> Tensor:
        return self.q(obs)

    def loss(self, batch: Batch, target: Tensor) -> Tensor:
        with torch.no_grad():
            targets = self.untaken_targets(batch.obs).clone()
            targets[torch.arange(len(target)), batch.action.long()] = target
        return mse_loss(self.q(batch.obs), targets)


class UntakenFromTarget(AllActionsDQN):
    def untaken_targets(self, obs: Tensor) -> Tensor:
        return self.target(obs)


class BlockDQN(DQN):
    """Stores 200 transitions at a time in a buffer of 300, the sizes of the report."""

    rollout_steps = 25
    gradient_steps = 20

    def capacity(self) -> int:
        return 300

    def collect(self) -> None:
        steps = [self.step(self.explore()) for _ in range(self.rollout_steps)]
        self.store(Step(*map(np.concatenate, zip(*steps, strict=True))))


class UnwrittenRowsSampled(BlockDQN):
    buffer_type = FullTooEarly
