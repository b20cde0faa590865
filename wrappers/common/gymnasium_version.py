"""Which Gymnasium is installed. Many training scripts pin one too old for the vector adapter."""

from __future__ import annotations

from typing import Any

import gymnasium

from ...envs.errors import InvalidValueError, MissingExtraError, unknown


def has_autoreset_modes() -> bool:
    """Whether it is at least 1.1, the first whose vector environments say how they restart."""
    return hasattr(gymnasium.vector, "AutoresetMode")


def require_autoreset_modes(purpose: str) -> None:
    """Raise, and say what to do, if it is older."""
    if not has_autoreset_modes():
        raise MissingExtraError(
            f"{purpose} needs Gymnasium 1.1 or later, and {gymnasium.__version__} is installed. "
            "Put single environments into its own SyncVectorEnv instead, or upgrade with: "
            'pip install "gymnasium>=1.1".'
        )


def read_autoreset_mode(mode: object) -> gymnasium.vector.AutoresetMode | None:
    """An `AutoresetMode` from itself or its value. `None` stays."""
    try:
        return None if mode is None else gymnasium.vector.AutoresetMode(mode)
    except ValueError:
        known = [known.value for known in gymnasium.vector.AutoresetMode]
        raise InvalidValueError(unknown("autoreset_mode", mode, known)) from None


def wrapper_attr(env: gymnasium.Env[Any, Any], name: str) -> Any:
    """The attribute of the outermost wrapper that has it, or `None`."""
    try:
        return env.get_wrapper_attr(name)
    except AttributeError:  # Gymnasium 0.29 has no has_wrapper_attr.
        return None
