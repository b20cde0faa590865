"""Unity's wire protocol from both ends: `UnityEnvironment` for trainers, `serve` for players."""

from simple_rl_envs.unity.environment import UnityEnvironment
from simple_rl_envs.unity.errors import UnityError, UnityTimeoutError
from simple_rl_envs.unity.player import serve

__all__ = ["UnityEnvironment", "UnityError", "UnityTimeoutError", "serve"]
