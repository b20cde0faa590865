"""What a release has stored opens whole. Add files to `data`; never write one of them anew."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.cli import main
from support import ids
from support.digest import episode_digest

DATA = Path(__file__).parent / "data"
DIGESTS = json.loads((DATA / "episodes.json").read_text(encoding="utf-8"))


@ids.over(ids.ALL)
def test_a_seed_gives_the_episodes_that_it_always_gave(env_id):
    assert episode_digest(env_id) == DIGESTS[env_id]


@pytest.mark.parametrize("name", sorted(path.name for path in DATA.glob("report_*.json")))
def test_a_report_opens_whole(name):
    text = (DATA / name).read_text(encoding="utf-8")
    report, stored = Report.from_json(text), json.loads(text)
    again = json.loads(report.to_json())
    assert_contains(again, {key: value for key, value in stored.items() if key != "version"})
    text, page = " ".join(str(report).split()), report.to_html()
    assert all(fault in text and fault in page for fault in stored["faults"])
    assert f"Trainer check: {stored['status']}" in page


def test_the_output_of_smoke_keeps_its_form(capsys):
    assert main(["smoke", "Goal", "Group", "--json"]) == 0
    stored = json.loads((DATA / "smoke_v1.json").read_text(encoding="utf-8"))
    now = json.loads(capsys.readouterr().out)
    assert (now["version"], now["passed"]) == (stored["version"], stored["passed"])
    rows = {(row["id"], row["api"]): row for row in now["results"]}
    for row in stored["results"]:
        own = rows[row["id"], row["api"]]
        assert own.keys() == row.keys()
        assert own["expert_return"] == pytest.approx(row["expert_return"])


def assert_contains(new, old):
    if isinstance(old, dict):
        for key in old:
            assert_contains(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_contains(*pair)
    else:
        assert new == old


@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 cannot read NumPy 2's generators.")
def test_a_pickled_curriculum_goes_on_where_it_was():
    curriculum = pickle.loads((DATA / "curriculum.pickle").read_bytes())
    assert [(lesson.name, lesson.steps) for lesson in curriculum.history] == [
        ("near", 0),
        ("varied", 20),
    ]
    assert curriculum.sample() == {"step_size": 0.20236432494005135}
    assert curriculum.update([1.0], steps=5)  # Three of the lesson's four episodes were counted.
    assert curriculum.lessons["step_size"][2:] == ("far", 40, 8)


def test_a_minari_dataset_opens_and_makes_its_environment_again(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari", minversion="0.5.4")
    shutil.copytree(DATA / "minari", tmp_path / "minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    dataset = minari.load_dataset("SimpleRL/Hybrid-expert-v0")
    assert dataset.storage.metadata["simple_rl_envs"]["format_version"] == 1
    env, episode = dataset.recover_environment(), dataset[0]
    assert env.reset(seed=0)[0] == episode.observations[0]
    for step, reward in enumerate(episode.rewards):
        action = {part: rows[step] for part, rows in episode.actions.items()}
        assert env.step(action)[1:3] == (pytest.approx(reward), episode.terminations[step])
    assert (dataset.total_episodes, len(episode)) == (2, 4)
