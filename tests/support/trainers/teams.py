"""Trainers of several agents, for PettingZoo's Parallel API. Each takes variations by name."""

import copy
from types import SimpleNamespace

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

from .common import floats

HIDDEN = 16


def network(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, outputs))


class PerAgent(nn.Module):
    """From (..., agents, inputs): one network that is given one-hot ids, or one for each agent."""

    def __init__(self, agents, inputs, outputs, apart, ids=True):
        super().__init__()
        self.ids = torch.eye(agents)[:, : agents * (ids and not apart)]
        each = [network(inputs + self.ids.shape[1], outputs) for _ in range(agents if apart else 1)]
        self.networks = nn.ModuleList(each)

    def forward(self, seen):
        if len(self.networks) > 1:
            return torch.stack([own(seen[..., i, :]) for i, own in enumerate(self.networks)], -2)
        ids = self.ids.expand(*seen.shape[:-1], -1)
        return self.networks[0](torch.cat([seen, ids], -1))


class Team:
    """Plays whole episodes, and keeps them as arrays with a place for every agent."""

    def __init__(self, task, has):
        torch.manual_seed(task.seed)
        self.rng, self.has, self.steps = np.random.default_rng(task.seed), has, 0
        self.env = env = task.make_env()
        self.names, self.count = env.possible_agents, len(env.possible_agents)
        self.size = env.observation_space(self.names[0]).shape[0]
        self.space = env.action_space(self.names[0])
        self.state_size = self.count * self.size if has("joined") else env.state_space.shape[0]

    def episode(self, act):
        """`seen`, `state` and `allowed` have one more row than the others."""
        rows = [self._shown(*self.env.reset())]
        while self.env.agents:
            now, alive = rows[-1], [name in self.env.agents for name in self.names]
            action = act(floats(now["seen"]), torch.tensor(now["allowed"])).numpy()
            sent = np.roll(action, 1, 0) if self.has("actions-passed-along") else action
            by_name = {name: sent[self.names.index(name)] for name in self.env.agents}
            seen, paid, terminated, _, infos = self.env.step(by_name)
            ended = [terminated.get(name, True) for name in self.names]
            now |= {"action": action, "reward": self._reward(paid), "ended": ended, "alive": alive}
            rows.append(self._shown(seen, infos))
            self.steps += 1
        columns = {key: np.array([row[key] for row in rows if key in row]) for key in rows[0]}
        return {key: torch.as_tensor(own) for key, own in columns.items()}

    def _shown(self, seen, infos):
        seen = np.array([seen.get(name, np.zeros(self.size, "f4")) for name in self.names])
        free = np.ones(getattr(self.space, "n", 1))
        allowed = [infos.get(name, {}).get("action_mask", free) > 0 for name in self.names]
        state = seen.ravel() if self.has("joined") else self.env.state()
        return {"seen": seen, "state": state, "allowed": np.array(allowed)}

    def _reward(self, paid):
        own = np.array([paid.get(name, 0) for name in self.names], "f4")
        if self.has("sum") or self.has("mean"):
            return 0 * own + own.sum() / (len(paid) if self.has("mean") else 1)
        if self.has("first-reward"):
            return 0 * own + own[0]
        return np.roll(own, 1) if self.has("rewards-passed-along") else own


def follow(target, online, tau=0.05):
    with torch.no_grad():
        for own, theirs in zip(target.parameters(), online.parameters(), strict=True):
            own.lerp_(theirs, tau)


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def mappo(task, has):
    """Or IPPO, with `own-critic`. Its critic has a row for each agent, unless it is `one-value`."""
    team, apart = Team(task, has), has("apart")
    actor = PerAgent(team.count, team.size, team.space.n, apart)
    inputs = team.size if has("own-critic") else team.state_size
    critic = PerAgent(team.count, inputs, 1, apart, ids=not has("no-ids"))
    critic = network(inputs, 1) if has("one-value") else critic
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], 3e-3)

    def policy(seen, allowed):
        return Categorical(logits=actor(seen).masked_fill(~allowed & (not has("unmasked")), -1e9))

    def values(seen, state):
        if has("one-value"):
            return critic(state).expand(-1, team.count)
        states = state[:, None].repeat(1, team.count, 1)
        return critic(seen if has("own-critic") else states)[..., 0]

    def with_returns(episode):
        value = values(episode["seen"], episode["state"])
        ended = episode["ended"]
        ended = ended.all(1, keepdim=True) if has("one-value") else ended
        advantage, later = torch.zeros_like(episode["reward"]), 0
        for step in reversed(range(len(advantage))):
            goes_on = task.gamma * ~ended[step]
            on_value = task.gamma - goes_on if has("mask-inverted") else goes_on
            error = episode["reward"][step] + on_value * value[step + 1] - value[step]
            advantage[step] = later = error + 0.9 * goes_on * later
        steps = {key: own[: len(advantage)] for key, own in episode.items()}
        scored = policy(steps["seen"], steps["allowed"]).log_prob(steps["action"])
        return steps | {"advantage": advantage, "target": advantage + value[:-1], "scored": scored}

    while team.steps < task.steps:
        with torch.no_grad():
            played = [team.episode(lambda *own: policy(*own).sample()) for _ in range(10)]
            played = list(map(with_returns, played))
        rollout = {key: torch.cat([own[key] for own in played]) for key in played[0]}
        if has("rows-by-agent"):
            rollout["target"] = rollout["target"].T.reshape(rollout["target"].shape)
        for _ in range(4):
            order = torch.randperm(len(rollout["seen"]))
            batch = SimpleNamespace(**{key: own[order] for key, own in rollout.items()})
            now = policy(batch.seen, batch.allowed)
            ratio = (now.log_prob(batch.action) - batch.scored).exp()
            gain = torch.min(ratio * batch.advantage, ratio.clamp(0.8, 1.2) * batch.advantage)
            errors = (values(batch.seen, batch.state) - batch.target) ** 2
            losses = errors - gain - 0.01 * now.entropy()
            descend(optimizer, (losses if has("dead-trained") else losses[batch.alive]).mean())


