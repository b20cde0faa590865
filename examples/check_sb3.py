"""Check Stable-Baselines3's PPO and DQN.

Run it, or `simple-rl check examples/check_sb3.py:train_ppo`. The networks are small and the
learning rates high, because the probes are tiny and their budgets short.
"""

import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from simple_rl_envs.checks import check_trainer

torch.set_num_threads(1)  # Tiny networks gain nothing from more, and crawl on a busy machine.


def train_ppo(task):
    model = PPO(
        "MlpPolicy",
        DummyVecEnv([task.make_env] * 8),
        gamma=task.gamma,
        seed=task.seed,
        n_steps=32,
        batch_size=256,
        n_epochs=6,
        learning_rate=5e-3,
        policy_kwargs={"net_arch": [32]},
        device="cpu",
    ).learn(task.steps)
    return lambda observation: model.predict(observation, deterministic=True)[0]


def train_dqn(task):
    model = DQN(
        "MlpPolicy",
        DummyVecEnv([task.make_env] * 8),
        gamma=task.gamma,
        seed=task.seed,
        buffer_size=task.steps,
        train_freq=1,
        batch_size=64,
        target_update_interval=64,
        exploration_fraction=0.5,
        learning_rate=5e-3,
        policy_kwargs={"net_arch": [32]},
        device="cpu",
    ).learn(task.steps)
    return lambda observation: model.predict(observation, deterministic=True)[0]


if __name__ == "__main__":
    reports = [check_trainer(train, progress=True) for train in (train_ppo, train_dqn)]
    print(f"PPO\n{reports[0]}\n\nDQN\n{reports[1]}")
    raise SystemExit(not all(report.passed for report in reports))
