"""Spaces, masks, limits and rewards, as the adapters' options shape them."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

import simple_rl_envs
from simple_rl_envs.envs import SimpleEnvironment, SimpleRLError
from simple_rl_envs.wrappers import ToGymnasium, ToPettingZooParallel
from support import ids
from support.playing import gymnasium_history, parallel_history, vector_history
from support.same import arrays_in, assert_same

approx = pytest.approx


def box(size):
    return spaces.Box(-1, 1, (size,), np.float32)


@pytest.mark.parametrize(
    ("sizes", "options", "space", "action", "moved"),
    [
        ((2, 0), {}, box(2), [0.1, -7], [0.1, -0.5]),
        ((0, 1), {}, spaces.Discrete(2), 0, [-0.5]),
        ((0, 2), {}, spaces.MultiDiscrete([2, 2]), (1, 0), [0.5, -0.5]),
        ((0, 3), {"flatten_branched": True}, spaces.Discrete(8), 6, [0.5, 0.5, -0.5]),
        (
            (1, 1),
            {},
            spaces.Dict(continuous=box(1), discrete=spaces.MultiDiscrete([2])),
            {"continuous": [0.37], "discrete": [0]},
            [0.37, -0.5],
        ),
        ((1, 2), {"flatten_hybrid": True}, box(5), [0.3, 2, 3, 0, -1], [0.3, 0.5, -0.5]),
        ((1, 0), {"action_bounds": (2, 6)}, spaces.Box(2, 6, (1,)), 4.5, [0.25]),
    ],
)
def test_action_spaces(sizes, options, space, action, moved):
    env = ToGymnasium(SimpleEnvironment(step_size=0.5, action_sizes=sizes), **options)
    assert env.action_space == space
    env.reset()
    env.step(action)
    assert env.base_env.state()[: len(moved)] == approx(moved)


def test_several_observations_are_a_dict():
    env = gym.make("SimpleRL/Goal-v0", num_visual=1, num_var_len=1, uint8_visual=True)
    for goal, level in ((-1, 0), (1, 255)):
        observation, _ = env.reset(options={"goal": goal})
        assert sorted(observation) == ["var_len_0", "vector_0", "visual_0"]
        assert observation in env.observation_space
        assert (observation["visual_0"] == level).all()


@pytest.mark.parametrize(
    "options", [{}, {"branches": (4, 5)}, {"branches": (4, 5), "flatten_branched": True}]
)
def test_the_mask_goes_straight_into_sample(options):
    env = gym.make("SimpleRL/Masked-v0", strict_masks=True, rounds=50, **options)
    env.action_space.seed(0)
    _, info = env.reset(seed=0)
    for _ in range(49):
        flat = np.concatenate(list(arrays_in(info["action_mask"])))
        assert_same(env.unwrapped.action_masks(), flat)
        assert flat.dtype == np.int8
        *_, info = env.step(env.action_space.sample(mask=info["action_mask"]))
        assert info["illegal_action"] is False


def test_a_masked_action_is_flagged_or_refused():
    lenient, strict = (gym.make("SimpleRL/Masked-v0", strict_masks=s) for s in (False, True))
    mask = lenient.reset(seed=0)[1]["action_mask"]
    _, reward, _, _, info = lenient.step(mask.argmin())
    assert (reward, info["illegal_action"]) == (0, True)
    strict.reset(seed=0)
    with pytest.raises(SimpleRLError, match=f"allowed options.*{mask.argmax()}"):
        strict.step(mask.argmin())
    assert strict.step(mask.argmax())[1] != 0


def test_the_highest_allowed_score_wins():
    env = gym.make("SimpleRL/Masked-v0", flatten_hybrid=True, strict_masks=True)
    env.reset(seed=0, options={"goal": 1})
    assert [env.step([-1, 1] * 3)[1] for _ in range(5)] == approx([0.2] * 5)


@pytest.mark.parametrize("limit", [3, 150])
def test_a_limit_may_be_shorter_or_longer_than_the_default(limit):
    for env in (
        gym.make("SimpleRL/Goal-v0", max_episode_steps=limit),
        ToGymnasium(SimpleEnvironment(), max_episode_steps=limit),
        ToGymnasium(SimpleEnvironment(max_steps=limit)),
    ):
        env.reset()
        flags = [env.step(0.0)[2:4] for _ in range(limit)]
        assert flags == [(False, False)] * (limit - 1) + [(False, True)]
    for name in ("max_cycles", "max_steps"):
        env = pettingzoo.make("parallel", "SimpleRL/Group-v0", action_sizes=(1, 0), **{name: limit})
        env.reset()
        assert [any(env.step({})[3].values()) for _ in range(limit)].index(True) == limit - 1


def group(**options):
    env = pettingzoo.make(
        "parallel", "SimpleRL/Group-v0", step_size=1, action_sizes=(1, 0), **options
    )
    env.reset(options={"goal": 1})
    return env


def test_an_agent_that_finishes_leaves():
    env = group(hold_finished=False)
    _, rewards, terminated, _, _ = env.step({"agent_0": 1.0})
    assert (terminated, env.agents) == ({"agent_0": True, "agent_1": False}, ["agent_1"])
    _, rewards, terminated, _, _ = env.step({"agent_1": 1.0})
    assert (rewards, terminated, env.agents) == ({"agent_1": approx(1.06)}, {"agent_1": True}, [])


@pytest.mark.parametrize("separate", [False, True])
def test_a_held_agent_shares_the_groups_reward(separate):
    env = group(group_reward="separate" if separate else "add")
    observations, _, terminated, _, infos = env.step({"agent_0": 1.0})
    assert (any(terminated.values()), infos["agent_0"]["acting"]) == (False, False)
    last, rewards, terminated, _, infos = env.step({"agent_0": np.nan, "agent_1": 1.0})
    assert_same(last["agent_0"], observations["agent_0"])
    assert all(terminated.values())
    assert list(rewards.values()) == approx([0 if separate else 1.06] * 2)
    assert [info.get("group_reward") for info in infos.values()] == approx(
        [1.06 if separate else None] * 2
    )


def test_a_held_agent_shares_the_groups_truncation():
    env = group(max_cycles=2)
    env.step({"agent_0": 1.0})
    _, _, terminated, truncated, _ = env.step({})
    assert (any(terminated.values()), all(truncated.values())) == (False, True)


def test_max_cycles_counts_simulation_steps_and_pays_silent_agents_what_they_are_owed():
    env = pettingzoo.make("parallel", "SimpleRL/Staggered-v0", num_late=0, max_cycles=1)
    observations, _ = env.reset(seed=0)
    actions = {agent: observation.argmax() for agent, observation in observations.items()}
    last, rewards, _, truncated, _ = env.step(actions)
    assert_same(last, observations)
    assert all(truncated.values())
    assert sorted(rewards.values()) == approx([1 / 15, 1 / 10, 1 / 5])


def test_aec_gives_silent_agents_no_turn():
    env = pettingzoo.make("aec", "SimpleRL/Staggered-v0")
    env.reset(seed=0)
    turns = dict.fromkeys(env.possible_agents, 0)
    for agent in env.agent_iter():
        turns[agent] += 1
        env.step(None if env.terminations[agent] else 0)
    assert list(turns.values()) == [6, 6, 6]


def test_names_and_state():
    env = pettingzoo.make("parallel", "SimpleRL/Versus-v0", team_sizes=(1, 2))
    assert env.possible_agents == ["versus_team0_0", "versus_team1_0", "versus_team1_1"]
    env = group()
    env.step({"agent_0": 1.0, "agent_1": -0.25})
    assert env.state().tolist() == [1, 1, 0, -0.25, 1, 1]


def test_restarts_take_unused_names_until_there_are_none():
    env = ToPettingZooParallel(SimpleEnvironment(step_size=1, num_envs=2), max_agents=3)
    env.reset()
    env.step({"agent_0": 1.0})
    assert env.agents == ["agent_1", "agent_2"]
    with pytest.warns(UserWarning, match="after all 3 names were used"):
        env.step({"agent_2": 1.0})
    assert env.agents == ["agent_1"]
    env.step({"agent_1": 1.0})
    assert env.agents == []


def test_an_override_of_the_protocol_is_not_bypassed():
    class Doubled(SimpleEnvironment):
        def get_steps(self, behavior_name):
            decisions, terminals = super().get_steps(behavior_name)
            decisions.reward *= 2
            return decisions, terminals

    env = ToGymnasium(Doubled())
    env.reset()
    assert env.step(0.0)[1] == approx(-0.02)


def test_the_protocol_and_an_adapter_do_not_drive_at_once():
    base = SimpleEnvironment()
    env = ToGymnasium(base)
    env.reset()
    base.reset()
    with pytest.raises(SimpleRLError, match="behind the adapter's back"):
        env.step(0.0)
    env.reset()
    with pytest.raises(SimpleRLError, match="An adapter is driving"):
        base.get_steps("Simple")


def adapted(env_id):
    if env_id in ids.PETTINGZOO:
        return [(pettingzoo.make("parallel", env_id), parallel_history)]
    vectors = [gym.make_vec(env_id, n, autoreset_mode=m) for n, m in ((2, "SameStep"), (24, None))]
    return [(gym.make(env_id), gymnasium_history), *((env, vector_history) for env in vectors)]


@ids.over(ids.TASKS)
def test_adapters_pickle_in_mid_episode(env_id):
    for env, play in adapted(env_id):
        env.reset(seed=0)
        play(env, 3)
        twins = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
        expected = play(env, 15)
        for twin in twins:
            assert_same(play(twin, 15), expected)


@ids.over(ids.TASKS)
def test_results_belong_to_the_caller(env_id):
    for env, play in adapted(env_id):
        env.reset(seed=0)
        twin, kept, snapshots = copy.deepcopy(env), [], []
        for seed in range(15):
            spoilt = play(env, 1, seed)
            kept.append(play(twin, 1, seed))
            snapshots.append(copy.deepcopy(spoilt))
            for array in arrays_in(spoilt):
                array[...] = 1
        assert_same(kept, snapshots)


def test_a_chosen_behavior_is_driven_and_the_others_idle():
    base = simple_rl_envs.make("GoalDiscrete", brain_names=["A", "B"], step_size=1, seed=0)
    env = ToGymnasium(base, behavior="B")
    env.reset(options={"goal": 1})
    env.step(1)
    assert base.final_rewards == {"A": approx([-1.06]), "B": approx([1.06])}


@pytest.mark.parametrize("options", [{}, {"num_envs": 2}, {"max_agents": 3}])
def test_parameters_set_before_a_reset_hold_for_its_episode(options):
    env = pettingzoo.make("parallel", "SimpleRL/Group-v0", **options)
    lengths = []
    for step_size in (0.5, 0.25, 1):
        env.set_parameters(step_size=step_size)
        env.reset()
        lengths.append(next(n for n in range(1, 9) if any(env.step({})[2].values())))
    assert lengths == [2, 4, 1]
