"""Draws as SVG a probe's question with the policy's choices, and where a trace's credit flowed."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from ..probes.game.mdp import NOWHERE, Ending, MDPAction, State, TabularMDP
from ..probes.game.solver import option_values
from ..probes.game.words import name_places
from ..probes.symptoms import Aim
from ..trace.result import Cell

_WIDTH = 860
_BOX_WIDTH, _BOX_HEIGHT, _GAP = 150, 30, 85
_FIRST_STEP, _STRIDE = 70, 30
_LABEL_WIDTH, _LABEL_HEIGHT = 60, 13  # Of the longest ending.
_ENDINGS = {"terminated": "end", "truncated": "time limit", "rollout end": "update"}
_ROWS = (24, 76)  # The heights of the right and the wrong option.


def draw_fork(table: TabularMDP, gamma: float, state: State, share: float | None) -> str:
    """A question with the path that follows each option. `share` is how often it was right."""
    middle, right = sum(_ROWS) / 2, state.right or 0
    worth = option_values(table, gamma)[state.name]
    shapes = [_box(1, middle, state.label)]
    for y, index, kind in zip(_ROWS, (right, 1 - right), ("right", "wrong"), strict=True):
        taken = None if share is None else share if kind == "right" else 1 - share
        style = f'class="{kind if taken else "untaken"}" stroke-width="{1 + 6 * (taken or 0):.1f}"'
        x, from_y = _BOX_WIDTH + 1, middle
        for pay, words, ends in _path(table, state.options[index]):
            bend = f"C{x + 25} {from_y} {x + 15} {y} {x + 40} {y}"
            shapes.append(f'<path d="M{x} {from_y} {bend} H{x + _GAP}" {style}/>')
            shapes.append(_text(x + _GAP - 6, y - 8, pay, "end"))
            shapes.append(_box(x + _GAP, y, words, ends=ends))
            x, from_y = x + _GAP + _BOX_WIDTH, y
        chosen = "" if taken is None else f", chosen {taken:.0%}"
        shapes.append(_text(_WIDTH, y + 4, f"{kind}: worth {worth[index]:.2f}{chosen}", "end"))
    return _svg(100, f"The two options of {state.label}", shapes)


def draw_aim(cue: str, aim: Aim, action: float | None) -> str:
    """The action bounds as a line, with the cue's target and the policy's mean action."""
    (low, high), target, tolerance = aim

    def x(point: float) -> float:
        return round(_BOX_WIDTH + 50 + (point - low) / (high - low) * 600, 1)

    left, width = x(target - tolerance), x(target + tolerance) - x(target - tolerance)
    shapes = [
        _box(1, 30, cue),
        f'<rect class="target" x="{left}" y="20" width="{width}" height="20"/>',
        f'<path class="untaken" d="M{x(low)} 30 H{x(high)}"/>',
        *(_text(x(point), 56, f"{point:g}") for point in (low, target, high)),
    ]
    if action is not None:
        point = min(max(action, low), high)
        kind = "right" if abs(point - target) <= tolerance else "wrong"
        shapes.append(f'<path class="{kind}" stroke-width="5" d="M{x(point)} 18 V42"/>')
        shapes.append(_text(x(point), 12, f"chose {action:.2f}"))
    return _svg(62, f"The target of the {cue}", shapes)


def draw_timeline(rows: Sequence[Sequence[Cell]]) -> str:
    """Copies against time. An arc takes an observation's value to the target that holds it."""
    shapes = []
    for number, row in enumerate(rows):
        y = 44 + 62 * number
        shapes.append(_text(0, y + 4, f"copy {number}", "start"))
        for place, cell in enumerate(row):
            x = _FIRST_STEP + _STRIDE * place
            for source in dict.fromkeys(filter(None, (cell.source, cell.due_source))):
                reach = 2 if source == "start" and cell.ending != "final" else 1
                kind = "missing" if source != cell.source else "wrong"
                if place + reach < len(row):
                    shapes.append(
                        _arc(x, y, reach, "right" if cell.source == cell.due_source else kind)
                    )
            kind = "wrong" if cell.source != cell.due_source else "final" * (cell.ending == "final")
            tip = "" if cell.target is None else f"target {cell.target:g}, due {cell.due_target:g}"
            title = f"<title>{escape(tip)}</title>"
            shapes.append(f'<circle class="{kind}" cx="{x:g}" cy="{y}" r="5">{title}</circle>')
        shapes += _ending_labels(row, y + 22)
    y = 44 + 62 * len(rows)
    legend = (
        ("right", "credit flows back"),
        ("missing", "it should, and does not"),
        ("wrong", "it should not"),
    )
    for x, (kind, words) in zip((20, 195, 410), legend, strict=True):
        shapes += [_arc(x, y + 6, 1, kind), _text(x + _STRIDE + 8, y, words, "start")]
    for x, kind, words in ((570, "wrong", "wrong target"), (700, "final", "final observation")):
        shapes.append(f'<circle class="{kind}" cx="{x}" cy="{y - 4}" r="5"/>')
        shapes.append(_text(x + 12, y, words, "start"))
    return _svg(y + 12, "Where credit flowed, for each copy over time", shapes)


