"""Records what goes into networks, and what comes out of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch._C import _functorch
from torch.autograd.graph import GradientEdge
from torch.nn import Parameter

from ..frames import caller, stack
from ..recording import BLANK, UNKNOWN, Array, Kind, Use
from ..stand_in.journal import Journal
from ..stand_in.observations import Observations
from ..tape import Call, Input, Layer, Tape
from .arrays import numbers
from .tags import Tag, attach, follow, tag_of

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu", "lstm_cell", "gru_cell")
#: For each operation that is a layer, how many trailing axes make up one row of its input.
LAYERS = {"linear": 1, "conv1d": 2, "conv2d": 3, "conv3d": 4, **dict.fromkeys(_RECURRENT, 1)}
#: These are layers if their second operand is a parameter.
PRODUCTS = ("matmul", "mm", "__matmul__")
#: The key under which a node of the graph keeps its `Tap`s, so that they go when the graph does.
TAPS = "simple-rl taps"


class Tap(NamedTuple):
    """A call, and where in the graph its gradient is to be taken.

    An edge is a node and which of its outputs, or `None` for a tensor without a graph. Its node is
    `None` if that keeps the tap, since a reference to it would keep it alive.
    """

    call: Call
    edges: tuple[tuple[Any, int] | None, ...]
    shapes: tuple[torch.Size, ...]


class Calls:
    """Finds the layers and the heads of a trainer's networks.

    Attributes:
        action_widths: How many numbers the continuous actions have.
        branches: How many options each discrete action has.
    """

    def __init__(self, tape: Tape, journal: Journal, observations: Observations) -> None:
        self.action_widths: set[int] = set()
        self.branches: tuple[int, ...] = ()
        self.has_teams = False
        self._tape, self._journal, self._observations = tape, journal, observations
        self._layers: dict[Any, Layer] = {}

    def add_input(self, tensor: Any, features: int = 1) -> Tag | None:
        """Record a tensor that is about to enter a network, unless its rows are known already."""
        if not isinstance(tensor, Tensor) or isinstance(tensor, Parameter):
            return None
        earlier = tag_of(tensor)
        if earlier and earlier.rows is not None and not self._may_be_a_team(earlier):
            return earlier
        if not tensor.ndim or not tensor.numel():
            return None
        if not tensor.is_floating_point() and tensor.dtype is not torch.uint8:
            return None
        content, time = numbers(tensor), self._journal.now()
        ids = self._observations.read_images(content, len(self._journal.entries))
        if ids is not None:
            rows, shape = _images(content, ids), ids.shape
        elif features == 1 and content.shape[-1] >= min(self._observations.sizes, default=np.inf):
            rows, shape = content.reshape(-1, content.shape[-1]), (*content.shape[:-1], 1)
        else:
            return None
        new = self._tape.add_input(rows, time, ids is not None)
        indices = (new.first_index + np.arange(len(rows))).reshape(shape)
        indices = indices[0] if _functorch.is_batchedtensor(tensor) else indices
        action = earlier.action if earlier else None
        return attach(tensor, Tag(torch.from_numpy(indices), frozenset(), new, time, action))

    def run_layer(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        """Call a layer, tag its output, and record it unless another layer is known to take it."""
        given, features, tag = args[0], LAYERS.get(name, 1), None
        if self._is_action(given) and given.shape[-1] not in self._observations.sizes:
            given, action = self.as_action(given)
            tag = Tag(None, action=action)
        result = function(given, *args[1:], **kwargs)
        output = result[0] if isinstance(result, tuple) else result
        layer = self._layer(name, args, output)
        tag = tag or self.add_input(given, features) or tag_of(given) or Tag(None)
        if tag.rows is not None:
            self._link(tag, layer, given)
        rows = tag.rows if given.ndim == output.ndim else None
        if rows is not None and rows.shape[-features:].numel() > 1:
            rows = rows.amax(tuple(range(-features, 0)), keepdim=True)  # The newest frame.
        new = attach(
            output, Tag(rows, frozenset([layer]), tag.input, self._journal.now(), tag.action)
        )
        if not layer.inner:
            layer.rounding = max(layer.rounding, torch.finfo(output.dtype).eps)
            self.record(Kind.LAYER, new, [output], output.shape[-1], output)
        return result

    def join(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Join tensors. An action that is joined to other numbers is on its way into a critic."""
        parts, sideways = list(args[0]), is_sideways(name, args, kwargs)
        places = [place for place, part in enumerate(parts) if sideways and self._is_action(part)]
        if not places and self._extends_a_history(parts):
            return function(*args, **kwargs)
        others = [part for place, part in enumerate(parts) if place not in places[-1:]]
        if not places or not any(map(self._may_be_state, others)):
            return follow(name, function, args, kwargs)
        parts[places[-1]], action = self.as_action(parts[places[-1]])
        result = follow(name, function, (parts, *args[1:]), kwargs)
        (tag_of(result) or attach(result, Tag(None))).action = action
        return result

    def _extends_a_history(self, parts: Sequence[Any]) -> bool:
        """Whether a new observation joins earlier inputs, whose rows then no longer hold."""
        tags = [tag_of(part) for part in parts]
        if any(tag and (tag.sources or tag.action) for tag in tags):
            return False
        return any(
            tag is None and isinstance(part, Tensor) and self._may_be_observation(part)
            for part, tag in zip(parts, tags, strict=True)
        )

    def _may_be_observation(self, tensor: Tensor) -> bool:
        is_vector = tensor.ndim > 0 and tensor.shape[-1] in self._observations.sizes
        return is_vector and not self._is_action(tensor)

    def after_module(self, output: Any) -> None:
        """Record a module's output if it combines last layers into values of discrete actions."""
        tag = tag_of(output)
        if not tag or len(tag.sources) < 2 or tag.distribution or tag.note or tag.rows is None:
            return
        width = output.numel() // tag.rows.numel()
        is_per_action = len(self.branches) == 1 and width % self.branches[0] == 0
        if is_per_action and not any(layer.inner for layer in tag.sources):
            tag.note = self.record(Kind.MODULE, tag, [output], width, output)

    def latest(self, tensor: Tensor) -> Call | None:
        """The latest call of a last layer, if this tensor holds its very numbers."""
        tag = tag_of(tensor)
        for width in self.action_widths if tag else ():
            head = tag and self._tape.heads.get((Kind.LAYER, tag.sources, width, 0))
            if head and np.array_equal(head.calls[-1].values.ravel(), numbers(tensor).ravel()):
                return head.calls[-1]
        return None

    def record(
        self,
        kind: Kind,
        tag: Tag,
        tensors: Sequence[Tensor],
        width: int,
        marker: Tensor | None = None,
        part: int = 0,
    ) -> Call:
        """Append tensors side by side, in rows of `width` numbers each.

        Their gradient is read from any loss that depends on `marker`.
        """
        values = np.concatenate([numbers(each).reshape(-1, width) for each in tensors], axis=1)
        head = self._tape.head(kind, tag.sources, values.shape[1], part)
        tracked = marker is not None and marker.grad_fn is not None
        rows = _indices(tag, tensors[0], len(values))
        call = head.add(self._journal.now(), values, rows, tracked, tag.action)
        self._tape.size += 3 * values.nbytes  # With its gradients.
        if marker is not None:
            mark(marker, call, tensors)
        return call

    def _may_be_a_team(self, tag: Tag) -> bool:
        """Whether known inputs have been laid side by side, as a team's observations are."""
        is_flattened = tag.rows is not None and tag.rows.shape[-1:].numel() > 1
        return self.has_teams and is_flattened and not tag.sources and not self._observations.images

    def _is_action(self, tensor: Any) -> bool:
        if not isinstance(tensor, Tensor) or not tensor.ndim or not tensor.is_floating_point():
            return False
        tag = tag_of(tensor)
        is_hidden = tag and tag.rows is not None and any(layer.inner for layer in tag.sources)
        return tensor.shape[-1] in self.action_widths and tensor.numel() > 0 and not is_hidden

    def _may_be_state(self, tensor: Tensor) -> bool:
        """Joined outputs of several heads, such as twin critics, are no critic's input."""
        tag = tag_of(tensor)
        is_output = tag and tag.sources and tag.rows is not None
        return not is_output or tensor.shape[-1] not in (1, *self.action_widths)

    def as_action(self, tensor: Tensor) -> tuple[Tensor, Call]:
        """A view of the action that only the critic has, so that its gradient is the critic's."""
        tag, view = tag_of(tensor), tensor.view_as(tensor)
        is_fresh = tag and tag.rows is not None and tag.time > self._journal.last_step
        origin = Tag(tag.rows, tag.sources, tag.input) if tag and is_fresh else Tag(None)
        return view, self.record(Kind.ACTION, origin, [view], view.shape[-1], view)

    def _link(self, tag: Tag, layer: Layer, given: Tensor) -> None:
        entered = tag.input
        if not tag.sources and entered and entered.layer < 0 and _is_unchanged(entered, given):
            entered.layer = layer.index
        for source in tag.sources - layer.upstream:
            source.inner = True
            layer.upstream |= {source, *source.upstream}

    def _layer(self, name: str, args: Sequence[Any], output: Tensor) -> Layer:
        nested = (arg if isinstance(arg, list | tuple) else [arg] for arg in args[1:])
        weights = [each for arg in nested for each in arg if isinstance(each, Tensor)]
        parameters = [each for each in weights if isinstance(each, Parameter)]
        first = parameters[0] if name in _RECURRENT and parameters else weights[0]
        layer = self._layers.get(id(first)) or self._view_of(first)
        if layer is not None:
            return layer
        key: Any = id(first)
        # The weights of a noisy or normalised layer are made anew for each call.
        remade = not isinstance(first, Parameter) and not _is_kept(first)
        if remade:
            key = owner = calling_module()
            parameters = list(owner.parameters(recurse=False)) if owner else []
        elif name not in _RECURRENT:
            parameters = weights
        if key not in self._layers:
            layer = self._layers[key] = self._new_layer(name, args[0], output, parameters)
        layer = self._layers[key]
        layer.noisy |= remade
        return layer

    def _view_of(self, weights: Tensor) -> Layer | None:
        """The layer whose very numbers these are, as in a copy that is only cut off the graph."""
        if _functorch.is_batchedtensor(weights):
            return None
        for layer in self._tape.layers:
            if layer.parameters and layer.parameters[0].data_ptr() == weights.data_ptr():
                if weights.requires_grad and not layer.parameters[0].requires_grad:
                    # The view came first. It is the original that gets the gradients.
                    owner = calling_module()
                    layer.parameters[:] = [
                        weights,
                        *list(owner.parameters(False) if owner else [])[1:],
                    ]
                    self._layers = {k: own for k, own in self._layers.items() if own is not layer}
                    self._layers[id(weights)] = layer
                return layer
        return None

    def _new_layer(self, name: str, given: Tensor, output: Tensor, own: list[Tensor]) -> Layer:
        axis = -LAYERS.get(name, 1)
        label = f"{name}({given.shape[axis]}, {output.shape[axis]})"
        inner = name != "linear" and name not in PRODUCTS
        layer = Layer(len(self._tape.layers), label, own, inner, name in _RECURRENT, noisy=False)
        layer.uses[Use.CALLED.value] = caller()
        self._tape.layers.append(layer)
        return layer


