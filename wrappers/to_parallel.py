"""Any number of agents and behaviors as a PettingZoo Parallel environment."""

from __future__ import annotations

from typing import Any

from pettingzoo.utils.env import ParallelEnv

from .common.adapter import METADATA
from .common.named_adapter import NamedAdapter
from .common.pettingzoo_version import require_modern_pettingzoo


class ToPettingZooParallel(NamedAdapter, ParallelEnv):  # type: ignore[type-arg, override]
    """A `BaseEnv` as a `pettingzoo.ParallelEnv`. The episode ends when its last live agent does.

    A live agent that asks for no decision keeps its last observation, has `info["acting"]` false,
    and its action is ignored.

    Args:
        env: Anything that behaves like a `BaseEnv`.
        hold_finished: Keep an agent until its group ends, and give it the group's reward and flags.
        fixed_agents: Have every possible agent in every dict, from `reset` to the episode's end.
            One that is yet to enter, or has left, counts as silent. No reward changes.
        max_agents: How many names each behavior has; by default, as many as it begins with, or in
            the suite's environments as it can have. New agents take unused names, and any further
            ones get empty actions until the next reset.
        max_cycles: Truncate after this many steps of the simulation, not counting those that only
            report ends. It replaces a suite environment's own limit.
        **options: See `AdapterOptions`.
    """

    metadata = {**METADATA, "name": "simple_rl_envs", "is_parallelizable": True}  # noqa: RUF012

    def __init__(
        self,
        env: Any,
        *,
        hold_finished: bool = False,
        fixed_agents: bool = False,
        max_agents: int | None = None,
        max_cycles: int | None = None,
        **options: Any,
    ) -> None:
        require_modern_pettingzoo()
        super().__init__(
            env,
            hold_finished=hold_finished,
            fixed_agents=fixed_agents,
            max_agents=max_agents,
            max_cycles=max_cycles,
            **options,
        )
