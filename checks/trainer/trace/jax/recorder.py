"""Is shown each operation of a JAX trainer, and hands it to the part that records it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from .. import tape
from ..recording import NEVER, Environment, Kind, Networks, Updates, Use
from ..stand_in.journal import Journal
from ..stand_in.observations import Observations
from .calls import Calls, Frame
from .distributions import Distributions
from .events import Backward, Call, Evaluation, Step, version_of
from .networks import Identities
from .programs.graph import Node, Op
from .programs.notes import Seen
from .tags import follow
from .weights import Weights

_NO_LOSS = "no loss was differentiated by jax.grad or jax.value_and_grad"
_IMAGES = "images are not read in JAX"
_MAY_POLLUTE = (
    "the actor's loss is also differentiated by the critic's weights, and whether that gradient "
    "is used cannot be seen"
)
_BY_HAND = (
    "a Gaussian that is written out by hand, with a deviation that is a bare parameter, is not read"
)
# Roughly, the bytes of one evaluation of a layer.
_EVALUATION = 500


class Recorder:
    """Records one thread. `after_step` is called whenever an optimizer has stepped.

    Attributes:
        rows: How many rows were read in the losses.
        enlargement: The factor on every optimizer's steps.
        reads: Whether losses and weights are recorded, or only the networks' calls.
        failure: Why it has given up. Then it hands on nothing, since a part might mislead.
        has_layers: Whether a layer of Flax has been traced.
    """

    def __init__(
        self, journal: Journal, observations: Observations, after_step: Callable[[], None]
    ) -> None:
        self.tape, self.weights = tape.Tape(), Weights()
        self.calls = Calls(self.tape, self.weights, journal, observations)
        self.distributions = Distributions(self.calls)
        self.rows, self.enlargement, self.reads = 0, 1.0, True
        self.failure, self.has_layers = "", False
        self.after_step = after_step
        self._journal, self._observations = journal, observations
        self._updates: list[tuple[int, bool, bool]] = []
        self._pauses: list[list[int]] = []
        self._train_mode = 0, ""
        self._rate, self._norms = np.nan, (np.nan, np.nan)

    @property
    def updates(self) -> int:
        """How many losses were differentiated."""
        return 0 if self.failure else len(self._updates)

    @property
    def trouble(self) -> str:
        """Why the networks could not be read."""
        return self.failure or (_NO_LOSS if self.has_layers and not self._updates else "")

    @property
    def paused(self) -> bool:
        """Whether only the weights are being watched."""
        return bool(self._pauses) and self._pauses[-1][1] == NEVER

    def give_up(self, reason: str) -> None:
        self.failure = self.failure or reason
        self.weights.forget()

    def pause(self, paused: bool) -> None:
        if paused != self.paused:
            now = self._journal.now()
            self._pauses.append([now, NEVER] if paused else [self._pauses.pop()[0], now])

    def add_environment(self, environment: Environment) -> None:
        """Learn the sizes of the actions."""
        self.calls.action_widths |= {len(environment.low)} - {0}
        self.distributions.branches = environment.branches

    def see_note(self, op: Op, frame: Frame) -> None:
        seen: Seen = op.params["seen"]
        if seen is Seen.LAYER:
            self._layer(op, frame)
        elif seen is Seen.STEP:
            self._step(op, frame)
        elif seen is Seen.RATE:
            (self._rate,) = self._scalars(op, frame)
        elif seen is Seen.CLIP:
            before, after = self._scalars(op, frame)
            self._norms = before, after
        elif seen is Seen.NOISE and (tag := frame.tags.get(op.inputs[0])):
            self._train_mode = self._journal.now(), op.params["where"]
            for own in tag.sources:
                own.noisy = True
        elif seen is Seen.MODULE:
            self.distributions.after_module(op, frame)
        elif seen is Seen.SCORED:
            self.distributions.score(op, frame)
        elif seen in (Seen.LOGITS, Seen.GAUSSIAN):
            self.distributions.make(Kind[seen.name], op, frame)

    def see(self, op: Op, frame: Frame, is_watched: bool) -> None:
        """Follow one of the trainer's own operations."""
        if is_watched:
            handle = self.distributions.squash if op.name == "tanh" else self.distributions.exp
            handle(op, frame)
        if op.name != "concatenate" or not self.calls.join(op, frame):
            follow(op, frame.tags)

    def differentiate(
        self, where: str, frame: Frame, firsts: Mapping[Node, Any], seconds: Mapping[Node, Any]
    ) -> None:
        """Append a loss's derivatives to each call that it reaches."""
        assert frame.reach is not None
        before, time, after = (self._journal.now() for _ in range(3))
        taps = [tap for tap in frame.taps if not frame.reach.taps.isdisjoint(tap.nodes)]
        for call, nodes, take in taps:
            if not call.tracked or call.kind in (Kind.SQUASH, Kind.RATIO):
                continue
            first, second = (
                take(*(_or_zeros(own, node) for node in nodes)) for own in (firsts, seconds)
            )
            call.pulls.append(
                (len(self._updates), first, second, not frame.reach.direct.isdisjoint(nodes))
            )
            if call.given and call.given.tracked and any(own.trained for own in call.sources):
                self.give_up(_MAY_POLLUTE)
        if taps and any(
            node.shape[-1:] and node.shape[-1] in self.calls.action_widths
            for node in frame.reach.bare
        ):
            self.give_up(_BY_HAND)
        gradients = {own: take(firsts[node]) for own, (node, take) in frame.kernels.items()}
        self.weights.events.append(Backward((before, after), where, gradients))
        self._updates.append((time, not self.paused, self.enlargement != 1))
        self.rows += max((len(tap.call.values) for tap in taps), default=0)

    def recorded(self) -> Networks | None:
        """All that was recorded so far."""
        if self.failure:
            return None
        identities = Identities(self.weights.events)
        layers = self._layers(identities)
        self._heads({own: layers[key] for own, key in identities.layers.items()})
        time, read, enlarged = np.array(self._updates, int).reshape(-1, 3).T
        return Networks(
            self.tape.recorded_inputs(),
            tuple(layer.recorded() for layer in layers.values()),
            self.tape.recorded_heads(),
            Updates(time, read.astype(bool), enlarged.astype(bool)),
            self.weights.recorded(identities, layers),
            self._train_mode,
            np.array(self._pauses, int).reshape(-1, 2),
            bool(layers),
            "JAX",
        )

    def _layer(self, op: Op, frame: Frame) -> None:
        if self._observations.images:
            self.give_up(_IMAGES)
            return
        evaluations = self.calls.evaluate(op, frame, len(self._updates))
        self.tape.size += _EVALUATION * len(evaluations)
        if not self.paused:
            self.calls.run_layer(op, frame, evaluations)

    def _step(self, op: Op, frame: Frame) -> None:
        lanes, half = frame.lanes(op), len(op.inputs) // 2
        kernels = [
            lanes.in_front(place, frame.values[node]) for place, node in enumerate(op.inputs)
        ]
        moves = [
            (version_of(old[lane]), version_of(new[lane]))
            for old, new in map(np.broadcast_arrays, kernels[:half], kernels[half:])
            for lane in np.ndindex(old.shape[:-2])
        ]
        own = self._journal.now(), op.params["where"], self._journal.steps, moves
        self.weights.events.append(Step(*own, self._rate * self.enlargement, self._norms))
        self._rate, self._norms = np.nan, (np.nan, np.nan)

    def _scalars(self, op: Op, frame: Frame) -> list[float]:
        return [float(np.ravel(frame.values[node])[0]) for node in op.inputs]

    def _layers(self, identities: Identities) -> dict[Hashable, tape.Layer]:
        layers: dict[Hashable, tape.Layer] = {}
        for own, key in identities.layers.items():
            if key not in layers:
                name = "linear({}, {})".format(*own.version[0])
                layers[key] = tape.Layer(len(layers), name, [], False, False, False, own.rounding)
                layers[key].uses[Use.CALLED.value] = own.where
            layer = layers[key]
            layer.noisy |= own.noisy
            if own.input is not None and own.input.layer < 0:
                own.input.layer = layer.index
            for source in (layers[identities.layers[each]] for each in own.upstream):
                source.inner = True
                layer.upstream |= {source, *source.upstream}
        for loss in (own for own in self.weights.events if isinstance(own, Backward)):
            for own in loss.gradients:
                for use in (Use.COMPARED, Use.WEIGHTED):
                    layers[identities.layers[own]].uses.setdefault(use.value, loss.where)
        return layers

    def _heads(self, layers: Mapping[Evaluation, tape.Layer]) -> None:
        """Sort the calls into heads anew, since a longer run may tell more layers apart."""
        self.tape.heads.clear()
        placed: dict[Call | None, tape.Call] = {}
        for own in self.calls.recorded:
            sources = frozenset(layers[each] for each in own.sources)
            head = self.tape.head(own.kind, sources, own.values.shape[1], own.part)
            call = head.add(own.time, own.values, own.input, own.tracked, placed.get(own.given))
            call.scored, placed[own] = own.scored, call
            head.pulls += [tape.Pull(call, *pull) for pull in own.pulls]


def _or_zeros(derivatives: Mapping[Node, Any], node: Node) -> Any:
    found = derivatives.get(node)
    return np.zeros(node.shape, np.float32) if found is None else found
