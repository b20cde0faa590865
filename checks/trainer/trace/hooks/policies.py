"""Taps a policy's log-probabilities and ratios, and holds training's against acting's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Beta, Categorical, Distribution, MultivariateNormal, Normal

from ..evidence import Evidence, Seen
from ..marking.journal import Array, Journal
from .frames import caller
from .tags import Stage, Tag, attach, follow, tag_of
from .taps import LogProbTap, RatioTap, tapped

#: The distributions that are watched, each with the attribute that comes from a head. Its last axis
#: runs over the options or dimensions of one action.
DISTRIBUTIONS: dict[type[Distribution], str] = {
    Categorical: "probs",
    Normal: "loc",
    MultivariateNormal: "loc",
    Beta: "mean",
}

_OFFSET = 0.55  # Ratios of 0.58 and 1.73: beyond any usual clip, and short of a dual clip.
_RATIO_TOLERANCE = 2e-3


class _Score(NamedTuple):
    """A log-probability, with the action that it is of and how many actions were allowed."""

    action: Array
    allowed: int
    log_prob: float


class Policies:
    """All that concerns stochastic policies."""

    def __init__(self, journal: Journal, evidence: Evidence) -> None:
        self._journal, self._evidence = journal, evidence
        # By observation: the scores of each part of the action when acting, and when last trained.
        self._acting: dict[int, list[_Score]] = {}
        self._training: dict[int, list[_Score]] = {}
        self._ratios = 0

    def sample(self, distribution: Normal, drawn: Tensor) -> Tensor:
        """Take the noise out of a sample for replayed states, and so out of a soft target."""
        tag = tag_of(distribution.loc)
        if tag is None or drawn.shape != distribution.loc.shape:
            return drawn
        if not set(tag.ids.flatten().tolist()) <= {-1, *self._journal.current}:
            drawn = drawn - drawn.detach()
            vars(distribution)["_replayed"] = True
        return attach(drawn, Tag(tag.ids, Stage.HIDDEN, _sources(distribution, tag)))

    def log_prob(
        self, distribution: Any, kind: type[Any], parameter: Tensor, value: Tensor, result: Tensor
    ) -> Tensor:
        """Tap what a distribution's `log_prob` gave."""
        tag = tag_of(parameter)
        if tag is None or not parameter.ndim:
            return result
        # A single continuous action may have been squeezed, so that the last axis is the batch.
        ids = tag.rows(parameter, 0 if parameter.ndim == 1 and tag.ids.numel() > 1 else 1)
        if result.numel() not in (parameter.numel(), ids.numel()) or value.numel() < ids.numel():
            return result
        for layer in _sources(distribution, tag):
            layer.is_policy = True
            layer.is_continuous |= kind is not Categorical  # One head may give both kinds.
        if vars(distribution).get("_replayed") and bool(value.abs().max() < 1e-4):
            entropy = torch.as_tensor(self._journal.entropy_mark[ids.cpu().numpy()]).to(result)
            return result - result.detach() - entropy * ids.numel() / result.numel()
        if value.requires_grad:  # A reparameterised action is not credited, but differentiated.
            return result
        if kind is Categorical:
            return self._tap(result, tag, ids, value, (parameter > 1e-6).sum(-1))
        away = value.shape == parameter.shape and (value - parameter).abs().median() > 1e-5
        if away and tag.marked:
            self._evidence.counts[Seen.SAMPLED] += 1
        return self._tap(result, tag, ids, value, None)

    def pick(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Tensor:
        """Run an indexing of probabilities. If it takes one of each row, that is an action's."""
        table, tag = args[0], tag_of(args[0])
        result = follow(name, function, args, kwargs)
        assert tag is not None
        ids = tag.rows(table)
        if result.numel() != ids.numel() or table.shape[-1] == 1:
            return result
        columns = torch.arange(table.shape[-1], device=table.device).expand(table.shape)
        actions, rows = (
            function(t, *args[1:], **kwargs) for t in (columns, ids.expand(table.shape))
        )
        if tag.stage is Stage.LOG_PROBS:
            return self._tap(result, tag, rows, actions, (table.detach() > -13).sum(-1))
        log_prob = self._tap(result.log(), tag, rows, actions, (table.detach() > 1e-6).sum(-1))
        return attach(log_prob.exp(), Tag(rows, Stage.LOG_PROB, tag.sources, None, tag.marked))

    def ratio(self, log_ratio: Tensor, tag: Tag) -> Tensor:
        """The exponential of a log-ratio. Every other time, some rows are moved far from 1."""
        ids = tag.ids.expand(log_ratio.shape)
        steady = log_ratio.detach().abs() < _RATIO_TOLERANCE
        mismatches = {}
        if tag.marked:
            self._evidence.counts[Seen.RATIO_ONE] += int((steady & (ids >= 0)).sum())
            mismatches = self._mismatches(*map(torch.flatten, (ids, log_ratio.detach(), steady)))
        self._ratios += 1
        sides = (ids % 8 == 0).to(log_ratio.dtype) - (ids % 8 == 1).to(log_ratio.dtype)
        offsets = _OFFSET * sides * steady * (self._ratios % 2 == 0)
        tap = RatioTap(ids.flatten(), offsets.flatten(), steady.flatten(), mismatches, caller())
        return tapped((log_ratio + offsets).exp(), tap)

    def forget_training(self) -> None:
        """Drop the scores of a loss that has been read."""
        self._training.clear()

    def _tap(
        self, result: Tensor, tag: Tag, ids: Tensor, actions: Tensor, allowed: Tensor | None
    ) -> Tensor:
        rows, journal = ids.flatten().tolist(), self._journal
        actions = actions.detach().reshape(len(rows), -1).float()
        counts = [0] * len(rows) if allowed is None else allowed.flatten().tolist()
        totals = result.detach().reshape(len(rows), -1).sum(1).tolist()
        acting = set(rows) <= {-1, *journal.current}
        if tag.marked and (acting or result.requires_grad):
            scores = self._acting if acting else self._training
            for index, score in zip(
                rows, map(_Score, actions.cpu().numpy().copy(), counts, totals), strict=True
            ):
                scores.setdefault(index, []).append(score)
        if result.requires_grad:
            self._evidence.policy.where = self._evidence.policy.where or caller()
            result = tapped(result, LogProbTap(ids.flatten(), actions[:, 0]))
        shaped = ids.reshape(result.shape) if ids.numel() == result.numel() else ids
        return attach(result, Tag(shaped, Stage.LOG_PROB, tag.sources, None, tag.marked))

    def _mismatches(
        self, ids: Tensor, log_ratios: Tensor, steady: Tensor
    ) -> dict[int, tuple[Seen, float]]:
        """By row, why a ratio is not 1, and what it is."""
        found = {}
        for row in (~steady & (ids >= 0)).nonzero().flatten().tolist():
            index = int(ids[row])
            if cause := _cause(self._acting.get(index, []), self._training.get(index, [])):
                found[row] = cause, float(log_ratios[row].clamp(max=50).exp())
        return found


def _sources(distribution: Distribution, tag: Tag) -> frozenset[Any]:
    """The layers that the mean comes from, and the deviation if there is one."""
    scale = tag_of(vars(distribution).get("scale"))
    return tag.sources | scale.sources if scale else tag.sources


def _cause(acting: list[_Score], training: list[_Score]) -> Seen | None:
    """Why a ratio is not 1, from the parts of one action as they were scored both times."""
    pairs = list(zip(acting, training, strict=False))
    if not pairs:
        return None
    if any(then.allowed != now.allowed for then, now in pairs):
        return Seen.RATIO_OTHER_MASK
    if any(not np.allclose(then.action, now.action, atol=1e-3) for then, now in pairs):
        return Seen.RATIO_OTHER_ACTION
    if all(abs(then.log_prob - now.log_prob) < _RATIO_TOLERANCE / 4 for then, now in pairs):
        return Seen.RATIO_OTHER_RECORD
    return Seen.RATIO_OTHER_POLICY
