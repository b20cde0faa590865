"""A `BaseEnv` under a curriculum."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...envs.protocol.leftovers import LeftoverRewards
from ...envs.protocol.wrapper import EnvWrapper
from .course import Course
from .parameter_sampler import AgentSampler, controls


class CurriculumBaseEnv(EnvWrapper):
    """A `BaseEnv`, whose parameters are set at each reset and after each end.

    An agent's return is its own reward plus the group reward that it was there to see.
    """

    curriculum: Any = None  # This wrapper's own, even around another one.

    def __init__(self, env: Any, course: Course) -> None:
        super().__init__(env)
        course.tell_apart(env.behavior_specs)
        self._sampler = AgentSampler(course, *controls(env))
        self._deciding = 0
        self._leftovers = LeftoverRewards()

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        self._sampler.resample(seed)
        super().reset(seed, options)
        self._sampler.forget()
        self._leftovers.reset()
        self._read()

    def step(self) -> None:
        super().step()
        steps = self._deciding
        self._read()
        if self._sampler.report(steps):
            self._sampler.resample()

    def _read(self) -> None:
        steps = {behavior: self.get_steps(behavior) for behavior in list(self.behavior_specs)}
        self._deciding, leftovers = 0, self._leftovers.read_steps(steps)
        for behavior, (decisions, terminals) in steps.items():
            self._deciding += len(decisions.agent_id)
            name = behavior if len(steps) > 1 else None
            # Ends come first, since the next episode may go by the same id.
            for batch, ended in ((terminals, True), (decisions, False)):
                rewards = np.add(batch.reward, batch.group_reward).tolist()
                for agent, reward in zip(batch.agent_id, rewards, strict=True):
                    key = (behavior, int(agent))
                    self._sampler.add(key, 0.0 if key in leftovers else reward, ended, name)
