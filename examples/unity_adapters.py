"""Drive ML-Agents' `UnityEnvironment` through Gymnasium, on the mock that ships with ML-Agents.

With a game of your own, put `UnityEnvironment("path/to/build")` in place of the mock. For the
same without ML-Agents, see unity_sb3.py.
"""

from unittest import mock

from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.mock_communicator import MockCommunicator

from simple_rl_envs.wrappers import ToGymnasium


def mock_unity(communicator):
    """A real `UnityEnvironment` that talks to `communicator`, with no player and no socket."""
    with mock.patch.object(UnityEnvironment, "_get_communicator", return_value=communicator):
        return UnityEnvironment()


def play(env, steps=10):
    """The reward that random actions earn."""
    env.reset()
    return sum(env.step(env.action_space.sample())[1] for _ in range(steps))


if __name__ == "__main__":
    with ToGymnasium(mock_unity(MockCommunicator(num_agents=1))) as env:
        print(env.observation_space, env.action_space, play(env))
