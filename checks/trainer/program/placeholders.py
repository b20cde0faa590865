"""Fills in `{steps}`, `{gamma}` and `{seed}` in a program's command."""

from __future__ import annotations

import re
from collections.abc import Sequence


def takes(command: Sequence[str], name: str) -> bool:
    """Whether the command has this placeholder."""
    return any(f"{{{name}}}" in word for word in command)


def filled(command: Sequence[str], *, steps: int, gamma: float | None, seed: int) -> list[str]:
    """The command to run. Other braces, as in JSON or Python code, stay as they are."""
    values = {"{steps}": steps, "{gamma}": gamma, "{seed}": seed}
    placeholder = re.compile("|".join(map(re.escape, values)))
    return [placeholder.sub(lambda found: str(values[found[0]]), word) for word in command]
