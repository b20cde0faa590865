import json
import subprocess
import sys

import pytest

from simple_rl_envs.cli import main
from simple_rl_envs.envs.tasks.walk import Walk
from support import ids


def test_list_names_the_tasks_and_on_request_the_probes(capsys):
    done = subprocess.run([sys.executable, "-m", "simple_rl_envs", "list"], capture_output=True)
    assert [line.split()[0] for line in done.stdout.decode().splitlines()[1:]] == ids.TASKS
    assert main(["list", "--probes"]) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert [*ids.TASKS, *listed] == ids.ALL


def test_smoke_prints_a_row_for_each_id(capsys):
    assert main(["smoke", "Goal", "Group"]) == 0
    rows = capsys.readouterr().out.splitlines()[1:-2]
    assert [row.split()[0] for row in rows] == ["SimpleRL/Goal-v0", "SimpleRL/Group-v0"]


def test_smoke_covers_every_id_through_every_api(capsys):
    assert main(["smoke", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["version"], report["passed"]) == (1, True)
    expected = {(i, api) for i in ids.GYMNASIUM for api in ("protocol", "gymnasium", "vector")}
    for api in ("protocol", "gymnasium", "parallel", "aec"):
        expected |= {(i, api) for i in ids.PETTINGZOO}
    assert {(row["id"], row["api"]) for row in report["results"]} == expected


@pytest.mark.parametrize(("optimum", "verdict"), [(1.03, "missed"), (1.01, "beat")])
def test_smoke_fails_on_a_wrong_optimum(monkeypatch, capsys, optimum, verdict):
    monkeypatch.setattr(Walk, "optimal_return", lambda self, max_steps: optimum)
    assert main(["smoke", "Goal", "Group"]) == 1
    assert capsys.readouterr().out.count(f"{verdict} the optimum") == 7


@ids.over(ids.TASKS)
@pytest.mark.parametrize("policy", ["expert", "blind", "random"])
def test_show_plays_an_episode(capsys, env_id, policy):
    assert main(["show", env_id, "--policy", policy]) == 0
    out = capsys.readouterr().out
    assert "step 0" in out
    assert "finished" in out
    assert f"The {policy} policy earned" in out


@pytest.mark.parametrize("option", ["flatten_hybrid=True", "mask_format=flat"])
def test_show_plays_at_random_whatever_the_masks_form(capsys, option):
    assert (
        main(["show", "Masked", "--policy", "random", "--set", "branches=4,5", "--set", option])
        == 0
    )
    assert "The random policy earned" in capsys.readouterr().out


def test_show_writes_a_gif_and_overwrites_only_when_asked(tmp_path, capsys):
    image = pytest.importorskip("PIL.Image")
    command = ["show", "Goal", "--gif", str(tmp_path / "goal.gif")]
    assert main(command) == 0
    assert main([*command, "--set", "step_size=0.5"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    with image.open(tmp_path / "goal.gif") as gif:
        assert gif.n_frames == 6
    assert main([*command, "--set", "step_size=0.5", "--overwrite"]) == 0
    with image.open(tmp_path / "goal.gif") as gif:
        assert gif.n_frames == 3


def test_an_error_is_one_line(capsys):
    assert main(["show", "Gaol-v0"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "Did you mean 'SimpleRL/Goal-v0'" in line
