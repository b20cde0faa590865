"""Traces a `train` function: hands it a task whose environments are marked."""

from __future__ import annotations

import copy
import dataclasses
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import gymnasium as gym
import numpy as np

from ...envs.errors import StateError
from ...envs.protocol.actions import ActionSpec
from ...wrappers import FromGymnasium
from ...wrappers.common.actor import Actor
from ...wrappers.common.options import SHARED_OPTIONS, AdapterOptions
from ...wrappers.spaces.action_codec import ActionCodec
from .probes.playing.run_trial import is_for_the_caller, summary
from .settings import Settings
from .trace.diagnosis.run import Acting
from .trace.evidence import Seen
from .trace.marking.marked_env import make_marked_env
from .trace.marking.observations import Form
from .trace.result import Trace
from .trace.session import PATIENCE, Session
from .training_task import Policy, Trainer, TrainingTask

#: The `name` of the task that a trainer is traced on.
NAME = "Trace"

_ID = "SimpleRLTrace/Marked-v0"
# The first budget is enough unless the trainer warms up for longer. The last only gets a policy.
_STEPS, _STEPS_PAST_WARM_UP, _STEPS_FOR_A_POLICY = 4096, 65_536, 256
_ACTIONS = {"discrete": (0, 1), "continuous": (1, 0), "hybrid": (1, 1)}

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
        return False

    @property
    def env_id(self) -> str:
        return f"{__name__}:{_ID}"

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return {"actions": self.actions, "features": self.features, "key": self._key}

    @property
    def _key(self) -> tuple[int, int]:
        return self.process, self.variant

    def make_vec(self, num_envs: int, **options: Any) -> Any:
        vector = {name: options.pop(name) for name in ["autoreset_mode"] if name in options}
        return gym.vector.SyncVectorEnv([lambda: self.make_env(**options)] * num_envs, **vector)

    def make_base_env(self, **options: Any) -> Any:
        if options.get("num_envs", 1) != 1:
            raise StateError("The marked environment has one copy behind the step protocol.")
        return FromGymnasium(self.make_env(), self.name)

    def make_jax_env(self, **options: Any) -> Any:
        raise StateError("The trace reads PyTorch trainers only.")


def trace_function(train: Trainer, settings: Settings) -> Trace:
    """Train on the marked environment until the evidence is in, and try the returned policy."""
    began = time.process_time()
    for steps in (_STEPS, _STEPS_PAST_WARM_UP):
        with _training(train, settings, steps) as (session, policy, error):
            if policy is not None:
                session.acting = _acting(policy, settings, session, session)
            trace = session.result()
        if session.done or error or trace.status != "not seen" or not session.uses_torch():
            break
    if policy is None and not error and trace.method:
        with _training(train, settings, _STEPS_FOR_A_POLICY, read=False) as (second, policy, _):
            session.acting = policy and _acting(policy, settings, second, session)
        trace = session.result()
    if trace.status == "not seen" and (error or not session.journal.steps):
        elsewhere = "no marked environment was stepped in this process"
        reason = f"train raised {error}" if error else elsewhere
        trace = dataclasses.replace(trace, reason=reason)
    return dataclasses.replace(trace, seconds=round(time.process_time() - began, 2))


@contextmanager
def _training(
    train: Trainer, settings: Settings, steps: int, read: bool = True
) -> Iterator[tuple[Session, Policy | None, str]]:
    """The session with its hooks still in, the policy if `train` returned, and any error."""

    def stop() -> None:
        raise _EvidenceIsIn

    session = Session(
        stop, seed=settings.seed, gamma=settings.gamma, masks=_masks(settings), shares_process=True
    )
    if not read:
        session.done, session.deadline = True, time.time() + PATIENCE
    task = TraceTask(
        NAME,
        settings.actions,
        settings.gamma,
        steps,
        settings.seed % 2**24,
        next(_numbers),
        tuple(settings.features),
        os.getpid(),
    )
    _sessions[task._key] = session
    policy, error = None, ""
    try:
        try:
            policy = train(task)
        except _EvidenceIsIn:
            pass
        except BaseException as raised:
            if is_for_the_caller(raised):
                raise
            error = summary(raised)
        yield session, policy if callable(policy) else None, error
    finally:
        del _sessions[task._key]
        session.close()


def _masks(settings: Settings) -> bool:
    return "masks" in settings.features and settings.actions == "discrete"


def _make(actions: str, features: tuple[str, ...], key: tuple[int, int], **options: Any) -> Any:
    """The entry point of the marked environment. It has the kinds of space that the probes have."""
    session = _sessions.get((key[0], key[1])) if key[0] == os.getpid() else None
    if session is None:  # In a worker process, which the trace cannot see into.
        session = Session(lambda: None)
        session.done = True
    masks, (continuous, discrete) = "masks" in features and actions == "discrete", _ACTIONS[actions]
    shared = AdapterOptions(**{name: options[name] for name in options if name in SHARED_OPTIONS})
    action_space = ActionCodec(ActionSpec(continuous, (2 + masks,) * discrete), shared).space
    observation_space = _observation_space("images" in features)
    session.add_action_space(action_space)
    return make_marked_env(gym, session, observation_space, action_space, masks=masks)


def _observation_space(images: bool) -> gym.spaces.Box:
    if images:
        return gym.spaces.Box(0, 255, (3, 36, 48), np.uint8)
    return gym.spaces.Box(0.0, 1.0, (8,), np.float32)


def _acting(policy: Policy, settings: Settings, session: Session, first: Session) -> Acting | None:
    """Give the policy observations that training has seen, and watch what its networks get."""
    if session.watcher is None or session.journal.steps < _STEPS_FOR_A_POLICY / 2:
        return None
    evidence, networks = session.evidence, session.watcher.networks
    kept = {name: copy.copy(getattr(evidence, name)) for name in ("forms", "counts", "places")}
    trained = {changes[-1][0] for changes in evidence.forms.values()}
    # Statistics that are first updated at the very end have left training's own inputs raw.
    ever = {form for changes in first.evidence.forms.values() for form, _ in changes}
    comparable = len(trained) == 1 and (Form.RESCALED in trained or ever == trained)
    comparable &= evidence.counts[Seen.UNRECOGNISED] < session.journal.steps / 4
    networks.marking, actor, forms = False, Actor(policy), []
    make = session.observations.maker(_observation_space("images" in settings.features))
    evidence.places.pop(Seen.TRAIN_MODE, None)
    with suppress(Exception), warnings.catch_warnings():  # A policy that raises fails the probes.
        warnings.simplefilter("ignore")
        for index in session.journal.taken()[-24:]:
            evidence.forms, before = {}, evidence.counts[Seen.UNRECOGNISED]
            actor.reset()
            actor.act(make(index), np.ones(3, np.int8) if _masks(settings) else None)
            unknown = evidence.counts[Seen.UNRECOGNISED] > before
            seen = [changes[-1][0].value for changes in evidence.forms.values()]
            forms.append(seen[0] if seen else "in a form of its own" * unknown)
    train_mode = evidence.places.get(Seen.TRAIN_MODE, "")
    vars(evidence).update(kept)
    form = next((form for form in set(forms) if forms.count(form) > 0.75 * len(forms)), "")
    return Acting(train_mode, form, trained.pop().value if comparable else "")


gym.register(_ID, f"{__name__}:_make", order_enforce=False, disable_env_checker=True)
