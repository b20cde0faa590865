"""Gymnasium's vector environments under a curriculum."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from .course import Course
from .parameter_sampler import RowSampler, Setter, controls, untunable


class CurriculumVectorEnv(VectorWrapper):
    """A vector environment, whose parameters are set at each reset and after each end."""

    def __init__(self, env: VectorEnv[Any, Any, Any], course: Course) -> None:
        super().__init__(env)
        self.autoreset_mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._sampler = RowSampler(env.num_envs, course, *_vector_controls(env.unwrapped))

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Read first, since Gymnasium's own vector environments take the key out.
        rows = options.get("reset_mask") if isinstance(options, dict) else None
        self._sampler.resample(seed)
        first = self.env.reset(seed=seed, options=options)
        self._sampler.begin(slice(None) if rows is None else np.asarray(rows))
        return first

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        result = _, rewards, terminated, truncated, _ = self.env.step(actions)
        ended = np.logical_or(terminated, truncated)
        means = rewards if np.ndim(rewards) == 1 else rewards.mean(axis=1)  # Of a joint form.
        if self._sampler.report(means, ended):
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                self._sampler.begin(ended)  # They have restarted already, under the old parameters.
                self._sampler.resample()
            else:
                self._sampler.resample()
                self._sampler.begin(ended)
        return result


def _vector_controls(env: Any) -> tuple[Setter, object]:
    if hasattr(env, "set_parameters") or not hasattr(env, "call"):
        return controls(env)
    # Sync or async. Asking first matters, since an error in a worker ends that worker.
    if not all(env.call("has_wrapper_attr", "set_parameters")):
        raise untunable(env)
    known = (
        env.get_attr("parameters")[0] if all(env.call("has_wrapper_attr", "parameters")) else None
    )
    return partial(env.call, "set_parameters"), known
