"""The game behind each probe, as a function of the discount.

Three habits keep a probe from accusing a healthy trainer. The wrong option never takes more steps
than the right one, so that an entropy bonus cannot favour it. Rewards stay within [-1, 1], so that
clipping them changes nothing. And where it can be arranged, the right option also pays more at
once, so that a slow critic errs towards passing.
"""

from __future__ import annotations

import math

from .mdp import (
    CONTROL,
    ECHO,
    MDPAction,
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

#: Enough cues that an untrained network is unlikely to answer them all by luck.
CUES = 8

#: The action bounds of the Bounds probe. They hold 0, where Gaussian policies start.
BOUNDS = (-2.0, 6.0)
#: Its target for each cue. The high one is out of reach of an action left within [-1, 1].
TARGETS = {"low cue": 0.0, "high cue": 2.5}
#: How far from a target an action may land.
TOLERANCE = 1.0

_LONGEST_WAIT = 12


def bandit(gamma: float) -> TabularMDP:
    return TabularMDP(question("start", 0, right=end(1.0), wrong=end(0.0)), starts=["start"])


def cues(gamma: float, length: int = 3) -> TabularMDP:
    def names(step: int) -> list[str]:
        return [f"cue {cue}, step {step}" for cue in range(CUES)]

    def paying(reward: float, step: int) -> MDPAction:
        return go(reward, *names(step + 1)) if step < length else end(reward)

    questions = [
        question(
            name,
            cue,
            right=paying(0.5, step),
            wrong=paying(-0.5, step),
            shows=f"cue {cue}",
            label=f"cue {cue}",
        )
        for step in range(1, length + 1)
        for cue, name in enumerate(names(step))
    ]
    return TabularMDP(*questions, starts=names(1))


def one_cue(gamma: float) -> TabularMDP:
    return cues(gamma, length=1)


def targets(gamma: float) -> TabularMDP:
    """Option 1 stands for hitting the target, and option 0 for the worst miss."""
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
    # Long enough to halve the reward, if a critic can carry a value that far within the budget.
    wait = min(math.floor(math.log(0.5, gamma)), _LONGEST_WAIT)
    later = gamma**wait
    now = round(later + 0.45 * (1.0 - later), 3)
    return TabularMDP(
        *mirrored("choice", right=go(now, "idle 1"), wrong=go(0.0, "wait 1")),
        *corridor("idle", wait, 0.0),
        *corridor("wait", wait, 1.0),
        starts=both("choice"),
    )


def terminal(gamma: float) -> TabularMDP:
    """A trainer that ignores ends bootstraps from the last observation, or from the next start.

    The first falls for a rich state that is only shown. The second hurries to end an episode,
    because the next one is likely to begin in that state.
    """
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
        *_control(),
        starts=[*both("lead-in"), *both("control"), "rich", "rich"],
    )


def reset(gamma: float) -> TabularMDP:
    return TabularMDP(
        *_lead_in(0.0),
        *mirrored("choice", right=cut(0.0, "rich"), wrong=cut(0.5, "poor")),
        passage("rich", end(1.0)),
        passage("poor", end(-1.0)),
        *_control(),
        starts=[*both("lead-in"), *both("control"), "rich", "poor"],
    )


def autoreset(gamma: float) -> TabularMDP:
    """Every episode ends showing the trap, so dummy steps make it look like a way to a new start.

    The way in is a truncation, since only there must an on-policy trainer trust its critic.
    """
    return TabularMDP(
        *_lead_in(0.5),
        *mirrored("choice", right=end(1.0, "trap"), wrong=cut(0.7, "trap")),
        passage("trap", end(-1.0, "trap")),
        *_control(),
        starts=[*both("lead-in") * 3, *both("control"), "trap"],
    )


def masks(gamma: float) -> TabularMDP:
    """A vault looks the same open or locked: only the mask says if its jackpot may be taken."""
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


def leak(gamma: float, rounds: int = 3) -> TabularMDP:
    """Prompts and cues take turns, and each prompt asks for the cue before it.

    An episode opens with a prompt and ends on a cue. To a policy that is never reset, the opening
    is one more prompt, and it answers as it has learned to.
    """
    onward = go(0.0, *both("round 1 cue"))
    states = [question("opening", 0, right=onward, wrong=onward, topic=ECHO, shows="prompt")]
    for side, cue in enumerate(both("cue")):
        for number in range(1, rounds + 1):
            prompt, later = f"prompt {number} {'AB'[side]}", both(f"round {number + 1} cue")
            right, wrong = go(0.5, *later), go(-0.5, *later)
            asked = {"topic": CONTROL, "shows": "prompt", "label": f"recall of {cue}"}
            states += [
                passage(f"round {number} {cue}", go(0.0, prompt), shows=cue),
                question(prompt, side, right=right, wrong=wrong, **asked),
            ]
        last, asked = f"round {rounds + 1} {cue}", {"topic": CONTROL, "label": f"last {cue}"}
        states.append(question(last, side, right=end(0.5), wrong=end(-0.5), shows=cue, **asked))
    return TabularMDP(*states, starts=["opening"])


def gift(gamma: float) -> TabularMDP:
    return TabularMDP(
        *mirrored("choice", right=end(-0.2, gift=1.0), wrong=end(0.0)),
        *corridor("partner", 3, 0.0),
        starts=both("choice"),
        partner="partner 1",
    )


def _lead_in(reward: float) -> list[State]:
    """A step before each choice: Gymnasium's checker refuses a truncation on the first step."""
    pairs = zip(both("lead-in"), both("choice"), strict=True)
    return [passage(name, go(reward, choice)) for name, choice in pairs]


def _control() -> list[State]:
    """Questions that take several rounds of improvement: the gamble pays only once it is learned.

    Until its critic has had a few updates, any trainer can get a truncation wrong. This tells such
    a trainer from one that has had them.
    """
    return [
        *mirrored("control", right=go(0.0, *both("gamble")), wrong=go(0.25, "idle"), topic=CONTROL),
        *mirrored("gamble", right=end(1.0), wrong=end(-1.0), topic=CONTROL),
        passage("idle", end(0.0)),
    ]
