"""Q-learning in Equinox, whose networks the trace does not read."""

import equinox as eqx
import gymnasium as gym
import jax
import numpy as np
import torch  # noqa: F401 (as scripts do for TensorBoard's writer)

env, rng = gym.make("CartPole-v1"), np.random.default_rng(0)
network = eqx.nn.Linear(4, 2, key=jax.random.key(0))
values = jax.jit(lambda network, obs: network(obs))


@jax.jit
def update(network, obs, action, reward, following, terminated):
    due = reward + 0.99 * (1 - terminated) * network(following).max()
    gradients = jax.grad(lambda own: (own(obs)[action] - due) ** 2)(network)
    return jax.tree.map(lambda weights, gradient: weights - 0.01 * gradient, network, gradients)


obs, _ = env.reset(seed=0)
for _ in range(100_000):
    action = rng.integers(2) if rng.random() < 0.2 else np.asarray(values(network, obs)).argmax()
    following, reward, terminated, truncated, _ = env.step(action)
    network = update(network, obs, action, reward, following, terminated)
    obs = env.reset()[0] if terminated or truncated else following
