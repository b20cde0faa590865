"""Several agents through Gymnasium. `tests/suite/test_conformance.py` runs its checker on them."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from simple_rl_envs import Curriculum, SimpleRLError, make, reference
from simple_rl_envs.wrappers import FromPettingZoo, ToGymnasiumJoint
from support import ids
from support.foreign import Opaque, Row, Scripted, spec
from support.same import assert_same

COOPERATIVE = [i for i in ids.TASKS if i in ids.PETTINGZOO and "Versus" not in i]


def play(env, policy, seed=0):
    """The steps of one episode."""
    observations, info = env.reset(seed=seed)
    steps = []
    while not (steps and any(steps[-1][2:4])):
        steps.append(env.step(policy(observations, info.get("action_mask"))))
        observations, *_, info = steps[-1]
        assert observations in env.observation_space
    return steps


@ids.over(COOPERATIVE)
@pytest.mark.parametrize("hidden", [False, True], ids=["by id", "through the protocol"])
def test_the_mean_reward_of_the_expert_adds_up_to_the_optimum(env_id, hidden):
    known, env = reference(env_id), gym.make(env_id)
    if hidden:
        env = ToGymnasiumJoint(Opaque(make(env_id)), max_agents=env.unwrapped.n_agents)
    steps = play(env, known.expert())
    assert sum(reward for _, reward, *_ in steps) == pytest.approx(known.optimal_return)
    assert all(reward == pytest.approx(info["rewards"].mean()) for _, reward, *_, info in steps)
    assert steps[-1][2:4] == (True, False)


@pytest.mark.parametrize(("hold", "returns"), [(True, [0.6, 1]), (False, [-0.4, 1])])
def test_a_list_has_each_agents_reward(hold, returns):
    env = gym.make("SimpleRL/Sacrifice-v0", joint_reward="list", hold_finished=hold)
    steps = play(env, reference("Sacrifice").expert())
    assert {type(reward) for _, reward, *_ in steps} == {list}
    assert sorted(np.sum([reward for _, reward, *_ in steps], axis=0)) == pytest.approx(returns)
    assert steps[0][4]["acting"].sum() == 1


def test_it_has_what_trainers_read():
    env = gym.make("SimpleRL/Group-v0", num_agents=3).unwrapped
    assert env.n_agents == 3
    assert env.action_space == spaces.Tuple([spaces.Discrete(2)] * 3)
    assert env.observation_space == spaces.Tuple([spaces.Box(-1, 1, (1,))] * 3)
    env.reset(seed=0)
    env.step(np.array([0, 1, 1]))
    assert env.state() in env.state_space
    assert env.state()[::3] == pytest.approx([-0.2, 0.2, 0.2])


def test_where_teams_compete_the_user_must_choose():
    with pytest.raises(SimpleRLError, match=r"may compete.*joint_reward='list'"):
        gym.make("SimpleRL/Versus-v0")
    env = gym.make("SimpleRL/Versus-v0", joint_reward="list")
    assert sorted(play(env, lambda *_: (1, 1))[-1][1]) == [-1, 1]


def test_behaviors_of_one_team_need_no_choice_and_their_masks_are_padded():
    specs = {"A?team=0": spec(), "B?team=0": spec(2, branches=(3,))}
    rows = [Row(0, behavior="A?team=0"), Row(1, behavior="B?team=0", forbidden=[True, False, True])]
    env = ToGymnasiumJoint(Scripted([rows], **specs), mask_format="flat")
    assert env.reset()[1]["action_mask"].tolist() == [[1, 1, 0], [0, 1, 0]]
    assert env.action_masks().tolist() == [[1, 1, 0], [0, 1, 0]]


def test_the_mask_goes_straight_into_sample():
    env = gym.make("SimpleRL/MaskedGroup-v0", strict_masks=True)
    steps = play(env, lambda _, mask: env.action_space.sample(mask=mask))
    assert not np.any([info["illegal_action"] for *_, info in steps])


def test_a_pettingzoo_game_keeps_its_names():
    game = pettingzoo.make("parallel", "SimpleRL/Versus-v0", team_sizes=(2, 1))
    env = ToGymnasiumJoint(FromPettingZoo(game), joint_reward="list")
    assert env.possible_agents == game.possible_agents
    assert sorted(np.abs(play(env, lambda *_: (1, 1, 1))[-1][1])) == [1, 1, 1]


@pytest.mark.parametrize("limit", [3, 120])
def test_time_limits(limit):
    for env in (
        gym.make("SimpleRL/Group-v0", max_episode_steps=limit, step_size=0.001),
        ToGymnasiumJoint(make("Group", step_size=0.001), max_episode_steps=limit),
        ToGymnasiumJoint(make("Group", step_size=0.001, max_steps=limit)),
    ):
        steps = play(env, lambda *_: (0, 0))
        assert (len(steps), *steps[-1][2:4]) == (limit, False, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step((0, 0))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_vector_plays_the_episodes_of_single_environments(mode):
    env_id, options = "SimpleRL/Versus-v0", {"joint_reward": "list", "team_sizes": (2, 1)}
    envs = gym.make_vec(env_id, 2, autoreset_mode=mode, **options)
    envs.reset(seed=5)
    rewards = np.array([envs.step(tuple(np.ones((3, 2), int)))[1] for _ in range(5)])
    assert rewards[-1].all()
    for copy in range(2):
        steps = play(gym.make(env_id, **options), lambda *_: (1, 1, 1), seed=5 + copy)
        assert_same(rewards[:, copy].tolist(), [reward for _, reward, *_ in steps])


def test_a_vectors_masks_are_one_array():
    envs = gym.make_vec("SimpleRL/MaskedGroup-v0", 4, num_agents=3)
    assert envs.reset()[1]["action_mask"].shape == (4, 3, 6)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_a_vector_gives_the_mean_by_default(mode):
    envs = gym.make_vec("SimpleRL/Group-v0", 4, vectorization_mode=mode)
    observations, _ = envs.reset(seed=0)
    for _ in range(5):
        actions = tuple((own[:, 0] > 0).astype(int) for own in observations)
        observations, rewards, terminated, *_ = envs.step(actions)
    assert (rewards.tolist(), terminated.all()) == (pytest.approx([1.06] * 4), True)


def test_a_curriculum_counts_the_mean_of_a_list():
    first = {"value": 1, "completion_criteria": {"threshold": 1, "signal_smoothing": False}}
    curriculum = Curriculum({"step_size": {"curriculum": [first, {"value": 0.5}]}})
    env = curriculum.wrap(gym.make("SimpleRL/Group-v0", joint_reward="list"))
    assert [len(play(env, reference("Group").expert())) for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda env: env.step((0,)), "each of 2 agents"),
        (lambda env: env.step({"agent_0": 0, "agent_1": 0}), "must be a tuple"),
        (lambda env: env.step((0, 2)), "action of agent_1"),
        (lambda _: gym.make("SimpleRL/Group-v0", joint_reward="sum"), "Unknown joint_reward"),
        (lambda _: gym.make("SimpleRL/Group-v0", fixed_agents=True), "unexpected keyword"),
        (lambda _: gym.make("SimpleRL/Goal-v0", joint_reward="list"), "unexpected keyword"),
        (lambda _: gym.make_vec("SimpleRL/Group-v0", 10**9), "num_envs must be at most 10000"),
    ],
)
def test_bad_input(call, words):
    env = gym.make("SimpleRL/Group-v0")
    env.reset()
    with pytest.raises(SimpleRLError, match=words):
        call(env)
