"""Curricula: reading the dict, moving through lessons, and driving each API."""

import copy
import pickle
import re

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.vector import AutoresetMode

import simple_rl_envs
from simple_rl_envs import Curriculum, SimpleRLError, reference
from simple_rl_envs.checks import check_protocol
from simple_rl_envs.envs import RecordEnvironment
from simple_rl_envs.wrappers import FromGymnasium, ToGymnasium
from simple_rl_envs.wrappers.common.pettingzoo_version import has_modern_pettingzoo

GOAL = "SimpleRL/GoalDiscrete-v0"

needs_pettingzoo = pytest.mark.skipif(not has_modern_pettingzoo(), reason="needs PettingZoo 1.27")


def lessons(*values, name="step_size", **criteria):
    criteria = {"threshold": 0.5, "min_lesson_length": 2, **criteria}
    early = [{"value": value, "completion_criteria": dict(criteria)} for value in values[:-1]]
    return {name: {"curriculum": [*early, {"name": "last", "value": values[-1]}]}}


def uniform(low, high):
    return {"sampler_type": "uniform", "sampler_parameters": {"min_value": low, "max_value": high}}


def ranges(*intervals):
    return {"sampler_type": "multirangeuniform", "sampler_parameters": {"intervals": intervals}}


def number(curriculum, name="step_size"):
    return curriculum.lessons[name].number


def walks():
    """Lessons in which a straight walk takes 2, 4 and then 5 steps."""
    return Curriculum(lessons(0.5, 0.25, 0.2))


def episode_lengths(env, episodes, right=True, seed=0):
    lengths = []
    for episode in range(episodes):
        (goal,), _ = env.reset(seed=None if episode else seed)
        lengths.append(1)
        while not any(env.step(int((goal > 0) == right))[2:4]):
            lengths[-1] += 1
    return lengths


def test_a_reward_lesson_needs_enough_episodes_whose_recent_mean_is_above_the_threshold():
    curriculum = Curriculum(lessons(1, 2, min_lesson_length=3, signal_smoothing=False))
    assert not curriculum.update([9])
    assert not curriculum.update([-20, 0.5])
    assert not curriculum.update([0.5, 0.5])  # The mean of the last three only equals it.
    assert curriculum.sample() == {"step_size": 1}
    assert curriculum.update([0.6], steps=7)
    assert curriculum.sample() == {"step_size": 2}
    assert curriculum.lessons["step_size"] == ("step_size", 1, "last", 7, 6)
    assert curriculum.finished
    assert not curriculum.update([9, 9, 9])
    assert repr(curriculum) == "<Curriculum: step_size in lesson 1 (last: 2)>"


@pytest.mark.parametrize(
    ("smoothing", "moves"), [(True, [False, False, True]), (False, [False, True, False])]
)
def test_smoothing_keeps_a_quarter_of_the_last_measure(smoothing, moves):
    config = lessons(1, 2, threshold=0.8, min_lesson_length=1, signal_smoothing=smoothing)
    curriculum = Curriculum(config)
    assert [curriculum.update([total]) for total in (0, 1, 1)] == moves


def test_a_new_lesson_counts_from_nothing():
    curriculum = walks()
    assert [curriculum.update([1]) for _ in range(4)] == [False, True, False, True]


def test_a_progress_lesson_ignores_returns_but_keeps_its_minimum_length():
    curriculum = Curriculum(lessons(1, 2, measure="progress"), total_steps=100)
    assert not curriculum.update([9], steps=60)
    assert curriculum.update([-9])
    curriculum = Curriculum(lessons(1, 2, measure="progress", min_lesson_length=0), total_steps=100)
    assert [curriculum.update(steps=steps) for steps in (50, 1)] == [False, True]


