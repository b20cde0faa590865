"""`simple-rl record`: demonstrations, as a Minari dataset or an ML-Agents `.demo` file."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Generator
from contextlib import closing
from itertools import count
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from simple_rl_envs import __version__
from simple_rl_envs.catalogue import NAMESPACE, Entry, find
from simple_rl_envs.commands.common import Commands, add_id_arguments
from simple_rl_envs.datasets import write_demo, write_minari
from simple_rl_envs.envs import Episode, RecordEnvironment, TaskEnvironment, validation
from simple_rl_envs.envs.errors import InvalidValueError
from simple_rl_envs.envs.recording.scripted_policy import Players
from simple_rl_envs.known import reference, with_one_limit
from simple_rl_envs.making import split_options
from simple_rl_envs.wrappers.common.options import SHARED_OPTIONS


def add_parser(commands: Commands) -> None:
    summary = "record demonstrations, as a Minari dataset or for ML-Agents"
    parser = commands.add_parser("record", help=summary, description=summary)
    add_id_arguments(parser)
    parser.add_argument(
        "--episodes",
        type=int,
        default=100,
        help="how many to record; each agent's counts as one (default: %(default)s)",
    )
    parser.add_argument("--policy", choices=("expert", "blind"), default="expert")
    parser.add_argument("--format", choices=("minari", "demo"), default="minari")
    parser.add_argument(
        "--output",
        metavar="NAME",
        help=f"the dataset's id, by default like {NAMESPACE}/Goal-expert-v0, or the .demo file",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace it if it exists")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    validation.integer("--episodes", arguments.episodes, minimum=1)
    validation.integer("--seed", arguments.seed)
    entry, options = find(arguments.id), with_one_limit(dict(arguments.options), "max_steps")
    env, adapter = split_options(entry, options, ())
    task, _, version = entry.name.rpartition("-")
    name = f"{task}-{arguments.policy}-{version}"
    returns: list[float] = []
    with env, closing(_play(env, arguments, returns)) as episodes:
        if arguments.format == "demo":
            if unused := [option for option in options if option in SHARED_OPTIONS]:
                raise InvalidValueError(
                    f"{unused[0]} is an adapter's option: a .demo has no use for it."
                )
            path = arguments.output or f"{name}.demo"
            place = str(write_demo(path, env.task.spec, episodes, overwrite=arguments.overwrite))
        else:
            dataset_id = arguments.output or f"{NAMESPACE}/{name}"
            folder = write_minari(
                dataset_id,
                env.task.spec,
                episodes,
                overwrite=arguments.overwrite,
                env_spec=_env_spec(entry, options),
                metadata=_metadata(entry, options, arguments),
                **{option: adapter[option] for option in adapter if option in SHARED_OPTIONS},
            )
            place = f"the dataset {dataset_id} in {folder}"
    mean = round(sum(returns) / len(returns), 3) + 0.0
    print(f"Wrote {len(returns)} episodes, with a mean return of {mean:.3f}, to {place}.")
    return 0


def _play(
    env: TaskEnvironment, arguments: argparse.Namespace, returns: list[float]
) -> Generator[Episode, None, None]:
    """Yield the episodes behind a progress bar, which shows only once the first is asked for."""
    from tqdm import tqdm  # Slow to import, and most commands show no bar.

    seeds = count(arguments.seed)
    blind = Players(lambda: env.task.blind(next(seeds))) if arguments.policy == "blind" else None
    episodes = RecordEnvironment(env).stream(
        blind, episodes=arguments.episodes, seed=arguments.seed
    )
    with tqdm(episodes, "Recording", arguments.episodes, unit=" episodes") as bar:
        for episode in bar:
            returns.append(episode.total_reward)
            yield episode


def _env_spec(entry: Entry, options: dict[str, Any]) -> EnvSpec | None:
    """How Minari can make one copy of the environment again, which it can only with Gymnasium."""
    if entry.api != "gymnasium":
        return None
    spec, threshold = gymnasium.spec(entry.id), reference(entry.id, **options).threshold
    kept = {n: options[n] for n in options if n not in ("max_steps", "num_envs", "brain_names")}
    return dataclasses.replace(
        spec,
        kwargs={**spec.kwargs, **kept},
        max_episode_steps=options["max_steps"],
        reward_threshold=threshold if entry.scored_by_return else None,
    )


def _metadata(
    entry: Entry, options: dict[str, Any], arguments: argparse.Namespace
) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "algorithm_name": arguments.policy,
        "description": f"The {arguments.policy} policy of {entry.id}, an episode per agent.",
        "simple_rl_envs": {
            "version": __version__,
            "id": entry.id,
            "options": options,
            "policy": arguments.policy,
            "seed": arguments.seed,
        },
    }
    if entry.api == "gymnasium" and entry.scored_by_return:
        known = reference(entry.id, **options)
        metadata.update(ref_min_score=known.blind_return, ref_max_score=known.optimal_return)
    return metadata
