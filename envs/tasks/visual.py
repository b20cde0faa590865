"""Visual: walk to the wall that the shape of a marker names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import validation
from ..protocol.arrays import Array
from ..protocol.specs import BehaviorSpec
from ..rules import (
    Agent,
    Dice,
    Move,
    Player,
    Track,
    Value,
    array_module,
    observation_spec,
)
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
        margin = (self.side - 2) * 2 // 5 or 1
        if array_module(signals) is not np:
            return [self._paint_by_pixel(signals, margin)]
        images = np.zeros((len(signals), *self.shape), np.uint8)
        goal, top, left = signals.astype(np.intp).T
        flat, upright = np.flatnonzero(goal < 0), np.flatnonzero(goal > 0)
        thickness = self.side - 2 * margin
        self._fill(images, flat, top[flat] + margin, left[flat], thickness, self.side)
        self._fill(images, upright, top[upright], left[upright] + margin, self.side, thickness)
        return [images]

    def _paint_by_pixel(self, signals: Array, margin: int) -> Array:
        """The same images without an assignment, for JAX. NumPy is far quicker with `_fill`."""
        goal, top, left = signals.T[:, :, None]

        def covered(size: int, first: Array, inset: Array) -> Array:
            return (first + inset <= np.arange(size)) & (
                first + self.side - inset > np.arange(size)
            )

        rows = covered(self.image_size[0], top, margin * (goal < 0))
        columns = covered(self.image_size[1], left, margin * (goal > 0))
        grey = (rows[:, :, None] & columns[:, None, :]).astype(np.uint8) * 255
        xp = array_module(signals)
        return xp.stack([grey] * self.channels, axis=1 if self.channels_first else -1)

    def _fill(
        self, images: Array, rows: Array, top: Array, left: Array, height: int, width: int
    ) -> None:
        """Whiten one rectangle in each of these images, with a single assignment."""
        planes, depth = (self.channels, 1) if self.channels_first else (1, self.channels)
        full_height, full_width = self.image_size
        line, plane = full_width * depth, full_height * full_width * depth
        # Each line of a rectangle is one element, which NumPy copies far faster than pixels.
        white = np.void(b"\xff" * (width * depth))
        rectangles: Array = np.ndarray(
            (len(images), full_height - height + 1, full_width - width + 1, planes, height),
            white.dtype,
            buffer=images,
            strides=(planes * plane, line, depth, plane, line),
        )
        rectangles[rows, top, left] = white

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
