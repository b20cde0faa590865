"""Makes a probe's task and environment from its name."""

from __future__ import annotations

from typing import Any

from ....envs import validation
from ....envs.environment import TaskEnvironment
from ....envs.errors import InvalidTypeError
from .definitions import PROBES
from .mdp_task import ProbeRules
from .special_tasks import AgentsRules, BoundsRules, ImageRules


def probe_rules(name: str) -> ProbeRules:
    """The task of the probe with this name, with its default options."""
    probe = PROBES[validation.choice("probe", name, list(PROBES))]
    rules = {"Agents": AgentsRules, "Bounds": BoundsRules, "Image": ImageRules}.get(
        name, ProbeRules
    )
    return rules(name, probe.actions[0])


def probe_environment(name: str, /, **options: Any) -> TaskEnvironment:
    """The probe's environment. Arguments are those of `ProbeRules` and of `TaskEnvironment`."""
    if "name" in options:
        raise InvalidTypeError("name is not an option: each probe has an id of its own.")
    return TaskEnvironment(probe_rules(name), **{"brain_names": [name], **options})
