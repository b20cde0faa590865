"""The list of probes: which fault each one exposes, and what it takes for granted."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from enum import Enum
from typing import Any, NamedTuple

from ....envs import validation
from ....envs.errors import InvalidValueError
from . import games
from .mdp import TabularMDP

ACTIONS = ("discrete", "continuous", "hybrid")
FEATURES = ("memory", "masks", "images", "groups", "branches")

#: Outside this range the two options of some question are worth too nearly the same.
GAMMA_RANGE = (0.8, 0.99)


def checked_gamma(gamma: object) -> float:
    """A discount at which the probes can tell right from wrong."""
    low, high = GAMMA_RANGE
    checked = validation.number("gamma", gamma)
    if not low <= checked <= high:
        raise InvalidValueError(
            f"gamma must be from {low} to {high}, where the probes can tell right from wrong, "
            f"got {gamma}."
        )
    return checked


class Symptom(Enum):
    """How a fault shows in the answers to its probe."""

    REVERSED = "the wrong option is preferred"
    CHANCE = "the answers are no better than chance"
    STUCK = "the action misses its target and comes no closer"
    ECHO = "the answer follows the previous episode"


class Parts(Enum):
    """Which parts of the action play. Each that does has a copy of the table to itself."""

    ONE = "the discrete part if there is one, else the continuous"
    ANY = "each kind of action; one that learns is enough"
    EVERY = "two of each kind; all must learn"


class Probe(NamedTuple):
    """A tiny game in which one fault changes the best policy.

    Attributes:
        name: Its id is `SimpleRL/Probe<name>-v0`.
        fault: The id of the fault that it exposes.
        table: Builds the game for a given discount.
        expected: What a correct trainer learns here.
        needs: Probes whose faults could fail this one too, so that they are judged first.
        steps: The budget of a first attempt, in environment steps.
        feature: The probe applies only to trainers that claim this.
        actions: The kinds of action that it can be played with. The first is the default.
        agents: How many agents play.
        adapter_options: What its Gymnasium or PettingZoo environment is made with.
    """

    name: str
    fault: str
    table: Callable[[float], TabularMDP]
    expected: str
    symptom: Symptom = Symptom.REVERSED
    needs: tuple[str, ...] = ("Cue",)
    steps: int = 2048
    feature: str | None = None
    actions: tuple[str, ...] = ACTIONS
    parts: Parts = Parts.ONE
    agents: int = 1
    adapter_options: Mapping[str, Any] = {}

    @property
    def env_id(self) -> str:
        return f"SimpleRL/Probe{self.name}-v0"


_PROBES = (
    Probe(
        "Bandit",
        "no-learning",
        games.bandit,
        "Pull the arm that pays 1, not the one that pays 0.",
        Symptom.CHANCE,
        needs=(),
        parts=Parts.ANY,
    ),
    Probe(
        "Leak",
        "memory-leak",
        games.leak,
        "Answer an episode's opening prompt without regard to the previous episode's cue.",
        Symptom.ECHO,
        needs=("Bandit",),
        feature="memory",
    ),
    Probe(
        "Cue",
        "observation-ignored",
        games.cues,
        "Take the action that matches the cue, which is new at every step.",
        Symptom.CHANCE,
        needs=("Bandit", "Leak"),
        parts=Parts.ANY,
    ),
    Probe(
        "Parts",
        "action-part-untrained",
        games.one_cue,
        "Match each part of the action to a cue of its own.",
        Symptom.CHANCE,
        steps=4096,
        actions=("continuous", "hybrid", "discrete"),
        parts=Parts.EVERY,
    ),
    Probe(
        "Bounds",
        "action-scaling",
        games.targets,
        "With action bounds of [-2, 6], come within 1 of the cued target, 0 or 2.5.",
        Symptom.STUCK,
        steps=4096,
        actions=("continuous", "hybrid"),
        adapter_options={"action_bounds": games.BOUNDS},
    ),
    Probe(
        "Delay",
        "no-delayed-credit",
        games.delay,
        "Prefer 1 a step later to 0.25 now.",
    ),
    Probe(
        "Discount",
        "no-discounting",
        games.discount,
        "Prefer a smaller reward now to 1 so much later that it is worth less.",
        steps=4096,
    ),
    Probe(
        "Terminal",
        "bootstrap-past-terminal",
        games.terminal,
        "Take 0.4 rather than 0, whatever is shown after the end and however soon it comes.",
    ),
    Probe(
        "Truncation",
        "truncation-as-terminal",
        games.truncation,
        "Prefer being cut off in a state that is worth 1 to ending with 0.25.",
        needs=("Delay", "Terminal"),
    ),
    Probe(
        "Reset",
        "bootstrap-from-reset",
        games.reset,
        "Prefer being cut off in a state worth 1 to getting 0.5 and being cut off in one worth -1.",
        needs=("Truncation",),
    ),
    Probe(
        "Autoreset",
        "autoreset-step-stored",
        games.autoreset,
        "Prefer ending with 1 to getting 0.7 and being cut off in a trap that is worth -1.",
        needs=("Reset",),
    ),
    Probe(
        "Mask",
        "mask-ignored",
        games.masks,
        "Leave a masked jackpot alone, and prefer 0.3 to the path that leads to it.",
        feature="masks",
        actions=("discrete", "hybrid"),
    ),
    Probe(
        "Recall",
        "memory-unused",
        games.recall,
        "At the prompt, take the action that matches a cue from one to three steps before.",
        Symptom.CHANCE,
        steps=4096,
        feature="memory",
    ),
    Probe(
        "Image",
        "image-unused",
        games.one_cue,
        "Take the action that matches the place of a bright square in the image.",
        Symptom.CHANCE,
        feature="images",
        adapter_options={"uint8_visual": True},
    ),
    Probe(
        "Agents",
        "agents-mixed",
        games.cues,
        "Match each agent's action to its own cue.",
        Symptom.CHANCE,
        feature="groups",
        agents=3,
    ),
    Probe(
        "Gift",
        "group-reward-ignored",
        games.gift,
        "Pay 0.2 on leaving, so that the group wins 1 two steps later.",
        needs=("Agents", "Delay"),
        feature="groups",
        agents=2,
        adapter_options={"hold_finished": True},
    ),
)

#: Every probe, by name. Each comes after those that it needs.
PROBES = {probe.name: probe for probe in _PROBES}


def applicable(actions: str, features: Collection[str]) -> dict[str, Probe]:
    """The probes for this kind of trainer, with `needs` narrowed to those among them."""
    chosen = [p for p in _PROBES if actions in p.actions and p.feature in (None, *features)]
    if actions == "discrete" and "branches" not in features:
        # Many discrete trainers, DQN among them, take only a single branch.
        chosen.remove(PROBES["Parts"])
    names = {probe.name for probe in chosen}

    def needs(probe: Probe) -> tuple[str, ...]:
        # Such a probe is played by one half of a hybrid action, which may be the untrained half.
        by_one_half = actions == "hybrid" and probe.parts is Parts.ONE and probe.name != "Leak"
        return tuple(n for n in probe.needs if n in names) + (("Parts",) if by_one_half else ())

    return {probe.name: probe._replace(needs=needs(probe)) for probe in chosen}
