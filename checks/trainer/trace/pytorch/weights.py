"""Records a few numbers of every parameter and its gradient, around each backward pass and step."""

from __future__ import annotations

import gc
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from .. import recording
from ..frames import caller
from ..recording import Array, Moment
from ..tape import SAMPLED, Tape, sampled_places
from .arrays import numbers


class _Sample(NamedTuple):
    moment: Moment
    time: int
    values: Array
    gradients: Array
    optimizer: int
    learning_rate: float
    norm: float
    line: int


def optimizers() -> list[Optimizer]:
    """Every optimizer of the process, whether it has stepped or not. The search is slow."""
    return [each for each in gc.get_objects() if issubclass(type(each), Optimizer)]


class Weights:
    """Follows the parameters of the tape's layers, and any others that it is given."""

    def __init__(self, tape: Tape, now: Callable[[], int]) -> None:
        self._tape, self._now = tape, now
        self._parameters: list[Tensor] = []
        self._places: list[Tensor] = []
        self._slots: dict[object, int] = {}  # By layer and position, or a bare parameter's id.
        self._samples: list[_Sample] = []
        self._optimizers: list[Optimizer] = []
        self._waiting: dict[int, Tensor] | None = None
        self._lines: dict[str, int] = {}

    def index_of(self, parameter: Tensor) -> int:
        """The index of a parameter that may be in no layer. It is followed from now on."""
        self._follow_layers()
        known = [index for index, own in enumerate(self._parameters) if own is parameter]
        return known[0] if known else self._follow(id(parameter), parameter)

    def is_in_a_layer(self, parameter: Tensor) -> bool:
        return any(parameter is own for layer in self._tape.layers for own in layer.parameters)

    def sample(
        self,
        moment: Moment,
        optimizer: Optimizer | None = None,
        gradients: Mapping[int, Tensor | None] | None = None,
    ) -> None:
        """Append a row. `gradients`, by the ids of parameters, stand in for their own."""
        self._follow_layers()
        own = [p.grad if gradients is None else gradients.get(id(p)) for p in self._parameters]
        index, rate, norm = -1, np.nan, np.nan
        if optimizer is not None:
            if not any(optimizer is known for known in self._optimizers):
                self._optimizers.append(optimizer)
            index = self._optimizers.index(optimizer)
            rate = float(optimizer.param_groups[0].get("lr", np.nan))
            norm = _norm(_held([optimizer]).values())
        line = self._lines.setdefault(caller(), len(self._lines))
        taken = self._taken(self._parameters), self._taken(own)
        self._samples.append(_Sample(moment, self._now(), *taken, index, rate, norm, line))
        self._tape.size += 2 * taken[0].nbytes

    def glance(self) -> None:
        """Append a row without gradients. Of several, only those around a copy's move are kept."""
        latest, copies = self._samples[-1], self.fingerprint(idle=True)
        values = self._taken(self._parameters)
        nothing = np.full_like(values, np.nan), -1, np.nan, np.nan, latest.line
        self._samples.append(_Sample(Moment.GLANCE, self._now(), values, *nothing))
        if latest.moment is Moment.GLANCE and self.fingerprint(idle=True) == copies:
            del self._samples[-2]

    def fingerprint(self, *, idle: bool = False) -> bytes:
        """It changes when the weights do, or with `idle` those that no optimizer steps."""
        if not idle:
            self._follow_layers()
            return self._taken(self._parameters).tobytes()
        stepped = _held(self._optimizers)
        latest = self._samples[-1].values
        return latest[[id(own) not in stepped for own in self._parameters[: len(latest)]]].tobytes()

    @cached_property
    def has_optimizer(self) -> bool:
        """Whether the process had one when this was first asked."""
        return bool(optimizers())

    def recorded(self) -> recording.Weights:
        samples = self._samples
        values, gradients = np.full((2, len(samples), len(self._parameters), SAMPLED), np.nan, "f4")
        for row, sample in enumerate(samples):
            values[row, : len(sample.values)] = sample.values
            gradients[row, : len(sample.values)] = sample.gradients
        columns = {
            name: np.array([getattr(sample, name) for sample in samples], kind)
            for kind, names in ((int, "moment time optimizer line"), (float, "learning_rate norm"))
            for name in names.split()
        }
        parameters, lines = self._described(gradients), tuple(self._lines)
        return recording.Weights(
            parameters, values=values, gradients=gradients, lines=lines, **columns
        )

    def _described(self, gradients: Array) -> tuple[recording.Parameter, ...]:
        stepping = {key: i for i, own in enumerate(self._optimizers) for key in _held([own])}
        reached = np.nan_to_num(gradients).any(axis=(0, 2))
        idle = [id(p) not in stepping for p in self._parameters]
        if (reached & np.array(idle, bool)).any() and self._waiting is None:
            self._waiting = _held(optimizers())  # Kept, since they are gone once `train` returns.
        held = stepping.keys() | (self._waiting or {}).keys()
        layers = [key[0] if isinstance(key, tuple) else -1 for key in self._slots]
        return tuple(
            recording.Parameter(layer, tuple(p.shape), stepping.get(id(p), -1), id(p) in held)
            for layer, p in zip(layers, self._parameters, strict=True)
        )

    def _follow_layers(self) -> None:
        for layer in self._tape.layers:
            for position, parameter in enumerate(layer.parameters):
                self._parameters[self._follow((layer.index, position), parameter)] = parameter

    def _follow(self, key: object, parameter: Tensor) -> int:
        if key not in self._slots:
            self._slots[key] = len(self._parameters)
            self._parameters.append(parameter)
            self._places.append(torch.from_numpy(sampled_places(parameter.numel())))
        return self._slots[key]

    def _taken(self, tensors: Sequence[Tensor | None]) -> Array:
        """The followed numbers of each. They leave a device together, since each move is dear."""
        rows = np.full((len(tensors), SAMPLED), np.nan, np.float32)
        by_device: dict[torch.device, dict[int, Tensor]] = defaultdict(dict)
        with torch.no_grad():
            for row, tensor in enumerate(tensors):
                if tensor is not None and not tensor.is_sparse:
                    device = tensor.device
                    if self._places[row].device != device:
                        self._places[row] = self._places[row].to(device)
                    by_device[device][row] = tensor.take(self._places[row])
            for taken in by_device.values():
                rows[list(taken)] = numbers(torch.stack(list(taken.values())))
        return rows


def _held(all_optimizers: Iterable[Optimizer]) -> dict[int, Tensor]:
    groups = (group for own in all_optimizers for group in vars(own).get("param_groups", ()))
    return {id(parameter): parameter for group in groups for parameter in group["params"]}


def _norm(parameters: Iterable[Tensor]) -> float:
    gradients = (p.grad for p in parameters if p.grad is not None)
    return math.hypot(*(own.norm().item() for own in gradients))