def test_each_parameter_has_its_own_lessons_and_behavior():
    config = lessons(1, 2, name="a", behavior="A") | lessons(3, 4, name="b", behavior="B")
    curriculum = Curriculum({"environment_parameters": config | {"c": 5}})
    curriculum.update([1, 1], behavior="B")
    assert curriculum.sample() == {"a": 1, "b": 4, "c": 5}
    assert not curriculum.finished


def test_samples_fill_their_intervals_evenly_and_follow_the_seed():
    constant = {"sampler_type": "constant", "sampler_parameters": {"value": 3}}
    config = {"a": uniform(1, 2), "b": ranges([0, 1], [5, 8]), "c": constant}
    curriculum = Curriculum(config, seed=1)
    samples = [curriculum.sample() for _ in range(1000)]
    a, b, c = np.array([list(sample.values()) for sample in samples]).T
    assert np.quantile(a, [0, 0.5, 1]) == pytest.approx([1, 1.5, 2], abs=0.07)
    assert not ((b > 1) & (b < 5)).any()
    assert (b < 1).mean() == pytest.approx(0.25, abs=0.06)
    assert set(c) == {3}
    assert Curriculum(config, seed=1).sample() == samples[0] != Curriculum(config, seed=2).sample()


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ([], "config must be a dict"),
        ({}, "at least one parameter"),
        ({"a": {"curiculum": []}}, "In a: Unknown key 'curiculum'. Did you mean 'curriculum'?"),
        ({"a": {"curriculum": []}}, "a.curriculum must not be empty"),
        ({"a": {"curriculum": {"value": 1}}}, "a.curriculum must be a list"),
        ({"a": {"curriculum": [{"valeu": 1}]}}, "In a.curriculum[0]: Unknown key 'valeu'"),
        ({"a": {"curriculum": [{"value": 1}] * 2}}, "[0] lacks the key 'completion_criteria'"),
        ({"a": {"curriculum": [{"value": 1, "name": 1}]}}, "name must be a string"),
        (lessons(1, 2, treshold=1), "completion_criteria: Unknown key 'treshold'. Did you mean"),
        (lessons(1, 2, measure="rewards"), "Did you mean 'reward'?"),
        (lessons(1, 2, measure="progress"), "total_steps must be given"),
        (lessons(1, 2, measure="progress", threshold=50), "from 0 to 1"),
        (lessons(1, 2, threshold=float("nan")), "threshold must be finite"),
        (lessons(1, 2, min_lesson_length=-1), "min_lesson_length must be at least 0"),
        (lessons(1, 2, signal_smoothing="no"), "must be True or False"),
        (lessons(1, "two"), "step_size.curriculum[1].value must be a number"),
        ({"a": uniform(2, 1)}, "from low to high"),
        ({"a": ranges([1, 2, 3])}, "intervals[0] must be a pair"),
        ({"a": {**uniform(1, 2), "sampler_type": "unifrom"}}, "Did you mean 'uniform'?"),
        ({"a": {**uniform(1, 2), "sampler_type": "constant"}}, "Unknown key 'min_value'"),
    ],
)
def test_a_bad_config_is_refused_with_its_place(config, words):
    with pytest.raises(SimpleRLError, match=re.escape(words)):
        Curriculum(config)


