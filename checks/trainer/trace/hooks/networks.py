"""Recognises what goes into networks, and replaces what comes out of them by marks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from ..evidence import Evidence, Head, Seen
from ..marking.journal import AMPLITUDE, BLANK, CAPACITY, Journal
from ..marking.observations import Observations
from .frames import caller, calling_module
from .tags import Stage, Tag, attach, tag_of
from .taps import ValueTap, tapped

#: For each operation that is a layer, how many trailing axes make up one row of its input.
LAYERS = {
    **dict.fromkeys(["linear", "lstm", "gru", "rnn_tanh", "rnn_relu", "lstm_cell", "gru_cell"], 1),
    **{"conv1d": 2, "conv2d": 3, "conv3d": 4},
}
#: These are layers if their second operand is a parameter.
PRODUCTS = ("matmul", "mm", "__matmul__")

_WEIGHTED = ("linear", "conv1d", "conv2d", "conv3d")
_FEWEST_ATOMS = 7
_ATOM_FLOOR = 1e-4  # Trainers clamp probabilities, and the gradient stops at the clamp.


@dataclass(eq=False)
class Layer:
    """A layer with weights. One whose output no other layer has taken is a head.

    Attributes:
        upstream: The layers of its own network that come before it.
        acted_on: Whether its network is given the output of another, as a critic is an actor's.
        is_policy: Whether its output has been made into a distribution.
        is_continuous: Whether that is one of continuous actions, so that its output is no value.
        calls: On the first call it is not yet known whether it is a head, so it gets no marks.
        first_call: How many steps and how many losses came before that.
    """

    head: Head
    parameters: list[Tensor]
    inner: bool = False
    is_policy: bool = False
    is_continuous: bool = False
    acted_on: bool = False
    calls: int = 0
    first_call: tuple[int, int] = (-1, -1)
    upstream: set[Layer] = field(default_factory=set)


class Networks:
    """All layers that the trainer has called."""

    def __init__(self, journal: Journal, observations: Observations, evidence: Evidence) -> None:
        self.layers: dict[Any, Layer] = {}
        self.marking = True
        #: The parameters from which Gaussian policies take a deviation that no head gives.
        self.deviations: set[Tensor] = set()
        self._journal, self._observations, self._evidence = journal, observations, evidence
        self._latest: tuple[Any, Any, Any] = None, None, None
        self._atom_heads: dict[frozenset[Layer], Head] = {}

    def recognise(self, tensor: Any, *, search: bool = True) -> Tag | None:
        """Tag a tensor if its content is observations."""
        if not isinstance(tensor, Tensor) or isinstance(tensor, Parameter) or not tensor.ndim:
            return None
        if not tensor.numel() or tensor.dtype not in (torch.float32, torch.float64, torch.uint8):
            return None
        array = tensor.detach().cpu().numpy()
        # One observation is usually handed from module to module, and to several networks.
        content = (
            (array.shape, array.tobytes(), search, self._journal.count)
            if array.size < 512
            else None
        )
        if content is None or content != self._latest[0]:
            found = self._observations.place(array, search=search)
            ids = found and torch.tensor(found.ids, dtype=torch.int32)
            self._latest = content, ids, found and found.forms
        _, ids, forms = self._latest
        if ids is None:
            return None
        earlier = tag_of(tensor)
        sources = earlier.sources if earlier else frozenset()
        tag = Tag(ids.to(tensor.device), Stage.INPUT, sources, forms, recognised=True)
        attach(tensor, tag)
        return tag

    def run_layer(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        """Call a layer, and tag its output."""
        result, given = function(*args, **kwargs), args[0]
        output = result[0] if isinstance(result, tuple) else result
        layer, features = self._layer(name, args, output), LAYERS.get(name, 1)
        tag = tag_of(given)
        for source in tag.sources if tag else ():
            source.inner = True
        if tag is None or tag.stage is Stage.INPUT:
            layer.acted_on = bool(tag and tag.sources) and given.requires_grad
            # What a network does to its own input is its own affair, so a tag is not searched past.
            known = tag is not None and not tag.forms and (tag.recognised or not tag.sources)
            tag = self.recognise(given, search=not known) or tag
            self._note_forms(layer, tag)
            self._evidence.counts[Seen.UNRECOGNISED] += tag is None
        elif layer.calls < 2 or any(source.acted_on for source in tag.sources) != layer.acted_on:
            layer.upstream.update(tag.sources, *(source.upstream for source in tag.sources))
            layer.acted_on = any(source.acted_on for source in tag.sources)
        if tag and given.ndim == output.ndim:
            ids = tag.ids if tag.ids.numel() == 1 else tag.rows(given, features)
            if tag.stage is Stage.INPUT and ids.numel() > 1 and ids.min() < 0:
                largest = given.detach().abs().amax(tuple(range(-features, 0)), keepdim=True)
                ids = torch.where(largest == 0, BLANK, ids)
        else:
            ids = torch.full([1] * output.ndim, -1, dtype=torch.int32, device=output.device)
        layer.calls += 1
        marked = self.marking and not layer.inner and layer.calls > 1
        if marked:
            result = output = self._mark(layer, given, output, ids.expand(*output.shape[:-1], 1))
        elif self.marking and not layer.inner:
            layer.first_call = self._journal.steps, self._evidence.updates
            result = output = output + _noise(given).to(output.dtype)
        attach(output, Tag(ids, Stage.HIDDEN, frozenset([layer]), None, marked))
        return result

    def unmarked_since(self, update: int) -> bool:
        """Whether a head had its first call since the last step, and since that many losses."""
        calls = (layer.first_call for layer in self.layers.values() if not layer.inner)
        return any(step == self._journal.steps and loss >= update for step, loss in calls)

    def as_atoms(self, logits: Tensor, axis: int, action_sizes: set[int]) -> Tensor | None:
        """If a softmax over atoms is about to be taken, logits whose mean atom is the mark."""
        tag, atoms = tag_of(logits), logits.shape[-1]
        if tag is None or tag.stage is not Stage.HIDDEN or not tag.marked:
            return None
        if axis % logits.ndim != logits.ndim - 1 or atoms < _FEWEST_ATOMS or atoms in action_sizes:
            return None
        if tag.sources not in self._atom_heads:
            name = max(tag.sources, key=lambda layer: layer.head.width).head.name
            self._atom_heads[tag.sources] = Head(name, atoms, atoms=True)
            self._evidence.heads.append(self._atom_heads[tag.sources])
        head, ids = self._atom_heads[tag.sources], tag.rows(logits)
        head.optimized = any(layer.head.optimized for layer in tag.sources)
        marks = self._marks(head, logits, ids)
        # Two atoms near the middle share the mass, so that no target is clamped at the ends.
        places = torch.arange(atoms, device=logits.device) - (atoms - 1) / 2
        reach = 1 + (atoms - 1) % 2 / 2
        shares = (1 - atoms * _ATOM_FLOOR + marks * places / reach**2) / 2
        probs = _ATOM_FLOOR + (places.abs() == reach) * shares
        result = (logits - logits.detach() + probs.log()).to(logits.dtype)
        if result.requires_grad:
            head.where = caller()
            variance = (probs * (places - marks) ** 2).sum(-1).flatten()
            per_action = logits.ndim == 3 and logits.shape[1] in action_sizes
            actions = torch.arange(logits.shape[1]).repeat(len(logits)) if per_action else None
            result = tapped(
                result, ValueTap(ids.flatten(), head, places, variance, actions=actions)
            )
        return attach(result, Tag(tag.ids, Stage.HIDDEN, tag.sources))

    def _mark(self, layer: Layer, given: Tensor, output: Tensor, ids: Tensor) -> Tensor:
        """Every number of a row becomes its observation's mark, whatever the action or quantile."""
        head = layer.head
        if layer.calls == 2:
            self._evidence.heads.append(head)
        marks = self._marks(head, given, ids, alike=layer.is_continuous).to(output.dtype)
        if not output.requires_grad:
            return marks.expand(output.shape).clone()
        head.where = head.where or caller()
        tap = ValueTap(ids.flatten(), head, judges_actor=layer.acted_on)
        marked = output - output.detach() + marks
        return marked if layer.is_continuous else tapped(marked, tap)

    def _marks(self, head: Head, given: Tensor, ids: Tensor, alike: bool = False) -> Tensor:
        journal, index = self._journal, ids.cpu().numpy()
        marks = journal.mark[index]
        if self._evidence.twins_apart is not None and not alike:
            if head.own_marks is None:
                head.own_marks = journal.rng.uniform(-0.2, 0.2, CAPACITY + 1).astype(np.float32)
            marks = marks + head.own_marks[index] * (journal.episode[index] % 4 == 0)
        result, unplaced = torch.as_tensor(marks, device=given.device), int((index == -1).sum())
        self._evidence.counts[Seen.PLACED] += index.size - unplaced
        if unplaced:
            self._evidence.counts[Seen.UNPLACED] += unplaced
            result = torch.where(ids == -1, _noise(given), result)
        return result

    def _layer(self, name: str, args: Sequence[Any], output: Tensor) -> Layer:
        nested = (arg if isinstance(arg, list | tuple) else [arg] for arg in args[1:])
        parameters: list[Tensor] = [p for arg in nested for p in arg if isinstance(p, Parameter)]
        # The weights of a noisy or normalised layer are made anew for each call.
        owner = (
            None if isinstance(args[1], Parameter) or name not in _WEIGHTED else calling_module()
        )
        key = owner if owner is not None else parameters[0] if parameters else name
        if key not in self.layers:
            parameters = parameters if owner is None else list(owner.parameters(recurse=False))
            axis = -LAYERS.get(name, 1)
            label = f"{name}({args[0].shape[axis]}, {output.shape[axis]})"
            linear = name == "linear" or name in PRODUCTS
            self.layers[key] = Layer(Head(label, output.shape[-1]), parameters, not linear)
        return self.layers[key]

    def _note_forms(self, layer: Layer, tag: Tag | None) -> None:
        for form, index in tag.forms.items() if tag and tag.forms else ():
            changes = self._evidence.forms.setdefault(layer.head, [])
            if not changes or changes[-1][0] is not form:
                changes.append((form, index))
                self._evidence.places[form] = caller()


def _noise(given: Tensor) -> Tensor:
    """For rows that have no mark. It spoils a fit, where a constant would read as "not used"."""
    return given.detach().float().sum(-1, keepdim=True).mul(97).sin() * AMPLITUDE
