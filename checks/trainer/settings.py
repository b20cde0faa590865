"""The options of a check, validated once."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ...envs import validation
from ...envs.errors import InvalidTypeError, InvalidValueError
from .faults import FAULTS, UNEXPLAINED
from .probes.definitions import FEATURES, PROBES, applicable
from .probes.game.rules import ACTIONS, checked_gamma
from .probes.probe import Probe

METHODS = ("trace", "learn")


@dataclass(frozen=True)
class Settings:
    """The arguments of `check_trainer` that decide what a report says."""

    actions: str = "discrete"
    features: Collection[str] = ()
    gamma: float = 0.9
    budget: float = 1.0
    seed: int = 0
    allow: Collection[str] = ()
    multi_agent: bool = False

    def __post_init__(self) -> None:
        checked = {
            "actions": validation.choice("actions", self.actions, ACTIONS),
            "features": _names_among("features", self.features, FEATURES),
            "gamma": checked_gamma(self.gamma),
            "budget": validation.number("budget", self.budget, above=0),
            "seed": validation.integer("seed", self.seed),
            "allow": _names_among("allow", self.allow, [*FAULTS, UNEXPLAINED]),
            "multi_agent": validation.flag("multi_agent", self.multi_agent),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.budget > 1e9:
            raise InvalidValueError(f"budget must be at most 1e9, got {self.budget:g}.")
        if self.actions == "continuous" and {"masks", "branches"} & set(self.features):
            raise InvalidValueError(
                "The features 'masks' and 'branches' need discrete or hybrid actions, "
                "got actions='continuous'."
            )

    @property
    def probes(self) -> dict[str, Probe]:
        """The probes that apply, by name."""
        return applicable(self.actions, self.features, self.multi_agent)

    @property
    def routine(self) -> tuple[str, ...]:
        """The names of the probes that run unless others are chosen."""
        return tuple(name for name, probe in self.probes.items() if probe.routine)

    def plan(self, methods: object, probes: object) -> tuple[bool, tuple[str, ...]]:
        """Whether to trace, and which probes to run."""
        default = METHODS if probes is None else ("learn",)
        chosen = _names_among("methods", default if methods is None else methods, METHODS)
        if not chosen or (probes is not None and "learn" not in chosen):
            wanted = "'learn', since probes are given" if chosen else "'trace', 'learn' or both"
            raise InvalidValueError(f"methods must name {wanted}.")
        names = self.routine if probes is None else self.select(probes)
        return "trace" in chosen, names if "learn" in chosen else ()

    def select(self, probes: object) -> tuple[str, ...]:
        """The names of some of the probes that apply."""
        names = _names_among("probes", probes, PROBES)
        if not names:
            raise InvalidValueError("probes must name at least one probe, or be None for all.")
        for probe in (PROBES[name] for name in names if name not in self.probes):
            needed = "other actions"
            if self.actions in probe.game.actions:
                needed = f"the feature {probe.feature_for(self.actions)!r}"
            raise InvalidValueError(f"The probe {probe.name} does not apply: it needs {needed}.")
        return names


def _names_among(argument: str, given: object, known: Collection[str]) -> tuple[str, ...]:
    """The given names, each once and in the order of `known`."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InvalidTypeError(f"{argument} must be a list of names, got {given!r}.")
    chosen = [validation.choice(f"item of {argument}", name, list(known)) for name in given]
    return tuple(name for name in known if name in chosen)
