"""Plays a trained policy on its probe, and records its answers.

Actions are read, not returns: in several probes the right policy earns less per episode.
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from .....envs.environment import TaskEnvironment
from .....envs.errors import InvalidTypeError, InvalidValueError
from .....envs.protocol.arrays import numeric_array
from .....wrappers import ToGymnasium, ToPettingZooParallel
from .....wrappers.common.actor import Actor
from .....wrappers.common.options import AdapterOptions
from .....wrappers.common.rollout import SOLO, Solo, Step, rollout
from .....wrappers.spaces.action_codec import ActionCodec
from ...training_task import Policy, TrainingTask, rules_of
from ..definitions import PROBES
from ..game.mdp import State
from ..game.solver import state_values
from ..trial import Answer, Estimate
from .tally import Tally

_MOST_EPISODES = 1000


def read_policy(
    policy: Policy, task: TrainingTask
) -> tuple[tuple[Answer, ...], tuple[Estimate, ...]]:
    """The policy's answer to each question that it reaches, and its values if it has any."""
    if not callable(policy):
        raise InvalidTypeError(
            "train must return a policy, a function from an observation to an action, "
            f"got {reprlib.repr(policy)}."
        )
    reader = _Reader(policy, task)
    for _ in range(_MOST_EPISODES):
        reader.play_episode()
        if reader.tally.is_settled():
            break
    return reader.tally.answers(), reader.estimates()


class _Reader:
    def __init__(self, policy: Policy, task: TrainingTask) -> None:
        self._rules = rules = rules_of(task)
        self._actor, self._multi_agent = Actor(policy), task.multi_agent
        self._base = TaskEnvironment(rules, seed=task.seed + 1)
        options = dict(PROBES[task.name].adapter_options)
        if task.multi_agent:
            self._env: Any = ToPettingZooParallel(self._base, **options)
        else:
            self._env = Solo(ToGymnasium(self._base, **options))
        bounds = options.get("action_bounds")
        self._codec, self._flat_codec = (
            ActionCodec(
                rules.action_spec, AdapterOptions(action_bounds=bounds, flatten_hybrid=flat)
            )
            for flat in (False, True)
        )
        # An observation has an exact value only if it tells the whole state.
        table = rules.table
        tells_all = len(table.sights) == len(table.states) and len(rules.lanes) * rules.members == 1
        self._value = getattr(policy, "value", None) if tells_all else None
        self._values: dict[str, float] = {}
        self.tally = Tally(rules)

    def play_episode(self) -> None:
        """No question follows a departure, so a policy that needs every agent can be read too."""
        self._actor.reset()
        for _ in rollout(self._env, self._act):
            if len(self._env.agents) < len(self._env.possible_agents):
                break

    def _act(self, step: Step) -> dict[str, Any]:
        env, observations, infos = self._env, step.observations, step.infos
        lanes = self._rules.states_in(self._base.state())
        states = dict(zip(env.possible_agents, lanes, strict=True))
        if not self._multi_agent:
            self._ask_value(states[SOLO][0], observations[SOLO])
        given, actions = self._actor.act_for(env.agents, observations, infos), {}
        for agent in (agent for agent in env.agents if infos[agent].get("acting", True)):
            if agent not in given:
                raise InvalidValueError(f"The policy gave no action for {agent!r}.")
            actions[agent], numbers = self._decode(given[agent], infos[agent])
            self.tally.add(states[agent], numbers, agent)
        return actions

    def estimates(self) -> tuple[Estimate, ...]:
        worst, best = (state_values(self._rules.table, self._rules.gamma, p) for p in (min, max))
        return tuple(Estimate(s, v, worst[s], best[s]) for s, v in sorted(self._values.items()))

    def _decode(self, action: Any, info: Mapping[str, Any]) -> tuple[Any, list[float]]:
        """The action for the environment, and its numbers as the protocol has them.

        A hybrid action may come as one array, from a trainer that used `flatten_hybrid=True`.
        """
        flat = self._rules.actions == "hybrid" and not isinstance(action, Mapping)
        branches = self._codec.read_mask(info.get("action_mask"))
        allowed = None if branches is None else np.concatenate(branches)
        codec = self._flat_codec if flat else self._codec
        parts = codec.one(action, allowed, "the policy's action")
        continuous, discrete = (list(part or ()) for part in parts)
        return self._codec.encode(continuous, discrete) if flat else action, continuous + discrete

    def _ask_value(self, state: State, observation: Any) -> None:
        if not callable(self._value) or state.name in self._values:
            return
        value = numeric_array("the policy's value", self._value(observation))
        if value.size != 1 or not math.isfinite(value.item()):
            raise InvalidValueError(f"The policy's value must be one finite number, got {value!r}.")
        self._values[state.name] = float(value.item())
