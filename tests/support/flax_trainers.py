"""Small trainers in Flax, each with sound variations and with bugs that can be switched on."""

from typing import NamedTuple

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from flax.training.train_state import TrainState

COPIES, ROLLOUT, BATCH = 4, 16, 32


def about(rule):
    """A rule to compare with. A clip is only bracketed, so figures may differ a little."""
    return {
        name: own if isinstance(own, str) else pytest.approx(own, rel=0.02)
        for name, own in rule.items()
    }


class Network(nn.Module):
    outputs: int
    dueling: bool = False

    @nn.compact
    def __call__(self, x):
        hidden = nn.tanh(nn.Dense(16)(x))
        out = nn.Dense(self.outputs)(hidden)
        return nn.Dense(1)(hidden) + out - out.mean(-1, keepdims=True) if self.dueling else out


def replayed(task, act):
    """Step a Gymnasium environment, and yield a batch from the replay buffer at every 4th step."""
    env, rng, buffer = task.make_env(), np.random.default_rng(task.seed), []
    obs, _ = env.reset(seed=task.seed)
    for step in range(task.steps):
        action = act(obs, rng)
        following, reward, terminated, truncated, _ = env.step(action)
        buffer.append((obs, action, np.float32(reward), following, terminated, truncated))
        obs = env.reset()[0] if terminated or truncated else following
        if step > 2 * BATCH and step % 4 == 0:
            rows = [buffer[index] for index in rng.integers(len(buffer), size=BATCH)]
            yield [np.array(column) for column in zip(*rows, strict=True)]


def dqn(task, has):
    """Linen, in a loop of Python."""
    env = task.make_env()
    actions = int(env.action_space.n)
    network = Network(actions, has("dueling"))
    params = target = network.init(jax.random.key(task.seed), env.observation_space.sample())
    optimizer = optax.adam(1e-2)
    moments = optimizer.init(params)
    jit = (lambda function: function) if has("no-jit") else jax.jit
    values = jit(network.apply)

    def loss(params, target, obs, action, reward, following, terminated, truncated):
        later = values(params if has("undetached") else target, following)
        chooser = values(params, following) if has("double") else later
        best = chooser.argmax(1)
        ended = terminated | truncated if has("one-done-flag") else terminated
        due = reward + task.gamma * ~ended * later[jnp.arange(BATCH), best]
        found = values(params, obs)[jnp.arange(BATCH), action]
        return (optax.huber_loss if has("huber") else optax.squared_error)(found, due).mean()

    @jit
    def update(params, moments, target, batch):
        gradients = jax.grad(loss)(params, target, *batch)
        if has("own-sgd"):
            return jax.tree.map(lambda w, g: w - 0.1 * g, params, gradients), moments
        change, moments = optimizer.update(gradients, moments)
        new = optax.apply_updates(params, change)
        return params if has("step-dropped") else new, moments

    def act(obs, rng):
        return rng.integers(actions) if rng.random() < 0.3 else np.argmax(values(params, obs))

    for count, batch in enumerate(replayed(task, act)):
        params, moments = update(params, moments, target, batch)
        target = params if count % 5 == 0 else target


class Critic(nnx.Module):
    def __init__(self, inputs, rngs):
        self.first, self.last = nnx.Linear(inputs, 16, rngs=rngs), nnx.Linear(16, 1, rngs=rngs)

    def __call__(self, obs, action):
        return self.last(nnx.tanh(self.first(jnp.concatenate([obs, action], -1))))[:, 0]


class Twins(nnx.Module):
    def __init__(self, inputs, rngs):
        self.one, self.other = Critic(inputs, rngs), Critic(inputs, rngs)

    def __call__(self, obs, action):
        return jnp.stack([self.one(obs, action), self.other(obs, action)])


def td3(task, has):
    """NNX. It acts without `jit`."""
    size, rngs = task.make_env().observation_space.shape[0], nnx.Rngs(task.seed)
    layers = nnx.Linear(size, 16, rngs=rngs), nnx.tanh, nnx.Linear(16, 1, rngs=rngs), nnx.tanh
    networks = nnx.Sequential(*layers), Twins(size + 1, rngs)
    targets = nnx.clone(networks)
    optimizers = [nnx.Optimizer(own, optax.adam(1e-2), wrt=nnx.Param) for own in networks]

    @nnx.jit
    def update(networks, targets, optimizers, batch):
        (actor, critics), (obs, action, reward, following, terminated, _) = networks, batch
        later = targets[1](following, targets[0](following))
        due = reward + task.gamma * ~terminated * (later.max(0) if has("larger") else later.min(0))
        gradients = nnx.grad(lambda critics: ((critics(obs, action) - due) ** 2).mean())(critics)
        optimizers[1].update(critics, gradients)
        gradients = nnx.grad(lambda actor, critic: -critic(obs, actor(obs)).mean())
        optimizers[0].update(actor, gradients(actor, critics.one))
        nnx.update(targets, optax.incremental_update(nnx.state(networks), nnx.state(targets), 0.05))

    def act(obs, rng):
        return np.clip(np.asarray(networks[0](obs)) + rng.normal(0, 0.2), -1, 1).astype("f4")

    for batch in replayed(task, act):
        update(networks, targets, optimizers, batch)


