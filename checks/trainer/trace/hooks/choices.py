"""Sees at which observation the action was chosen that a target then values.

Every action of an observation has the same mark, so the targets themselves cannot show that.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from ..evidence import Evidence, Seen
from ..marking.journal import Array, Journal
from ..marking.observations import Observations
from .frames import caller
from .tags import Stage, tag_of

_ENOUGH = 2000


class Choices:
    """Counts the actions that are valued where they were chosen, and those valued later.

    Attributes:
        action_widths: How many numbers a continuous action has. That tells it from a recurrent
            state, which also meets a later observation.
    """

    def __init__(self, journal: Journal, observations: Observations, evidence: Evidence) -> None:
        self._journal, self._observations, self._evidence = journal, observations, evidence
        self.action_widths: set[int] = set()
        self._latest: tuple[Tensor, Array] | None = None

    def after_argmax(self, values: Tensor, result: Any) -> None:
        """Remember the best actions of a batch."""
        best = result if isinstance(result, Tensor) else result[1]
        if self._is_wanted() and not best.is_floating_point():
            ids = _output_ids(values)
            self._latest = (best, ids) if ids is not None and best.numel() == len(ids) else None

    def before_index(self, values: Tensor, operands: Sequence[Any]) -> None:
        """Note values being picked by those actions, or by a view of them."""
        if self._latest is None:
            return
        best, chosen_at = self._latest
        parts = (part for each in operands for part in (each if type(each) is tuple else [each]))
        if any(isinstance(p, Tensor) and p.data_ptr() == best.data_ptr() for p in parts):
            self._compare(chosen_at, _output_ids(values))

    def after_join(self, parts: Sequence[Tensor], result: Tensor) -> None:
        """Note an actor's output being set beside a state, outside any loss's graph."""
        if len(parts) != 2 or result.requires_grad or result.ndim != 2 or not self._is_wanted():
            return
        state, action = parts
        chosen_at = _output_ids(action) if len(state) == len(result) else None
        if chosen_at is None or action.shape[1] not in self.action_widths:
            return
        ids = _ids(state)
        if ids is None and state.is_floating_point():
            found = self._observations.place(state.detach().float().cpu().numpy(), search=True)
            ids = None if found is None else found.ids.ravel()
        # While acting, a recurrent policy may be given its previous action.
        if ids is not None and not np.isin(ids, self._journal.current).all():
            self._compare(chosen_at, ids)

    def _compare(self, chosen_at: Array, valued_at: Array | None) -> None:
        if valued_at is None or len(valued_at) != len(chosen_at):
            return
        episode, evidence = self._journal.episode, self._evidence
        together = (chosen_at >= 0) & (episode[chosen_at] == episode[valued_at])
        evidence.counts[Seen.CHOSEN_THERE] += int((together & (chosen_at == valued_at)).sum())
        if earlier := int((together & (chosen_at < valued_at)).sum()):
            evidence.counts[Seen.CHOSEN_EARLIER] += earlier
            evidence.places[Seen.CHOSEN_EARLIER] = caller()

    def _is_wanted(self) -> bool:
        """One action that is valued where it was chosen settles the matter."""
        counts = self._evidence.counts
        return not counts[Seen.CHOSEN_THERE] and counts[Seen.CHOSEN_EARLIER] < _ENOUGH


def _output_ids(tensor: Tensor) -> Array | None:
    tag = tag_of(tensor)
    return _ids(tensor) if tag and tag.stage is not Stage.INPUT else None


def _ids(tensor: Tensor) -> Array | None:
    """The observation behind each entry of the first axis."""
    tag = tag_of(tensor)
    if tag is None or tensor.ndim < 2:
        return None
    return np.asarray(tag.rows(tensor, tensor.ndim - 1).flatten().cpu())
