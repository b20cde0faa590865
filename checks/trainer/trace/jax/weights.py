"""The history of the weights, put together from the kernels that calls and steps were given."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

import numpy as np

from .. import recording
from ..recording import Array, Moment
from ..tape import SAMPLED, Layer
from .events import Backward, Evaluation, Event, Step, Version
from .networks import Identities


class Weights:
    """Collects the events. Of each layer, the kernel is followed."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._latest: dict[Hashable, Version] = {}  # By site.
        self._copies: list[Hashable] = []

    def add(self, evaluation: Evaluation) -> None:
        self.events.append(evaluation)
        self._latest[evaluation.site] = evaluation.version

    def forget(self) -> None:
        self.events, self._latest, self._copies = [], {}, []

    def fingerprint(self, *, idle: bool = False) -> bytes:
        """It changes when the weights do, or with `idle` those of the copies."""
        return b"".join(self._latest[site][1] for site in (self._copies if idle else self._latest))

    def recorded(
        self, identities: Identities, layers: Mapping[Hashable, Layer]
    ) -> recording.Weights:
        self._copies = list(identities.copies)
        history = _History(identities, layers)
        for event in self.events:
            if isinstance(event, Evaluation):
                history.see(event)
            elif isinstance(event, Backward):
                history.differentiate(event)
            else:
                history.step(event)
        return history.recorded()


class _History:
    """Replays the events as PyTorch would have had them: a loss's gradient waits for its step."""

    def __init__(self, identities: Identities, layers: Mapping[Hashable, Layer]) -> None:
        self._identities = identities
        self._indices = {key: layer.index for key, layer in layers.items()}
        self._shapes: dict[int, tuple[int, ...]] = {}
        self._optimizers = np.full(len(layers), -1)
        self._values = np.full((len(layers), SAMPLED), np.nan, np.float32)
        self._waiting = np.zeros_like(self._values)
        self._rows: list[tuple[Moment, int, int, int, float, float]] = []
        self._samples: list[tuple[Array, Array]] = []
        self._lines: dict[str, int] = {}

    def see(self, own: Evaluation) -> None:
        index = self._index(own)
        if own.trained or own.site in self._identities.copies or index not in self._shapes:
            self._shapes[index], self._values[index] = own.version[0], _numbers(own.version)

    def differentiate(self, loss: Backward) -> None:
        gradients = np.zeros_like(self._values)
        self._append(Moment.BEFORE_BACKWARD, loss.times[0], loss.where, gradients.copy())
        for own, gradient in loss.gradients.items():
            gradients[self._index(own)] = self._waiting[self._index(own)] = gradient
        self._append(Moment.AFTER_BACKWARD, loss.times[1], loss.where, gradients)

    def step(self, step: Step) -> None:
        stepped = []
        for old, new in step.moves:
            before, after = (
                self._indices.get(self._identities.trained_layer(own)) for own in (old, new)
            )
            if after is not None:
                self._values[after] = _numbers(new)
            stepped += [own for own in (after, before) if own is not None][:1]
        if not stepped:
            return
        optimizer = self._optimizers[stepped] = min(stepped)
        gradients = np.zeros_like(self._values)
        scale = step.norms[1] / step.norms[0] if step.norms[0] > 0 else 1.0
        gradients[stepped] = scale * self._waiting[stepped]
        own = optimizer, step.learning_rate, step.norms[1]
        self._append(Moment.AFTER_STEP, step.time, step.where, gradients, own)

    def recorded(self) -> recording.Weights:
        columns = np.array(self._rows, float).reshape(-1, 6).T
        moment, time, line, optimizer = columns[:4].astype(int)
        shape = len(self._rows), 2, *self._values.shape
        values, gradients = np.array(self._samples, np.float32).reshape(shape).swapaxes(0, 1)
        parameters = tuple(
            recording.Parameter(index, self._shapes[index], int(own), bool(own >= 0))
            for index, own in enumerate(self._optimizers)
        )
        return recording.Weights(
            parameters,
            moment,
            time,
            values,
            gradients,
            optimizer,
            columns[4],
            columns[5],
            line,
            tuple(self._lines),
        )

    def _index(self, own: Evaluation) -> int:
        return self._indices[self._identities.layers[own]]

    def _append(
        self,
        moment: Moment,
        time: int,
        where: str,
        gradients: Array,
        step: tuple[int, float, float] = (-1, np.nan, np.nan),
    ) -> None:
        self._rows.append((moment, time, self._lines.setdefault(where, len(self._lines)), *step))
        self._samples.append((self._values.copy(), gradients))


def _numbers(version: Version) -> Array:
    return np.frombuffer(version[1], np.float32)
