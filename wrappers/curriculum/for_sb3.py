"""A Stable-Baselines3 `VecEnv` under a curriculum."""

from __future__ import annotations

from functools import partial
from typing import Any

from stable_baselines3.common.vec_env import VecEnvWrapper

from .course import Course
from .parameter_sampler import RowSampler, untunable


class CurriculumVecEnv(VecEnvWrapper):  # type: ignore[misc, unused-ignore]
    """A `VecEnv`, whose parameters are set at each reset and after each end."""

    def __init__(self, venv: Any, course: Course) -> None:
        super().__init__(venv)
        if not venv.has_attr("set_parameters"):
            raise untunable(venv.unwrapped)
        known = venv.get_attr("parameters", 0)[0] if venv.has_attr("parameters") else None
        set_parameters = partial(venv.env_method, "set_parameters")
        self._sampler = RowSampler(venv.num_envs, course, set_parameters, known)
        self._next_seed: int | None = None

    def seed(self, seed: int | None = None) -> Any:
        self._next_seed = seed
        return self.venv.seed(seed)

    def reset(self) -> Any:
        self._sampler.resample(self._next_seed)
        first, self._next_seed = self.venv.reset(), None
        self._sampler.begin()
        return first

    def step_wait(self) -> Any:
        result = _, rewards, ended, _ = self.venv.step_wait()
        if self._sampler.report(rewards, ended):
            self._sampler.begin(ended)  # They have restarted already, under the old parameters.
            self._sampler.resample()
        return result
