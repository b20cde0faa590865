"""A curriculum under Stable-Baselines3."""

import gymnasium
import numpy as np
import pytest
from curriculum_sb3 import train
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

import simple_rl_envs
from simple_rl_envs import Curriculum, SimpleRLError
from simple_rl_envs.wrappers.sb3 import ToVecEnv

GOAL = "SimpleRL/GoalDiscrete-v0"


def walks():
    """Lessons in which a straight walk takes 2, 4 and then 5 steps."""
    criteria = {"threshold": 0.5, "min_lesson_length": 2}
    early = [{"value": size, "completion_criteria": criteria} for size in (0.5, 0.25)]
    return Curriculum({"step_size": {"curriculum": [*early, {"value": 0.2}]}})


def test_ppo_moves_through_the_lessons_and_solves_the_last():
    curriculum, score = train()
    assert [lesson.name for lesson in curriculum.history] == ["near", "varied", "far"]
    assert min(np.diff([lesson.episodes for lesson in curriculum.history])) >= 50
    assert score.solved


def test_ppo_that_does_not_learn_stays_in_the_first_lesson():
    curriculum, _ = train(steps=4096, learning_rate=0.0)
    assert curriculum.lessons["step_size"].name == "near"


@pytest.mark.parametrize(
    "make",
    [
        lambda: ToVecEnv(simple_rl_envs.make(GOAL, num_envs=2)),
        lambda: VecMonitor(ToVecEnv(simple_rl_envs.make("Group"))),
        lambda: DummyVecEnv([lambda: gymnasium.make(GOAL)] * 2),
    ],
    ids=["native", "monitored group", "dummy"],
)
def test_lessons_reach_each_kind_of_vec_env_from_the_next_episode_on(make):
    env = walks().wrap(make())
    observations, ends = env.reset(), [0]
    for step in range(1, 18):
        observations, _, dones, _ = env.step((observations[:, 0] > 0).astype(int))
        ends += [step] * int(dones[0])
    assert np.diff(ends).tolist() == [2, 2, 4, 4, 5]


def test_masks_pass_through():
    env = Curriculum({"rounds": 2}).wrap(ToVecEnv(simple_rl_envs.make("Masked", num_envs=2)))
    env.reset()
    assert np.array_equal(env.env_method("action_masks"), env.unwrapped.action_masks())


def test_a_vec_env_without_parameters_is_refused():
    with pytest.raises(SimpleRLError, match="has no set_parameters"):
        walks().wrap(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")]))
