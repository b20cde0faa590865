"""What defines each method. All that is not named here is tuning, and is left free."""

from __future__ import annotations

import math
from typing import NamedTuple

from .rules import NONE, Agreement, Known, Rule, agreement
from .vocabulary import kind_of


class Trait(NamedTuple):
    """The values that a figure may have, and the words for a trainer in which it has another.

    Where the figure was not seen, the one named by `or_else` will do.
    """

    figure: str
    allowed: tuple[Known, ...]
    otherwise: str
    or_else: str = ""

    def found_in(self, rule: Rule) -> dict[str, Known | None]:
        """The figure of each learner, by name."""
        found: dict[str, Known | None] = {}
        for name, known in rule.find(rule.of_the_policy(self.figure)).items():
            is_read = known is not None or not self.or_else
            found |= (
                {name: known} if is_read else rule.find(name.replace(self.figure, self.or_else))
            )
        return found

    def agreement(self, found: Known | None) -> Agreement:
        each = {agreement(kind_of(self.figure), own, found) for own in self.allowed}
        return "holds" if "holds" in each else "not seen" if "not seen" in each else "differs"

    @property
    def due(self) -> str:
        """The allowed values in words."""
        first = self.allowed[0]
        if isinstance(first.value, str) or first.low == first.high:
            return " or ".join(map(str, self.allowed))
        return f"above {round(first.low, 1):g}" + f", up to {first.high:g}" * (
            first.high < math.inf
        )


class Algorithm(NamedTuple):
    """A method. Its first trait is its family: where that differs, no other is of interest."""

    title: str
    paper: str
    traits: tuple[Trait, ...]
    for_teams: bool = False


def _one_of(figure: str, *values: str | float, otherwise: str) -> Trait:
    allowed = (Known(own) if isinstance(own, str) else Known(own, own, own) for own in values)
    return Trait(figure, tuple(allowed), otherwise)


def _some(figure: str, otherwise: str, low: float = 2e-4, high: float = math.inf) -> Trait:
    """Any value but a tiny one."""
    return Trait(figure, (Known(low, low, high),), otherwise)


_GRADIENT = _one_of("policy", "gradient", otherwise="no policy gradient")
_GREEDY = _one_of("policy", "greedy", otherwise="a policy of its own")
_ACTOR = _one_of("policy", "actor", otherwise="no actor that climbs a critic")

_BASELINE = _one_of("baseline", 1, otherwise="no baseline")
_NO_CLIP = _one_of("clip", NONE, otherwise="a clipped ratio")
_ONE_EPOCH = _one_of("epochs", 1, otherwise="steps that are trained on again")
_TARGET = _one_of("bootstraps_from", "target", otherwise="no target network")
_NEW_BATCHES = _one_of("updates_per_batch", 1, otherwise="one batch for several updates")
_OFF_POLICY = _TARGET, _NEW_BATCHES
_REGRESSION = _one_of("value_loss", "squared", "huber", otherwise="a distribution of values")
_TWINS = _one_of("twins", "min", otherwise="no minimum of twin critics")
_NO_ENTROPY = _one_of("alpha", NONE, otherwise="an entropy bonus")
_NOT_THE_BEST = "a next value that is not the best action's"
_BEST = _one_of("next_value", "max", "double", otherwise=_NOT_THE_BEST)
_CLIP = _some("clip", "no clipped ratio", high=1)._replace(or_else="clip_below")
_ONE_CRITIC = _one_of("twins", NONE, otherwise="twin critics")
_CENTRAL = _one_of("critic_input", "central", otherwise="a critic that sees only its own agent")

