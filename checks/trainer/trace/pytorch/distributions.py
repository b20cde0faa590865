"""Records the distributions made of a network's output, and the actions that they score."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Categorical, MultivariateNormal, Normal

from ..recording import Kind
from ..tape import Call
from .arrays import numbers
from .calls import Calls, mark
from .tags import Tag, aligned, attach, follow, tag_of

# The notes on a tensor that a softmax has normalised, and on a difference of log-probabilities.
_NORMALISED, _LOG_RATIO = "normalised", "log-ratio"
_ATTRIBUTE = "_simple_rl_tag"


class Distributions:
    """Handles the operations and the classes that make a policy of a head."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._parts: dict[Any, tuple[int, int]] = {}  # By layers: their time, and branches so far.

    def softmax(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        result = follow(name, function, args, kwargs)
        axis = kwargs.get("dim", args[1] if args[1:] else None)
        is_last = axis in (-1, args[0].ndim - 1) or (axis is None and args[0].ndim <= 2)
        if is_last and (call := self._logits(args[0], result)) and (tag := tag_of(result)):
            tag.distribution, tag.note = call, _NORMALISED
        return result

    def squash(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        tag = tag_of(args[0])
        if (
            _is_output(tag)
            and args[0].shape[-1:]
            and args[0].shape[-1] in self._calls.action_widths
        ):
            self._calls.record(Kind.SQUASH, tag, args[:1], args[0].shape[-1])
        return follow(name, function, args, kwargs)

    def after_difference(self, args: Any, result: Any) -> None:
        """Note an action less its mean, or a log-probability with a gradient less one without."""
        pair = [arg for arg in args[:2] if isinstance(arg, Tensor)]
        is_elementwise = len(pair) == 2 and pair[0].shape == pair[1].shape
        for mean, action in (pair, pair[::-1]) if is_elementwise else ():
            if (call := self._calls.latest(mean)) and call.scored is None:
                call.scored = numbers(action).reshape(call.values.shape)
        tag = tag_of(result)
        if len(pair) != 2 or pair[0].requires_grad == pair[1].requires_grad or not tag:
            return
        if tag.distribution and tag.rows is not None and tag.rows.numel() == result.numel():
            tag.note = _LOG_RATIO

    def exp(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        tag, result = tag_of(args[0]), follow(name, function, args, kwargs)
        if tag and tag.note is _LOG_RATIO and tag.distribution:
            policy = Tag(tag.rows, tag.distribution.head.layers, tag.input)
            self._calls.record(Kind.RATIO, policy, [result], 1)
        return result

    def after_init(self, distribution: Any, given: Tensor | None) -> None:
        """Record a new distribution, whose first parameter was `given`."""
        tag = tag_of(given)
        if isinstance(distribution, Normal) and not distribution.loc.numel():
            # A loss would seem to go around the distributions of the layer's other parts.
            distribution.loc = distribution.loc.detach()
        if given is None or not _is_output(tag):
            return
        if isinstance(distribution, Categorical):
            name = "logits" if "logits" in vars(distribution) else "probs"
            own = [getattr(distribution, name)]
            call = self._logits(given, own[0]) if name == "logits" else tag.distribution
        else:
            own, call = self._gaussian(distribution, tag, given)
        for each in own:
            new = attach(each, tag.moved(_rows_like(tag, given, each)))
            new.distribution, new.note = call, _NORMALISED
        vars(distribution)[_ATTRIBUTE] = tag_of(own[0])

    def after_log_prob(self, distribution: Any, value: Tensor, result: Tensor) -> None:
        """Record the action that was scored."""
        tag = vars(distribution).get(_ATTRIBUTE)
        if type(tag) is not Tag:
            return
        call, rows = tag.distribution, None
        if call is not None:
            self._note_scored(call, tag, value)
        if tag.rows is not None:
            rows = tag.rows if tag.rows.ndim == result.ndim else tag.rows[..., 0]
            fits = rows.ndim == result.ndim and all(
                own in (1, size) for own, size in zip(rows.shape, result.shape, strict=True)
            )
            rows = rows if fits else None
        attach(result, tag.moved(rows))

    def note_support(self, probabilities: Any, other: Any) -> None:
        """Record the atoms, if this product weights them by their probabilities."""
        tag = tag_of(probabilities)
        head = tag.distribution.head if tag and tag.distribution else None
        if head is None or len(head.support) or not isinstance(other, Tensor) or tag_of(other):
            return
        if other.ndim and other.numel() == probabilities.shape[-1:].numel() > 2:
            atoms = numbers(other).ravel().astype(float)
            gaps = np.diff(atoms)
            if gaps[0] > 0 and np.allclose(gaps, gaps[0], rtol=1e-3):
                head.support = atoms

    def _note_scored(self, call: Call, tag: Tag, action: Tensor) -> None:
        width = 1 if call.head.kind is Kind.LOGITS else call.values.shape[1] // 2
        if action.numel() != len(call.values) * width:
            return
        if not action.requires_grad:
            scored = numbers(action).reshape(-1, width)
            is_only = call.scored is None or np.array_equal(call.scored, scored)
            call.scored = scored if is_only else scored * np.nan
        elif call.scored is not None:  # A new draw, for an estimate of the entropy.
            self._calls.record(Kind.SQUASH, tag, [action.reshape(-1, width)], width)

    def _logits(self, logits: Tensor, result: Tensor) -> Call | None:
        tag = tag_of(logits)
        if not _is_output(tag) or not logits.ndim:
            return None
        if tag.note is _NORMALISED:
            return tag.distribution
        if isinstance(tag.note, Call) and tag.note.head.kind is Kind.LOGITS:
            mark(result, tag.note, [logits])  # A softmax and its logarithm are one distribution.
            return tag.note
        width, branches = logits.shape[-1], self._calls.branches
        if width not in branches and tag.rows is not None:  # Atoms, for each action.
            width = logits.numel() // len(tag.rows.unique_consecutive())
        part = tag.distribution.head.part if tag.distribution else self._next_part(tag)
        tag.note = self._calls.record(Kind.LOGITS, tag, [logits], width, result, part)
        return tag.note

    def _next_part(self, tag: Tag) -> int:
        """One layer may give the logits of several branches, one after another."""
        time, count = self._parts.get(tag.sources, (0, 0))
        count = count if time == tag.time else 0
        self._parts[tag.sources] = tag.time, count + 1
        return count % max(len(self._calls.branches), 1)

    def _gaussian(
        self, distribution: Any, tag: Tag, given: Tensor
    ) -> tuple[list[Tensor], Call | None]:
        """Its parameters become views, so that the gradient there is the distribution's alone."""
        distribution.loc = loc = distribution.loc.view_as(distribution.loc)
        if isinstance(distribution, MultivariateNormal):
            root = distribution.scale_tril
            scale = root.diagonal(dim1=-2, dim2=-1)
            if root.requires_grad or not torch.equal(torch.diag_embed(scale), root):
                return [loc], None
        else:
            distribution.scale = scale = distribution.scale.view_as(distribution.scale)
        own = tag.moved(_rows_like(tag, given, loc))
        width = loc.numel() // (
            own.rows.numel() if own.rows is not None else loc.shape[:-1].numel()
        )
        call = self._calls.record(Kind.GAUSSIAN, own, [loc, scale], width, loc)
        mark(scale, call, [loc, scale])
        return [loc], call


def _is_output(tag: Tag | None) -> TypeGuard[Tag]:
    return tag is not None and not all(layer.inner for layer in tag.sources)


def _rows_like(tag: Tag, source: Tensor, result: Tensor) -> Tensor | None:
    return None if tag.rows is None else aligned(tag.rows, source, result)
