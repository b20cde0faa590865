"""The values that a return may hold: whatever the trainer's own networks gave, reduced somehow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from ...recording import Array, Kind
from ...rule import NextValue, Twins
from ..policies.squashing import gaussian, log_probability, squashing
from ..rows.outputs import Outputs, Samples
from ..run import Run

# A head with fewer numbers than this for each action is no set of quantiles.
_FEWEST_QUANTILES = 3
# These heads are made of the outputs of several layers.
_WHOLES = (Kind.MODULE, Kind.MIXER)


class Timing(Enum):
    """Which of several evaluations of one observation is meant."""

    #: The latest since the previous update.
    FRESH = auto()
    #: The latest that had no gradient.
    STORED = auto()
    #: The first since the rollout began.
    ACTED = auto()


class Query(NamedTuple):
    """Asks for values, for the sake of one sample each.

    Attributes:
        before, after: The times between which to look.
        position, origin: That sample's place in its call, and its own observation.
    """

    obs: Array
    before: Array
    after: Array
    position: Array
    origin: Array

    @classmethod
    def of(cls, samples: Samples) -> Query:
        """For each sample's own observation, since the previous update."""
        return cls(samples.obs, samples.time, samples.since, samples.position, samples.obs)


class Values(NamedTuple):
    """NaN stands for what the trainer never computed. `doubt` is the entropy's possible error."""

    value: Array
    entropy: Array
    doubt: Array


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


class ValueHead:
    """A head that may give values: one for the state, or one for each discrete action."""

    def __init__(
        self, run: Run, outputs: Outputs, actions: int, actions_first: bool = True
    ) -> None:
        self.outputs, self.actions = outputs, actions
        self._run, self._actions_first = run, actions_first

    @property
    def atoms(self) -> int:
        """How many numbers stand for one value."""
        return self.outputs.width // self.actions

    @cached_property
    def takes_action(self) -> bool:
        """Whether it is a critic of actions. A one-hot action is also a feature like any other."""
        given = [self._run.outputs[own] for own in set(self.outputs.head.given[:, 0]) - {-1}]
        is_continuous = len(self._run.environment.low) > 0
        return any(own.kind is Kind.ACTION and (is_continuous or own.layers) for own in given)

    def by_action(self, numbers: Array) -> Array:
        """Rows of this head's width, as rows by actions by atoms."""
        if self._actions_first:
            return numbers.reshape(len(numbers), self.actions, self.atoms)
        return numbers.reshape(len(numbers), self.atoms, self.actions).transpose(0, 2, 1)

    @cached_property
    def table(self) -> Array:
        """The mean value of each row and action."""
        numbers = self.by_action(self.outputs.values)
        if self.outputs.is_over_atoms:
            return np.exp(log_softmax(numbers)) @ self.outputs.head.support
        return numbers.mean(axis=2)

    def at_action(self, column: Sequence[Array | None]) -> Array:
        """For each row and a spare one, an entry of a column that each head of actions has."""
        heads, rows = self.outputs.head.given.T
        found = np.full(len(rows) + 1, np.nan)
        for index in np.unique(heads[heads >= 0]):
            if (own := column[index]) is not None:
                found[:-1][heads == index] = own[rows[heads == index]]
        return found

    @cached_property
    def chosen_for(self) -> Array:
        """The observation for which an actor chose each row's action, or NaN."""
        lead = self._run.roster.lead  # The action may be that of a whole team.
        own = [np.where(head.obs >= 0, lead(head.obs), np.nan) for head in self._run.outputs]
        return self.at_action(own)

    @cached_property
    def entropy(self) -> tuple[Array, Array, float]:
        """Minus the log-probability of each row's action, its doubt, and the log of its scale."""
        entropies: list[Array | None] = [None] * len(self._run.outputs)
        doubts, log_scale = list(entropies), 0.0
        for index in set(self.outputs.head.given[:, 0].tolist()) - {-1}:
            actions = self._run.outputs[index]
            squashed, normal = squashing(self._run, actions), gaussian(self._run, actions)
            if squashed and normal:
                entropies[index] = -log_probability(squashed, normal)
                doubts[index] = squashed.doubt.sum(axis=1)
                log_scale = float(np.log(np.abs(squashed.scale)).sum())
        return self.at_action(entropies), self.at_action(doubts), log_scale

    def find(self, query: Query, timing: Timing) -> Array:
        """The rows that answer a query. A critic of actions is asked about its actor's."""
        among = None
        if self.takes_action and np.isfinite(self.chosen_for).any():
            among = "chosen", np.isfinite(self.chosen_for[:-1])
        return find_rows(self.outputs, query, timing, among)


