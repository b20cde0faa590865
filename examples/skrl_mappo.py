"""skrl's MAPPO solves Group, and takes the trainer checks. It speaks only PettingZoo.

python examples/skrl_mappo.py [ID]
simple-rl check examples/skrl_mappo.py --multi-agent --features groups
"""

import sys

import pettingzoo
import torch
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, DeterministicMixin, Model
from skrl.multi_agents.torch.mappo import MAPPO
from skrl.trainers.torch import SequentialTrainer
from skrl.utils import set_seed
from torch import nn

import simple_rl_envs

ROLLOUT_STEPS = 128
# skrl 2.1 refuses its own default for these, an empty dict, because that names no agent.
PER_AGENT_KWARGS = [
    "learning_rate_scheduler_kwargs",
    "observation_preprocessor_kwargs",
    "state_preprocessor_kwargs",
    "value_preprocessor_kwargs",
]

torch.set_num_threads(1)  # Tiny networks gain nothing from more, and crawl on a busy machine.


def network(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 32), nn.Tanh(), nn.Linear(32, outputs))


class Actor(CategoricalMixin, Model):
    def __init__(self, **spaces):
        Model.__init__(self, **spaces)
        CategoricalMixin.__init__(self)
        self.logits = network(self.num_observations, self.num_actions)

    def compute(self, inputs, role):
        return self.logits(inputs["observations"]), {}


class Critic(DeterministicMixin, Model):
    """It is centralised: it sees the environment's `state()`."""

    def __init__(self, **spaces):
        Model.__init__(self, **spaces)
        DeterministicMixin.__init__(self)
        self.value = network(self.num_states, 1)

    def compute(self, inputs, role):
        return self.value(inputs["states"]), {}


def train_mappo(parallel_env, steps, gamma=0.99, seed=0):
    """Each agent's trained actor."""
    set_seed(seed)
    env = wrap_env(parallel_env, wrapper="pettingzoo", verbose=False)
    models = {}
    for agent in env.possible_agents:
        spaces = {
            "observation_space": env.observation_space(agent),
            "state_space": env.state_space(agent),
            "action_space": env.action_space(agent),
        }
        models[agent] = {"policy": Actor(**spaces), "value": Critic(**spaces)}
    mappo = MAPPO(
        possible_agents=env.possible_agents,
        models=models,
        memories={agent: RandomMemory(memory_size=ROLLOUT_STEPS) for agent in models},
        observation_spaces=env.observation_spaces,
        state_spaces=env.state_spaces,
        action_spaces=env.action_spaces,
        cfg={
            "rollouts": ROLLOUT_STEPS,
            "mini_batches": 1,
            "learning_rate": 1e-2,
            "discount_factor": gamma,
            "time_limit_bootstrap": True,  # By default, skrl takes a truncation for an end.
            **{name: {agent: {} for agent in models} for name in PER_AGENT_KWARGS},
            "experiment": {"write_interval": 0, "checkpoint_interval": 0},
        },
    )
    quiet = {"headless": True, "disable_progressbar": True, "close_environment_at_exit": False}
    SequentialTrainer(env=env, agents=mappo, cfg={"timesteps": steps, **quiet}).train()
    return {agent: own["policy"] for agent, own in models.items()}


def policy(actors, greedy):
    @torch.no_grad()
    def act(agent, observation):
        logits = actors[agent].logits(torch.as_tensor(observation))
        return int(logits.argmax() if greedy else torch.multinomial(logits.softmax(-1), 1))

    return lambda observations: {agent: act(agent, own) for agent, own in observations.items()}


def train(task):
    """For the checks. skrl needs every agent in every dict, and learns from own rewards."""
    env = task.make_env(fixed_agents=True, hold_finished=True)
    return policy(train_mappo(env, task.steps, task.gamma, task.seed), greedy=True)


def solve(env_id="SimpleRL/Group-v0", steps=2048, seed=0):
    """Train on an id, and score actions that are sampled from the policy."""
    env = pettingzoo.make("parallel", env_id, fixed_agents=True)
    return simple_rl_envs.evaluate(policy(train_mappo(env, steps, seed=seed), greedy=False), env_id)


if __name__ == "__main__":
    score = solve(*sys.argv[1:2])
    print(score)
    raise SystemExit(not score.solved)
