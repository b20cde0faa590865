"""The table of ids. Registration, the command line, the docs and the tests all read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from simple_rl_envs.envs import (
    MemoryEnvironment,
    MultiAgentEnvironment,
    SimpleEnvironment,
    TaskEnvironment,
)
from simple_rl_envs.envs.errors import InvalidTypeError, UnknownNameError, unknown

NAMESPACE = "SimpleRL"


@dataclass(frozen=True)
class Entry:
    """One id.

    Attributes:
        name: The id without its namespace.
        api: The library that it is registered with.
        skill: What a trainer needs to solve it.
        environment: Makes the environment from keyword arguments.
        options: Arguments of `environment` that differ from its defaults.
        adapter: Arguments of the adapter that differ from its defaults.
        exemptions: Checks of other libraries that the task cannot meet by its nature, and why.
    """

    name: str
    api: Literal["gymnasium", "pettingzoo"]
    skill: str
    environment: Callable[..., TaskEnvironment]
    options: Mapping[str, Any] = field(default_factory=dict)
    adapter: Mapping[str, Any] = field(default_factory=dict)
    exemptions: Mapping[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """The id as it is registered."""
        return f"{NAMESPACE}/{self.name}"


_DISCRETE = {"action_sizes": (0, 1)}

CATALOGUE: tuple[Entry, ...] = (
    Entry("Goal-v0", "gymnasium", "continuous actions", SimpleEnvironment),
    Entry("GoalDiscrete-v0", "gymnasium", "discrete actions", SimpleEnvironment, _DISCRETE),
    Entry("Hybrid-v0", "gymnasium", "hybrid actions", SimpleEnvironment, {"action_sizes": (1, 1)}),
    Entry("Memory-v0", "gymnasium", "memory", MemoryEnvironment, _DISCRETE),
    Entry(
        "Group-v0",
        "pettingzoo",
        "a shared reward",
        MultiAgentEnvironment,
        _DISCRETE,
        adapter={"hold_finished": True},
    ),
)


def find(env_id: str) -> Entry:
    """The entry of an id. The module prefix, namespace and version may be left out."""
    if not isinstance(env_id, str):
        raise InvalidTypeError(
            f"The id must be a string such as 'SimpleRL/Goal-v0', got {env_id!r}."
        )
    name = env_id.removeprefix("simple_rl_envs:").removeprefix(f"{NAMESPACE}/")
    for entry in reversed(CATALOGUE):  # Without a version, the newest.
        if name in (entry.name, entry.name.rpartition("-v")[0]):
            return entry
    raise UnknownNameError(unknown("id", f"{NAMESPACE}/{name}", [e.id for e in CATALOGUE]))
