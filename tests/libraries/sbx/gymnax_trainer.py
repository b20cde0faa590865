"""A script that is compiled from end to end, on an environment of gymnax."""

import gymnax
import jax
from gymnax.wrappers import LogWrapper

from support.flax_trainers import ppo

env, params = gymnax.make("CartPole-v1")
train = jax.jit(lambda key: ppo(LogWrapper(env), params, 0.99, 10**7, key, lambda name: False))
train(jax.random.key(0))
