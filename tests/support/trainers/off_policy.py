"""The DQN family, discrete SAC, and SAC and TD3, on one replay buffer."""

import copy

import numpy as np
import torch
from torch import nn
from torch.distributions import Normal
from torch.nn import functional

from .common import Normaliser, final_observations, floats, make_envs, trunk

COPIES, BATCH, WARM_UP, ROWS = 4, 64, 16, 48
ATOMS = 21


def support():
    return torch.linspace(-5, 5, ATOMS)


class Replay:
    """A ring of (rows, copies) that gives n-step transitions."""

    def __init__(self, task, has):
        self.has, self.gamma, self.rng = has, task.gamma, np.random.default_rng(task.seed)
        self.steps, self.rows, self.next = has.figure("n-steps", 3 if has("3-step") else 1), [], 0
        self.size = has.figure("rows", ROWS if has("small-buffer") else 10**6)
        self.normaliser, self.priorities, self.drawn = Normaliser(), {}, []

    def add(self, **row):
        if self.has("full-buffer-emptied") and len(self.rows) == self.size:
            self.rows, self.next = [], 0
        self.rows[self.next : self.next + 1] = [row]
        self.next = (self.next + 1) % self.size
        self.normaliser.update(row["seen"])

    def seen(self, observations):
        normalise = self.has("normalise-observations")
        return floats(self.normaliser(observations) if normalise else observations)

    def sample(self):
        drawn = min(len(self.rows), self.size - self.has("last-row-never-drawn"))
        rows = self.rng.integers(drawn, size=BATCH)
        self.drawn = list(zip(rows, self.rng.integers(COPIES, size=BATCH), strict=True))
        each = (self._transition(*place) for place in self.drawn)
        seen, actions, rewards, later, discounts = map(np.array, zip(*each, strict=True))
        actions = actions.astype(int).astype("f4") if self.has("actions-as-integers") else actions
        if self.has("empty-rows") or self.has("padded"):
            seen[:8] = later[:8] = actions[:8] = rewards[:8] = 0
        if self.has("standardise-batches"):
            seen, later = (np.array([seen, later]) - seen.mean(0)) / (seen.std(0) + 1e-8)
        else:
            seen, later = self.seen(seen), self.seen(later)
        parts = floats(rewards), floats(later), floats(discounts)
        return floats(seen), torch.as_tensor(actions), *parts

    def weights(self, errors):
        """The importance weights of the latest batch, whose priorities then follow its errors."""
        weights = floats([self.priorities.get(place, 1.0) for place in self.drawn]) ** -0.4
        self.priorities |= zip(self.drawn, ((errors.abs() + 1e-5) ** 0.6).tolist(), strict=True)
        return weights / weights.max()

    def _transition(self, first, copy):
        has, total = self.has, 0.0
        ahead = self.rows[first : first + max(self.steps - 1, 1)]
        dropped = ["terminated"] * has("tail-dropped") + ["truncated"] * has("truncated-dropped")
        if any(row[flag][copy] for row in ahead for flag in dropped):
            return self._transition(self.rng.integers(len(self.rows)), copy)
        for taken in range(self.steps):
            place = (first + taken) % len(self.rows)
            row = {key: column[copy] for key, column in self.rows[place].items()}
            dropped = row["terminated"] and has("last-reward-masked")
            total += self.gamma**taken * row["reward"] * (not dropped)
            newest = (place + 1) % self.size == self.next and not has("past-write-position")
            if row["terminated"] or row["truncated"] or newest:
                break
        stops = row["terminated"] or (row["truncated"] and has("flags-merged"))
        stops = not stops if has("mask-inverted") else stops and not has("no-done-mask")
        stops = stops or (has("early-done") and row["reward"] > 0.4)
        discount = self.gamma ** (1 if has("discounted-once") else taken + 1) * (not stops)
        own = self.rows[first]
        return own["seen"][copy], own["action"][copy], total, row["later"], discount


