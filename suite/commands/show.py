"""`simple-rl show`: one episode, in the terminal or as a GIF."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path
from typing import Any

from simple_rl_envs.catalogue import find
from simple_rl_envs.commands.common import Commands, add_id_arguments
from simple_rl_envs.envs.errors import InvalidValueError, import_extra
from simple_rl_envs.evaluation import make_for_scoring, play_side, sides
from simple_rl_envs.known import reference
from simple_rl_envs.policies import random_policy
from simple_rl_envs.wrappers.common.actor import Actor
from simple_rl_envs.wrappers.common.window import FRAMES_PER_SECOND


def add_parser(commands: Commands) -> None:
    summary = "play one episode in the terminal, or write it as a GIF"
    parser = commands.add_parser("show", help=summary, description=summary)
    add_id_arguments(parser)
    parser.add_argument("--policy", choices=("expert", "blind", "random"), default="expert")
    parser.add_argument("--gif", metavar="FILE", type=Path, help="write the episode to this file")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if arguments.gif and arguments.gif.exists() and not arguments.overwrite:
        raise InvalidValueError(f"{arguments.gif} exists: pass --overwrite to replace it.")
    entry, options = find(arguments.id), dict(arguments.options)
    known = reference(entry.id, **options)
    env = make_for_scoring(
        entry, {**options, "render_mode": "rgb_array" if arguments.gif else "ansi"}
    )
    if arguments.policy == "random":
        actor = Actor(random_policy(env, arguments.seed))
    else:
        actor = Actor(getattr(known, arguments.policy)())

    frames: list[Any] = []

    def watch() -> None:
        frames.append(env.render())

    against = f"; the optimum is {known.optimal_return:.3f}"
    if len(env.base_env.task.teams) > 1:  # The optimum is a mean over both sides.
        against = " as team 0, against the expert"
    total = play_side(env, actor, arguments.seed, sides(env)[0], Actor(known.expert()), watch)
    env.close()
    if arguments.gif:
        _write_gif(frames, arguments.gif)
    else:
        _play(frames)
    print(f"The {arguments.policy} policy earned {total:.3f}{against}.")
    return 0


def _play(frames: list[str]) -> None:
    """Animate in place on a terminal, and print frame after frame anywhere else."""
    # The classic Windows console would print the cursor codes as text.
    animate = sys.stdout.isatty() and sys.platform != "win32"
    for number, frame in enumerate(frames):
        if animate and number:
            time.sleep(1 / FRAMES_PER_SECOND)
            print(f"\x1b[{len(frame.splitlines()) + 1}F\x1b[J", end="")
        print(frame, flush=True)


def _write_gif(frames: list[Any], path: Path) -> None:
    image = import_extra("PIL.Image", "render", "Writing a GIF")
    first, *rest = map(image.fromarray, frames)
    durations = [1000 // FRAMES_PER_SECOND] * len(rest) + [1500]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    print(f"Wrote {len(frames)} frames to {path}.")
