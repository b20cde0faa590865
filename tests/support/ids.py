"""The catalogue as test parameters."""

import pytest

from simple_rl_envs.catalogue import entries

ALL = [entry.id for entry in entries()]
GYMNASIUM = [entry.id for entry in entries() if entry.api == "gymnasium"]
PETTINGZOO = [entry.id for entry in entries() if entry.api == "pettingzoo"]
TASKS = [env_id for env_id in ALL if "/Probe" not in env_id]


def over(ids):
    return pytest.mark.parametrize("env_id", ids, ids=lambda env_id: env_id.partition("/")[2])
