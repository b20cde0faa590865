"""Turns the actions that were taken in a probe's states into answers, whoever took them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from ..game.mdp import CONTROL, ECHO, State
from ..game.rules import ProbeRules
from ..trial import Answer

# Enough to tell a policy that samples the right action 9 times in 10 from one that tosses a coin.
_VISITS = 40
_VISITS_IF_UNANIMOUS = 12


class Tally:
    """Counts right and wrong answers."""

    def __init__(self, rules: ProbeRules) -> None:
        self._rules = rules
        #: For each question, topic and actor: was each answer right, and what was it if continuous?
        self._log: dict[tuple[str, str, str], list[tuple[bool, float | None]]] = defaultdict(list)
        self._last_right: int | None = None

    def add(self, states: Sequence[State], numbers: Sequence[float], agent: str = "") -> None:
        """Count one action. Add those of an environment in the order in which they were taken.

        Args:
            states: The state of each of the agent's lanes.
            numbers: The action as the protocol has it: its continuous part, then its discrete one.
            agent: Who acted, if there are several.
        """
        rules = self._rules
        for part, state in zip(rules.lanes, states, strict=True):
            label, right = state.label, state.right
            if state.topic == ECHO:
                right = self._last_right
                label = f"{label} after cue {'AB'[right or 0]}"
            if right is None:
                continue
            self._last_right = right
            number = numbers[part]
            shown = rules.stretched(number) if rules.is_continuous(part) else None
            key = (label, state.topic, self._name(agent, part))
            self._log[key].append((rules.option_meant(state, number) == right, shown))

    def is_settled(self) -> bool:
        """Whether each question that has come up, controls aside, was answered often enough."""
        logs = [log for (_, topic, _), log in self._log.items() if topic != CONTROL]
        fewest = min(map(len, logs), default=0)
        if fewest >= _VISITS or fewest < _VISITS_IF_UNANIMOUS:
            return fewest >= _VISITS
        return all(len({right for right, _ in log}) == 1 for log in self._log.values())

    def answers(self) -> tuple[Answer, ...]:
        answers = []
        for (question, topic, actor), log in sorted(self._log.items()):
            numbers = [number for _, number in log if number is not None]
            share, action = fmean(right for right, _ in log), fmean(numbers) if numbers else None
            answers.append(Answer(question, topic, actor, len(log), share, action))
        return tuple(answers)

    def _name(self, agent: str, part: int) -> str:
        if len(self._rules.lanes) == 1:
            several_answer = self._rules.members > 1 and self._rules.table.partner is None
            return agent if several_answer else ""
        if self._rules.is_continuous(part):
            return f"continuous action {part}"
        return f"discrete branch {part - self._rules.action_spec.continuous_size}"
