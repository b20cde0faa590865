"""Several agents as one Gymnasium environment, whose spaces are tuples."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..envs import validation
from ..envs.errors import InvalidTypeError, InvalidValueError, StateError
from ..envs.protocol.abilities import TimeLimit
from ..envs.protocol.arrays import Array
from ..envs.protocol.specs import parse_behavior_name
from ..envs.protocol.validated_env import CLOSED
from .common.adapter import ENDED, METADATA, ResetNeededError
from .common.named_adapter import ByAgent, NamedAdapter
from .common.options import SHARED_OPTIONS

_OWN_OPTIONS = ("joint_reward", "hold_finished", "max_agents", "max_episode_steps")
#: The keys of an agent's info that become an array with an element for each agent.
_COLUMNS = ("acting", "illegal_action", "group_reward")


class ToGymnasiumJoint(gymnasium.Env[Any, Any]):
    """A `BaseEnv` in the joint form of EPyMARL and lbforaging: one step moves all agents.

    Observations and actions are tuples with an element for every possible agent. One that is yet to
    enter, is silent or has left has `info["acting"]` false, and its action is ignored. The episode
    ends when the last agent does, and is truncated if any agent was.

    Args:
        env: Anything that behaves like a `BaseEnv`.
        joint_reward: `"mean"` for a float, the mean over all agents, or `"list"` for a reward each.
            The default is the mean. Where teams may compete, there is no default.
        hold_finished: Pay an agent that has left what its group earns afterwards.
        max_agents: As in `ToPettingZooParallel`.
        max_episode_steps: Truncate as `TimeLimit` does. It replaces the suite's own limit.
        **options: See `AdapterOptions`.

    Attributes:
        base_env: The environment that is being adapted.
        n_agents: The length of each tuple.
        possible_agents: The agents' names in PettingZoo, in the order of the tuples.
        state_space: The space of `state()`.
    """

    metadata = METADATA

    def __init__(
        self,
        env: Any,
        *,
        joint_reward: str | None = None,
        hold_finished: bool = True,
        max_agents: int | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        validation.refuse_unknown_options(options, (*SHARED_OPTIONS, *_OWN_OPTIONS))
        validation.choice("joint_reward", joint_reward, (None, "mean", "list"))
        self._last_step = validation.optional_integer("max_episode_steps", max_episode_steps, 1)
        self._named = named = NamedAdapter(
            env, hold_finished=hold_finished, fixed_agents=True, max_agents=max_agents, **options
        )
        if joint_reward is None:
            _refuse_rivals([block.behavior for block in named._slots.blocks])
        if self._last_step:
            named._set_limit(TimeLimit(None))  # Steps are counted here.
        self.metadata = dict(METADATA)  # Gymnasium's vector environments write to it.
        self._listed = joint_reward == "list"
        self._steps = 0
        self.base_env, self.render_mode = env, named.render_mode
        self.possible_agents, self.n_agents = named.possible_agents, len(named.possible_agents)
        self.observation_space = spaces.Tuple(list(named.observation_spaces.values()))
        self.action_space = spaces.Tuple(list(named.action_spaces.values()))
        self.state_space = named.state_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode. Without arguments, straight after an end, that is the one now due."""
        seed = validation.optional_integer("seed", seed)
        observations, infos = self._named.reset(seed, options)
        super().reset(seed=seed)
        self._steps = 0
        return self._in_order(observations), self._info(infos, [0.0] * self.n_agents)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Act with a tuple, list or array of all agents' actions."""
        if problem := self._named._not_ready:
            raise (StateError if problem == CLOSED else ResetNeededError)(problem)
        observations, paid, ended, cut, infos = self._named.step(self._by_agent(action))
        self._steps += 1
        truncated = any(cut.values())
        terminated = any(ended.values()) and not truncated
        if self._steps == self._last_step:
            truncated, self._named._not_ready = True, ENDED
        rewards = [float(paid[agent]) for agent in self.possible_agents]
        reward = rewards if self._listed else sum(rewards) / self.n_agents
        info = self._info(infos, rewards)
        return self._in_order(observations), reward, terminated, truncated, info

    def state(self) -> Array:
        """The suite's true state; for other environments, all latest observations in a row."""
        return self._named.state()

    def action_masks(self) -> Array:
        """A flat mask per agent, 1 where allowed. Shorter ones are padded with 0."""
        masks: ByAgent = {}
        for dicts in self._named._agent_dicts:
            masks.update(zip(dicts.names, dicts.codec.masks(), strict=True))
        return _padded(self._in_order(masks))

    @property
    def parameters(self) -> dict[str, float]:
        """What `set_parameters` can change, with the values under which new episodes start."""
        return self._named.parameters

    def set_parameters(self, **parameters: float) -> None:
        """Change the environment's difficulty, from the next episode on."""
        self._named.set_parameters(**parameters)

    def render(self) -> Any:
        """Draw the agents in `render_mode`."""
        return self._named.render()

    def close(self) -> None:
        """Close the window, if any, and the adapted environment."""
        self._named.close()

    def _by_agent(self, actions: Any) -> ByAgent:
        is_batch = getattr(actions, "ndim", 0) > 0 or isinstance(actions, tuple | list)
        if not is_batch or len(actions) != self.n_agents:
            raise (InvalidValueError if is_batch else InvalidTypeError)(
                f"action must be a tuple with an action for each of {self.n_agents} agents, got "
                f"{reprlib.repr(actions)}."
            )
        return dict(zip(self.possible_agents, actions, strict=True))

    def _in_order(self, by_agent: ByAgent) -> tuple[Any, ...]:
        return tuple(map(by_agent.__getitem__, self.possible_agents))

    def _info(self, by_agent: ByAgent, rewards: list[float]) -> dict[str, Any]:
        """Arrays where they will do, since EPyMARL adds up whatever an info holds."""
        infos = self._in_order(by_agent)
        info: dict[str, Any] = {"rewards": np.array(rewards)}
        for key in _COLUMNS:
            if any(key in own for own in infos):
                info[key] = np.array([own.pop(key, False) for own in infos])
        if any("action_mask" in own for own in infos):
            masks = tuple(own.pop("action_mask", None) for own in infos)
            info["action_mask"] = (
                _padded([self._or_all_allowed(i, mask) for i, mask in enumerate(masks)])
                if self._named._settings.mask_format == "flat"
                else masks
            )
        if any(infos):
            info["agent_infos"] = infos
        return info

    def _or_all_allowed(self, agent: int, mask: Array | None) -> Array:
        return self.action_masks()[agent] if mask is None else mask


def _padded(masks: Sequence[Array]) -> Array:
    rows = np.zeros((len(masks), max(map(len, masks))), np.int8)
    for row, mask in zip(rows, masks, strict=True):
        row[: len(mask)] = mask
    return rows


def _refuse_rivals(behaviors: list[str]) -> None:
    """Behaviors may compete, unless their names put them into one team."""
    teams = {parse_behavior_name(name).team if "team=" in name else name for name in behaviors}
    if len(teams) > 1:
        raise InvalidValueError(
            f"The behaviors {behaviors} may compete, so that a mean reward would mislead. "
            "Choose joint_reward='list' for each agent's own reward, or else 'mean'."
        )
