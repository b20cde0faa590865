"""Do pixels reach the policy?"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .....envs.protocol.arrays import Array
from .....envs.protocol.specs import BehaviorSpec
from .....envs.rules import Agent, Track, array_module, observation_spec
from ..game.patterns import short_cues
from ..game.rules import Game, ProbeRules
from ..probe import Probe
from ..symptoms import Chance


class ImageRules(ProbeRules):
    """The cue is the place of a bright square in an image that is wider than it is high."""

    @cached_property
    def spec(self) -> BehaviorSpec:
        image = observation_spec("visual_0", self._images.shape[1:], 0.0, 1.0)
        return BehaviorSpec([image], self.action_spec)

    def paint(self, signals: Array) -> list[Array]:
        return [array_module(signals).asarray(self._images)[signals[:, 0].astype(int)]]

    def track(self, agent: Agent) -> Track:
        image = self._images[self._slots[0][agent.rows[0]]]
        return super().track(agent)._replace(view=image.transpose(1, 2, 0).copy())

    @cached_property
    def _images(self) -> Array:
        # 36 pixels is the least that the usual convolutional encoders take.
        images = np.zeros((len(self.table.sights), 3, 36, 48), np.uint8)
        for slot, image in enumerate(images):
            top, left = 6 + 6 * (slot // 5), 3 + 9 * (slot % 5)
            image[:, top : top + 6, left : left + 6] = 200  # Under 255: a cast to int loses it.
        return images

    def _slot_in(self, observation: Array, lane: int) -> int:
        return int((self._images * (observation > 0)).sum(axis=(1, 2, 3)).argmax())


IMAGE = Probe(
    "Image",
    fault="image-unused",
    expected="Take the action that matches the place of a bright square in the image.",
    game=Game(short_cues),
    version=1,
    voucher=None,
    rules=ImageRules,
    symptom=Chance(),
    feature="images",
    adapter_options={"uint8_visual": True},
)
