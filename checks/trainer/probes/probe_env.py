"""Makes a probe's environment."""

from __future__ import annotations

from typing import Any

from ....envs.environment import TaskEnvironment
from ....envs.errors import InvalidTypeError
from .probe import Probe


def probe_environment(probe: Probe, /, **options: Any) -> TaskEnvironment:
    """The probe's environment. Arguments are those of `ProbeRules` and of `TaskEnvironment`."""
    if "game" in options:
        raise InvalidTypeError("game is not an option: each probe has an id of its own.")
    return TaskEnvironment(probe.task(), **{"brain_names": [probe.name], **options})
