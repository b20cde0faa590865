"""`RecordEnvironment` keeps whole episodes, each observation beside the action taken from it."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

from simple_rl_envs import RecordEnvironment, SimpleRLError, make, reference
from simple_rl_envs.checks import check_protocol
from simple_rl_envs.envs import ActionTuple
from simple_rl_envs.wrappers import FromGymnasium, ToGymnasium
from support.foreign import Row, Scripted, spec
from support.ids import GYMNASIUM, TASKS, over


def doubling(behavior, decisions):
    """Its action tells which observation it was taken from."""
    return ActionTuple(2 * np.array(decisions.obs[0]))


def scripted(script):
    return RecordEnvironment(Scripted(script, A=spec(continuous=1, branches=()), B=spec(1, 1, ())))


def outline(episode):
    return (
        episode.obs[0].ravel().tolist(),
        episode.action.continuous.ravel().tolist(),
        episode.reward.tolist(),
    )


@over(GYMNASIUM)
def test_replaying_the_recorded_actions_gives_the_recorded_steps(env_id):
    env = make(env_id)
    rng, actions = np.random.default_rng(0), env.task.spec.action_spec
    recorded = RecordEnvironment(env).solve(
        lambda behavior, decisions: actions.random_action(1, rng), episodes=3, seed=5
    )
    env.reset(seed=5)
    for episode in recorded:
        for t in range(len(episode)):
            decisions, _ = env.get_steps(episode.behavior)
            np.testing.assert_equal(
                [obs[t] for obs in episode.obs], decisions[episode.agent_id].obs
            )
            masks = decisions[episode.agent_id].action_mask or []
            np.testing.assert_equal([mask[t] for mask in episode.action_mask], masks)
            action = ActionTuple(episode.action.continuous[[t]], episode.action.discrete[[t]])
            env.set_actions(episode.behavior, action)
            env.step()
            after = env.get_steps(episode.behavior)[t == len(episode) - 1][episode.agent_id]
            assert after.reward == episode.reward[t]
        np.testing.assert_equal([obs[-1] for obs in episode.obs], after.obs)
        assert episode.interrupted == after.interrupted


@over([env_id for env_id in TASKS if "Sacrifice" not in env_id])
def test_the_expert_plays_by_default_and_earns_the_optimum(env_id):
    env = RecordEnvironment(make(env_id, num_envs=3))
    solved = env.solve(episodes=12, seed=0)
    assert env.episodes == solved
    best = reference(env_id).optimal_return
    assert [episode.total_reward for episode in solved] == pytest.approx([best] * 12, abs=1e-5)


def test_an_agent_that_leaves_early_misses_its_groups_reward():
    env = make("Sacrifice")
    leaver, *others = RecordEnvironment(env).solve(episodes=env.task.members, seed=0)
    assert {episode.group_id for episode in others} == {leaver.group_id} != {0}
    assert not leaver.group_reward.any()
    own = np.mean([episode.reward.sum() for episode in (leaver, *others)])
    assert own + others[0].group_reward[-1] == pytest.approx(reference("Sacrifice").optimal_return)


def test_silence_stable_ids_late_behaviors_and_fleeting_agents():
    env = scripted(
        [
            [Row(1, 1, reward=99), Row(2, 10)],  # That reward is from before the reset.
            [Row(2, 20, 1), Row(9, end="terminated")],
            [],
            [Row(2, 30, 2, "interrupted"), Row(2, 40, 0.5), Row(1, 2, 3), Row(1, 7, behavior="B")],
            [Row(1, 3, 4, "terminated"), Row(1, 8, 6, "terminated", behavior="B")],
            [Row(2, 50, 5, "terminated")],
        ]
    )
    solved = env.solve(doubling, episodes=4)
    assert [outline(episode) for episode in solved] == [
        ([10, 20, 30], [20, 40], [1, 2]),
        ([1, 2, 3], [2, 4], [3, 4]),
        ([7, 8], [14], [6]),
        ([40, 50], [80], [5.5]),
    ]
    assert [episode.interrupted for episode in solved] == [True, False, False, False]


def test_solve_takes_the_first_episodes_to_begin_and_not_the_shortest():
    quick = [[Row(2, end="terminated"), Row(2)]] * 3
    env = scripted([[Row(1), Row(2)], *quick, [Row(1, end="terminated")]])
    assert [episode.agent_id for episode in env.solve(doubling, episodes=2)] == [2, 1]


def test_single_missing_and_later_changed_actions_are_recorded_as_they_were_done():
    env = RecordEnvironment(make("Hybrid", num_envs=2, max_steps=2))
    env.reset()
    action = ActionTuple([[0.5], [-0.25]], [[1], [1]])
    env.set_actions("Simple", action)
    action.continuous[:] = 9
    env.step()
    env.set_action_for_agent("Simple", 1, ActionTuple([[0.75]], [[1]]))
    env.step()
    first, second = (episode.action for episode in env.episodes)
    assert (first.continuous.tolist(), first.discrete.tolist()) == ([[0.5], [0]], [[1], [0]])
    assert (second.continuous.tolist(), second.discrete.tolist()) == ([[-0.25], [0.75]], [[1], [1]])


def test_it_records_a_gymnasium_loop_and_drops_what_a_reset_cuts_short():
    recorder = RecordEnvironment(make("GoalDiscrete"))
    env = ToGymnasium(recorder)
    env.reset(seed=0)
    env.step(0)
    env.reset(options={"goal": 1})
    rewards = [env.step(1)[1] for _ in range(5)]
    (episode,) = recorder.episodes
    assert episode.reward.tolist() == rewards
    assert episode.action.discrete.tolist() == [[1]] * 5


def test_it_keeps_the_protocol():
    report = check_protocol(RecordEnvironment(make("Staggered")), episodes=2)
    assert report.passed, str(report)


def test_a_stream_keeps_nothing_and_a_policy_is_told_whom_to_forget():
    class Policy(list):
        def __call__(self, behavior, decisions):
            return ActionTuple([[1.0]])

        def forget(self, behavior, agent_id):
            self.append((behavior, agent_id))

    env, policy = RecordEnvironment(make("Goal")), Policy()
    streamed = [(own.behavior, own.agent_id) for own in env.stream(policy, episodes=2)]
    assert policy == streamed == [("Simple", 0), ("Simple", 1)]
    assert env.episodes == []


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_with_the_open_episode(clone):
    env = RecordEnvironment(make("GoalDiscrete", max_steps=2))
    env.reset()
    env.set_actions("Simple", ActionTuple(discrete=[[1]]))
    env.step()
    twin = clone(env)
    twin.step()
    assert twin.episodes[0].action.discrete.tolist() == [[1], [0]]
    assert env.episodes == []


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda env: env.set_actions("Simple", ActionTuple(discrete=[[2]])), "from 0 to 1"),
        (lambda env: env.set_actions("Simpel", ActionTuple(discrete=[[0]])), "Did you mean"),
        (lambda env: env.set_action_for_agent("Simple", 7, None), "Unknown deciding agent"),
        (lambda env: env.solve(lambda observation: 0), "policy.behavior_name, decision_steps"),
        (lambda env: env.solve("expert"), "policy must be callable"),
        (lambda env: env.solve(episodes=0), "episodes must be at least 1"),
        (lambda env: env.solve(seeds=0), "Did you mean 'seed'"),
        (lambda env: env.stream(seed=-1), "seed must be at least 0"),
        (lambda env: env.reset(seed=-1), "seed must be at least 0"),
    ],
)
def test_a_bad_call_leaves_the_recording_as_it_was(call, words):
    env = RecordEnvironment(make("GoalDiscrete", max_steps=1))
    env.reset()
    env.set_actions("Simple", ActionTuple(discrete=[[1]]))
    with pytest.raises(SimpleRLError, match=words):
        call(env)
    env.step()
    assert env.episodes[0].action.discrete.tolist() == [[1]]


def test_what_cannot_be_recorded_is_named():
    with pytest.raises(SimpleRLError, match="use FromGymnasium"):
        RecordEnvironment(gymnasium.make("CartPole-v1"))
    with pytest.raises(SimpleRLError, match="has no expert"):
        RecordEnvironment(FromGymnasium(gymnasium.make("CartPole-v1"))).solve()
    with pytest.raises(SimpleRLError, match="call reset"):
        RecordEnvironment(make("Goal")).step()
    with pytest.raises(SimpleRLError, match="did not end in 30 steps"):
        scripted([[Row(1)]]).solve(doubling, max_steps=30)
