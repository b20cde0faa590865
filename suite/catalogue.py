"""The table of ids. Registration, the command line, the docs and the tests all read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from simple_rl_envs.checks.trainer.probes.probe import Probe
from simple_rl_envs.checks.trainer.probes.retired import VERSIONS
from simple_rl_envs.envs import (
    Entities,
    Masked,
    MemoryEnvironment,
    MultiAgentEnvironment,
    Sacrifice,
    SimpleEnvironment,
    Staggered,
    TaskEnvironment,
    Versus,
    Visual,
)
from simple_rl_envs.envs.errors import InvalidTypeError, UnknownNameError, unknown
from simple_rl_envs.envs.task import Task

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
        exemptions: Checks that the task cannot meet by its nature, and why.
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

    @property
    def scored_by_return(self) -> bool:
        """Whether the expert earns `optimal_return` in every episode, and nothing earns more."""
        return "optimal_return" not in self.exemptions


def _of(task: Callable[[], Task]) -> Callable[..., TaskEnvironment]:
    return partial(TaskEnvironment, task())


def _probe_environment(name: str, version: int, /, **options: Any) -> TaskEnvironment:
    # Most runs make no probe.
    from simple_rl_envs.checks.trainer.probes.playing.environment import ProbeEnvironment

    return ProbeEnvironment(name, version, **options)


def _probe_entry(probe: Probe) -> Entry:
    exemptions = {
        "optimal_return": "A probe is judged by its actions. Its return depends on where an "
        "episode starts, and only once discounted is the expert's the best."
    }
    if probe.game.agents > 1:
        exemptions["max_cycles_test"] = "It wants episodes of more than four steps."
    api: Literal["gymnasium", "pettingzoo"] = "pettingzoo" if probe.game.agents > 1 else "gymnasium"
    name, skill = probe.env_id.removeprefix(f"{NAMESPACE}/"), f"the fault {probe.fault}"
    environment = partial(_probe_environment, probe.name, probe.version)
    return Entry(name, api, skill, environment, {}, probe.adapter_options, exemptions)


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
    Entry("Masked-v0", "gymnasium", "action masks", _of(Masked)),
    Entry("Visual-v0", "gymnasium", "images", _of(Visual), adapter={"uint8_visual": True}),
    Entry("Entities-v0", "gymnasium", "sets of varying length", _of(Entities)),
    Entry(
        "Sacrifice-v0",
        "pettingzoo",
        "credit after leaving",
        _of(Sacrifice),
        exemptions={"max_cycles_test": "It wants every agent to stay for four cycles."},
    ),
    Entry(
        "Staggered-v0",
        "pettingzoo",
        "decisions at different rates",
        _of(Staggered),
        exemptions={"max_cycles_test": "It wants every agent to act in every cycle."},
    ),
    Entry("Versus-v0", "pettingzoo", "teams and self-play", _of(Versus)),
    *map(_probe_entry, VERSIONS.values()),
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
