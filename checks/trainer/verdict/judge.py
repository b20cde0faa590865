"""Holds each learner's rule against every fault, and gives the verdict."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..faults import FAULTS
from ..faults.record import Topic, Wrong
from ..trace.explain.learners import explain
from ..trace.explain.tolerances import SAME_FIGURE
from ..trace.recording import NEVER, Recording, Stop
from ..trace.result import Line, Trace, TraceFinding, TraceStatus
from ..trace.rule import UpdateRule
from .figures import figures
from .lines import DESCRIBE, OF_THE_LOOP

_CUT_SHORT = {
    Stop.TIMEOUT: "the time ran out before the evidence was in; raise --timeout",
    Stop.FULL: "the recording was full before the evidence was in",
}
_UNKNOWN_LOSSES = "no loss reached the output of a critic or a policy of a kind that we know"
# A lower discount than this is seldom meant.
_LOW_GAMMA = 0.8


def judge(recording: Recording) -> Trace:
    """The verdict on a recording. It needs neither the trainer nor its framework."""
    rules = explain(recording)
    lines, findings, doubts = [], [], []
    wrongs = [
        [(own.id, wrong) for own in FAULTS.values() if own.find for wrong in own.find(rule)]
        for rule in rules
    ]
    for topic in Topic:
        each = [_judged(topic, *pair) for pair in zip(rules, wrongs, strict=True)]
        # What holds for every learner is said once.
        are_alike = len({tuple(map(_gist, own.lines)) for own in each}) == 1
        for rule, own in zip(rules, each[:1] if are_alike else each, strict=False):
            title = topic.value if are_alike else f"{rule.name}: {topic.value}"
            lines += [dataclasses.replace(line, topic=title) for line in own.lines]
            doubts += [dataclasses.replace(line, topic=title) for line in own.doubts]
            findings += [
                TraceFinding(name, title, *wrong[1:]) for name, wrong in own.wrongs.items()
            ]
    doubts.sort(key=lambda line: line.status != "unexplained")
    status, reason = _verdict(recording, rules, findings, doubts)
    if reason == _UNKNOWN_LOSSES:
        doubts.append(Line(Topic.CRITIC_LOSS.value, "unexplained", reason))
        lines.append(doubts[-1])
    # Learners may share a critic.
    parts = {id(part.coverage): part.coverage for rule in rules for part in rule.parts}.values()
    taken = recording.steps.stepped_at < NEVER
    copies = len(np.unique(recording.steps.copy[taken]))
    taken &= recording.teams is None or recording.teams.agent == 0
    return Trace(
        status,
        reason,
        exact=bool(parts) and all(own.exact and not own.strays for own in parts),
        lines=tuple(lines),
        findings=tuple(findings),
        notes=(*dict.fromkeys(note for rule in rules for note in _notes(rule)), *_unread(rules)),
        steps=int(taken.sum()),
        copies=len(np.unique(recording.steps.copy[taken])),
        seconds=recording.seconds,
        doubts=() if recording.stop in _CUT_SHORT else tuple(sorted({d.topic for d in doubts})),
        samples=sum(own.samples for own in parts),
        strays=sum(own.strays for own in parts if own.exact),
        residual=float(f"{max((own.residual for own in parts), default=0):.1g}"),
        **figures([rule for rule in rules if rule.parts], copies)._asdict(),
        **_method(rules[0]),
    )


class _Judged(NamedTuple):
    """One topic of one learner."""

    lines: list[Line]
    doubts: list[Line]
    wrongs: dict[str, Wrong]


def _judged(topic: Topic, rule: UpdateRule, wrongs: list[tuple[str, Wrong]]) -> _Judged:
    own = _Judged([], [], {})
    if not rule.parts and topic not in OF_THE_LOOP:
        return own
    for name, wrong in wrongs:
        if wrong.topic is topic and name not in own.wrongs:
            own.wrongs[name] = wrong
            own.lines.append(Line("", "wrong", wrong.found, wrong.due, wrong.where))
    for said in () if own.wrongs else {said[:2]: said for said in DESCRIBE[topic](rule)}.values():
        own.lines.append(Line("", said.status, said.found, where=said.where))
        own.doubts.extend(own.lines[-1:] * (said.vital and said.status != "right"))
    return own


def _gist(line: Line) -> tuple[str, str, str]:
    return line.status, line.found, line.due


def _verdict(
    recording: Recording,
    rules: Sequence[UpdateRule],
    findings: list[TraceFinding],
    doubts: list[Line],
) -> tuple[TraceStatus, str]:
    """The status, and why it is no pass even if every fault is allowed."""
    reason = _CUT_SHORT.get(recording.stop, "")
    if not all(rule.parts for rule in rules):
        status: TraceStatus = "inconclusive" if reason else "not seen"
        return "failed" if findings else status, _why_unseen(recording)
    if doubts and not reason:
        cause = f" ({recording.trouble})" if recording.trouble else ""
        reason = f"{doubts[0].topic}: {doubts[0].found}{cause}"
    return "failed" if findings else "inconclusive" if reason else "passed", reason


def _why_unseen(recording: Recording) -> str:
    networks = recording.networks
    if recording.trouble:
        return recording.trouble
    if recording.stop in _CUT_SHORT:
        return _CUT_SHORT[recording.stop]
    if not (recording.steps.stepped_at < NEVER).any():
        return "no environment was stepped in this process"
    if networks is None or not len(networks.updates.time):
        return "no PyTorch loss was differentiated"
    if not recording.environment.marked:
        return "the observation space has no Box of floats, and no image, to make unique"
    return _UNKNOWN_LOSSES


def _method(rule: UpdateRule) -> dict[str, Any]:
    """The headline figures, from the return that tells the most."""
    returns = max(rule.returns(), key=lambda own: own.value is not None, default=None)
    if returns is None:
        return {}
    policys = rule.policy.returns if rule.policy else None
    returns = policys if policys and policys.value else returns
    own = figures([rule], 1).rule
    lambdas = "GAE" if rule.policy else "lambda-returns"
    method = (
        f"{returns.horizon}-step returns"
        if returns.horizon
        else lambdas
        if returns.value
        else "Monte-Carlo returns"
    )
    return {
        "method": method,
        "gamma": own["gamma"],
        "gae_lambda": own.get("advantage_gae_lambda", own.get("gae_lambda")),
        "n_steps": returns.horizon,
        "reward_scale": own.get("reward_scale"),
        "timeline": returns.timeline,
    }


def _unread(rules: Sequence[UpdateRule]) -> Iterator[str]:
    teams = [rule.team for rule in rules if rule.team]
    trained = {agent for team in teams for agent in team.agents}
    if others := [str(own) for team in teams[:1] for own in range(team.size) if own not in trained]:
        yield f"No network was seen to learn for these agents: {', '.join(others)}."


def _notes(rule: UpdateRule) -> Iterator[str]:
    returns = list(rule.returns())
    if returns and not any(own.value for own in returns):
        yield (
            "Monte-Carlo returns cannot bootstrap, so a time limit counts as an end. That is no "
            "fault, but it misleads where episodes often run into one."
        )
    if not rule.policy and any(
        own.horizon and own.value and not own.value.from_copy for own in returns
    ):
        yield (
            "The next values come from the critic that is being trained. That is no fault, but "
            "if there is a target network, it is not used."
        )
    if rule.team and not rule.team.swaps_rewards and not rule.team.pays_apart:
        for own in (own for own in returns if own.payers):
            yield (
                f"The reward of agent {own.payers[rule.team.agents[0]]} is used for others too. "
                "That is sound only where they are all paid the same."
            )
    for own in returns[:1]:
        gamma = (own.decay if own.horizon and own.decay else own.gamma).middle
        if rule.due_gamma is None and SAME_FIGURE < gamma < _LOW_GAMMA:
            yield f"A gamma of {gamma:.3f} is low. If you set another, pass it with --gamma."
    for part in rule.parts:
        if part.coverage.start_up:
            first = f"The first {part.coverage.start_up:,} updates of {part.name}"
            yield f"{first} follow another rule, and are not judged."
    if rule.descent.frozen:
        yield f"These layers have gradients and never move: {', '.join(rule.descent.frozen)}."
    if rule.others:
        names = ", ".join(rule.others)
        yield f"These heads neither act nor enter a target, and are not judged: {names}."
