"""Makes the libraries' vector environments step single environments, all in this process."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from .imports import after_import

# It has Atari's preprocessing built in, and so other spaces than the single environment.
_ALE = "ale_py.vector_env"
_ATARI_STEPS = 27_000  # The usual half hour of play, with four frames a step.


def install() -> None:
    """It takes effect as each library is imported."""
    for library in ("gymnasium", "gym"):
        after_import(library, _take_over)
    after_import("gymnasium.experimental.vector", _in_process_gym)  # For `make_vec` of 0.29.
    after_import("stable_baselines3.common.vec_env", _in_process_sb3)
    after_import("tianshou.env.venvs", _in_process_tianshou)
    after_import(_ALE, _take_over_ale)


def is_vector(kind: type[Any]) -> bool:
    """Before Gymnasium 1, a vector environment is an `Env` too."""
    return any(base.__name__ == "VectorEnv" for base in kind.__mro__)


def _take_over(library: Any) -> None:
    _in_process_gym(library.vector)
    if hasattr(library, "make_vec"):
        registration = library.envs.registration
        library.make_vec = library.envs.make_vec = _synchronous(library.make_vec, registration)
        registration.make_vec = library.make_vec


def _take_over_ale(module: Any) -> None:
    """Its compiled copies give way to single environments with the same spaces."""
    gymnasium, kind = module.gymnasium, module.AtariVectorEnv
    original = kind.__init__

    class Atari(gymnasium.Env):  # type: ignore[misc, name-defined]
        def __init__(self, vector: Any, number: int) -> None:
            self.observation_space = vector.single_observation_space
            self.action_space = vector.single_action_space
            self._observation = self.observation_space.low
            self._info = {
                "env_id": number,
                "lives": 1,
                "frame_number": 0,
                "episode_frame_number": 0,
            }

        def reset(self, **options: Any) -> Any:
            return self._observation, self._info

        def step(self, action: Any) -> Any:
            return self._observation, 0.0, False, False, self._info

    def limited(vector: Any, number: int) -> Any:
        return gymnasium.wrappers.TimeLimit(Atari(vector, number), _ATARI_STEPS)

    @wraps(original)
    def init(env: Any, *arguments: Any, **options: Any) -> None:
        original(env, *arguments, **options)
        if env.batch_size != env.num_envs:  # It answers for whichever copies are ready first.
            return
        makers = [partial(limited, env, number) for number in range(env.num_envs)]
        mode = env.metadata["autoreset_mode"]
        copies = gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode)
        sent: list[Any] = []

        def step(actions: Any) -> Any:
            observations, rewards, terminated, truncated, infos = copies.step(actions)
            if "final_obs" in infos:  # ALE gives a whole batch, and Gymnasium `None` for the rest.
                finals = observations.copy()
                for row in infos["_final_obs"].nonzero()[0]:
                    finals[row] = infos["final_obs"][row]
                infos["final_obs"] = finals
            return observations, rewards, terminated, truncated, infos

        env.reset, env.step = copies.reset, step
        env.send, env.recv = sent.append, lambda: step(sent.pop())

    kind.__init__ = init


def _synchronous(original: Callable[..., Any], registration: Any) -> Callable[..., Any]:
    """A vector entry point would build no single environment."""

    @wraps(original)
    def make_vec(*arguments: Any, **options: Any) -> Any:
        call = inspect.signature(original).bind(*arguments, **options)
        mode = call.arguments.get("vectorization_mode")
        mode, spec = getattr(mode, "value", mode), call.arguments["id"]
        spec = registration._find_spec(spec) if isinstance(spec, str) else spec
        if mode in (None, "vector_entry_point") and _ALE in str(spec.vector_entry_point):
            return original(*arguments, **options)
        if mode != "async":
            call.arguments["vectorization_mode"] = "sync"
        others = call.arguments.get("kwargs", {})
        if "autoreset_mode" in others:
            vector = {"autoreset_mode": others.pop("autoreset_mode")}
            call.arguments["vector_kwargs"] = (call.arguments.get("vector_kwargs") or {}) | vector
        return original(*call.args, **call.kwargs)

    return make_vec


def _in_process_gym(module: Any) -> None:
    _run_in_process(module.AsyncVectorEnv, module.SyncVectorEnv)


def _in_process_sb3(module: Any) -> None:
    _run_in_process(module.SubprocVecEnv, module.DummyVecEnv)


def _in_process_tianshou(module: Any) -> None:
    for name in ("SubprocVectorEnv", "ShmemVectorEnv", "RayVectorEnv"):
        _run_in_process(getattr(module, name), module.DummyVectorEnv)


def _run_in_process(parallel: Any, serial: type[Any]) -> None:
    """Make one class build the other, with those of its arguments that both take."""
    accepted = inspect.signature(serial.__init__).parameters
    signature = inspect.signature(parallel.__init__)

    class InProcess(serial):  # type: ignore[misc]
        if not hasattr(serial, "step_async"):

            def step_async(self, actions: Any) -> None:
                self._actions = actions

            def step_wait(self, timeout: float | None = None) -> Any:
                return self.step(self._actions)

    def new(cls: type[Any], *arguments: Any, **options: Any) -> Any:
        if cls is not parallel:  # A subclass has methods that count on its processes.
            return object.__new__(cls)
        given = signature.bind(None, *arguments, **options).arguments
        return InProcess(**{n: given[n] for n in given if n in accepted and n != "self"})

    parallel.__new__ = staticmethod(new)
