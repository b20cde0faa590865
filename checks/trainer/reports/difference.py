"""Two rules side by side, as text and as a page."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ..intent.difference import Row
from .html import page, tag

#: The start of such a page's title.
TITLE = "Two update rules: "

_HEADINGS = {"differs": "differences", "not seen": "cannot be compared", "holds": "the same"}
_KINDS = {"differs": "failed", "not seen": "inconclusive", "holds": "passed"}


def difference_text(names: Sequence[str], rows: Sequence[Row]) -> str:
    """A table for each kind of agreement, and the verdict."""
    tables = [
        [(_HEADINGS[own[0].agreement], *names), *((f"  {row.name}", *_cells(row)) for row in own)]
        for own in _grouped(rows)
    ]
    columns = zip(*(line for table in tables for line in table), strict=True)
    widths = [max(map(len, column)) for column in columns]
    parts = [
        "\n".join("   ".join(map(str.ljust, line, widths)).rstrip() for line in table)
        for table in tables
    ]
    return "\n\n".join([*parts, _verdict(rows)])


def difference_page(names: Sequence[str], rows: Sequence[Row]) -> str:
    """The same, as one self-contained page."""
    lines = []
    for own in _grouped(rows):
        heading = tag("h2", _HEADINGS[own[0].agreement].capitalize(), _KINDS[own[0].agreement])
        lines.append(f"<tr><th>{heading}</th>{''.join(tag('th', name) for name in names)}</tr>")
        for row in own:
            cells = "".join(tag("td", cell) for cell in _cells(row))
            lines.append(f"<tr>{tag('th', row.name)}{cells}</tr>")
    table = f'<table class="rule">{"".join(lines)}</table>'
    return page(TITLE + " and ".join(names), [tag("h1", _verdict(rows)), table])


def _grouped(rows: Sequence[Row]) -> Iterator[list[Row]]:
    for agreement in _HEADINGS:
        if own := [row for row in rows if row.agreement == agreement]:
            yield own


def _cells(row: Row) -> Iterator[str]:
    """A difference comes with its lines."""
    for value, where in zip(row.values, row.lines, strict=True):
        yield value + f", {os.path.basename(where)}" * bool(where and row.agreement == "differs")


def _verdict(rows: Sequence[Row]) -> str:
    differ = ", ".join(row.name for row in rows if row.agreement == "differs")
    return f"The rules differ in {differ}." if differ else "No difference was seen."
