"""Environments that are not the suite's: they keep the protocol's promises and no others."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from simple_rl_envs.envs import (
    ActionSpec,
    ActionTuple,
    BehaviorSpec,
    create_observation_specs_with_shapes,
)


def spec(size=1, continuous=0, branches=(2,)):
    return BehaviorSpec(
        create_observation_specs_with_shapes([(size,)]), ActionSpec(continuous, branches)
    )


class Opaque:
    """Hides a suite environment behind the bare protocol, and shuffles its rows."""

    def __init__(self, env):
        self._env, self._rng, self._orders = env, np.random.default_rng(0), {}
        self.behavior_specs = env.behavior_specs

    def reset(self, seed=None, options=None):
        self._env.reset(seed, options)
        self._orders = {}

    def step(self):
        self._env.step()
        self._orders = {}

    def get_steps(self, name):
        batches = self._env.get_steps(name)
        orders = self._orders.setdefault(name, [self._rng.permutation(len(b)) for b in batches])
        for batch, order in zip(batches, orders, strict=True):
            for field, value in vars(batch).items():
                if isinstance(value, list):
                    setattr(batch, field, [part[order] for part in value])
                elif value is not None:
                    setattr(batch, field, value[order])
        return batches

    def set_actions(self, name, action):
        back = np.argsort(self._orders[name][0])
        self._env.set_actions(name, ActionTuple(action.continuous[back], action.discrete[back]))


class Row(NamedTuple):
    """One agent's report. `end` is `None` for a decision, or "terminated" or "interrupted"."""

    id: int
    obs: object = 0.0
    reward: float = 0.0
    end: str | None = None
    forbidden: list | None = None
    group: int = 0
    group_reward: float = 0.0
    behavior: str = "A"


class Scripted:
    """Plays a list of rows per step. Its fields are lists and its `reset` takes no arguments.

    Like Unity, it tells a behavior's spec only once an agent of it has reported. `received` holds,
    for each step, the actions by agent id.
    """

    def __init__(self, script, **specs):
        self._script, self._specs = script, specs or {"A": spec()}
        self.behavior_specs = {}
        self.resets = 0

    def reset(self):
        self.resets += 1
        self.received = []
        self._steps = iter(self._script() if callable(self._script) else self._script)
        self._next()

    def step(self):
        self.received.append(self.actions)
        self._next()

    def _next(self):
        self.rows, self.actions = next(self._steps, []), {}
        self.behavior_specs.update({row.behavior: self._specs[row.behavior] for row in self.rows})

    def _rows(self, name, ended):
        return [row for row in self.rows if row.behavior == name and bool(row.end) == ended]

    def get_steps(self, name):
        return self._batch(name, self._rows(name, False)), self._batch(name, self._rows(name, True))

    def _batch(self, name, rows):
        shape = self._specs[name].observation_specs[0].shape
        masked = rows and all(row.forbidden for row in rows)
        return SimpleNamespace(
            obs=[[np.broadcast_to(row.obs, shape).tolist() for row in rows]],
            reward=[row.reward for row in rows],
            agent_id=[row.id for row in rows],
            action_mask=[[row.forbidden for row in rows]] if masked else None,
            interrupted=[row.end == "interrupted" for row in rows],
            group_id=[row.group for row in rows],
            group_reward=[row.group_reward for row in rows],
        )

    def set_actions(self, name, action):
        rows = self._rows(name, False)
        assert rows, "actions for a behavior that asked for none"
        for row, *parts in zip(rows, action.continuous, action.discrete, strict=True):
            self.actions[row.id] = [value for part in parts for value in part.tolist()]
