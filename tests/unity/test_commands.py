"""`simple-rl build` and `simple-rl serve`: our player in a process of its own."""

import subprocess
import sys

import pytest
from gymnasium.vector import AutoresetMode

from simple_rl_envs import make
from simple_rl_envs.cli import main
from simple_rl_envs.unity import UnityEnvironment, UnityError
from simple_rl_envs.wrappers import (
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooAEC,
    ToPettingZooParallel,
)
from support.foreign import Opaque
from support.manual import ROOT, blocks, run_blocks
from support.playing import gymnasium_history, parallel_history, vector_history
from support.same import assert_same
from support.unity import build, editor, posix_only


def aec_history(env, steps):
    history = []
    for number, agent in enumerate(env.possible_agents):
        env.action_space(agent).seed(number)
    for _ in range(steps):
        agent, last = env.agent_selection, env.last()
        history.append((agent, last[:4]))
        env.step(None if last[2] or last[3] else env.action_space(agent).sample())
        if not env.agents:
            env.reset()
    return history


def vector(env):
    return ToGymnasiumVector(env, autoreset_mode=AutoresetMode.SAME_STEP)


@posix_only
@pytest.mark.parametrize(
    ("env_id", "areas", "adapter", "history"),
    [
        ("Masked", 1, ToGymnasium, gymnasium_history),
        ("Hybrid", 3, vector, vector_history),
        ("Group", 1, ToPettingZooParallel, parallel_history),
        ("Sacrifice", 1, ToPettingZooAEC, aec_history),
    ],
    ids=["gymnasium", "vector", "parallel", "aec"],
)
def test_a_build_plays_the_same_episodes_through_each_adapter(
    tmp_path, env_id, areas, adapter, history
):
    path = build(tmp_path, env_id, "--set", "max_steps=9")
    remote = adapter(UnityEnvironment(path, base_port=0, seed=3, num_areas=areas))
    # As from Unity, the adapter then reports a mask even where the task forbids nothing.
    local = adapter(Opaque(make(env_id, seed=3, num_envs=areas, max_steps=9)))
    for env in (remote, local):
        env.reset()
    assert_same(history(remote, 60), history(local, 60))
    remote.close()


@posix_only
def test_options_reach_the_build_as_they_were_given(tmp_path):
    name = "it's a $(name)"
    folder = tmp_path / "a b"
    path = build(folder, "Goal", "--set", f"brain_names={[name]}", "--set", "num_envs=2")
    with UnityEnvironment(
        path, base_port=0, num_areas=3, no_graphics=True, log_folder=folder
    ) as env:
        env.reset()
        assert len(env.get_steps(f"{name}?team=0")[0]) == 6
    assert (folder / "Player-0.log").read_text().endswith("The trainer has left.\n")


@posix_only
def test_a_builds_error_is_in_its_log_and_in_the_trainers_error(tmp_path):
    env = UnityEnvironment(build(tmp_path, "Goal"), base_port=0, log_folder=tmp_path)
    env.set_parameters(mass=2)
    words = r"(?s)exited with code 2.*Player-0\.log.*Unknown environment parameter 'mass'"
    with pytest.raises(UnityError, match=words):
        env.reset()


def test_serve_plays_the_editor_with_unitys_timing_and_exits_with_0():
    codes = []

    def player(port):
        line = f"-m simple_rl_envs serve Goal --port {port} --set max_steps=2 --decision-period 5"
        codes.append(subprocess.run([sys.executable, *line.split()]).returncode)

    seen = []
    with editor(player) as env:
        env.reset()
        for _ in range(4):
            seen.append([list(batch) for batch in env.get_steps("Simple?team=0")])
            env.step()
    (lasting,) = seen[0][0]
    assert seen == [[[lasting], []], [[lasting], []], [[], [lasting]], [[lasting], []]]
    assert codes == [0]


@posix_only
def test_a_build_is_replaced_only_when_asked(tmp_path, capsys):
    line = ["--output", str(tmp_path / "it.app")]
    file = tmp_path / "it.app" / "Contents" / "MacOS" / "it"
    assert main(["build", "Goal", *line]) == 0
    assert f"--env {tmp_path / 'it.app'}" in capsys.readouterr().out
    assert main(["build", "Hybrid", *line]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert "SimpleRL/Goal-v0" in file.read_text()
    assert main(["build", "Hybrid", *line, "--overwrite"]) == 0
    assert "SimpleRL/Hybrid-v0" in file.read_text()


@posix_only
@pytest.mark.parametrize(("name", "warns"), [("my.apps/it", True), ("it.x86_64", False)])
def test_a_path_that_ml_agents_would_mangle_gets_a_warning(tmp_path, capsys, name, warns):
    assert main(["build", "Goal", "--output", str(tmp_path / name)]) == 0
    assert ("deletes" in capsys.readouterr().err) == (warns or sys.platform == "darwin")


@posix_only
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("build Gaol --output it", "Did you mean"),
        ("build Goal --output it --set stepsize=1", "Did you mean 'step_size'"),
        ("build Goal --output it --set seed=1", "The trainer gives the seed"),
        ("build Goal --output it --set num_envs=0", "num_envs must be at least 1"),
        ("build Goal --output it --decision-period 0", "decision_period must be at least 1"),
        ("build Goal --output kept.app --overwrite", "is a folder"),
        ("serve Goal --port 0", "port must be at least 1"),
        ("serve Goal --port 0 --timeout 0", "--timeout must be"),
        ("serve Goal --build-args -nographics", "needs --mlagents-port"),
        ("serve Goal --build-args --mlagents-port", "needs --mlagents-port"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(tmp_path, monkeypatch, capsys, line, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.app/Contents/MacOS/kept").mkdir(parents=True)
    before = list(tmp_path.rglob("*"))
    assert main(line.split()) == 2
    assert words in capsys.readouterr().err
    assert list(tmp_path.rglob("*")) == before


@posix_only
@pytest.mark.parametrize(
    ("module", "line"),
    [
        ("grpc", "build Goal --output it"),
        ("google.protobuf", "record Goal --format demo"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, capsys, module, line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    assert main(line.split()) == 2
    assert 'pip install ".[unity]"' in capsys.readouterr().err


@posix_only
def test_the_manuals_programs_run(monkeypatch, tmp_path):
    """They start builds, which Windows has not, so they are fenced as `py` and run here."""
    page = ROOT / "docs" / "unity.md"
    assert blocks(page, "py")
    run_blocks(page, blocks(page, "py"), monkeypatch, tmp_path)
