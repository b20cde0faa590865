"""A small NumPy trainer, so that the checks have something to check without PyTorch.

It is fitted Q-iteration: play at random, then regress Q on its own Bellman targets again and
again. Q is linear in the observation and a fading trace of earlier ones, with a term for each part
of the action. It sees only what any trainer sees.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from ....envs.protocol.arrays import Array
from ....wrappers.common.rollout import SOLO, Solo, Step, rollout
from ..training_task import TrainingTask

_LEVELS = 5  # Of each continuous action.
_POOL = 6  # Images are averaged over squares of this many pixels a side.
_ITERATIONS = 20
_RIDGE = 0.1


class Experience(NamedTuple):
    """Transitions, one a row, in the order in which they were played."""

    features: Array
    choices: Array
    reward: Array
    next_features: Array
    next_allowed: Array
    terminated: Array
    truncated: Array


class DiscretisedActions:
    """An action space as a list of parts, each with a few values to choose from."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space = space
        halves = list(space.values()) if isinstance(space, spaces.Dict) else [space]
        self.parts = [values for half in halves for values in self._values(half)]
        self.values = np.concatenate(self.parts)
        self._continuous = sum(h.shape[0] for h in halves if isinstance(h, spaces.Box))
        #: Where each part begins, and the last one ends, among `values`.
        self.offsets = [0, *accumulate(map(len, self.parts))]

    def allowed(self, mask: Any) -> Array:
        """Whether each of all values may be chosen, under a mask or `None`."""
        allowed = np.ones(self.offsets[-1], bool)
        if mask is not None:
            discrete = np.hstack(mask["discrete"] if isinstance(mask, Mapping) else mask)
            allowed[-len(discrete) :] = discrete
        return allowed

    def best(self, scores: Array, allowed: Array) -> list[int]:
        """For each part, the place among all values of its allowed value with the top score."""
        scores = np.where(allowed, scores, -np.inf)
        return [start + int(scores[start:stop].argmax()) for start, stop in pairwise(self.offsets)]

    def action(self, choices: Sequence[int]) -> Any:
        """The action that consists of the values in these places."""
        numbers = self.values[choices]
        continuous = numbers[: self._continuous].astype(np.float32)
        discrete = numbers[self._continuous :].astype(np.int64)
        if isinstance(self._space, spaces.Dict):
            return {"continuous": continuous, "discrete": discrete}
        if isinstance(self._space, spaces.Discrete):
            return int(discrete[0])
        return continuous if self._continuous else discrete

    @staticmethod
    def _values(space: Any) -> list[Array]:
        if isinstance(space, spaces.Box):
            return list(np.linspace(space.low, space.high, _LEVELS, axis=1))
        sizes = [space.n] if isinstance(space, spaces.Discrete) else space.nvec
        return [np.arange(size) for size in sizes]


