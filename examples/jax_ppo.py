"""PPO in JAX, compiled from end to end, that solves Goal and Hybrid and passes the trainer checks.

It takes discrete, continuous and hybrid actions, and masks. It needs the `jax` extra and Optax.
Run it, or `simple-rl check examples/jax_ppo.py --actions hybrid`.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax

import simple_rl_envs
import simple_rl_envs.jax
from simple_rl_envs.checks import check_trainer

NUM_ENVS = 16
ROLLOUT_STEPS = 16
EPOCHS = 6
LEARNING_RATE = 5e-3
GAE_LAMBDA = 0.95
CLIP = 0.2


class Model:
    """An actor and a critic for one observation. Their weights are passed to each call."""

    def __init__(self, env):
        self.space, self.inputs = env.action_space(), env.observation_space().shape[0]
        self.size, self.branches = env.task.spec.action_spec

    def initial_weights(self, key):
        rng = iter(jax.random.split(key, 4))

        def layer(inputs, outputs, scale):
            return jax.random.normal(next(rng), (inputs, outputs)) * scale, jnp.zeros(outputs)

        def network(outputs):
            return [layer(self.inputs, 64, self.inputs**-0.5), layer(64, outputs, 0.01)]

        actor, log_std = network(self.size + sum(self.branches)), np.full(self.size, -0.5, "f4")
        return {"actor": actor, "critic": network(1), "log_std": log_std}

    def value(self, weights, obs):
        return forward(weights["critic"], obs)[0]

    def heads(self, weights, obs, mask):
        """The mean of the continuous part, and the masked logits of each branch."""
        mean, logits = jnp.split(forward(weights["actor"], obs), [self.size])
        return mean, jnp.split(jnp.where(mask, logits, -1e9), np.cumsum(self.branches))[:-1]

    def sample(self, weights, obs, mask, key):
        mean, logits = self.heads(weights, obs, mask)
        key, *keys = jax.random.split(key, 1 + len(logits))
        continuous = mean + jnp.exp(weights["log_std"]) * jax.random.normal(key, mean.shape)
        return continuous, jnp.array([*map(jax.random.categorical, keys, logits)], int)

    def greedy(self, weights, obs, mask):
        mean, logits = self.heads(weights, obs, mask)
        return self.to_env(mean, jnp.array([x.argmax() for x in logits], int))

    def log_prob(self, weights, obs, mask, action):
        (continuous, discrete), (mean, logits) = action, self.heads(weights, obs, mask)
        total = jax.scipy.stats.norm.logpdf(continuous, mean, jnp.exp(weights["log_std"])).sum()
        return total + sum(jax.nn.log_softmax(x)[discrete[i]] for i, x in enumerate(logits))

    def to_env(self, continuous, discrete):
        """The network's action, with its continuous part stretched from [-1, 1] to the bounds."""
        if not self.size:
            return discrete.reshape(self.space.shape)
        box = self.space.spaces["continuous"] if self.branches else self.space
        continuous = box.low + (continuous.clip(-1, 1) + 1) / 2 * (box.high - box.low)
        return {"continuous": continuous, "discrete": discrete} if self.branches else continuous


def forward(layers, x):
    (w1, b1), (w2, b2) = layers
    return jnp.tanh(x @ w1 + b1) @ w2 + b2


def rollout(env, params, model, gamma, weights, obs, state, key):
    """Play one environment for a while, and estimate each step's advantage with GAE."""

    def step(carry, key):
        (obs, state), (act_key, env_key) = carry, jax.random.split(key)
        mask = env.action_mask(state)
        action = model.sample(weights, obs, mask, act_key)
        next_obs, state, reward, terminated, truncated, info = env.step(
            env_key, state, model.to_env(*action), params
        )
        # Only a terminal state is worth nothing. After an end, next_obs is the next episode's.
        next_value = model.value(weights, info["final_observation"]) * ~terminated
        value = model.value(weights, obs)
        error = reward + gamma * next_value - value
        return (next_obs, state), ((obs, mask, action), value, error, terminated | truncated)

    def accumulate(later, step):
        error, ended = step
        advantage = error + gamma * GAE_LAMBDA * later * ~ended
        return advantage, advantage

    keys = jax.random.split(key, ROLLOUT_STEPS)
    (obs, state), (choices, values, errors, ended) = jax.lax.scan(step, (obs, state), keys)
    _, advantages = jax.lax.scan(accumulate, 0.0, (errors, ended), reverse=True)
    return obs, state, (choices, advantages, advantages + values)


def improve(model, optimizer, weights, optimizer_state, batch):
    choices, advantages, returns = jax.tree.map(jnp.concatenate, batch)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    log_prob = jax.vmap(model.log_prob, (None, 0, 0, 0))
    old_log_prob = log_prob(weights, *choices)

    def loss(weights):
        ratio = jnp.exp(log_prob(weights, *choices) - old_log_prob)
        gain = jnp.minimum(ratio * advantages, ratio.clip(1 - CLIP, 1 + CLIP) * advantages)
        values = jax.vmap(model.value, (None, 0))(weights, choices[0])
        return ((values - returns) ** 2).mean() - gain.mean()

    def epoch(_, carry):
        weights, optimizer_state = carry
        change, optimizer_state = optimizer.update(jax.grad(loss)(weights), optimizer_state)
        return optax.apply_updates(weights, change), optimizer_state

    return jax.lax.fori_loop(0, EPOCHS, epoch, (weights, optimizer_state))


def learn(env, params, gamma, steps, seed):
    """Train from scratch, in one compiled call, and return the greedy policy."""
    model, optimizer = Model(env), optax.adam(LEARNING_RATE)
    collect = jax.vmap(partial(rollout, env, params, model, gamma), (None, 0, 0, 0))

    def update(carry, key):
        weights, optimizer_state, obs, state = carry
        obs, state, batch = collect(weights, obs, state, jax.random.split(key, NUM_ENVS))
        return (*improve(model, optimizer, weights, optimizer_state, batch), obs, state), None

    @jax.jit
    def run(key):
        weights_key, reset_key, key = jax.random.split(key, 3)
        weights = model.initial_weights(weights_key)
        first = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, NUM_ENVS), params)
        keys = jax.random.split(key, max(1, steps // (NUM_ENVS * ROLLOUT_STEPS)))
        return jax.lax.scan(update, (weights, optimizer.init(weights), *first), keys)[0][0]

    act = jax.jit(partial(model.greedy, run(jax.random.key(seed))))

    def policy(observation, action_mask=None):
        """As the checks call it: with NumPy arrays, and a mask in Gymnasium's form."""
        parts = jax.tree.leaves(action_mask)
        return jax.device_get(act(observation, np.hstack(parts) > 0 if parts else True))

    return policy


def train(task):
    env, params = task.make_jax_env()
    return learn(env, params, task.gamma, task.steps, task.seed)


def solve(env_id, seed=0):
    """Train in JAX, and score in Gymnasium."""
    env, params = simple_rl_envs.jax.make(env_id)
    return simple_rl_envs.evaluate(learn(env, params, 0.99, 32_768, seed), env_id)


if __name__ == "__main__":
    scores = {name: solve(name) for name in ("Goal", "Hybrid")}
    print({name: round(score.mean_return, 2) for name, score in scores.items()})
    report = check_trainer(train, actions="hybrid", features=["masks"], progress=True)
    print(report)
    raise SystemExit(not (report.passed and all(score.solved for score in scores.values())))
