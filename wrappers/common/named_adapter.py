"""What the PettingZoo adapters and the joint form share: agents by name, that step together."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import compress, filterfalse
from typing import Any

import numpy as np
from gymnasium import spaces

from ...envs import validation
from ...envs.errors import InvalidTypeError, StateError, UnknownNameError, unknown
from ...envs.protocol.abilities import NamedAgents, SlotSource, TimeLimit, agent_names, innermost
from ...envs.protocol.arrays import Array
from ..spaces.agent_dicts import AgentDicts
from ..spaces.observation_codec import observation_bounds
from ..tracking.fixed_agents import FixedAgents
from ..tracking.named_agents import NamedAgentsTracker
from ..tracking.rows import read_max_agents
from ..tracking.step_to_decision import StepToDecision
from .adapter import ENDED, FAILED, Adapter
from .agent_names import name_prefix

ByAgent = dict[str, Any]


class NamedAdapter(Adapter):
    """PettingZoo's Parallel API, without that library. See `ToPettingZooParallel`."""

    def __init__(
        self,
        env: Any,
        *,
        hold_finished: bool = False,
        fixed_agents: bool = False,
        max_agents: int | None = None,
        max_cycles: int | None = None,
        **options: Any,
    ) -> None:
        self._attach(env, options, ("hold_finished", "fixed_agents", "max_agents", "max_cycles"))
        hold = validation.flag("hold_finished", hold_finished)
        self._fixed = validation.flag("fixed_agents", fixed_agents)
        max_agents = read_max_agents(max_agents)
        validation.optional_integer("max_cycles", max_cycles, minimum=1)
        patience = self._settings.max_empty_steps
        slots = self._dense_slots(None, max_agents)
        if slots is None:
            slots = self._tracker = NamedAgentsTracker(env, max_agents, patience)
        self._stepper = StepToDecision(slots, patience, hold)
        self._connect(FixedAgents(self._stepper) if self._fixed else self._stepper)
        if max_cycles is not None:
            self.max_cycles = max_cycles
        inner = innermost(env)
        known = isinstance(inner, SlotSource | NamedAgents) and inner._decides_together
        self._decides_together = known and not (hold or self._fixed)
        self.agents: list[str] = []
        self._prefixes: list[str] = ["agent"] if len(self._slots.blocks) == 1 else []
        self._agent_dicts: list[AgentDicts] = []
        self._seed: int | None = None
        self._name_agents()

    @property
    def max_cycles(self) -> int | None:
        """The number of simulation steps after which all agents are truncated."""
        if self._limit:
            return self._limit.steps
        return self._suite.max_steps if self._suite else None

    @max_cycles.setter
    def max_cycles(self, steps: int | None) -> None:
        self._set_limit(TimeLimit(validation.optional_integer("max_cycles", steps, minimum=1)))
        if self._tracker:  # The engine limits each copy, which is all that dense slots hold.
            self._stepper.limit = self._limit

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """The agent's observation space, the same object on every call."""
        dicts = self._dicts(agent)
        return dicts.space(agent, dicts.codec.observations.space, self._seed)

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The agent's action space, the same object on every call."""
        dicts = self._dicts(agent)
        return dicts.space(agent, dicts.codec.actions.space, self._seed)

    @property
    def observation_spaces(self) -> dict[str, spaces.Space[Any]]:
        """The observation space of each possible agent."""
        return {agent: self.observation_space(agent) for agent in self.possible_agents}

    @property
    def action_spaces(self) -> dict[str, spaces.Space[Any]]:
        """The action space of each possible agent."""
        return {agent: self.action_space(agent) for agent in self.possible_agents}

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start an episode. Without arguments, straight after an end, that is the one now due."""
        seed = validation.optional_integer("seed", seed)
        time_steps = self._reset_slots(seed, validation.reset_options(options))
        self._seed = self._seed if seed is None else seed
        for dicts in self._agent_dicts:
            dicts.illegal = None
        observations, _, _, _, infos = self._publish(time_steps)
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
        if not self._known.issuperset(actions):
            self._dicts(next(filterfalse(self._known.__contains__, actions)))
        decoded = []
        for dicts in self._agent_dicts:
            decoded.append(dicts.decode(actions))
        self._not_ready = FAILED
        return self._publish(self._slots.step(decoded))

    def action_masks(self) -> dict[str, Array]:
        """Each live agent's mask with its branches concatenated, 1 where allowed."""
        masks: dict[str, Array] = {}
        for dicts in self._agent_dicts:
            masks.update(zip(dicts.names, dicts.codec.masks(), strict=True))
        return {agent: masks[agent] for agent in self.agents}

    def state(self) -> Array:
        """The suite's true state; for other environments, all latest observations in a row."""
        if self._suite:
            return self._suite.state()
        assert self._tracker
        rows: ByAgent = {}
        for dicts, table in zip(self._agent_dicts, self._tracker.tables, strict=True):
            latest = table.first_time_step().obs
            flat = np.concatenate([obs.reshape(len(obs), -1) for obs in latest], axis=1)
            rows.update(zip(dicts.names, flat, strict=True))
        return np.concatenate([rows[agent] for agent in self.possible_agents])

    def render(self) -> Any:
        """Draw the agents in `render_mode`."""
        return self._draw()

    def close(self) -> None:
        """Close the window, if any, and the adapted environment."""
        self._close()

    def _check_action(self, agent: str, action: Any) -> None:
        """Raise what `step` would raise for this one action."""
        dicts = self._dicts(agent)
        dicts.codec.check_one(dicts.slot_of[agent], action, f"action of {agent}")

    def _dicts(self, agent: str) -> AgentDicts:
        if agent not in self._dicts_of:
            raise UnknownNameError(unknown("agent", agent, self.possible_agents))
        return self._dicts_of[agent]

    def _publish(self, time_steps: list[Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        several = len(time_steps) > 1
        if several and self._blocks_changed(time_steps):
            self._refuse_newcomers_if_fixed()
            self._name_agents()
        first = self._agent_dicts[0]
        results = first.publish(time_steps[0])
        self.agents = [*compress(first.names, time_steps[0].live)]
        if several:
            for dicts, time_step in zip(self._agent_dicts[1:], time_steps[1:], strict=True):
                for result, more in zip(results, dicts.publish(time_step), strict=True):
                    result.update(more)
                self.agents += compress(dicts.names, time_step.live)
        if self._tracker:
            self._add_source_infos(results[4])
        if self._own_order:
            self.agents.sort(key=self._own_order.__getitem__)
        self._not_ready = None if self.agents else ENDED
        if self._window:
            self._draw()
        return results  # type: ignore[return-value]

    def _blocks_changed(self, time_steps: list[Any]) -> bool:
        sizes = [dicts.codec.size for dicts in self._agent_dicts]
        return sizes != [len(time_step.live) for time_step in time_steps]

    def _refuse_newcomers_if_fixed(self) -> None:
        if self._fixed:
            self._not_ready = FAILED
            behaviors = [block.behavior for block in self._slots.blocks]
            raise StateError(
                f"The agents were fixed as {self.possible_agents}, and now the behaviors "
                f"{behaviors} have more. If all of those are in behavior_specs from the start, "
                "give max_agents. If not, use ToPettingZooParallel without fixed_agents."
            )

    def _add_source_infos(self, infos: ByAgent) -> None:
        for block, dicts in enumerate(self._agent_dicts):
            for name, given in zip(dicts.names, self._slots.take_infos(block) or (), strict=False):
                if given and name in infos:
                    infos[name] = {**given, **infos[name]}

    def _name_agents(self) -> None:
        """Name every slot. This runs again when a behavior first shows up after the start."""
        own = agent_names(self.base_env)
        for i, block in enumerate(self._slots.blocks):
            if i == len(self._prefixes):
                self._prefixes.append(name_prefix(block.behavior, self._prefixes))
            if i == len(self._agent_dicts) or self._agent_dicts[i].codec.size != block.size:
                names = [name for name, behavior in own.items() if behavior == block.behavior]
                names = names or [f"{self._prefixes[i]}_{slot}" for slot in range(block.size)]
                self._agent_dicts[i : i + 1] = [AgentDicts(block, names, self._settings)]
        self._dicts_of = {name: dicts for dicts in self._agent_dicts for name in dicts.names}
        self._known = frozenset(self._dicts_of)
        self._own_order = {name: place for place, name in enumerate(own)}
        self.possible_agents = list(own or self._dicts_of)
        self.state_space = self._state_space()

    def _state_space(self) -> spaces.Box:
        if self._suite:
            return spaces.Box(-1, 1, self._suite.state().shape, np.float32)
        bounds = {}
        for dicts, block in zip(self._agent_dicts, self._slots.blocks, strict=True):
            parts = [
                [np.broadcast_to(bound, spec.shape).ravel() for bound in observation_bounds(spec)]
                for spec in block.spec.observation_specs
            ]
            bounds.update(dict.fromkeys(dicts.names, np.concatenate(parts, axis=1)))
        low, high = np.concatenate([bounds[agent] for agent in self.possible_agents], axis=1)
        # An agent that has not appeared yet shows as zeros.
        return spaces.Box(np.minimum(low, 0), np.maximum(high, 0), dtype=np.float32)
