"""Any number of agents and behaviors as a PettingZoo Parallel environment."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo.utils.env import ParallelEnv

from ..envs import validation
from ..envs.errors import InvalidTypeError, StateError, UnknownNameError, unknown
from ..envs.protocol.arrays import Array
from .adapter import ENDED, FAILED, METADATA, Adapter
from .cast import Cast, name_prefix
from .observations import observation_bounds
from .pettingzoo_version import require_modern_pettingzoo
from .roster_tracker import NamedAgents, RosterTracker
from .turns import Turns

ByAgent = dict[str, Any]


class ToPettingZooParallel(Adapter, ParallelEnv):  # type: ignore[type-arg]
    """A `BaseEnv` as a `pettingzoo.ParallelEnv`. The episode ends when its last live agent does.

    A live agent that asks for no decision keeps its last observation, has `info["acting"]` false,
    and its action is ignored.

    Args:
        env: Anything that behaves like a `BaseEnv`.
        hold_finished: Keep an agent until its group ends, and give it the group's reward and flags.
        max_agents: How many names each behavior has; by default, as many as it begins with. New
            agents take unused names, and any further ones get empty actions until the next reset.
        max_cycles: Truncate after this many steps of the simulation. It replaces a suite
            environment's own limit.
        **options: See `AdapterOptions`.
    """

    metadata = {**METADATA, "name": "simple_rl_envs", "is_parallelizable": True}  # noqa: RUF012

    def __init__(
        self,
        env: Any,
        *,
        hold_finished: bool = False,
        max_agents: int | None = None,
        max_cycles: int | None = None,
        **options: Any,
    ) -> None:
        require_modern_pettingzoo()
        self._attach(env, options, ("hold_finished", "max_agents", "max_cycles"))
        hold = validation.flag("hold_finished", hold_finished)
        max_agents = validation.optional_integer("max_agents", max_agents, minimum=1)
        validation.optional_integer("max_cycles", max_cycles, minimum=1)
        patience = self._settings.max_empty_steps
        slots = self._suite._slots(None, max_agents) if self._suite else None
        self._slots = self._turns = Turns(
            slots or RosterTracker(env, max_agents, patience), patience, hold=hold
        )
        if max_cycles is not None:
            self.max_cycles = max_cycles
        self.agents: list[str] = []
        self._prefixes: list[str] = ["agent"] if len(self._slots.blocks) == 1 else []
        self._casts: list[Cast] = []
        self._seed: int | None = None
        self._name_agents()

    @property
    def max_cycles(self) -> int | None:
        """The number of simulation steps after which all agents are truncated."""
        return self._turns.limit or (self._suite.max_steps if self._suite else None)

    @max_cycles.setter
    def max_cycles(self, steps: int | None) -> None:
        self._turns.limit = validation.optional_integer("max_cycles", steps, minimum=1)
        if self._suite:
            self._suite.max_steps = steps

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """The agent's observation space, the same object on every call."""
        cast = self._cast(agent)
        return cast.space(agent, cast.port.observations.space, self._seed)

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The agent's action space, the same object on every call."""
        cast = self._cast(agent)
        return cast.space(agent, cast.port.actions.space, self._seed)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start an episode. Without arguments, straight after an end, that is the one now due."""
        seed = validation.optional_integer("seed", seed)
        frames = self._reset_slots(seed, validation.reset_options(options))
        self._seed = self._seed if seed is None else seed
        for cast in self._casts:
            cast.illegal = None
        observations, _, _, _, infos = self._publish(frames)
        return observations, infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Act, and run on until an agent must decide. One given no action does the empty action."""
        if self._not_ready:
            raise StateError(self._not_ready)
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise InvalidTypeError(
                f"actions must be a dict by agent name, got {type(actions).__name__}."
            )
        if not actions.keys() <= self._cast_of.keys():
            self._cast(next(agent for agent in actions if agent not in self._cast_of))
        decoded = [cast.decode(actions) for cast in self._casts]
        self._not_ready = FAILED
        return self._publish(self._slots.step(decoded))

    def action_masks(self) -> dict[str, Array]:
        """Each live agent's mask with its branches concatenated, 1 where allowed."""
        masks: dict[str, Array] = {}
        for cast in self._casts:
            masks.update(zip(cast.names, cast.port.masks(), strict=True))
        return {agent: masks[agent] for agent in self.agents}

    def state(self) -> Array:
        """The suite's true state; for other environments, all latest observations in a row."""
        if self._suite:
            return self._suite.state()
        assert isinstance(self._turns.slots, RosterTracker)
        rows: ByAgent = {}
        for cast, seating in zip(self._casts, self._turns.slots.seatings.values(), strict=True):
            flat = np.concatenate([obs.reshape(len(obs), -1) for obs in seating.obs], axis=1)
            rows.update(zip(cast.names, flat, strict=True))
        return np.concatenate([rows[agent] for agent in self.possible_agents])

    def render(self) -> Any:
        """Draw the agents in `render_mode`."""
        return self._draw()

    def close(self) -> None:
        """Close the window, if any, and the adapted environment."""
        self._close()

    def _check_action(self, agent: str, action: Any) -> None:
        """Raise what `step` would raise for this one action."""
        cast = self._cast(agent)
        cast.port.check_one(cast.slot_of[agent], action, f"action of {agent}")

    def _cast(self, agent: str) -> Cast:
        if agent not in self._cast_of:
            raise UnknownNameError(unknown("agent", agent, self.possible_agents))
        return self._cast_of[agent]

    def _publish(self, frames: list[Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if len(frames) > 1 and [len(f.live) for f in frames] != [c.port.size for c in self._casts]:
            self._name_agents()
        results = self._casts[0].publish(frames[0])
        self.agents = list(compress(self._casts[0].names, frames[0].live))
        for block in range(1, len(frames)):
            cast, frame = self._casts[block], frames[block]
            for result, more in zip(results, cast.publish(frame), strict=True):
                result.update(more)
            self.agents += compress(cast.names, frame.live)
        if self._own_order:
            self.agents.sort(key=self._own_order.__getitem__)
        self._not_ready = None if self.agents else ENDED
        if self._window:
            self._draw()
        return tuple(results)  # type: ignore[return-value]

    def _name_agents(self) -> None:
        """Name every slot. This runs again when a behavior first shows up after the start."""
        env = self.base_env
        own = env.agent_names if isinstance(env, NamedAgents) else {}
        for i, block in enumerate(self._slots.blocks):
            if i == len(self._prefixes):
                self._prefixes.append(name_prefix(block.behavior, self._prefixes))
            if i == len(self._casts) or self._casts[i].port.size != block.size:
                names = [name for name, behavior in own.items() if behavior == block.behavior]
                names = names or [f"{self._prefixes[i]}_{slot}" for slot in range(block.size)]
                self._casts[i : i + 1] = [Cast(block, names, self._settings)]
        self._cast_of = {name: cast for cast in self._casts for name in cast.names}
        self._own_order = {name: place for place, name in enumerate(own)}
        self.possible_agents = list(own or self._cast_of)
        self.state_space = self._state_space()

    def _state_space(self) -> spaces.Box:
        if self._suite:
            return spaces.Box(-1, 1, self._suite.state().shape, np.float32)
        bounds = {}
        for cast, block in zip(self._casts, self._slots.blocks, strict=True):
            parts = [
                [np.broadcast_to(bound, spec.shape).ravel() for bound in observation_bounds(spec)]
                for spec in block.spec.observation_specs
            ]
            bounds.update(dict.fromkeys(cast.names, np.concatenate(parts, axis=1)))
        low, high = np.concatenate([bounds[agent] for agent in self.possible_agents], axis=1)
        # An agent that has not appeared yet shows as zeros.
        return spaces.Box(np.minimum(low, 0), np.maximum(high, 0), dtype=np.float32)
