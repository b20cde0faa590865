"""What happens around every task's rules: starts, time limits, ends and rewards that wait.

It is written once, on symbolic values like the rules themselves, and so holds on every backend.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ..task import LARGEST_OPTION, Action, Agent, Task
from . import rule_calls
from .compiler.compile import write_source
from .compiler.guards import add_guards
from .compiler.ir import Cell, Program, action_column, argument
from .compiler.ranges import Range, Ranges
from .compiler.tracer import (
    Kind,
    Operand,
    Value,
    Values,
    group_sum,
    lookup,
    through_float32,
    value,
    where,
)
from .prng import EPISODE_STRIDE, Dice


class EpisodePrograms(NamedTuple):
    """One episode without restarts or waiting rewards, for a caller that keeps the state itself.

    Attributes:
        start: Starts the episode, if all members are absent.
        advance: Takes one step.
        observe: Changes nothing.
        errors: What each number in the `error` cell stands for, from 1.
    """

    start: Program
    advance: Program
    observe: Program
    errors: list[str]


class Lifecycle:
    """The two programs that run a task, and the layout of the state that they work on.

    `step` advances every copy, except that a copy which is over restarts in its place. `restart`
    only restarts those. Both return what every slot observes. With `both_flags`, a terminal
    last step counts as truncated too.
    """

    def __init__(self, task: Task, both_flags: bool) -> None:
        self._task, self._both_flags = task, both_flags
        self._sources: dict[str, str] = {}
        self._clock = argument("clock", int)  # Steps so far, the current one included.
        self._member = Value("member", int) if task.members > 1 else value(0)
        self._delay = lookup(task.delays, self._member)

        self.settings = {
            name: argument(f"int(settings[{i}])", int)
            if task.is_whole(name)
            else argument(f"settings[{i}]", float)
            for i, name in enumerate(task.tunable)
        }

        self.cells: list[Cell] = []
        self.absent = self._cell("absent", bool)  # Has left, or is yet to enter.
        self.start_step = self._cell("start_step", int)  # The clock when the copy's episode began.
        self.key = self._cell("key", int)  # From which the episode's dice are hashed.
        self.error = self._cell("error", int)  # If not 0, a place in `errors`, from 1.
        self._earned = self._cell("earned", float)
        self.fields: dict[str, Cell | list[Cell]] = {
            name: [self._cell(name, value(x).kind) for x in first]
            if isinstance(first, list)
            else self._cell(name, value(first).kind)
            for name, first in vars(self._new_agent(argument("key", int))).items()
            if name not in rule_calls.PROVIDED
        }

        sample = self._load_agent(Program("sample", task.members), self._clock)
        always_deciding = value(task.deciding(sample)).is_constant(True)
        self.lock_step = task.members == 1 and always_deciding
        # Rewards wait while an agent is silent, and it goes on showing what it last reported.
        self._pending = [] if always_deciding else [self._cell("pending", float) for _ in range(2)]
        shown = [] if self.lock_step else rule_calls.observe(task, sample)
        self._shown = [self._cell("shown", float) for _ in shown]
        self._programs = [self._step(), self._restart()]
        self.has_masks = "allowed" in self._programs[0].outputs

    @property
    def errors(self) -> list[str]:
        """What each number in the `error` cell stands for, from 1."""
        return self._guarded[1]

    def source(self, target: str) -> str:
        """The programs, written out for `"python"`, `"numpy"` or `"numba"`."""
        if target not in self._sources:
            self._sources[target] = write_source(self._guarded[0], target)
        return self._sources[target]

    @cached_property
    def _guarded(self) -> tuple[list[Program], list[str]]:
        return self._programs, self._guard(self._programs, bits=64)

    def episode_programs(self, bits: int) -> EpisodePrograms:
        """The same rules in parts, guarded for integers of this many bits."""
        start = self._restart()
        advance, observe = (Program(name, self._task.members) for name in ("advance", "observe"))
        truncated, terminated = map(advance.load, self._apply_rules(advance)[1])
        self._report(advance, self._leave_and_enter(advance, terminated | truncated), terminated)
        self._report(observe, ended=value(False), terminated=value(False))
        return EpisodePrograms(
            start, advance, observe, self._guard([start, advance, observe], bits)
        )

    def _guard(self, programs: list[Program], bits: int) -> list[str]:
        largest = 2 ** (bits - 1) - 1
        steps, option = Range(0, largest // 2), min(largest, LARGEST_OPTION)
        known: dict[object, Range] = {
            "clock": steps,
            "member": Range(0, self._task.members - 1),
            "argument": Range(-option, option),
            self.start_step: steps,
            self.key: Range(-largest - 1, largest),
        }
        for column, size in enumerate(self._task.spec.action_spec.discrete_branches):
            known["discrete", column] = Range(0, size - 1)
        for name, choices in self._task.presets.items():
            if isinstance(cell := self.fields.get(name), Cell):
                known[cell] = Range(min(choices), max(choices))
        return add_guards(programs, self.error, Ranges(programs, known, bits))

    def _step(self) -> Program:
        task, program = self._task, Program("step", self._task.members)
        rewards, flags = self._apply_rules(program)
        self._start(program, self._over(program), clearing=[*flags, *rewards])
        truncated, terminated = map(program.load, flags)
        ended = self._leave_and_enter(program, terminated | truncated)
        program.store(self._earned, sum(map(program.load, rewards), program.load(self._earned)))
        acting = self._report(program, ended, terminated)
        self._hold_back(program, rewards, reporting=acting | ended)
        self._log_returns(program, program.load(self.absent) if task.members == 1 else ended)
        return program

    def _apply_rules(self, program: Program) -> tuple[list[Cell], list[Cell]]:
        """Call the task's `step`, and return the outputs: rewards; truncated and terminated."""
        present = ~program.load(self.absent)
        # A lone agent that is not playing restarts next, so what its rules do is of no account.
        playing = present if self._task.members > 1 else value(True)
        agent = self._load_agent(program, self._clock - 1, playing)
        before = list(self._flatten(agent))
        dice = Dice(program.load(self.key), self._member, agent.age + 1)
        action = self._action(acting=playing & self._task.deciding(agent))
        outcome = rule_calls.step(self._task, agent, action, dice)
        pairs = zip(before, self._flatten(agent), strict=True)
        changes = [(cell, old, new) for (cell, old), (_, new) in pairs if new is not old]
        pay = {"reward": through_float32(outcome.reward)}
        if not value(outcome.group_reward).is_constant(0):
            pay["group_reward"] = through_float32(outcome.group_reward)
        results = [*pay.values(), outcome.finished, outcome.interrupted]
        program.check([*results, *(new for _, _, new in changes)], used=present)

        finished = playing & outcome.finished
        out_of_time = program.load(self.start_step) <= argument("cutoff", int)
        cut = playing & (out_of_time | outcome.interrupted)
        truncated = cut & ~finished
        if self._both_flags:
            truncated = playing & (out_of_time | (outcome.interrupted & ~finished))
        rewards = [
            program.output(name, float, where(playing, amount, 0.0)) for name, amount in pay.items()
        ]
        flags = [
            program.output("truncated", bool, truncated),
            program.output("terminated", bool, finished),
        ]
        for cell, old, new in changes:
            program.store(cell, where(playing, new, old))
        return rewards, flags

    def _restart(self) -> Program:
        program = Program("restart", self._task.members)
        self._start(program, self._over(program), clearing=[])
        self._report(program, ended=value(False), terminated=value(False))
        return program

    def _over(self, program: Program) -> Value:
        absent = program.load(self.absent)
        return group_sum(~absent) == 0 if self._task.members > 1 else absent

    def _start(self, program: Program, over: Value, clearing: list[Cell]) -> None:
        with program.when(over):
            key = program.load(self.key) + EPISODE_STRIDE
            program.store(self.key, key)
            program.store(self.start_step, self._clock)
            if self._task.members > 1 or not clearing:  # A lone agent's step goes on to set it.
                program.store(self.absent, self._delay > 0)
            fields = list(self._flatten(self._new_agent(key)))
            program.check(first for _, first in fields)
            for cell, first in fields:
                program.store(cell, first)
            for cell in (self._earned, *self._pending, *self._shown, *clearing):
                program.store(cell, cell.kind(0))

    def _leave_and_enter(self, program: Program, ending: Value) -> Value:
        """Update who is absent, and return who has just ended."""
        if self._task.members == 1:
            program.store(self.absent, ending)
            return program.load(self.absent)
        absent = program.load(self.absent) | ending
        due = (self._delay > 0) & (self._clock - program.load(self.start_step) == self._delay)
        program.store(self.absent, absent & ~(due & (group_sum(~absent) > 0)))
        return ending

    def _log_returns(self, program: Program, ended: Value) -> None:
        teams = [team for team, size in enumerate(self._task.teams) for _ in range(size)]
        for team in range(len(self._task.teams)):
            with program.when(ended & (lookup(teams, self._member) == team)):
                program.log(team, program.load(self._earned))

    def _report(self, program: Program, ended: Value, terminated: Value) -> Value:
        """Return observations, masks and who is live and acting. The last is also the result."""
        live = ~program.load(self.absent)
        agent = self._load_agent(program, self._clock, live)
        acting = live & self._task.deciding(agent)
        signals = rule_calls.observe(self._task, agent)
        program.check([acting])
        program.check(map(through_float32, signals), used=self.lock_step or acting | ended)
        if not self.lock_step:
            program.output("live", bool, live)
            program.output("acting", bool, acting)
            for i, cell in enumerate(self._shown):
                signals[i] = where(acting | ended, signals[i], program.load(cell))
                program.store(cell, signals[i])
        program.output_matrix("signals", float, signals)
        legal = rule_calls.legal(self._task, agent)
        if legal is not None:
            # A truncated agent keeps its mask, which a learner needs to bootstrap from there.
            unmasked = terminated | ~(acting | ended)
            program.check(legal, used=~unmasked)
            program.output_matrix("allowed", bool, [unmasked | option for option in legal])
        return acting

    def _hold_back(self, program: Program, rewards: list[Cell], reporting: Value) -> None:
        for reward, pending in zip(rewards, self._pending, strict=False):
            total = program.load(pending) + program.load(reward)
            program.store(reward, where(reporting, through_float32(total), 0.0))
            program.store(pending, where(reporting, 0.0, total))

    def _action(self, acting: Value) -> Action:
        """An agent that was not asked does the empty action, whatever its slot holds."""

        def columns(part: str, size: int) -> list[Value]:
            return [where(acting, action_column(part, i, size), 0) for i in range(size)]

        spec = self._task.spec.action_spec
        return Action(
            columns("continuous", spec.continuous_size), columns("discrete", spec.discrete_size)
        )

    def _new_agent(self, key: Value) -> Agent:
        agent = Agent(member=self._member, age=value(0), playing=value(True))
        vars(agent).update(self.settings)
        self._task.start(agent, Dice(key, self._member, 0))
        return agent

    def _load_agent(self, program: Program, clock: Value, playing: Operand = True) -> Agent:
        fields = {
            name: Values(map(program.load, held)) if isinstance(held, list) else program.load(held)
            for name, held in self.fields.items()
        }
        age = clock - program.load(self.start_step) - self._delay
        return Agent(member=self._member, age=age, playing=value(playing), **fields)

    def _flatten(self, agent: Agent) -> Iterator[tuple[Cell, Any]]:
        for name, cells in self.fields.items():
            held = getattr(agent, name)
            yield from zip(cells, held, strict=True) if isinstance(cells, list) else [(cells, held)]

    def _cell(self, name: str, kind: Kind) -> Cell:
        row = sum(cell.kind is kind for cell in self.cells)
        self.cells.append(Cell(f"{name}_{len(self.cells)}_", kind, row))
        return self.cells[-1]
