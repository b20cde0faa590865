"""An ordinary SBX script, with an environment for evaluation. `--bug` breaks it."""

import argparse

import gymnasium as gym
import sbx
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env

parser = argparse.ArgumentParser()
parser.add_argument("method", choices=["PPO", "DQN", "SAC", "TD3"])
parser.add_argument("env")
parser.add_argument("--steps", type=int, default=500_000)
parser.add_argument("--gamma", type=float, default=0.99)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--bug", default="")
args = parser.parse_args()


class OneDoneFlag(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated or truncated, False, info


wrapper = OneDoneFlag if args.bug == "one-done-flag" else None
options = {
    "PPO": {"n_steps": 32, "batch_size": 128, "n_epochs": 8, "learning_rate": 3e-3},
    "DQN": {"learning_rate": 1e-3},
}.get(args.method, {"learning_rate": 1e-3, "batch_size": 64})
model = getattr(sbx, args.method)(
    "MlpPolicy",
    make_vec_env(args.env, 16 if args.method == "PPO" else 8, wrapper_class=wrapper),
    gamma=1.0 if args.bug == "no-gamma" else args.gamma,
    seed=args.seed,
    **options,
)
model.learn(args.steps, callback=EvalCallback(make_vec_env(args.env), eval_freq=100, verbose=0))
