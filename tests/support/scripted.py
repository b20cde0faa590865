"""Scripted trainers: they train nothing, and return a policy whose answers the test dictates."""

import simple_rl_envs
from simple_rl_envs.checks.trainer.probes.game.mdp import CONTROL


def expert(task):
    return simple_rl_envs.reference(task.env_id, **task.env_kwargs).expert()


def contrarian(task, controls=True):
    """Wrong in every question, but right in control questions if `controls`."""
    rules = task.make_base_env().task
    sights = rules._slots[0]
    spared = [
        sights[i] for i, s in enumerate(rules.table.states) if s.topic == CONTROL and controls
    ]
    rights = {sights[i]: state.right or 0 for i, state in enumerate(rules.table.states)}

    def policy(observation):
        slot = int(observation.argmax())
        return (rights[slot] + task.variant + (slot not in spared)) % 2

    return policy
