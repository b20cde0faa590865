"""A task of several agents, in JaxMARL's convention."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from simple_rl_envs.envs import TaskEnvironment
from simple_rl_envs.envs.errors import InvalidValueError, UnknownNameError, unknown
from simple_rl_envs.jax.base import JaxEnv, jit_method, select
from simple_rl_envs.jax.episode import State
from simple_rl_envs.jax.params import Params
from simple_rl_envs.wrappers.common.agent_names import name_prefix
from simple_rl_envs.wrappers.common.options import AdapterOptions

ByAgent = dict[str, Any]
Transition = tuple[ByAgent, State, ByAgent, ByAgent, dict[str, jax.Array]]


class JaxMARLEnv(JaxEnv):
    """Observations, actions, rewards and dones are dicts that always hold every agent.

    Attributes:
        agents: The names, as in PettingZoo.
        agent_classes: The names in each team.
    """

    def __init__(
        self, name: str, env: TaskEnvironment, options: AdapterOptions, *, hold_finished: bool
    ) -> None:
        super().__init__(name, env, options, both_flags=False)
        self._hold = hold_finished and env.task.grouped
        self.agent_classes: dict[str, list[str]] = {}
        teams = env.task.teams
        for behavior, size in zip(env.behavior_specs, teams, strict=True):
            prefix = name_prefix(behavior, self.agent_classes) if len(teams) > 1 else "agent"
            self.agent_classes[prefix] = [f"{prefix}_{i}" for i in range(size)]
        self.agents = [agent for team in self.agent_classes.values() for agent in team]
        self.num_agents = len(self.agents)
        self.observation_spaces = dict.fromkeys(self.agents, self._observation_space)
        self.action_spaces = dict.fromkeys(self.agents, self._action_space)
        self._team_of = np.repeat(np.arange(len(teams)), teams)

    def observation_space(self, agent: str | None = None) -> Any:
        """The observation space, which all agents share."""
        self._require_known([agent] if agent else [])
        return self._observation_space

    def action_space(self, agent: str | None = None) -> Any:
        """The action space, which all agents share."""
        self._require_known([agent] if agent else [])
        return self._action_space

    @jit_method
    def reset(self, key: jax.Array, params: Params | None = None) -> tuple[ByAgent, State]:
        """The first observations and state of a new episode."""
        state, run = self._episode.start(key, self._params(params))
        return self._by_agent(self._observations(run)), state

    @jit_method
    def step(
        self,
        key: jax.Array,
        state: State,
        actions: Mapping[str, Any],
        reset_state: State | None = None,
        *,
        params: Params | None = None,
    ) -> Transition:
        """As `step_env`. But after an end, `obs` and `state` are those of the next episode."""
        if isinstance(reset_state, Params):
            reset_state, params = None, reset_state  # In the place that gymnax gives them.
        obs, state, rewards, dones, infos = self.step_env(key, state, actions, params)
        if reset_state is None:
            reset_state, _ = self._episode.start(key, self._params(params), state)
        restarted = (self.get_obs(reset_state), reset_state)
        obs, state = select(dones["__all__"], restarted, (obs, state))
        return obs, state, rewards, dones, infos | self._presence(state)

    @jit_method
    def step_env(
        self, key: jax.Array, state: State, actions: Mapping[str, Any], params: Params | None = None
    ) -> Transition:
        """Return `(obs, state, rewards, dones, infos)`, without a restart.

        An agent stays done from its last step on, and `dones["__all__"]` ends the episode. Each
        entry of `infos` has an element for each agent.
        """
        if not isinstance(actions, Mapping) or len(actions) < self.num_agents:
            raise InvalidValueError(
                f"actions must be a dict with an action for each of {self.agents}."
            )
        self._require_known(actions)
        before = self._presence(state)
        allowed = self._by_agent(self._allowed(self._episode.observe(state)))
        each = [self._decoder.decode(actions[agent], allowed[agent]) for agent in self.agents]
        decoded = jax.tree.map(lambda *parts: jnp.stack(parts), *each)
        decoded = decoded._replace(valid=decoded.valid | ~before["acting"])
        if self.num_agents == 1:
            decoded = jax.tree.map(lambda part: part[0], decoded)
        entered = state.time >= np.array(self.task.delays)
        state, run = self._episode.advance(key, state, decoded, self._params(params))

        terminated, truncated = run.output("terminated"), run.output("truncated")
        shared, live = run.output("group_reward"), run.output("live")
        live = ~(terminated | truncated) if live is None else live
        done = entered & ~live
        if self._hold:
            going_on = self._in_team(live)
            ending = entered & self._in_team(before["live"]) & ~going_on
            cut = self._in_team(truncated)
            done, terminated, truncated = done & ~going_on, ending & ~cut, ending & cut
            if shared is not None:
                teams = self._in_team(jnp.where(before["live"], shared, -np.inf))
                shared = jnp.where(entered & self._in_team(before["live"]), teams, 0)
        over = ~live.any()
        rewards, infos = self._rewards(state, run.output("reward"), shared)
        infos |= {"terminated": terminated, "truncated": truncated}
        infos |= {name: flags & live for name, flags in self._presence(state).items()}
        dones = self._by_agent(done | over) | {"__all__": over}
        return self._by_agent(self._observations(run)), state, self._by_agent(rewards), dones, infos

    @jit_method
    def get_obs(self, state: State) -> ByAgent:
        """The observations of a state. An agent that asks for no decision shows its last one."""
        return self._by_agent(self._observations(self._episode.observe(state)))

    @jit_method
    def get_avail_actions(self, state: State) -> ByAgent:
        """For each agent a bool for each discrete option, true where it is allowed."""
        return self._by_agent(map(self._decoder.mask, self._allowed(self._episode.observe(state))))

    def _presence(self, state: State) -> dict[str, jax.Array]:
        run, everyone = self._episode.observe(state), jnp.ones(self.num_agents, bool)
        columns = {name: run.output(name) for name in ("live", "acting")}
        return {name: everyone if flags is None else flags for name, flags in columns.items()}

    def _in_team(self, column: jax.Array) -> jax.Array:
        """For each agent, the largest element in its team. Of bools, that is whether any holds."""
        return jax.ops.segment_max(column, self._team_of, len(self.task.teams))[self._team_of]

    def _by_agent(self, rows: Iterable[Any]) -> ByAgent:
        return dict(zip(self.agents, rows, strict=True))

    def _require_known(self, agents: Iterable[str]) -> None:
        for agent in agents:
            if agent not in self.action_spaces:
                raise UnknownNameError(unknown("agent", agent, self.agents))
