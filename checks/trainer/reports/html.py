"""A report as one HTML page, without scripts or outside resources."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from ..probes.definitions import PROBES
from ..probes.game.mdp import CONTROL, ECHO, State
from ..probes.probe import Probe
from ..probes.symptoms import CLEAR_SHARE, mean_share
from ..probes.trial import Answer, Trial
from .findings import Finding, cells, findings, headline, notes, trace_summary
from .results import ProbeResult, Results
from .svg import draw_aim, draw_fork, draw_timeline

_STYLE = """
:root { color-scheme: light dark; --ink: #1d2430; --paper: #fff; --soft: #f2f4f7; --line: #a9b1bd;
  --passed: #17753a; --failed: #c2261f; --inconclusive: #956400; --error: #7a3fc0; }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ee; --paper: #14181e; --soft: #212731;
  --line: #5c6675; --passed: #55c57e; --failed: #ff7d75; --inconclusive: #e2b341;
  --error: #c29bff; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 900px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin-bottom: 0; } h2 { font-size: 1.1rem; margin: .8rem 0 .3rem; }
section { border-top: 1px solid var(--line); margin-top: 1.2rem; }
article { background: var(--soft); padding: .1rem 1rem; margin: 1rem 0; border-radius: 6px; }
dl { display: grid; grid-template-columns: 5.5rem 1fr; gap: .3rem; } dt { font-weight: 600; }
dd { margin: 0; } p { margin: .3rem 0; } nav a { margin-right: .8rem; display: inline-block; }
pre, .scroll { overflow-x: auto; } table { border-collapse: collapse; white-space: nowrap; }
th, td { padding: .1rem .6rem; text-align: right; font-size: .85rem; }
th:first-child { text-align: left; padding-left: 0; font-weight: 400; }
.passed { color: var(--passed); } .failed { color: var(--failed); }
.inconclusive, .blocked { color: var(--inconclusive); } .error { color: var(--error); }
svg { display: block; min-width: 700px; margin: .5rem 0; }
text { fill: var(--ink); font-size: 13px; } path { fill: none; stroke: var(--line); }
path.right { stroke: var(--passed); } path.wrong { stroke: var(--failed); }
rect { fill: var(--soft); stroke: var(--line); } rect.end { fill: none; }
rect.target { fill: var(--passed); opacity: .25; }
.rule { white-space: normal; width: 100%; } .rule th, .rule td { text-align: left; }
.rule tr { border-bottom: 1px solid var(--soft); }
.rule th:first-child, .rule code { white-space: nowrap; }
circle { fill: var(--ink); } circle.final { fill: var(--paper); stroke: var(--ink); }
circle.wrong { fill: var(--failed); } path.missing { stroke: var(--failed); stroke-dasharray: 3; }
"""
_LINE_KINDS = {
    "right": "passed",
    "wrong": "failed",
    "unexplained": "inconclusive",
    "not seen": "inconclusive",
}


def render_page(report: Results) -> str:
    """The verdict, the findings, the trace, and then each probe."""
    settings = dataclasses.asdict(report.settings)
    options = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    options = f" with {options}" if report.results else ""
    links = (
        f'<a class="{escape(r.status)}" href="#{escape(r.name)}">{escape(r.name)}</a>'
        for r in report.results
    )
    return page(
        f"Trainer check: {report.status}",
        [
            tag("h1", headline(report), report.status),
            f"<p>{tag('code', report.command or 'check_trainer')}{escape(options)}</p>",
            f"<nav>{''.join(links)}</nav>",
            *(tag("p", note) for note in notes(report)),
            *map(_finding, findings(report)),
            _trace(report),
            *(_probe(result, report.settings.gamma) for result in report.results),
        ],
    )


def page(title: str, body: Iterable[str]) -> str:
    """A whole page around these elements."""
    head = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{tag('title', title)}<style>{_STYLE}</style>",
    ]
    return "\n".join([*head, *body, "</html>\n"])


def _finding(finding: Finding) -> str:
    rows = "".join(tag("dt", name) + tag("dd", text) for name, text in finding.paragraphs.items())
    rows = re.sub("`([^`<]+)`", r"<code>\1</code>", rows)
    rerun = f"<dt>Rerun</dt><dd>{tag('code', finding.rerun)}</dd>"
    stack = tag("pre", finding.traceback) if finding.traceback else ""
    title = tag("h2", finding.title, finding.status)
    return f"<article>{title}<dl>{rows}{rerun}</dl>{stack}</article>"


def _trace(report: Results) -> str:
    trace = report.trace
    if trace is None or report.error:
        return ""
    rows = ""
    for line in trace.lines:
        topic, found, due = cells(line)
        rows += f"<tr>{tag('th', topic)}{tag('td', found)}"
        rows += f"{tag('td', due, _LINE_KINDS[line.status])}"
        rows += f"<td>{tag('code', os.path.basename(line.where))}</td></tr>"
    header = "<tr><th></th><th>is</th><th>should be</th><th>line</th></tr>"
    table = (
        f'<table class="rule">{header}{rows}</table>'
        if trace.method or trace.findings or trace.samples
        else ""
    )
    drawing = f'<div class="scroll">{draw_timeline(trace.timeline)}</div>' if trace.timeline else ""
    rest = "".join(tag("p", note) for note in trace.notes)
    summary = "".join(tag("p", own) for own in trace_summary(report).splitlines())
    figures = "".join(
        f"<tr>{tag('th', name)}{tag('td', str(own))}</tr>" for name, own in trace.rule.items()
    )
    if figures:
        rest += f"<details><summary>The rule's figures</summary><table>{figures}</table></details>"
    return f'<section id="trace"><h2>The update rule</h2>{summary}{table}{drawing}{rest}</section>'


def _probe(result: ProbeResult, gamma: float) -> str:
    status = tag("span", result.status, result.status)
    played = [trial for trial in result.trials if trial.answers]
    probe, answers = PROBES[result.name], played[-1].answers if played else ()
    # A stored report may be of an earlier game, which a drawing of today's would misstate.
    drawings = _drawings(probe, gamma, answers) if result.version == probe.version else ()
    shares = _shares(played) if played else ""
    return (
        f'<section id="{escape(result.name)}"><h2>{escape(result.name)}: {status}</h2>'
        f"{tag('p', result.expected)}{tag('p', result.evidence)}"
        f'<div class="scroll">{"".join(drawings)}{shares}</div></section>'
    )


def _drawings(probe: Probe, gamma: float, answers: Sequence[Answer]) -> Iterator[str]:
    """One question of each topic, since the others mirror it, with the latest policy's choices."""
    table = probe.game.table(gamma)
    first: dict[str, State] = {}
    for state in table.questions:
        first.setdefault(state.topic, state)
    # An echo has no right option to draw, so there the control stands in.
    first.pop(ECHO if ECHO in first else CONTROL, None)
    for topic, state in first.items():
        given = [answer for answer in answers if answer.topic == topic]
        if aim := probe.symptom.aim(state):
            yield draw_aim(state.label, aim, given[0].mean_action if given else None)
        else:
            yield draw_fork(table, gamma, state, mean_share(given) if given else None)


def _shares(trials: list[Trial]) -> str:
    """How often each question was answered rightly, with a column for each run."""
    rows: dict[tuple[bool, str, str], dict[int, Answer]] = {}
    for column, trial in enumerate(trials):
        for answer in trial.answers:
            key = (answer.topic == CONTROL, answer.actor, answer.question)
            rows.setdefault(key, {})[column] = answer
    lines = [tag("th", "steps") + "".join(tag("th", f"{trial.steps:,}") for trial in trials)]
    for (control, actor, question), answers in sorted(rows.items()):
        name = ", ".join(filter(None, (actor, question))) + " (control)" * control
        lines.append(tag("th", name) + "".join(_cell(answers.get(i)) for i in range(len(trials))))
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<details><summary>Right answers, run by run</summary><table>{body}</table></details>"


def _cell(answer: Answer | None) -> str:
    if answer is None:
        return tag("td", "not reached")
    kind = "" if answer.topic == ECHO else "passed" if answer.share >= CLEAR_SHARE else "failed"
    return tag("td", f"{answer.share:.0%}", kind)


def tag(name: str, text: str, kind: str = "") -> str:
    """An element around text, which may come from the user and is escaped."""
    attribute = f' class="{escape(kind)}"' if kind else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>"
