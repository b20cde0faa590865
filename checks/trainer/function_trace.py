"""Traces a `train` function: hands it a task whose environments are marked."""

from __future__ import annotations

import dataclasses
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import gymnasium as gym
import numpy as np

from ...envs.errors import StateError
from ...wrappers.common.actor import Actor
from ...wrappers.common.rollout import Solo
from .driver import Traced, trace_runs
from .marked_tasks import (
    Copies,
    MarkedParallelEnv,
    ProtocolSpaces,
    action_space,
    has_masks,
    observation_space,
)
from .probes.playing.run_trial import is_for_the_caller, summary
from .settings import Settings
from .trace.recording import NEVER, Options, Recording, Stop
from .trace.session import Session
from .trace.stand_in.marked_env import make_marked_env
from .training_task import Policy, Trainer, TrainingTask

#: The `name` of the task that a trainer is traced on.
NAME = "Trace"

_ID = "SimpleRLTrace/Marked-v0"
# The first budget is enough unless the trainer warms up for longer. The last only gets a policy.
_STEPS, _STEPS_PAST_WARM_UP, _STEPS_FOR_A_POLICY = 4096, 65_536, 256
# The returned policy is given so many of the observations that it was last trained on.
_TRIED = 24

_sessions: dict[tuple[int, int], Session] = {}  # By process, and by the task's number there.
_numbers = count()


class _EvidenceIsIn(BaseException):
    """Ends `train`. It is no `Exception`, so that the trainer does not catch it."""


@dataclass(frozen=True)
class TraceTask(TrainingTask):
    """A task like a probe's. Its `variant` finds the trace that its environments belong to."""

    features: tuple[str, ...] = ()
    process: int = 0

    @property
    def multi_agent(self) -> bool:
        return self.always_multi_agent

    @property
    def env_id(self) -> str:
        return f"{__name__}:{_ID}"

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return {"actions": self.actions, "features": self.features, "key": self._key}

    @property
    def _key(self) -> tuple[int, int]:
        return self.process, self.variant

    def make_env(self, **options: Any) -> Any:
        if self.multi_agent:
            return MarkedParallelEnv(_session(self._key), self.actions, self.features, **options)
        return super().make_env(**options)

    def make_vec(self, num_envs: int, **options: Any) -> Any:
        if self.multi_agent:
            return super().make_vec(num_envs, **options)
        vector = {name: options.pop(name) for name in ["autoreset_mode"] if name in options}
        return gym.vector.SyncVectorEnv([lambda: self.make_env(**options)] * num_envs, **vector)

    def make_base_env(self, **options: Any) -> Any:
        envs = [self.make_env() for _ in range(options.get("num_envs", 1))]
        parallel = envs if self.multi_agent else list(map(Solo, envs))
        return Copies(parallel, self.name, ProtocolSpaces(self.actions, self.features))

    def make_jax_env(self, **options: Any) -> Any:
        if self.multi_agent:
            raise StateError("The trace has no stand-in for several agents in JAX.")
        masks = has_masks(self.actions, self.features)
        name = "Image" if "images" in self.features else "Mask" if masks else "Cue"
        probe = TrainingTask(name, self.actions, self.gamma, self.steps, self.seed, 0)
        real, params = probe.make_jax_env(**options)
        return _session(self._key).make_pure_env(gym, real, params, masks=masks), params


def trace_function(train: Trainer, settings: Settings) -> Traced:
    """Train on the stand-in until the evidence is in, and try the returned policy."""
    options = Options(settings.seed, settings.gamma, _masks(settings))
    return trace_runs(partial(_record, train, settings), options)


def _record(train: Trainer, settings: Settings, options: Options, again: bool) -> Recording:
    recording = _attempt(train, settings, options, _STEPS_PAST_WARM_UP if again else _STEPS)
    has_updated = recording.networks is not None and len(recording.networks.updates.time) > 0
    if recording.stop is not Stop.ENOUGH or not has_updated or settings.multi_agent:
        return recording
    second = _attempt(train, settings, options, _STEPS_FOR_A_POLICY)
    seconds = round(recording.seconds + second.seconds, 2)
    return dataclasses.replace(
        recording, seconds=seconds, second_run=second if len(second.tried) else None
    )


def _attempt(train: Trainer, settings: Settings, options: Options, steps: int) -> Recording:
    def stop() -> None:
        raise _EvidenceIsIn

    session = Session(stop, options)
    if steps == _STEPS_FOR_A_POLICY:
        session.last_step = _STEPS  # A whole rollout may be longer than the budget.
    seed, features = settings.seed % 2**24, tuple(settings.features)
    task = TraceTask(
        *(NAME, settings.actions, settings.gamma, steps, seed, next(_numbers)),
        features=features,
        process=os.getpid(),
        always_multi_agent=settings.multi_agent,
    )
    _sessions[task._key] = session
    try:
        try:
            policy = train(task)
            if callable(policy) and not settings.multi_agent:
                _try(policy, settings, session)
        except _EvidenceIsIn:
            pass
        except BaseException as raised:
            if is_for_the_caller(raised):
                raise
            session.trouble = f"train raised {summary(raised)}"
        return session.recording()
    finally:
        del _sessions[task._key]
        session.close()


def _masks(settings: Settings) -> bool:
    return has_masks(settings.actions, tuple(settings.features))


def _session(key: tuple[int, int]) -> Session:
    session = _sessions.get((key[0], key[1])) if key[0] == os.getpid() else None
    if session is None:  # In a worker process, which the trace cannot see into.
        session = Session(lambda: None, Options())
        session.stop = Stop.ENOUGH
    return session


def _make(actions: str, features: tuple[str, ...], key: tuple[int, int], **options: Any) -> Any:
    """The entry point of the marked environment."""
    spaces = observation_space(features), action_space(actions, features, options)
    (session := _session(key)).prepare()
    return make_marked_env(gym, session, *spaces, masks=has_masks(actions, features))


def _try(policy: Policy, settings: Settings, session: Session) -> None:
    """Give the policy observations that training has seen, to record what its networks get."""
    if session.recorder is None:
        return
    session.recorder.pause(False)
    make, actor = (
        session.observations.maker(observation_space(tuple(settings.features))),
        Actor(policy),
    )
    taken = [
        index for index, entry in enumerate(session.journal.entries) if entry.stepped_at < NEVER
    ]
    with suppress(Exception), warnings.catch_warnings():  # A policy that raises fails the probes.
        warnings.simplefilter("ignore")
        for index in taken[-_TRIED:]:
            actor.reset()
            session.tried.append((session.journal.now(), index))
            actor.act(make(index), np.ones(3, np.int8) if _masks(settings) else None)


gym.register(_ID, f"{__name__}:_make", order_enforce=False, disable_env_checker=True)
