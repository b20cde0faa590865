"""A rule as a file: TOML, with one figure a line, sorted so that it reads well in a diff."""

from __future__ import annotations

import dataclasses
import json
import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path
from typing import Any

from ....envs import validation
from ....envs.errors import InvalidValueError, SimpleRLError
from .rules import ANY, NONE, Known, Rule, agreement, exact
from .toml_file import read_toml
from .vocabulary import kind_of

FORMAT, _VERSION = "simple-rl-envs baseline", 1
_KEYS = ("format", "version", "unexplained", "rule")
_HEADER = f"""\
# A trainer's update rule, as `simple-rl check --update-baseline` read it.
# To leave a figure free, set it to "{ANY}".
format = "{FORMAT}"
version = {_VERSION}
"""


def read_baseline(path: Path) -> Rule:
    """What `baseline_text` wrote, in this release or an earlier one."""
    if not path.is_file():
        raise InvalidValueError(
            f"There is no baseline {path}. `simple-rl check --update-baseline` writes one."
        )
    stored = read_toml(path)
    try:
        return _rule(stored)
    except SimpleRLError as error:
        raise InvalidValueError(f"{path} is no baseline that can be read. {error}") from error


def baseline_text(rule: Rule, earlier: Rule | None = None) -> str:
    """What another run could give otherwise is left out. An earlier line stays if it still fits."""
    figures = {name: known for name, known in rule.figures.items() if not known.varies}
    for name, known in earlier.figures.items() if earlier else ():
        if known.value == ANY or (name in figures and _still_fits(name, known, figures[name])):
            figures[name] = known
    lines = [f"unexplained = {json.dumps(sorted(rule.unexplained))}", "", "[rule]"]
    for name, known in sorted(figures.items()):
        key = json.dumps(name) if "." in name else name
        lines.append(f"{key} = {_written(name, known)}")
    return _HEADER + "\n".join(lines) + "\n"


def _still_fits(name: str, earlier: Known, now: Known) -> bool:
    """Each value is within the other's bounds, so that a new seed does not change the file."""
    if isinstance(earlier.value, str) or isinstance(now.value, str):
        return earlier.value == now.value and (earlier.low <= now.low < math.inf)
    pairs = ((exact(name, earlier.value), now), (exact(name, now.value), earlier))
    return all(agreement(kind_of(name), *pair) == "holds" for pair in pairs)


def _written(name: str, known: Known) -> str:
    if isinstance(known.value, str):
        if known.low < math.inf:
            return f"{{ none_up_to = {_rounded(known.low, 1, ROUND_FLOOR)} }}"
        return json.dumps(known.value)
    kind, value = kind_of(name), f"{known.value:.12g}"
    # Bounds that the tolerance covers need not be written.
    slack = (kind.tolerance * abs(known.value) + kind.zero) / 2
    if known.value - slack <= known.low and known.high <= known.value + slack:
        return value
    low, high = _rounded(known.low, 3, ROUND_FLOOR), _rounded(known.high, 3, ROUND_CEILING)
    return f"{{ about = {value}, from = {low}, to = {high} }}"


def _rounded(bound: float, digits: int, rounding: str) -> str:
    return f"{float(Context(digits, rounding).create_decimal(repr(bound))):g}"


def _rule(stored: dict[str, Any]) -> Rule:
    if stored.get("format") != FORMAT:
        raise InvalidValueError(f'It lacks the line format = "{FORMAT}".')
    if stored.get("version") not in range(1, _VERSION + 1):
        raise InvalidValueError(
            f"Its version is {stored.get('version')!r}, and this release reads up to {_VERSION}."
        )
    for key in stored:
        validation.choice("key", key, _KEYS)
    figures, unexplained = stored.get("rule"), stored.get("unexplained", [])
    if not isinstance(figures, dict) or not figures:
        raise InvalidValueError("It has no figures under [rule].")
    if not isinstance(unexplained, list) or not all(isinstance(own, str) for own in unexplained):
        raise InvalidValueError(f"unexplained must be a list of topics, got {unexplained!r}.")
    read = {name: _known(name, written) for name, written in figures.items()}
    return Rule(read, tuple(unexplained))


def _known(name: str, written: object) -> Known:
    if not isinstance(written, dict) or kind_of(name).words:
        return dataclasses.replace(exact(name, written), was_read=True)
    numbers = {key: validation.number(f"{name}.{key}", own) for key, own in written.items()}
    if numbers.keys() == {"none_up_to"}:
        return Known(NONE, numbers["none_up_to"], was_read=True)
    if numbers.keys() != {"about", "from", "to"} or numbers["from"] > numbers["to"]:
        raise InvalidValueError(
            f"{name} must be a number, {{ none_up_to = 1 }} or {{ about = 2, from = 1, to = 3 }}."
        )
    return Known(numbers["about"], numbers["from"], numbers["to"], was_read=True)
