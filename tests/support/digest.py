"""A fingerprint of the episodes that an id plays for one seed."""

import hashlib

import numpy as np

import simple_rl_envs
from simple_rl_envs.envs import ActionTuple


def episode_digest(env_id, seed=7, steps=120):
    """Hash all that the protocol reports. No generator makes the actions, so none can drift."""
    digest = hashlib.sha256()
    with simple_rl_envs.make(env_id, num_envs=2) as env:
        env.reset(seed=seed)
        for step in range(steps):
            for name, spec in env.behavior_specs.items():
                decisions, terminals = env.get_steps(name)
                for batch in (decisions, terminals):
                    for array in (*batch.obs, batch.reward, batch.agent_id, batch.group_reward):
                        digest.update(array.tobytes())
                for array in (terminals.interrupted, *(decisions.action_mask or ())):
                    digest.update(array.tobytes())
                env.set_actions(name, _actions(spec.action_spec, decisions.agent_id, step))
            env.step()
    return digest.hexdigest()[:16]


def _actions(spec, agents, step):
    mixed = agents[:, None].astype(np.int64) * 5 + step // 7
    continuous = (mixed + np.arange(spec.continuous_size)) % 9 / 4 - 1
    discrete = (mixed + np.arange(spec.discrete_size)) % np.array(spec.discrete_branches, int)
    return ActionTuple(continuous, discrete)
