"""Two rules side by side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .rules import NONE, Agreement, Known, Rule, agreement_in
from .vocabulary import FIGURES


class Row(NamedTuple):
    """A figure in two rules, with its line in each trainer."""

    name: str
    agreement: Agreement
    values: tuple[str, str]
    lines: tuple[str, str] = ("", "")


def side_by_side(one: Rule, other: Rule) -> list[Row]:
    """Each figure that either rule has, and then what either leaves unexplained."""
    places = {name: place for place, name in enumerate(FIGURES)}
    rows = sorted(_figures(one, other), key=lambda row: places.get(row.name, len(places)))
    for topic in dict.fromkeys([*one.unexplained, *other.unexplained]):
        first, second = ("unexplained" if topic in own.unexplained else "" for own in (one, other))
        rows.append(Row(topic, "not seen", (first, second)))
    return rows


def _figures(one: Rule, other: Rule) -> Iterator[Row]:
    names = {**one.figures, **other.figures}
    for name in dict.fromkeys(own for key in names for own in Rule(names).find(key)):
        first, second = one.find(name)[name], other.find(name)[name]
        if any(known and known.value != NONE for known in (first, second)):
            due = Rule({**one.figures, name: first}) if first else one
            yield Row(
                name,
                agreement_in(name, due, other, second),
                (_shown(first), _shown(second)),
                (first.where if first else "", second.where if second else ""),
            )


def _shown(known: Known | None) -> str:
    return "not seen" if known is None else f"{known}, varies" if known.varies else str(known)
