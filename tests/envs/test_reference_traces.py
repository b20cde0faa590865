"""reference_traces.json was recorded from the test environments of Unity ML-Agents 1.1."""

import json
from pathlib import Path

import numpy as np
import pytest

from simple_rl_envs.envs import ActionTuple, MemoryEnvironment, SimpleEnvironment

EPISODES = json.loads(Path(__file__).with_name("reference_traces.json").read_text())["episodes"]


@pytest.mark.filterwarnings("ignore:.*tests no memory")
@pytest.mark.parametrize("num_envs", [1, 64], ids=["numbers", "arrays"])
def test_every_recorded_episode_is_reproduced(num_envs):
    assert {episode["task"] for episode in EPISODES} == {"goal", "memory"}
    for episode in EPISODES:
        options = {key: episode[key] for key in episode.keys() - {"task", "goal", "steps"}}
        kind = MemoryEnvironment if episode["task"] == "memory" else SimpleEnvironment
        env = kind(num_envs=num_envs, max_steps=None, **options)
        env.reset(options={"goal": episode["goal"]})
        assert np.all(env.get_steps("Simple")[0].obs[0] == episode["goal"])
        for continuous, discrete, observation, reward, terminated in episode["steps"]:
            env.set_actions("Simple", ActionTuple([continuous] * num_envs, [discrete] * num_envs))
            env.step()
            decisions, terminals = env.get_steps("Simple")
            steps = terminals if terminated else decisions
            assert len(terminals) == num_envs * terminated
            assert not terminals.interrupted.any()
            assert np.all(steps.obs[0] == observation)
            np.testing.assert_allclose(steps.reward, reward, rtol=0, atol=1e-6)
