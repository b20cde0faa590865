"""The test suite for reinforcement-learning trainers. Importing it registers the `SimpleRL` ids."""

from typing import TYPE_CHECKING

from simple_rl_envs import envs, jax, wrappers
from simple_rl_envs.envs import SimpleRLError
from simple_rl_envs.envs.lazy import on_first_use
from simple_rl_envs.known import Reference, reference
from simple_rl_envs.making import make
from simple_rl_envs.registration import register_all as _register_all

if TYPE_CHECKING:
    from simple_rl_envs.envs import RecordEnvironment
    from simple_rl_envs.evaluation import Score, evaluate
    from simple_rl_envs.wrappers import Curriculum

__version__ = "0.2.0"

__all__ = [
    "Curriculum",
    "RecordEnvironment",
    "Reference",
    "Score",
    "SimpleRLError",
    "__version__",
    "envs",
    "evaluate",
    "jax",
    "make",
    "reference",
    "wrappers",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "Curriculum": "wrappers",
            "RecordEnvironment": "envs",
            "Score": "evaluation",
            "evaluate": "evaluation",
        },
    )

_register_all()
