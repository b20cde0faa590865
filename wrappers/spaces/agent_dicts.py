"""The named agents of one behavior, as PettingZoo sees them."""

# ruff: noqa: B905  (a strict zip takes a keyword, which is slow in code that runs every step)

from __future__ import annotations

import copy
import re
import zlib
from collections.abc import Collection, Mapping
from itertools import compress
from typing import Any

from gymnasium import spaces

from ..envs.protocol.arrays import Array
from ..envs.protocol.slots import Actions, Block
from .options import AdapterOptions
from .port import Port


def name_prefix(behavior: str, taken: Collection[str]) -> str:
    """A behavior's name as an identifier: `Versus?team=0` becomes `versus_team0`."""
    prefix = re.sub(r"\W+", "_", behavior.replace("=", "")).strip("_").lower()
    if not prefix.isidentifier():
        prefix = f"agent_{prefix}".rstrip("_")
    while prefix in taken:
        prefix += "x"
    return prefix


class Cast:
    """Gives each slot of a block a name, and moves between dicts by name and columns by slot."""

    def __init__(self, block: Block, names: list[str], options: AdapterOptions) -> None:
        self.names = names
        self.slot_of = {name: slot for slot, name in enumerate(names)}
        self.port = Port(block, options)
        self.acting = [False] * block.size
        self._all_false = dict.fromkeys(names, False)
        self.illegal: Array | None = None
        spec = block.spec.action_spec
        self._idle = self.port.actions.encode(
            [0.0] * spec.continuous_size, [0] * spec.discrete_size
        )
        self._spaces: dict[tuple[str, int], spaces.Space[Any]] = {}

    def space(self, agent: str, shared: spaces.Space[Any], seed: int | None) -> spaces.Space[Any]:
        """The agent's own copy of a space, so that seeding one agent's leaves the others' alone.

        A new copy starts from `seed`: a loop that seeds the agents present at reset would
        otherwise sample unseeded actions for those who enter later.
        """
        key = (agent, shared is self.port.actions.space)
        if key not in self._spaces:
            self._spaces[key] = copy.deepcopy(shared)
            if seed is not None:
                self._spaces[key].seed(seed + zlib.crc32(str(agent).encode()))
        return self._spaces[key]

    def decode(self, actions: Mapping[str, Any]) -> Actions:
        """Check the actions of those who are acting. One that is missing is the empty action."""
        port, idle, given = self.port, self._idle, actions.get
        chosen = [
            given(name, idle) if acting else idle for name, acting in zip(self.names, self.acting)
        ]
        decoded = port.actions.each(chosen, port.allowed, self.names)
        self.illegal = None if port.allowed is None else port.vet(decoded)
        return decoded

    def publish(self, frame: Any) -> list[dict[str, Any]]:
        """The five dicts of a step, for those who are live or have just ended."""
        port, names = self.port, self.names
        obs, _, terminated, truncated, allowed, _, live, self.acting = frame
        infos = [{"acting": acting} for acting in self.acting]
        if allowed is not None or port.separate:
            port.remember_masks(frame)
            port.fill_infos(infos, frame, self.illegal)
        observations, rewards = port.observations.each(obs), port.rewards(frame)
        if False not in live:  # Then nobody has ended, and copying a dict beats filling one.
            return [
                dict(zip(names, observations)),
                dict(zip(names, rewards)),
                self._all_false.copy(),
                self._all_false.copy(),
                dict(zip(names, infos)),
            ]
        shown = list(map(any, zip(live, terminated, truncated, strict=True)))
        columns = (observations, rewards, terminated, truncated, infos)
        return [dict(compress(zip(names, column, strict=True), shown)) for column in columns]