def find_rows(
    outputs: Outputs, query: Query, timing: Timing, among: tuple[str, Array] | None = None
) -> Array:
    if timing is Timing.STORED:
        name, mask = among or ("", np.ones(len(outputs.obs), bool))
        among = f"{name} untracked", mask & ~outputs.head.tracked
    earliest = timing is Timing.ACTED
    rows = outputs.find(query.obs, query.before, query.after, earliest=earliest, among=among)
    return outputs.at_position(rows, query.position) if timing is Timing.FRESH else rows


@dataclass(frozen=True)
class Source:
    """One way to get a value from an observation.

    Attributes:
        chooser: The head whose best action is taken, or the policy whose expectation is.
        masked: Whether forbidden actions are passed over.
        scaled: Whether the entropy is that of the action after its scaling to the bounds.
    """

    heads: tuple[ValueHead, ...]
    twins: Twins | None
    choice: NextValue
    timing: Timing
    chooser: ValueHead | Outputs | None = None
    masked: bool = False
    scaled: bool = False

    def evaluate(self, run: Run, query: Query) -> Values:
        rows = [head.find(query, self.timing) for head in self.heads]
        tables = [head.table[own] for head, own in zip(self.heads, rows, strict=True)]
        table = combined(np.array(tables), self.twins)
        nothing = np.zeros(len(table))
        if self.choice is NextValue.ACTOR:
            entropy, doubt, log_scale = self.heads[0].entropy
            entropy = entropy[rows[0]] + self.scaled * log_scale
            return Values(table[:, 0], np.nan_to_num(entropy), np.nan_to_num(doubt[rows[0]]))
        if isinstance(self.chooser, Outputs):
            logits = self.chooser.values[find_rows(self.chooser, query, self.timing)]
            shares = np.exp(logs := log_softmax(logits))
            return Values((shares * table).sum(1), -np.nansum(shares * logs, axis=1), nothing)
        if self.choice in (NextValue.STATE, NextValue.MEAN):
            return Values(table.mean(axis=1), nothing, nothing)
        actions = self._actions(run, query, table)
        return Values(
            np.where(actions >= 0, table[np.arange(len(table)), actions], np.nan), nothing, nothing
        )

    def _actions(self, run: Run, query: Query, table: Array) -> Array:
        if self.choice is NextValue.TAKEN:
            return run.steps.discrete[query.obs, 0]
        if isinstance(self.chooser, ValueHead):
            asked = query._replace(obs=query.origin) if self.choice is NextValue.EARLY else query
            table = self.chooser.table[self.chooser.find(asked, self.timing)]
        known = np.isfinite(table[:, 0])
        table = -table if self.choice is NextValue.MIN else table
        if self.masked:
            forbidden = run.steps.forbidden[query.obs, None] == np.arange(table.shape[1])
            table = np.where(forbidden, -np.inf, table)
        return np.where(known, table.argmax(axis=1), -1)


def combined(tables: Array, twins: Twins | None) -> Array:
    """The values of several critics, along the first axis, as one."""
    if twins is Twins.MEAN:
        return tables.mean(axis=0)
    return tables.max(axis=0) if twins is Twins.MAX else tables.min(axis=0)