class Learner:
    """The trainer: call it with a task. Its steps are methods, so that each can be broken."""

    #: How much of the trace of earlier observations is left each time that the observation changes.
    fading = 0.5

    def __call__(self, task: TrainingTask) -> GreedyPolicy:
        env = self.make_env(task)
        env = env if task.multi_agent else Solo(env)
        actions = self.make_actions(env.action_space(env.possible_agents[0]))
        experience = self.gather(env, actions, task)
        return self.make_policy(self.fit(experience, actions, task.gamma), actions)

    def make_env(self, task: TrainingTask) -> Any:
        return task.make_env(hold_finished=True) if task.multi_agent else task.make_env()

    def make_actions(self, space: spaces.Space[Any]) -> DiscretisedActions:
        return DiscretisedActions(space)

    def make_policy(self, weights: Array, actions: DiscretisedActions) -> GreedyPolicy:
        return GreedyPolicy(weights, actions, Features(self))

    def encode(self, observation: Array) -> Array:
        """An observation as a vector."""
        if observation.ndim == 1:
            return observation
        channels, height, width = observation.shape
        squares = observation.reshape(channels, height // _POOL, _POOL, width // _POOL, _POOL)
        pooled: Array = squares.mean(axis=(0, 2, 4)).ravel() / 255
        return pooled

    def gather(self, env: Any, actions: DiscretisedActions, task: TrainingTask) -> Experience:
        """Play `task.steps` steps at random."""
        rng, encoder, rows = np.random.default_rng(task.seed), Features(self), []
        features: dict[str, Array] = {}
        allowed: dict[str, Array] = {}
        choices: dict[str, list[int]] = {}

        def act(step: Step) -> dict[str, Any]:
            for a in env.agents:
                choices[a] = actions.best(rng.random(len(allowed[a])), allowed[a])
            return {a: actions.action(choices[a]) for a in env.agents}

        seeds, played = chain([task.seed], repeat(None)), 0
        for step in chain.from_iterable(rollout(env, act, seed) for seed in seeds):
            if not step.actions:
                encoder.forget()
            for a in step.actions or env.agents:
                before, features[a] = features.get(a), encoder.perceive(a, step.observations[a])
                allowed[a] = actions.allowed(step.infos[a].get("action_mask"))
                if step.actions:
                    ends = (step.terminated[a], step.truncated[a])
                    rows.append(
                        (before, choices[a], step.rewards[a], features[a], allowed[a], *ends)
                    )
            if (played := played + bool(step.actions)) == task.steps:
                break
        return Experience(*map(np.array, zip(*rows, strict=True)))

    def fit(self, experience: Experience, actions: DiscretisedActions, gamma: float) -> Array:
        """The weights of Q, with a row for each feature and a column for each of all values."""
        rows, width = experience.features.shape
        chosen = np.zeros((rows, actions.offsets[-1]))
        np.put_along_axis(chosen, experience.choices, 1.0, axis=1)
        inputs = (experience.features[:, :, None] * chosen[:, None, :]).reshape(rows, -1)
        used = np.flatnonzero(inputs.any(axis=0))
        inputs = inputs[:, used]
        inverse = np.linalg.inv(inputs.T @ inputs + _RIDGE * np.eye(len(used)))

        weights = np.zeros((width, actions.offsets[-1]))
        for _ in range(_ITERATIONS):
            scores = np.where(experience.next_allowed, experience.next_features @ weights, -np.inf)
            next_value = np.maximum.reduceat(scores, actions.offsets[:-1], axis=1).sum(axis=1)
            targets = experience.reward + gamma * ~experience.terminated * next_value
            weights.flat[used] = inverse @ (targets @ inputs)
        return weights


class Features:
    """Turns each agent's observations into features, remembering what it has seen."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        #: For each agent: its latest observation, and the trace of those before it.
        self._seen: dict[str, tuple[Array, Array]] = {}

    def forget(self) -> None:
        self._seen.clear()

    def perceive(self, agent: str, observation: Array) -> Array:
        present = self._learner.encode(observation)
        latest, past = self._seen.get(agent, (0 * present, 0 * present))
        if changed := (present != latest).any():
            past = self._learner.fading * (past + latest)
        self._seen[agent] = present, past
        # Q is linear, so each step of waiting that showed the past would dilute what it says later.
        return np.concatenate([present, past * changed])


class GreedyPolicy:
    """Takes the allowed action with the highest Q."""

    def __init__(self, weights: Array, actions: DiscretisedActions, encoder: Features) -> None:
        self._weights, self._actions, self._encoder = weights, actions, encoder

    def reset(self) -> None:
        self._encoder.forget()

    def __call__(self, observation: Any, action_mask: Any = None) -> Any:
        if isinstance(observation, Mapping):
            masks = action_mask or {}
            return {a: self._act(a, seen, masks.get(a)) for a, seen in observation.items()}
        return self._act(SOLO, observation, action_mask)

    def _act(self, agent: str, observation: Array, mask: Any) -> Any:
        scores = self._encoder.perceive(agent, observation) @ self._weights
        return self._actions.action(self._actions.best(scores, self._actions.allowed(mask)))
