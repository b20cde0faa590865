"""Image observations as Unity compresses them: RGB PNGs end to end, three channels in each."""

from __future__ import annotations

import functools
import io
import math
import struct
from collections.abc import Iterator, Sequence
from types import ModuleType

import numpy as np

from simple_rl_envs.envs import DimensionProperty, ObservationSpec
from simple_rl_envs.envs.errors import import_extra
from simple_rl_envs.envs.protocol.arrays import Array
from simple_rl_envs.unity.messages import MAX_MESSAGE_BYTES, malformed

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_HEADER = struct.Struct(">16sIIBB2xB4x")  # The signature and the first chunk.
_MODES = {2: "RGB", 6: "RGBA"}  # By the header's colour type.
_SPATIAL = DimensionProperty.TRANSLATIONAL_EQUIVARIANCE
_CHANNELS_FIRST = (DimensionProperty.NONE, _SPATIAL, _SPATIAL)
CHANNELS_LAST = (_SPATIAL, _SPATIAL, DimensionProperty.NONE)


def encode_image(levels: Array) -> tuple[bytes, list[int]]:
    """The PNGs of a uint8 image of shape (channels, height, width), and their channel mapping."""
    channels, spare = len(levels), -len(levels) % 3
    pixels = np.zeros((*levels.shape[1:], channels + spare), np.uint8)
    pixels[..., :channels] = np.moveaxis(levels, 0, -1)
    pngs = io.BytesIO()
    for first in range(0, channels, 3):
        _pillow().fromarray(pixels[..., first : first + 3]).save(pngs, "PNG", compress_level=1)
    return pngs.getvalue(), [*range(channels), *[-1] * spare]


def decode_image(pngs: bytes, mapping: Sequence[int], spec: ObservationSpec) -> Array:
    """An image of the spec's shape, as uint8 or, if channels are averaged, float32 from 0 to 1.

    `mapping` gives the image's channel for each channel of the PNGs. One that maps to -1 is
    dropped, and those that map to the same are averaged.
    """
    if len(spec.shape) != 3:
        raise malformed(f"{spec.name!r} is a PNG, but its shape {spec.shape} is not an image's")
    pixels = _pixels(pngs, spec)
    # Unity's package 3.0 puts the channels first, and earlier ones last. The oldest do not say so.
    first = spec.dimension_property == _CHANNELS_FIRST or (
        spec.dimension_property != CHANNELS_LAST and pixels.shape[:2] != spec.shape[:2]
    )
    *size, count = (*spec.shape[1:], spec.shape[0]) if first else spec.shape
    if pixels.shape[:2] != tuple(size):
        raise malformed(
            f"{spec.name!r} has the shape {spec.shape}, but its PNG has a height and width of "
            f"{pixels.shape[:2]}"
        )
    image = _map_channels(pixels, list(mapping), count, spec.name)
    return image.transpose(2, 0, 1) if first else image


def _map_channels(pixels: Array, mapping: list[int], count: int, name: str) -> Array:
    decoded = pixels.shape[2]
    if not mapping:  # One channel is the mean of red, green and blue. More are taken in order.
        mapping = [0, 0, 0] if count == 1 else list(range(min(count, decoded)))
        mapping += [-1] * (decoded - len(mapping))
    if len(mapping) != decoded or count > decoded or set(mapping) - {-1} != set(range(count)):
        raise malformed(
            f"the channel mapping {mapping} does not turn the {decoded} channels in the PNGs of "
            f"{name!r} into its {count}"
        )
    if mapping == [*range(count), *[-1] * (decoded - count)]:
        return pixels[..., :count]
    weights = np.equal.outer(mapping, range(count)).astype(np.float32)
    return pixels @ weights / (255 * weights.sum(axis=0))


def _pixels(pngs: bytes, spec: ObservationSpec) -> Array:
    """The channels of all the PNGs, as uint8 of shape (height, width, channels)."""
    try:
        parts = list(_each_png(pngs, min(math.prod(spec.shape), MAX_MESSAGE_BYTES // 4)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
    except (ValueError, struct.error) as error:
        raise malformed(f"the PNG of {spec.name!r} cannot be read ({error})") from error


def _each_png(pngs: bytes, most_pixels: int) -> Iterator[Array]:
    """Only their chunks tell where PNGs end. Pillow then needs no more than the pixel data."""
    offset = 0
    while offset < len(pngs):
        start, width, height, depth, colours, interlaced = _HEADER.unpack_from(pngs, offset)
        if start != _START or depth != 8 or colours not in _MODES or interlaced:
            raise ValueError("it must be RGB or RGBA, of 8 bits and not interlaced")
        if not 0 < width * height <= most_pixels:  # Before memory is taken for them.
            raise ValueError(f"it claims {width} by {height} pixels")
        offset, kind, data = offset + _HEADER.size, b"", []
        while kind != b"IEND":
            length, kind = struct.unpack_from(">I4s", pngs, offset)
            if kind == b"IDAT":
                data.append(pngs[offset + 8 : offset + 8 + length])
            offset += length + 12  # With the length, the kind and a checksum.
        mode = _MODES[colours]
        yield np.asarray(_pillow().frombytes(mode, (width, height), b"".join(data), "zip", mode))


@functools.cache
def _pillow() -> ModuleType:
    return import_extra("PIL.Image", "unity", "An image observation")
