"""Reads from the source of an environment's `step` which endings it plainly never has.

A trainer need not handle an ending that its environment lacks.
"""

from __future__ import annotations

import ast
import inspect
import textwrap
from functools import cache
from typing import Any, NamedTuple


class StepSource(NamedTuple):
    """What a `step` may do. The defaults are for one whose source does not tell.

    Attributes:
        may_terminate, may_truncate: Whether it may return that flag as true. With one flag, or
            the same one twice, every end is a termination.
        resets: Whether it calls its own `reset`.
    """

    may_terminate: bool = True
    may_truncate: bool = True
    resets: bool = False


def read_step(env: Any) -> StepSource:
    """That of an environment."""
    return _read(getattr(type(env), "step", None))


def may_truncate_agents(env: Any) -> bool:
    """False if a PettingZoo environment's classes set their truncations, but only ever to false."""
    values = []
    for base in type(env).__mro__:
        is_library = base.__module__.startswith(("pettingzoo.utils.", "builtins", "typing"))
        for node in [] if is_library else _nodes(base) or []:
            if isinstance(node, ast.Assign) and "trunc" in ast.unparse(node.targets[0]):
                values.append(node.value)
    return not values or not all(map(_holds_only_false, values))


def _holds_only_false(value: ast.expr) -> bool:
    """Such as `False`, `{name: False for name in agents}` or `dict.fromkeys(agents, False)`."""
    if isinstance(value, ast.DictComp):
        value = value.value
    elif isinstance(value, ast.Call) and ast.unparse(value.func) == "dict.fromkeys":
        value = value.args[-1]
    return ast.unparse(value) == "False"


def _nodes(definition: Any) -> list[ast.AST] | None:
    try:
        return list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(definition)))))
    except (OSError, TypeError, SyntaxError):
        return None


@cache
def _read(step: Any) -> StepSource:
    if (nodes := _nodes(step)) is None:
        return StepSource()
    calls = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    resets = "self.reset" in calls
    flags = [_flags(node.value) for node in nodes if isinstance(node, ast.Return)]
    if not flags or not all(flags):
        return StepSource(resets=resets)
    false = {"False", *_always_false(nodes)}
    may_terminate = any(own[0] not in false for own in flags)
    may_truncate = any(own[-1] not in {own[0], *false} for own in flags)
    return StepSource(may_terminate, may_truncate, resets)


def _flags(result: ast.expr | None) -> list[str]:
    """The one or two flags among a step's results, if those are written out."""
    if not isinstance(result, ast.Tuple) or ast.Starred in map(type, result.elts):
        return []
    flags = result.elts[2:4] if len(result.elts) == 5 else result.elts[2:3]
    return list(map(ast.unparse, flags))


def _always_false(nodes: list[ast.AST]) -> set[str]:
    """The local names that are assigned nothing but `False`."""
    falsified = [
        target
        for node in nodes
        if isinstance(node, ast.Assign) and ast.unparse(node.value) == "False"
        for target in node.targets
    ]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    assigned = [name for name in names if isinstance(name.ctx, ast.Store)]
    return {name.id for name in assigned} - {name.id for name in assigned if name not in falsified}
