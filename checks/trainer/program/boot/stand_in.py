"""Hands the program a stand-in for whatever it asks `make` for, and keeps all copies in process."""

from __future__ import annotations

import copy
import inspect
import re
import threading
from collections.abc import Callable
from functools import partial, wraps
from types import ModuleType
from typing import Any, TypeAlias

from .imports import after_import

#: Makes the stand-in from the library, the real environment, and whether steps have four results.
Maker: TypeAlias = Callable[[ModuleType, Any, bool], Any]

_making = threading.local()


def install(maker: Maker) -> None:
    """Take over `make` in Gymnasium and `gym`, and the vector environments that use processes."""
    for library in ("gymnasium", "gym"):
        after_import(library, partial(_take_over, maker))
    after_import("stable_baselines3.common.vec_env", _in_process_sb3)
    after_import("tianshou.env.venvs", _in_process_tianshou)


def _take_over(maker: Maker, library: Any) -> None:
    registration, original = library.envs.registration, library.make
    version = tuple(map(int, re.findall(r"\d+", library.__version__)[:2]))
    four_results = library.__name__ == "gym" and version < (0, 26)

    @wraps(original)
    def make(*arguments: Any, **options: Any) -> Any:
        if getattr(_making, "busy", False):  # One environment may be built on another.
            return original(*arguments, **options)
        _making.busy = True
        try:
            if options.get("render_mode") == "human":
                options["render_mode"] = None
            real = original(*arguments, **options)
        finally:
            _making.busy = False
        env = maker(library, real, four_results and not options.get("new_step_api"))
        spec = env.unwrapped.spec = copy.copy(real.unwrapped.spec)
        spec.max_episode_steps = env._max_episode_steps
        if spec.reward_threshold is not None:
            spec.reward_threshold = float("inf")  # Or the program might stop, thinking it has won.
        return env

    library.make = library.envs.make = registration.make = make
    _run_in_process(library.vector.AsyncVectorEnv, library.vector.SyncVectorEnv)
    if hasattr(library, "make_vec"):
        library.make_vec = library.envs.make_vec = _synchronous(library.make_vec)
        registration.make_vec = library.make_vec


def _synchronous(original: Callable[..., Any]) -> Callable[..., Any]:
    """A vector entry point would bypass `make`."""

    @wraps(original)
    def make_vec(*arguments: Any, **options: Any) -> Any:
        call = inspect.signature(original).bind(*arguments, **options)
        mode = call.arguments.get("vectorization_mode")
        if getattr(mode, "value", mode) != "async":
            call.arguments["vectorization_mode"] = "sync"
        others = call.arguments.get("kwargs", {})
        if "autoreset_mode" in others:
            vector = {"autoreset_mode": others.pop("autoreset_mode")}
            call.arguments["vector_kwargs"] = (call.arguments.get("vector_kwargs") or {}) | vector
        return original(*call.args, **call.kwargs)

    return make_vec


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
