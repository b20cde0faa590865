"""What a trainer is handed, and what it hands back."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import gymnasium as gym
import pettingzoo
from gymnasium.vector import VectorEnv

from ...envs.environment import TaskEnvironment
from ...envs.errors import StateError
from ...wrappers.common.pettingzoo_version import require_modern_pettingzoo
from .probes.definitions import PROBES
from .probes.game.rules import ProbeRules
from .probes.playing.environment import ProbeEnvironment


@dataclass(frozen=True)
class TrainingTask:
    """One run of training on one probe.

    Attributes:
        name: The probe.
        actions: `"discrete"`, `"continuous"` or `"hybrid"`.
        gamma: The discount to train with.
        steps: How many environment steps to train for, over all copies together.
        seed: For the trainer's generators and its environments' first reset.
        variant: Decides which action is right, and how states are shown.
        always_multi_agent: Whether a probe of one agent is given as one of several would be.
    """

    name: str
    actions: str
    gamma: float
    steps: int
    seed: int
    variant: int
    always_multi_agent: bool = field(default=False, kw_only=True)

    @property
    def multi_agent(self) -> bool:
        """Whether `make_env` gives a PettingZoo environment."""
        return self.always_multi_agent or PROBES[self.name].game.agents > 1

    @property
    def env_id(self) -> str:
        """The registered id. Only together with `env_kwargs` is it this task's environment."""
        return PROBES[self.name].env_id

    @property
    def env_kwargs(self) -> dict[str, Any]:
        """The keyword arguments that go with `env_id`."""
        return {"actions": self.actions, "gamma": self.gamma, "variant": self.variant}

    def make_env(self, **options: Any) -> Any:
        """A new Gymnasium environment, or a PettingZoo Parallel one if `multi_agent`."""
        if self.multi_agent:
            require_modern_pettingzoo()
            options = self._fitting(options)
            return pettingzoo.make("parallel", self.env_id, **self.env_kwargs, **options)
        return gym.make(self.env_id, **self.env_kwargs, **options)

    def make_vec(self, num_envs: int, **options: Any) -> VectorEnv[Any, Any, Any]:
        """A new Gymnasium vector environment. `options` may hold an `autoreset_mode`."""
        if self.multi_agent:
            raise StateError(
                f"{self.name} is a multi-agent task, so it has no Gymnasium vector environment. "
                "Where task.multi_agent is true, use make_env() or make_base_env()."
            )
        return gym.make_vec(self.env_id, num_envs, **self.env_kwargs, **options)

    def make_jax_env(self, **options: Any) -> tuple[Any, Any]:
        """`(env, params)` for JAX: as in gymnax, or as in JaxMARL if `multi_agent`."""
        # By name, as `gym.make` finds its entry point: the table of ids lies above the checks.
        make = importlib.import_module("simple_rl_envs.jax").make
        options = {"multi_agent": self.multi_agent, **self._fitting(options)}
        return make(self.env_id, **self.env_kwargs, **options)

    def make_base_env(self, **options: Any) -> TaskEnvironment:
        """A new environment of the step protocol, seeded with `seed`. It holds no agent back."""
        return ProbeEnvironment(self.name, **self.env_kwargs, **{"seed": self.seed, **options})

    def _fitting(self, options: dict[str, Any]) -> dict[str, Any]:
        """An id refuses to hold a lone agent. But one `train` serves every probe, so it may ask."""
        alone = PROBES[self.name].game.agents == 1
        return {name: options[name] for name in options if not (alone and name == "hold_finished")}


#: Takes an observation and returns an action. See `check_trainer` for what else it may offer.
Policy: TypeAlias = Callable[..., Any]

#: Trains a new model from scratch on the task, and returns its policy.
Trainer: TypeAlias = Callable[[TrainingTask], Policy]


def rules_of(task: TrainingTask) -> ProbeRules:
    """The game that the task's environments play."""
    return PROBES[task.name].task(**task.env_kwargs)
