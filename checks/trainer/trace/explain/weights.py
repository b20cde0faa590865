"""What happened to the weights: how they moved, on which gradients, and which copies follow."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..recording import Array, Moment, Networks
from ..rule import CopyRule, Descent, GradientUse, Interval
from .tolerances import NEARLY_ALL

# Sampled weights that differ by less, relative to their size, are equal but for rounding.
_ROUNDING = 4 * float(np.finfo(np.float32).eps)
# Gradients that agree to this are the same, and a copy's move that does is a step towards its
# original. It allows for the few digits that are left in a small difference of weights.
_AGREEMENT = 0.05
# A saturated network leaves gradients so small that a clip of their norm rounds them to 0.
_VANISHED = float(np.finfo(np.float32).tiny / np.finfo(np.float32).eps)


class _Following(NamedTuple):
    """A parameter that is a copy of another. `moves` are the rows in which it had changed."""

    original: int
    moves: Array
    tau: float | None


class WeightHistory:
    """The sampled weights of all networks over time."""

    def __init__(self, networks: Networks) -> None:
        self._networks, self._weights = networks, networks.weights
        self._parameters = self._weights.parameters
        values = self._weights.values.astype(float)
        self._values, self._gradients = values, np.nan_to_num(self._weights.gradients)
        self._changes = np.nan_to_num(np.diff(values, axis=0, prepend=values[:1]))
        self._moved = (np.abs(self._changes) > _ROUNDING * np.abs(values)).any(axis=2)
        self._moved_by_hand = self._moved & (self._weights.moment != Moment.AFTER_STEP)[:, None]
        self._reached = np.asarray(self._gradients.any(axis=2))

    def of_layers(self, layers: Collection[int]) -> list[int]:
        """The indices of these layers' parameters."""
        return [index for index, own in enumerate(self._parameters) if own.layer in layers]

    def original(self, layer: int) -> int:
        """The trained layer of which this one is a copy, or else itself."""
        copies = [own for own in self.of_layers([layer]) if own in self._copies]
        return self._parameters[self._copies[copies[0]].original].layer if copies else layer

    def is_idle(self, layers: Collection[int]) -> bool:
        """Whether no optimizer holds these layers, and they never move but as a copy does."""
        own = self.of_layers(layers)
        moved = self._moved[:, [index for index in own if index not in self._copies]].any()
        return not moved and not any(self._parameters[index].held for index in own)

    def ascends(self, layers: Collection[int]) -> bool | None:
        """Whether the weights move along their gradients, as under `maximize=True`.

        It is `None` if the trainer moves them by hand and not straight, as a natural gradient does.
        """
        own = self.of_layers(layers)
        after_backward = np.flatnonzero(self._weights.moment == Moment.AFTER_BACKWARD)
        reached = np.zeros_like(self._reached[:, own], int)
        reached[after_backward] = after_backward[:, None] * self._reached[after_backward][:, own]
        latest = np.maximum.accumulate(reached, axis=0)
        products = self._gradients[latest, own] * self._changes[:, own]
        along = products.sum(axis=(1, 2))
        moves = np.flatnonzero(along)
        if not len(moves):
            return False
        # A first move has no momentum yet.
        is_straight = abs(along[moves[0]]) >= NEARLY_ALL * np.abs(products[moves[0]]).sum()
        if self._moved_by_hand[moves[0], own].any() and not is_straight:
            return None
        return bool(along[moves[0]] > 0 and (along[moves] > 0).mean() > 0.5)

    def changed_between(self, layers: Collection[int], start: Array, end: Array) -> Array:
        """Whether these layers, or any before them, may have changed between two times."""
        changes = np.cumsum(self._moved[:, self.of_layers(self.with_upstream(layers))].any(axis=1))
        times, changes = self._weights.time, np.append(changes, changes[-1:] + 1)
        earlier = np.searchsorted(times, start) - 1
        return changes[np.searchsorted(times, end)] != np.where(earlier < 0, 0, changes[earlier])

    def first_move(self, layers: Collection[int]) -> int | None:
        """The time by which these layers were first seen to have changed."""
        rows = np.flatnonzero(self._moved[:, self.of_layers(layers)].any(axis=1))
        return int(self._weights.time[rows[0]]) if len(rows) else None

    def with_upstream(self, layers: Collection[int]) -> set[int]:
        return {own for layer in layers for own in (layer, *self._networks.layers[layer].upstream)}

    def descent(self, heads: Collection[int], critics: Collection[int], of_actor: Array) -> Descent:
        """How these heads are trained. `of_actor` has the times of the actor's losses."""
        weights, own = self._weights, self.of_layers(heads)
        bare = [index for index, parameter in enumerate(self._parameters) if parameter.layer < 0]
        inner = self.of_layers(self.with_upstream(heads) - set(heads))
        idle = self._reached.any(axis=0) & ~self._moved.any(axis=0)
        still = [index for index in (*own, *bare) if idle[index]]
        optimizers = [self._parameters[index].optimizer for index in own]
        steps = np.flatnonzero(np.isin(weights.optimizer, optimizers) & (weights.optimizer >= 0))
        uses: dict[GradientUse, tuple[int, str]] = {}
        norms = []
        for layer in heads:
            foreign = of_actor if layer in critics else of_actor[:0]
            for row, use, scale in self._uses(self.of_layers([layer]), foreign):
                uses[use] = uses.get(use, (0, ""))[0] + 1, weights.lines[weights.line[row]]
                norms += [weights.norm[row]] if scale < 1 - _AGREEMENT / 10 else []
        is_clipped = norms and np.ptp(norms) < _AGREEMENT * np.median(norms)
        backward = np.flatnonzero(self._reached[:, own].any(axis=1))
        stepped = weights.optimizer[steps]
        reached = [weights.norm[steps[stepped == each]].max() for each in np.unique(stepped)]
        return Descent(
            int((weights.moment == Moment.AFTER_BACKWARD).sum()),
            len(steps),
            bool(self._moved[:, own].any()),
            uses,
            self._names(still),
            self._names([index for index in still if not self._parameters[index].held]),
            self._names([index for index in inner if idle[index]]),
            bool(set(still) & set(self.of_layers(critics))),
            next((float(own) for own in weights.learning_rate[steps] if np.isfinite(own)), None),
            float(np.median(norms)) if is_clipped else None,
            weights.lines[weights.line[backward[0]]] if len(backward) else "",
            reach=float(np.nan_to_num(min(reached, default=0.0), posinf=0)),
        )

    def copying(self, layers: Collection[int], step_times: Array, read_until: int) -> CopyRule:
        """How the copies that end in these layers follow their originals."""
        own = self.of_layers(self.with_upstream(layers))
        copies = {index: self._copies[index] for index in own if index in self._copies}
        moving = [copy for copy in copies.values() if len(copy.moves)]
        moves = max((copy.moves for copy in moving), key=len, default=np.zeros(0, int))
        taus = [copy.tau for copy in moving if copy.tau is not None]
        times = self._weights.time
        at_steps = np.searchsorted(step_times, times)
        period = None
        if len(np.unique(at_steps[moves])) > 1:
            gaps = np.diff(np.unique(at_steps[moves]))
            period = Interval.around(gaps.mean(), (gaps.max() - gaps.min()) / len(gaps))
        elif len(moves):
            period = Interval(float(at_steps[moves[0]] - at_steps[0]), float(at_steps[moves[0]]))
        behind = [
            index
            for index, copy in copies.items()
            if not len(copy.moves) and self._moved[: max(moves, default=0), copy.original].any()
        ]
        known = len(taus) >= NEARLY_ALL * len(moving) > 0
        return CopyRule(
            len(moves),
            Interval(*map(float, np.quantile(taus, [0.25, 0.75]))) if known else None,
            period,
            self._names(behind),
            len(self._networks.updates.time),
            len(step_times) - int(at_steps[0]),
            not len(moves) or times[moves[0]] >= read_until,
        )

    def _uses(self, own: list[int], foreign: Array) -> Iterator[tuple[int, GradientUse, float]]:
        """For each step of a layer after a loss has reached it: what its gradient was made of."""
        weights, optimizer = self._weights, self._parameters[own[0]].optimizer if own else -1
        gradients = self._gradients[:, own].reshape(len(weights.time), -1)
        is_foreign = np.isin(np.arange(len(gradients)), np.searchsorted(weights.time, foreign))
        moved_by_hand = self._moved_by_hand[:, own].any(axis=1)
        holds: set[GradientUse] = set()  # What is in the gradient that the parameters have.
        waiting, latest = False, gradients[:1].sum(axis=0)
        is_cleared = (weights.moment == Moment.BEFORE_BACKWARD) & ~gradients.any(axis=1)
        differs = (gradients != np.roll(gradients, 1, axis=0)).any(axis=1)
        is_sizeable = (np.abs(gradients) > _VANISHED).any(axis=1)
        is_reached = (weights.moment == Moment.AFTER_BACKWARD) & differs & is_sizeable
        for row in range(len(gradients) if optimizer >= 0 else 0):
            gradient = gradients[row]
            waiting = waiting and not moved_by_hand[row]
            if is_cleared[row]:
                holds = set()
            elif is_reached[row]:
                holds.add(GradientUse.POLLUTED if is_foreign[row] else GradientUse.FRESH)
                waiting, latest = waiting or not is_foreign[row], gradient
            elif weights.optimizer[row] == optimizer and waiting:
                scale = float(gradient @ latest / max(latest @ latest, 1e-300))
                use = GradientUse.FRESH if (gradient * latest >= 0).all() else GradientUse.OTHER
                use = next((own for own in GradientUse if own in holds - {GradientUse.FRESH}), use)
                yield row, use if gradient.any() else GradientUse.WIPED, scale
                holds, waiting = {GradientUse.PILED_UP} if gradient.any() else set(), False

    @cached_property
    def _copies(self) -> dict[int, _Following]:
        """Each parameter that no optimizer holds and that is, or follows, a trained one."""
        trained = [index for index in range(len(self._parameters)) if self._is_trained(index)]
        copies = {}
        for index, parameter in enumerate(self._parameters):
            alike = [own for own in trained if self._parameters[own].shape == parameter.shape]
            is_zero = not np.nan_to_num(self._values[:, index]).any()  # It would equal any bias.
            if index in trained or not alike or parameter.layer < 0 or is_zero:
                continue
            moves = np.flatnonzero(self._moved[:, index])
            misfits = [(*self._follows(index, own, moves), own) for own in alike]
            misfit, tau, original = min(misfits, key=lambda found: found[0])
            if misfit < _AGREEMENT:
                copies[index] = _Following(original, moves, tau)
        return copies

    def _is_trained(self, index: int) -> bool:
        """Held by an optimizer, or moved by the trainer's own hand on gradients that it clears."""
        if self._parameters[index].held:
            return True
        before = self._weights.moment == Moment.BEFORE_BACKWARD
        cleared = self._reached[:, index].any() and not self._reached[before, index].any()
        return bool(cleared and self._moved[:, index].any())

    def _follows(self, copy: int, original: int, moves: Array) -> tuple[float, float | None]:
        """How badly a parameter fits as a copy of another, and with which tau."""
        own, theirs = self._values[:, copy], self._values[:, original]
        known = np.flatnonzero(np.isfinite(own[:, 0] + theirs[:, 0]))
        first = np.flatnonzero(np.isfinite(own[:, 0]))[:1]
        with np.errstate(invalid="ignore"):
            was_equal = bool(len(first)) and (np.abs(theirs - own[first]) < 1e-6).all(axis=1).any()
        moves = moves[np.isin(moves - 1, known)]
        if not len(moves):
            return (0.0 if was_equal else np.inf), None
        changes, fits = self._changes[moves, copy].ravel(), []
        for rows in (moves, moves - 1):
            gaps = (theirs[rows] - own[moves - 1]).ravel()
            tau = float(gaps @ changes / max(gaps @ gaps, 1e-300))
            excess = np.abs(changes - tau * gaps) - _ROUNDING * np.abs(own[moves]).ravel()
            fits.append((float(np.linalg.norm(excess.clip(0)) / np.linalg.norm(changes)), tau))
        misfit, tau = min(fits)
        return (misfit, tau) if misfit < _AGREEMENT or not was_equal else (_AGREEMENT / 2, None)

    def _names(self, parameters: Collection[int]) -> tuple[str, ...]:
        own = (self._parameters[index] for index in parameters)
        layers = self._networks.layers
        names = (layers[p.layer].name if p.layer >= 0 else f"parameter{p.shape}" for p in own)
        return tuple(dict.fromkeys(names))
