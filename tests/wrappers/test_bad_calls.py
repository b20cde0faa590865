"""Bad input through the adapters: a clear error, and nothing changes."""

import copy

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simple_rl_envs.envs import MultiAgentEnvironment, SimpleEnvironment, SimpleRLError
from simple_rl_envs.wrappers import ToGymnasium, ToGymnasiumVector, ToPettingZooParallel
from support.playing import gymnasium_history, parallel_history, vector_history
from support.same import assert_same

BAD_ACTIONS = [
    ((1, 0), np.float32([np.nan]), "finite, got nan"),
    ((1, 0), [np.inf], "finite, got inf"),
    ((1, 0), np.float32([0, 0]), "must have shape"),
    ((1, 0), np.float32([[0]]), "must have shape"),
    ((1, 0), ["left"], "real numbers"),
    ((0, 1), 2, "from 0 to 1, got 2"),
    ((0, 1), np.int64(-1), "from 0 to 1, got -1"),
    ((0, 1), 0.5, "whole numbers"),
    ((0, 1), None, "real numbers"),
    ((0, 1), [0, 1], "must have shape"),
    ((0, 2), [0, 7], "from 0 to 1, got 7"),
    ((1, 1), [0.0, 1], "keys 'continuous' and 'discrete'"),
]


@pytest.mark.parametrize(("sizes", "action", "message"), BAD_ACTIONS, ids=str)
@given(steps=st.integers(0, 3))
def test_a_refused_action_changes_nothing(sizes, action, message, steps):
    group = pettingzoo.make("parallel", "SimpleRL/Group-v0", action_sizes=sizes)
    batch = np.array([action] * 2)
    for env, play, bad in [
        (ToGymnasium(SimpleEnvironment(action_sizes=sizes)), gymnasium_history, action),
        (gym.make_vec("SimpleRL/Goal-v0", 2, action_sizes=sizes), vector_history, batch),
        (group, parallel_history, {"agent_1": action}),
    ]:
        env.reset(seed=0)
        play(env, steps)
        twin = copy.deepcopy(env)
        with pytest.raises((ValueError, TypeError), match=message) as caught:
            env.step(bad)
        assert isinstance(caught.value, SimpleRLError)
        assert_same(play(env, 8), play(twin, 8))


def test_aec_refuses_an_action_on_its_own_turn():
    env = pettingzoo.make("aec", "SimpleRL/Group-v0", step_size=1)
    env.reset()
    with pytest.raises(SimpleRLError, match="action of agent_0 must be from 0 to 1"):
        env.step(2)
    assert env.agent_selection == "agent_0"
    env.step(0)
    env.step(0)
    with pytest.raises(SimpleRLError, match="must be None"):
        env.step(0)
    env.step(None)
    env.step(None)
    with pytest.raises(SimpleRLError, match=r"call reset\(\)"):
        env.step(None)


@pytest.mark.parametrize(
    ("sizes", "plain", "others"),
    [
        ((1, 0), np.float32([0.1]), [0.1, [0.1], (0.1,), np.float64(0.1), np.array([0.1, 9])[:1]]),
        ((1, 0), np.float32([1]), [1, 1e300, np.uint8([200])]),
        ((0, 1), 1, [1.0, True, np.uint64(1), np.int8(1), np.array(1), np.float32(1)]),
    ],
)
def test_every_form_of_an_action_is_the_same_action(sizes, plain, others):
    states = set()
    for action in (plain, *others):
        env = ToGymnasium(SimpleEnvironment(action_sizes=sizes))
        env.reset(seed=np.uint8(3), options={"unknown": 1})
        env.step(action)
        states.add(env.base_env._simulators[0].agent(0).position[0])
    assert len(states) == 1