def is_sideways(name: str, args: Any, kwargs: Any) -> bool:
    """Whether tensors are being joined along their last axis."""
    parts, axis = args[0], kwargs.get("dim", kwargs.get("axis", args[1] if args[1:] else 0))
    last = parts[0].ndim - 1 if len(parts) and isinstance(parts[0], Tensor) else None
    return name == "hstack" or (name != "stack" and axis in (-1, last))


def mark(marker: Tensor, call: Call, tensors: Sequence[Tensor]) -> None:
    """Have a loss that depends on `marker` read the call's gradient at `tensors`."""
    if (node := marker.grad_fn) is not None:
        edges = tuple(
            (None if each.grad_fn is node else each.grad_fn, each.output_nr)
            if each.grad_fn is not None
            else None
            for each in tensors
        )
        shapes = tuple(each.shape for each in tensors)
        node.metadata.setdefault(TAPS, []).append(Tap(call, edges, shapes))


def edges_of(node: Any, tap: Tap) -> list[GradientEdge | None]:
    """Where to take the gradient of each of a tap's tensors, if it has one."""
    return [edge and GradientEdge(edge[0] or node, edge[1]) for edge in tap.edges]


def calling_module() -> torch.nn.Module | None:
    """The innermost module whose method is running."""
    owners = (frame.f_locals.get("self") for frame in stack())
    return next((owner for owner in owners if isinstance(owner, torch.nn.Module)), None)


