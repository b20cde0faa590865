"""Scenes that keep Unity's timing tick by tick, and a ledger of what really happened in them.

Every episode has a serial number, which its agent observes. The right action follows from that
number and is never the empty one, so an action that is lost or reaches another agent shows.
"""

import random
from collections import Counter
from dataclasses import dataclass
from itertools import count

from support.foreign import Row

OPTIONS = 8
WIN = 100


def right_action(serial):
    return 1 + int(serial) % (OPTIONS - 1)


@dataclass
class Agent:
    id: int
    behavior: str
    group: int = 0
    offset: int = 0  # Its tick within the period, as DecisionStep sets it.
    serial: int = 0
    enabled: bool = True
    revived: bool = False  # It asks on the next tick, whatever its period.
    decided: bool = False  # Since its last end. Unity sends no second end before that.
    earning: bool = False  # These scenes pay nothing between a reset and the next decision.
    unsent: int = 0
    unsent_group: int = 0


class Scene:
    """Areas of agents that are paid 1 a tick. Subclasses have `populate` and `play` for one area.

    Attributes:
        paid, group_paid: What each episode has been paid.
        ends: How each episode that was reported to have ended did so.
        actions: How many actions were "right", "empty" and "wrong".
    """

    def __init__(self, areas=1, period=5, seed=0):
        self.period, self.rng = period, random.Random(seed)
        self.ids, self.serials = count(), count(1)
        self.areas = [self.populate(area) for area in range(areas)]
        self.agents = [agent for area in self.areas for agent in area]
        self.paid, self.group_paid, self.actions, self.ends = Counter(), Counter(), Counter(), {}
        self.resets = 0

    def reset(self):
        """The first message. No end is sent, and unsent rewards stay."""
        self.tick, self.outbox, self.resets = 0, [], self.resets + 1
        for agent in self.agents:
            agent.serial, agent.decided, agent.earning = next(self.serials), False, False
        return self.message() or self.step({})

    def step(self, actions):
        """Take an action for each deciding id, and run on to the next tick with a message."""
        for agent in self.agents:
            if (action := actions.get(agent.id)) is not None:
                right = action == right_action(agent.serial)
                self.actions["right" if right else "wrong" if action else "empty"] += 1
        while True:
            for agent in self.agents:
                if agent.enabled and agent.earning:
                    agent.unsent += 1
                    self.paid[agent.serial] += 1
            for area in self.areas:
                self.play(area)
            self.tick += 1
            if rows := self.message():
                return rows

    def message(self):
        rows, self.outbox = self.outbox, []
        for agent in self.agents:
            if agent.enabled and (agent.revived or self.tick % self.period == agent.offset):
                agent.revived, agent.decided, agent.earning = False, True, True
                rows.append(self.report(agent))
        return rows

    def report(self, agent, end=None):
        own, shared, agent.unsent, agent.unsent_group = agent.unsent, agent.unsent_group, 0, 0
        return Row(agent.id, agent.serial, own, end, None, agent.group, shared, agent.behavior)

    def end(self, agent, how="terminated"):
        if agent.decided:
            self.outbox.append(self.report(agent, how))
            self.ends[agent.serial] = how
            agent.serial, agent.decided = next(self.serials), False

    def pay_group(self, agents, reward):
        for agent in agents:
            agent.unsent_group += reward
            self.group_paid[agent.serial] += reward


class Ball(Scene):
    """3DBall: one agent an area, which falls or runs out of time."""

    def populate(self, area):
        return [Agent(next(self.ids), "Ball?team=0")]

    def play(self, area):
        if self.rng.random() < 0.04:
            self.end(area[0], self.rng.choice(["terminated", "interrupted"]))


class DecisionStep(Ball):
    """3DBall with its agents spread over the ticks of the period."""

    def populate(self, area):
        return [Agent(next(self.ids), "Ball?team=0", offset=area % self.period)]


class WallJump(Ball):
    """An agent keeps its id, and draws one of two behaviors for each episode. All begin small."""

    BEHAVIORS = ("Small?team=0", "Big?team=0")

    def populate(self, area):
        return [Agent(next(self.ids), self.BEHAVIORS[0])]

    def play(self, area):
        (agent,) = area
        if agent.decided and self.rng.random() < 0.04:
            self.end(agent)
            agent.behavior = self.rng.choice(self.BEHAVIORS)


class SoccerTwos(Scene):
    """Two teams of two, whose episodes end together."""

    BEHAVIORS = ("Soccer?team=0", "Soccer?team=1")

    def populate(self, area):
        teams = (0, 1, 0, 1)
        return [Agent(next(self.ids), self.BEHAVIORS[t], group=1 + 2 * area + t) for t in teams]

    def play(self, area):
        if area[0].decided and self.rng.random() < 0.03:
            self.pay_group(area[::2], WIN)
            self.pay_group(area[1::2], -WIN)
            for agent in area:
                self.end(agent)


class DungeonEscape(Scene):
    """Groups of three. The dead are disabled, and enabled again when their group ends.

    Attributes:
        wins: For each episode, what its group won when it ended, whether the agent lived or not.
    """

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.wins, self.revivals, self._began, self._dead = Counter(), 0, Counter(), {}

    def populate(self, area):
        return [Agent(next(self.ids), "Dungeon?team=0", group=1 + area) for _ in range(3)]

    def reset(self):
        self._began.clear()
        return super().reset()

    def play(self, area):
        group = area[0].group
        for agent in area:
            if agent.enabled and self.rng.random() < 0.02:
                self._dead[agent.id] = agent.serial
                self.end(agent)
                agent.enabled = False
        living = [agent for agent in area if agent.enabled]
        if self.tick - self._began[group] < self.period or (living and self.rng.random() > 0.03):
            return
        self._began[group] = self.tick
        self.pay_group(living, WIN)
        for agent in area:
            self.wins[self._dead.pop(agent.id, agent.serial)] = WIN * bool(living)
            if agent.enabled:
                self.end(agent)
            else:
                agent.id, agent.serial, agent.unsent = next(self.ids), next(self.serials), 0
                agent.enabled = agent.revived = True
                self.revivals += 1
