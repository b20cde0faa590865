"""Puts a table's options into words."""

from __future__ import annotations

from os.path import commonprefix

from .mdp import NOWHERE, Ending, MDPAction, TabularMDP
from .solver import option_values


def name_places(option: MDPAction) -> str:
    """Where an option leads: what the states' names have in common, if there are several."""
    return commonprefix(option.to).strip()  # noqa: RUF071 (these are names, not paths)


def wrong_over_right(table: TabularMDP, gamma: float, label: str) -> str:
    """The two options of the question with this label, each with its worth."""
    state = next(state for state in table.questions if state.label == label)
    worth, right = option_values(table, gamma)[state.name], state.right or 0
    return " over ".join(
        f"'{_describe_option(state.options[i])}' (worth {worth[i]:.2f})" for i in (1 - right, right)
    )


def _describe_option(option: MDPAction) -> str:
    """Such as "get 0.5, truncate in poor"."""
    place = name_places(option)
    if option.ending is Ending.NONE:
        then = f"go to {place}"
    else:
        then = option.ending.value + ("" if place == NOWHERE else f" in {place}")
    gift = f", give the group {option.gift:g}" if option.gift else ""
    return f"get {option.reward:g}{gift}, {then}" + ("" if option.allowed else " (masked)")