def _is_kept(weights: Tensor) -> bool:
    """Whether plain weights are a module's own, as a functional target network's are."""
    owner = calling_module()
    return weights.is_leaf and getattr(owner, "weight", None) is weights


def _indices(tag: Tag, tensor: Tensor, count: int) -> Array:
    """The row of input behind each of the `count` rows of a tensor."""
    if tag.rows is None:
        return np.full(count, UNKNOWN)
    rows = tag.rows.numpy()
    if rows.size != count:
        rows = np.broadcast_to(rows, tensor.shape).ravel()
        if _functorch.is_batchedtensor(tensor) and tag.input is not None:
            lanes = len(numbers(tensor))
            rows = (rows + len(tag.input.rows) // lanes * np.arange(lanes)[:, None]).ravel()
        rows = rows.reshape(count, -1).max(axis=1)
    return rows.ravel()


def _is_unchanged(entered: Input, given: Tensor) -> bool:
    """Whether a layer gets an input as it was recorded, and the network has not rescaled it."""
    witness = entered.rows[0, -1]  # Of an image, that is its brightest value.
    return bool((numbers(given) == witness).any())


def _images(content: Array, ids: Array) -> Array:
    """A row for each plane: its id, and the brightest value of all."""
    planes = tuple(axis for axis, size in enumerate(ids.shape) if size == 1)
    if ids.min() < 0:
        ids = np.where(content.any(axis=planes, keepdims=True), ids, BLANK)
    return np.column_stack([ids.ravel(), np.full(ids.size, content.max())]).astype(np.float32)
