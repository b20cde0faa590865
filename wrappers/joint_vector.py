"""Copies of a joint environment as a Gymnasium vector environment. It needs Gymnasium 1.1."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gymnasium.vector import AutoresetMode, SyncVectorEnv

from .common.gymnasium_version import read_autoreset_mode
from .to_joint import ToGymnasiumJoint

#: Each copy is an environment of its own, so that making this many takes seconds.
MOST_COPIES = 10_000


class JointVector(SyncVectorEnv):
    """`SyncVectorEnv`, but able to give a reward for each agent.

    Args:
        makers: Each makes one copy, whose reward must be the mean.
        listed: Give rewards of shape (num_envs, n_agents) in place of the means.
    """

    def __init__(
        self,
        makers: Sequence[Callable[[], ToGymnasiumJoint]],
        autoreset_mode: AutoresetMode | str | None,
        listed: bool,
    ) -> None:
        mode = read_autoreset_mode(autoreset_mode) or AutoresetMode.NEXT_STEP
        super().__init__(makers, autoreset_mode=mode)
        self.n_agents: int = self.get_attr("n_agents")[0]
        self._listed = listed

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, infos = super().step(actions)
        if self._listed:
            # A copy that restarted in this step has zeros here, and its last rewards beside them.
            rewards = infos["rewards"] + infos.get("final_info", {}).get("rewards", 0.0)
        return observations, rewards, terminated, truncated, infos
