"""A task's players, as a policy for the step protocol."""

from __future__ import annotations

from collections.abc import Callable

from ..protocol.actions import ActionTuple
from ..protocol.specs import AgentId, BehaviorName
from ..protocol.steps import DecisionSteps
from ..task import Player


class Players:
    """Gives each agent a new player for each episode."""

    def __init__(self, new_player: Callable[[], Player]) -> None:
        self._new_player = new_player
        self._players: dict[tuple[BehaviorName, AgentId], Player] = {}

    def __call__(self, behavior: BehaviorName, decisions: DecisionSteps) -> ActionTuple:
        moves = []
        for agent, step in decisions.items():
            if (behavior, agent) not in self._players:
                self._players[behavior, agent] = self._new_player()
            allowed = [~mask for mask in step.action_mask or ()]
            moves.append(self._players[behavior, agent](step.obs, allowed or None))
        return ActionTuple([move.continuous for move in moves], [move.discrete for move in moves])

    def forget(self, behavior: BehaviorName, agent_id: AgentId) -> None:
        """Let go of the player of an agent whose episode has ended."""
        self._players.pop((behavior, agent_id), None)
