"""Makes the protocol's calls on an environment, and checks all that comes back."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...envs.protocol.actions import ActionTuple
from ...envs.protocol.batch_arrays import Fields
from .batch_checks import BatchReader, Unplayable, fingerprint, read_spec, same
from .episode_checks import EpisodeChecks
from .report import Log

#: Ways to hand over the same actions: as a batch, agent by agent, or leaving out the empty ones.
Manner = Literal["batch", "single", "omit"]

_KINDS = ("DecisionSteps", "TerminalSteps")


class Behavior:
    """One behavior: its spec, its agents, and what it has last reported."""

    def __init__(self, name: str, given_spec: Any, log: Log) -> None:
        self.spec = read_spec(given_spec, name, log)
        self.episodes = EpisodeChecks(name, log)
        self.batches: tuple[Any, ...] = ()
        self.fields: list[Fields] = []
        self.prints: list[dict[str, int]] = []
        self._readers = [BatchReader(kind, name, self.spec, log) for kind in _KINDS]

    @property
    def deciding(self) -> list[int]:
        """The ids of the agents that ask for a decision."""
        return self.fields[0]["agent_id"].tolist()

    def take(self, batches: tuple[Any, ...]) -> None:
        """Check a step's batches, and keep them beside their fingerprints."""
        self.batches, self.prints = batches, [fingerprint(batch) for batch in batches]
        self.fields = [own.read(batch) for own, batch in zip(self._readers, batches, strict=True)]
        self.episodes.follow(*self.fields)

    def change_in(self, batches: tuple[Any, ...]) -> str | None:
        """The first field in which these batches differ from the last ones, as they were taken."""
        for kind, batch, old in zip(_KINDS, batches, self.prints, strict=True):
            for name, new in fingerprint(batch).items():
                if new != old[name]:
                    return f"{kind}.{name}"
        return None

    def action(self, rng: np.random.Generator, prefer_empty: bool) -> ActionTuple:
        """Random actions that no mask forbids."""
        spec, agents = self.spec.action_spec, len(self.deciding)
        continuous = rng.uniform(-1, 1, (agents, spec.continuous_size))
        discrete = np.zeros((agents, spec.discrete_size), np.int32)
        for branch, size in enumerate(spec.discrete_branches):
            scores = (
                -np.tile(np.arange(size), (agents, 1))
                if prefer_empty
                else rng.random((agents, size))
            )
            forbidden = self.fields[0].get(f"action_mask[{branch}]", False)
            discrete[:, branch] = np.where(forbidden, -np.inf, scores).argmax(axis=1)
        return ActionTuple(np.zeros_like(continuous) if prefer_empty else continuous, discrete)


class Driver:
    """Plays an environment. A call that raises is a breach, and ends the play with `Unplayable`."""

    def __init__(self, env: Any, log: Log) -> None:
        self.behaviors: dict[str, Behavior] = {}
        self._env, self._log = env, log

    def reset(self, **arguments: Any) -> None:
        """Reset, and read."""
        self._call("reset", None, **arguments)
        for behavior in self.behaviors.values():
            behavior.episodes.reset()
        self._read("reset")

    def step(self, rng: np.random.Generator, manner: Manner = "batch", idle: bool = False) -> None:
        """Act at random, or if `idle` do as little as the masks allow; then step, and read."""
        for name, behavior in self.behaviors.items():
            if behavior.deciding:
                self._hand_over(name, behavior.action(rng, idle), manner)
            if change := behavior.change_in(self._get_steps(name)):
                message = (
                    f"{change} differs between two calls of get_steps. Until the next step or "
                    "reset, every call must give the same, whatever actions have been set."
                )
                self._log.breach("unrepeatable", name, message)
        self._call("step", None)
        self._log.steps += 1
        self._read("step")

    def _hand_over(self, name: str, action: ActionTuple, manner: Manner) -> None:
        if manner == "single":
            for row, agent in enumerate(self.behaviors[name].deciding):
                own = ActionTuple(action.continuous[[row]], action.discrete[[row]])
                self._call("set_action_for_agent", name, name, agent, own)
        elif manner == "batch" or action.continuous.any() or action.discrete.any():
            self._call("set_actions", name, name, action)

    def _read(self, call: str) -> None:
        self._read_specs()
        for name, behavior in self.behaviors.items():
            batches = self._get_steps(name)
            if behavior.batches and (change := behavior.change_in(behavior.batches)):
                message = (
                    f"{change}, as get_steps had returned it, was changed by a later {call}. "
                    "Trainers keep these arrays: return new ones."
                )
                self._log.breach("overwritten", name, message)
            behavior.take(batches)

    def _read_specs(self) -> None:
        specs = self._guarded("behavior_specs", None, lambda: self._env.behavior_specs)
        if not isinstance(specs, Mapping) or not all(isinstance(name, str) for name in specs):
            message = f"behavior_specs must map names, which are strings, to specs; got {specs!r}."
            self._log.breach("spec", None, message)
            raise Unplayable
        for name, behavior in self.behaviors.items():
            if name not in specs or not _same_spec(
                behavior.spec, read_spec(specs[name], name, self._log)
            ):
                what = "has changed" if name in specs else "has gone from behavior_specs"
                message = (
                    f"The spec {what}. Behaviors may be added, but must then stay as they are."
                )
                self._log.breach("spec-changed", name, message)
                raise Unplayable
        for name in specs:
            if name not in self.behaviors:
                self.behaviors[name] = Behavior(name, specs[name], self._log)

    def _get_steps(self, name: str) -> tuple[Any, ...]:
        batches = self._call("get_steps", name, name)
        if not isinstance(batches, tuple | list) or len(batches) != 2:
            problem = f"got {type(batches).__name__}"
        elif hasattr(batches[1], "action_mask") and not hasattr(batches[0], "action_mask"):
            problem = "got them the other way round"
        else:
            return tuple(batches)
        message = f"get_steps must return (DecisionSteps, TerminalSteps); {problem}."
        self._log.breach("fields", name, message)
        raise Unplayable

    def _call(self, method: str, behavior: str | None, /, *args: Any, **kwargs: Any) -> Any:
        return self._guarded(method, behavior, lambda: getattr(self._env, method)(*args, **kwargs))

    def _guarded(self, name: str, behavior: str | None, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except Exception as error:
            origin = traceback.extract_tb(error.__traceback__)[-1]
            message = (
                f"{name} was used as the protocol allows, and raised {type(error).__name__} at "
                f"{Path(origin.filename).name}:{origin.lineno}: {error}"
            )
            self._log.breach("raises", behavior, message)
            raise Unplayable from error


def _same_spec(first: Any, second: Any) -> bool:
    """Compare two specs, whose bounds may be arrays."""
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(map(_same_spec, first, second))
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return first is not None and second is not None and same(first, second)
    return bool(first == second)
