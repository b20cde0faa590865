"""Which PettingZoo is installed. ML-Agents and Gymnasium 0.29 each hold it back too far."""

from __future__ import annotations

import re

import pettingzoo

from ...envs.errors import MissingExtraError


def has_modern_pettingzoo() -> bool:
    """Whether it is at least 1.27, the first with a registry."""
    return tuple(map(int, re.findall(r"\d+", pettingzoo.__version__)[:2])) >= (1, 27)


def require_modern_pettingzoo() -> None:
    """Raise, and say how to upgrade, if it is older."""
    if not has_modern_pettingzoo():
        raise MissingExtraError(
            f"The PettingZoo adapters need PettingZoo 1.27 or later, and {pettingzoo.__version__} "
            'is installed. Upgrade with: pip install "pettingzoo>=1.27". That brings Gymnasium 1.0 '
            "or later. If ML-Agents pinned the old one, pip will complain, but only ML-Agents' own "
            "PettingZoo wrapper needs it."
        )
