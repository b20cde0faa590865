"""What only Gymnasium 0.29 has: `autoreset=True`, and a `make_vec` that never calls `make`."""

from importlib.metadata import version

import pytest

from support.programs import ACTOR_CRITIC, check_parts

pytestmark = pytest.mark.skipif(version("gym") < "0.26", reason="The stage runs twice.")


@pytest.mark.parametrize(
    ("envs", "copies"),
    [
        ("single(gym.make('CartPole-v1', autoreset=True), resets=False)", 1),
        ("gym.make_vec('CartPole-v1', 3)", 3),
    ],
)
def test_a_sound_script_passes(tmp_path, monkeypatch, capsys, envs, copies):
    monkeypatch.chdir(tmp_path)
    report = check_parts(capsys, "import gymnasium as gym", ACTOR_CRITIC, f"train({envs})")
    assert (report.status, report.trace.copies) == ("passed", copies), str(report)
