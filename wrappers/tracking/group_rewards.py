"""Works out what a group has been paid, from members that report at different times."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable


class GroupRewards:
    """One group's total reward, and how much of it each member has heard of.

    A report covers the time since that member's last, so the same payment shows in several
    reports. It is counted once by keeping totals.
    """

    def __init__(self) -> None:
        self.total = 0.0
        self._heard: dict[Hashable, float] = {}  # Founding members start from 0.
        # Those who joined while the others were silent, and so at an unknown total.
        self._unplaced: set[Hashable] = set()

    def enter(
        self,
        reports: dict[Hashable, float],
        newcomers: Iterable[Hashable],
        leavers: Container[Hashable] = (),
    ) -> None:
        """Take in one step's reports of earlier members, and who first appears or leaves in it."""
        heard = {
            m: self._heard.get(m, 0.0) + r for m, r in reports.items() if m not in self._unplaced
        }
        exact = bool(heard)
        totals = [*heard.values()] or [
            self._guess(member, reward) for member, reward in reports.items()
        ]
        # They agree, unless the environment pays only some members. Then the news counts.
        self.total = max(totals, key=lambda total: abs(total - self.total), default=self.total)
        self._unplaced -= reports.keys()
        for member in newcomers:
            self._heard[member] = self.total
            if not exact:
                self._unplaced.add(member)
        self._heard.update(dict.fromkeys(reports, self.total))
        # One that left just before a payment of this step still has that to catch up on.
        self._heard.update((member, heard[member]) for member in heard if member in leavers)

    def catch_up(self, member: Hashable) -> float:
        """What the group has been paid since this member last heard."""
        news, self._heard[member] = self.total - self._heard.get(member, 0.0), self.total
        return news

    def _guess(self, member: Hashable, reward: float) -> float:
        """The total, if the report repeats as much as it can of what others have since reported."""
        since = self.total - self._heard[member]
        return self.total + reward - min(max(reward, min(since, 0.0)), max(since, 0.0))
