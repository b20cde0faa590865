"""Follows an action that a critic was given back to the actor that chose it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...recording import Array, Kind
from ...rule import Deviation
from ..rows.outputs import Outputs
from ..run import Run
from ..tolerances import NEARLY_ALL, SAME_FIGURE, SQUASH_EPSILON

# An actor may also squash its mean, or its deviation, after the action itself.
_SQUASHES = 3


class Squashing(NamedTuple):
    """action = scale tanh(drawn) + offset + noise, with a row for each row of the actions."""

    drawn: Array
    scale: Array
    offset: Array
    noise: Array

    @property
    def slope(self) -> Array:
        """Of tanh, at what was drawn."""
        return np.cosh(self.drawn.clip(-300, 300)) ** -2.0

    @property
    def doubt(self) -> Array:
        """The relative error that an epsilon, or rounding, may put into that slope."""
        return SQUASH_EPSILON / np.maximum(self.slope, 1e-300)


class Gaussian(NamedTuple):
    """The distribution that actions were drawn from, and the heads and rows that it is read at."""

    loc: Array
    scale: Array
    heads: tuple[tuple[Outputs, Array], ...]


def squashing(run: Run, actions: Outputs) -> Squashing | None:
    """How the actions came from the actor's last `tanh`, if they did."""
    given, found = actions.values[:-1], []
    for outputs in _of_the_actor(run, actions, Kind.SQUASH):
        before = actions.head.time
        for _ in range(_SQUASHES):
            rows = outputs.of_input(actions.head.input, before)
            if (rows >= 0).sum() > 1:
                found.append(_fitted(given, outputs.values[rows]))
            before = np.where(rows >= 0, outputs.head.time[rows], 0)
    return min(found, key=lambda own: np.nanmedian(np.abs(own.noise)), default=None)


def gaussian(run: Run, actions: Outputs) -> Gaussian | None:
    """The distribution behind each action. Written by hand, its last numbers are log-deviations."""
    inputs, time, width = actions.head.input, actions.head.time, actions.width
    heads = _of_the_actor(run, actions, Kind.GAUSSIAN)[:1] or _of_the_actor(
        run, actions, Kind.LAYER
    )
    if sum(head.width for head in heads) != 2 * width:
        return None
    rows = [head.of_input(inputs, time) for head in heads]
    values = np.hstack([head.values[own] for head, own in zip(heads, rows, strict=True)])
    scale = values[:, width:] if heads[0].kind is Kind.GAUSSIAN else np.exp(values[:, width:])
    return Gaussian(values[:, :width], scale, tuple(zip(heads, rows, strict=True)))


def deviation(run: Run, actions: Outputs) -> Deviation | None:
    """How the deviations of these actions came about. A clamp may have changed some of them."""
    if (normal := gaussian(run, actions)) is None:
        return None
    layers = run.of_kind(Kind.LAYER)  # The deviation may have a last layer of its own.
    outputs = [own.values[own.of_input(actions.head.input, actions.head.time)] for own in layers]
    known = np.isfinite(normal.scale[:, 0])
    columns = np.hstack([normal.scale[:, :0], *outputs])[known]
    for form, made in (
        (Deviation.EXP, np.exp(columns)),
        (Deviation.SOFTPLUS, np.logaddexp(0, columns)),
    ):
        is_same = np.isclose(made, normal.scale[known, :1], rtol=SAME_FIGURE / 10, atol=0)
        if (is_same.mean(axis=0) > 1 - NEARLY_ALL).any():
            return form
    return Deviation.OTHER


def log_probability(squashed: Squashing, normal: Gaussian) -> Array:
    """log N(drawn) - log tanh'(drawn), summed over the dimensions (Haarnoja et al. 2018, C)."""
    standard = (squashed.drawn - normal.loc) / normal.scale
    density = -(standard**2) / 2 - np.log(normal.scale * np.sqrt(2 * np.pi))
    return (density - np.log(np.maximum(squashed.slope, 1e-300))).sum(axis=1)


def _of_the_actor(run: Run, actions: Outputs, kind: Kind) -> list[Outputs]:
    own = (head for head in run.of_kind(kind) if set(head.layers) <= set(actions.layers))
    return [head for head in own if head.layers and head.width % actions.width == 0]


def _fitted(given: Array, drawn: Array) -> Squashing:
    known = (
        np.isfinite(drawn).all(axis=1) if drawn.shape == given.shape else np.zeros(len(given), bool)
    )
    if not known.any():
        return Squashing(given * np.nan, given[0] * np.nan, given[0] * np.nan, given + np.inf)
    squashed = np.tanh(drawn)
    centred = squashed[known] - squashed[known].mean(axis=0)
    scale = (centred * given[known]).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-300)
    offset = (given - scale * squashed)[known].mean(axis=0)
    return Squashing(drawn, scale, offset, given - scale * squashed - offset)
