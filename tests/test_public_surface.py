"""What was once public stays public. Add new names to `public`; never remove one."""

import ast
import importlib
import inspect
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest

import simple_rl_envs
from simple_rl_envs import cli
from support import ids

#: The names in each module's `__all__`, from a file that is named after the module.
PUBLIC = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted((Path(__file__).parent / "public").glob("*.txt"))
}
IDS = """
    Goal-v0 GoalDiscrete-v0 Hybrid-v0 Memory-v0 Group-v0 Masked-v0 Visual-v0 Entities-v0
    Sacrifice-v0 Staggered-v0 Versus-v0 MaskedGroup-v0
    ProbeLeak-v0 ProbeAgents-v0 ProbeGift-v1
    ProbeBandit-v1 ProbeCue-v1 ProbeParts-v1 ProbeBounds-v1 ProbeDelay-v1 ProbeTerminal-v1
    ProbeCritic-v0 ProbeHorizon-v0 ProbeDiscount-v1 ProbeTruncation-v1 ProbeReset-v1
    ProbeAutoreset-v1 ProbeMask-v1 ProbeRecall-v1 ProbeImage-v1
"""
# These import a library that the quick tests do without, so their source is read instead.
WITH_EXTRAS = {"sb3": ["ToVecEnv"], "mlagents": ["ToMLAgents"]}


@pytest.mark.parametrize("path", PUBLIC)
def test_the_surface_is_deliberate(path):
    module = importlib.import_module(path)
    assert sorted(module.__all__) == sorted(PUBLIC[path].split())
    assert all(hasattr(module, name) for name in module.__all__)


@pytest.mark.parametrize("name", WITH_EXTRAS)
def test_the_surface_of_an_adapter_that_needs_an_extra(name):
    source = Path(find_spec(f"simple_rl_envs.wrappers.{name}").origin).read_text(encoding="utf-8")
    assert f"__all__ = {WITH_EXTRAS[name]}" in ast.unparse(ast.parse(source))
    classes = [node.name for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    assert set(WITH_EXTRAS[name]) <= set(classes)


def test_the_command_can_be_called_from_python():
    assert list(inspect.signature(cli.main).parameters) == ["arguments"]
    assert cli.main(["list"]) == 0


def test_no_id_goes_away():
    assert {f"SimpleRL/{name}" for name in IDS.split()} <= set(ids.ALL)


def test_importing_the_package_and_making_a_task_load_nothing_of_the_checks():
    script = "import sys, simple_rl_envs; simple_rl_envs.make('Goal'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "simple_rl_envs.catalogue" in loaded
    assert [name for name in loaded if name.startswith("simple_rl_envs.checks")] == []


def test_the_version_is_the_distributions():
    assert simple_rl_envs.__version__ == version("simple-rl-envs")
