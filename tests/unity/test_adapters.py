"""The adapters on our own `UnityEnvironment`, with one of our ids as the player."""

from functools import partial

from simple_rl_envs import make
from simple_rl_envs.unity import serve
from simple_rl_envs.wrappers import ToGymnasium
from support.unity import editor


def test_a_reset_begins_under_the_parameters_that_were_set():
    with editor(partial(serve, lambda seed, num_areas: make("Goal", seed=seed))) as scene:
        env = ToGymnasium(scene)
        env.set_parameters(step_size=1.0)
        observation, _ = env.reset()
        assert env.step(observation)[2]
