"""A script as its author would write it: a small network in NumPy, and sizes that are hard-coded.

`--method q` is epsilon-greedy Q-learning, `actor` a sampling actor-critic, and `gaussian` the same
for a continuous action. `--bug` breaks it.
"""

import argparse

import gymnasium as gym
import numpy as np

SIZES = {"CartPole-v1": (4, 2), "Acrobot-v1": (6, 3), "Pendulum-v1": (3, 1)}

parser = argparse.ArgumentParser()
parser.add_argument("--env", default="CartPole-v1")
parser.add_argument("--method", default="q")
parser.add_argument("--steps", type=int, default=1_000_000)
parser.add_argument("--gamma", type=float, default=0.99)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--epsilon", type=float, default=0.3)
parser.add_argument("--warm-up", type=int, default=128)
parser.add_argument("--hidden", type=int, default=48)
parser.add_argument("--bug", default="")
args = parser.parse_args()
rng = np.random.default_rng(args.seed)
inputs, outputs = SIZES[args.env]


class Network:
    """One hidden layer, or with `--hidden 0` none, trained with Adam."""

    def __init__(self, outputs):
        self.first = rng.normal(size=(inputs + 1, args.hidden)) * 0.7
        self.last = np.zeros((args.hidden or inputs, outputs))
        self.moments = [[0, 0], [0, 0]]

    def features(self, x):
        return np.maximum(x @ self.first[1:] + self.first[0], 0) if args.hidden else x

    def __call__(self, x):
        return self.features(x) @ self.last

    def ascend(self, x, slope, rate):
        features = self.features(x)
        back = slope @ self.last.T * (features > 0) if args.hidden else features[:, :0]
        slopes = np.vstack([back.sum(0), x.T @ back]), features.T @ slope
        for weights, moments, own in zip(
            (self.first, self.last), self.moments, slopes, strict=True
        ):
            moments[:] = 0.9 * moments[0] + 0.1 * own, 0.99 * moments[1] + 0.01 * own**2
            weights += rate * moments[0] / (np.sqrt(moments[1]) + 1e-6)


def softmax(logits):
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def act(observation, step):
    if args.method == "gaussian":
        return actor(observation) + 0.7 * rng.normal(size=1)
    if args.method == "actor":
        return int((actor(observation) + rng.gumbel(size=outputs)).argmax())
    if step < args.warm_up or rng.random() < args.epsilon:
        return int(rng.random() * outputs)
    return int(actor(observation).argmax())


def update(rows):
    x, action, reward, following, live = (np.array(column) for column in zip(*rows, strict=True))
    if args.bug == "next-observation":
        x = following
    discount = live * (1.0 if args.bug == "no-gamma" else args.gamma)
    rate = {"wrong-sign": -0.01, "no-step": 0.0}.get(args.bug, 0.01)
    if args.method == "q":
        taken = np.eye(outputs)[action]
        error = reward + discount * actor(following).max(1) - (actor(x) * taken).sum(1)
        return actor.ascend(x, taken * error[:, None], rate)
    advantage = (reward + discount * critic(following)[:, 0])[:, None] - critic(x)
    critic.ascend(x, advantage, 0.01)
    if args.method == "actor":
        slope = (np.eye(outputs)[action] - softmax(actor(x))) * advantage
    else:
        slope = (action - actor(x)) * advantage
    return actor.ascend(x, slope - 0.02 * actor(x), rate / 2)


env = gym.make(args.env)
actor, critic, memory = Network(outputs), Network(1), []
observation, _ = env.reset(seed=args.seed)
for step in range(args.steps):
    action = act(observation, step)
    final, reward, terminated, truncated, _ = env.step(action)
    ended = terminated or (truncated and args.bug != "truncation-ignored")
    following = env.reset()[0] if ended else final
    live = {"done-masks": not ended, "no-mask": True}.get(args.bug, not terminated)
    stored = following if args.bug == "reset-observation" else final
    memory.append((observation, action, reward, stored, live))
    observation = following
    if args.method == "q" and step % 16 == 15 and step >= args.warm_up:
        update([memory[row] for row in rng.integers(len(memory), size=64)])
    elif args.method != "q" and len(memory) == 16:
        update(memory)
        memory.clear()
