"""Records where the networks of several agents meet: in a central critic, or in a mixer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..recording import Environment, Kind
from ..stand_in.observations import Observations
from ..tape import Call, Tape
from .calls import Calls, is_sideways
from .tags import Tag, attach, follow, tag_of

#: The operations by which a mixer may weight the agents' values.
WEIGHTINGS = ("bmm", "matmul", "__matmul__", "mul", "__mul__", "__rmul__", "multiply", "einsum")


class Teams:
    """Handles the operations that put several agents' tensors together.

    Attributes:
        size: How many agents an environment has.
    """

    def __init__(self, tape: Tape, calls: Calls, observations: Observations) -> None:
        self.size = 1
        self._tape, self._calls, self._observations = tape, calls, observations
        self._action_widths: set[int] = set()
        self._unmixed: Call | None = None

    def add_environment(self, environment: Environment) -> None:
        """A critic takes a discrete action one-hot, and the actions of one agent or of all."""
        self.size = max(self.size, environment.agents)
        width = len(environment.low) + sum(environment.branches)
        self._action_widths |= {width, width * environment.agents}

    def join(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Join tensors. All actions among them count as one, on its way into a critic."""
        parts = list(args[0])
        if not is_sideways(name, args, kwargs):
            return self._calls.join(name, function, args, kwargs)
        places = [place for place, part in enumerate(parts) if self._is_action(part)]
        action = next((tag.action for tag in map(tag_of, parts) if tag and tag.action), None)
        if 0 < len(places) < len(parts):
            actions = [parts[place] for place in places]
            view, action = self._calls.as_action(follow("cat", torch.cat, (actions, -1), {}))
            pieces = view.split([own.shape[-1] for own in actions], -1)
            for place, piece in zip(places, pieces, strict=True):
                parts[place] = piece
        if any(tag and tag.sources for tag in map(tag_of, parts)):
            result = follow(name, function, (parts, *args[1:]), kwargs)
        else:  # Observations side by side are a new input, which may stand for the whole team.
            result = function(parts, *args[1:], **kwargs)
        if action is not None:
            (tag_of(result) or attach(result, Tag(None))).action = action
        return result

    def assign(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """A critic's input may also be filled in, some columns at a time."""
        target, index, value = args
        is_part = self._is_action(value) and value.shape[:-1] == target.shape[:-1]
        if not is_part or value.shape[-1] >= target.shape[-1]:
            return follow(name, function, args, kwargs)
        view, action = self._calls.as_action(value)
        function(target, index, view)
        attach(target, Tag(None, action=action))
        return None

    def before_weighting(self, args: Sequence[Any]) -> Sequence[Any]:
        """The operands, with a view that only the mixer has in place of the agents' values."""
        tagged = [(place, tag) for place, tag in enumerate(map(tag_of, args)) if tag]
        for (place, own), (other, weights) in (tagged, tagged[::-1]) if len(tagged) == 2 else ():
            values, rows = args[place], weights.rows
            is_of_a_network = weights.sources and not weights.sources & own.sources
            if (
                is_of_a_network
                and rows is not None
                and values.numel() == self.size * rows.numel()
                and values.requires_grad == args[other].requires_grad
                and self._are_action_values(own)
            ):
                view = values.view_as(values)
                origin = Tag(None, own.sources)
                self._unmixed = self._calls.record(Kind.UTILITIES, origin, [view], self.size, view)
                attach(view, Tag(None, own.sources, action=self._unmixed))
                return [*args[:place], view, *args[place + 1 :]]
        return args

    def after_module(self, output: Any) -> None:
        """Record the first module that gives one number for each row of those values."""
        tag, utilities = tag_of(output), self._unmixed
        if (
            tag
            and utilities
            and tag.action is utilities
            and output.numel() == len(utilities.values)
        ):
            self._calls.record(Kind.MIXER, tag, [output], 1, output)
            self._unmixed = None

    def _are_action_values(self, tag: Tag) -> bool:
        if tag.distribution or (tag.action and tag.action.head.kind is Kind.UTILITIES):
            return False
        return any(
            kind in (Kind.LAYER, Kind.MODULE)
            and (width,) == self._calls.branches
            and layers <= tag.sources
            for kind, layers, width, _ in self._tape.heads
        )

    def _is_action(self, tensor: Any) -> bool:
        if not isinstance(tensor, Tensor) or not tensor.ndim or not tensor.is_floating_point():
            return False
        tag, width = tag_of(tensor), tensor.shape[-1]
        sources = tag.sources if tag else frozenset()
        is_other = (
            any(own.inner for own in sources) if sources else width in self._observations.sizes
        )
        return width in self._action_widths and tensor.numel() > 0 and not is_other
