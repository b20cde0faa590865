"""Bad input through the protocol: a clear error, and nothing changes."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simple_rl_envs
from simple_rl_envs.envs import ActionTuple, SimpleEnvironment, SimpleRLError
from support.playing import protocol_history
from support.same import assert_same

FLOATS, INTS = [[0.0], [0.0]], [[0], [1]]


def act(continuous=FLOATS, discrete=INTS):
    return lambda env: env.set_actions("Simple", ActionTuple(continuous, discrete))


REFUSED = [
    (act([[0.0], [np.nan]]), ValueError, r"continuous .* finite, got nan at index \[1, 0\]"),
    (act([[-np.inf], [0.0]]), ValueError, "finite, got -inf"),
    (act([[0.0]]), ValueError, r"shape \(2, 1\), got \(1, 1\)"),
    (act([0.0, 0.0]), ValueError, r"shape \(agents, size\), got \(2,\)"),
    (act([[0.0], [0.0, 1.0]]), ValueError, "rectangular"),
    (act(discrete=None), ValueError, r"discrete .* shape \(2, 1\), got \(2, 0\)"),
    (act(discrete=[[0], [2]]), ValueError, "from 0 to 1, got 2"),
    (act(discrete=[[-1], [0]]), ValueError, "from 0 to 1, got -1"),
    (act(discrete=[[0.5], [0]]), ValueError, "whole numbers.* got 0.5"),
    (act(discrete=[[np.nan], [0]]), ValueError, "whole numbers.* got nan"),
    (act(discrete=[[2**32], [0]]), ValueError, "fit int32"),
    (act([["a"], ["b"]]), TypeError, "real numbers"),
    (act([[1j], [0]]), TypeError, "real numbers"),
    (lambda env: env.set_actions("Simple", FLOATS), TypeError, "ActionTuple, got list"),
    (lambda env: env.set_actions("simple", None), KeyError, "Did you mean 'Simple'"),
    (lambda env: env.get_steps("Other"), KeyError, "Unknown behavior 'Other'"),
    (lambda env: env.set_action_for_agent("Simple", -5, None), KeyError, "deciding agent.* -5"),
    (lambda env: env.reset(seed=-1), ValueError, "seed must be at least 0"),
    (lambda env: env.reset(seed=1.5), TypeError, "seed must be an integer"),
    (lambda env: env.reset(options=3), TypeError, "options must be a dict"),
    (lambda env: env.reset(1, {"goal": 0, "step_size": 1}), ValueError, r"'goal'\] must be one of"),
    (lambda env: env.reset(1, {"goal": [1, 1, 1]}), ValueError, "each of 2 agents"),
    (lambda env: env.reset(1, {"goal": 1, "step_size": 0}), ValueError, "step_size"),
    (lambda env: env.set_parameters(stepsize=1), TypeError, "Did you mean 'step_size'"),
    (lambda env: env.set_parameters(step_size=np.nan), ValueError, "step_size must be finite"),
    (lambda env: setattr(env, "max_steps", 0), ValueError, "max_steps must be at least 1"),
    (lambda env: env.render("human"), ValueError, "render mode 'human'"),
    (lambda env: env.render(copy=2), ValueError, "copy must be below 2"),
]


def hybrid():
    env = SimpleEnvironment(step_size=0.5, action_sizes=(1, 1), num_envs=2)
    env.reset(seed=0)
    return env


@pytest.mark.parametrize(("call", "kind", "message"), REFUSED, ids=[row[2] for row in REFUSED])
@given(steps=st.integers(0, 4))
def test_a_refused_call_changes_nothing(call, kind, message, steps):
    env = hybrid()
    protocol_history(env, steps)
    act([[0.3], [-0.2]])(env)
    twin = copy.deepcopy(env)
    with pytest.raises(kind, match=message) as caught:
        call(env)
    assert isinstance(caught.value, SimpleRLError)
    env.step()
    twin.step()
    assert_same(protocol_history(env, 8), protocol_history(twin, 8))


def read_only(rows):
    array = np.array(rows)
    array.flags.writeable = False
    return array


FORMS = [
    list,
    lambda rows: tuple(map(tuple, rows)),
    lambda rows: np.array(rows, np.float64),
    lambda rows: np.array(rows).repeat(2, axis=0)[::2],
    lambda rows: [[np.float32(row[0])] for row in rows],
    read_only,
]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64, bool]


@given(
    st.sampled_from(FORMS),
    st.sampled_from(FORMS + [lambda rows, t=t: np.array(rows, t) for t in INTEGERS]),
    st.floats(1, 1e30),
)
def test_every_form_of_an_action_is_the_same_action(floats, ints, beyond):
    env, twin = hybrid(), hybrid()
    act(floats([[0.25], [-beyond]]), ints(INTS))(env)
    act([[0.25], [-1.0]])(twin)
    env.step()
    twin.step()
    assert_same(env.state(), twin.state())


def test_unknown_reset_options_are_ignored():
    env = hybrid()
    env.reset(seed=0, options={"colour": "red", 3: None})
    assert_same(protocol_history(env, 5), protocol_history(hybrid(), 5))


@pytest.mark.parametrize("call", [lambda e: e.step(), lambda e: e.get_steps("Simple"), act()])
def test_calls_out_of_order_are_refused(call):
    with SimpleEnvironment() as env:
        with pytest.raises(RuntimeError, match=r"call reset\(\)"):
            call(env)
        env.reset()
    env.close()
    for refused in (call, lambda e: e.reset()):
        with pytest.raises(SimpleRLError, match="closed"):
            refused(env)


@pytest.mark.parametrize(
    ("env_id", "options", "kind", "message"),
    [
        ("Goal", {"stepsize": 1}, TypeError, "Did you mean 'step_size'"),
        ("Goal", {"cue_steps": 1}, TypeError, "unexpected keyword argument 'cue_steps'"),
        ("Goal", {"step_size": 0}, ValueError, "greater than 0, got 0"),
        ("Goal", {"step_size": "0.2"}, TypeError, "must be a number"),
        ("Goal", {"action_sizes": (0, 0)}, ValueError, "at least one action"),
        ("Goal", {"action_sizes": (1,)}, ValueError, "must hold 2"),
        ("Goal", {"action_sizes": (-1, 2)}, ValueError, r"action_sizes\[0\]"),
        ("Goal", {"num_vector": 0}, ValueError, "there must be an observation"),
        ("Goal", {"goal_indices": [1]}, ValueError, "goal_indices must be below 1"),
        ("Goal", {"num_envs": 0}, ValueError, "num_envs"),
        ("Goal", {"num_envs": True}, TypeError, "num_envs"),
        ("Goal", {"max_steps": 0}, ValueError, "max_steps"),
        ("Goal", {"brain_names": []}, ValueError, "brain_names"),
        ("Goal", {"brain_names": ["A", "A"]}, ValueError, "distinct"),
        ("Goal", {"brain_names": 0.2}, TypeError, "brain_names"),
        ("Goal", {"backend": "cuda"}, ValueError, "backend 'cuda'"),
        ("Goal", {"num_envs": 10**6, "num_visual": 1}, ValueError, "4.5 GiB"),
        ("Goal", {"num_envs": 10**15}, ValueError, "GiB"),
        ("Goal", {"num_vector": 10**10}, ValueError, "at most 10000 observations"),
        ("Group", {"num_agents": 10**12}, ValueError, "at most"),
        ("Group", {"num_agents": 0}, ValueError, "num_agents"),
        ("Memory", {"cue_steps": 0}, ValueError, "cue_steps"),
        ("Masked", {"branches": (3,)}, ValueError, "at least 4"),
        ("Visual", {"image_size": (10**5, 10**5)}, ValueError, "GiB"),
        ("Visual", {"channels_first": "no"}, TypeError, "True or False"),
        ("Entities", {"max_entities": 3}, ValueError, "at least 4"),
        ("Sacrifice", {"cost": 2}, ValueError, "cost must be below 2"),
        ("Staggered", {"num_late": 3}, ValueError, "num_late"),
        ("Staggered", {"delay": 5}, ValueError, "delay must be below"),
        ("Versus", {"brain_names": ["A"]}, ValueError, "2 teams"),
        ("Gaol-v0", {}, KeyError, "Did you mean 'SimpleRL/Goal-v0'"),
    ],
)
def test_impossible_settings_are_refused(env_id, options, kind, message):
    with pytest.raises(kind, match=message) as caught:
        simple_rl_envs.make(env_id, **options)
    assert isinstance(caught.value, SimpleRLError)


@pytest.mark.parametrize(
    ("env_id", "options", "words"),
    [
        ("Goal", {"action_sizes": (10**6, 0)}, r"action_sizes\[0\] must be at most 4096"),
        ("Goal", {"num_envs": 10**9}, "at most 4 GiB"),
        ("Goal", {"num_envs": 10**8}, "at most 16777216"),
        ("Entities", {"max_entities": 10**5}, "max_entities must be at most 4096"),
        ("Masked", {"branches": (4000,) * 100}, "sum of branches must be at most 4096"),
        ("Group", {"num_agents": 10**7}, "num_agents must be at most 100000"),
        ("Sacrifice", {"num_agents": 10**7}, "num_agents must be at most 100000"),
        ("Staggered", {"num_agents": 10**7}, "num_agents must be at most 100000"),
        ("Versus", {"team_sizes": (1, 10**7)}, r"team_sizes\[1\] must be at most 50000"),
    ],
)
def test_a_size_past_its_limit_is_refused_at_once(env_id, options, words):
    with pytest.raises(SimpleRLError, match=words):
        simple_rl_envs.make(env_id, **options)
