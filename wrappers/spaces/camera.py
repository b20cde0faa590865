"""An agent's camera observation as a picture, for environments that the suite cannot draw."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...envs.protocol.arrays import Array
from ...envs.protocol.specs import DimensionProperty, ObservationSpec
from .observation_codec import image_bounds, level_step

_RGB = 3


def camera_picture(specs: Sequence[ObservationSpec], obs: Sequence[Array]) -> Array | None:
    """The first of one agent's images, as uint8 of shape (height, width, 3), if it has any.

    Of stacked frames, that is the latest, which Unity puts last.
    """
    for index, (low, high) in image_bounds(specs).items():
        levels = np.rint((obs[index] - low) / level_step(low, high)).clip(0, 255).astype(np.uint8)
        pixels = np.moveaxis(levels, _channel_axis(specs[index]), -1)
        is_coloured = pixels.shape[-1] % _RGB == 0
        return pixels[..., -_RGB:].copy() if is_coloured else pixels[..., -1:].repeat(_RGB, -1)
    return None


def _channel_axis(spec: ObservationSpec) -> int:
    """The end that is not spatial. If the spec does not say, it is the smaller one."""
    first, _, last = spec.dimension_property
    if first != last:
        return -1 if first == DimensionProperty.TRANSLATIONAL_EQUIVARIANCE else 0
    return 0 if spec.shape[0] < spec.shape[-1] else -1
