"""Puts the hooks into PyTorch, and takes every one of them out again.

Three kinds exist only for the whole process: on modules, on optimizers, and on distributions. They
are shared by all traces, and do nothing in a thread that has no watcher.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import wraps
from typing import Any

import torch
from torch.distributions import Distribution, Normal
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from .policies import DISTRIBUTIONS
from .tags import may_be_unrecognised
from .taps import leaves_of
from .watcher import Watcher

_watchers: dict[int, tuple[Watcher, Callable[[], None]]] = {}  # By thread.
_shared = ExitStack()
_lock = threading.Lock()


@contextmanager
def watching(watcher: Watcher, after_step: Callable[[], None]) -> Iterator[None]:
    """Watch this thread. `after_step` is called whenever an optimizer has stepped."""
    thread = threading.get_ident()
    with _lock:
        if not _watchers:
            _install()
        _watchers[thread] = watcher, after_step
    try:
        with watcher:
            yield
    finally:
        with _lock:
            del _watchers[thread]
            if not _watchers:
                _shared.close()


def unwatched() -> AbstractContextManager[Any]:
    """Hide the calls that are made in here from the watcher."""
    return torch._C.DisableTorchFunction()


def _install() -> None:
    _shared.callback(register_module_forward_pre_hook(_before_module).remove)
    _shared.callback(register_optimizer_step_pre_hook(_before_step).remove)
    _shared.callback(register_optimizer_step_post_hook(_after_step).remove)
    for kind in DISTRIBUTIONS:
        _replace(kind, "log_prob", _watched_log_prob(kind, kind.log_prob))
    _replace(Normal, "rsample", _watched_sample(Normal.rsample))
    # These make many small calls and nothing that is followed, so hiding them saves much time.
    for owner, name in ((Distribution, "__init__"), (Normal, "sample")):
        _replace(owner, name, _hidden(getattr(owner, name)))


def _replace(owner: type[Any], name: str, new: Any) -> None:
    _shared.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, new)


def _watcher() -> Watcher | None:
    found = _watchers.get(threading.get_ident())
    return found[0] if found else None


def _before_module(module: Any, inputs: tuple[Any, ...]) -> None:
    """Observations are recognised on their way in, before a network changes them itself."""
    if (watcher := _watcher()) and inputs:
        for given in inputs[0].values() if isinstance(inputs[0], dict) else inputs[:1]:
            if may_be_unrecognised(given):
                with unwatched():
                    watcher.networks.recognise(given)


def _before_step(optimizer: Any, args: Any, kwargs: Any) -> None:
    if watcher := _watcher():
        with unwatched():
            watcher.parameters.before_step(optimizer)


def _after_step(optimizer: Any, args: Any, kwargs: Any) -> None:
    if watcher := _watcher():
        with unwatched():
            watcher.parameters.after_step()
            _watchers[threading.get_ident()][1]()


def _hidden(original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        with unwatched() if _watcher() else nullcontext():
            return original(*args, **kwargs)

    return method


def _watched_log_prob(kind: type[Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def log_prob(self: Any, value: Any) -> Any:
        if (watcher := _watcher()) is None or not watcher.networks.marking:
            return original(self, value)
        parameter = getattr(self, DISTRIBUTIONS[kind])  # It may be computed only now.
        with unwatched():
            result = original(self, value)
            if result.requires_grad and kind is Normal and watcher.evidence.updates < 4:
                watcher.networks.deviations.update(leaves_of([self.scale])[1])
            return watcher.policies.log_prob(self, kind, parameter, value, result)

    return log_prob


def _watched_sample(original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def rsample(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (watcher := _watcher()) is None or not watcher.networks.marking:
            return original(self, *args, **kwargs)
        with unwatched():
            return watcher.policies.sample(self, original(self, *args, **kwargs))

    return rsample
