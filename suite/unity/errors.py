"""What can go wrong between a trainer and a player."""

from simple_rl_envs.envs.errors import SimpleRLError


class UnityError(SimpleRLError, RuntimeError):
    """The other end is missing, has gone, or has sent something that cannot be used."""


class UnityTimeoutError(UnityError, TimeoutError):
    """The other end did not answer in time."""