@pytest.mark.parametrize("bad", [{"returns": [1, np.nan]}, {"steps": -1}, {"behavior": 0}])
def test_a_bad_update_counts_nothing(bad):
    curriculum = walks()
    with pytest.raises(SimpleRLError, match=next(iter(bad))):
        curriculum.update(**{"returns": [1], "steps": 5, **bad})
    assert [curriculum.update([1]), curriculum.update([1])] == [False, True]
    assert curriculum.lessons["step_size"].steps == 0


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"step_sise": 0.5}, "Did you mean 'step_size'?"),
        ({"cue_steps": 1} | lessons(0.1, -1), "refuses lesson 'last' of step_size"),
        (lessons(0.1, uniform(0, 0.1)), "greater than 0"),
        ({"cue_steps": 1.5}, "must allow a whole number"),
    ],
)
def test_what_the_environment_would_refuse_is_found_at_once_and_changes_nothing(config, words):
    env = gymnasium.make("SimpleRL/Memory-v0")
    with pytest.raises(SimpleRLError, match=re.escape(words)):
        Curriculum(config).wrap(env)
    assert env.unwrapped.parameters == {"step_size": 0.2, "cue_steps": 3}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gymnasium.make("CartPole-v1"), "CartPoleEnv has no set_parameters"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2, "sync"), "has no set_parameters"),
        (lambda: FromGymnasium(gymnasium.make("CartPole-v1")), "has no set_parameters"),
        (lambda: ToGymnasium(FromGymnasium(gymnasium.make("CartPole-v1"))), "has no set_param"),
        (lambda: GOAL, "env must be"),
    ],
)
def test_an_environment_without_parameters_is_refused(make, words):
    with pytest.raises(SimpleRLError, match=words):
        walks().wrap(make())


def test_a_single_environment_moves_on_with_success_only():
    curriculum = walks()
    env = curriculum.wrap(gymnasium.make(GOAL))
    assert episode_lengths(env, 4, right=False) == [2, 2, 2, 2]
    assert episode_lengths(env, 6) == [2, 2, 4, 4, 5, 5]
    assert [(own.steps, own.episodes) for own in curriculum.history] == [(0, 0), (12, 6), (20, 8)]
    assert env.curriculum is curriculum


def test_an_episode_that_a_reset_cuts_short_is_not_counted():
    curriculum = Curriculum(lessons(0.5, 0.2, threshold=1.045, min_lesson_length=1))
    env = curriculum.wrap(gymnasium.make(GOAL))
    env.reset()
    env.step(0)  # Its -0.01 would pull the next return of 1.05 under the threshold.
    episode_lengths(env, 1)
    assert number(curriculum) == 1


def test_sampled_values_change_between_episodes_and_follow_the_seed_of_reset():
    def lengths(seed):
        env = Curriculum({"step_size": uniform(0.05, 0.5)}).wrap(gymnasium.make(GOAL))
        return episode_lengths(env, 12, seed=seed)

    assert lengths(1) == lengths(1) != lengths(2)
    assert len(set(lengths(1))) > 2


def test_an_integer_parameter_gets_every_whole_number_in_its_interval():
    env = Curriculum({"cue_steps": uniform(0.5, 3)}).wrap(gymnasium.make("SimpleRL/Memory-v0"))
    seen = set()
    for seed in range(40):
        env.reset(seed=seed)
        seen.add(env.unwrapped.parameters["cue_steps"])
    assert seen == {1, 2, 3}


def test_an_environment_of_ones_own_needs_only_set_parameters():
    class Tunable(gymnasium.Wrapper):
        def set_parameters(self, length):
            self.unwrapped.length = length

    curriculum = Curriculum(lessons(0.5, 2.0, name="length", min_lesson_length=1))
    env = curriculum.wrap(Tunable(gymnasium.make("CartPole-v1")))
    env.reset(seed=0)
    while not env.step(0)[2]:
        assert env.unwrapped.length == 0.5
    env.reset()
    assert env.unwrapped.length == 2.0


def test_environments_share_a_curriculum_and_old_episodes_do_not_count_for_a_new_lesson():
    curriculum = Curriculum(lessons(1.0, 0.5, 0.2, min_lesson_length=1))
    first, second = (curriculum.wrap(gymnasium.make(GOAL)) for _ in range(2))
    second.reset(options={"goal": 1})
    assert episode_lengths(first, 1) == [1]
    assert second.step(1)[2]
    assert number(curriculum) == 1
    assert episode_lengths(second, 2) == [2, 5]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_in_its_lesson(clone):
    env = walks().wrap(ToGymnasium(simple_rl_envs.make(GOAL)))
    episode_lengths(env, 3)
    twin = clone(env)
    assert episode_lengths(twin, 2) == [4, 5]
    assert (number(twin.curriculum), number(env.curriculum)) == (2, 1)


