"""Tells the layers apart, by what became of their weights.

The versions of a kernel that optimizers' steps link are one trained layer. A site that is ever
given other weights, or outdated ones, belongs to a copy. It does so even while the copy equals its
original, as a target network does after each of its updates.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from .events import Evaluation, Event, Step, Version


class _Groups:
    """Disjoint sets."""

    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}

    def __getitem__(self, member: Hashable) -> Hashable:
        path = []
        while member in self._parents:
            path.append(member)
            member = self._parents[member]
        self._parents |= dict.fromkeys(path, member)
        return member

    def join(self, earlier: Hashable, later: Hashable) -> None:
        if (first := self[earlier]) != (second := self[later]):
            self._parents[second] = first


class Identities:
    """The layer of each evaluation, as a key that means nothing else.

    Attributes:
        copies: The sites whose weights are not being trained.
    """

    def __init__(self, events: Sequence[Event]) -> None:
        self._evaluations = [own for own in events if isinstance(own, Evaluation)]
        self._groups = _Groups()
        self._successors: dict[Version, set[Version]] = defaultdict(set)
        self._outdated: dict[Version, int] = {}  # After so many steps of the environment.
        self._link_steps([own for own in events if isinstance(own, Step)])
        # Networks that are made from one key start with the same weights, and then part ways.
        self._shared = {version for version, own in self._successors.items() if len(own) > 1}
        self._link_losses()
        self._trained = {self._groups[own.version] for own in self._evaluations if own.trained}
        self.copies = self._copy_sites(events)
        self.layers = self._layers()

    def trained_layer(self, version: Version) -> Hashable | None:
        layer = self._groups[version]
        return layer if layer in self._trained else None

    def _link_steps(self, steps: Sequence[Step]) -> None:
        """A step whose result is never used has been thrown away."""
        used = {own.version for own in self._evaluations}
        used |= {old for step in steps for old, _ in step.moves}
        for step in steps:
            for old, new in step.moves:
                if new != old and new in used:
                    self._successors[old].add(new)
                    self._outdated.setdefault(old, step.steps)
        for old, (new, *others) in self._successors.items():
            if not others:
                self._groups.join(old, new)

    def _link_losses(self) -> None:
        """Weights that the trainer moves by its own hand come back to the same loss."""
        latest: dict[Hashable, Version] = {}
        stepped = set().union(*self._successors.values())
        for own in self._evaluations:
            if not own.trained:
                continue
            old = latest.get(own.site, own.version)
            if old != own.version and old not in self._successors and own.version not in stepped:
                self._groups.join(old, own.version)
                self._outdated.setdefault(old, own.steps)
            latest[own.site] = own.version

    def _is_foreign(self, own: Evaluation) -> bool:
        """Whether the weights are no trained layer's present ones, nor those of a moment ago."""
        if self.trained_layer(own.version) is None:
            return True
        return own.steps > self._outdated.get(own.version, own.steps)

    def _copy_sites(self, events: Sequence[Event]) -> set[Hashable]:
        """Of weights that are newer than the last loss, nothing is known yet."""
        sites: set[Hashable] = set()
        waiting: set[Hashable] = set()
        replaced: dict[Version, Version] = {}
        for own in events:
            if isinstance(own, Step):
                replaced |= {
                    old: new for old, new in own.moves if new in self._successors.get(old, ())
                }
            elif isinstance(own, Evaluation) and own.trained:
                sites, waiting = sites | waiting if waiting else sites, set()
            elif isinstance(own, Evaluation) and own.site not in sites:
                is_two_behind = replaced.get(own.version) in replaced
                if is_two_behind or self._is_foreign(own):
                    waiting.add(own.site)
        return sites

    def _layers(self) -> dict[Evaluation, Hashable]:
        keys: dict[Evaluation, Hashable | None] = {}
        next_trained: Hashable | None = None
        for own in reversed(self._evaluations):
            trained = None if own.version in self._shared else self.trained_layer(own.version)
            next_trained = trained if own.trained else next_trained
            if own.site not in self.copies:
                keys[own] = trained
            elif next_trained is None:
                keys[own] = None
            else:  # One line may serve several learners in turn, each with a copy of its own.
                keys[own] = own.site, next_trained
                if own.version not in self._shared and self._is_foreign(own):
                    self._groups.join(("copy", own.version), keys[own])
        for order in (self._evaluations[::-1], self._evaluations):
            nearest: dict[Hashable, Hashable | None] = {}
            for own in order:
                keys[own] = nearest[own.site] = keys[own] or nearest.get(own.site)
        return {own: self._groups[keys[own] or own.version] for own in self._evaluations}
