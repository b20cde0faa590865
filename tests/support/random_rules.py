"""A task whose rules are random expressions."""

import random
from dataclasses import dataclass

from simple_rl_envs.envs import ActionSpec, BehaviorSpec, Goal
from simple_rl_envs.envs.rules import (
    Outcome,
    clip,
    floor,
    group_sum,
    lookup,
    maximum,
    minimum,
    observation_spec,
    sqrt,
    where,
)

# For each kind of result: the kinds of the operands, and what to do with them.
FORMS = {
    "f": [
        ("fi", lambda a, b: a + b),
        ("ff", lambda a, b: clip(a * b, -3, 3)),
        ("fi", lambda a, b: a / b),
        ("bff", where),
        ("ff", minimum),
        ("f", lambda a: -a % 1.5),
        ("f", group_sum),
        ("f", lambda a: where(a >= 0, sqrt(a), clip(a, -2, 2) ** 3)),
        ("ffi", lambda a, b, i: lookup([a, b], i % 2)),
    ],
    "i": [
        ("ii", lambda a, b: (a - b) % 5),
        ("bb", lambda a, b: a + b),
        ("i", lambda a: lookup([3, 1, 2], a % 3)),
        ("ib", lambda a, b: maximum(abs(a) // 2, b)),
        ("b", group_sum),
        ("f", lambda a: floor(clip(a, -9, 9))),
        ("i", lambda a: where(abs(a) < 3, lookup([4, 0, 2], a), -1)),
        ("ii", lambda a, b: (a * b >> 1) % 11),
    ],
    "b": [
        ("b", lambda a: ~a),
        ("bb", lambda a, b: a & b),
        ("bb", lambda a, b: a | b),
        ("ff", lambda a, b: a < b),
        ("ii", lambda a, b: a == b),
    ],
}


def expression(rng, known, kind, depth=3):
    """A random value of this kind. It joins `known`, so that later ones may share it."""
    if not depth or rng.random() < 0.25:
        return rng.choice(known[kind])
    operands, form = rng.choice(FORMS[kind])
    known[kind].append(form(*(expression(rng, known, k, depth - 1) for k in operands)))
    return known[kind][-1]


@dataclass(frozen=True)
class Arbitrary(Goal):
    recipe: int = 0
    sizes: tuple = (1,)
    silent: bool = False

    @property
    def spec(self):
        return BehaviorSpec([observation_spec("values", (3,))], ActionSpec(1, (3,)))

    @property
    def teams(self):
        return self.sizes

    def known(self, agent):
        return {
            "f": [agent.f, agent.g, agent.step_size],
            "i": [agent.i, agent.age, agent.member],
            "b": [agent.b, agent.playing],
        }

    def start(self, agent, dice):
        super().start(agent, dice)
        agent.f, agent.g = dice.uniform(), dice.shared.sign()
        agent.i, agent.b = dice.below(7), dice.below(2) == 0

    def deciding(self, agent):
        return agent.age % (2 + agent.member) == 0 if self.silent else True

    def step(self, agent, action, dice):
        rng, known = random.Random(self.recipe), self.known(agent)
        known["f"] += [action.continuous[0], dice.uniform()]
        known["i"] += [action.discrete[0]]
        f, g, own, shared, i, b, ends, cut = (expression(rng, known, k) for k in "ffffibbb")
        agent.f, agent.g, agent.i, agent.b = clip(f, -9, 9), clip(g, -9, 9), i % 7, b
        reward = rng.choice([own, where(ends, own, -0.01)])
        return Outcome(reward, ends & (agent.age > 0), cut & (agent.age > 3), group_sum(shared))

    def observe(self, agent):
        rng, known = random.Random(self.recipe + 1), self.known(agent)
        return [expression(rng, known, kind) for kind in "fib"]

    def paint(self, signals):
        return [signals + 0]  # Backends may differ in the sign of a zero.
