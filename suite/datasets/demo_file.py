"""Episodes as a `.demo` file of ML-Agents.

The file is a row of protobuf messages, each after its length: a header in a space of fixed size,
the behavior's parameters, and a record for each observation. A record holds the action taken from
its observation, and the reward that came with that observation.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simple_rl_envs.datasets.staging import fitting, staged
from simple_rl_envs.envs import BehaviorSpec, Episode
from simple_rl_envs.envs.errors import InvalidValueError, import_extra
from simple_rl_envs.envs.protocol.specs import own_spec

_API_VERSION = 1
_HEADER_SPACE = 33
_LONGEST_NAME = 11  # What that space leaves beside the header's numbers at their largest.


def write_demo(
    path: str | os.PathLike[str],
    spec: BehaviorSpec,
    episodes: Iterable[Episode],
    *,
    overwrite: bool = False,
) -> Path:
    """Write a file for the `demo_path` of ML-Agents' GAIL and behavioral cloning, and return it.

    Episodes are written as they come. If writing is interrupted, nothing is left of it, and an
    earlier file of that name stays.

    Args:
        path: Its name must end in `.demo`.
        spec: The spec of the episodes' behavior.
        episodes: From `RecordEnvironment`.
        overwrite: Replace a file of that name.
    """
    import_extra("google.protobuf", "unity", "A .demo file")
    target, spec = Path(path), own_spec(spec)
    if target.suffix != ".demo" or target.is_dir():
        raise InvalidValueError(f"ML-Agents reads only files that end in .demo, got {target}.")
    with staged(target, overwrite) as scratch, scratch.open("wb") as file:
        file.seek(_HEADER_SPACE)
        records = 0
        returns: list[float] = []
        for episode in fitting(episodes, spec):
            if not returns:
                file.write(_delimited(_parameters(episode.behavior, spec)))
            file.writelines(map(_delimited, _records(episode, spec)))
            records += len(episode) + 1
            returns.append(episode.total_reward)
        file.seek(0)
        file.write(_delimited(_header(target.stem, records, returns)))
    return target


def _header(name: str, records: int, returns: list[float]) -> Any:
    from simple_rl_envs.unity.messages import DemonstrationHeader

    return DemonstrationHeader(
        api_version=_API_VERSION,
        name=name.encode(errors="ignore")[:_LONGEST_NAME].decode(errors="ignore"),
        steps=records,  # The loader stops after this many, so terminal records count.
        episodes=len(returns),
        mean_reward=np.mean(returns),
    )


def _parameters(behavior: str, spec: BehaviorSpec) -> Any:
    from simple_rl_envs.unity.encoding import encode_brain
    from simple_rl_envs.unity.messages import BrainParameters

    brain = BrainParameters()
    encode_brain(brain, behavior, spec.action_spec)
    return brain


def _records(episode: Episode, spec: BehaviorSpec) -> Iterator[Any]:
    from simple_rl_envs.unity.encoding import (
        add_observation,
        as_floats,
        channels_first,
        encode_action,
    )
    from simple_rl_envs.unity.messages import DemonstrationRecord

    sensors = list(map(channels_first, spec.observation_specs, episode.obs))
    for row in range(len(episode) + 1):
        record, done = DemonstrationRecord(), row == len(episode)
        agent = record.agent
        agent.id, agent.group_id = episode.agent_id, episode.group_id
        agent.done, agent.interrupted = done, done and episode.interrupted
        if row:
            agent.reward = episode.reward[row - 1]
            agent.group_reward = episode.group_reward[row - 1]
        if not done:
            agent.action_mask = b"".join((mask[row] != 0).tobytes() for mask in episode.action_mask)
        for item, obs in sensors:
            add_observation(agent, item, **as_floats(obs[row]))
        # The loader makes a sample of the terminal record too. With zeros for an action it would
        # teach something that the policy never did, so it repeats the last.
        taken = row - 1 if done else row
        encode_action(
            record.action, episode.action.continuous[taken], episode.action.discrete[taken]
        )
        yield record


def _delimited(message: Any) -> bytes:
    """A message after its length as a varint: seven bits a byte, the lowest first."""
    body: bytes = message.SerializeToString()
    prefix, rest = bytearray(), len(body)
    while rest >= 0x80:
        prefix.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*prefix, rest]) + body
