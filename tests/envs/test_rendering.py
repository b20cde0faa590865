import gymnasium as gym
import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.envs import ActionTuple, MultiAgentEnvironment
from support import ids
from support.playing import protocol_history


def test_text_shows_positions_goals_cues_and_who_has_finished():
    env = MultiAgentEnvironment(step_size=0.5, cue_steps=1)
    env.reset(options={"goal": [1, -1]})
    assert env.render().splitlines()[1] == "|----------o----------G  agent 0, cue visible"
    for _ in range(2):
        env.set_actions("Simple", ActionTuple([[1.0], [-0.1]]))
        env.step()
    assert env.render().splitlines() == [
        "Group, step 2",
        "|----------+---------xg  agent 0, finished",
        "g--------o-+----------|  agent 1, cue hidden",
    ]


def test_the_picture_shows_the_same():
    env = simple_rl_envs.make("Memory", cue_steps=1, action_sizes=(1, 0))
    env.reset(options={"goal": 1})

    def columns(channel):  # Of the pixels in which this colour clearly dominates.
        picture = env.render("rgb_array").astype(int)
        return np.nonzero(picture[..., channel] > np.delete(picture, channel, -1).max(-1) + 60)[1]

    agent, goal = columns(2), columns(1)
    assert (round(agent.mean()), goal.min() > 440) == (240, True)
    env.set_actions("Simple", ActionTuple([[-1.0]]))
    env.step()
    assert columns(2).mean() < 210
    assert 0 < len(columns(1)) < len(goal)  # A hidden goal is hollow.


@ids.over(ids.ALL)
def test_frames_keep_their_size(env_id):
    env = simple_rl_envs.make(env_id)
    env.reset(seed=0)
    frames = []
    for seed in range(12):
        frames.append(env.render("rgb_array"))
        assert env.render("ansi").isascii()
        protocol_history(env, 1, seed)
    assert len({(frame.shape, frame.dtype) for frame in frames}) == 1


def test_a_crowd_is_cut_short():
    env = MultiAgentEnvironment(num_agents=50, num_envs=100)
    env.reset()
    assert env.render().splitlines()[0] == "Group, step 0 (8 of 5000 agents)"


def test_the_window_shows_each_step():
    pygame = pytest.importorskip("pygame")
    with gym.make("SimpleRL/GoalDiscrete-v0", render_mode="human") as env:
        env.reset(seed=0)
        env.step(1)
        shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
        assert np.array_equal(shown, env.unwrapped.base_env.render("rgb_array"))
    assert not pygame.display.get_init()
