"""What a probe is: a game, the way to judge it, and its texts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .game.rules import Game, Parts, ProbeRules
from .symptoms import Reversed, Symptom


class Probe(NamedTuple):
    """A tiny game in which one fault changes the best policy.

    Attributes:
        name: Its id is `SimpleRL/Probe<name>-v<version>`.
        fault: The id of the fault that it exposes.
        expected: What a correct trainer learns here.
        game: The table, and who plays it.
        rules: Plays the game. A subclass can show or pay in a way of its own.
        symptom: How the fault shows in the answers.
        needs: Probes whose faults could fail this one too, so that they are judged first.
        vouchers: Probes that must be answered rightly too, before a pass here counts.
        steps: The budget of a first attempt, in environment steps.
        runs: How many runs of training each attempt has.
        feature: The probe applies only to trainers that claim this.
        adapter_options: What its Gymnasium or PettingZoo environment is made with.
    """

    name: str
    fault: str
    expected: str
    game: Game
    version: int = 0
    rules: type[ProbeRules] = ProbeRules
    symptom: Symptom = Reversed()
    needs: tuple[str, ...] = ("Cue",)
    vouchers: tuple[str, ...] = ()
    steps: int = 2048
    runs: tuple[int, int, int] = (1, 1, 1)
    feature: str | None = None
    adapter_options: Mapping[str, Any] = {}

    @property
    def env_id(self) -> str:
        return f"SimpleRL/Probe{self.name}-v{self.version}"

    def feature_for(self, actions: str) -> str | None:
        """The feature that a trainer with this kind of action must claim."""
        # Many discrete trainers, DQN among them, take only a single branch.
        several_branches = actions == "discrete" and self.game.parts is Parts.EVERY
        return "branches" if several_branches else self.feature

    def task(self, **options: Any) -> ProbeRules:
        """The game as a task for the engine. The options are those of `ProbeRules`."""
        return self.rules(self.game, **{"actions": self.game.actions[0], **options})
