"""`simple-rl build`: an executable that trainers can start as they would a Unity build."""

from __future__ import annotations

import argparse
import re
import shlex
import sys
from pathlib import Path

from simple_rl_envs.catalogue import find
from simple_rl_envs.commands.common import Commands
from simple_rl_envs.commands.serve import add_scene_arguments, scene_maker
from simple_rl_envs.datasets.staging import staged
from simple_rl_envs.envs.errors import InvalidValueError, import_extra

_SCRIPT = """\
#!/bin/sh
# Written by simple-rl build. It plays the part of a Unity build.
exec {command} --build-args "$@"
"""


def add_parser(commands: Commands) -> None:
    summary = "write an id as an executable, for mlagents-learn --env or UnityEnvironment"
    parser = commands.add_parser("build", help=summary, description=summary)
    add_scene_arguments(parser)
    parser.add_argument("--output", metavar="PATH", type=Path, required=True, help="its path")
    parser.add_argument("--overwrite", action="store_true", help="replace it if it exists")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if sys.platform == "win32":
        raise InvalidValueError(
            "On Windows ML-Agents starts only an .exe, which this command cannot write. Run the "
            "trainer without --env, and `simple-rl serve` beside it."
        )
    for module in ("google.protobuf", "grpc", "PIL"):  # The build could only say so in its log.
        import_extra(module, "unity", "A build")
    scene_maker(arguments)
    build = arguments.output.absolute()
    if sys.platform == "darwin" and build.suffix != ".app":  # ML-Agents finds nothing else there.
        build = Path(f"{build}.app")
    file = build / "Contents" / "MacOS" / build.stem if build.suffix == ".app" else build
    if file.is_dir():
        raise InvalidValueError(f"{file} is a folder. --output is the path of the executable.")
    with staged(file, arguments.overwrite) as scratch:
        script = _SCRIPT.format(command=shlex.join(_command(arguments)))
        scratch.touch(0o777)
        scratch.write_text(script, "utf-8", "surrogateescape")
    print(f"Wrote {build}. Train on it with:")
    print(f"  mlagents-learn CONFIG.yaml --env {shlex.quote(str(build))}")
    if deleted := re.search(r"\.(app|exe|x86)", re.sub(r"\.(app|x86|x86_64)$", "", str(build))):
        print(
            f"simple-rl: ML-Agents deletes {deleted[0]!r} wherever it stands in a path, and will "
            "not find this one. Choose another.",
            file=sys.stderr,
        )
    return 0


def _command(arguments: argparse.Namespace) -> list[str]:
    """It has the id's version, so that the build keeps its rules when a new version comes."""
    command = [sys.executable, "-m", "simple_rl_envs", "serve", find(arguments.id).id]
    command += [f"--set={name}={value!r}" for name, value in arguments.options]
    if arguments.decision_period is not None:
        command.append(f"--decision-period={arguments.decision_period}")
    return command
