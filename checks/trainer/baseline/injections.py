"""The built-in learner, broken in one way for each fault."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import Wrapper, spaces

from ....envs.protocol.arrays import Array
from ..training_task import TrainingTask
from .learner import DiscretisedActions, Experience, Features, GreedyPolicy, Learner


class _Corrupting(Learner):
    """A learner whose experience is damaged on its way to the fit."""

    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        raise NotImplementedError

    def gather(self, env: Any, actions: DiscretisedActions, task: TrainingTask) -> Experience:
        return self.corrupt(super().gather(env, actions, task), task)


class WrongSign(_Corrupting):
    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        return data._replace(reward=-data.reward)


class StaleObservation(_Corrupting):
    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        return data._replace(features=np.roll(data.features, 1, axis=0))


class LastPartFrozen(Learner):
    def fit(self, experience: Experience, actions: DiscretisedActions, gamma: float) -> Array:
        weights = super().fit(experience, actions, gamma)
        if len(actions.parts) > 1:
            weights[:, actions.offsets[-2] :] = 0.0
        return weights


class BoundsAssumed(Learner):
    def make_actions(self, space: spaces.Space[Any]) -> DiscretisedActions:
        actions = super().make_actions(space)
        actions.values = actions.values.clip(-1, 1)
        return actions


class NoBootstrap(Learner):
    def fit(self, experience: Experience, actions: DiscretisedActions, gamma: float) -> Array:
        return super().fit(experience, actions, 0.0)


class GammaHalved(Learner):
    def fit(self, experience: Experience, actions: DiscretisedActions, gamma: float) -> Array:
        return super().fit(experience, actions, gamma / 2)


class RandomCritic(_Corrupting):
    """At a time limit it bootstraps from a critic that keeps its first, random weights."""

    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        critic = np.random.default_rng(task.seed).normal(0, 0.25, data.features.shape[1])
        reward = data.reward + task.gamma * data.truncated * (data.next_features @ critic)
        return data._replace(reward=reward, terminated=data.terminated | data.truncated)


class _NeverTruncated(Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, _, info = self.env.step(action)
        return observation, reward, terminated, False, info


class TruncatedIgnored(Learner):
    def make_env(self, task: TrainingTask) -> Any:
        env = super().make_env(task)
        return env if task.multi_agent else _NeverTruncated(env)


class GammaIgnored(Learner):
    def fit(self, experience: Experience, actions: DiscretisedActions, gamma: float) -> Array:
        return super().fit(experience, actions, 1.0)


class TerminalIgnored(_Corrupting):
    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        return data._replace(terminated=np.zeros_like(data.terminated))


class FlagsMerged(_Corrupting):
    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        return data._replace(terminated=data.terminated | data.truncated)


class FinalObservationLost(_Corrupting):
    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        following = np.roll(data.features, -1, axis=0)
        seen = np.where(data.truncated[:, None], following, data.next_features)
        return data._replace(next_features=seen)


class DummyStepStored(_Corrupting):
    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        if task.multi_agent:  # Parallel environments do not reset themselves.
            return data
        ends = np.flatnonzero((data.terminated | data.truncated)[:-1])
        never = np.zeros(len(ends), bool)
        dummies = Experience(
            features=data.next_features[ends],
            choices=data.choices[ends + 1],
            reward=np.zeros(len(ends)),
            next_features=data.features[ends + 1],
            next_allowed=np.ones_like(data.next_allowed[ends]),
            terminated=never,
            truncated=never,
        )
        return Experience(*map(np.concatenate, zip(data, dummies, strict=True)))


class UnmaskedTargets(_Corrupting):
    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        return data._replace(next_allowed=np.ones_like(data.next_allowed))


class _Unforgetting(Features):
    def forget(self) -> None:
        pass


class NeverReset(Learner):
    def make_policy(self, weights: Array, actions: DiscretisedActions) -> GreedyPolicy:
        return GreedyPolicy(weights, actions, _Unforgetting(self))


class NoTrace(Learner):
    fading = 0.0


class PixelsRoundedAway(Learner):
    def encode(self, observation: Array) -> Array:
        return super().encode(observation // 255 if observation.ndim > 1 else observation)


class RewardsPassedAlong(_Corrupting):
    def corrupt(self, data: Experience, task: TrainingTask) -> Experience:
        by_step = data.reward.reshape(task.steps, -1)
        return data._replace(reward=np.roll(by_step, 1, axis=1).ravel())


class OwnRewardOnly(Learner):
    """An agent's trajectory is closed when it leaves."""

    def make_env(self, task: TrainingTask) -> Any:
        return task.make_env()
