"""Check RLlib's PPO.

python examples/check_rllib.py [discrete] [continuous] [hybrid]
"""

import sys

import torch
from local_ray import local_ray  # Before Ray.
from rllib_train import as_policy, ppo, train

from simple_rl_envs.checks import check_trainer


def train_ppo(task):
    # Remote runners would take longer to start than a probe takes to learn.
    config = ppo(task.make_env, task.seed, runners=0).training(gamma=task.gamma)
    return as_policy(train(config, task.steps))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with local_ray():
        for actions in sys.argv[1:] or ["discrete", "continuous", "hybrid"]:
            print(f"{actions}\n{check_trainer(train_ppo, actions=actions)}\n")
