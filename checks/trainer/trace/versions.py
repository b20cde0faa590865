"""The versions of the libraries that a trainer has imported."""

from __future__ import annotations

import re
import sys
from functools import cache


@cache
def version_of(module: str) -> tuple[int, ...]:
    """Its major and minor number."""
    return tuple(map(int, re.findall(r"\d+", sys.modules[module].__version__)[:2]))
