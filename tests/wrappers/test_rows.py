"""Which agent gets which row of a vector, and which name, when agents come and go as in Unity."""

from pathlib import Path

import pytest

import simple_rl_envs
from simple_rl_envs import Curriculum, SimpleRLError
from simple_rl_envs.checks import check_protocol
from simple_rl_envs.envs import ActionSpec, BehaviorSpec, create_observation_specs_with_shapes
from simple_rl_envs.wrappers import (
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooAEC,
    ToPettingZooParallel,
)
from support.foreign import Row, Scripted, spec

END = "terminated"
TEAMS = {"A": spec(), "B": spec()}


def member(agent, obs=0, reward=0, end=None):
    return Row(agent, obs, reward, end, group=1)


def test_parallel_waits_for_the_whole_group_when_a_revived_member_asks_early():
    script = [
        [member(0), member(1), member(2)],
        [member(0), member(2), member(1, end=END)],
        [member(3, 7, reward=1), member(0, end=END), member(2, end=END)],
        [member(0, 8), member(2, 8), member(3, 8, reward=2)],
        [member(0), member(2), member(3, reward=4)],
    ]
    env = ToPettingZooParallel(Scripted(script))
    env.reset()
    env.step({})
    env.step({})
    assert env.reset()[0] == {"agent_0": [8], "agent_1": [8], "agent_2": [8]}
    assert env.step({"agent_2": 1})[1] == {"agent_0": 0, "agent_1": 0, "agent_2": 7}
    assert env.base_env.received[2:] == [{3: [0]}, {0: [0], 2: [0], 3: [1]}]


def test_a_group_that_comes_back_smaller_under_its_old_ids_is_not_waited_for():
    script = [[member(0), member(1)], [member(0, end=END), member(1, end=END)], [member(0, 5)]]
    env = ToPettingZooParallel(Scripted(script))
    env.reset()
    env.step({})
    assert env.reset()[0] == {"agent_0": [5]}


def test_a_vector_lets_a_newcomer_that_asks_early_join_the_others():
    script = [[Row(0), Row(1)], [Row(1, 3, end=END), Row(2, 4, 1)], [Row(0, 5), Row(2, 6, 2)]]
    env = ToGymnasiumVector(Scripted([*script, [Row(0), Row(2)]]))
    env.reset()
    observations, _, terminated, _, infos = env.step([1, 1])
    assert (observations.tolist(), terminated.tolist()) == ([[5], [6]], [False, True])
    assert (infos["final_obs"][1], env.step([1, 1])[1].tolist()) == ([3], [0, 3])


def test_a_lasting_id_keeps_its_row():
    ends = [Row(7, end=END), Row(3, end=END)]
    script = [[Row(7, 7)], [Row(3, 3)], ends, [Row(3, 3), Row(7, 7)]]
    env = ToGymnasiumVector(Scripted(script), max_agents=2, allow_idle=True)
    assert env.reset()[1]["acting"].tolist() == [True, False]
    observations, *_, infos = env.step([0, 0])
    assert (observations.tolist(), infos["acting"].tolist()) == ([[7], [3]], [False, True])
    observations, _, terminated, _, infos = env.step([0, 0])
    assert (observations.tolist(), terminated.all(), infos["acting"].all()) == ([[7], [3]], 1, 1)


def test_listed_behaviors_have_rows_in_that_order_even_if_their_ids_clash():
    rows = [Row(0, 1), Row(0, 2, behavior="B", forbidden=[True, False])]
    env = ToGymnasiumVector(Scripted([rows] * 2, **TEAMS), behavior=["B", "A"])
    observations, infos = env.reset()
    assert (observations.tolist(), infos["action_mask"].tolist()) == ([[2], [1]], [[0, 1], [1, 1]])


def test_both_teams_of_versus_play_one_policy():
    base = simple_rl_envs.make("Versus", num_envs=3)
    env = ToGymnasiumVector(base, behavior=list(base.behavior_specs))
    env.reset(seed=0)
    env.action_space.seed(0)
    rewards = sum(env.step(env.action_space.sample())[1] for _ in range(20)).reshape(2, -1)
    assert rewards.any()
    assert rewards[0] == pytest.approx(-rewards[1])


