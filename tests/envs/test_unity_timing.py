"""`UnityTiming` reports the same episodes as the environment inside, in Unity's way."""

import pickle
from collections import Counter

import pytest

import simple_rl_envs
from simple_rl_envs import RecordEnvironment, SimpleRLError
from simple_rl_envs.checks import check_protocol
from simple_rl_envs.envs import ActionTuple, UnityTiming
from support import ids

approx = pytest.approx


def messages(env, steps):
    """For each step: the deciding ids with their rewards, and the ids that end with theirs."""
    (behavior,) = env.behavior_specs
    for _ in range(steps):
        env.step()
        yield [
            {agent: round(float(row.reward), 2) for agent, row in batch.items()}
            for batch in env.get_steps(behavior)
        ]


def one_step_episodes(**options):
    """The empty action walks into the left wall at once, and the goal is on the right."""
    env = UnityTiming(simple_rl_envs.make("GoalDiscrete", step_size=1, **options), 3)
    env.reset(seed=0, options={"goal": 1})
    return env


def test_the_four_features_of_unitys_timing():
    env = one_step_episodes()
    seen = list(messages(env, 5))
    paid = env.final_rewards["Simple"]
    assert seen == [
        [{}, {0: -1.06}],
        [{0: 0.02}, {}],
        [{}, {0: round(paid[1] - 0.02, 2)}],
        [{0: 0.01}, {}],
        [{0: 0.0}, {0: round(paid[2] - 0.01, 2)}],
    ]


def test_copies_end_on_different_ticks_and_keep_their_ids():
    seen = messages(one_step_episodes(num_envs=3), 6)
    period = [[[], [0]], [[], [1]], [[0, 1, 2], [2]]]
    assert [[list(batch) for batch in message] for message in seen] == period * 2


@ids.over(ids.TASKS)
@pytest.mark.parametrize("period", [1, 5])
def test_episodes_are_those_of_the_environment_inside(env_id, period):
    def solved(wrap):
        env = RecordEnvironment(wrap(simple_rl_envs.make(env_id, num_envs=2)))
        return Counter(
            (e.behavior, e.group_id, e.interrupted, e.obs[0].tobytes(), *e.reward.round(4))
            for e in env.solve(episodes=24, seed=1)
        )

    assert solved(lambda env: UnityTiming(env, period)) == solved(lambda env: env)


@ids.over(ids.TASKS)
def test_it_keeps_the_protocol(env_id):
    env = UnityTiming(simple_rl_envs.make(env_id, num_envs=2, max_steps=8))
    report = check_protocol(env, episodes=3)
    assert report.passed, report


def test_it_pickles_within_a_period():
    env = one_step_episodes(num_envs=3)
    env.step()
    twin = pickle.loads(pickle.dumps(env))
    assert list(messages(twin, 9)) == list(messages(env, 9))


def test_bad_calls_are_refused_on_a_tick_without_decisions():
    env, one = one_step_episodes(), ActionTuple(discrete=[[1]])
    env.step()
    for call, message in [
        (lambda: UnityTiming(env, decision_period=0), "decision_period must be at least 1"),
        (lambda: UnityTiming(env, decision_periods=2), "Did you mean 'decision_period'"),
        (lambda: UnityTiming(simple_rl_envs.make("Goal")).step(), r"call reset\(\) first"),
        (lambda: env.set_actions("Simple", one), r"must have shape \(0, 1\)"),
        (lambda: env.set_actions("Simpel", one), "Unknown behavior"),
        (lambda: env.set_action_for_agent("Simple", 0, one), "Unknown deciding agent"),
        (lambda: (env.close(), env.step()), "closed"),
    ]:
        with pytest.raises(SimpleRLError, match=message):
            call()
