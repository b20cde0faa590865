"""A PPO script of the common kind, with the two bugs that such scripts have under Gymnasium 1.

simple-rl check -- python examples/ppo_script.py
simple-rl check -- python examples/ppo_script.py --mended
"""

import sys

import gymnasium as gym
import torch
from torch import nn
from torch.distributions import Categorical

MENDED = "--mended" in sys.argv
GAMMA, LAMBDA, STEPS, COPIES = 0.99, 0.95, 128, 4

torch.manual_seed(0)
envs = gym.make_vec("CartPole-v1", COPIES, vectorization_mode="async")
actor = nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 2))
critic = nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 1), nn.Flatten(-2))
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], 3e-3)
observation, ended = torch.as_tensor(envs.reset(seed=0)[0]), torch.zeros(COPIES, dtype=torch.bool)

for _ in range(100):
    rollout, errors, ends = [], [], []
    with torch.no_grad():
        for _ in range(STEPS):
            policy = Categorical(logits=actor(observation))
            action, value = policy.sample(), critic(observation)
            # Bug 1: the step after an end only resets, and is trained on all the same.
            real = ~ended | (not MENDED)
            rollout.append((observation, action, policy.log_prob(action), value, real))
            *results, _ = envs.step(action.numpy())
            observation, reward, terminated, truncated = map(torch.as_tensor, results)
            ended = terminated | truncated
            # Bug 2: a time limit is taken for a terminal state.
            future = critic(observation) * ~(terminated if MENDED else ended)
            errors.append(reward.float() + GAMMA * future - value)
            ends.append(ended)
    for t in reversed(range(STEPS - 1)):
        errors[t] += GAMMA * LAMBDA * errors[t + 1] * ~ends[t]
    *columns, real = map(torch.cat, zip(*rollout, strict=True))
    states, actions, old_log_probs, values, advantages = (
        column[real] for column in (*columns, torch.cat(errors))
    )
    for _ in range(4):
        for rows in torch.randperm(len(states)).chunk(4):
            log_probs = Categorical(logits=actor(states[rows])).log_prob(actions[rows])
            ratio, advantage = (log_probs - old_log_probs[rows]).exp(), advantages[rows]
            gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
            error = critic(states[rows]) - (values[rows] + advantage)
            optimizer.zero_grad()
            (0.5 * error**2 - gain).mean().backward()
            optimizer.step()
