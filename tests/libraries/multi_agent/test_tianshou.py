"""Tianshou reads masks only from the observation."""

import numpy as np
import pettingzoo
import pytest
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import simple_rl_envs  # noqa: F401

STEPS, ROUNDS = 100, 5


def dqn(env):
    model = Net(state_shape=1, action_shape=env.action_space.n, hidden_sizes=[16])
    policy = DiscreteQLearningPolicy(model=model, action_space=env.action_space, eps_training=0.5)
    return DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-2))


@pytest.mark.parametrize(("mask_format", "keeps_to_it"), [("observation", True), ("sample", False)])
def test_dqn_never_takes_a_masked_action_once_it_observes_the_mask(mask_format, keeps_to_it):
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002
    game = pettingzoo.make("aec", "SimpleRL/MaskedGroup-v0", mask_format=mask_format, seed=0)
    env = PettingZooEnv(game)
    team = MultiAgentOffPolicyAlgorithm(algorithms=[dqn(env) for _ in env.agents], env=env)
    buffer = VectorReplayBuffer(STEPS * ROUNDS, 1)
    collector = Collector(team, DummyVectorEnv([lambda: env]), buffer, exploration_noise=True)
    collector.reset()
    with policy_within_training_step(team.policy):
        for _ in range(ROUNDS):
            collector.collect(n_step=STEPS)
            team.update(buffer, sample_size=64)
    assert len(buffer) == STEPS * ROUNDS
    assert buffer.info.illegal_action.any() != keeps_to_it