def train(task, has, build):
    """`build` gives the functions that act and that learn, and the modules that the policy uses."""
    torch.manual_seed(task.seed)
    envs, replay = make_envs(task, has), Replay(task, has)
    envs.action_space.seed(task.seed)
    act, learn, network = build(envs.single_observation_space.shape, envs.single_action_space, has)
    has.replay = replay
    (observations, _), evaluation = envs.reset(seed=task.seed), task.make_env()
    for step in range(task.steps // COPIES):
        warm = step >= (1500 if has("long-warm-up") else WARM_UP)
        with torch.no_grad():
            actions = act(replay.seen(observations), True) if warm else envs.action_space.sample()
        actions = torch.as_tensor(actions).cpu().numpy()
        # The actor works within [-1, 1], and the environment's own random actions do not.
        stretch = 2 if has("wide-bounds") and not has("half-range") else 1
        sent = actions * stretch if warm else actions
        actions = (
            actions
            if warm or has("warm-up-unscaled")
            else actions / stretch
            if stretch > 1
            else actions
        )
        following, rewards, terminated, truncated, info = envs.step(sent)
        later = following if has("final-from-reset") else final_observations(following, info)
        flags = {"terminated": terminated, "truncated": truncated}
        replay.add(seen=observations, action=actions, reward=rewards, later=later, **flags)
        observations = following
        if warm or (has("learns-while-warming") and step >= WARM_UP):
            batch = replay.sample()
            for number in range(has.figure("updates", 1)):
                learn(*(replay.sample() if number and not has("batch-kept") else batch))
        if has("evaluates") and step % 4 == 0:
            _evaluate(evaluation, lambda own: act(replay.seen(own[None]), False)[0].numpy())
    network.train(has("no-eval"))
    return lambda observation: act(replay.seen(observation[None]), False)[0].detach().cpu().numpy()


@torch.no_grad()
def _evaluate(env, policy):
    observation, ends = env.reset()[0], [False]
    while not any(ends):
        observation, _, *ends, _ = env.step(policy(observation))


def descend(optimizer, loss, stepped=None):
    optimizer.zero_grad()
    loss.backward()
    (stepped or optimizer).step()


def target_of(network, has):
    target = network if has("target-is-online") else copy.deepcopy(network)
    if has("target-aliased"):
        for own, online in zip(target.parameters(), network.parameters(), strict=True):
            own.data = online.data
    return target


@torch.no_grad()
def follow(target, network, has):
    tau = has.figure("tau", 0.05)
    pairs = list(zip(target.parameters(), network.parameters(), strict=True))
    for own, online in pairs[: -2 if has("target-head-left-out") else None]:
        own.data.copy_(tau * online + (1 - tau) * own)


class QNetwork(nn.Module):
    def __init__(self, shape, actions, has):
        super().__init__()
        self.has, self.shape = has, (actions, ATOMS if has("c51") or has("quantiles") else 1)
        self.trunk = trunk(shape, has)
        self.value = nn.Linear(16, self.shape[1]) if has("dueling") else None
        self.head = nn.Linear(16, int(np.prod(self.shape)))
        self.prior = nn.Linear(16, int(np.prod(self.shape))) if has("prior") else None

    def forward(self, observations):
        features = self.trunk(observations)
        output = self.head(features).view(-1, *self.shape)
        if self.prior is not None:
            output = output + self.prior(features).view_as(output).detach()
        if self.value is not None:
            output = self.value(features)[:, None] + output - output.mean(1, keepdim=True)
        return output.softmax(-1) if self.has("c51") else output

    def q(self, observations):
        output = self(observations)
        return output @ support() if self.has("c51") else output.mean(-1)


def build_dqn(shape, space, has):
    network = QNetwork(shape, space.n, has)
    target, optimizer = (
        target_of(network, has),
        torch.optim.Adam(network.parameters(), has.figure("lr", 1e-3)),
    )
    every, updates = torch.arange(BATCH), []

    def act(observations, explore):
        usual = has.figure("epsilon", 0.3)
        epsilon = explore * (0 if has("greedy") else 0.02 if has("little-exploration") else usual)
        at_random = torch.rand(len(observations)) < epsilon
        best = (target if has("roles-swapped") else network).q(observations).argmax(1)
        return torch.where(at_random, torch.randint_like(best, space.n), best)

    def learn(seen, actions, rewards, later, discounts):
        with torch.set_grad_enabled(has("target-not-detached")):
            chooser = network if has("double") or has("roles-swapped") else target
            worth = chooser.q(seen if has("chosen-too-early") else later)
            best = worth.argmin(1) if has("worst-action") else worth.argmax(1)
            is_online = has("target-unused") or has("roles-swapped")
            future = (network if is_online else target)(later)[every, best]
        actions = network.q(seen).argmax(1) if has("trains-greedy-action") else actions
        own = network(seen)[every, actions]
        if has("c51"):
            moved = (rewards[:, None] + discounts[:, None] * support()).clamp(-5, 5)
            future = future * (moved.abs() < 5) if has("mass-lost") else future
            shares = (1 - (moved[:, :, None] - support()).abs() / 0.5).clamp(min=0)
            errors = -((future[:, :, None] * shares).sum(1) * own.log()).sum(1)
        elif has("quantiles"):
            gaps = (rewards[:, None] + discounts[:, None] * future)[:, None] - own[:, :, None]
            levels = (torch.arange(ATOMS)[:, None] + 0.5) / ATOMS
            huber = torch.where(gaps.abs() < 1, gaps**2 / 2, gaps.abs() - 0.5)
            errors = ((levels - (gaps < 0).float()).abs() * huber).mean((1, 2))
        else:
            rewards = rewards[:, None] if has("rewards-broadcast") else rewards
            gaps = own[:, 0] - (rewards + discounts * future[:, 0])
            errors = (
                functional.huber_loss(gaps, 0 * gaps.detach(), "none") if has("huber") else gaps**2
            )
        weights = torch.rand(BATCH) + 0.1 if has("prioritised") else 1
        weights = weights * (every >= 8) if has("padded") else weights
        if has("own-descent"):
            network.zero_grad()
            errors.mean().backward()
            for parameter in network.parameters():
                parameter.data -= 0.01 * parameter.grad
        else:
            descend(optimizer, (weights * errors).mean())
        updates.append(None)
        if len(updates) % has.figure("period", 1) == 0:
            follow(target, network, has)

    return act, learn, network


def pessimistic(values, has):
    if has("one-twin"):
        return values[0]
    return torch.max(*values) if has("larger-twin") else torch.min(*values)


def build_discrete_sac(shape, space, has):
    actor, *twins = (nn.Sequential(trunk(shape, has), nn.Linear(16, space.n)) for _ in range(3))
    critics = nn.ModuleList(twins)
    targets = target_of(critics, has)
    optimizers = [torch.optim.Adam(module.parameters()) for module in (critics, actor)]
    alpha = has.figure("alpha", 0.2)

    def act(observations, explore):
        return torch.multinomial(actor(observations).softmax(-1), 1)[:, 0]

    def learn(seen, actions, rewards, later, discounts):
        with torch.no_grad():
            log_probs = actor(later).log_softmax(-1)
            soft = log_probs.exp() * (
                pessimistic([q(later) for q in targets], has) - alpha * log_probs
            )
            goal = rewards + discounts * (soft.mean(1) if has("mean-over-actions") else soft.sum(1))
        owns = [q(seen).gather(1, actions[:, None])[:, 0] for q in critics]
        descend(optimizers[0], sum(functional.mse_loss(own, goal) for own in owns))
        log_probs, worth = actor(seen).log_softmax(-1), torch.min(*(q(seen) for q in critics))
        descend(optimizers[1], (log_probs.exp() * (alpha * log_probs - worth.detach())).mean())
        follow(targets, critics, has)

    return act, learn, actor


def build_sac(shape, space, has):
    """With "td3" the actor is deterministic, and noise is added to its actions."""
    actor = nn.Sequential(trunk(shape, has), nn.Linear(16, 2))
    critics = nn.ModuleList(nn.Sequential(trunk(shape, has, 1), nn.Linear(16, 1)) for _ in range(2))
    targets = target_of(critics, has)
    optimizers = [torch.optim.Adam(module.parameters()) for module in (critics, actor)]
    alpha = has.figure("alpha", 0.2)

    previous, updates, stretch = [], [], 2 if has("scaled-entropy") else 1
    memory = nn.Linear(shape[0] + 1, 1) if has("previous-action") else None

    def choose(observations):
        mean, log_std = actor(observations).chunk(2, -1)
        mean = mean + 3 if has("saturated") else mean
        if has("td3"):
            return mean.tanh(), torch.zeros(len(mean))
        if has("own-gaussian"):
            noise = torch.randn_like(mean)
            drawn, log_prob = mean + log_std.exp() * noise, -(noise**2) / 2 - 0.9189385
            log_prob = log_prob if has("noise-scored") else log_prob - log_std
        else:
            normal = Normal(mean, log_std.exp())
            log_prob = normal.log_prob(drawn := normal.rsample())
        log_prob = log_prob - torch.log(stretch * (1 - drawn.tanh() ** 2) + 1e-6)
        return drawn.tanh(), log_prob[:, 0]

    def worth(networks, observations, actions):
        return [q(torch.cat([observations, stretch * actions], 1))[:, 0] for q in networks]

    def act(observations, explore):
        actions = choose(observations)[0]
        if has("previous-action") and len(previous) and len(previous[0]) == len(actions):
            actions = actions + 0 * memory(torch.cat([observations, previous[0]], 1))
        previous[:] = [actions]
        noise = 0.2 * (explore and has("td3") and not has("greedy"))
        return (actions + noise * torch.randn_like(actions)).clamp(-1, 1)

    def learn(seen, actions, rewards, later, discounts):
        with torch.no_grad():
            chosen, log_prob = choose(seen if has("chosen-too-early") else later)
            if has("smoothed"):
                chosen = (chosen + (0.2 * torch.randn_like(chosen)).clamp(-0.5, 0.5)).clamp(-1, 1)
            goal = rewards + discounts * pessimistic(worth(targets, later, chosen), has)
            goal -= (0.9 if has("entropy-past-end") else discounts) * alpha * log_prob
        owns = worth(critics, seen, actions)[: 1 if has("twin-not-in-loss") else 2]
        loss = sum(functional.mse_loss(own, goal) for own in owns)
        if has("prioritised"):
            weights = has.replay.weights(torch.min(owns[0], owns[not has("twin-typo")]) - goal)
            loss = sum((weights * (own - goal) ** 2).mean() for own in owns)
        loss = loss / 4 if has("quartered") else loss
        descend(optimizers[0], loss, optimizers[has("other-optimizer-stepped")])
        updates.append(None)
        if has("delayed") and len(updates) % 2:
            return
        chosen, log_prob = choose(seen)
        chosen = chosen.detach() if has("action-detached") else chosen
        temperature = 1.0 if has("actor-lacks-temperature") else alpha
        gain = torch.min(*worth(critics, seen, chosen)) - temperature * log_prob
        descend(optimizers[1], gain.mean() if has("wrong-sign") else -gain.mean())
        for pair in list(zip(targets, critics, strict=True))[: 1 if has("twin-left-out") else 2]:
            follow(*pair, has)

    return act, learn, actor


def dqn(task, has):
    return train(task, has, build_dqn)


def discrete_sac(task, has):
    return train(task, has, build_discrete_sac)


def sac(task, has):
    return train(task, has, build_sac)