def vector_lengths(env, mode, episodes):
    """The lengths of the expert's episodes in row 0."""
    observations, _ = env.reset(seed=0)
    lengths, restarting = [0], False
    while len(lengths) <= episodes:
        observations, _, ended, _, _ = env.step((observations[:, 0] > 0).astype(int))
        lengths[-1] += not restarting
        restarting = ended[0] and mode is AutoresetMode.NEXT_STEP
        if ended[0]:
            lengths.append(0)
        if ended.any() and mode is AutoresetMode.DISABLED:
            observations, _ = env.reset(options={"reset_mask": ended})
    env.close()
    return lengths[:-1]


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("kind", ["vector_entry_point", "sync"])
def test_vector_environments_in_every_autoreset_mode(kind, mode):
    arguments = {"autoreset_mode": mode}
    env = gymnasium.make_vec(
        GOAL, 3, kind, **({"vector_kwargs": arguments} if kind == "sync" else arguments)
    )
    # Under same-step a round has begun when a lesson ends, and must not count for the next.
    expected = [2, 2, 4, 4, 5] if mode is AutoresetMode.SAME_STEP else [2, 4, 5, 5, 5]
    assert vector_lengths(walks().wrap(env), mode, 5) == expected


def test_an_async_vector_environment():
    env = walks().wrap(
        gymnasium.make_vec(f"simple_rl_envs:{GOAL}", 2, "async", {"context": "spawn"})
    )
    assert vector_lengths(env, AutoresetMode.NEXT_STEP, 3) == [2, 4, 5]


def test_progress_counts_a_step_for_each_row():
    curriculum = Curriculum(lessons(0.5, 0.2, measure="progress"), total_steps=40)
    vector_lengths(curriculum.wrap(gymnasium.make_vec(GOAL, 4)), AutoresetMode.NEXT_STEP, 4)
    assert curriculum.lessons["step_size"].steps == 32  # The first end after 20: steps 2, 5, 8.


def play_parallel(env, policy):
    (observations, _), cycles = env.reset(), 0
    while env.agents:
        observations, *_ = env.step(policy({agent: observations[agent] for agent in env.agents}))
        cycles += 1
    return cycles


def play_aec(env, policy):
    env.reset()
    cycles = 0
    for agent in env.agent_iter():
        observation, _, terminated, truncated, _ = env.last()
        ended = terminated or truncated
        cycles += not ended and agent == env.possible_agents[0]
        env.step(None if ended else policy({agent: observation})[agent])
    return cycles


PLAYS = {"parallel": play_parallel, "aec": play_aec}


@needs_pettingzoo
@pytest.mark.parametrize("api", PLAYS)
def test_pettingzoo_counts_each_agents_episode_with_the_group_reward(api):
    curriculum = Curriculum(lessons(0.5, 0.25, 0.2, min_lesson_length=4, threshold=1.0))
    env = curriculum.wrap(pettingzoo.make(api, "SimpleRL/Group-v0"))
    expert = reference("Group").expert()
    lengths = [expert.reset() or PLAYS[api](env, expert) for _ in range(5)]
    assert lengths == [2, 2, 4, 4, 5]
    assert [(own.steps, own.episodes) for own in curriculum.history] == [(0, 0), (8, 4), (24, 8)]


@needs_pettingzoo
@pytest.mark.parametrize("api", PLAYS)
@pytest.mark.parametrize(("behavior", "lesson"), [("Versus?team=0", 1), ("Versus?team=1", 0)])
def test_a_lesson_can_follow_one_team(api, behavior, lesson):
    def all_pull_for_team_0(observations):
        return {agent: int(observation[0] > 0) for agent, observation in observations.items()}

    curriculum = Curriculum(lessons(2, 3, name="rounds", behavior=behavior))
    env = curriculum.wrap(pettingzoo.make(api, "SimpleRL/Versus-v0"))
    for _ in range(2):
        PLAYS[api](env, all_pull_for_team_0)
    assert number(curriculum, "rounds") == lesson


