"""Decides how a program is started under a guard: its command, environment and directory."""

from __future__ import annotations

import json
import os
import re
import shutil
import site
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....envs.errors import InvalidValueError
from .boot import trackers
from .boot.child import VARIABLE
from .guard.keeper import Plan
from .guard.modes import Mode
from .guard.ports import taken_ports
from .guard.project import project_folder
from .guard.project_copy import copy_project
from .guard.workspace import SHARED_MEMORY, Workspace
from .hook import HOOK_FOLDER, require_hook_can_load

#: Handing small tasks to other threads costs more than it saves.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0"}
_SWITCHES = {
    # Nothing can be downloaded, and trying would take minutes.
    "HF_HUB_OFFLINE": "1",
    "UV_OFFLINE": "1",
    "UV_NO_SYNC": "1",
    # Windows that would wait for a click.
    "MPLBACKEND": "Agg",
    "SDL_VIDEODRIVER": "dummy",
    # Compiled networks would hide their layers.
    "TORCHDYNAMO_DISABLE": "1",
    "PYTORCH_JIT": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    **ONE_THREAD,
}
# Beside a copy of the project, these folders of the workspace stand in for the user's.
_OWN_FOLDERS = {
    "tmp": ("TMPDIR", "TEMP", "TMP", "XDG_RUNTIME_DIR"),
    "home": ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
    "home/.cache": ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "TRITON_CACHE_DIR"),
    "home/.cache/uv": ("UV_CACHE_DIR",),
    "home/.config": ("XDG_CONFIG_HOME",),
    "home/.local/share": ("XDG_DATA_HOME", "XDG_STATE_HOME"),
}


class Launch(NamedTuple):
    """The arguments of `Popen`, and what a copy of the project does not hold in full."""

    command: list[str]
    environment: dict[str, str]
    directory: Path
    not_copied: str


def prepare(
    command: Sequence[str], options: Mapping[str, Any], mode: Mode, workspace: Workspace
) -> Launch:
    """Fill the workspace, and say how to start the program with the hook, which gets `options`."""
    assigned, words = _split_assignments(command)
    environment = {**os.environ, **assigned, **_SWITCHES, **trackers.switches(workspace.scratch)}
    words[0] = _executable(words[0], environment.get("PATH"))
    require_hook_can_load(words)
    launch, project, ports = Launch(words, environment, Path.cwd(), ""), project_folder(), []
    given = {**options, "scratch": str(workspace.scratch)}
    if mode is not Mode.NAMESPACES:
        launch, ports = _in_copy(launch, project, workspace), taken_ports()
        given["refusals"] = {"workspace": str(workspace.root), "taken_ports": ports}
    paths = filter(None, [HOOK_FOLDER, launch.environment.get("PYTHONPATH")])
    launch.environment.update({"PYTHONPATH": os.pathsep.join(paths), VARIABLE: json.dumps(given)})
    if os.name != "posix":
        return launch
    # Landlock cannot open a folder without all that lies in it.
    shared_memory = not project.is_relative_to(SHARED_MEMORY)
    plan = Plan(launch.command, mode.value, str(workspace.root), ports, shared_memory)
    return launch._replace(command=plan.keeper_command())


def _split_assignments(command: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Take `NAME=value` off the front, so that a `PYTHONPATH` there joins the hook's."""
    words, assigned = list(command), {}
    if Path(words[0]).name == "env" and words[1:] and not words[1].startswith("-"):
        del words[0]
    while words[1:] and (assignment := re.fullmatch(r"(\w+)=(.*)", words[0], re.DOTALL)):
        assigned[assignment[1]] = assignment[2]
        del words[0]
    return assigned, words


def _executable(name: str, search_path: str | None) -> str:
    """By its whole path: given a bare name, Windows would look beside our own Python first."""
    found = shutil.which(name, path=search_path)
    if found is None:
        hint = " Put python before it." if name.endswith(".py") else ""
        raise InvalidValueError(f"There is no program {name!r} to run.{hint}")
    return os.path.abspath(found)


def _in_copy(launch: Launch, project: Path, workspace: Workspace) -> Launch:
    not_copied = copy_project(project, workspace)
    directory = Path(workspace.mirror(launch.directory.resolve()))

    def moved(text: str) -> str:
        """A path that leads into the project, as it is in the copy. Other text stays as it is."""
        if not os.path.isabs(text):
            return text
        path = Path(os.path.realpath(os.path.dirname(text)), os.path.basename(text))
        copy = workspace.mirror(path)
        is_left_out = os.path.lexists(path) and not os.path.lexists(copy)
        is_inside = Path(os.path.normpath(path)).is_relative_to(project)
        if not is_inside or is_left_out:
            return text
        return os.path.join(copy, "") if text.endswith(os.sep) else copy

    def moved_argument(word: str) -> str:
        option, equals, value = word.partition("=")
        return option + equals + moved(value) if equals and not os.path.isabs(word) else moved(word)

    # Packages that were installed with --user are found through the home folder.
    environment = {"PYTHONUSERBASE": site.getuserbase(), **launch.environment}
    entries = environment.get("PYTHONPATH", "").split(os.pathsep)
    environment.update(PYTHONPATH=os.pathsep.join(map(moved, entries)), PWD=str(directory))
    for name, variables in _OWN_FOLDERS.items():
        (workspace.root / name).mkdir(parents=True)
        environment.update(dict.fromkeys(variables, str(workspace.root / name)))
    return Launch(list(map(moved_argument, launch.command)), environment, directory, not_copied)
