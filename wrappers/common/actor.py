"""The calling convention of a policy."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ...envs.errors import InvalidTypeError
from .rollout import SOLO


class Actor:
    """Calls a policy in the way that it asks for."""

    def __init__(self, policy: Callable[..., Any]) -> None:
        self._policy, self._takes_mask = policy, _takes_mask(policy)

    def reset(self) -> None:
        """Tell the policy, if it cares, that an episode begins."""
        getattr(self._policy, "reset", lambda: None)()

    def act(self, observation: Any, mask: Any) -> Any:
        """The policy's action."""
        if self._takes_mask:
            return self._policy(observation, action_mask=mask)
        return self._policy(observation)

    def act_for(self, agents: list[str], observations: Any, infos: Any) -> dict[str, Any]:
        """The policy's actions for these agents, and for no others."""
        if not agents:
            return {}
        masks = {agent: infos[agent].get("action_mask") for agent in agents}
        if agents == [SOLO]:
            return {SOLO: self.act(observations[SOLO], masks[SOLO])}
        actions = self.act({agent: observations[agent] for agent in agents}, masks)
        if not isinstance(actions, Mapping):
            raise InvalidTypeError(
                f"For a PettingZoo id the policy must return a dict by agent name, got {actions!r}."
            )
        return dict(actions)


def _takes_mask(policy: Callable[..., Any]) -> bool:
    """Whether the policy, or the `forward` of a PyTorch module, has a parameter `action_mask`."""
    try:
        return "action_mask" in inspect.signature(getattr(policy, "forward", policy)).parameters
    except (TypeError, ValueError):  # Some built-in callables have no signature.
        return False
