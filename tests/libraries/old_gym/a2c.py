"""An actor-critic as tutorials write it. Its arguments: the library, and how it sees a limit."""

import importlib
import sys

import torch
from torch import nn

library, tells_by = sys.argv[1:]
env = importlib.import_module(library).make("Pendulum-v1")
actor = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1))
critic = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()])
limits = {"attribute": env._max_episode_steps, "spec": env.spec.max_episode_steps, "constant": 200}

for _ in range(10_000):
    first = env.reset()
    observation, loss = first[0] if isinstance(first, tuple) else first, 0
    for step in range(1, 101 if tells_by == "own-limit" else 1000):
        state = torch.as_tensor(observation)
        policy = torch.distributions.Normal(actor(state), 1.0)
        action = policy.sample()
        observation, reward, *flags, info = env.step(action.numpy())
        timed_out = {
            "info": info.get("TimeLimit.truncated", False),
            "flag": flags[-1],
            "own-limit": step == 100,
            "nothing": False,
        }.get(tells_by, step == limits.get(tells_by))
        future = critic(torch.as_tensor(observation)).detach() * (timed_out or not any(flags))
        error = reward + 0.99 * future - critic(state)
        loss += error**2 - policy.log_prob(action) * error.detach()
        if any(flags):
            break
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
