"""Train Stable-Baselines3 on an id: `python examples/sb3_train.py Hybrid-v0`.

Needs the `sb3` extra.
"""

import argparse
import sys

import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO
from tqdm import tqdm

import simple_rl_envs
from simple_rl_envs.wrappers.sb3 import ToVecEnv

SMALL = {"net_arch": [32]}
SETTINGS = {"n_steps": 32, "batch_size": 256, "n_epochs": 6, "learning_rate": 5e-3}

# For each id: the algorithm, its policy, the steps that it needs, and any settings of its own.
RECIPES = {
    "GoalDiscrete-v0": (PPO, "MlpPolicy", 8_192, {}),
    "Goal-v0": (PPO, "MlpPolicy", 12_288, {}),
    "Hybrid-v0": (PPO, "MlpPolicy", 24_576, {}),
    "Group-v0": (PPO, "MlpPolicy", 24_576, {}),
    "Masked-v0": (MaskablePPO, "MlpPolicy", 8_192, {}),
    "Memory-v0": (
        RecurrentPPO,
        "MlpLstmPolicy",
        16_384,
        {"policy_kwargs": {**SMALL, "lstm_hidden_size": 16}},
    ),
    "Visual-v0": (
        PPO,
        "CnnPolicy",
        12_288,
        {
            "policy_kwargs": {"features_extractor_kwargs": {"features_dim": 64}},
            "learning_rate": 5e-4,
            "batch_size": 64,
            "n_epochs": 3,
        },
    ),
}
# Stable-Baselines3 has no dict actions, and wants images as bytes.
ADAPTER_OPTIONS = {"Hybrid-v0": {"flatten_hybrid": True}, "Visual-v0": {"uint8_visual": True}}


class Policy:
    """A model as `evaluate` wants it: it carries the recurrent state, and passes on the mask.

    It samples its actions. With two goals and two moves, the likeliest are often right by luck.
    """

    def __init__(self, model):
        self.model = model
        self.state = None

    def reset(self):
        self.state = None

    def __call__(self, observation, action_mask=None):
        if isinstance(observation, dict):  # A group, whose members share the model.
            return {agent: self(own) for agent, own in observation.items()}
        masks = {"action_masks": action_mask} if isinstance(self.model, MaskablePPO) else {}
        action, self.state = self.model.predict(observation, self.state, **masks)
        return action


def train(name, seed=0, algorithm=None, policy=None):
    """Follow the id's recipe, with another algorithm and policy if given, and return the score."""
    torch.set_num_threads(1)
    usual, usual_policy, steps, settings = RECIPES[name]
    options = ADAPTER_OPTIONS.get(name, {})
    env = ToVecEnv(simple_rl_envs.make(name, num_envs=8), **options)
    settings = {**SETTINGS, "policy_kwargs": SMALL, **({} if policy else settings)}
    model = (algorithm or usual)(policy or usual_policy, env, seed=seed, **settings)
    with tqdm(total=steps, unit="step", desc=name) as bar:

        def advance(_locals, _globals):
            bar.update(env.num_envs)
            return True

        model.learn(steps, callback=advance)
    return simple_rl_envs.evaluate(Policy(model), name, seed=10_000, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RECIPES, nargs="?", default="GoalDiscrete-v0")
    parser.add_argument("--seed", type=int, default=0)
    score = train(**vars(parser.parse_args()))
    print(score)
    sys.exit(0 if score.solved else 1)
