"""What the trainers share: networks, normalisers, and a vector environment."""

import gymnasium as gym
import numpy as np
import torch
from torch import nn


class Variations:
    """Says whether a variation such as `huber` was asked for, or gives a figure such as `tau=0.1`.

    A name that no trainer ever asks about is a typo.
    """

    def __init__(self, names):
        self.given = dict(name.partition("=")[::2] for name in names.split())
        self.asked, self.replay = set(), None

    def __call__(self, name):
        self.asked.add(name)
        return name in self.given

    def __deepcopy__(self, memo):
        return self

    def figure(self, name, default):
        return type(default)(self.given[name]) if self(name) else default

    @property
    def unused(self):
        return self.given.keys() - self.asked


class Normaliser:
    """A running mean and deviation."""

    def __init__(self):
        self.mean, self.var, self.count = 0.0, 1.0, 1e-4

    def update(self, batch):
        shift, total = batch.mean(0) - self.mean, self.count + len(batch)
        spread = self.var * self.count + batch.var(0) * len(batch)
        self.var = (spread + shift**2 * self.count * len(batch) / total) / total
        self.mean, self.count = self.mean + shift * len(batch) / total, total

    def __call__(self, batch):
        return ((batch - self.mean) / np.sqrt(self.var + 1e-8)).astype(np.float32)


def trunk(shape, has, extra=0):
    """From an observation to 16 features."""
    if len(shape) == 3:
        layers = [nn.Conv2d(shape[0], 4, 6, 6), nn.ReLU(), nn.Flatten(), nn.LazyLinear(16)]
        network = nn.Sequential(*layers, nn.Tanh())
        network(torch.zeros(1, *shape))
        return network
    width = int(np.prod(shape)) + extra
    layers = [nn.BatchNorm1d(width)] * has("batch-norm") + [nn.Linear(width, 16)]
    layers += [nn.LayerNorm(16)] * has("layer-norm") + [nn.Dropout(0.2)] * has("dropout")
    return nn.Sequential(*layers, nn.Tanh())


def make_envs(task, has, copies=4):
    """Copies that reset in the same step, unless they are to do so in the next."""

    def make():
        env = task.make_env(action_bounds=(-2, 2)) if has("wide-bounds") else task.make_env()
        if has("frame-stack"):
            env = gym.wrappers.FlattenObservation(gym.wrappers.FrameStackObservation(env, 3))
        if has("scale-rewards"):
            env = gym.wrappers.TransformReward(env, lambda reward: 0.1 * reward)
        if has("clip-rewards"):
            env = gym.wrappers.ClipReward(env, -0.3, 0.3)
        if has("sign-rewards"):
            env = gym.wrappers.TransformReward(env, np.sign)
        if has("bonus-reward"):
            env = gym.wrappers.TransformReward(env, lambda reward: reward + 0.2)
        if has("normalise-rewards"):
            env = gym.wrappers.NormalizeReward(env, gamma=task.gamma)
        if has("own-reward"):
            env = gym.wrappers.TransformReward(env, lambda reward: 1.0)
        if has("rescale-observations"):
            env = gym.wrappers.RescaleObservation(env, np.float32(-3), np.float32(5))
        if has("clip-observations"):
            env = gym.wrappers.TransformObservation(env, lambda seen: seen.clip(0.1, 0.9), None)
        if has("frame-skip"):
            env = gym.wrappers.MaxAndSkipObservation(env, 2)
        return env

    mode = "NextStep" if has("next-step-autoreset") else "SameStep"
    return gym.vector.SyncVectorEnv([make] * copies, autoreset_mode=mode)


def final_observations(observations, info):
    """What each copy's step led to, before any reset."""
    final = observations.copy()
    for row in np.flatnonzero(info.get("_final_obs", ())):
        final[row] = info["final_obs"][row]
    return final


def floats(array):
    tensor = torch.as_tensor(np.asarray(array))
    return tensor / 255 if tensor.dtype == torch.uint8 else tensor.float()