ALGORITHMS = {
    "reinforce": Algorithm(
        "REINFORCE",
        "Williams 1992",
        (
            _GRADIENT,
            _one_of("next_value", NONE, otherwise="returns that bootstrap"),
            _NO_CLIP,
            _ONE_EPOCH,
        ),
    ),
    "a2c": Algorithm("A2C", "Mnih et al. 2016", (_GRADIENT, _BASELINE, _NO_CLIP, _ONE_EPOCH)),
    "ppo": Algorithm("PPO", "Schulman et al. 2017", (_GRADIENT, _BASELINE, _CLIP)),
    "dqn": Algorithm(
        "DQN",
        "Mnih et al. 2015",
        (_GREEDY, _one_of("next_value", "max", otherwise=_NOT_THE_BEST), *_OFF_POLICY, _REGRESSION),
    ),
    "double-dqn": Algorithm(
        "Double DQN",
        "van Hasselt et al. 2016",
        (
            _GREEDY,
            _one_of("next_value", "double", otherwise="no second network to choose the action"),
            *_OFF_POLICY,
            _REGRESSION,
        ),
    ),
    "c51": Algorithm(
        "C51",
        "Bellemare et al. 2017",
        (
            _GREEDY,
            _BEST,
            *_OFF_POLICY,
            _one_of("value_loss", "categorical", otherwise="no categorical distribution"),
        ),
    ),
    "ddpg": Algorithm(
        "DDPG",
        "Lillicrap et al. 2016",
        (
            _ACTOR,
            _NO_ENTROPY,
            *_OFF_POLICY,
            _ONE_CRITIC,
            _one_of("target_noise", NONE, otherwise="target noise"),
        ),
    ),
    "td3": Algorithm(
        "TD3",
        "Fujimoto et al. 2018",
        (
            _ACTOR,
            _NO_ENTROPY,
            *_OFF_POLICY,
            _TWINS,
            _some("target_noise", "no target noise"),
            _some("policy_delay", "no policy delay", low=1.5),
        ),
    ),
    "sac": Algorithm(
        "SAC",
        "Haarnoja et al. 2018",
        (
            _ACTOR,
            _some("alpha", "no entropy bonus"),
            *_OFF_POLICY,
            _TWINS,
            _some("target_alpha", "no entropy in the target"),
        ),
    ),
    "mappo": Algorithm(
        "MAPPO", "Yu et al. 2022", (_GRADIENT, _BASELINE, _CLIP, _CENTRAL), for_teams=True
    ),
    "vdn": Algorithm(
        "VDN",
        "Sunehag et al. 2018",
        (
            _GREEDY,
            _one_of("mixer", "sum", otherwise="no sum of values"),
            _BEST,
            *_OFF_POLICY,
            _REGRESSION,
        ),
        for_teams=True,
    ),
    "qmix": Algorithm(
        "QMIX",
        "Rashid et al. 2018",
        (
            _GREEDY,
            _one_of("mixer", "monotonic", otherwise="no monotonic mixer"),
            _BEST,
            *_OFF_POLICY,
            _REGRESSION,
        ),
        for_teams=True,
    ),
    "maddpg": Algorithm(
        "MADDPG",
        "Lowe et al. 2017",
        (_ACTOR, _CENTRAL, _NO_ENTROPY, *_OFF_POLICY, _ONE_CRITIC),
        for_teams=True,
    ),
}


def nearest(rule: Rule) -> str:
    """Such as "TD3, but with no target noise". It is empty if the rule is of no known family."""
    ranked, is_a_team = [], any(rule.find("networks").values())
    for algorithm in ALGORITHMS.values():
        found = [_agreement(trait, rule) for trait in algorithm.traits]
        if found[0] == "holds" and (is_a_team or not algorithm.for_teams):
            ranked.append(((found.count("differs"), -found.count("holds")), algorithm, found))
    if not ranked:
        return ""
    _, algorithm, found = min(ranked, key=lambda own: own[0])
    pairs = zip(algorithm.traits, found, strict=True)
    departures = " and ".join(trait.otherwise for trait, own in pairs if own == "differs")
    words = algorithm.title + f", but with {departures}" * bool(departures)
    return words + ", as far as it was seen" * ("not seen" in found)


def _agreement(trait: Trait, rule: Rule) -> Agreement:
    each = {trait.agreement(own) for own in trait.found_in(rule).values()}
    return "differs" if "differs" in each else "not seen" if "not seen" in each else "holds"
