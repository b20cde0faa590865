"""Parts from which tests put programs together: environments, workers, and loops."""

import sys
import textwrap
from pathlib import Path

from simple_rl_envs.checks import Report
from simple_rl_envs.cli import main

#: A class as people write them. Its constructor resets before it has spaces.
MAZE = """
import gymnasium as gym
import numpy as np

class Maze({base}):
    def __init__(self):
        self.reset()
        self.observation_space = gym.spaces.Box(-1.0, 1.0, (4,))
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.steps, self.place = 0, np.zeros(4, np.float32)
        return {first}

    def step(self, action):
        self.steps += 1
        assert self.steps == 1, "It takes one real step at most."
        done = self.steps == 1000
        return self.place, 1.0, done, {rest}
"""

#: Gymnasium's vector API over processes of the program's own, which reset in the same step.
WORKERS = """
import multiprocessing
import gymnasium as gym
import numpy as np

def work(pipe, other_end):
    other_end.close()
    env = wrap(gym.make("CartPole-v1"))
    pipe.send(env.reset()[0])
    while True:
        final, reward, terminated, truncated, _ = env.step(pipe.recv())
        first = env.reset()[0] if terminated or truncated else final
        pipe.send((first, reward, terminated, truncated, final))

class Workers:
    single_action_space = gym.spaces.Discrete(2)

    def __init__(self, count, method):
        context, self.pipes = multiprocessing.get_context(method), []
        for _ in range(count):
            ours, theirs = context.Pipe()
            context.Process(target=work, args=(theirs, ours), daemon=True).start()
            theirs.close()
            self.pipes.append(ours)

    def reset(self):
        return np.array([pipe.recv() for pipe in self.pipes]), {}

    def step(self, actions):
        for pipe, action in zip(self.pipes, actions):
            pipe.send(action)
        *results, finals = map(np.array, zip(*[pipe.recv() for pipe in self.pipes]))
        return *results, {"final_obs": finals}

wrap = lambda env: env
"""

#: `train(envs)` is a sound one-step actor-critic, on a vector that resets in the same step.
#: `single(env)` makes such a vector of one environment, whatever the form of its results.
ACTOR_CRITIC = """
import numpy as np
import torch
from torch import nn

class single:
    def __init__(self, env, resets=True):
        self.env, self.single_action_space, self.resets = env, env.action_space, resets

    def reset(self):
        first = self.env.reset()
        return np.array([first[0] if isinstance(first, tuple) else first]), {}

    def step(self, actions):
        seen, reward, done, *cut, info = self.env.step(actions[0])
        final = (info or {}).get("final_observation", seen)
        first = self.reset()[0] if self.resets and (done or any(cut)) else np.array([seen])
        return first, *map(np.array, ([reward], [done], [any(cut)])), {"final_obs": [final]}

def train(envs, one_flag=False):
    torch.manual_seed(0)
    seen = torch.tensor(envs.reset()[0]).float()
    trunk = [nn.Linear(seen.shape[-1], 16)]
    if seen.ndim > 2:
        trunk = [nn.Conv2d(seen.shape[1], 2, 2, 12), nn.Flatten(), nn.LazyLinear(16)]
    trunk, scale = nn.Sequential(*trunk, nn.Tanh()), 255 if seen.ndim > 2 else 1
    actor, critic = nn.Linear(16, int(envs.single_action_space.n)), nn.Linear(16, 1)
    optimizer = torch.optim.Adam(nn.ModuleList([trunk, actor, critic]).parameters())
    while True:
        loss = 0
        for _ in range(8):
            features = trunk(seen / scale)
            policy = torch.distributions.Categorical(logits=actor(features))
            action = policy.sample()
            seen, reward, terminated, truncated, info = envs.step(action.numpy())
            finals = seen.copy()
            for row in np.flatnonzero(terminated | truncated):
                finals[row] = info.get("final_obs", info.get("final_observation"))[row]
            with torch.no_grad():
                future = critic(trunk(torch.tensor(finals).float() / scale))[:, 0]
                future *= torch.tensor(~(terminated | truncated & one_flag))
            error = torch.tensor(reward).float() + 0.9 * future - critic(features)[:, 0]
            loss += (error**2 - policy.log_prob(action) * error.detach()).mean()
            seen = torch.tensor(seen).float()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
"""


def maze(base="gym.Env", first="self.place, {}", rest="self.steps >= 50, {}"):
    return MAZE.format(base=base, first=first, rest=rest)


def check_parts(capsys, *parts, options="", arguments=()):
    """Check the script that these parts make, in the working directory."""
    Path("train.py").write_text("\n".join(map(textwrap.dedent, parts)), encoding="utf-8")
    command = [sys.executable, "train.py", *arguments]
    main(["check", "--json", "--unguarded", *options.split(), "--", *command])
    return Report.from_json(capsys.readouterr().out)
