"""Exact values and returns of a probe's table. Tables have no cycles, so recursion ends."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache

from .....envs.task import average
from .mdp import Ending, MDPAction, State, TabularMDP


def state_values(
    table: TabularMDP, gamma: float, pick: Callable[[Iterable[float]], float] = max
) -> dict[str, float]:
    """Each state's discounted value under the best policy, or with `pick=min` the worst."""

    @cache
    def value(name: str) -> float:
        options = table[name].options
        return pick(_worth(table, gamma, option, value) for option in options if option.allowed)

    return {name: value(name) for name in table.rows}


def option_values(table: TabularMDP, gamma: float) -> dict[str, list[float]]:
    """What each option of each state is worth to an agent that plays its best afterwards."""
    values = state_values(table, gamma)
    return {
        state.name: [_worth(table, gamma, option, values.__getitem__) for option in state.options]
        for state in table.states
    }


def expected_return(
    table: TabularMDP, choices: Callable[[State], Iterable[int]], max_steps: int | None
) -> float:
    """The undiscounted return of drawing evenly from `choices` in every state.

    With a partner it is the mean own return plus the group's reward.
    """
    limit = len(table.states) if max_steps is None else max_steps
    gifts_are_paid = _partner_steps(table) <= limit
    agents = 1 if table.partner is None else 2

    @cache
    def earned(name: str, steps_left: int) -> float:
        state = table[name]
        return average(earned_by(state.options[i], steps_left) for i in choices(state))

    def earned_by(option: MDPAction, steps_left: int) -> float:
        total = option.reward / agents + option.gift * gifts_are_paid
        if option.ending is Ending.NONE and steps_left > 1:
            total += average(earned(later, steps_left - 1) for later in option.to)
        return total

    partner = 0.0 if table.partner is None else earned(table.partner, limit)
    return average(earned(start, limit) for start in table.starts) + partner


def _worth(
    table: TabularMDP, gamma: float, option: MDPAction, value: Callable[[str], float]
) -> float:
    # Gifts are given on an episode's first step, and paid on the partner's last.
    worth = option.reward + option.gift * gamma ** (_partner_steps(table) - 1)
    if option.ending is not Ending.TERMINATED:
        worth += gamma * average(map(value, option.to))
    return worth


def _partner_steps(table: TabularMDP) -> int:
    steps, name = 0, table.partner
    while name is not None:
        option = table[name].options[0]
        steps, name = steps + 1, option.to[0] if option.ending is Ending.NONE else None
    return steps