def value_heads(run: Run) -> list[ValueHead]:
    """Every head that is no policy's, is no part of another, and has a width that values have."""
    branches = run.environment.branches
    actions = branches[0] if len(branches) == 1 and not len(run.environment.low) else 0
    wholes = [own for own in run.outputs if own.kind in _WHOLES or own.is_over_atoms]
    policies = [own for own in run.of_kind(Kind.LOGITS) if own.is_trained and not own.is_over_atoms]
    policies += run.of_kind(Kind.GAUSSIAN, Kind.ACTION)
    taken = {layer for own in policies for layer in run.originals(own)}
    found = []
    for outputs in run.outputs:
        if outputs.kind not in (Kind.LAYER, *_WHOLES) and not outputs.is_over_atoms:
            continue
        larger = (own for own in wholes if own is not outputs and not outputs.is_over_atoms)
        is_part = any(
            set(outputs.layers) <= set(own.layers)
            and (own.is_over_atoms or _outranks(run, own, outputs))
            for own in larger
        )
        if is_part or taken & set(run.originals(outputs)):
            continue
        atoms = len(outputs.head.support)
        if outputs.width == max(atoms, 1):
            found.append(ValueHead(run, outputs, 1))
        elif actions and outputs.width == actions * max(atoms, 1):
            found.append(ValueHead(run, outputs, actions))
        elif (
            actions and not outputs.width % actions and outputs.width >= _FEWEST_QUANTILES * actions
        ):
            found.append(
                ValueHead(run, outputs, actions, _actions_come_first(run, outputs, actions))
            )
    return found


def sources(run: Run, heads: Sequence[ValueHead]) -> Iterator[Source]:
    """Every way to get a value from these heads, the sound and common ones first."""
    masks = (True, False) if (run.steps.forbidden >= 0).any() else (False,)
    for timing, (group, twins) in product(Timing, list(groups(run, heads))):
        first = group[0]
        if first.takes_action:
            for scaled in (False, True) if abs(first.entropy[2]) > 1e-4 else (False,):
                yield Source(group, twins, NextValue.ACTOR, timing, scaled=scaled)
        elif first.actions == 1:
            yield Source(group, twins, NextValue.STATE, timing)
        else:
            choosers = [head for head in heads if head.actions == first.actions]
            for policy in run.of_kind(Kind.LOGITS):
                if policy.width == first.actions:
                    yield Source(group, twins, NextValue.EXPECTED, timing, policy)
            for masked in masks:
                yield Source(group, twins, NextValue.MAX, timing, masked=masked)
                for chooser in choosers:
                    if (chooser,) != group:
                        yield Source(group, twins, NextValue.DOUBLE, timing, chooser, masked)
            for choice in (NextValue.TAKEN, NextValue.MEAN, NextValue.MIN):
                yield Source(group, twins, choice, timing)
            for chooser in choosers if timing is Timing.FRESH else ():
                yield Source(group, twins, NextValue.EARLY, timing, chooser)


def groups(
    run: Run, heads: Sequence[ValueHead]
) -> Iterator[tuple[tuple[ValueHead, ...], Twins | None]]:
    """Each head by itself, and heads of one shape together. Target networks come first."""
    alike: dict[tuple[bool, str, int], list[ValueHead]] = {}
    for head in heads:
        is_trained = not run.is_copy(head.outputs) and not run.weights.is_idle(head.outputs.layers)
        alike.setdefault((is_trained, head.outputs.name, head.takes_action), []).append(head)
    for _, group in sorted(alike.items()):
        for twins in (Twins.MIN, Twins.MEAN, Twins.MAX) if len(group) > 1 else ():
            yield tuple(group), twins
        for head in group:
            yield (head,), None


def _outranks(run: Run, module: Outputs, layer: Outputs) -> bool:
    """Whether losses go through a module's output, and not around it to one of its layers."""
    return layer.kind is Kind.LAYER and not any(own.is_trained for own in run.family(layer))


def _actions_come_first(run: Run, outputs: Outputs, actions: int) -> bool:
    """A loss pulls at the quantiles of one action, which shows how they are laid out."""
    trained = (own for own in run.outputs if own.width == outputs.width and own.is_trained)
    pulled = next(
        (own.head.gradients.first != 0 for own in trained), np.zeros((0, outputs.width), bool)
    )
    first = pulled.reshape(len(pulled), actions, outputs.width // actions).any(axis=2).sum()
    return bool(
        first <= pulled.reshape(len(pulled), outputs.width // actions, actions).any(axis=1).sum()
    )
