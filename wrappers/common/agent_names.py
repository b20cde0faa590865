"""How the names of PettingZoo agents and of behaviors follow from each other."""

from __future__ import annotations

import re
from collections.abc import Collection


def behavior_of(agent: object) -> str:
    """An agent's name without its number: `versus_team0_1` is one of `versus_team0`."""
    return re.sub(r"[_\W]*\d+$", "", str(agent)) or "agent"


def name_prefix(behavior: str, taken: Collection[str]) -> str:
    """A behavior's name as an identifier: `Versus?team=0` becomes `versus_team0`."""
    prefix = re.sub(r"\W+", "_", behavior.replace("=", "")).strip("_").lower()
    if not prefix.isidentifier():
        prefix = f"agent_{prefix}".rstrip("_")
    while prefix in taken:
        prefix += "x"
    return prefix
