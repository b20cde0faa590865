"""PPO in one file, on Gymnasium's vector API, that passes every trainer check.

It takes discrete, continuous and hybrid actions, masks, images and groups, and remembers its last
few observations. Run it, or `simple-rl check examples/torch_ppo.py --actions hybrid`.
"""

from collections.abc import Mapping

import numpy as np
import torch
from gymnasium import spaces
from torch import nn
from torch.distributions import Categorical, Normal

from simple_rl_envs.checks import check_trainer

NUM_ENVS = 16
ROLLOUT_STEPS = 16
EPOCHS = 6
LEARNING_RATE = 5e-3
GAE_LAMBDA = 0.95
CLIP = 0.2
HISTORY = 7

torch.set_num_threads(1)  # Tiny networks gain nothing from more, and crawl on a busy machine.


class Actions:
    """Any action space, as a continuous part within [-1, 1] and some discrete branches."""

    def __init__(self, space):
        self.space, self.size, self.branches = space, 0, []
        for part in space.values() if isinstance(space, spaces.Dict) else [space]:
            if isinstance(part, spaces.Box):
                self.size, self.low, self.high = part.shape[0], part.low, part.high
            else:
                self.branches = [part.n] if isinstance(part, spaces.Discrete) else list(part.nvec)

    def to_env(self, continuous, discrete):
        """A batch of the network's actions, in the environment's form."""
        continuous, discrete = continuous.numpy(), discrete.numpy()
        if self.size:
            continuous = self.low + (continuous.clip(-1, 1) + 1) / 2 * (self.high - self.low)
        if isinstance(self.space, spaces.Dict):
            return {"continuous": continuous, "discrete": discrete}
        if isinstance(self.space, spaces.Discrete):
            return discrete[:, 0]
        return continuous if self.size else discrete

    def allowed(self, masks, rows):
        """A batch of flat masks, or `None`, as bools."""
        if masks is None:
            return torch.ones(rows, sum(self.branches), dtype=torch.bool)
        return torch.as_tensor(np.asarray(masks, bool))


class Network(nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.sizes = [actions.size, *actions.branches]
        self.actor = nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, sum(self.sizes)))
        self.critic = nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 1))
        self.log_std = nn.Parameter(torch.full([actions.size], -0.5))

    def value(self, features):
        return self.critic(features).squeeze(-1)

    def heads(self, features, allowed):
        """The mean of the continuous part, and the masked logits of each branch."""
        mean, *logits = self.actor(features).split(self.sizes, -1)
        masks = allowed.split(self.sizes[1:], -1)
        return mean, [x.masked_fill(~mask, -1e9) for x, mask in zip(logits, masks, strict=True)]

    def act(self, features, allowed, greedy=False):
        mean, logits = self.heads(features, allowed)
        discrete = torch.zeros(len(mean), len(logits), dtype=torch.long)
        for i, x in enumerate(logits):
            discrete[:, i] = x.argmax(-1) if greedy else Categorical(logits=x).sample()
        return mean if greedy else mean + self.log_std.exp() * torch.randn_like(mean), discrete

    def log_prob(self, features, allowed, continuous, discrete):
        mean, logits = self.heads(features, allowed)
        total = Normal(mean, self.log_std.exp(), validate_args=False).log_prob(continuous).sum(-1)
        for i, x in enumerate(logits):
            total = total + Categorical(logits=x).log_prob(discrete[:, i])
        return total


def remember(history, observations):
    """Push a batch of observations onto its history, which is `None` at first."""
    newest = torch.as_tensor(np.asarray(observations))
    if newest.dtype == torch.uint8:
        newest = nn.functional.avg_pool2d(newest / 255, 6).flatten(1)
    if history is None:
        history = torch.zeros(len(newest), HISTORY * newest.shape[1])
    return torch.cat([newest, history[:, : -newest.shape[1]]], 1)


class AgentsAsRows:
    """A Parallel environment whose agents end together, as a vector one with a row for each."""

    def __init__(self, env):
        self.env, self.names = env, env.possible_agents
        self.single_action_space = env.action_space(self.names[0])

    def reset(self, seed=None):
        observations, _ = self.env.reset(seed=seed)
        return np.array([observations[name] for name in self.names]), {}

    def step(self, actions):
        if not self.env.agents:
            never = np.zeros(len(self.names), bool)
            return self.reset()[0], np.zeros(len(self.names)), never, never, {}
        by_name = {name: row_of(actions, i) for i, name in enumerate(self.names)}
        *columns, _ = self.env.step(by_name)
        return *(np.array([column[name] for name in self.names]) for column in columns), {}


