"""Earlier versions of the probes. The checks no longer play them, but their ids stay as they are.

Most have episodes of a single step, or too few questions to rule out luck.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from .basics.bounds import TARGETS
from .definitions import PROBES
from .features.image import ImageRules
from .game.mdp import (
    CONTROL,
    State,
    TabularMDP,
    both,
    corridor,
    cut,
    end,
    go,
    masked,
    mirrored,
    passage,
    question,
)
from .game.patterns import cues, few_cues, gamble
from .probe import Probe


def one_cue(gamma: float) -> TabularMDP:
    return cues(gamma, count=8, length=1)


def bandit(gamma: float) -> TabularMDP:
    return TabularMDP(question("start", 0, right=end(1.0), wrong=end(0.0)), starts=["start"])


def targets(gamma: float) -> TabularMDP:
    aims = [question(cue, 1, right=end(1.0), wrong=end(-1.0), topic=cue) for cue in TARGETS]
    return TabularMDP(*aims, starts=list(TARGETS))


def delay(gamma: float) -> TabularMDP:
    return TabularMDP(
        *mirrored("choice", right=go(0.0, "rich"), wrong=go(0.25, "empty")),
        passage("rich", end(1.0)),
        passage("empty", end(0.0)),
        starts=both("choice"),
    )


def discount(gamma: float) -> TabularMDP:
    wait = min(math.floor(math.log(0.5, gamma)), 12)
    later = gamma**wait
    now = round(later + 0.45 * (1.0 - later), 3)
    return TabularMDP(
        *mirrored("choice", right=go(now, "idle 1"), wrong=go(0.0, "wait 1")),
        *corridor("idle", wait, 0.0),
        *corridor("wait", wait, 1.0),
        starts=both("choice"),
    )


def terminal(gamma: float) -> TabularMDP:
    return TabularMDP(
        *mirrored("choice", right=end(0.4, "empty"), wrong=end(0.0, "rich"), topic="last state"),
        *mirrored("detour", right=go(0.4, "idle 1"), wrong=end(0.0), topic="next episode"),
        *corridor("idle", 4, 0.0),
        passage("rich", end(1.0)),
        passage("empty", end(0.0)),
        starts=[*both("choice"), *both("detour"), "empty", *["rich"] * 4],
    )


def truncation(gamma: float) -> TabularMDP:
    return TabularMDP(
        *_lead_in(0.0),
        *mirrored("choice", right=cut(0.0, "rich"), wrong=end(0.25)),
        passage("rich", end(1.0)),
        *gamble(),
        starts=[*both("lead-in"), *both("control"), "rich", "rich"],
    )


def reset(gamma: float) -> TabularMDP:
    return TabularMDP(
        *_lead_in(0.0),
        *mirrored("choice", right=cut(0.0, "rich"), wrong=cut(0.5, "poor")),
        passage("rich", end(1.0)),
        passage("poor", end(-1.0)),
        *gamble(),
        starts=[*both("lead-in"), *both("control"), "rich", "poor"],
    )


def autoreset(gamma: float) -> TabularMDP:
    return TabularMDP(
        *_lead_in(0.5),
        *mirrored("choice", right=end(1.0, "trap"), wrong=cut(0.7, "trap")),
        passage("trap", end(-1.0, "trap")),
        *gamble(),
        starts=[*both("lead-in") * 3, *both("control"), "trap"],
    )


def masks(gamma: float) -> TabularMDP:
    jackpot, fine = end(1.0), end(-1.0)
    vaults: list[State] = []
    for side, vault in enumerate(both("vault")):
        vaults += [
            question(f"open {vault}", side, right=jackpot, wrong=fine, topic=CONTROL, shows=vault),
            question(
                f"locked {vault}",
                side + 1,
                right=fine,
                wrong=masked(jackpot),
                topic="acting",
                shows=vault,
            ),
        ]
    to_vault = go(0.0, *both("locked vault"))
    return TabularMDP(
        *mirrored("choice", right=go(0.3, "idle"), wrong=to_vault, topic="targets"),
        *vaults,
        passage("idle", end(0.0)),
        starts=[*both("choice") * 2, *both("open vault"), *both("locked vault")],
    )


def recall(gamma: float) -> TabularMDP:
    states: list[State] = []
    for cue in range(4):
        asked, near, far = f"recall of cue {cue}", f"cue {cue}, gap 1", f"cue {cue}, gap 2"
        states += [
            passage(f"cue {cue}", go(0.0, asked, near, far)),
            passage(far, go(0.0, near), shows="blank"),
            passage(near, go(0.0, asked), shows="blank"),
            question(asked, cue, right=end(1.0), wrong=end(-1.0), shows="prompt"),
        ]
    return TabularMDP(*states, starts=[f"cue {cue}" for cue in range(4)])


def _lead_in(reward: float) -> list[State]:
    pairs = zip(both("lead-in"), both("choice"), strict=True)
    return [passage(name, go(reward, choice)) for name, choice in pairs]


class NineSquares(ImageRules):
    def _corner(self, slot: int) -> tuple[int, int]:
        return 3 + 12 * (slot // 3), 5 + 14 * (slot % 3)


def _version_0(name: str, table: Callable[[float], TabularMDP]) -> Probe:
    probe = PROBES[name]
    return probe._replace(version=0, game=probe.game._replace(table=table))


_RETIRED = (
    _version_0("Bandit", bandit),
    _version_0("Cue", few_cues),
    _version_0("Parts", one_cue),
    _version_0("Bounds", targets),
    _version_0("Delay", delay),
    _version_0("Discount", discount),
    _version_0("Terminal", terminal),
    _version_0("Truncation", truncation),
    _version_0("Reset", reset),
    _version_0("Autoreset", autoreset),
    _version_0("Mask", masks),
    _version_0("Recall", recall),
    _version_0("Image", one_cue)._replace(rules=NineSquares),
)

#: Every probe that has an id, by name and version, the oldest first.
VERSIONS = {(probe.name, probe.version): probe for probe in (*_RETIRED, *PROBES.values())}
