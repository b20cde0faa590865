"""A task is right, or is refused with a message that says what to write."""

import math
import random
import secrets
import threading
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.envs import ActionSpec, BehaviorSpec, SimpleRLError, TaskEnvironment
from simple_rl_envs.envs.rules import Outcome, lookup, observation_spec, where
from support.echo import Echo, echo_with, paying

GENERATOR = np.random.default_rng(0)
ELSEWHERE = SimpleNamespace(rng=random.Random(0))
COUNTER = count()


def drawing_from(rng):
    return lambda *_: rng.random() < 1e-9


def first_reward(task):
    env = TaskEnvironment(task, seed=0)
    env.reset()
    env.step()
    return env.get_steps(type(task).__name__)[0].reward.item()


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (lambda agent, action, _: action.discrete == 1, r"action.discrete\[0\] == 1"),
        (lambda agent, action, _: agent.coin != action.discrete, "bools, ints and floats"),
        (lambda agent, action, _: action.discrete != agent.coin, r"action.discrete\[0\] == 1"),
        (lambda agent, action, _: action.continuous == 0.0, "compared a list"),
        (lambda agent, action, _: action == 1, "compared the whole action"),
        (lambda agent, *_: agent.coin in {0, 1}, r"\(x == 0\) \| \(x == 1\)"),
        (lambda agent, *_: {0: 1.0}.get(agent.coin, 0.0), r"lookup\(table, x\)"),
        (lambda agent, *_: lookup({1: 5, 0: 7}, agent.coin), "a list or a tuple"),
        (lambda agent, *_: [1, 2][agent.coin], r"lookup\(items, i\)"),
        (lambda agent, *_: math.sin(agent.coin), "sin, cos"),
        (lambda agent, *_: np.sin(agent.coin), "sin, cos"),
        (lambda agent, *_: int(agent.coin / 2), r"floor\(x\)"),
        (lambda agent, *_: round(agent.coin / 2), r"floor\(x \+ 0.5\)"),
        (lambda agent, *_: 1 if agent.coin > 0 else 0, "cannot branch.*where"),
        (lambda agent, *_: agent.coin > 0.5 & agent.coin, "parentheses"),
        (lambda agent, *_: where(agent.coin, 1, 0), "conditions must be bools"),
        (lambda agent, *_: agent.coin * 10**30, "does not fit into 64 bits"),
        (lambda agent, *_: setattr(agent, "new", 1) or 0, "agent.new would be forgotten"),
        (lambda agent, *_: setattr(agent, "playing", False) or 0, r"Outcome\(finished"),
        (lambda agent, *_: setattr(agent, "member", [0]) or 0, "must stay a number"),
        (lambda *_: random.random(), r"dice.uniform\(\)"),
        (lambda *_: random.random() < 1e-9, "random generator"),
        (lambda *_: np.random.rand() < 1e-9, "random generator"),  # noqa: NPY002
        (lambda *_: np.random.default_rng().random() < 1e-9, "random generator"),
        (lambda *_: np.random.RandomState().rand() < 1e-9, "random generator"),
        (lambda *_: random.Random().random() < 1e-9, "random generator"),
        (lambda *_: secrets.randbits(30) == 0, "random generator"),
        (lambda *_: ELSEWHERE.rng.random() < 1e-9, "random generator"),
        (drawing_from(np.random.default_rng(0)), "random generator"),
        (lambda *_: next(COUNTER), "differ from one call to the next"),
    ],
)
def test_a_mistake_in_step_is_explained(reward, message):
    with pytest.raises(SimpleRLError, match=message):
        first_reward(paying(reward))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"observe": lambda self, agent: [agent.coin, 1]}, r"returns 2 values.*\(1,\)"),
        ({"observe": lambda self, agent: agent.coin}, "must return a list"),
        ({"paint": lambda self, signals: [signals.repeat(2, 1)]}, r"\(1, 1\).*got \[\(1, 2\)\]"),
        ({"paint": lambda self, signals: signals}, "got ndarray"),
        ({"legal": lambda self, agent: [True]}, "each of the 2 options"),
        ({"step": lambda *_: (1.0, False)}, "must return Outcome"),
        ({"tunable": ("round",)}, "Did you mean 'rounds'"),
        ({"rounds": 9}, "Write rounds: int = 9"),
        ({"rng": GENERATOR, "reward": lambda *_: GENERATOR.random() < 1e-9}, "random generator"),
    ],
)
def test_a_mistake_in_the_class_is_explained(members, message):
    with pytest.raises(SimpleRLError, match=message):
        first_reward(echo_with(**members))


def test_assigning_a_field_in_observe_warns():
    task = echo_with(observe=lambda self, agent: setattr(agent, "coin", 0) or [0])
    with pytest.warns(UserWarning, match=r"agent.coin is forgotten"):
        first_reward(task)


