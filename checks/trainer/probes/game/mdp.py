"""The vocabulary in which probes are written: a few states, with two options in each."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

#: The state that an episode ends on when the probe does not care what is shown.
NOWHERE = "nowhere"

#: The topic of questions that need not be right to pass. They show how far training got.
CONTROL = "control"

#: The topic of a question whose answer pays nothing, and is held against the previous episode's.
ECHO = "echo"


class Ending(Enum):
    """What an option does to the episode."""

    NONE = "go on"
    TERMINATED = "terminate"
    TRUNCATED = "truncate"


class MDPAction(NamedTuple):
    """One of the two things that an agent can do in a state.

    Attributes:
        reward: Paid to the agent at once.
        to: The next state is drawn evenly from these. After an end it gives the last observation.
        ending: Whether, and how, the agent's episode ends.
        allowed: False if the action mask forbids the option.
        gift: Added to the group's reward, which is paid when its last member finishes.
    """

    reward: float
    to: tuple[str, ...]
    ending: Ending = Ending.NONE
    allowed: bool = True
    gift: float = 0.0


class State(NamedTuple):
    """A situation, and what each option does there.

    Attributes:
        name: Unique within its table.
        options: Options 0 and 1.
        shows: States that show the same thing have the same observation.
        right: In a question, the option that a correct trainer learns. Otherwise `None`.
        topic: Questions that one bug gets wrong together share a topic.
        label: Questions with the same label are reported as one.
    """

    name: str
    options: tuple[MDPAction, MDPAction]
    shows: str
    right: int | None = None
    topic: str = ""
    label: str = ""


class TabularMDP:
    """A small decision process without cycles.

    Args:
        states: All states but `NOWHERE`, which is added.
        starts: An episode begins in a state drawn evenly from these.
        partner: If given, a second agent begins in this state.

    Attributes:
        rows: The place of each state in `states`, by name.
        sights: The different things that the states show.
    """

    def __init__(self, *states: State, starts: Sequence[str], partner: str | None = None) -> None:
        self.states = (*states, passage(NOWHERE, end(0.0)))
        self.starts = tuple(starts)
        self.partner = partner
        self.rows = {state.name: row for row, state in enumerate(self.states)}
        self.sights = tuple(dict.fromkeys(state.shows for state in self.states))

    def __getitem__(self, name: str) -> State:
        return self.states[self.rows[name]]

    @property
    def options(self) -> list[MDPAction]:
        """All options. Option `i` of the state in row `r` is at `2 * r + i`."""
        return [option for state in self.states for option in state.options]

    @property
    def questions(self) -> list[State]:
        """The states in which the policy's choice is read."""
        return [state for state in self.states if state.right is not None]


def go(reward: float, *to: str) -> MDPAction:
    """An option that leads on to one of the named states."""
    return MDPAction(reward, to)


def end(reward: float, showing: str = NOWHERE, *, gift: float = 0.0) -> MDPAction:
    """An option that terminates the episode."""
    return MDPAction(reward, (showing,), Ending.TERMINATED, gift=gift)


def cut(reward: float, showing: str) -> MDPAction:
    """An option that truncates the episode, as a time limit does."""
    return MDPAction(reward, (showing,), Ending.TRUNCATED)


def masked(option: MDPAction) -> MDPAction:
    """The option, forbidden by the mask. It still pays, so that a trainer which takes it shows."""
    return option._replace(allowed=False)


def passage(name: str, option: MDPAction, *, shows: str = "") -> State:
    """A state in which the action makes no difference."""
    return State(name, (option, option), shows or name)


def corridor(name: str, length: int, reward: float) -> list[State]:
    """Passages `name 1` to `name length`, of which only the last pays, and terminates."""
    steps = [go(0.0, f"{name} {i + 1}") for i in range(1, length)] + [end(reward)]
    return [passage(f"{name} {i}", step) for i, step in enumerate(steps, start=1)]


def question(
    name: str,
    side: int,
    *,
    right: MDPAction,
    wrong: MDPAction,
    topic: str = "",
    shows: str = "",
    label: str = "",
) -> State:
    """A state in which the choice is read. The right option is number `side` modulo 2."""
    options = (wrong, right) if side % 2 else (right, wrong)
    return State(name, options, shows or name, side % 2, topic, label or name)


def both(name: str) -> list[str]:
    """The names of a state and of its mirror image."""
    return [f"{name} A", f"{name} B"]


def mirrored(name: str, *, right: MDPAction, wrong: MDPAction, topic: str = "") -> list[State]:
    """One question twice, with the options swapped, so that no constant action answers both."""
    return [
        question(twin, side, right=right, wrong=wrong, topic=topic)
        for side, twin in enumerate(both(name))
    ]