class Gaussian(NamedTuple):
    mean: jax.Array
    deviation: jax.Array

    def sample_and_log_prob(self, seed):
        action = self.mean + self.deviation * jax.random.normal(seed, self.mean.shape)
        return action, self.log_prob(action)

    def log_prob(self, action):
        return -0.5 * (((action - self.mean) / self.deviation) ** 2).sum() - self.entropy()

    def entropy(self):
        return jnp.log(self.deviation).sum()


def ppo(env, params, gamma, steps, key, has):
    """Linen, compiled from end to end. The actor and the critic are made from one key."""
    space = env.action_space(params)
    is_discrete = hasattr(space, "n")
    actor, critic = Network(space.n if is_discrete else space.shape[0]), Network(1)

    def policy(weights, obs, mask):
        out = actor.apply(weights["actor"], obs)
        if is_discrete:
            return distrax.Categorical(jnp.where(mask, out, -1e9))
        kind = Gaussian if has("by-hand") else distrax.MultivariateNormalDiag
        return kind(out, jnp.exp(weights["log_std"]))

    def value(weights, obs):
        return critic.apply(weights["critic"], obs)[..., 0]

    def play(weights, carry, key):
        obs, state = carry
        mask = env.action_mask(state) if has("masks") else True
        action, log_prob = policy(weights, obs, mask).sample_and_log_prob(seed=key)
        following, state, reward, *flags, info = env.step(key, state, action, params)
        ended = flags[0] | flags[-1]
        later = value(weights, info["final_observation"]) * ~info["terminated"]
        baseline = value(weights, obs)
        error = reward + gamma * later - baseline
        return (following, state), ((obs, mask, action, log_prob), baseline, error, ended)

    def accumulate(later, step):
        advantage = step[0] + gamma * 0.9 * later * ~step[1]
        return advantage, advantage

    def collect(weights, carry, key):
        keys = jax.random.split(key, ROLLOUT)
        carry, (choices, baselines, *rest) = jax.lax.scan(lambda *a: play(weights, *a), carry, keys)
        advantages = jax.lax.scan(accumulate, 0.0, rest, reverse=True)[1]
        return carry, (*choices, advantages, advantages + baselines)

    def loss(weights, obs, mask, action, old_log_prob, advantage, due):
        distribution = policy(weights, obs, mask)
        ratio = jnp.exp(distribution.log_prob(action) - old_log_prob)
        gain = jnp.minimum(ratio * advantage, ratio.clip(0.8, 1.2) * advantage)
        bonus = (-0.01 if has("entropy-sign") else 0.01) * distribution.entropy()
        return 0.5 * (value(weights, obs) - due) ** 2 - gain - bonus

    def update(carry, key):
        state, games = carry
        keys = jax.random.split(key, COPIES)
        games, batch = jax.vmap(collect, (None, 0, 0))(state.params, games, keys)
        batch = jax.tree.map(jnp.concatenate, batch)

        def epoch(_, state):
            losses = jax.vmap(loss, (None, *[0] * len(batch)))
            gradients = jax.grad(lambda weights: losses(weights, *batch).mean())(state.params)
            return state.apply_gradients(grads=gradients)

        return (jax.lax.fori_loop(0, 8, epoch, state), games), None

    games = jax.vmap(env.reset, (0, None))(jax.random.split(key, COPIES), params)
    weights = {"actor": actor.init(key, games[0]), "critic": critic.init(key, games[0])}
    weights["log_std"] = jnp.full(actor.outputs, -0.5)
    optimizer = optax.chain(optax.clip_by_global_norm(0.1), optax.adam(1e-2))
    state = TrainState.create(apply_fn=None, params=weights, tx=optimizer)
    keys = jax.random.split(key, steps // (COPIES * ROLLOUT))
    return jax.lax.scan(update, (state, games), keys)[0][0].params


def pure_ppo(task, has):
    env, params = task.make_jax_env(legacy_step=has("five-results"))

    def train(key):
        return ppo(env, params, task.gamma, task.steps, key, has)

    key = jax.random.key(task.seed)
    if has("seeds"):
        return jax.jit(jax.vmap(train))(jax.random.split(key, COPIES))
    if has("ahead-of-time"):
        return jax.jit(train).lower(key).compile()(key)
    return jax.jit(train)(key)
