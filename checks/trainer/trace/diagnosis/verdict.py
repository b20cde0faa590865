"""Goes through every topic, and makes the trace's result."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..fitting.terms import REWARD
from ..result import Line, Trace, TraceFinding, TraceStatus
from . import endings, loop, networks, policy, sampling, targets
from .run import Run
from .timeline import timeline
from .topic import NotSeen

TOPICS = (
    targets.within,
    endings.termination,
    endings.truncation,
    endings.rollout_end,
    endings.autoreset,
    sampling.rows,
    policy.credit,
    policy.advantage,
    policy.ratio,
    policy.clip,
    networks.twins,
    networks.target_network,
    networks.gradients,
    networks.inputs,
    networks.returned_policy,
    loop.after_end,
    loop.masks,
    loop.exploration,
)

_GAMMA_ERROR = 0.015  # Above this standard error, more samples are worth waiting for.


class Verdict(NamedTuple):
    """A result, whether a longer run may add to it, and whether to its targets or its endings."""

    trace: Trace
    incomplete: bool
    undecided: bool


def judge(run: Run) -> Verdict:
    """Hold the run against every fault."""
    lines, findings, unread, awaited = [], [], [], []
    for topic in TOPICS:
        found = {name: wrong for name, test in reversed(topic.tests) if (wrong := test(run))}
        for name, wrong in reversed(found.items()):
            findings.append(TraceFinding(name, topic.title, *wrong))
            lines.append(Line(topic.title, "wrong", wrong.found, wrong.due))
        seen = None if found else topic.describe(run)
        if isinstance(seen, NotSeen):
            if seen.soon:
                awaited.append(topic)
            # A pass must rest on the targets themselves, not on what the environment saw alone.
            if seen.vital or topic in TOPICS[:2]:
                unread.append(seen.reason)
            lines.append(Line(topic.title, "not seen", seen.reason))
        elif seen is not None:
            lines.append(Line(topic.title, "right", seen))
    status: TraceStatus = "failed" if findings else "not seen" if unread else "passed"
    journal = run.journal
    trace = Trace(
        status,
        unread[0] if status == "not seen" else "",
        lines=tuple(lines),
        findings=tuple(findings),
        steps=journal.steps,
        copies=len(np.unique(journal.copy[journal.taken()])),
        timeline=timeline(run, [finding.fault for finding in findings]),
        **_measurements(run),
    )
    rough = bool(run.rules) and run.discounting[0].discount().error > _GAMMA_ERROR
    undecided = bool(awaited) and (status == "not seen" or endings.truncation in awaited)
    return Verdict(trace, rough or bool(awaited), undecided)


def _measurements(run: Run) -> dict[str, Any]:
    if not run.rules or run.discounting[0].discount().error > 0.04:
        return {}
    rule, gamma = run.discounting[0], run.measured_gamma
    if not rule.reward(0).near(1, 0.3) or rule.reward(-1).above(0.3):
        return {}
    decay = float(np.clip(rule.reward(1).value / gamma, 0, 1)) if gamma > 0.05 else 0.0
    steps, bootstraps = rule.n_steps, endings.uses_values(run, rule)
    method = "GAE" if run.policy else "lambda-returns"
    method = f"{steps}-step returns" if steps else method if bootstraps else "Monte-Carlo returns"
    main, notes = run.rules[0], []
    has_scale = main in run.critics and not (main.normalised or main.head.atoms)
    if not bootstraps:
        notes.append(
            "Monte-Carlo returns cannot bootstrap, so a time limit counts as an end. That is no "
            "fault, but it misleads where episodes often run into one."
        )
    if steps and not run.policy and all(head.optimized for head in run.evidence.heads):
        notes.append(
            "The next values come from the critic that is being trained. That is no fault, but "
            "if there is a target network, it is not used."
        )
    if run.gamma is None and gamma < 0.8:
        notes.append(f"A gamma of {gamma:.3f} is low. If you set another, pass it with --gamma.")
    return {
        "method": method,
        "exact": rule.exact,
        "gamma": round(gamma, 4),
        "gae_lambda": round(decay, 4) if bootstraps and not steps else None,
        "n_steps": steps,
        "reward_scale": float(f"{main[REWARD, 0].value:.4g}") if has_scale else None,
        "notes": tuple(notes),
    }
