"""`ToMLAgents` hands over ML-Agents' own classes, with the same contents."""

import gymnasium as gym
import numpy as np
import pytest
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.subprocess_env_manager import SubprocessEnvManager
from mlagents_envs import base_env as unity

import simple_rl_envs
from simple_rl_envs import SimpleRLError
from simple_rl_envs.catalogue import entries
from simple_rl_envs.wrappers import FromGymnasium, ToGymnasium
from simple_rl_envs.wrappers.mlagents import ToMLAgents


def adapted(env_id, **options):
    env = ToMLAgents(simple_rl_envs.make(env_id, seed=0, **options))
    env.reset()
    return env, next(iter(env.behavior_specs))


@pytest.mark.parametrize("env_id", [entry.id for entry in entries()])
def test_every_id_gives_the_same_steps_in_the_real_classes(env_id):
    env, _ = adapted(env_id, num_envs=2, max_steps=6)
    twin = simple_rl_envs.make(env_id, seed=0, num_envs=2, max_steps=6)
    twin.reset()
    rng = np.random.default_rng(0)
    assert isinstance(env, unity.BaseEnv)
    for _ in range(20):
        for name, spec in env.behavior_specs.items():
            theirs, ours = env.get_steps(name), twin.get_steps(name)
            assert list(map(type, theirs)) == [unity.DecisionSteps, unity.TerminalSteps]
            for got, expected in zip(theirs, ours, strict=True):
                assert_same_batch(got, expected, spec)
            np.testing.assert_array_equal(theirs[1].interrupted, ours[1].interrupted)
            if len(ours[0]) and ours[0].action_mask is not None:
                np.testing.assert_equal(theirs[0].action_mask, ours[0].action_mask)
            action = twin.behavior_specs[name].action_spec.random_action(len(ours[0]), rng)
            twin.set_actions(name, action)
            env.set_actions(name, unity.ActionTuple(action.continuous, action.discrete))
        env.step()
        twin.step()


def assert_same_batch(got, expected, spec):
    for field in ("reward", "agent_id", "group_id", "group_reward"):
        np.testing.assert_array_equal(getattr(got, field), getattr(expected, field))
    for batch, original, item in zip(got.obs, expected.obs, spec.observation_specs, strict=True):
        assert batch.shape == (len(expected), *item.shape)
        turned = batch.shape != original.shape
        np.testing.assert_array_equal(np.moveaxis(batch, 1, -1) if turned else batch, original)


def test_a_goal_signal_is_ml_agents_own_member():
    env, name = adapted("Goal-v0", num_vector=2, goal_indices=[1])
    plain, goal = env.behavior_specs[name].observation_specs
    assert plain.observation_type is unity.ObservationType.DEFAULT
    assert goal.observation_type is unity.ObservationType.GOAL_SIGNAL


def test_images_come_channels_first_however_the_task_gives_them():
    (last, name), (first, _) = adapted("Visual-v0"), adapted("Visual-v0", channels_first=True)
    assert last.behavior_specs[name] == first.behavior_specs[name]
    assert last.behavior_specs[name].observation_specs[0].shape == (3, 36, 44)
    np.testing.assert_equal(last.get_steps(name)[0].obs, first.get_steps(name)[0].obs)


def test_a_task_that_never_masks_gets_a_mask_per_branch_that_forbids_nothing():
    env, name = adapted("GoalDiscrete-v0", action_sizes=(0, 2), num_envs=3)
    np.testing.assert_equal(env.get_steps(name)[0].action_mask, [np.zeros((3, 2), bool)] * 2)


def test_an_empty_list_is_an_action_only_while_nobody_decides():
    env, name = adapted("Staggered-v0")
    with pytest.raises(SimpleRLError, match="shape"):
        env.set_actions(name, [])
    for _ in range(20):
        env.step()
        if not env.get_steps(name)[0]:
            env.set_actions(name, [])
            return
    pytest.fail("Somebody decided in every step.")


def test_one_agent_can_be_given_its_action():
    env, name = adapted("GoalDiscrete-v0", num_envs=2, step_size=1.0)
    env.reset(options={"goal": 1})
    second = env.get_steps(name)[0].agent_id[1]
    env.set_action_for_agent(name, second, unity.ActionTuple(discrete=np.ones((1, 1))))
    env.step()
    assert env.get_steps(name)[1].reward == pytest.approx([-1.06, 1.06])


def test_a_gymnasium_environment_comes_through_from_gymnasium():
    env = ToMLAgents(FromGymnasium(gym.make("CartPole-v1")))
    env.reset(seed=3)
    (name,) = env.behavior_specs
    expected, _ = gym.make("CartPole-v1").reset(seed=3)
    np.testing.assert_array_equal(env.get_steps(name)[0].obs[0], [expected])


def test_it_runs_in_the_worker_processes_that_mlagents_learn_uses():
    def make(worker_id, side_channels):
        return ToMLAgents(simple_rl_envs.make("Goal-v0", num_envs=3, seed=worker_id))

    manager = SubprocessEnvManager(make, RunOptions(), n_env=2)
    try:
        manager.reset({})
        assert manager.training_behaviors["Simple"].action_spec == unity.ActionSpec(1, ())
        firsts = [step.current_all_step_result["Simple"] for step in manager.first_step_infos]
        assert [len(deciding) for deciding, _ in firsts] == [3, 3]
    finally:
        manager.close()


def test_bad_input_gets_the_suites_errors():
    with pytest.raises(SimpleRLError, match="FromGymnasium"):
        ToMLAgents(gym.make("CartPole-v1"))
    env, name = adapted("Goal-v0")
    with pytest.raises(SimpleRLError, match="Did you mean 'Simple'"):
        env.get_steps("Simpel")
    with pytest.raises(SimpleRLError, match="finite"):
        env.set_actions(name, unity.ActionTuple(np.full((1, 1), np.nan)))
    env.close()
    with pytest.raises(SimpleRLError, match="closed"):
        env.step()


def length_of_a_dithering_episode(env):
    env.reset()
    return next(steps for steps in range(1, 1000) if any(env.step(steps % 2)[2:4]))


@pytest.mark.parametrize("limit", [3, 150])
def test_time_limits_reach_the_environment_inside(limit):
    adapter = ToGymnasium(ToMLAgents(simple_rl_envs.make("GoalDiscrete")), max_episode_steps=limit)
    assert length_of_a_dithering_episode(adapter) == limit
    env = ToMLAgents(simple_rl_envs.make("GoalDiscrete"))
    env.max_steps = limit
    assert length_of_a_dithering_episode(ToGymnasium(env)) == limit
