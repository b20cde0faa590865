"""The list of probes. A new one is a file, and a place in this list."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .basics.bandit import BANDIT
from .basics.bounds import BOUNDS
from .basics.cue import CUE
from .basics.parts import PARTS
from .credit.autoreset import AUTORESET
from .credit.critic import CRITIC
from .credit.delay import DELAY
from .credit.discount import DISCOUNT
from .credit.horizon import HORIZON
from .credit.reset import RESET
from .credit.terminal import TERMINAL
from .credit.truncation import TRUNCATION
from .features.agents import AGENTS
from .features.gift import GIFT
from .features.image import IMAGE
from .features.leak import LEAK
from .features.mask import MASK
from .features.recall import RECALL
from .game.rules import Parts
from .probe import Probe

FEATURES = ("memory", "masks", "images", "groups", "branches")

#: Every probe, by name. Each comes after those that it needs.
PROBES = {
    probe.name: probe
    for probe in (
        *(BANDIT, LEAK, CUE, PARTS, BOUNDS),
        *(DELAY, TERMINAL, CRITIC, HORIZON, DISCOUNT, TRUNCATION, RESET, AUTORESET),
        *(MASK, RECALL, IMAGE, AGENTS, GIFT),
    )
}


def applicable(
    actions: str, features: Collection[str], multi_agent: bool = False
) -> dict[str, Probe]:
    """The probes for this kind of trainer, with `needs` narrowed to those among them.

    A multi-agent trainer must keep its agents apart, whether or not it claims to credit groups.
    """
    chosen = {
        name: probe
        for name, probe in PROBES.items()
        if actions in probe.game.actions
        and (probe.feature_for(actions) in (None, *features) or (multi_agent and probe is AGENTS))
    }

    def narrowed(probe: Probe) -> Probe:
        probe = probe._replace(needs=tuple(name for name in probe.needs if name in chosen))
        by_one_half = actions == "hybrid" and probe.game.parts is Parts.ONE
        if not by_one_half or probe.name in ancestors(PARTS, PROBES):
            return probe
        # The half of the action that plays may be untrained, while the other one passes Cue.
        presumed = (PARTS.name,) if probe.voucher == CUE.name else ()
        return probe._replace(
            needs=(*probe.needs, PARTS.name), presumes=(*presumed, *probe.presumes)
        )

    return {name: narrowed(probe) for name, probe in chosen.items()}


def ancestors(probe: Probe, probes: Mapping[str, Probe]) -> list[str]:
    """All that a probe builds on, the most basic first."""
    needed = {far for near in probe.needs for far in (near, *ancestors(probes[near], probes))}
    return [name for name in probes if name in needed]