def row_of(batch, i):
    return {key: part[i] for key, part in batch.items()} if isinstance(batch, dict) else batch[i]


@torch.no_grad()
def rollouts(envs, first, network, actions, length):
    """Yield one rollout after another, each a dict of (length, rows, ...) tensors."""
    features, info = remember(None, first[0]), first[1]
    ended = torch.zeros(len(features), dtype=torch.bool)
    while True:
        steps = []
        for _ in range(length):
            allowed = actions.allowed(info.get("action_mask"), len(features))
            continuous, discrete = network.act(features, allowed)
            observations, reward, terminated, truncated, info = envs.step(
                actions.to_env(continuous, discrete)
            )
            # The step after an end only resets: it ignores the action, and teaches nothing.
            step = {"features": features, "allowed": allowed, "real": ~ended}
            features = remember(features * ~ended[:, None], observations)
            ended = torch.as_tensor(terminated | truncated)
            step |= {"continuous": continuous, "discrete": discrete, "next_features": features}
            step |= {"reward": torch.as_tensor(reward, dtype=torch.float32), "ended": ended}
            steps.append(step | {"terminated": torch.as_tensor(terminated)})
        yield {key: torch.stack([step[key] for step in steps]) for key in steps[0]}


@torch.no_grad()
def estimate_advantages(network, rollout, gamma):
    """GAE. Any end stops the sum, but only a terminal state is worth nothing."""
    values = network.value(rollout["features"])
    next_values = network.value(rollout["next_features"]) * ~rollout["terminated"]
    errors = rollout["reward"] + gamma * next_values - values
    advantages, later = torch.zeros_like(errors), 0.0
    for t in reversed(range(len(errors))):
        advantages[t] = later = errors[t] + gamma * GAE_LAMBDA * later * ~rollout["ended"][t]
    return advantages, advantages + values


def update(network, optimizer, rollout, gamma):
    real = rollout["real"]
    advantages, returns = (x[real] for x in estimate_advantages(network, rollout, gamma))
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    batch = [rollout[key][real] for key in ("features", "allowed", "continuous", "discrete")]
    old_log_prob = network.log_prob(*batch).detach()
    for _ in range(EPOCHS):
        ratio = (network.log_prob(*batch) - old_log_prob).exp()
        gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
        value_error = (network.value(batch[0]) - returns) ** 2
        optimizer.zero_grad()
        (value_error.mean() - gain.mean()).backward()
        optimizer.step()


class Policy:
    """The greedy policy, for one agent or for a dict of them."""

    def __init__(self, network, actions):
        self.network, self.actions, self.history = network, actions, None

    def reset(self):
        self.history = None

    @torch.no_grad()
    def value(self, observation):
        return self.network.value(remember(self.history, [observation])).item()

    def __call__(self, observation, action_mask=None):
        if isinstance(observation, Mapping):
            batch = self.act(list(observation.values()), None)
            return {name: row_of(batch, i) for i, name in enumerate(observation)}
        if isinstance(action_mask, Mapping):
            action_mask = action_mask["discrete"]
        masks = None if action_mask is None else [np.hstack(action_mask)]
        return row_of(self.act([observation], masks), 0)

    @torch.no_grad()
    def act(self, observations, masks):
        self.history = remember(self.history, observations)
        allowed = self.actions.allowed(masks, len(observations))
        return self.actions.to_env(*self.network.act(self.history, allowed, greedy=True))


def train(task):
    torch.manual_seed(task.seed)
    if task.multi_agent:
        envs, copies = AgentsAsRows(task.make_env(hold_finished=True)), 1
    else:
        envs, copies = task.make_vec(NUM_ENVS), NUM_ENVS
    first = envs.reset(seed=task.seed)
    actions = Actions(envs.single_action_space)
    network = Network(remember(None, first[0]).shape[1], actions)
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    steps_per_update = ROLLOUT_STEPS * NUM_ENVS
    experience = rollouts(envs, first, network, actions, steps_per_update // copies)
    for _ in range(max(1, task.steps // steps_per_update)):
        update(network, optimizer, next(experience), task.gamma)
    return Policy(network, actions)


if __name__ == "__main__":
    everything = ["memory", "masks", "images", "groups"]
    report = check_trainer(train, actions="hybrid", features=everything, progress=True)
    print(report)
    raise SystemExit(not report.passed)
