"""The source stays laid out so that a newcomer can read it."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from support.manual import ROOT

FILES = [
    path for top in ("envs", "wrappers", "checks", "suite") for path in (ROOT / top).rglob("*.py")
]


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(["simple_rl_envs", *(p for p in parts if p not in ("suite", "__init__"))])


@pytest.mark.parametrize("folder", sorted({path.parent for path in FILES}), ids=module_name)
def test_a_folder_is_small_and_says_what_belongs_there(folder):
    assert len(list(folder.glob("*.py"))) <= 16
    assert ast.get_docstring(ast.parse((folder / "__init__.py").read_text(encoding="utf-8")))


def test_no_imports_run_in_a_circle():
    """Those inside functions, and those made only for the type checker, count too."""
    modules = {module_name(path): path for path in FILES if path.stem != "__init__"}
    graph = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                source = "." * node.level + (node.module or "")
                source = resolve_name(source, name.rpartition(".")[0])
                graph[name] |= {source, *(f"{source}.{n.name}" for n in node.names)} & graph.keys()
    assert any(graph.values())
    TopologicalSorter(graph).prepare()
