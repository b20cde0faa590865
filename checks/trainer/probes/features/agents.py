"""Does each agent learn from its own observations and rewards?"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from .....envs.rules import Agent, Operand
from ..game.patterns import few_cues
from ..game.rules import Game, ProbeRules
from ..probe import Probe
from ..symptoms import Chance


class AgentsRules(ProbeRules):
    """Each agent's cues light up elements of their own.

    A network that the agents share could otherwise learn every answer from the one agent whose
    rows happen to be in order.
    """

    def observe(self, agent: Agent) -> Sequence[Operand]:
        return [slot + agent.member * len(self.table.sights) for slot in super().observe(agent)]

    @cached_property
    def _width(self) -> int:
        return self.members * len(self.table.sights)


AGENTS = Probe(
    "Agents",
    fault="agents-mixed",
    expected="Match each agent's action to its own cue.",
    game=Game(few_cues, agents=3),
    rules=AgentsRules,
    voucher=None,
    symptom=Chance(),
    feature="groups",
)
