"""An environment that the suite cannot draw renders as its camera observation."""

import numpy as np
import pytest
from gymnasium.wrappers import RenderCollection

from simple_rl_envs import SimpleRLError, make
from simple_rl_envs.wrappers import ToGymnasium, ToGymnasiumVector, ToPettingZooParallel
from support.foreign import Opaque

FRAMES = {"render_mode": "rgb_array", "uint8_visual": True}


@pytest.mark.parametrize("channels", [1, 3, 6])
@pytest.mark.parametrize("channels_first", [False, True])
def test_each_frame_is_the_latest_image_in_rgb(channels, channels_first):
    scene = Opaque(make("Visual", channels=channels, channels_first=channels_first))
    env = RenderCollection(ToGymnasium(scene, **FRAMES))
    images = [env.reset(seed=0)[0], *(env.step(1)[0] for _ in range(5))]
    for frame, image in zip(env.render(), images, strict=True):
        assert (frame.shape, frame.dtype) == ((36, 44, 3), np.uint8)
        assert np.array_equal(frame[..., -1], image[-1] if channels_first else image[..., -1])


def test_a_vector_has_a_frame_for_each_row_and_pettingzoo_the_first_agents():
    envs = ToGymnasiumVector(Opaque(make("Visual", num_envs=3)), **FRAMES)
    images, _ = envs.reset(seed=0)
    assert np.array_equal(envs.render(), images)
    group = ToPettingZooParallel(Opaque(make("Visual", num_envs=3)), **FRAMES)
    group.reset(seed=0)
    assert np.array_equal(group.render(), images[0])


@pytest.mark.parametrize(("mode", "words"), [("rgb_array", "has none"), ("ansi", "the suite's")])
def test_without_a_camera_there_is_nothing_to_show(mode, words):
    with pytest.raises(SimpleRLError, match=words):
        ToGymnasium(Opaque(make("Goal")), render_mode=mode)
