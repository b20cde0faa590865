"""Puts a recorder into PyTorch, and takes every hook out again.

Some hooks exist only for the whole process: on modules, optimizers, distributions and `backward`.
They are shared by all traces, and do nothing in a thread that has no recorder.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from typing import Any

import torch
from torch.distributions import Categorical, MultivariateNormal, Normal
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from .recorder import Recorder

_recorders: dict[int, tuple[Recorder, Callable[[], None]]] = {}  # By thread.
_shared = ExitStack()
_lock = threading.Lock()


@contextmanager
def installed(recorder: Recorder, after_step: Callable[[], None]) -> Iterator[None]:
    """Record this thread. `after_step` is called whenever an optimizer has stepped."""
    thread = threading.get_ident()
    with _lock:
        if not _recorders:
            _install()
        _recorders[thread] = recorder, after_step
    try:
        with recorder, ExitStack() as before_leaving:
            before_leaving.callback(recorder.come_back)
            yield
    finally:
        with _lock:
            del _recorders[thread]
            if not _recorders:
                _shared.close()


def unrecorded() -> AbstractContextManager[Any]:
    """Hide the calls that are made in here from the recorder."""
    return torch._C.DisableTorchFunction()


def _install() -> None:
    _shared.callback(register_module_forward_pre_hook(_before_module).remove)
    _shared.callback(register_module_forward_hook(_after_module).remove)
    _shared.callback(register_optimizer_step_pre_hook(_before_step).remove)
    _shared.callback(register_optimizer_step_post_hook(_after_step).remove)
    _replace(torch.Tensor, "backward", _counted_backward)
    for kind in (Categorical, Normal, MultivariateNormal):
        _replace(kind, "__init__", _recorded_init)
        _replace(kind, "log_prob", _recorded_log_prob)
    if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
        _shared.enter_context(torch.compiler.set_stance("force_eager"))  # It would hide the layers.


def _replace(owner: type[Any], name: str, wrapper: Callable[[Any], Any]) -> None:
    original = getattr(owner, name)
    _shared.callback(setattr, owner, name, original)
    setattr(owner, name, wraps(original)(wrapper(original)))


def _active() -> Recorder | None:
    found = _recorders.get(threading.get_ident())
    return found[0] if found and not found[0].paused else None


def _before_module(module: Any, inputs: tuple[Any, ...]) -> None:
    """Observations are recorded on their way in, before a network changes them itself."""
    if inputs and (recorder := _active()):
        with unrecorded():
            for given in inputs[0].values() if isinstance(inputs[0], dict) else inputs[:1]:
                recorder.calls.add_input(given)


def _after_module(module: Any, inputs: Any, output: Any) -> None:
    if recorder := _active():
        with unrecorded():
            output = output[0] if type(output) is tuple and output else output
            recorder.teams.after_module(output)
            recorder.calls.after_module(output)


def _before_step(optimizer: Any, args: Any, kwargs: Any) -> None:
    if found := _recorders.get(threading.get_ident()):
        found[0].before_step(optimizer)


def _after_step(optimizer: Any, args: Any, kwargs: Any) -> None:
    if found := _recorders.get(threading.get_ident()):
        with unrecorded():
            found[0].after_step(optimizer)
            found[1]()


def _counted_backward(original: Callable[..., None]) -> Callable[..., None]:
    def backward(self: Any, *args: Any, **kwargs: Any) -> None:
        found = _recorders.get(threading.get_ident())
        if found and found[0].is_away:
            with unrecorded():
                found[0].count_unread(self)
        original(self, *args, **kwargs)

    return backward


def _recorded_init(original: Callable[..., None]) -> Callable[..., None]:
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        if (recorder := _active()) is None:
            original(self, *args, **kwargs)
            return
        candidates = (*args, *map(kwargs.get, ("loc", "probs", "logits")))
        with unrecorded():
            original(self, *args, **kwargs)
            given = next((each for each in candidates if each is not None), None)
            recorder.distributions.after_init(self, given)

    return init


def _recorded_log_prob(original: Callable[..., Any]) -> Callable[..., Any]:
    def log_prob(self: Any, value: Any) -> Any:
        if (recorder := _active()) is None:
            return original(self, value)
        with unrecorded():
            result = original(self, value)
            recorder.distributions.after_log_prob(self, value, result)
        return result

    return log_prob