def test_a_listed_behavior_that_has_not_shown_up_is_pointed_out():
    script = [[Row(0), Row(1, behavior="B")]]
    with pytest.warns(UserWarning, match="Unknown behavior 'b'.*if it shows up later"):
        ToGymnasiumVector(Scripted(script, **TEAMS), behavior=["A", "b"], max_agents=2)


@pytest.mark.parametrize(
    ("adapter", "options", "words"),
    [
        (ToGymnasiumVector, {}, "takes a list"),
        (ToGymnasiumVector, {"behavior": ["A", "D"]}, "Unknown behavior 'D'"),
        (ToGymnasiumVector, {"behavior": ["A", "C"]}, "'A' and 'C' differ"),
        (ToGymnasiumVector, {"behavior": ["A", "A"]}, "distinct names"),
        (ToGymnasiumVector, {"behavior": []}, "one or more"),
        (ToGymnasiumVector, {"behavior": 0}, "a name or a list"),
        (ToGymnasiumVector, {"behavior": "A", "max_agents": 0}, "max_agents must be at least 1"),
        (ToGymnasiumVector, {"behavior": "A", "allow_idle": "no"}, "True or False"),
        (ToGymnasium, {"behavior": ["A", "B"]}, "vector adapters take several"),
    ],
)
def test_bad_choices_of_rows_are_refused(adapter, options, words):
    script = [[Row(number, behavior=name) for number, name in enumerate("ABC")]]
    with pytest.raises(SimpleRLError, match=words):
        adapter(Scripted(script, **TEAMS, C=spec(2)), **options)


def test_ends_of_others_do_not_use_up_max_cycles():
    everyone = [Row(agent) for agent in range(3)]
    script = [everyone, [Row(1, end=END)], [Row(2, end=END)], [Row(0, 5, 1)], [Row(0, 6, 1)]]
    env = ToPettingZooParallel(Scripted(script), max_cycles=2)
    env.reset()
    assert not any(env.step({})[3].values())
    assert env.step({})[:4] == tuple({"agent_0": part} for part in ([6], 1, False, True))


def test_a_silent_agents_unsent_reward_does_not_cross_a_reset():
    """Agent 1 reports a step after agent 0. After the second reset, its 50 is a leftover."""
    script = [[Row(0)], [Row(1, reward=50)], [Row(0, reward=1)], [Row(1, reward=2)]]
    env = ToPettingZooParallel(Scripted(script), max_agents=2)
    returns = []
    for _ in range(2):
        env.reset()
        returns.append(sum(sum(env.step({})[1].values()) for _ in range(3)))
    assert returns == [53, 3]


def test_a_curriculum_does_not_count_a_reward_from_before_a_reset():
    base = Scripted([[Row(0, reward=50)], [Row(0, reward=1, end=END)]])
    base.set_parameters, base.set_action_for_agent = lambda level: None, None
    lesson = {"value": 1, "completion_criteria": {"threshold": 10}}
    env = Curriculum({"level": {"curriculum": [lesson, {"value": 2}]}}).wrap(base)
    env.reset()
    env.step()
    assert not env.curriculum.finished


def test_safe_keys_are_distinct_and_change_only_what_pytorch_refuses():
    names = ["a.x", "a_x", "ray:front", "values", "b.y"]
    specs = create_observation_specs_with_shapes([(1,)] * 5)
    specs = [item._replace(name=name) for item, name in zip(specs, names, strict=True)]
    source = Scripted([[Row(0)]], A=BehaviorSpec(specs, ActionSpec(1, ())))
    batch = source._batch

    def five_sensors(name, rows):
        steps = batch(name, rows)
        steps.obs = [[[number]] * len(rows) for number in range(5)]
        return steps

    source._batch = five_sensors
    assert list(ToGymnasium(source).reset()[0]) == names
    env = ToGymnasium(source, safe_keys=True)
    observation, _ = env.reset()
    assert observation == {"a_x_": 0, "a_x": 1, "ray:front": 2, "values_": 3, "b_y": 4}
    assert observation in env.observation_space


@pytest.mark.parametrize("path", ["builds/3DBall.x86_64", Path("builds/3DBall")])
@pytest.mark.parametrize(
    "consumer", [ToGymnasium, ToGymnasiumVector, ToPettingZooAEC, check_protocol]
)
def test_a_path_is_refused_with_what_to_do(consumer, path):
    with pytest.raises(SimpleRLError, match=r"3DBall.*UnityEnvironment\(file_name="):
        consumer(path)
