"""Visual: walk to the wall that the shape of a marker names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import validation
from .protocol.arrays import Array
from .protocol.specs import BehaviorSpec
from .rules import Agent, Dice, Move, Player, Track, Value, observation_spec
from .walk import Walk


@dataclass(frozen=True)
class Visual(Walk):
    """Do pixels reach the policy?

    Observation: a white bar on black, somewhere else in each episode. It lies flat when the goal is
        -1 and stands upright when it is +1. Both have the same area, and their centres the same
        places, so neither brightness nor place says anything.
    Action, reward, ending: as in Goal.

    Attributes:
        image_size: The height and width, each at least 8.
        channels: The number of channels.
        channels_first: Give (channels, height, width), as ML-Agents does, and not channels last.
    """

    image_size: tuple[int, int] = (36, 44)
    channels: int = 3
    channels_first: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(
            image_size=validation.integers("image_size", self.image_size, minimum=8, length=2),
            channels=validation.integer("channels", self.channels, minimum=1),
            channels_first=validation.flag("channels_first", self.channels_first),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        first = self.channels_first
        return (self.channels, *self.image_size) if first else (*self.image_size, self.channels)

    @property
    def spec(self) -> BehaviorSpec:
        image = observation_spec("visual_0", self.shape, 0, 1, channels_first=self.channels_first)
        return BehaviorSpec([image], self.action_spec)

    @property
    def side(self) -> int:
        """The side of the square that the bar crosses: an even number, about half the image."""
        return min(self.image_size) // 4 * 2

    def start(self, agent: Agent, dice: Dice) -> None:
        super().start(agent, dice)
        agent.corner = [dice.below(size - self.side + 1) for size in self.image_size]

    def observe(self, agent: Agent) -> Sequence[Value]:
        return [agent.goal, *agent.corner]

    def paint(self, signals: Array) -> list[Array]:
        images = np.zeros((len(signals), *self.shape), np.uint8)
        goal, top, left = signals.astype(np.intp).T
        self._squares(images)[np.arange(len(images)), top, left] = self._bars[(goal + 1) // 2]
        return [images]

    def _squares(self, images: Array) -> Array:
        """A view with the axes (image, top, left, *square), so that one assignment paints all."""
        rows, columns = images.strides[2:] if self.channels_first else images.strides[1:3]
        places = (size - self.side + 1 for size in self.image_size)
        return np.lib.stride_tricks.as_strided(
            images,
            (len(images), *places, *self._bars.shape[1:]),
            (images.strides[0], rows, columns, *images.strides[1:]),
        )

    @cached_property
    def _bars(self) -> Array:
        flat = np.zeros((self.side, self.side, self.channels), np.uint8)
        margin = (self.side - 2) * 2 // 5 or 1
        flat[margin:-margin] = 255
        bars = np.stack([flat, flat.swapaxes(0, 1)])
        return np.ascontiguousarray(np.moveaxis(bars, -1, 1)) if self.channels_first else bars

    def expert(self) -> Player:
        def play(obs: Sequence[Array], allowed: object) -> Move:
            lit = obs[0].max(axis=0 if self.channels_first else -1) > 0.5
            return self.towards(int(lit.any(axis=1).sum()) - int(lit.any(axis=0).sum()))

        return play

    def track(self, agent: Agent) -> Track:
        (image,) = self.paint(np.array([self.observe(agent)]))[0]
        grey = image.max(axis=0 if self.channels_first else -1)
        note = "upright bar" if agent.goal > 0 else "flat bar"
        return Track(agent.position, agent.goal, note=note, view=np.dstack([grey] * 3))
