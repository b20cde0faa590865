"""Whatever a task computes, the generated loops and the generated array code agree."""

import random
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simple_rl_envs.envs import ActionSpec, BehaviorSpec, Goal, TaskEnvironment
from simple_rl_envs.envs.engine import simulator
from simple_rl_envs.envs.rules import (
    Outcome,
    clip,
    group_sum,
    lookup,
    maximum,
    minimum,
    observation_spec,
    where,
)
from support.playing import protocol_history
from support.same import assert_same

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
    ],
    "i": [
        ("ii", lambda a, b: (a - b) % 5),
        ("bb", lambda a, b: a + b),
        ("i", lambda a: lookup([3, 1, 2], a % 3)),
        ("ib", lambda a, b: maximum(abs(a) // 2, b)),
        ("b", group_sum),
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
        known["f"] += [*action.continuous, dice.uniform()]
        known["i"] += action.discrete
        f, g, own, shared, i, b, ends, cut = (expression(rng, known, k) for k in "ffffibbb")
        agent.f, agent.g, agent.i, agent.b = clip(f, -9, 9), clip(g, -9, 9), i % 7, b
        reward = rng.choice([own, where(ends, own, -0.01)])
        return Outcome(reward, ends & (agent.age > 0), cut & (agent.age > 3), group_sum(shared))

    def observe(self, agent):
        rng, known = random.Random(self.recipe + 1), self.known(agent)
        return [expression(rng, known, kind) for kind in "fib"]

    def paint(self, signals):
        return [signals + 0]  # Backends may differ in the sign of a zero.


@given(st.integers(0, 2**32), st.sampled_from([(1,), (3,), (1, 2)]), st.booleans())
def test_loops_and_arrays_agree(recipe, sizes, silent):
    histories = []
    for few_slots in (100, 0):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(simulator, "FEW_SLOTS", few_slots)
            task = Arbitrary(recipe=recipe, sizes=sizes, silent=silent)
            env = TaskEnvironment(task, num_envs=3, max_steps=7, seed=0)
            env.reset()
        history = protocol_history(env, 16)
        for batch in (batch for step in history for batches in step.values() for batch in batches):
            batch.reward, batch.group_reward = batch.reward + 0, batch.group_reward + 0
        histories.append((history, env.final_rewards))
    assert_same(*histories)
