"""Changes one operator, sign, index or constant of a function. It knows nothing of trainers."""

import ast
import copy
import inspect
from contextlib import contextmanager
from typing import NamedTuple

_OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Div: ast.Mult}
_OPERATORS |= {ast.Pow: ast.Mult}
_PAIRS = [("min", "max"), ("argmin", "argmax"), ("mean", "sum"), ("exp", "abs")]
_METHODS = dict(_PAIRS) | {second: first for first, second in _PAIRS}


class Mutant(NamedTuple):
    function: object
    tree: ast.Module
    change: str

    @contextmanager
    def applied(self):
        original, made = self.function.__code__, {}
        exec(compile(self.tree, original.co_filename, "exec"), self.function.__globals__, made)
        self.function.__code__ = made[self.function.__name__].__code__
        try:
            yield
        finally:
            self.function.__code__ = original


def mutants(function, spared=()):
    """Every mutant of a function that is not decorated, but in the inner ones that are `spared`."""
    lines, first = inspect.getsourcelines(function)
    tree = ast.increment_lineno(ast.parse("".join(lines)), first - 1)
    inner = (own for own in ast.walk(tree) if getattr(own, "name", None) in spared)
    kept = {node for own in inner for node in ast.walk(own)}
    for place, node in enumerate(ast.walk(tree)):
        if node not in kept and _change(copy.deepcopy(node)):
            changed = copy.deepcopy(tree)
            _change(own := list(ast.walk(changed))[place])
            change = f"line {node.lineno}: {ast.unparse(node)} -> {ast.unparse(own)}"
            yield Mutant(function, changed, f"{function.__name__}, {change}")


def _change(node):
    """Changes the node, and says whether it is of a kind that can be changed."""
    match node:
        case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
            node.op = _OPERATORS[type(operator)]()
        case ast.UnaryOp(op=ast.USub()):
            node.op = ast.UAdd()
        case ast.Constant(value=float(value)):
            node.value = 0.5 * value or 0.5
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            node.value = value + 1
        case ast.Attribute(attr=name) if name in _METHODS:
            node.attr = _METHODS[name]
        case _:
            return False
    return True
