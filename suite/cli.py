"""The command `simple-rl`. Each module in `commands` adds its parser and sets `run`."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from simple_rl_envs import SimpleRLError, __version__
from simple_rl_envs.commands import build, check, diff, list_ids, record, serve, show, smoke

_COMMANDS = (build, check, diff, list_ids, record, serve, show, smoke)

COULD_NOT_RUN = 2  # What argparse gives for a bad command line.
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    parser = argparse.ArgumentParser(
        prog="simple-rl", description="The test suite for reinforcement-learning trainers."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.add_parser(commands)
    words = list(sys.argv[1:] if arguments is None else arguments)
    # argparse would take a program's first word for the name of a trainer.
    split = words.index("--") if words[:1] == ["check"] and "--" in words else len(words)
    parsed = parser.parse_args(words[:split])
    if split < len(words):
        parsed.program = words[split + 1 :]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A user's text, on a narrow console.
    try:
        code: int = parsed.run(parsed)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COULD_NOT_RUN
    except (SimpleRLError, OSError) as error:
        print(f"simple-rl: {error}", file=sys.stderr)
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        print("simple-rl: interrupted", file=sys.stderr)
        return INTERRUPTED
    return code
