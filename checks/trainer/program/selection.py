"""Which probes can stand in for a program's environment, and why the others cannot."""

from __future__ import annotations

from ..probes.game.mdp import Ending, TabularMDP
from ..probes.game.rules import GAMMA_RANGE, Parts, ProbeRules
from ..probes.game.solver import option_values
from ..probes.probe import Probe
from ..settings import Settings
from .boot.probe.observations import FEWEST_ELEMENTS
from .boot.probe.session import Spaces


def select(settings: Settings, spaces: Spaces) -> tuple[dict[str, Probe], dict[str, str]]:
    """The probes that can be played, and the reason for each of the others."""
    reasons: dict[str, str] = {}
    for name, probe in settings.probes.items():
        needs = (need for need in probe.needs if settings.probes[need].feature is None)
        basis = (probe.voucher, *needs, *probe.presumes)
        inherited = next((reasons[other] for other in basis if other in reasons), "")
        if reason := _obstacle(probe, settings, spaces) or inherited:
            reasons[name] = reason
    # A probe may come before its voucher.
    reasons |= {n: reasons[p.voucher] for n, p in settings.probes.items() if p.voucher in reasons}

    def among_playable(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if name not in reasons)

    playable = {
        name: probe._replace(needs=among_playable(probe.needs), rivals=among_playable(probe.rivals))
        for name, probe in settings.probes.items()
        if name not in reasons
    }
    return playable, {name: reasons[name] for name in settings.probes if name in reasons}


def holds_at(probe: Probe, gamma: float | None) -> bool:
    """Whether the right actions are the best at a gamma that is out of range, or not known."""
    table, other = (probe.game.table(end) for end in GAMMA_RANGE)
    if table.states != other.states:  # Its rewards are laid out for one discount.
        return False
    worth = option_values(table, GAMMA_RANGE[1] if gamma is None else gamma)
    return all(worth[s.name][s.right or 0] > min(worth[s.name]) for s in table.questions)


def truncates(table: TabularMDP) -> bool:
    """Whether some episodes end as at a time limit."""
    return any(option.ending is Ending.TRUNCATED for option in table.options)


def lanes_of(probe: Probe) -> int:
    """How many numbers of the action play."""
    return 2 if probe.game.parts is Parts.EVERY else 1


def _obstacle(probe: Probe, settings: Settings, spaces: Spaces) -> str:
    table, name = probe.game.table(settings.gamma), spaces.name
    if probe.feature or probe.rules is not ProbeRules:
        return "that takes spaces or a policy of the probe's own, and so a train function"
    if spaces.own_rewards:
        return f"{name} lets a trainer compute its own rewards, which would not be the probe's"
    if not spaces.chances:
        return f"the actions of {name} are neither a choice nor a Box of floats"
    if len(spaces.chances) < lanes_of(probe):
        return f"an action of {name} has only one part"
    if lanes_of(probe) > 1 and not (spaces.is_vector and spaces.room >= 2 * FEWEST_ELEMENTS):
        return f"the observations of {name} have no room for two cues at once"
    if not spaces.is_vector and spaces.room < len(table.sights) - 1:
        return f"the observations of {name} cannot show enough different states"
    if not spaces.truncates and truncates(table):
        return f"the program steps {name} without a time limit"
    return ""
