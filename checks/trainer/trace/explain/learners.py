"""Explains a whole recording: one `UpdateRule` for each learner in it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..recording import NEVER, Array, Ending, Kind, Recording, Stop, Use
from ..result import Sample
from ..rule import CopyRule, LoopRule, Mixup, UpdateRule
from ..stand_in.episodes import LIMIT
from .critics.critic import Critic, explain_critic, own_samples
from .critics.mixups import descends_the_advantage, gets_the_policys_loss
from .critics.replay import explain_replay
from .policies.acting import by_repetition, explain_acting
from .policies.actors import Actor, explain_actor, explain_discrete_actor
from .policies.distributions import Categorical, Part, policy_parts, written_by_hand
from .policies.policy import Policy, explain_policy
from .returns.values import Source, ValueHead, sources, value_heads
from .rows.coverage import rows_in_the_loss
from .rows.forms import input_form, returned_policy
from .rows.outputs import Outputs
from .run import Run, at_own_limit
from .teams.mixers import Mixing, explain_mixing
from .teams.team import explain_team, with_swaps
from .tolerances import FEWEST_FITTED_STEPS, SAME_FIGURE


def explain(recording: Recording) -> list[UpdateRule]:
    """Heads that are trained on different copies of the environment are different learners."""
    bare = UpdateRule("", recording.options.gamma, _loop(recording), by_repetition(recording))
    if recording.networks is None or not recording.networks.updates.read.any():
        return [bare]
    # NaN stands for what the trainer never computed, and its own numbers may be anything.
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        run = Run(recording, recording.networks)
        bare = dataclasses.replace(bare, returned=returned_policy(recording))
        heads = value_heads(run)
        common = _Common(heads, explain_mixing(run, heads), {})
        rules = with_swaps([_Learner(run, common, *own).rule(bare) for own in _learners(run)])
    if len(rules) < 2:
        return rules or [bare]
    return [dataclasses.replace(rule, name=_name(rule, index)) for index, rule in enumerate(rules)]


class _Common(NamedTuple):
    """What all learners have. A critic that they share is explained once."""

    heads: list[ValueHead]
    mixing: Mixing | None
    critics: dict[Outputs, Critic]


def _name(rule: UpdateRule, index: int) -> str:
    agents = rule.team.agents if rule.team else ()
    return f"agent_{agents[0]}" if len(agents) == 1 else f"learner_{index}"


def _loop(recording: Recording) -> LoopRule:
    steps, environment, overruns = recording.steps, recording.environment, {}
    for ending in np.unique(steps.overrun[steps.overrun > 0]):
        own = np.flatnonzero((steps.overrun == ending) & (steps.stepped_at < NEVER))
        copy = steps.copy[own[0]]
        taken = (steps.copy[: own[0]] == copy) & (steps.stepped_at[: own[0]] < NEVER)
        overruns[Ending(ending)] = len(own), Sample(int(copy), int(taken.sum()))
    returned = recording.stop is Stop.RETURNED
    masks = (recording.options.masks or environment.masks) and bool((steps.forbidden >= 0).any())
    own_limit = bool(at_own_limit(steps).any())
    was_reset = steps.following[steps.following[steps.ending == Ending.TERMINATED]] >= 0
    is_uncut = steps.age.max() > LIMIT and not (steps.ending == Ending.TRUNCATED).any()
    return LoopRule(
        int(steps.final.sum()),
        overruns,
        environment.four_results,
        environment.real_limit,
        returned,
        own_limit,
        masks,
        recording.loop,
        _wrappers_scale(recording),
        environment.truncates and not (is_uncut and not environment.real_limit and not own_limit),
        terminates=environment.may_terminate or bool(was_reset.any()),
        last_unpaid=_is_last_unpaid(recording),
        episodic=_is_episodic(recording),
    )


def _is_episodic(recording: Recording) -> bool:
    """Whether the latest step before each update had ended an episode."""
    if recording.networks is None:
        return False
    order = np.argsort(recording.steps.stepped_at)
    latest = np.searchsorted(recording.steps.stepped_at[order], recording.networks.updates.time) - 1
    return bool(recording.steps.ending[order[latest]].all())


def _is_last_unpaid(recording: Recording) -> bool:
    """Whether wrappers hand on every reward as it was paid, but 0 for a step that terminates."""
    steps, last = recording.steps, recording.steps.ending == Ending.TERMINATED
    inner = (steps.stepped_at < NEVER) & (steps.ending == Ending.NONE)
    is_dropped = last.sum() >= FEWEST_FITTED_STEPS and not steps.reward[last].any()
    return bool(is_dropped and (steps.reward[inner] == steps.paid[inner]).all())


def _wrappers_scale(recording: Recording) -> float:
    """What wrappers multiply every reward by, or 1 if they do anything else to it."""
    steps = recording.steps
    paid = (steps.stepped_at < NEVER) & (steps.paid != 0)
    ratios = steps.reward[paid] / steps.paid[paid]
    is_fixed = len(ratios) and np.allclose(ratios, ratios[0], rtol=SAME_FIGURE, atol=0)
    return float(ratios[0]) if is_fixed else 1.0


def _learners(run: Run) -> list[tuple[list[Outputs], Array]]:
    """Groups of trained heads, each with the copies whose steps it is trained on."""
    groups: list[tuple[list[Outputs], set[int]]] = []
    unplaced = []
    for outputs in run.outputs:
        # A target network that lacks `no_grad` has gradients too, which nothing uses.
        if not outputs.is_trained or run.is_copy(outputs):
            continue
        copies = run.copies(outputs)
        is_common = run.roster.size > 1 and (outputs.of_the_team or outputs.kind is Kind.ACTION)
        if is_common or not copies:
            unplaced.append(outputs)
            continue
        joined = [group for group in groups if group[1] & copies]
        groups = [group for group in groups if not group[1] & copies]
        heads = [head for group in joined for head in group[0]]
        groups.append(([*heads, outputs], copies.union(*(group[1] for group in joined))))
    groups = groups or [([], set())] * bool(unplaced)
    return [
        (sorted([*heads, *unplaced], key=run.outputs.index), np.array(sorted(copies)))
        for heads, copies in groups
    ]


class _Learner:
    """The heads of one learner, explained in turn: critics, then whatever chooses the actions."""

    def __init__(self, run: Run, common: _Common, trained: list[Outputs], copies: Array) -> None:
        self._run, self._common, self._trained, self._copies = run, common, trained, copies
        others = [own for own in run.outputs if own.is_trained and own not in trained]
        theirs = {own.layers for own in others if not run.is_copy(own)}
        self._heads = [own for own in common.heads if run.originals(own.outputs) not in theirs]
        mixed = common.mixing.utilities if common.mixing else ()
        self._utilities = [own for own in mixed if own.outputs in trained]
        self._mixing = common.mixing if self._utilities else None
        self._sources = list(sources(run, self._heads))
        self._critics = self._explain_critics()
        self._parts: Sequence[Part] = ()
        self._policy: Policy | None = None
        self._actor = self._explain_actor()
        if self._actor is None and self._mixing is None:
            self._explain_policy()

    def rule(self, bare: UpdateRule) -> UpdateRule:
        run, policy, actor = self._run, self._policy, self._actor
        critics, used = self._that_matter()
        valued = [*self._utilities, *(critic.head for critic in critics)]
        acting = explain_acting(run, self._copies, critics, valued, self._heads, self._parts, actor)
        if policy and policy.fit:
            critics = [self._undetached(critic) for critic in critics]
        rules = [critic.rule for critic in critics]
        if acting.other_action and rules:
            rules[0] = dataclasses.replace(
                rules[0], mixups={**rules[0].mixups, Mixup.OTHER_ACTION: acting.other_action}
            )
        choosers = [
            *(actor.heads if actor else ()),
            *(part.samples.outputs for part in self._parts),
        ]
        heads = [*(critic.head.outputs for critic in critics), *choosers]
        layers = list(dict.fromkeys(layer for head in heads for layer in run.own(head)))
        of_critics = [layer for critic in critics for layer in critic.head.outputs.layers]
        own_losses = np.concatenate([[], *(critic.samples.time for critic in critics)])
        all_losses = np.concatenate(
            [[], *(run.samples(critic.head.outputs).time for critic in critics)]
        )
        samples = [critic.samples for critic in critics] + [part.samples for part in self._parts]
        rows = rows_in_the_loss(run, samples) if samples else bare.rows
        first_layers = run.weights.with_upstream(
            [own for head in (*heads, *used) for own in run.own(head)]
        )
        copied = [run.networks.layers[layer] for layer in of_critics]
        self_copied = [
            own.uses[Use.SELF_COPIED.value]
            for own in copied
            if own.self_copies >= FEWEST_FITTED_STEPS // 2
        ]
        delay = (
            critics[0].rule.cadence.updates / actor.rule.cadence.updates
            if actor and critics
            else None
        )
        descent = run.weights.descent(layers, of_critics, np.setdiff1d(all_losses, own_losses))
        if any(run.ascends(head) is None for head in heads):
            descent = dataclasses.replace(descent, has_direction=False)
        return dataclasses.replace(
            bare,
            acting=acting.rule,
            critics=tuple(rules),
            policy=policy and policy.rule,
            actor=actor and dataclasses.replace(actor.rule, delay=delay),
            acts=bool(choosers) or any(head.actions > 1 for head in valued),
            descent=descent,
            targets=self._copying([head for head in used if self._follows(head)]),
            acting_copy=self._copying(
                [acting.head] if acting.head and run.is_copy(acting.head) else []
            ),
            rows=dataclasses.replace(
                rows, form=input_form(run, first_layers), where=run.where(layers, Use.CALLED)
            ),
            untrained=dict(self._untrained(used, critics)),
            others=tuple(own.name for own in self._trained if self._is_other(own, heads)),
            self_copied="".join(self_copied[:1]),
            replay=explain_replay(run, critics) if critics and not policy else None,
            team=explain_team(run, self._copies, critics, self._parts, self._mixing)
            if run.roster.size > 1
            else None,
        )

    def _explain_critics(self) -> list[Critic]:
        if self._mixing is not None:
            return [self._mixing.critic]
        run, known, critics = self._run, self._common.critics, list[Critic]()
        for head in (own for own in self._heads if own.outputs in self._trained):
            if head.outputs not in known and (samples := own_samples(run, head)).second.any():
                hint = next((fit for critic in critics for fit in critic.fits), None)
                critic = explain_critic(run, head, samples, self._heads, self._sources, hint)
                known[head.outputs] = critic
            critics += filter(None, [known.get(head.outputs)])
        return critics

    def _explain_actor(self) -> Actor | None:
        judges = [head for head in self._heads if head.takes_action]
        for actions in (own for own in self._trained if own.kind is Kind.ACTION):
            if actor := explain_actor(self._run, actions, self._trained, judges):
                return actor
        return None

    def _explain_policy(self) -> None:
        run = self._run
        parts = [
            part
            for part in policy_parts(run, self._trained)
            if not part.samples.outputs.is_over_atoms
        ]
        if len(parts) == 1 and isinstance(parts[0].family, Categorical):
            self._parts = parts
            if actor := explain_discrete_actor(run, parts[0], self._heads):
                self._actor = actor
                return
        # Parts that are not trained on the same samples are no one policy.
        candidates = [
            [own for own in parts if np.array_equal(own.samples.obs, parts[0].samples.obs)]
        ]
        if not parts:
            explained = [
                own.head.outputs
                for own in self._critics
                if own.rule.coverage.exact or own.rule.mixups
            ]
            if any(own.head.actions > 1 for own in self._critics if own.head.outputs in explained):
                return
            candidates = [
                [part]
                for part in written_by_hand(
                    run, [own for own in self._trained if own not in explained]
                )
            ]
        hint = next((fit for critic in self._critics for fit in critic.fits), None)
        found = []
        for own in candidates:
            others = [
                source
                for source in self._sources
                if own[0].samples.outputs not in self._outputs(source)
            ]
            found.append(explain_policy(run, own, others, hint))
        policy = min(
            found,
            key=lambda own: own.rule.coverage.strays / max(own.rule.coverage.samples, 1),
            default=None,
        )
        # A last layer that no form explains may as well be a critic of a kind that we do not know.
        if policy and (parts or policy.rule.coverage.exact or policy.rule.mixups):
            self._policy, self._parts = policy, policy.parts
            self._critics = [
                own
                for own in self._critics
                if own.head.outputs is not policy.parts[0].samples.outputs
            ]

    def _that_matter(self) -> tuple[list[Critic], list[Outputs]]:
        """The critics that act or enter a target, and the heads whose values are in the targets."""
        run, policy, actor = self._run, self._policy, self._actor
        used = [own.outputs for own in actor.critics] if actor else []
        if policy and policy.fit and policy.rule.returns and policy.fit.form.source:
            used += (
                self._outputs(policy.fit.form.source)
                if policy.rule.returns.value or policy.rule.returns.baseline
                else []
            )
        unknown = (policy and not policy.fit) or not (policy or actor)
        chosen = [own for own in self._critics if unknown or own.rule.coverage.exact]
        while True:
            used += [
                head for own in chosen for source in own.sources for head in self._outputs(source)
            ]
            originals = {run.originals(head) for head in used}
            more = [
                own
                for own in self._critics
                if own.head.outputs.layers in originals and all(own is not c for c in chosen)
            ]
            if not more:
                break
            chosen += more
        if (
            not policy
            and not actor
            and any(own.head.actions > 1 and own.rule.coverage.exact for own in chosen)
        ):
            chosen = [
                own
                for own in chosen
                if own.rule.coverage.exact or own.head.outputs.layers in originals
            ]
        return [own for own in self._critics if any(own is other for other in chosen)], list(
            dict.fromkeys(used)
        )

    def _undetached(self, critic: Critic) -> Critic:
        assert self._policy is not None
        if critic.rule.coverage.exact or critic.rule.mixups or self._policy.fit is None:
            return critic
        run, policy, layers = self._run, self._policy, critic.head.outputs.layers
        samples = run.samples(critic.head.outputs)
        log_probs = sum(own.family.log_prob(own.parameters, own.action) for own in policy.parts)
        if descends_the_advantage(run, samples, self._policy.fit):
            mixup, where = Mixup.NOT_DETACHED, run.where(layers, Use.MASKED, Use.SCALED)
        elif gets_the_policys_loss(samples, self._policy.fit, np.asarray(log_probs)):
            mixup, where = Mixup.IN_THE_POLICYS_LOSS, run.where(layers, Use.COMPARED)
        else:
            return critic
        rule = dataclasses.replace(critic.rule, mixups={mixup: None}, where=where)
        return critic._replace(rule=rule)

    def _follows(self, outputs: Outputs) -> bool:
        """Whether a head is a copy of a trained one, or is shaped like one and never trained."""
        alike = (
            own for own in self._trained if (own.name, own.kind) == (outputs.name, outputs.kind)
        )
        is_idle = not outputs.is_trained and self._run.weights.is_idle(outputs.layers)
        return self._run.is_copy(outputs) or (
            is_idle and any(own.head.gradients.second.any() for own in alike)
        )

    def _copying(self, heads: list[Outputs]) -> CopyRule | None:
        run = self._run
        if not heads:
            return None
        layers, updates = [layer for head in heads for layer in head.layers], run.networks.updates
        rule = run.weights.copying(layers, run.step_times, int(updates.time[updates.read][-1]))
        return dataclasses.replace(rule, where=run.where(layers, Use.CALLED))

    def _untrained(self, used: list[Outputs], critics: list[Critic]) -> Iterator[tuple[str, str]]:
        run, trained = self._run, {layer for own in critics for layer in own.head.outputs.layers}
        for head in used:
            is_trained = trained.issuperset(run.originals(head))
            if not is_trained and (run.is_copy(head) or not self._follows(head)):
                yield head.name, run.where(run.originals(head), Use.CALLED)

    def _is_other(self, outputs: Outputs, heads: list[Outputs]) -> bool:
        shared = any(set(self._run.own(outputs)) & set(self._run.own(head)) for head in heads)
        return outputs.kind not in (Kind.ACTION, Kind.PARAMETER) and not shared

    @staticmethod
    def _outputs(source: Source) -> list[Outputs]:
        own: Sequence[ValueHead] = source.heads
        return [head.outputs for head in own]
