"""The named agents of one behavior, as PettingZoo sees them."""

# ruff: noqa: B905  (a strict zip takes a keyword, which is slow in code that runs every step)

from __future__ import annotations

import copy
import zlib
from collections.abc import Mapping
from itertools import compress
from typing import Any

from gymnasium import spaces

from ...envs.protocol.arrays import Array
from ...envs.protocol.slots import Actions, Block
from ..common.options import AdapterOptions
from .behavior_codec import BehaviorCodec


class AgentDicts:
    """Gives each slot of a block a name, and moves between dicts by name and columns by slot."""

    def __init__(self, block: Block, names: list[str], options: AdapterOptions) -> None:
        self.names = names
        self.slot_of = {name: slot for slot, name in enumerate(names)}
        self.codec = BehaviorCodec(block, options)
        self.acting = [False] * block.size
        self._all_false = dict.fromkeys(names, False)
        self.illegal: Array | None = None
        spec = block.spec.action_spec
        self._idle = self.codec.actions.encode(
            [0.0] * spec.continuous_size, [0] * spec.discrete_size
        )
        self._spaces: dict[tuple[str, int], spaces.Space[Any]] = {}

    def space(self, agent: str, shared: spaces.Space[Any], seed: int | None) -> spaces.Space[Any]:
        """The agent's own copy of a space, so that seeding one agent's leaves the others' alone.

        A new copy starts from `seed`: a loop that seeds the agents present at reset would
        otherwise sample unseeded actions for those who enter later.
        """
        key = (agent, shared is self.codec.actions.space)
        if key not in self._spaces:
            self._spaces[key] = copy.deepcopy(shared)
            if seed is not None:
                self._spaces[key].seed(seed + zlib.crc32(str(agent).encode()))
        return self._spaces[key]

    def decode(self, actions: Mapping[str, Any]) -> Actions:
        """Check the actions of those who are acting. One that is missing is the empty action."""
        codec, idle, chosen = self.codec, self._idle, []
        for name, acting in zip(self.names, self.acting):
            chosen.append(actions.get(name, idle) if acting else idle)
        decoded = codec.actions.each(chosen, codec.allowed, self.names)
        self.illegal = None if codec.allowed is None else codec.validate(decoded)
        return decoded

    def publish(self, time_step: Any) -> tuple[dict[str, Any], ...]:
        """The five dicts of a step, for those who are live or have just ended."""
        codec, names = self.codec, self.names
        obs, _, terminated, truncated, allowed, _, live, self.acting = time_step
        observations, rewards, infos = {}, {}, {}
        for name, observation, reward, acting in zip(
            names, codec.observations.each(obs), codec.rewards(time_step), self.acting
        ):
            observations[name], rewards[name], infos[name] = observation, reward, {"acting": acting}
        if allowed is not None or codec.separate:
            codec.remember_masks(time_step)
            codec.fill_infos([*infos.values()], time_step, self.illegal)
        if False not in live:  # Then nobody has ended, and copying a dict beats filling one.
            return observations, rewards, self._all_false.copy(), self._all_false.copy(), infos
        shown = list(map(any, zip(live, terminated, truncated, strict=True)))
        columns = (observations.values(), rewards.values(), terminated, truncated, infos.values())
        return tuple(dict(compress(zip(names, column), shown)) for column in columns)