def _ending_labels(row: Sequence[Cell], y: float) -> list[str]:
    """Each ending's name. One that would touch the name before it takes the other of two lines."""
    labels, last_x, lowered = [], 0.0, False
    for place, cell in enumerate(row):
        if cell.ending in _ENDINGS:
            x = min(_FIRST_STEP + _STRIDE * (place + 0.5), _WIDTH - _LABEL_WIDTH / 2)
            lowered = x - last_x < _LABEL_WIDTH and not lowered
            labels.append(_text(x, y + _LABEL_HEIGHT * lowered, _ENDINGS[cell.ending]))
            last_x = x
    return labels


def _arc(x: float, y: float, reach: int, kind: str) -> str:
    end = x + reach * _STRIDE
    curve = f"M{end:g} {y - 6} Q{(x + end) / 2:g} {y - 14 - 14 * reach} {x + 2:g} {y - 7}"
    return f'<path class="{kind}" stroke-width="1.6" d="{curve} m0 -6 v6 h6"/>'


def _path(table: TabularMDP, option: MDPAction) -> list[tuple[str, str, bool]]:
    """At most two stops: what the way there pays, its name, and whether the episode ends in it."""
    pay = f"{option.reward:+g}" if option.reward else "0"
    place = option.to[0]
    if option.ending is not Ending.NONE:
        words = "end" if option.ending is Ending.TERMINATED else "time limit"
        words += "" if place == NOWHERE else f" in {place}"
        words += f"; group gets {option.gift:g}" if option.gift else ""
        return [(pay, words + ("" if option.allowed else " (masked)"), True)]
    if len(option.to) > 1:
        return [(pay, name_places(option), False)]
    steps, onward = 1, table[place].options[0]
    while onward.ending is Ending.NONE and not onward.reward:
        steps, onward = steps + 1, table[onward.to[0]].options[0]
    if onward.ending is Ending.NONE:  # All that follows a reward is a step that ends the episode.
        onward = onward._replace(to=(NOWHERE,), ending=Ending.TERMINATED)
    words = place if steps == 1 else f"{place.rpartition(' ')[0] or place} for {steps} steps"
    return [(pay, words, False), *_path(table, onward)]


def _box(x: float, y: float, words: str, *, ends: bool = False) -> str:
    place = f'x="{x}" y="{y - _BOX_HEIGHT / 2}" width="{_BOX_WIDTH}" height="{_BOX_HEIGHT}"'
    shape = f'<rect class="{"end" if ends else "state"}" {place} rx="{3 if ends else 15}"/>'
    return shape + _text(x + _BOX_WIDTH / 2, y + 4, words)


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def _svg(height: int, label: str, shapes: list[str]) -> str:
    frame = f'viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(label)}"'
    return f"<svg {frame}>{''.join(shapes)}</svg>"
