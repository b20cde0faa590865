"""Arguments and output that several commands share."""

from __future__ import annotations

import argparse
import ast
from collections.abc import Sequence
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_id_arguments(parser: argparse.ArgumentParser, *, seed: bool = True) -> None:
    """Add an id, `--seed` unless told not to, and `--set`, whose pairs land in `options`."""
    parser.add_argument("id", metavar="ID", help="an id from `simple-rl list`, such as Goal-v0")
    if seed:
        parser.add_argument("--seed", type=int, default=0, help="the seed (default: %(default)s)")
    parser.add_argument(
        "--set",
        dest="options",
        metavar="NAME=VALUE",
        type=_option,
        action="append",
        default=[],
        help="an option of the task, such as step_size=0.1; may be repeated",
    )


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def table(header: Sequence[str], rows: Sequence[Sequence[str | float]]) -> str:
    """Aligned columns: text to the left, and numbers, with three decimals, to the right."""
    cells = [[c if isinstance(c, str) else f"{round(c, 3) + 0.0:.3f}" for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    aligns = ["<" if isinstance(cell, str) else ">" for cell in rows[0]]
    return "\n".join(
        "  ".join(f"{c:{a}{w}}" for c, a, w in zip(row, aligns, widths, strict=True)).rstrip()
        for row in [header, *cells]
    )
