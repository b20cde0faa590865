"""The command `mlagents-learn`, unmodified, on our players. Run these under `.ci/loopback`."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from simple_rl_envs import reference
from support.manual import ROOT, blocks
from support.unity import build

SCRIPTS = Path(sys.executable).parent
SUMMARY = re.compile(r"Mean Reward: (-?\d+\.\d+)\.(?: Mean Group Reward: (-?\d+\.\d+))?")


@pytest.fixture(autouse=True)
def _no_network_and_own_folder(tmp_path, monkeypatch):
    if others := {name for _, name in socket.if_nameindex()} - {"lo"}:
        pytest.fail(f"ML-Agents would listen on {sorted(others)}. Use: bash .ci/loopback ...")
    monkeypatch.chdir(tmp_path)


def run(*arguments, sections=None, **settings):
    """Run it with the example's configuration, and these changes."""
    config = yaml.safe_load((ROOT / "examples" / "mlagents.yaml").read_text())
    config["default_settings"].update(settings)
    Path("config.yaml").write_text(yaml.safe_dump({**config, **(sections or {})}))
    command = [SCRIPTS / "mlagents-learn", "config.yaml", "--seed=0", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


def learn(*arguments, **settings):
    """The mean return of the training's last episodes. It must exit with 0 and leave a model."""
    done = run(*arguments, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    assert list(Path("results/ppo").glob("*.onnx"))
    summaries = SUMMARY.findall(done.stdout + done.stderr)
    print(summaries)  # The learning curve, for when a test fails.
    return sum(float(part or 0) for part in summaries[-1])


def log(worker=0):
    return Path(f"results/ppo/run_logs/Player-{worker}.log").read_text()


@pytest.mark.parametrize(
    ("players", "timing"),
    [(1, []), (2, ["--decision-period=5"])],
    ids=["one", "two-timed"],
)
def test_ppo_solves_hybrid_by_the_manuals_curriculum(tmp_path, players, timing):
    """Without the easy first lesson, PPO now and then settles on a wrong move for one goal."""
    (curriculum,) = map(yaml.safe_load, blocks(ROOT / "docs" / "unity.md", "yaml"))
    arguments = ["--env", build(tmp_path, "Hybrid", *timing), f"--num-envs={players}"]
    score = learn(*arguments, sections=curriculum, max_steps=6000)
    for worker in range(players):
        assert f"seed {worker} and num_areas 8" in log(worker)
        values = re.findall(r"step_size is now (.*)\.", log(worker))
        assert list(dict.fromkeys(values)) == ["0.5", "0.1"]
    # The last lesson's episodes are longer, so that its best return is lower than the first's.
    known = reference("Hybrid", step_size=0.1)
    assert known.threshold < score <= round(known.optimal_return, 3)


def test_poca_solves_group_in_two_players(tmp_path):
    score = learn(
        "--env", build(tmp_path, "Group"), "--num-envs=2", trainer_type="poca", max_steps=4000
    )
    assert score > reference("Group").threshold


def test_ppo_solves_masked_in_editor_mode():
    with subprocess.Popen([SCRIPTS / "simple-rl", "serve", "Masked", "--timeout=300"]) as editor:
        try:
            assert learn(max_steps=4000) > reference("Masked").threshold
            assert editor.wait(60) == 0
        finally:
            editor.kill()


def test_visual_runs(tmp_path):
    player = build(tmp_path, "Visual", "--set=max_steps=10")
    assert abs(learn("--env", player, max_steps=300, summary_freq=300)) < 1.1


def test_a_misspelt_parameter_fails_the_training(tmp_path):
    arguments = ["--env", build(tmp_path, "Goal"), "--max-lifetime-restarts=0", "--timeout-wait=20"]
    done = run(*arguments, sections={"environment_parameters": {"stepsize": 0.5}})
    assert done.returncode != 0
    assert "shut down with return code 2" in done.stderr
    assert "Did you mean 'step_size'" in log()
