"""The rules of Goal, Memory and Group, step by step."""

import pytest

from simple_rl_envs.envs import (
    ActionTuple,
    MemoryEnvironment,
    MultiAgentEnvironment,
    ObservationType,
    SimpleEnvironment,
)

approx = pytest.approx


def push(env, *moves):
    """Give each deciding agent one continuous action, and return the steps that follow."""
    env.set_actions("Simple", ActionTuple([[move] for move in moves]))
    env.step()
    return env.get_steps("Simple")


def steps_until_end(env, move=1.0):
    return next(n for n in range(1, 999) if push(env, move)[1])


@pytest.mark.parametrize(("step_size", "steps"), [(0.1, 10), (0.2, 5), (0.3, 4), (3, 1)])
@pytest.mark.parametrize("side", [-1, 1])
def test_the_wall_is_as_far_in_both_directions(step_size, steps, side):
    env = SimpleEnvironment(step_size=step_size)
    env.reset()
    assert steps_until_end(env, side * 5.0) == steps


def test_an_ended_agent_restarts_at_once_under_a_new_id():
    env = SimpleEnvironment(step_size=1)
    env.reset(options={"goal": -1})
    (old,) = env.get_steps("Simple")[0]
    decisions, terminals = push(env, 1)
    assert (terminals[old].reward, terminals[old].interrupted) == (approx(-1.06), False)
    assert old not in decisions
    assert decisions.reward.tolist() == [0]


def test_the_limit_interrupts_unless_the_wall_comes_with_it():
    env = SimpleEnvironment(step_size=0.5, num_envs=2, max_steps=2)
    env.reset(options={"goal": [1, -1]})
    push(env, 1, 0)
    _, terminals = push(env, 1, 0)
    assert terminals.interrupted.tolist() == [False, True]
    assert terminals.reward == approx([1.06, -0.01])
    assert terminals.obs[0].tolist() == [[1], [-1]]


def test_observations_come_in_order_and_goal_signals_are_marked():
    env = SimpleEnvironment(num_vector=0, num_visual=2, num_var_len=1, goal_indices=[1])
    specs = env.behavior_specs["Simple"].observation_specs
    assert [(s.name, s.shape) for s in specs] == [
        ("visual_0", (3, 20, 20)),
        ("visual_1", (3, 20, 20)),
        ("var_len_0", (10, 5)),
    ]
    assert [s.observation_type is ObservationType.GOAL_SIGNAL for s in specs] == [0, 1, 0]
    env.reset(options={"goal": -1})
    assert all((obs == -1).all() for obs in env.get_steps("Simple")[0].obs)


def test_one_agent_can_be_given_an_action_which_is_used_once():
    env = SimpleEnvironment(num_envs=3)
    env.reset()
    env.set_action_for_agent("Simple", env.get_steps("Simple")[0].agent_id[1], ActionTuple([[0.1]]))
    env.step()
    env.step()
    assert env.state().reshape(3, 3)[:, 0] == approx([0, 0.1, 0])


def test_behaviors_are_independent():
    env = SimpleEnvironment(["A", "B"], step_size=1)
    env.reset()
    env.set_actions("B", ActionTuple([[1.0]]))
    env.step()
    assert [len(env.get_steps(name)[1]) for name in "AB"] == [0, 1]
    assert [len(env.final_rewards[name]) for name in "AB"] == [0, 1]


@pytest.mark.parametrize("num_envs", [7, 300, 1500])
def test_final_rewards_keep_the_latest_thousand(num_envs):
    env = SimpleEnvironment(step_size=1, action_sizes=(0, 1), num_envs=num_envs, seed=0)
    env.reset()
    paid = []
    while len(paid) < 2500:
        env.step()
        paid += env.get_steps("Simple")[1].reward.tolist()
    assert env.final_rewards["Simple"] == paid[-1000:]


@pytest.mark.parametrize("cue_steps", [1, 3])
def test_the_cue_lasts_cue_steps(cue_steps):
    env = MemoryEnvironment(cue_steps=cue_steps)
    env.reset(options={"goal": -1})
    seen = [env.get_steps("Simple")[0].obs[0].item()] + [
        push(env, 0)[0].obs[0].item() for _ in "abcd"
    ]
    assert seen == [-1] * cue_steps + [0] * (5 - cue_steps)


@pytest.mark.parametrize("kind", [MemoryEnvironment, MultiAgentEnvironment])
def test_a_cue_that_lasts_until_the_wall_warns(kind):
    kind(cue_steps=4)
    with pytest.warns(UserWarning, match="tests no memory"):
        kind(cue_steps=5)


def test_a_group_pays_its_last_members_the_mean_outcome_and_then_restarts():
    env = MultiAgentEnvironment(step_size=1, num_agents=3)
    env.reset(options={"goal": [1, 1, -1]})
    decisions, terminals = push(env, 1, -1, 0)
    assert (len(decisions), terminals.group_reward.tolist()) == (1, [0, 0])
    assert terminals.reward == approx([-0.01, -1.06])
    decisions, terminals = push(env, -1)
    assert (terminals.reward.tolist(), terminals.group_reward) == ([0], approx([1.06 / 3]))
    assert (len(decisions), decisions.reward.tolist()) == (3, [0, 0, 0])
    assert set(decisions.group_id) == set(terminals.group_id) != {0}
    env.step()  # No old action leaks into the new episode.
    assert env.state().reshape(3, 3)[:, 0].tolist() == [0, 0, 0]


def test_a_group_out_of_time_is_paid_nothing():
    env = MultiAgentEnvironment(step_size=1, max_steps=1)
    env.reset(options={"goal": 1})
    _, terminals = push(env, 1, 0)
    assert terminals.interrupted.tolist() == [False, True]
    assert (terminals.reward, terminals.group_reward.tolist()) == (approx([-0.01] * 2), [0, 0])


def test_each_group_has_an_id_of_its_own():
    env = MultiAgentEnvironment(["A", "B"], num_envs=2)
    env.reset()
    assert [env.get_steps(name)[0].group_id.tolist() for name in "AB"] == [
        [1, 1, 2, 2],
        [3, 3, 4, 4],
    ]


def test_parameters_change_from_the_next_episode_on():
    env = SimpleEnvironment()
    env.reset()
    push(env, 1)
    env.set_parameters(step_size=0.5)
    assert [steps_until_end(env), steps_until_end(env)] == [4, 2]
    env.reset(options={"step_size": 0.25})
    assert [steps_until_end(env), steps_until_end(env)] == [4, 4]
