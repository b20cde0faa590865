"""Holds each learner's rule against every fault, and gives the verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..faults import FAULTS
from ..faults.record import Topic, Wrong
from ..trace.explain.learners import explain
from ..trace.recording import NEVER, Recording, Stop
from ..trace.result import Line, Trace, TraceFinding, TraceStatus
from ..trace.rule import UpdateRule
from .figures import figures
from .lines import DESCRIBE, OF_THE_LOOP

_CUT_SHORT = {
    Stop.TIMEOUT: "the time ran out before the evidence was in; raise --timeout",
    Stop.FULL: "the recording was full before the evidence was in",
}
# A lower discount than this is seldom meant.
_LOW_GAMMA = 0.8


def judge(recording: Recording) -> Trace:
    """The verdict on a recording. It needs neither the trainer nor its framework."""
    rules = explain(recording)
    lines, findings, doubts = [], [], []
    for rule in rules:
        wrongs = [(f.id, wrong) for f in FAULTS.values() if f.find for wrong in f.find(rule)]
        for topic in Topic if rule.parts else OF_THE_LOOP:
            title = f"{rule.name}: {topic.value}" if rule.name else topic.value
            own = _first_of_each([pair for pair in wrongs if pair[1].topic is topic])
            findings += [TraceFinding(name, title, *wrong[1:]) for name, wrong in own.items()]
            lines += [Line(title, "wrong", w.found, w.due, w.where) for w in own.values()]
            for said in () if own else {said[:2]: said for said in DESCRIBE[topic](rule)}.values():
                lines.append(Line(title, said.status, said.found, where=said.where))
                doubts += [lines[-1]] * (said.vital and said.status != "right")
    doubts.sort(key=lambda line: line.status != "unexplained")
    status, reason = _verdict(recording, rules, findings, doubts)
    parts = [part.coverage for rule in rules for part in rule.parts]
    taken = recording.steps.stepped_at < NEVER
    copies = len(np.unique(recording.steps.copy[taken]))
    return Trace(
        status,
        reason,
        exact=bool(parts) and all(own.exact and not own.strays for own in parts),
        lines=tuple(lines),
        findings=tuple(findings),
        notes=tuple(dict.fromkeys(note for rule in rules for note in _notes(rule))),
        steps=int(taken.sum()),
        copies=copies,
        seconds=recording.seconds,
        doubts=() if recording.stop in _CUT_SHORT else tuple(sorted({d.topic for d in doubts})),
        samples=sum(own.samples for own in parts),
        strays=sum(own.strays for own in parts if own.exact),
        residual=float(f"{max((own.residual for own in parts), default=0):.1g}"),
        **figures([rule for rule in rules if rule.parts], copies)._asdict(),
        **_method(rules[0]),
    )


def _first_of_each(wrongs: list[tuple[str, Wrong]]) -> dict[str, Wrong]:
    first: dict[str, Wrong] = {}
    for name, wrong in wrongs:
        first.setdefault(name, wrong)
    return first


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
    return "no loss reached the output of a critic or a policy of a kind that we know"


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
    for own in returns[:1]:
        gamma = (own.decay if own.horizon and own.decay else own.gamma).middle
        if rule.due_gamma is None and gamma < _LOW_GAMMA:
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
