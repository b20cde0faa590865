"""Reads a loss before the trainer differentiates it: each sample's target, and each one's weight.

For a squared error c (V - target)^2 the first derivative over the second is V - target, whatever
the coefficient, the size of the batch or the sample's importance weight.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..evidence import Evidence, Head, Reading, Seen
from ..marking.journal import BLANK, Array, Journal
from .taps import LogProbTap, RatioTap, ValueTap

_Pull = tuple[Tensor, Any, Tensor]  # A tap's leaf, the tap, and the loss's gradient there.


def read_loss(
    loss: Tensor, taps: list[tuple[Tensor, Any]], journal: Journal, evidence: Evidence
) -> None:
    """Add what this loss does at its taps to the evidence."""
    leaves = [leaf for leaf, _ in taps]
    gradients = torch.autograd.grad(loss, leaves, create_graph=True, allow_unused=True)
    pulls: dict[Any, list[_Pull]] = defaultdict(list)
    for (leaf, tap), gradient in zip(taps, gradients, strict=True):
        if gradient is not None:
            pulls[tap.head if isinstance(tap, ValueTap) else type(tap)].append(
                (leaf, tap, gradient)
            )
    disturbed = _read_ratios(pulls.pop(RatioTap, []), evidence)
    if log_probs := pulls.pop(LogProbTap, []):
        ids = _joined([tap.ids for _, tap, _ in log_probs])
        weights = _joined([-g.reshape(len(tap.ids), -1)[:, 0] for _, tap, g in log_probs])
        actions = _joined([tap.actions for _, tap, _ in log_probs])
        keep = (weights != 0) & ~np.isin(ids, disturbed)
        _record(evidence.policy, ids, weights, actions, keep, journal, evidence)
    for head, own in pulls.items():
        head.reached += 1
        _read_values(head, own, journal, evidence)


def _read_ratios(pulls: list[_Pull], evidence: Evidence) -> Array:
    """Count mismatches and what the clip let through. Return the samples whose ratio is not 1."""
    disturbed = [np.zeros(0, int)]
    for _, tap, gradient in pulls:
        offsets, pull = _joined([tap.offsets]), _joined([-gradient])
        for row, (cause, ratio) in tap.mismatches.items():
            if pull[row]:  # A row that is masked out of the loss, as padding is, may hold anything.
                evidence.counts[cause] += 1
                evidence.examples.setdefault(cause, (int(tap.ids[row]), ratio))
                evidence.places.setdefault(cause, tap.where)
        outwards = (np.sign(offsets) * np.sign(pull))[offsets != 0]
        evidence.counts[Seen.PUSHED_AWAY] += int((outwards > 0).sum())
        evidence.counts[Seen.PUSHED_BACK] += int((outwards < 0).sum())
        evidence.counts[Seen.CLIPPED] += int((outwards == 0).sum())
        disturbed.append(_joined([tap.ids[(tap.offsets != 0) | ~tap.steady]]))
    return np.concatenate(disturbed)


def _read_values(head: Head, pulls: list[_Pull], journal: Journal, evidence: Evidence) -> None:
    slopes = [(g * tap.direction).reshape(len(tap.ids), -1) for _, tap, g in pulls]
    slope = _joined([each.sum(1) for each in slopes])
    curvature = _curvature(pulls, slopes, np.ones(len(slope)))
    ids = _joined([tap.ids for _, tap, _ in pulls])
    # Where the numbers of a row pull against each other, as in a dueling head, this is rounding.
    size = np.abs(_joined(slopes)).max()
    head.pulled += bool(size)
    curved = curvature > max(1e-4 * max(size, curvature.max()), 1e-7)
    if not curved.any():
        if all(tap.judges_actor for _, tap, _ in pulls) and slope.max() * slope.min() >= 0:
            head.judged += bool(size)
            evidence.counts[Seen.ACTOR_CLIMBS if slope.sum() < 0 else Seen.ACTOR_DESCENDS] += 1
        return
    signs = np.where(np.arange(len(slope)) * 0.618 % 1 < 0.5, 1.0, -1.0)
    alone = _curvature(pulls, slopes, signs) * signs
    if not np.allclose(alone, curvature, rtol=1e-2, atol=1e-3 * curvature.max()):
        head.coupled += 1
        head.pooled += len(set(ids.tolist())) > 3 and np.ptp(slope) <= 1e-5 * np.abs(slope).max()
        return
    units = _joined([torch.ones(len(tap.ids)) * _on_cpu(tap.unit) for _, tap, _ in pulls])
    errors = -slope / np.where(curved, curvature, 1) * units
    actions = _joined(
        [_credited(tap, each) for (_, tap, _), each in zip(pulls, slopes, strict=True)]
    )
    own = 0 if head.own_marks is None else head.own_marks[ids] * (journal.episode[ids] % 4 == 0)
    targets = journal.mark[ids] + own + errors
    _record(head, ids, targets, actions, curved, journal, evidence)
    # A first observation may be normalised to zeros, but it has a reward.
    shares = targets[curved & (ids == BLANK)] / journal.mark[BLANK]
    if unpaid := int(((shares > -1e-4) & (shares < 1 - 1e-4)).sum()):
        evidence.counts[Seen.BLANK_TRAINED] += unpaid
        evidence.places[Seen.BLANK_TRAINED] = head.where


def _curvature(pulls: list[_Pull], slopes: list[Tensor], signs: Array) -> Array:
    """How each row's slope changes when every row moves by its sign."""
    flat = torch.cat([slope.sum(1) for slope in slopes])
    if not flat.requires_grad:
        return np.zeros(len(flat))
    along = (flat * torch.as_tensor(signs).to(flat)).sum()
    leaves = [leaf for leaf, _, _ in pulls]
    second = torch.autograd.grad(along, leaves, retain_graph=True, allow_unused=True)
    return _joined(
        [
            ((leaf if h is None else h) * tap.direction).reshape(len(tap.ids), -1).sum(1)
            for (leaf, tap, _), h in zip(pulls, second, strict=True)
        ]
    )


def _credited(tap: ValueTap, slopes: Tensor) -> Tensor:
    """The column of each row that has the whole gradient, as a Q head's action has; else NaN."""
    if tap.actions is not None:
        return tap.actions.float()
    if tap.head.atoms or slopes.shape[1] == 1:
        return torch.full([len(slopes)], torch.nan)
    return torch.where((slopes != 0).sum(1) == 1, slopes.abs().argmax(1), torch.nan)


def _record(
    head: Head,
    ids: Array,
    values: Array,
    actions: Array,
    keep: Array,
    journal: Journal,
    evidence: Evidence,
) -> None:
    keep = np.flatnonzero(keep & (ids >= 0) & np.isfinite(values))
    if len(keep):
        index = ids[keep].astype(int)
        reading = Reading(index, values[keep], actions[keep], journal.steps, evidence.updates)
        head.readings.append(reading)


def _on_cpu(value: Tensor | float) -> Tensor | float:
    return value.cpu() if isinstance(value, Tensor) else value


def _joined(tensors: list[Tensor]) -> Array:
    flat = torch.cat([tensor.detach().flatten().cpu() for tensor in tensors])
    return (flat.double() if flat.is_floating_point() else flat).numpy()
