"""What is raced against what. Actions are made beforehand, and validation stays on."""

import importlib
import importlib.util
import os
import pkgutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pettingzoo

import simple_rl_envs

#: Does one batch of work, and returns how many steps of one agent (or one environment) that was.
Run = Callable[[], int]

GOAL, GROUP = "SimpleRL/Goal-v0", "SimpleRL/Group-v0"
IMAGES = (256, 84, 84, 3)


class Case(NamedTuple):
    """Ours and its peer. Both are built only when they are run."""

    name: str
    peer_name: str
    ours: Callable[[], Run]
    peer: Callable[[], Run]


def samples(space: gym.Space[Any], count: int) -> list[Any]:
    space.seed(0)
    return [space.sample() for _ in range(count)]


def single(env_id: str) -> Run:
    env = gym.make(env_id)
    env.reset(seed=0)
    actions = samples(env.action_space, 4000)

    def run() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return len(actions)

    return run


def vector(env_id: str, rows: int, steps: int = 300, **options: Any) -> Run:
    env = gym.make_vec(env_id, rows, **options)
    env.reset(seed=0)
    actions = samples(env.action_space, steps)

    def run() -> int:
        for action in actions:
            env.step(action)
        return steps * rows

    return run


def protocol(rows: int) -> Run:
    env = simple_rl_envs.make(GOAL, num_envs=rows, backend="numpy")
    env.reset(seed=0)
    rng, spec = np.random.default_rng(0), env.behavior_specs["Simple"].action_spec
    actions = [spec.random_action(rows, rng) for _ in range(300)]

    def run() -> int:
        for action in actions:
            env.get_steps("Simple")
            env.set_actions("Simple", action)
            env.step()
        return len(actions) * rows

    return run


def parallel(env: Any, steps: int = 200) -> Run:
    env.reset(seed=0)
    agents, rng = env.possible_agents, np.random.default_rng(0)
    choices = rng.integers(env.action_space(agents[0]).n, size=(steps, len(agents)))
    actions = [dict(zip(agents, row, strict=True)) for row in choices]

    def run() -> int:
        for action in actions:
            env.step(action)
            if not env.agents:
                env.reset()
        return steps * len(agents)

    return run


def group(agents: int, steps: int = 200) -> Run:
    return parallel(pettingzoo.make("parallel", GROUP, num_agents=agents, backend="numpy"), steps)


def simple_spread() -> Run:
    names = [
        module.name for module in pkgutil.iter_modules(importlib.import_module("mpe2").__path__)
    ]
    newest = max(name for name in names if name.startswith("simple_spread_v"))
    return parallel(importlib.import_module(f"mpe2.{newest}").parallel_env())


class DoNothing(pettingzoo.ParallelEnv):
    """Reads no action and has no rules. It only returns five fresh dicts, as the API demands."""

    def __init__(self, agents: int) -> None:
        self.agents = self.possible_agents = [f"agent_{i}" for i in range(agents)]

    def action_space(self, agent: str) -> gym.spaces.Discrete:
        return gym.spaces.Discrete(2)

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        return self.step({})[::4]

    def step(self, actions: Any) -> Any:
        agents = self.agents
        return (
            {agent: np.zeros(1, np.float32) for agent in agents},
            dict.fromkeys(agents, 0.0),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, False),
            {agent: {} for agent in agents},
        )


def scanned(library: str, env_id: str, rows: int) -> Run:
    """Steps under `vmap` and `scan`. All that a trainer stores is returned, and so computed."""
    import jax

    env, params = importlib.import_module(library).make(env_id)
    steps = min(2**18 // rows, 4096)
    key = jax.random.key(0)
    actions = jax.random.randint(jax.random.key(1), (steps, rows), 0, 2)
    _, state = jax.vmap(env.reset, (0, None))(jax.random.split(key, rows), params)

    @jax.jit
    def play(state: Any, key: Any, actions: Any, params: Any) -> Any:
        def step(carry: Any, action: Any) -> Any:
            state, key = carry
            key, own = jax.random.split(key)  # As trainers do. Keys made beforehand flatter us.
            obs, state, reward, terminated, truncated, info = jax.vmap(env.step, (0, 0, 0, None))(
                jax.random.split(own, rows), state, action, params
            )
            return (state, key), (obs, reward, terminated, truncated, info["final_observation"])

        return jax.lax.scan(step, (state, key), actions)

    def run() -> int:
        jax.block_until_ready(play(state, key, actions, params))
        return steps * rows

    return run


def fill() -> Run:
    def run() -> int:
        for _ in range(30):
            np.full(IMAGES, 7, np.uint8)
        return 30 * IMAGES[0]

    return run


def start(env_id: str) -> Run:
    script = (
        f"import gymnasium as g; e = g.make({env_id!r}); e.reset(); e.step(e.action_space.sample())"
    )

    # An installed package has its bytecode; a checkout needs leave to write it.
    environ = {name: os.environ[name] for name in os.environ.keys() - {"PYTHONDONTWRITEBYTECODE"}}

    def run() -> int:
        subprocess.run([sys.executable, "-c", script], check=True, env=environ)
        return 1

    return run


def cases() -> Iterator[Case]:
    cartpole = "CartPole-v1"
    for name in ("GoalDiscrete", "Goal"):
        ours = partial(single, f"SimpleRL/{name}-v0")
        yield Case(f"gym.make, {name}", cartpole, ours, partial(single, cartpole))
    for backend in filter(importlib.util.find_spec, ("numpy", "numba")):
        for rows in (16, 256, 4096):
            ours, peer = (
                partial(vector, GOAL, rows, backend=backend),
                partial(vector, cartpole, rows),
            )
            yield Case(f"make_vec, {rows:,} rows, {backend}", f"vector {cartpole}", ours, peer)
    own_vector = partial(vector, GOAL, 4096, backend="numpy")
    yield Case("get_steps, 4,096 agents", "our vector", partial(protocol, 4096), own_vector)
    yield Case("Parallel, 3 agents", "simple_spread", partial(group, 3), simple_spread)
    idle = partial(parallel, DoNothing(256))
    yield Case("Parallel, 256 agents", "doing nothing", partial(group, 256), idle)
    visual = partial(vector, "SimpleRL/Visual-v0", IMAGES[0], 30, image_size=IMAGES[1:3])
    yield Case("Visual, 256 rows of 84x84x3", "filling an array", visual, fill)
    ours, peer = partial(start, f"simple_rl_envs:{GOAL}"), partial(start, cartpole)
    yield Case("process start to first step", cartpole, ours, peer)
    many, few = (partial(vector, GOAL, rows, 100, backend="numpy") for rows in (40_960, 4096))
    yield Case("make_vec, 40,960 rows", "4,096 rows", many, few)
    yield Case("Parallel, 2,560 agents", "256 agents", partial(group, 2560), partial(group, 256))
    # Last, so that what JAX and gymnax do to the process cannot touch the others.
    for rows in (1, 16, 256, 4096) if importlib.util.find_spec("gymnax") else ():
        ours = partial(scanned, "simple_rl_envs.jax", "SimpleRL/Memory-v0", rows)
        peer = partial(scanned, "gymnax", "MemoryChain-bsuite", rows)
        name = f"JAX, Memory, {rows:,} row{'s' * (rows > 1)}"
        yield Case(name, "gymnax's MemoryChain", ours, peer)
