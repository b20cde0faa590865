"""BenchMARL's MAPPO solves Group.

python examples/benchmarl_mappo.py [NAME]    # An id without its namespace, such as Group-v0.
"""

import sys
import tempfile

import pettingzoo
import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.environments.pettingzoo.common import PettingZooClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models.mlp import MlpConfig
from torchrl.envs import PettingZooWrapper

import simple_rl_envs

BATCH_STEPS = 300

torch.set_num_threads(1)  # Tiny networks gain nothing from more, and crawl on a busy machine.


class RegisteredId(PettingZooClass):
    """BenchMARL takes every environment through a task class. Its own knows a fixed list."""

    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        def make():
            env = pettingzoo.make("parallel", f"SimpleRL/{self.name}", **self.config)
            return PettingZooWrapper(env, return_state=True, seed=seed, device=device)

        return make

    def supports_discrete_actions(self):
        return True


def train(name, batches=4, seed=0):
    """The mean return in the last batch of training, whose actions are sampled."""
    config = ExperimentConfig.get_from_yaml()
    config.loggers = []  # By default it logs to Weights & Biases.
    config.evaluation = config.create_json = config.prefer_continuous_actions = False
    config.lr, config.max_n_iters, config.max_n_frames = 5e-3, batches, None
    config.on_policy_collected_frames_per_batch = config.on_policy_minibatch_size = BATCH_STEPS
    config.on_policy_n_envs_per_worker, config.on_policy_n_minibatch_iters = 1, 8
    with tempfile.TemporaryDirectory() as config.save_folder:
        experiment = Experiment(
            task=RegisteredId(name, {"max_cycles": 100, "fixed_agents": True}),
            algorithm_config=MappoConfig.get_from_yaml(),
            model_config=MlpConfig([32], torch.nn.Linear, torch.nn.Tanh),
            seed=seed,
            config=config,
        )
        experiment.run()
    return experiment.mean_return


if __name__ == "__main__":
    name = sys.argv[1] if sys.argv[1:] else "Group-v0"
    mean_return, threshold = train(name), simple_rl_envs.reference(name).threshold
    print(f"Mean return {mean_return:.3f}, threshold {threshold:.3f}")
    raise SystemExit(mean_return < threshold)
