"""Paints observations from signals: in JAX if the task's `paint` allows it, else through NumPy."""

from __future__ import annotations

import warnings
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

from simple_rl_envs.envs.engine.simulator import Simulator
from simple_rl_envs.envs.protocol.arrays import Array
from simple_rl_envs.envs.task import Task
from simple_rl_envs.wrappers.spaces.observation_codec import (
    ObservationCodec,
    image_bounds,
    level_step,
    observation_names,
)


class Painter:
    """Makes elements of the observation space.

    Attributes:
        on_host: Whether `paint` needs NumPy, and so is called back from the compiled program.
    """

    def __init__(self, task: Task, uint8_visual: bool) -> None:
        self._task, self._specs = task, task.spec.observation_specs
        self._images = image_bounds(self._specs) if uint8_visual else {}
        self.space: gym.Space[Any] = ObservationCodec(self._specs, uint8_visual).space
        (signals,) = Simulator(task, 1, 0, 0, "numpy").reset(None, {}).obs
        first, again = (task.paint(signals.copy()) for _ in range(2))
        self._dtypes = [np.uint8 if obs.dtype == np.uint8 else np.float32 for obs in first]
        # Noise from NumPy would become a constant of the compiled program.
        noisy = any(a.tobytes() != b.tobytes() for a, b in zip(first, again, strict=True))
        self.on_host = noisy or not _can_be_traced(task, signals)

    def paint(self, signals: jax.Array) -> list[Any]:
        """The observation of each member, from a row of signals for each."""
        if self.on_host:
            shapes = [
                jax.ShapeDtypeStruct((len(signals), *spec.shape), dtype)
                for spec, dtype in zip(self._specs, self._dtypes, strict=True)
            ]
            painted = jax.pure_callback(
                self._with_numpy, shapes, signals, vmap_method="expand_dims"
            )
        else:
            painted = self._task.paint(signals)  # type: ignore[arg-type,unused-ignore]
        batches = [self._encode(index, jnp.asarray(obs)) for index, obs in enumerate(painted)]
        if len(batches) == 1:
            return list(batches[0])
        names = observation_names(self._specs)
        return [dict(zip(names, row, strict=True)) for row in zip(*batches, strict=True)]

    def _with_numpy(self, signals: Any) -> list[Array]:
        """Under `vmap` the signals have more leading axes."""
        *rows, width = signals.shape
        painted = self._task.paint(np.array(signals).reshape(-1, width))
        pairs = zip(painted, self._dtypes, strict=True)
        return [obs.astype(dtype).reshape(*rows, *obs.shape[1:]) for obs, dtype in pairs]

    def _encode(self, index: int, obs: jax.Array) -> jax.Array:
        if index not in self._images:
            return obs.astype(np.float32) / (255 if obs.dtype == np.uint8 else 1)
        if obs.dtype == np.uint8:
            return obs
        low, high = self._images[index]
        return jnp.rint((obs - low) / level_step(low, high)).clip(0, 255).astype(np.uint8)


def _can_be_traced(task: Task, signals: Array) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            jax.eval_shape(lambda traced: task.paint(traced), signals)
        except Exception:  # It has just worked on NumPy, so any error says that it needs NumPy.
            return False
    return True
