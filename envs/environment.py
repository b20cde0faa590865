"""The environment that runs a task."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from . import validation
from .engine.agent_ids import AgentIds
from .engine.compiler.numba_cache import import_numba
from .engine.simulator import BACKENDS, Simulator
from .engine.slots_view import ADAPTED, SimulatorSlots, TeamSlots
from .engine.steps_view import StepsView
from .errors import InvalidTypeError, InvalidValueError, StateError
from .protocol.abilities import SlotSource, TimeLimit
from .protocol.actions import ActionTuple
from .protocol.arrays import Array, numeric_array
from .protocol.base import BaseEnv
from .protocol.masks import refuse_illegal
from .protocol.slots import Slots
from .protocol.specs import BehaviorName
from .protocol.steps import DecisionSteps, TerminalSteps
from .protocol.validated_env import NOT_RESET, ValidatedEnv
from .rendering import render
from .task import MOST_MEMBERS, Task, with_options

DEFAULT_MAX_STEPS = 100

_MAX_BYTES_PER_STEP = 4 * 2**30
# An agent's state and the temporaries of its step take some hundred bytes, so gigabytes in all.
_MOST_AGENTS = 2**24
_ENGINE_OPTIONS = ("brain_names", "num_envs", "max_steps", "seed", "backend", "strict_masks")


class TaskEnvironment(ValidatedEnv, SlotSource):
    """Any number of copies of a task, behind the step protocol.

    Args:
        task: The rules.
        brain_names: Each name is an independent behavior. A game between teams takes one name per
            team. The default is the name of the task's class.
        num_envs: How many independent copies each behavior has.
        max_steps: The length at which an episode is interrupted, or `None` for no limit.
        seed: Copy `i` plays the episodes of `seed + i`. The default is a fresh random seed.
        backend: `"numpy"`, `"numba"`, or `"auto"`, which turns to Numba in long runs if it is
            installed. Results are the same on all.
        strict_masks: Refuse a masked action, where it would otherwise be wasted.
        **options: Fields of `task` to replace.
    """

    def __init__(
        self,
        task: Task,
        brain_names: Sequence[str] | None = None,
        *,
        num_envs: int = 1,
        max_steps: int | None = DEFAULT_MAX_STEPS,
        seed: int | None = None,
        backend: str = "auto",
        strict_masks: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(task, Task):
            raise InvalidTypeError(f"task must be an instance of a Task, got {task!r}.")
        self._task = task
        validation.refuse_unknown_options(options, self.option_names)
        self._task = task = with_options(task, options)
        self._num_envs = validation.integer("num_envs", num_envs, minimum=1)
        self._max_steps = validation.optional_integer("max_steps", max_steps, minimum=1)
        self._imposed: TimeLimit | None = None
        seed = validation.optional_integer("seed", seed)
        self._seed = int.from_bytes(os.urandom(8), "little") if seed is None else seed
        self._backend = validation.choice("backend", backend, BACKENDS)
        self.strict_masks = validation.flag("strict_masks", strict_masks)
        names, teams = _behavior_names(task, brain_names), len(task.teams)
        self._places = {name: divmod(i, teams) for i, name in enumerate(names)}  # Game and team.
        self._refuse_oversize(len(names) // teams * self._num_envs * task.members)
        if backend == "numba":
            import_numba()
        self._ids = AgentIds()
        super().__init__(dict.fromkeys(names, task.spec))

    @property
    def task(self) -> Task:
        """The rules, with the options under which new episodes start."""
        return self._task

    @property
    def option_names(self) -> list[str]:
        """The keyword arguments that this kind of environment takes."""
        return [*(field.name for field in dataclasses.fields(self._task)), *_ENGINE_OPTIONS]

    @property
    def max_steps(self) -> int | None:
        """The length at which an episode is interrupted, unless an adapter has a limit of its own.

        A change applies at once, also under such an adapter.
        """
        return self._max_steps

    @max_steps.setter
    def max_steps(self, steps: int | None) -> None:
        self._max_steps = validation.optional_integer("max_steps", steps, minimum=1)
        if self._imposed:
            self._imposed.steps = self._max_steps
        self._set_limit(self._simulators)

    @property
    def final_rewards(self) -> dict[BehaviorName, list[float]]:
        """Each behavior's latest 1,000 returns, oldest first: an agent's own plus group reward."""
        return {name: self._simulators[g].returns(team) for name, (g, team) in self._places.items()}

    @property
    def parameters(self) -> dict[str, float]:
        """What `set_parameters` can change, with the values under which new episodes start."""
        return {name: getattr(self._task, name) for name in self._task.tunable}

    def set_parameters(self, **parameters: float) -> None:
        """Change the task's tunable options, for each agent from its next episode on."""
        self._require_open()
        validation.refuse_unknown_options(parameters, self._task.tunable)
        task = with_options(self._task, parameters)
        for name in parameters:  # In case the task itself does not check.
            if task.is_whole(name):
                validation.integer(name, getattr(task, name), minimum=-(2**53))
            validation.number(name, getattr(task, name))
        if "_simulators" in vars(self):  # If not, they will be built from the new task.
            for simulator in self._simulators:
                simulator.retune(task)  # It may refuse.
        self._task = task

    def state(self) -> Array:
        return np.concatenate([simulator.state() for simulator in self._simulators])

    def render(
        self, mode: str = "ansi", behavior: BehaviorName | None = None, copy: int | None = None
    ) -> str | Array:
        """Draw the agents as text (`"ansi"`) or as a picture (`"rgb_array"`).

        `behavior` and `copy` narrow the choice. Of many agents, the first few are drawn.
        """
        self._require_open()
        if self._not_ready == NOT_RESET:
            raise StateError(NOT_RESET)
        simulators = self._simulators
        if behavior is not None:
            self._specs[behavior]
            simulators = [simulators[self._places[behavior][0]]]
        members = self._task.members
        slots = range(self._num_envs * members)
        if copy is not None:
            if validation.integer("copy", copy) >= self._num_envs:
                raise InvalidValueError(f"copy must be below {self._num_envs}, got {copy}.")
            slots = slots[copy * members : (copy + 1) * members]
        agents = (simulator.agent(slot) for simulator in simulators for slot in slots)
        return render(mode, self._task, agents, len(simulators) * len(slots))

    # Built on first use, so that asking for specs or known returns allocates and compiles nothing.
    @cached_property
    def _simulators(self) -> list[Simulator]:
        count = len(self._places) // len(self._task.teams)
        simulators = [
            Simulator(self._task, self._num_envs, i, self._seed, self._backend)
            for i in range(count)
        ]
        self._set_limit(simulators)
        return simulators

    def _impose(self, limit: TimeLimit | None) -> None:
        if limit is not self._imposed:
            self._imposed = limit
            self._set_limit(self._simulators)

    def _set_limit(self, simulators: list[Simulator]) -> None:
        limit = self._imposed or TimeLimit(self._max_steps)
        for simulator in simulators:
            simulator.set_limit(limit.steps, both_flags=limit.both_flags)

    @property
    def _decides_together(self) -> bool:
        return type(self._task).deciding is Task.deciding

    @property
    def _has_masks(self) -> bool:
        return self._simulators[0].has_masks or self._overrides_protocol()

    @cached_property
    def _views(self) -> list[StepsView]:
        return [StepsView(simulator, self._new_ids) for simulator in self._simulators]

    def _new_ids(self, count: int) -> Array:
        return self._ids.take(
            count, lambda: np.concatenate([view.held_ids() for view in self._views])
        )

    def _reset(self, seed: int | None, options: Mapping[str, Any]) -> None:
        presets = self._apply(options)
        self._impose(None)
        if seed is not None:
            self._ids = AgentIds()  # The same seed gives the same steps, ids included.
        for view, own in zip(self._views, presets, strict=True):
            if options:
                view.simulator.skip_episode(slice(None))
            view.reset(seed, own)

    def _step(self, actions: Mapping[BehaviorName, ActionTuple]) -> None:
        ordered, teams = [actions.get(name) for name in self._places], len(self._task.teams)
        for i, view in enumerate(self._views):
            view.step(ordered[i * teams : (i + 1) * teams])

    def _steps(self, behavior: BehaviorName) -> tuple[DecisionSteps, TerminalSteps]:
        view, team = self._view(behavior)
        return view.decision_steps(team), view.terminal_steps(team)

    def _deciding(self, behavior: BehaviorName) -> Array:
        view, team = self._view(behavior)
        return view.ids[view.deciding(team)]

    def _validate(self, behavior: BehaviorName, action: ActionTuple, rows: slice) -> None:
        view, team = self._view(behavior)
        if self.strict_masks and (allowed := view.allowed(team)) is not None:
            branches = self._specs[behavior].action_spec.discrete_branches
            refuse_illegal(action.discrete, allowed[rows], branches)

    def _view(self, behavior: BehaviorName) -> tuple[StepsView, int]:
        simulator, team = self._places[behavior]
        return self._views[simulator], team

    def _slots(self, behavior: BehaviorName | None, max_agents: int | None) -> Slots | None:
        self._require_open()
        names, teams = list(self._places), self._task.teams
        if self._overrides_protocol():
            return None
        if behavior is not None:
            chosen = self._places[behavior][0]
            if len(teams) > 1 or max_agents not in (None, self._simulators[chosen].size):
                return None
            return SimulatorSlots(self, self._simulators, chosen, behavior)
        all_named = max_agents is None or set(teams) == {max_agents}
        if len(names) > len(teams) or self._num_envs > 1 or not all_named:
            return None
        whole = SimulatorSlots(self, self._simulators, 0, names[0])
        return whole if len(teams) == 1 else TeamSlots(whole, names, teams)

    def _copies(self, behavior: BehaviorName) -> list[int]:
        members = self._task.teams[self._places[behavior][1]]
        return [copy for copy in range(self._num_envs) for _ in range(members)]

    def _overrides_protocol(self) -> bool:
        """Whether a subclass or a patch has changed a method that dense slots would bypass."""
        return any(
            name in vars(self) or getattr(type(self), name) is not getattr(TaskEnvironment, name)
            for name in BaseEnv.__abstractmethods__ - {"close"}
        )

    def _take_over(self, options: Mapping[str, Any]) -> list[dict[str, Array]]:
        """Begin a reset that an adapter makes through dense slots."""
        self._require_open()
        presets = self._apply(options)
        self._not_ready = ADAPTED
        return presets

    def _apply(self, options: Mapping[str, Any]) -> list[dict[str, Array]]:
        """Check `reset`'s options, set the tunable ones, and return each game's presets."""
        presets: list[dict[str, Array]] = [{} for _ in self._simulators]
        if not options:
            return presets
        for name, choices in self._task.presets.items():
            if options.get(name) is not None:
                columns = self._preset(f"options[{name!r}]", options[name], choices)
                for own, column in zip(presets, columns, strict=True):
                    own[name] = column
        self.set_parameters(**{n: options[n] for n in self._task.tunable if n in options})
        return presets

    def _preset(self, name: str, given: object, choices: tuple[float, ...]) -> Array:
        array, shape = numeric_array(name, given), (len(self._simulators), self._simulators[0].size)
        if not np.isin(array, choices).all():
            raise InvalidValueError(f"{name} must be one of {choices}, got {given!r}.")
        if array.shape == (math.prod(shape),):
            return array.reshape(shape)
        if array.shape not in ((), shape[1:]):
            raise InvalidValueError(
                f"{name} must be one value, or one for each of {shape[1]} agents, "
                f"got shape {array.shape}."
            )
        return np.broadcast_to(array, shape)

    def _refuse_oversize(self, agents: int) -> None:
        validation.integer("The number of agents in a game", self._task.members, 1, MOST_MEMBERS)
        observations, (continuous, branches) = self._task.spec
        numbers = sum(math.prod(spec.shape) for spec in observations) + continuous + sum(branches)
        if (size := 4 * agents * numbers) > _MAX_BYTES_PER_STEP:
            raise InvalidValueError(
                f"Observations and actions of {agents} agents would take {size / 2**30:.1f} GiB a "
                "step, and at most 4 GiB is allowed. Lower num_envs, or use fewer or smaller ones."
            )
        if agents > _MOST_AGENTS:
            raise InvalidValueError(
                f"num_envs={self._num_envs} gives {agents} agents, and at most {_MOST_AGENTS} are "
                "allowed."
            )


def _behavior_names(task: Task, given: Iterable[str] | None) -> list[str]:
    teams = len(task.teams)
    if given is None:
        name = type(task).__name__
        return [name] if teams == 1 else [f"{name}?team={team}" for team in range(teams)]
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise InvalidTypeError(f"brain_names must be a sequence of strings, got {given!r}.")
    if not names or "" in names or len(set(names)) < len(names):
        raise InvalidValueError(f"brain_names must be distinct, non-empty names, got {given!r}.")
    if teams > 1 and len(names) != teams:
        raise InvalidValueError(f"brain_names must name {teams} teams, got {given!r}.")
    return names
