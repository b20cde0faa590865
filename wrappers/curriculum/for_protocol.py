"""A `BaseEnv` under a curriculum."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...envs.protocol.wrapper import EnvWrapper
from .course import Course
from .parameter_sampler import AgentSampler, controls


class CurriculumBaseEnv(EnvWrapper):
    """A `BaseEnv`, whose parameters are set at each reset and after each end.

    An agent's return is its own reward plus the group reward that it was there to see.
    """

    def __init__(self, env: Any, course: Course) -> None:
        super().__init__(env)
        course.tell_apart(env.behavior_specs)
        self._sampler = AgentSampler(course, *controls(env))
        self._deciding = 0

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        self._sampler.resample(seed)
        super().reset(seed, options)
        self._sampler.forget()
        self._read()

    def step(self) -> None:
        super().step()
        steps = self._deciding
        self._read()
        if self._sampler.report(steps):
            self._sampler.resample()

    def _read(self) -> None:
        self._deciding, behaviors = 0, list(self.behavior_specs)
        for behavior in behaviors:
            decisions, terminals = self.get_steps(behavior)
            self._deciding += len(decisions.agent_id)
            name = behavior if len(behaviors) > 1 else None
            # Ends come first, since the next episode may go by the same id.
            for batch, ended in ((terminals, True), (decisions, False)):
                rewards = np.add(batch.reward, batch.group_reward).tolist()
                for agent, reward in zip(batch.agent_id, rewards, strict=True):
                    self._sampler.add((behavior, int(agent)), reward, ended, name)
