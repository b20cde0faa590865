"""An operation that can fail gives the same result, or the same error, on every backend."""

import math

import numpy as np
import pytest

from simple_rl_envs import make
from simple_rl_envs.envs import BehaviorSpec, SimpleRLError, TaskEnvironment
from simple_rl_envs.envs.engine.tracing import trace
from simple_rl_envs.envs.rules import (
    Move,
    PlainEnvironment,
    clip,
    cos,
    exp,
    floor,
    group_sum,
    lookup,
    minimum,
    observation_spec,
    sin,
    sqrt,
    where,
)
from simple_rl_envs.wrappers import ToGymnasiumVector
from support.echo import Echo, echo_with, paying

TABLE = [5, 6, 7]
MULTIPLIER = 6364136223846793005

# Each has a result while `n` is 1, 2 or 3, and none at 4.
FAILING = {
    "outside its table of 3": lambda n, dice: lookup(TABLE, n - 1),
    "sqrt was given": lambda n, dice: sqrt(3 - n),
    "exp was given": lambda n, dice: exp(200 * n) > 0,
    r"\*\* was given": lambda n, dice: (3.5 - n) ** 0.5,
    "floor was given": lambda n, dice: floor(n * 2.0**61) > 0,
    "bound of dice.below": lambda n, dice: dice.below(2**32 + n - 3) >= 0,
    "not from 0 to": lambda n, dice: lookup(TABLE, dice.below(minimum(3 - n, 3))),
    ">> was negative": lambda n, dice: n >> (3 - n),
    "did not fit into 64 bits": lambda n, dice: n * 2**61 > 0,
    r"result of \* was not finite": lambda n, dice: clip(n * 5e307 - n * 5e307, -1, 1),
    r"result of \+ was not finite": lambda n, dice: n * 2.5e307 + n * 2.5e307 > 0,
    "result of / was not finite": lambda n, dice: 1 / (n / 2e-308),
    "not fit into a float32": lambda n, dice: n * 1e38,
}


def any_failure(agent, action, dice):
    """The failure that `rounds` picks. One task holds all, so that Numba compiles only once."""
    return lookup([form(agent.age + 1, dice) for form in FAILING.values()], agent.rounds - 10)


def test_a_failed_result_raises_when_it_is_used(backend):
    env = TaskEnvironment(paying(any_failure), num_envs=2, backend=backend)
    for rounds, message in enumerate(FAILING, 10):
        env.reset(options={"rounds": rounds})
        for _ in range(3):
            env.step()
        with pytest.raises(SimpleRLError, match=f"Echo failed in copy 0.*{message}"):
            env.step()


def test_plain_python_fails_in_the_same_step():
    task = paying(any_failure)
    for rounds, message in enumerate(FAILING, 10):
        if "floor" in message or "64 bits" in message:
            continue  # Python's ints do not overflow.
        env = PlainEnvironment(type(task)(rounds))
        env.reset()
        for _ in range(3):
            env.step(Move(discrete=[0]))
        with pytest.raises(SimpleRLError, match=message):
            env.step(Move(discrete=[0]))


class Maths(Echo):
    spec = BehaviorSpec([observation_spec("values", (14,))], Echo().spec.action_spec)

    def start(self, agent, dice):
        agent.coin, agent.x, agent.large = 0, dice.uniform() * 8 - 4, dice.below(2**32)

    def reward(self, agent, action, dice):
        return lookup([1, 2, 3, 4], agent.age)  # Out of range only after the last step.

    def observe(self, agent):
        x, n = agent.x, floor(agent.x)
        return [
            *(x, n, x**3, n**2, 2**n, abs(x) ** 1.5, exp(x), sin(x), cos(x)),
            where(x > 0, sqrt(x), -1),
            (abs(n) < 3) & (lookup(TABLE, n) == 7),
            lookup([x, 1, n], n % 3 - 3),
            agent.large,
            (n * MULTIPLIER + 1) % 256 + (0 & n * MULTIPLIER),
        ]


def test_mathematics_and_failures_that_are_not_used(backend):
    env = ToGymnasiumVector(TaskEnvironment(Maths(), num_envs=30, backend=backend))
    rows = env.reset(seed=0)[0]
    for x, *results, large, wrapped in rows.tolist():
        n = math.floor(x)
        expected = [n, x**3, n**2, 2**n, abs(x) ** 1.5, math.exp(x), math.sin(x), math.cos(x)]
        expected += [math.sqrt(x) if x > 0 else -1, int(n in (-1, 2)), [x, 1, n][n % 3]]
        assert results == pytest.approx(expected, abs=1e-4)
        assert (0 <= large < 2**32, wrapped) == (True, (n * MULTIPLIER + 1) % 256)
    assert rows[:, -2].max() > 2**31
    assert np.array_equal(rows[0], PlainEnvironment(Maths(), seed=0).reset().obs[0])
    assert [env.step(np.zeros(30, int))[1][0] for _ in range(6)] == [1, 2, 3, 4, 0, 1]


@pytest.mark.parametrize("masked", [True, False])
def test_a_member_that_has_not_entered_fails_only_through_group_sum(masked):
    def reward(self, agent, action, dice):
        root = sqrt(agent.age)
        return root + group_sum(where(agent.playing, root, 0) if masked else root)

    env = TaskEnvironment(echo_with(teams=(2,), delays=(0, 2), reward=reward))
    env.reset()
    if masked:
        env.step()
        assert env.get_steps("Echo")[0].reward.tolist() == [0]
    else:
        with pytest.raises(SimpleRLError, match=r"mask it with agent\.playing"):
            env.step()


def test_a_field_that_keeps_growing_is_guarded():
    def reward(self, agent, action, dice):
        agent.rounds = agent.rounds + agent.rounds
        return 0

    env = TaskEnvironment(echo_with(reward=reward))
    env.reset()
    for _ in range(60):
        env.step()
    with pytest.raises(SimpleRLError, match="64 bits"):
        env.step()


def test_an_observation_that_overflows_raises(backend):
    task = echo_with(observe=lambda self, agent: [agent.age * 2e38])
    env = TaskEnvironment(task, backend=backend)
    env.reset()
    env.step()
    with pytest.raises(SimpleRLError, match="not fit into a float32"):
        env.step()


def test_an_infinite_bound_is_no_overflow(backend):
    task = paying(lambda agent, *_: clip(agent.age - 1.5, -1, math.inf) * 2)
    env = ToGymnasiumVector(TaskEnvironment(task, backend=backend))
    env.reset()
    assert [env.step([0])[1].item() for _ in range(4)] == [-2, -1, 1, 3]


@pytest.mark.parametrize("env_id", ["Hybrid", "Memory", "Group", "Masked", "Visual"])
def test_rules_that_cannot_overflow_pay_for_no_guard(env_id):
    assert trace(make(env_id).task, both_flags=False).rules.errors == []
