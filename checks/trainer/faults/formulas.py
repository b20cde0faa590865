"""Writes returns as formulas. V(s') is the next value, and G' the next step's target."""

from __future__ import annotations

from collections.abc import Iterator

from ..trace.explain.tolerances import SAME_FIGURE
from ..trace.recording import Ending
from ..trace.result import Sample
from ..trace.rule import ActorRule, Bootstrap, Interval, Mixup, ReturnRule, UpdateRule

_FINAL, _START = "V(final observation)", "V(next episode's start)"


def number(value: float | Interval, margin: float = 1e-6) -> str:
    """To four digits, or to as many as its bounds agree on, give or take the margin."""
    if isinstance(value, Interval):
        short = (float(f"{value.middle:.{digits}g}") for digits in range(1, 5))
        value = next(
            (own for own in (0.0, *short) if not value.excludes(own, margin)), value.middle
        )
    return f"{value + 0.0:.4g}"


def within(returns: ReturnRule) -> str:
    """The target of a step in mid-episode."""
    gamma, decay = returns.gamma.middle, returns.decay.middle if returns.decay else 0.0
    if returns.horizon not in (None, 1):
        last = gamma * decay ** ((returns.horizon or 1) - 1)
        return f"{returns.horizon} rewards, each {number(decay)} of the last, + {number(last)} V"
    weights = {"V(s')": gamma - decay, "G'": decay, "V(s)": returns.own_value}
    return _sum({name: weight for name, weight in weights.items() if abs(weight) > 1e-3})


def at_ending(returns: ReturnRule, ending: Ending) -> str:
    """The target of the last step before an ending."""
    own, gamma = returns.at(ending), returns.gamma.middle
    later = "V(s')" if ending is Ending.ROLLOUT_END else _FINAL
    if own.bootstrap is Bootstrap.OTHER:
        names = {"V(s')": later, "V(start)": _START, "H(s')": "H(final observation)", "1": ""}
        return _sum({names.get(term, term): weight for term, weight in own.weights.items()})
    return {
        Bootstrap.NEXT: _sum({later: gamma}),
        Bootstrap.START: _sum({_START: gamma}),
        Bootstrap.OWN: _sum({"V(s)": gamma}),
        Bootstrap.PADDING: _sum({"V(a row of zeros)": gamma}),
        Bootstrap.DROPPED: "left out",
        Bootstrap.LOST: "0: the reward is dropped",
        Bootstrap.RUNS_ON: "r, and on into the next episode",
    }.get(own.bootstrap, "r")


def due_at(rule: UpdateRule, returns: ReturnRule, ending: Ending) -> str:
    """What that target should be."""
    later = "V(s')" if ending is Ending.ROLLOUT_END else _FINAL
    return "r" if ending is Ending.TERMINATED else _sum({later: due_gamma(rule, returns)})


def due_gamma(rule: UpdateRule, returns: ReturnRule) -> float:
    """The discount that was asked for, or else the trainer's own for the next step."""
    if rule.due_gamma is not None:
        return rule.due_gamma
    first = next(rule.returns(), returns)
    return min((first.decay if first.horizon and first.decay else first.gamma).middle, 1.0)


def mixups(rule: UpdateRule, kind: Mixup) -> Iterator[tuple[Sample | None, str]]:
    """An example and a line for each head that has this mix-up."""
    for part in rule.parts:
        if not isinstance(part, ActorRule) and kind in part.mixups:
            yield part.mixups[kind], part.where


def is_out_of_step(rule: UpdateRule) -> bool:
    """Whether samples have other steps' observations. All else would only echo that."""
    return any(True for _ in mixups(rule, Mixup.OTHER_OBSERVATION))


def _sum(weights: dict[str, float]) -> str:
    own = {"r": 1 + weights.get("r", 0.0)} | {
        name: weights[name] for name in weights if name != "r"
    }
    terms = [f"{number(weight)} {name}".strip() for name, weight in own.items()]
    terms[:1] = [] if abs(own["r"]) < SAME_FIGURE else [terms[0].removeprefix("1 ")]
    return (" + ".join(terms) or "0").replace("+ -", "- ")
