"""What works beside Gymnasium 0.29.1 to 1.1, and what the rest says."""

import os
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import simple_rl_envs
from simple_rl_envs import Curriculum, SimpleRLError
from simple_rl_envs.catalogue import entries
from simple_rl_envs.checks import check_trainer
from simple_rl_envs.checks.trainer.baseline.learner import Learner
from simple_rl_envs.cli import main
from simple_rl_envs.wrappers import (
    FromGymnasium,
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooParallel,
)

GYMNASIUM_IDS = [e.id for e in entries() if e.api == "gymnasium" and e.scored_by_return]
GOAL = "SimpleRL/Goal-v0"
PLAN = {"step_size": 0.5}

before_1_0 = pytest.mark.skipif(gym.__version__ >= "1.0", reason="needs an older Gymnasium")
before_1_1 = pytest.mark.skipif(gym.__version__ >= "1.1", reason="needs an older Gymnasium")


def test_installing_left_gymnasium_alone():
    assert gym.__version__ == os.environ["PINNED_GYMNASIUM"]


@pytest.mark.parametrize("env_id", GYMNASIUM_IDS)
def test_ids_pass_the_checker_and_the_expert_solves_them(env_id):
    check_env(gym.make(env_id).unwrapped, skip_render_check=True)
    known = simple_rl_envs.reference(env_id)
    score = simple_rl_envs.evaluate(known.expert(), env_id, episodes=10)
    assert score.mean_return == pytest.approx(known.optimal_return)


@pytest.mark.parametrize(
    "make",
    [lambda: gym.make_vec(GOAL, 4), lambda: gym.vector.SyncVectorEnv([lambda: gym.make(GOAL)] * 4)],
    ids=["make_vec", "SyncVectorEnv"],
)
def test_vector_environments_play_whole_episodes(make):
    envs = make()
    observations, _ = envs.reset(seed=0)
    returns = np.zeros(4)
    for _ in range(5):
        observations, rewards, terminated, _, _ = envs.step(observations)
        returns += rewards
    envs.close()
    assert terminated.all()
    assert returns == pytest.approx(1.02)


@pytest.mark.parametrize("name", ["Group", "Sacrifice", "Staggered", "MaskedGroup"])
def test_groups_come_in_the_joint_form(name):
    env_id, known = f"SimpleRL/{name}-v0", simple_rl_envs.reference(name)
    env, expert = gym.make(env_id), known.expert()
    check_env(env.unwrapped, skip_render_check=True)
    (observations, info), total, terminated = env.reset(seed=0), 0.0, False
    while not terminated:
        actions = expert(observations, info.get("action_mask"))
        observations, reward, terminated, _, info = env.step(actions)
        total += reward
    assert total == pytest.approx(known.optimal_return)
    with closing(gym.make_vec(env_id, 3)) as envs:
        envs.reset(seed=0)
        assert envs.step(envs.action_space.sample())[1].shape == (3,)


def test_a_curriculum_sets_the_parameters_of_a_single_environment():
    env = Curriculum(PLAN).wrap(gym.make(GOAL))
    env.reset(seed=0)
    assert env.unwrapped.parameters["step_size"] == 0.5


def test_a_gymnasium_environment_makes_the_round_trip():
    env, original = ToGymnasium(FromGymnasium(gym.make("CartPole-v1"))), gym.make("CartPole-v1")
    assert env.reset(seed=0)[0].tolist() == original.reset(seed=0)[0].tolist()
    assert env.step(1)[0].tolist() == original.step(1)[0].tolist()


def test_check_trainer_passes_a_healthy_trainer():
    assert check_trainer(Learner()).passed


@pytest.mark.parametrize(
    ("command", "code", "expected"),
    [
        ("list", 0, GOAL),
        ("show Goal", 0, "Goal"),
        ("smoke", 0, "runs are as they should be"),
        ("check --inject no-discounting", 1, "no-discounting"),
    ],
)
def test_the_command_line(command, code, expected, capsys):
    assert main(command.split()) == code
    assert expected in capsys.readouterr().out


@before_1_1
@pytest.mark.parametrize(
    "use",
    [
        lambda: ToGymnasiumVector(simple_rl_envs.make(GOAL)),
        lambda: gym.make_vec(GOAL, 2, autoreset_mode="SameStep"),
        lambda: Curriculum(PLAN).wrap(gym.vector.SyncVectorEnv([lambda: gym.make(GOAL)])),
    ],
    ids=["ToGymnasiumVector", "autoreset_mode", "Curriculum"],
)
def test_what_needs_autoreset_modes_says_so(use):
    with pytest.raises(SimpleRLError, match=f"Gymnasium 1.1 or later, and {gym.__version__} is"):
        use()


@before_1_0
def test_the_pettingzoo_adapters_say_that_they_need_a_newer_gymnasium():
    with pytest.raises(SimpleRLError, match=r"PettingZoo 1\.27 or later.*Gymnasium 1\.0"):
        ToPettingZooParallel(simple_rl_envs.make("Group-v0"))
