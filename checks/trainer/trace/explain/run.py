"""A recording with what all of its explanation needs: placed rows, and the order of steps."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from ..recording import NEVER, Array, Ending, Head, Kind, Networks, Recording, Steps, Use
from ..result import Sample
from ..stand_in.episodes import LIMIT
from .regression import group_means
from .rows.outputs import Outputs, Samples
from .rows.placement import place
from .teams.roster import Roster
from .teams.seating import seat
from .teams.stacks import unstacked
from .weights import WeightHistory

# A gradient that has grown by this factor under enlarged steps has lost its digits.
_DIVERGED = 100
# So has that of a policy whose best logit leads by this much: its probability rounds to 1.
_CERTAIN = 16


def at_own_limit(steps: Steps) -> Array:
    """Whether the trainer cut its episode off after each step, at a time limit of its own.

    A limit cuts off several episodes at an age that none passes. A rollout's end falls anywhere.
    """
    oldest = np.zeros(steps.copy.max() + 2, int)
    np.maximum.at(oldest, steps.copy, steps.age * (steps.stepped_at < NEVER))
    is_cut = (steps.ending == Ending.RESET) & (steps.age >= oldest[steps.copy].clip(LIMIT))
    return is_cut & (np.bincount(steps.copy[is_cut], minlength=len(oldest))[steps.copy] > 1)


class Run:
    """One recording of networks.

    Attributes:
        acted_at: When each observation was acted on. For a final one, that is its reset.
        step_times: The time of every step, in order. That of a whole team counts once.
    """

    def __init__(self, recording: Recording, networks: Networks) -> None:
        self.recording, self.networks = recording, networks
        self.steps, self.environment = recording.steps, recording.environment
        self.placement, self.weights = place(recording), WeightHistory(networks)
        self.roster = Roster(recording)
        heads = unstacked(networks.heads, self.placement.ids, self.roster)
        self.outputs = list(map(self._outputs, heads))
        if self.roster.size > 1:
            trained = [own for own in self.outputs if own.is_trained and not self.is_copy(own)]
            seat(self.steps, self.roster, self.outputs, trained)
        for known in [own for own in self.outputs if own.is_over_atoms]:
            for own in self.family(known):  # A target network's mean may never be taken.
                own.head = dataclasses.replace(own.head, support=known.head.support)
        steps = self.steps
        self.is_dummy = steps.final & (steps.stepped_at == NEVER)
        self.acted_at = np.where(self.is_dummy, steps.shown_at[steps.following], steps.stepped_at)
        is_counted = (steps.stepped_at < NEVER) & (self.roster.agent == 0)
        self.step_times = np.sort(steps.stepped_at[is_counted])

    def of_kind(self, *kinds: Kind) -> list[Outputs]:
        return [own for own in self.outputs if own.kind in kinds]

    def samples(self, outputs: Outputs) -> Samples:
        """The rows of a head that losses reached, but for any after our larger steps broke it."""
        gradients, times = outputs.head.gradients, self.networks.updates.time
        updates = np.unique(gradients.update)
        since = np.append(0, times[updates])[np.searchsorted(updates, gradients.update)]
        sign, rows = -1.0 if self.ascends(outputs) else 1.0, gradients.row
        samples = Samples(
            outputs,
            rows,
            outputs.obs[rows],
            gradients.update,
            times[gradients.update],
            since,
            rows - outputs.start[rows],
            sign * gradients.first.astype(float),
            sign * gradients.second.astype(float),
            gradients.direct,
        )
        sizes = np.abs(samples.first).max(axis=1)
        # A critic that is trained after its policy may meet larger steps from its first update on.
        enlarged = self.networks.updates.enlarged[samples.update] & (since > 0)
        diverged = enlarged & ~(sizes <= _DIVERGED * sizes[~enlarged].max(initial=0))
        if outputs.kind is Kind.LOGITS and outputs.width > 1:
            leads = np.diff(np.sort(samples.values, axis=1)[:, -2:])[:, 0]
            diverged |= enlarged & (group_means(leads > _CERTAIN, samples.update) > 0.5)
        if not diverged.any():
            return samples
        return samples[samples.update < samples.update[diverged].min()]

    def ascends(self, outputs: Outputs) -> bool | None:
        """Whether a head moves along its gradient. If its weights do not tell, its outputs may."""
        if outputs.kind is Kind.PARAMETER:
            return False
        if (ascends := self.weights.ascends(outputs.layers)) is not None:
            return ascends
        gradients, times = outputs.head.gradients, self.networks.updates.time
        first, *later = times[np.unique(gradients.update)]
        own = times[gradients.update] == first
        rows = gradients.row[own]
        moved = outputs.find(outputs.obs[rows], np.array(min(later, default=NEVER)), first)
        along = (gradients.first[own] * (outputs.values[moved] - outputs.values[rows])).sum()
        return bool(along > 0) if abs(along) > 0 else None

    def own(self, outputs: Outputs) -> tuple[int, ...]:
        """A head's last layers."""
        return () if outputs.kind is Kind.PARAMETER else outputs.layers

    def originals(self, outputs: Outputs) -> tuple[int, ...]:
        """The trained layers of which a head's are copies, or else its own."""
        return tuple(sorted(map(self.weights.original, self.own(outputs))))

    def is_copy(self, outputs: Outputs) -> bool:
        return self.originals(outputs) != self.own(outputs)

    def family(self, outputs: Outputs) -> Iterator[Outputs]:
        """The same head of the network and of each of its copies."""
        for other in self.outputs:
            alike = (other.kind, other.width) == (outputs.kind, outputs.width)
            is_same_part = alike and other.head.part == outputs.head.part
            if is_same_part and self.originals(other) == self.originals(outputs):
                yield other

    def copies(self, outputs: Outputs) -> set[int]:
        """The copies of the environment on whose steps a head is trained."""
        obs = outputs.obs[outputs.head.gradients.row]
        return set(np.unique(self.steps.copy[obs[obs >= 0]]).tolist())

    def is_noisy(self, layers: Collection[int]) -> bool:
        return any(self.networks.layers[layer].noisy for layer in layers)

    def where(self, layers: Collection[int], *uses: Use) -> str:
        """The trainer's line that makes the first of these uses of any of the layers."""
        lines = (
            self.networks.layers[own].uses.get(use.value)
            for use in (*uses, Use.CALLED)
            for own in layers
        )
        return next(filter(None, lines), "")

    def is_step(self, obs: Array, time: Array) -> Array:
        """Whether each observation had been acted on by then."""
        return (obs >= 0) & (self.acted_at[obs] < time)

    def round_of(self, time: Array) -> Array:
        """Updates with no step of the environment between them have the same round."""
        return np.searchsorted(self.step_times, time)

    def is_rollout_end(self, obs: Array, time: Array) -> Array:
        following = self.steps.following[obs]
        return (self.steps.ending[obs] == Ending.NONE) & (self.acted_at[following] > time)

    def sample(self, obs: int, found: float | None = None, due: float | None = None) -> Sample:
        """A step as an example, with two numbers only if they differ as they will be shown."""
        copy = self.steps.copy
        taken = int(((copy[:obs] == copy[obs]) & (self.steps.stepped_at[:obs] < NEVER)).sum())
        shown = [
            float(f"{own:.6g}") for own in (found, due) if own is not None and np.isfinite(own)
        ]
        return Sample(int(copy[obs]), taken, *(shown if len(set(shown)) == 2 else ()))

    @cached_property
    def previous(self) -> Array:
        """The step before each in its copy, across an ending too, or -1."""
        steps, earlier = self.steps, np.full(len(self.steps.copy), -1)
        taken = np.flatnonzero(steps.stepped_at < NEVER)
        earlier[steps.following[taken]] = taken
        finals = np.flatnonzero(self.is_dummy)
        earlier[steps.following[finals]] = earlier[finals]
        earlier[-1] = -1
        return earlier

    @cached_property
    def first_of_episode(self) -> Array:
        """For each observation, the one that its episode began with."""
        own = np.arange(len(self.previous))
        first = np.where((self.steps.age > 0) & (self.previous >= 0), self.previous, own)
        while (first != first[first]).any():
            first = first[first]
        return first

    @cached_property
    def at_own_limit(self) -> Array:
        return at_own_limit(self.steps)

    @cached_property
    def skips_frames(self) -> bool:
        """Whether a wrapper makes one step of several, or the trainer sends each action twice."""
        steps = self.steps
        first = np.flatnonzero((steps.age == 0) & (steps.stepped_at < NEVER))
        if (steps.age[steps.following[first]] > 1).any():
            return True
        first = first[steps.stepped_at[steps.following[first]] < NEVER]
        actions = np.hstack([steps.continuous, steps.discrete])
        is_repeated = (actions[first] == actions[steps.following[first]]).all()
        return bool(is_repeated and (actions[first] != actions[first[:1]]).any())

    @cached_property
    def next_in_order(self) -> Array:
        """The step that was taken after each, in whichever copy, or -1."""
        order = np.argsort(self.steps.stepped_at, kind="stable")
        order = order[self.steps.stepped_at[order] < NEVER]
        later = np.full(len(self.steps.copy), -1)
        later[order[:-1]] = order[1:]
        return later

    def _outputs(self, head: Head) -> Outputs:
        placed = head.input[self.placement.ids[head.input] >= 0]
        of_the_team = len(placed) > 0 and bool(self.placement.whole[placed].mean() > 0.5)
        name = self._name(head.kind, head.layers)
        return Outputs(head, self.placement.ids, name, self.roster, of_the_team)

    def _name(self, kind: Kind, layers: tuple[int, ...]) -> str:
        if kind is Kind.MIXER:
            return "the mixer"
        if kind is Kind.PARAMETER:
            return f"parameter{self.networks.weights.parameters[layers[0]].shape}"
        return " + ".join(self.networks.layers[layer].name for layer in layers)
