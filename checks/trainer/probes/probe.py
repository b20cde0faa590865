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
        version: Goes up when the game changes.
        rules: Plays the game. A subclass can show or pay in a way of its own.
        symptom: How the fault shows in the answers.
        needs: Probes whose faults could fail this one too. After a miss they are judged first.
        voucher: A probe that luck cannot pass. Right answers here count only at a budget at which
            it was answered rightly too. `None` if this is such a probe.
        presumes: Probes whose faults could make the answers here right, so that they must pass.
        pass_needs_controls: Whether the fault takes training to appear, as the controls do.
        rivals: Probes whose faults look like this one's, and take the blame if they are found.
        refuted_by: Probes that no trainer with this fault answers rightly.
        slow_from: No fault is named if a probe that this one needs took until this attempt.
        mimicked_by_warm_up: Whether to train far longer before the fault is named.
        steps: The budget of a first attempt, in environment steps.
        runs: How many runs of training each attempt has.
        runs_unvouched: So many right runs rule out luck, where the voucher does not.
        routine: Whether it runs in every check, or only as another's rival.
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
    voucher: str | None = "Cue"
    presumes: tuple[str, ...] = ()
    pass_needs_controls: bool = False
    rivals: tuple[str, ...] = ()
    refuted_by: tuple[str, ...] = ()
    slow_from: int = 2
    mimicked_by_warm_up: bool = False
    steps: int = 2048
    runs: tuple[int, int, int] = (1, 1, 1)
    runs_unvouched: int | None = None
    routine: bool = True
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
