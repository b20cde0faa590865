"""The base of environments that pass the protocol's calls on to another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import validation
from .actions import ActionTuple
from .base import BaseEnv
from .duck_typing import offers, require_protocol, reset_arguments
from .specs import AgentId, BehaviorName, BehaviorSpec
from .steps import DecisionSteps, TerminalSteps


class EnvWrapper(BaseEnv):
    """Behaves as the environment inside does, and has that one's other public attributes too.

    Setting one of those sets it inside. So a subclass sets its own before it calls `__init__` here.

    Attributes:
        env: Anything that behaves like a `BaseEnv`.
    """

    def __init__(self, env: Any) -> None:
        require_protocol(env)
        self.env = env

    @property
    def behavior_specs(self) -> Mapping[BehaviorName, BehaviorSpec]:
        return self.env.behavior_specs

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        seed, options = validation.optional_integer("seed", seed), validation.reset_options(options)
        self.env.reset(**reset_arguments(self.env, seed, options))

    def step(self) -> None:
        self.env.step()

    def get_steps(self, behavior_name: BehaviorName) -> tuple[DecisionSteps, TerminalSteps]:
        return self.env.get_steps(behavior_name)

    def set_actions(self, behavior_name: BehaviorName, action: ActionTuple) -> None:
        self.env.set_actions(behavior_name, action)

    def set_action_for_agent(
        self, behavior_name: BehaviorName, agent_id: AgentId, action: ActionTuple
    ) -> None:
        self.env.set_action_for_agent(behavior_name, agent_id, action)

    def close(self) -> None:
        self.env.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":  # Unpickling asks before there is an `env`.
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        own = name.startswith("_") or name in vars(self) or hasattr(type(self), name)
        if not own and "env" in vars(self) and offers(self.env, name):
            setattr(self.env, name, value)
        else:
            super().__setattr__(name, value)
