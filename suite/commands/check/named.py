"""The named checks of pyproject.toml. Their keys are the flags, and are parsed as those are."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from simple_rl_envs.checks.trainer.intent.toml_file import read_toml
from simple_rl_envs.commands.check.options import add_options
from simple_rl_envs.envs import validation
from simple_rl_envs.envs.errors import InvalidValueError, unknown

_PROJECT, _TOOL = Path("pyproject.toml"), "simple-rl"
_SUBJECTS = ("command", "trainer", "inject")
# These concern one run. A check that always updated its baseline could never fail.
_NO_KEYS = ("only", "json", "update-baseline")


class _Keys(argparse.ArgumentParser):
    """The command's flags, with errors that are raised."""

    def __init__(self) -> None:
        super().__init__(add_help=False)
        add_options(self)
        self.flags = {
            flag.removeprefix("--"): action
            for action in self._actions
            for flag in action.option_strings
            if flag.removeprefix("--") not in _NO_KEYS
        }
        self.names = list(dict.fromkeys([*_SUBJECTS, *self.flags]))

    def error(self, message: str) -> NoReturn:
        raise InvalidValueError(f"{message.replace('argument --', '')}.")


def chosen_checks(arguments: argparse.Namespace) -> dict[str, argparse.Namespace]:
    """What the command line names, under no name; or else the project's checks, with its flags."""
    if arguments.program is not None and arguments.only:
        raise InvalidValueError(
            f"--only chooses among the checks of {_PROJECT}, so give no COMMAND."
        )
    if (arguments.program, arguments.trainer, arguments.inject) != (None, None, None):
        return {"": arguments}
    checks = _project_checks()
    if not checks:
        raise InvalidValueError(
            "Say what to check:\n"
            "  simple-rl check -- python train.py    a program, with its arguments\n"
            "  simple-rl check my_file.py:train      a function\n"
            "  simple-rl check --inject none         the built-in learner, sound or with a fault\n"
            f"Or name checks under [tool.{_TOOL}] in this folder's {_PROJECT}."
        )
    for name in arguments.only or ():
        validation.choice("check", name, list(checks))
    flags = {
        key: own for key, own in vars(arguments).items() if own is not None and own is not False
    }
    return {
        name: argparse.Namespace(**vars(check) | flags)
        for name, check in checks.items()
        if name in (arguments.only or checks)
    }


def _project_checks() -> dict[str, argparse.Namespace]:
    """Each table is a check. Keys beside the tables are shared by all."""
    tools = read_toml(_PROJECT).get("tool", {}) if _PROJECT.is_file() else {}
    section = tools.get(_TOOL, {}) if isinstance(tools, dict) else {}
    if not isinstance(section, dict):
        raise InvalidValueError(f"In {_PROJECT}, tool.{_TOOL} must be a table, got {section!r}.")
    keys = _Keys()
    tables = {name: own for name, own in section.items() if isinstance(own, dict)}
    tables.pop("expect", None)
    shared = {key: own for key, own in section.items() if key not in tables}
    _parsed(keys, shared, f"tool.{_TOOL}")
    if not tables and shared:
        tables = {"": {}}
    checks = {}
    for name, table in tables.items():
        heading = f"tool.{_TOOL}.{name}".removesuffix(".")
        checks[name] = _parsed(keys, shared | table, heading)
        if sum(key in shared | table for key in _SUBJECTS) != 1:
            raise InvalidValueError(
                f"In {_PROJECT}, [{heading}] needs either a command, as in "
                'command = "python train.py", or a trainer, as in trainer = "my_file.py:train".'
            )
    return checks


def _parsed(keys: _Keys, table: dict[str, Any], heading: str) -> argparse.Namespace:
    try:
        check = keys.parse_args([word for pair in table.items() for word in _words(keys, *pair)])
        check.program = _command(table["command"]) if "command" in table else None
    except ValueError as error:
        raise InvalidValueError(f"In {_PROJECT}, under [{heading}]: {error}") from error
    return check


def _words(keys: _Keys, key: str, value: object) -> Iterator[str]:
    """A key as it would be typed on the command line."""
    if key not in keys.names:
        is_a_flag = key in _NO_KEYS
        raise InvalidValueError(
            f"{key} is only a flag: pass --{key}." if is_a_flag else unknown("key", key, keys.names)
        )
    if key == "command":
        return
    is_switch = key in keys.flags and keys.flags[key].nargs == 0
    if is_switch != isinstance(value, bool):
        must = "must" if is_switch else "cannot"
        raise InvalidValueError(f"{key} {must} be true or false, got {value!r}.")
    if isinstance(value, dict):
        value = list(_pairs(value))
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    if is_switch:
        yield from [f"--{key}"] if value else []
    else:
        yield text if key == "trainer" else f"--{key}={text}"


def _pairs(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """TOML takes a name such as learner_0.gamma for a table within the table."""
    for name, own in table.items():
        is_table = isinstance(own, dict)
        yield from _pairs(own, f"{prefix}{name}.") if is_table else [f"{prefix}{name}={own}"]


def _command(given: object) -> list[str]:
    if isinstance(given, list) and all(isinstance(word, str) for word in given):
        return given
    if not isinstance(given, str):
        raise InvalidValueError(f"command must be a line, or a list of words, got {given!r}.")
    words = shlex.shlex(given, posix=True)
    # A backslash is a part of a Windows path, and a hash no comment.
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        return list(words)
    except ValueError as error:
        raise InvalidValueError(f"command has a quote that is not closed: {given}") from error
