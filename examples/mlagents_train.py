"""Train ML-Agents' PPO, SAC and POCA on the suite inside this process, and score the policies.

    python examples/mlagents_train.py [RUN ...]

docs/libraries.md says how to install ML-Agents. If all you want is to train, `mlagents-learn` needs
none of this: see docs/unity.md.
"""

import copy
import sys
import tempfile

import numpy as np
from mlagents.plugins.trainer_type import get_default_trainer_types
from mlagents.torch_utils import torch
from mlagents.trainers.environment_parameter_manager import EnvironmentParameterManager
from mlagents.trainers.settings import RunOptions, deep_update_dict
from mlagents.trainers.simple_env_manager import SimpleEnvManager
from mlagents.trainers.trainer import TrainerFactory
from mlagents.trainers.trainer_controller import TrainerController
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

import simple_rl_envs
from simple_rl_envs.wrappers.mlagents import ToMLAgents


def changed(config, **changes):
    """A copy of a configuration, with changes merged into its sections."""
    merged = copy.deepcopy(config)
    deep_update_dict(merged, changes)
    return merged


# What would stand under a behavior's name in ML-Agents' YAML file.
PPO = {
    "trainer_type": "ppo",
    "max_steps": 4000,
    "hyperparameters": {"batch_size": 128, "buffer_size": 256, "learning_rate": 5e-3},
    "network_settings": {"hidden_units": 32, "num_layers": 1},
}
SAC = changed(
    PPO,
    trainer_type="sac",
    max_steps=2000,
    hyperparameters={"buffer_size": 2000, "steps_per_update": 4, "init_entcoef": 0.01, "tau": 0.05},
)
LSTM = {"memory": {"memory_size": 32, "sequence_length": 8}}
SELF_PLAY = changed(
    PPO,
    max_steps=6000,
    self_play={"save_steps": 500, "swap_steps": 250, "team_change": 1000},
    hyperparameters={"learning_rate_schedule": "constant"},
    network_settings={"num_layers": 2},  # The right pull is an exclusive-or of the observations.
)

RUNS = {
    "ppo-goal": ("Goal-v0", PPO),
    "ppo-hybrid": ("Hybrid-v0", changed(PPO, max_steps=8000)),
    "sac-goal": ("Goal-v0", SAC),
    "lstm-memory": ("Memory-v0", changed(PPO, max_steps=8000, network_settings=LSTM)),
    "poca-group": ("Group-v0", changed(PPO, trainer_type="poca")),
    "self-play-versus": ("Versus-v0", SELF_PLAY),
}


class Controller(TrainerController):
    def _save_models(self):
        """Keep the models in memory: the export to ONNX takes longer than some of these runs."""


def train(env, config, seed=0):
    """Train every behavior of a `BaseEnv`, and return ML-Agents' trainers by behavior name."""
    get_default_trainer_types()  # Registers PPO, SAC and POCA.
    names = {name.partition("?")[0] for name in env.behavior_specs}  # Teams share a trainer.
    behaviors = RunOptions.from_dict({"behaviors": {n: changed(config) for n in names}}).behaviors
    parameters = EnvironmentParameterManager()
    with tempfile.TemporaryDirectory() as results:
        factory = TrainerFactory(behaviors, results, True, False, seed, parameters)
        controller = Controller(factory, results, "run", parameters, True, seed)
        controller.start_learning(SimpleEnvManager(ToMLAgents(env), EnvironmentParametersChannel()))
    return controller.trainers


class Policy:
    """A trainer's likeliest actions, or with `sample` its random ones, as Gymnasium wants them."""

    def __init__(self, trainer, sample=False):
        learner = getattr(trainer, "trainer", trainer)  # Self-play wraps the trainer that learns.
        self.actor, self.spec = learner.policy.actor, learner.policy.behavior_spec
        self.actor.action_model._deterministic = not sample
        self.memories = {}

    def reset(self):
        self.memories.clear()

    def __call__(self, observation, action_mask=None):
        return self.act(None, observation, action_mask)

    def act(self, agent, observation, mask):
        specs, (size, branches) = self.spec.observation_specs, self.spec.action_spec
        parts = [observation[spec.name] for spec in specs] if len(specs) > 1 else [observation]
        allowed = np.ones(sum(branches)) if mask is None else np.hstack(mask)
        with torch.no_grad():
            _, outputs, self.memories[agent] = self.actor.get_action_and_stats(
                [as_input(part, spec) for part, spec in zip(parts, specs, strict=True)],
                masks=torch.tensor(allowed[None], dtype=torch.float32),
                memories=self.memories.get(agent, torch.zeros(1, 1, self.actor.memory_size)),
            )
        continuous, discrete = (
            outputs["env_action"].continuous[0],
            outputs["env_action"].discrete[0],
        )
        if size and branches:
            return {"continuous": continuous, "discrete": discrete}
        return continuous if size else discrete.squeeze()


class TeamPolicy(Policy):
    """The same for PettingZoo, with a memory for each agent."""

    def __call__(self, observations, action_mask):
        return {name: self.act(name, obs, action_mask[name]) for name, obs in observations.items()}


def as_input(observation, spec):
    """A batch of one. Gymnasium's images are bytes, with the channels last."""
    if observation.dtype == np.uint8:
        observation = observation / 255
    if observation.shape != spec.shape:
        observation = np.moveaxis(observation, -1, 0)
    return torch.tensor(observation[None], dtype=torch.float32)


def solve(env_id, config, seed=0, **options):
    """Train on eight copies of an id, and score the result."""
    env = simple_rl_envs.make(env_id, num_envs=8, seed=seed, **options)
    (trainer,) = train(env, config, seed).values()
    kind = TeamPolicy if env.task.members > 1 else Policy
    # With two goals and two moves, even an untrained network's likeliest actions are often right.
    return simple_rl_envs.evaluate(kind(trainer, sample=True), env_id, **options)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or RUNS:
        print(name, solve(*RUNS[name]))
