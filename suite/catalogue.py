"""The table of ids. Registration, the command line, the docs and the tests all read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Literal, TypeAlias

from simple_rl_envs.envs import (
    Entities,
    Masked,
    MaskedGroup,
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

Api: TypeAlias = Literal["gymnasium", "pettingzoo"]


@dataclass(frozen=True)
class Entry:
    """One id.

    Attributes:
        name: The id without its namespace.
        api: The library whose form its policies have: Gymnasium for one agent, else PettingZoo.
        skill: What a trainer needs to solve it.
        environment: Makes the environment from keyword arguments.
        options: Arguments of `environment` that differ from its defaults.
        adapter: Arguments of the adapter that differ from its defaults.
        exemptions: Checks that the task cannot meet by its nature, and why.
    """

    name: str
    api: Api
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


_DISCRETE = {"action_sizes": (0, 1)}

TASKS: tuple[Entry, ...] = (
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
    Entry("MaskedGroup-v0", "pettingzoo", "a mask for each agent", _of(MaskedGroup)),
)

#: The probes' ids are registered from here, so that only a run that makes one loads the checks.
PROBE_APIS: Mapping[str, Api] = {
    "ProbeBandit-v1": "gymnasium",
    "ProbeLeak-v0": "gymnasium",
    "ProbeCue-v1": "gymnasium",
    "ProbeParts-v1": "gymnasium",
    "ProbeBounds-v1": "gymnasium",
    "ProbeDelay-v1": "gymnasium",
    "ProbeTerminal-v1": "gymnasium",
    "ProbeCritic-v0": "gymnasium",
    "ProbeHorizon-v0": "gymnasium",
    "ProbeDiscount-v1": "gymnasium",
    "ProbeTruncation-v1": "gymnasium",
    "ProbeReset-v1": "gymnasium",
    "ProbeAutoreset-v1": "gymnasium",
    "ProbeMask-v1": "gymnasium",
    "ProbeRecall-v1": "gymnasium",
    "ProbeImage-v1": "gymnasium",
    "ProbeAgents-v0": "pettingzoo",
    "ProbeGift-v1": "pettingzoo",
}


def entries() -> tuple[Entry, ...]:
    """Every id: the tasks, and then the probes."""
    return (*TASKS, *map(_probe_entry, PROBE_APIS))


def find(env_id: str) -> Entry:
    """The entry of an id. The module prefix, namespace and version may be left out."""
    if not isinstance(env_id, str):
        raise InvalidTypeError(
            f"The id must be a string such as 'SimpleRL/Goal-v0', got {env_id!r}."
        )
    name = env_id.removeprefix("simple_rl_envs:").removeprefix(f"{NAMESPACE}/")
    tasks = {task.name: task for task in TASKS}
    names = {_without_version(known): known for known in (*tasks, *PROBE_APIS)}
    current = names.get(_without_version(name))
    if current is None:
        ids = [f"{NAMESPACE}/{known}" for known in names.values()]
        raise UnknownNameError(unknown("id", f"{NAMESPACE}/{name}", ids))
    if name not in (current, _without_version(current)):
        raise UnknownNameError(
            f"This release has no id {NAMESPACE}/{name}. Use {NAMESPACE}/{current} instead."
        )
    return tasks.get(current) or _probe_entry(current)


def _without_version(name: str) -> str:
    return name.partition("-v")[0]


@cache
def _probe_entry(name: str) -> Entry:
    from simple_rl_envs.checks.trainer.probes.definitions import PROBES
    from simple_rl_envs.checks.trainer.probes.playing.environment import ProbeEnvironment

    probe = PROBES[_without_version(name).removeprefix("Probe")]
    exemptions = {
        "optimal_return": "A probe is judged by its actions. Its return depends on where an "
        "episode starts, and only once discounted is the expert's the best."
    }
    if probe.game.agents > 1:
        exemptions["max_cycles_test"] = "It wants episodes of more than four steps."
    skill, environment = f"the fault {probe.fault}", partial(ProbeEnvironment, probe.name)
    return Entry(name, PROBE_APIS[name], skill, environment, {}, probe.adapter_options, exemptions)
