"""The suite's environments give the same through the slot tracker as through dense slots."""

import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.catalogue import find
from simple_rl_envs.wrappers import ToGymnasium, ToGymnasiumVector, ToPettingZooParallel
from support import ids
from support.foreign import Opaque
from support.playing import gymnasium_history, parallel_history, vector_history
from support.same import assert_same


def without_idle_masks(result):
    """Drop the all-ones mask that a task which never masks has once it is hidden."""
    if isinstance(result, list | tuple):
        return type(result)(map(without_idle_masks, result))
    if not isinstance(result, dict):
        return result
    if "action_mask" in result:
        assert not np.any(result["illegal_action"])
    keys = [key for key in result if key.lstrip("_") not in ("action_mask", "illegal_action")]
    return {key: without_idle_masks(result[key]) for key in keys}


def compare(adapter, play, env_id, task_options, **options):
    histories = []
    for hide in (lambda env: env, Opaque):
        base = simple_rl_envs.make(env_id, seed=4, **task_options)
        env = adapter(hide(base), **{**find(env_id).adapter, **options})
        history = []
        for arguments in ({}, {"seed": 1}, {}, {"options": {"goal": 1}}):
            history += [env.reset(**arguments), *play(env, 25, len(history))]
        histories.append(history)
    masks = "action_mask" in repr(histories[0][0])
    assert_same(*(histories if masks else map(without_idle_masks, histories)))


@ids.over(ids.GYMNASIUM)
def test_single(env_id):
    compare(ToGymnasium, gymnasium_history, env_id, {"max_steps": 9})


@ids.over(ids.GYMNASIUM)
@pytest.mark.parametrize("num_envs", [3, 24])
def test_vector(env_id, num_envs):
    options = {"max_steps": 9, "num_envs": num_envs}
    compare(ToGymnasiumVector, vector_history, env_id, options, autoreset_mode="SameStep")


@ids.over(ids.PETTINGZOO)
@pytest.mark.parametrize("hold", [False, True])
@pytest.mark.parametrize("group_reward", ["add", "separate"])
def test_parallel(env_id, hold, group_reward):
    options = {"hold_finished": hold, "group_reward": group_reward}
    if "Staggered" in env_id:  # Hidden, it cannot say that one agent enters late.
        options["max_agents"] = 3
    compare(ToPettingZooParallel, parallel_history, env_id, {"max_steps": 11}, **options)


@pytest.mark.parametrize(
    ("env_id", "task_options", "options"),
    [
        ("Staggered", {"max_steps": 7}, {"max_agents": 3}),
        ("Group", {"num_agents": 25, "step_size": 0.5}, {}),
        ("Group", {"num_agents": 3, "cue_steps": 2, "num_visual": 1}, {"max_cycles": 20}),
        ("Versus", {"team_sizes": (2, 3)}, {}),
        ("Masked", {"branches": (4, 5)}, {}),
    ],
)
def test_parallel_with_options(env_id, task_options, options):
    compare(ToPettingZooParallel, parallel_history, env_id, task_options, **options)


def test_a_chosen_behavior():
    options = {"brain_names": ["A", "B"], "step_size": 0.5}
    compare(ToGymnasium, gymnasium_history, "Hybrid", options, behavior="B", max_episode_steps=4)


def test_a_reset_with_options_straight_after_an_end():
    def play_to_the_end(env, steps, seed):
        return [env.step(1)]

    compare(ToGymnasium, play_to_the_end, "GoalDiscrete", {"step_size": 1})


@pytest.mark.parametrize("num_envs", [1, 4])
@pytest.mark.parametrize(
    ("env_id", "keys"),
    [("Group", {"acting"}), ("Masked", {"acting", "action_mask", "illegal_action"})],
)
def test_only_a_task_with_masks_has_their_keys_with_any_number_of_copies(env_id, keys, num_envs):
    env = ToPettingZooParallel(simple_rl_envs.make(env_id, num_envs=num_envs))
    assert env.reset()[1]["agent_0"].keys() == env.step({})[4]["agent_0"].keys() == keys
