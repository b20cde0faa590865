"""The four adapters on ML-Agents' `UnityEnvironment`.

On every step its mock shows each agent [1, 2, 3] and pays it 1. Agents 0 and 1 decide, and agent 2,
if there is one, ends without ever having decided. The mock also pays at reset, which the adapters
drop, since no reward crosses a reset.
"""

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from mlagents_envs.mock_communicator import MockCommunicator
from unity_adapters import mock_unity, play

from simple_rl_envs import SimpleRLError
from simple_rl_envs.wrappers import (
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooAEC,
    ToPettingZooParallel,
)

SEEN = [1, 2, 3]

# Agent 2 ends again in every step, and each time it would need another name.
out_of_names = pytest.mark.filterwarnings("ignore:An agent of .* began an episode after all")


class Recorder(MockCommunicator):
    """Also keeps the actions of the last message to Unity, a list per agent."""

    def exchange(self, inputs, poll_callback=None):
        sent = inputs.rl_input.agent_actions[self.brain_name].value
        self.actions = [[*one.continuous_actions, *one.discrete_actions] for one in sent]
        return super().exchange(inputs, poll_callback)


@pytest.fixture(params=["continuous", "discrete"])
def kind(request):
    return request.param


@pytest.fixture
def actions(kind):
    """One for each deciding agent."""
    return [[2, 0], [1, 1]] if kind == "discrete" else [[0.5, -1.0], [0.25, 0.75]]


@pytest.fixture
def unity(kind):
    def make(num_agents):
        recorder = Recorder(discrete_action=kind == "discrete", num_agents=num_agents)
        return mock_unity(recorder), recorder

    return make


def test_gymnasium(unity, kind, actions):
    base, recorder = unity(num_agents=1)
    env = ToGymnasium(base)
    expected = spaces.MultiDiscrete([3, 2]) if kind == "discrete" else spaces.Box(-1, 1, (2,))
    assert env.action_space == expected
    assert play(env, steps=10) == 10
    observation, *outcome, _ = env.step(actions[0])
    assert (observation.tolist(), outcome) == (SEEN, [1, False, False])
    assert recorder.actions == actions[:1]
    env.close()
    assert recorder.has_been_closed


def test_gymnasium_refuses_several_agents(unity):
    with pytest.raises(SimpleRLError, match="ToGymnasiumVector"):
        ToGymnasium(unity(num_agents=2)[0])


def test_a_seed_that_unity_cannot_take_is_not_dropped_in_silence(unity):
    env = ToGymnasium(unity(num_agents=1)[0])
    with pytest.warns(UserWarning, match="takes no seed"):
        env.reset(seed=1)


def test_vector(unity, actions):
    base, recorder = unity(num_agents=3)
    env = ToGymnasiumVector(base)
    assert (env.num_envs, env.autoreset_mode) == (2, AutoresetMode.SAME_STEP)
    env.reset()
    with pytest.warns(UserWarning, match="without ever asking for a decision"):
        env.step(actions[::-1])
    observations, rewards, terminated, truncated, _ = env.step(actions)
    assert (observations.tolist(), rewards.tolist()) == ([SEEN] * 2, [1, 1])
    assert not np.any([terminated, truncated])
    assert recorder.actions == actions


@out_of_names
def test_parallel(unity, actions):
    base, recorder = unity(num_agents=3)
    env = ToPettingZooParallel(base, max_agents=3, max_cycles=3)
    env.reset()
    first, second, fleeting = env.possible_agents
    chosen = {second: actions[1], first: actions[0]}
    assert env.agents == [first, second]

    observations, rewards, terminated, _, _ = env.step(chosen)
    assert recorder.actions == actions
    assert [own.tolist() for own in observations.values()] == [SEEN] * 3
    assert rewards == {first: 1, second: 1, fleeting: 1}
    assert terminated == {first: False, second: False, fleeting: True}

    env.step(chosen)
    assert env.step(chosen)[3] == {first: True, second: True}
    assert not env.agents


@out_of_names
def test_aec(unity, actions):
    base, recorder = unity(num_agents=3)
    env = ToPettingZooAEC(base, max_cycles=4)
    env.reset()
    chosen = dict(zip(env.agents, actions, strict=True))
    returns = dict.fromkeys(env.possible_agents, 0)
    for agent in env.agent_iter(100):
        observation, reward, terminated, truncated, _ = env.last()
        assert observation.tolist() == SEEN
        returns[agent] += reward
        env.step(None if terminated or truncated else chosen[agent])
    assert returns == {"agent_0": 4, "agent_1": 4, "agent_2": 1}
    assert recorder.actions == actions
