"""Seeded random play through the protocol and through the adapters."""

import numpy as np


def protocol_history(env, steps, seed=0):
    """Every behavior's steps now, and after each of `steps` random actions."""
    rng = np.random.default_rng(seed)
    history = [{name: env.get_steps(name) for name in env.behavior_specs}]
    for _ in range(steps):
        for name, spec in env.behavior_specs.items():
            env.set_actions(name, spec.action_spec.random_action(len(history[-1][name][0]), rng))
        env.step()
        history.append({name: env.get_steps(name) for name in env.behavior_specs})
    return history


def gymnasium_history(env, steps, seed=0):
    """What a single environment returns, with a plain reset after each end."""
    env.action_space.seed(seed)
    history = []
    for _ in range(steps):
        history.append(env.step(env.action_space.sample()))
        if history[-1][2] or history[-1][3]:
            history.append(env.reset())
    return history


def vector_history(env, steps, seed=0):
    """What a vector environment returns. With autoreset off, ended rows are reset by mask."""
    env.action_space.seed(seed)
    history = []
    for _ in range(steps):
        history.append(env.step(env.action_space.sample()))
        ended = history[-1][2] | history[-1][3]
        if ended.any() and env.metadata["autoreset_mode"].name == "DISABLED":
            history.append(env.reset(options={"reset_mask": ended}))
    return history


def parallel_history(env, steps, seed=0):
    """What a PettingZoo Parallel environment returns, with a plain reset after each end."""
    for number, agent in enumerate(env.possible_agents):
        env.action_space(agent).seed(seed + number)
    history = []
    for _ in range(steps):
        history.append(env.step({agent: env.action_space(agent).sample() for agent in env.agents}))
        history.append(list(env.agents))
        if not env.agents:
            history.append(env.reset())
    return history
