"""Reads a TOML file that a person may have edited."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from ....envs.errors import InvalidValueError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: Path) -> dict[str, Any]:
    """Its tables, or an error that names the file and the line."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InvalidValueError(f"{path} is not TOML in UTF-8: {error}.") from error