@needs_pettingzoo
@pytest.mark.filterwarnings("ignore::UserWarning")  # Its tests give advice by way of warnings.
@pytest.mark.parametrize(("api", "name"), [("parallel", "parallel_api_test"), ("aec", "api_test")])
def test_the_pettingzoo_wrappers_pass_its_own_tests(api, name):
    curriculum = Curriculum(lessons(0.5, 0.25, threshold=-9))
    env = curriculum.wrap(pettingzoo.make(api, "SimpleRL/Group-v0"))
    getattr(pytest.importorskip("pettingzoo.test"), name)(env, num_cycles=30)
    assert curriculum.finished


def test_a_behavior_that_is_not_there_is_refused():
    curriculum = Curriculum(lessons(2, 3, name="rounds", behavior="Versus?team=2"))
    with pytest.raises(SimpleRLError, match="Unknown behavior in completion_criteria"):
        curriculum.wrap(simple_rl_envs.make("Versus"))


def test_a_base_env_moves_through_the_lessons():
    env = RecordEnvironment(walks().wrap(simple_rl_envs.make("Group", seed=0)))
    assert [len(episode) for episode in env.solve(episodes=10)[::2]] == [2, 2, 4, 4, 5]


def test_a_wrapped_base_env_keeps_the_protocol():
    env = Curriculum({"step_size": uniform(0.3, 0.6)}).wrap(simple_rl_envs.make("Group"))
    report = check_protocol(env)
    assert report.passed, str(report)


def test_a_whole_ml_agents_configuration_gives_its_parameters_and_its_length():
    criteria = {"measure": "progress", "behavior": "Versus", "threshold": 0.5}
    lessons = [{"value": 2, "completion_criteria": criteria}, {"value": 4}]
    config = {
        "default_settings": {"max_steps": "1.0e2"},  # As PyYAML reads 1.0e2.
        "behaviors": {"Versus": {"trainer_type": "poca"}, "Other": {"max_steps": 60}},
        "engine_settings": {"time_scale": 20},
        "environment_parameters": {"rounds": {"curriculum": lessons}},
    }
    curriculum = Curriculum(config)
    assert curriculum.wrap(simple_rl_envs.make("Versus")).parameters == {"rounds": 2}
    assert [curriculum.update(steps=80), curriculum.update(steps=1)] == [False, True]
    assert Curriculum(config, total_steps=10).update(steps=6)

    del config["environment_parameters"]
    with pytest.raises(SimpleRLError, match="without environment_parameters"):
        Curriculum(config)


def test_a_behavior_without_a_team_stands_for_all_its_teams():
    lessons = [{"value": 2, "completion_criteria": {"behavior": "Ball", "threshold": 0}}]
    curriculum = Curriculum({"size": {"curriculum": [*lessons, {"value": 4}]}})
    assert not curriculum.update([1], behavior="Balloon?team=1")
    assert curriculum.update([1], behavior="Ball?team=1")


def test_numbers_that_pyyaml_leaves_as_strings():
    uniform = {"min_value": "1e-1", "max_value": "1e-1"}
    lessons = [
        {"value": "5e-2", "completion_criteria": {"threshold": "5e-1", "signal_smoothing": False}},
        {"value": {"sampler_type": "uniform", "sampler_parameters": uniform}},
    ]
    curriculum = Curriculum({"step_size": {"curriculum": lessons}})
    assert (curriculum.sample(), curriculum.update([0.4])) == ({"step_size": 0.05}, False)
    assert (curriculum.update([0.9]), curriculum.sample()) == (True, {"step_size": 0.1})
