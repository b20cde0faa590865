"""Chooses the wrapper for an environment's API."""

from __future__ import annotations

import sys
from typing import Any

import gymnasium
from pettingzoo.utils.env import AECEnv, ParallelEnv

from ...envs.errors import InvalidTypeError
from ...envs.protocol.duck_typing import offers
from ..common.gymnasium_version import require_autoreset_modes
from ..common.pettingzoo_version import require_modern_pettingzoo
from .for_gymnasium import CurriculumEnv
from .for_protocol import CurriculumBaseEnv


def wrapper_for(env: Any) -> type[Any]:
    """The class that puts `env` under a course."""
    if isinstance(env, gymnasium.vector.VectorEnv):  # First, since in Gymnasium 0.29 it is an Env.
        require_autoreset_modes("A curriculum over a vector environment")
        from .for_vector import CurriculumVectorEnv

        return CurriculumVectorEnv
    if isinstance(env, gymnasium.Env):
        return CurriculumEnv
    if isinstance(env, ParallelEnv | AECEnv):
        require_modern_pettingzoo()
        from .for_pettingzoo import CurriculumAECEnv, CurriculumParallelEnv

        return CurriculumAECEnv if isinstance(env, AECEnv) else CurriculumParallelEnv
    # Whoever holds a VecEnv has imported the library, and the others need not wait for PyTorch.
    sb3 = sys.modules.get("stable_baselines3.common.vec_env")
    if sb3 and isinstance(env, sb3.VecEnv):
        from .for_sb3 import CurriculumVecEnv

        return CurriculumVecEnv
    if offers(env, "get_steps"):
        return CurriculumBaseEnv
    raise InvalidTypeError(
        "env must be a Gymnasium, PettingZoo or Stable-Baselines3 environment, or a BaseEnv, got "
        f"{type(env).__name__}."
    )
