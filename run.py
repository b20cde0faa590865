"""Sets up `.venv` beside this file, if need be, and runs something in it. Needs only Python.

python run.py test [PYTEST ARGUMENTS]   the tests
python run.py lint                      ruff, mypy and the rule of who may import whom
python run.py COMMAND [ARGUMENTS]       simple-rl COMMAND, such as smoke, list or show Goal
"""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
SOURCE_FOLDERS = ("envs", "wrappers", "checks", "suite")


def install(extras: str) -> None:
    """Install the project with these extras, unless that has been done for the same files."""
    files = sorted(str(path) for name in SOURCE_FOLDERS for path in (ROOT / name).rglob("*.py"))
    state = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + repr(files).encode())
    stamp = VENV / f"installed{extras}.txt"
    if stamp.exists() and stamp.read_text() == state.hexdigest() and (ROOT / "build").exists():
        return
    print(f"Installing simple-rl-envs{extras} into {VENV} ...", file=sys.stderr, flush=True)
    if not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    # A strict editable install links file by file, which lets type checkers follow the mapping
    # of folders to packages. It has to be repeated when a file is added.
    editable = ["-e", f"{ROOT}{extras}", "--config-settings", "editable_mode=strict"]
    subprocess.run([PYTHON, "-m", "pip", "install", "-q", *editable], check=True, stdout=sys.stderr)
    # pip compiles only what it copies, and a checked program may not write bytecode for itself.
    subprocess.run([PYTHON, "-m", "compileall", "-q", ROOT / "build"], stdout=sys.stderr)
    stamp.write_text(state.hexdigest())


def main(arguments: list[str]) -> int:
    """Run what the arguments ask for, and return its exit code."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("simple-rl-envs needs Python 3.10 or later.")
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] == "test":
        install("[test]")
        return subprocess.run([PYTHON, "-m", "pytest", "-n2", *arguments[1:]], cwd=ROOT).returncode
    if arguments[0] == "lint":
        install("[test,lint]")
        tools = ["ruff check", "ruff format --check", "mypy -p simple_rl_envs", "lint-imports"]
        runs = [[PYTHON.with_name(tool), *rest] for tool, *rest in map(str.split, tools)]
        return max(subprocess.run(command, cwd=ROOT).returncode for command in runs)
    install("")
    return subprocess.run([PYTHON, "-m", "simple_rl_envs", *arguments]).returncode


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError:
        sys.exit(f"Setting up {VENV} failed, as shown above. Delete that folder to start anew.")
    except KeyboardInterrupt:
        sys.exit(130)