def test_chance_that_only_lays_out_the_game_is_no_mistake():
    drawn_once = cached_property(lambda self: random.random())
    task = echo_with(prize=drawn_once, reward=lambda self, *_: self.prize)
    assert first_reward(task) == pytest.approx(task.prize)
    for seeded in (
        lambda *_: random.Random(3).random(),
        lambda *_: np.random.default_rng(3).random(),
        lambda *_: np.random.RandomState(3).rand(),
    ):
        assert first_reward(paying(seeded)) == pytest.approx(seeded())


def test_another_thread_may_draw_meanwhile():
    stop = threading.Event()

    def draw():
        while not stop.wait(0.001):
            random.random()

    thread = threading.Thread(target=draw)
    thread.start()
    try:
        assert first_reward(paying(lambda *_: stop.wait(0.01) + 2)) == 2
    finally:
        stop.set()
        thread.join()


def test_numpy_scalars_mix_with_state():
    def reward(agent, *_):
        return np.float32(6) / (np.int64(1) + agent.rounds) - (np.float64(3) < agent.rounds)

    assert first_reward(paying(reward)) == pytest.approx(6 / 5 - 1)


@dataclass(frozen=True)
class Derived(Echo):
    def __post_init__(self):
        object.__setattr__(self, "prize", 2 * self.rounds)

    def reward(self, agent, action, dice):
        return self.prize


def shaped_by_rounds(self):
    return BehaviorSpec([observation_spec("coin", (self.rounds - 3,))], ActionSpec(0, (2,)))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (echo_with(step=lambda self, agent, *_: Outcome(0, agent.age >= self.rounds)), "Write"),
        (echo_with(p=cached_property(lambda s: s.rounds), reward=lambda s, *_: s.p), "Write"),
        (Derived(), "Write agent.rounds"),
        (echo_with(paint=lambda self, signals: [signals / self.rounds]), "paint.. reads self"),
        (echo_with(spec=property(shaped_by_rounds)), "changes the spec"),
    ],
)
def test_an_option_that_the_rules_froze_works_until_it_is_changed(task, message):
    env = TaskEnvironment(task)
    env.reset()
    env.set_parameters(rounds=4)
    with pytest.raises(SimpleRLError, match=message):
        env.set_parameters(rounds=6)
    assert env.parameters == {"rounds": 4}


def test_an_option_that_is_only_looked_at_can_change():
    env = TaskEnvironment(echo_with(reward=lambda self, *_: self.rounds > 0))
    env.reset()
    env.reset(options={"rounds": 1})
    env.step()
    assert env.final_rewards == {"Echo": [1.0]}


class Pay(Echo):
    def __init__(self, prize=1.0, **options):
        super().__init__(**options)
        self.prize = prize

    def reward(self, agent, action, dice):
        return self.prize


def test_tasks_that_compare_equal_do_not_share_their_rules(monkeypatch):
    assert [first_reward(Pay(prize)) for prize in (1.0, 2.0)] == [1, 2]
    monkeypatch.setattr(Pay, "reward", lambda *_: 3)
    assert first_reward(Pay(2.0)) == 3


def test_changing_an_option_loses_no_argument():
    assert TaskEnvironment(Pay(1.0), rounds=2).task.rounds == 2
    with pytest.raises(SimpleRLError, match=r"would lose.*@dataclass"):
        TaskEnvironment(Pay(2.0), rounds=2)


@pytest.mark.parametrize("rounds", [10**30, 2.5])
def test_an_int_option_that_the_engine_cannot_hold_is_refused(rounds):
    with pytest.raises(SimpleRLError, match="rounds must be"):
        first_reward(Echo(rounds))


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        *((name, {"rounds": 10**30}) for name in ("Masked", "Sacrifice", "Versus")),
        *((name, {"step_size": 1e-320}) for name in ("Goal", "Memory")),
        ("Goal", {"step_size": 10**400}),
        ("Goal", {"action_sizes": (10**30, 0)}),
        ("Masked", {"branches": (10**30,)}),
        ("Staggered", {"decisions": 10**30}),
    ],
)
def test_an_enormous_or_tiny_option_is_refused_by_name(env_id, options):
    with pytest.raises(SimpleRLError, match=next(iter(options))):
        simple_rl_envs.make(env_id, **options)


@pytest.mark.parametrize("step_size", [0.111111, 0.333333, 0.142857, 0.0999999, 0.999999, 1 / 7])
def test_the_expert_earns_the_optimum_where_rounding_decides(step_size):
    known = simple_rl_envs.reference("Goal", step_size=step_size)
    score = simple_rl_envs.evaluate(known.expert(), "Goal", episodes=2, step_size=step_size)
    assert score.mean_return == pytest.approx(known.optimal_return, abs=1e-5)