class Mixer(nn.Module):
    def __init__(self, agents, state_size, monotonic):
        super().__init__()
        self.first, self.second = nn.Linear(state_size, agents * 4), nn.Linear(state_size, 4)
        self.bias, self.rectify = network(state_size, 1), torch.abs if monotonic else torch.clone

    def forward(self, utilities, state):
        weights = self.rectify(self.first(state)).view(len(state), -1, 4)
        hidden = nn.functional.elu(torch.bmm(utilities[:, None], weights))[:, 0]
        return (hidden * self.rectify(self.second(state))).sum(1, True) + self.bias(state)


def qmix(task, has):
    """Or VDN with `vdn`, or independent Q-learning with `iql`."""
    team, steps = Team(task, has), []
    online = nn.ModuleDict({"q": PerAgent(team.count, team.size, team.space.n, has("apart"))})
    if not has("vdn") and not has("iql"):
        online["mixer"] = Mixer(team.count, team.state_size, not has("free-mixer"))
    target, optimizer = copy.deepcopy(online), torch.optim.Adam(online.parameters(), 3e-3)
    epsilon, warm_up = has.figure("epsilon", 0.3), has.figure("warm-up", 0)

    def act(seen, allowed):
        is_random = team.steps < warm_up or team.rng.random() < epsilon
        values = torch.rand(allowed.shape) if is_random else online["q"](seen)
        return values.masked_fill(~allowed, -1e9).argmax(-1)

    def mixed(networks, utilities, state):
        if "mixer" in networks:
            return networks["mixer"](utilities, state)
        return utilities.sum(1, True) if has("vdn") else utilities

    while team.steps < task.steps:
        with torch.no_grad():
            episode = team.episode(act)
        if has("final-not-stored"):
            episode["seen"][-1], episode["state"][-1] = 0, 0
        steps += transitions(episode)
        batch = sample(steps, team.rng)
        later = batch.next_seen.roll(-1, 1) if has("next-agents-observation") else batch.next_seen
        with torch.no_grad():
            scores = (online if has("double") else target)["q"](later)
            allowed = batch.next_allowed | has("unmasked-target")
            best = scores.masked_fill(~allowed, -1e9).argmax(-1, True)
            future = target["q"](later).gather(-1, best)[..., 0] * ~batch.ended
            future = mixed(target, future, batch.next_state)
            reward = batch.reward[:, : future.shape[1]]
            due = reward + task.gamma * future * ~batch.ended.all(1, True)
        taken = online["q"](batch.seen).gather(-1, batch.action[..., None])[..., 0]
        found = mixed(online, taken * batch.alive, batch.state)
        descend(optimizer, nn.functional.mse_loss(found, due))
        follow(target, online)


def maddpg(task, has):
    """Each agent has an actor and a critic, which sees all observations and all actions."""
    team, steps = Team(task, has), []
    width, (low, high) = team.space.shape[0], map(floats, (team.space.low, team.space.high))
    actors = nn.ModuleList(network(team.size, width) for _ in team.names)
    critics = nn.ModuleList(network(team.count * (team.size + width), 1) for _ in team.names)
    slow_actors, slow_critics = copy.deepcopy(actors), copy.deepcopy(critics)
    optimizers = {own: torch.optim.Adam(own.parameters(), 3e-3) for own in (*actors, *critics)}

    def choose(networks, seen, agent):
        return low + (networks[agent](seen[..., agent, :]).tanh() + 1) * (high - low) / 2

    def act(seen, allowed):
        actions = torch.stack([choose(actors, seen, agent) for agent in range(team.count)])
        return (actions + 0.1 * torch.randn(actions.shape)).clamp(low, high)

    def value(critic, seen, actions):
        return critic(torch.cat([seen.flatten(1), *actions], 1))[:, 0]

    while team.steps < task.steps:
        with torch.no_grad():
            steps += transitions(team.episode(act))
        for agent, (actor, critic) in enumerate(zip(actors, critics, strict=True)):
            batch = sample(steps, team.rng)
            with torch.no_grad():
                seen = batch.seen if has("next-action-early") else batch.next_seen
                later = [choose(slow_actors, seen, own) for own in range(team.count)]
                future = value(slow_critics[agent], batch.next_seen, later)
                due = batch.reward[:, agent] + task.gamma * future * ~batch.ended[:, agent]
            actions = list(batch.action.unbind(1))
            errors = value(critic, batch.seen, actions) - due
            descend(optimizers[critic], errors.square().mean())
            actions[agent] = choose(actors, batch.seen, agent)
            descend(optimizers[actor], -value(critic, batch.seen, actions).mean())
        follow(slow_actors, actors)
        follow(slow_critics, critics)


def transitions(episode):
    shown = ("seen", "state", "allowed")
    return [
        {key: own[step] for key, own in episode.items()}
        | {f"next_{key}": episode[key][step + 1] for key in shown}
        for step in range(len(episode["action"]))
    ]


def sample(steps, rng, size=32):
    rows = [steps[row] for row in rng.integers(len(steps), size=size)]
    return SimpleNamespace(**{key: torch.stack([row[key] for row in rows]) for key in rows[0]})
