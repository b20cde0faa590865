"""The rules about how one behavior's agents come and go."""

from __future__ import annotations

from ...envs.protocol.batch_arrays import Fields
from .report import Log


class EpisodeChecks:
    """Follows a behavior's agents by id. An id may be fresh in each episode, or stay the same.

    Attributes:
        ends: How many episodes have ended since the last reset.
        last_heard: The step in which each live agent last asked for a decision.
    """

    def __init__(self, behavior: str, log: Log) -> None:
        self.ends = 0
        self.last_heard: dict[int, int] = {}
        self._behavior, self._log = behavior, log
        self._ended: set[int] = set()
        self._repeats = self._clean_starts = 0

    @property
    def has_begun(self) -> bool:
        """Whether the behavior has had an agent since the last reset."""
        return bool(self.ends or self.last_heard)

    def reset(self) -> None:
        """Forget the live agents, as a reset may."""
        self.ends = 0
        self.last_heard.clear()

    def follow(self, decisions: Fields, terminals: Fields) -> None:
        """Take in one step. An id in both batches has ended first, and then begun again."""
        final_rewards = {reward for agent, reward in _rewards(terminals) if self._end(agent)} - {0}
        for agent, reward in _rewards(decisions):
            if final_rewards and agent not in self.last_heard:
                self._repeats += reward in final_rewards
                self._clean_starts += reward not in final_rewards
            self.last_heard[agent] = self._log.steps
            self._ended.discard(agent)

    def conclude(self) -> None:
        """Log what shows only over many episodes."""
        # Once may be chance: an agent can earn something before its first decision.
        if self._repeats > 1 and not self._clean_starts:
            self._log.breach(
                "leaked-reward",
                self._behavior,
                "The first decision of each new episode repeats the final reward of the one that "
                "has just ended, so that reward is paid twice. A first decision carries only "
                "what the agent has earned since its end.",
            )

    def _end(self, agent: int) -> bool:
        """Count a terminal row, and tell whether it ends an episode in which the agent decided."""
        if agent in self._ended:
            self._log.breach(
                "ended-twice",
                self._behavior,
                f"Agent {agent} is in TerminalSteps again, with no decision since it ended. "
                "An end is reported in one step only, and a reset clears it.",
            )
            return False
        self.ends += 1
        self._log.episodes += 1
        if self.last_heard.pop(agent, None) is None:
            self._log.note(
                f"An agent of {self._behavior!r} ended without having asked for a decision. That "
                "is allowed, but a trainer learns nothing from it: are the ids in TerminalSteps "
                "those under which the agents played?"
            )
            return False
        self._ended.add(agent)
        return True


def _rewards(fields: Fields) -> list[tuple[int, float]]:
    ids = fields["agent_id"].tolist()
    rewards = fields["reward"].tolist() if "reward" in fields else [0.0] * len(ids)
    return list(dict(zip(ids, rewards, strict=True)).items())