@pytest.mark.parametrize(
    ("adapter", "action"),
    [(ToGymnasium, [1]), (ToGymnasiumVector, [[1]]), (ToPettingZooParallel, {"agent_0": [1]})],
)
def test_calls_out_of_order_are_refused(adapter, action):
    env = adapter(SimpleEnvironment(step_size=1))
    with pytest.raises(RuntimeError, match=r"call reset\(\) first"):
        env.step(action)
    env.reset()
    env.step(action)
    if adapter is not ToGymnasiumVector:
        with pytest.raises(SimpleRLError, match=r"has ended: call reset\(\)"):
            env.step(action)
    env.close()
    env.close()
    for call in (env.reset, lambda: env.step(action)):
        with pytest.raises(SimpleRLError, match="closed"):
            call()


def test_stepping_before_reset_raises_our_error_and_gymnasiums():
    with pytest.raises(gym.error.ResetNeeded) as caught:
        gym.make("SimpleRL/Goal-v0").step([0])
    assert isinstance(caught.value, SimpleRLError)


def test_with_autoreset_off_an_ended_row_must_be_reset():
    env = gym.make_vec("SimpleRL/Goal-v0", 2, step_size=1, autoreset_mode="Disabled")
    env.reset()
    options = {"reset_mask": env.step([[0], [1]])[2]}
    with pytest.raises(SimpleRLError, match=r"Rows \[1\] have ended"):
        env.step([[0], [0]])
    env.reset(options=options)
    assert "reset_mask" in options
    assert not env.step([[0], [0]])[2].any()


def parallel(**options):
    env = pettingzoo.make("parallel", "SimpleRL/Group-v0", **options)
    env.reset()
    return env


GOAL = "SimpleRL/Goal-v0"


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: gym.make(GOAL, max_steps=5), ValueError, "pass max_episode_steps"),
        (lambda: gym.make_vec(GOAL, 2, max_steps=5), ValueError, "pass max_episode_steps"),
        (
            lambda: gym.make_vec(GOAL, 2, uint8_visuals=True),
            TypeError,
            "Did you mean 'uint8_visual'",
        ),
        (lambda: gym.make(GOAL, stepsize=1), TypeError, "Did you mean 'step_size'"),
        (lambda: gym.make(GOAL, num_envs=2), ValueError, "ToGymnasiumVector"),
        (lambda: gym.make(GOAL, action_bounds=(1, 1)), ValueError, "low < high"),
        (lambda: gym.make(GOAL, action_bounds=3), TypeError, "a pair"),
        (lambda: gym.make(GOAL, mask_format="tuple"), ValueError, "mask_format 'tuple'"),
        (lambda: gym.make_vec(GOAL, 2, autoreset_mode="x"), ValueError, "autoreset_mode 'x'"),
        (lambda: gym.make_vec(GOAL, 2).reset(seed=[1]), ValueError, "hold 2 seeds"),
        (lambda: gym.make_vec(GOAL, 2).reset(options={"reset_mask": [1, 0]}), TypeError, "bools"),
        (lambda: ToGymnasium(SimpleEnvironment(["A", "B"])), ValueError, "behavior="),
        (lambda: ToGymnasium(SimpleEnvironment(), behavior="B"), KeyError, "behavior 'B'"),
        (lambda: ToGymnasium(SimpleEnvironment(), behaviour="B"), TypeError, "mean 'behavior'"),
        (lambda: ToGymnasium(gym.make("CartPole-v1")), TypeError, "FromGymnasium"),
        (
            lambda: ToGymnasiumVector(MultiAgentEnvironment(), autoreset_mode="NextStep"),
            ValueError,
            "SAME_STEP",
        ),
        (lambda: parallel(max_cycles=5, max_steps=5), ValueError, "the same limit"),
        (lambda: parallel().step({"agent_2": 0}), KeyError, "Unknown agent 'agent_2'"),
        (lambda: parallel().action_space("nobody"), KeyError, "Unknown agent 'nobody'"),
        (lambda: parallel().step([0, 0]), TypeError, "dict by agent name"),
    ],
)
def test_bad_settings_are_refused(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    assert isinstance(caught.value, SimpleRLError)
