"""Gymnasium environments under a curriculum."""

from __future__ import annotations

from typing import Any

import gymnasium

from ..common.gymnasium_version import wrapper_attr
from .course import Course
from .parameter_sampler import AgentSampler, untunable


class CurriculumEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """One environment, whose parameters are set at each reset."""

    def __init__(self, env: gymnasium.Env[Any, Any], course: Course) -> None:
        super().__init__(env)
        setter = wrapper_attr(env, "set_parameters")
        if setter is None:
            raise untunable(env.unwrapped)
        self._sampler = AgentSampler(course, setter, wrapper_attr(env, "parameters"))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._sampler.resample(seed)
        first = self.env.reset(seed=seed, options=options)
        self._sampler.forget()
        return first

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = _, reward, terminated, truncated, _ = self.env.step(action)
        mean = sum(reward) / len(reward) if isinstance(reward, list) else reward  # Of a joint form.
        self._sampler.add(None, float(mean), terminated or truncated)
        self._sampler.report(steps=1)
        return result
