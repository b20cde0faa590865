"""Train Stable-Baselines3 on a Unity build: `python examples/unity_sb3.py PATH`.

Needs the extras `unity` and `sb3`, and not ML-Agents. The scene needs one behavior, with one vector
observation. Without a build of your own, make one with `simple-rl build Goal-v0 --output PATH`.
"""

import sys

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

from simple_rl_envs.unity import UnityEnvironment
from simple_rl_envs.wrappers.sb3 import ToVecEnv

SETTINGS = {"n_steps": 32, "batch_size": 256, "n_epochs": 6, "learning_rate": 5e-3}


def train(path, steps=12_288):
    """The trained model, and the mean return of its last 100 episodes."""
    with UnityEnvironment(path, base_port=0, no_graphics=True, num_areas=8) as scene:
        scene.set_time_scale(20)
        env = VecMonitor(ToVecEnv(scene))
        model = PPO("MlpPolicy", env, policy_kwargs={"net_arch": [32]}, **SETTINGS).learn(steps)
    return model, np.mean([episode["r"] for episode in model.ep_info_buffer])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(f"The last episodes earned {train(sys.argv[1])[1]:.3f} on average.")
