"""Notices that a program trains with PyTorch. One in JAX may import it all the same."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from .imports import after_import

# PyTorch's own hooks, for a new parameter of any network and for a step of any optimizer.
_HOOKS = {
    "torch.nn.modules.module": "register_module_parameter_registration_hook",
    "torch.optim.optimizer": "register_optimizer_step_post_hook",
}


def on_first_use(notify: Callable[[], None]) -> None:
    """Call `notify` once, when a network is built or an optimizer steps."""
    notify_once = cache(notify)

    def hook(*arguments: Any) -> None:
        notify_once()

    for name, registration in _HOOKS.items():

        def register(module: Any, registration: str = registration) -> None:
            if hasattr(module, registration):  # Since PyTorch 2.0.
                getattr(module, registration)(hook)

        after_import(name, register)
