"""ML-Agents reads what `simple-rl record --format demo` writes, and learns from it."""

import numpy as np
import pytest
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.demo_loader import demo_to_buffer, load_demonstration
from mlagents_envs.rpc_utils import steps_from_proto
from mlagents_train import PPO, changed, solve

from simple_rl_envs import RecordEnvironment, make, reference
from simple_rl_envs.cli import main
from simple_rl_envs.envs.protocol.specs import own_spec
from simple_rl_envs.envs.recording.scripted_policy import Players
from simple_rl_envs.wrappers.mlagents import ToMLAgents
from support.ids import ALL, over


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(line, episodes=4, output="it.demo"):
    return main(
        ["record", *line.split(), "--format=demo", f"--episodes={episodes}", f"--output={output}"]
    )


def assert_holds(path, env, count):
    """ML-Agents' loader finds in the file all that a recording of `env` holds."""
    spec, records, total = load_demonstration(path)
    assert own_spec(spec) == own_spec(next(iter(ToMLAgents(env).behavior_specs.values())))
    episodes = RecordEnvironment(env).solve(episodes=count, seed=0)
    rows = [(episode, t) for episode in episodes for t in range(len(episode) + 1)]
    assert total == len(rows)
    for found, (episode, t) in zip(records, rows, strict=True):
        done = t == len(episode)
        step = steps_from_proto([found.agent_info], spec)[done][episode.agent_id]
        np.testing.assert_equal(step.obs, [obs[t] for obs in episode.obs])
        rewards = (episode.reward[t - 1], episode.group_reward[t - 1]) if t else (0, 0)
        assert (step.reward, step.group_reward, step.group_id) == (*rewards, episode.group_id)
        if done:
            assert step.interrupted == episode.interrupted
        else:
            np.testing.assert_equal(step.action_mask or [], [m[t] for m in episode.action_mask])
        taken = t - done
        assert found.action_info.continuous_actions == episode.action.continuous[taken].tolist()
        assert found.action_info.discrete_actions == episode.action.discrete[taken].tolist()


@over(ALL)
def test_the_loader_reads_every_id(env_id):
    assert record(env_id) == 0
    turned = {"channels_first": True} if "Visual" in env_id else {}  # As the trainers want images.
    assert_holds("it.demo", make(env_id, **turned), 4)


def test_several_observations_a_time_limit_and_a_long_name():
    options = {"num_visual": 1, "num_var_len": 1, "goal_indices": [0], "max_steps": 3}
    line, path = " ".join(f"--set {n}={v}" for n, v in options.items()), f"new/{'é' * 40}.demo"
    assert record(f"Hybrid {line}", output=path) == 0
    assert_holds(path, make("Hybrid", **options), 4)


def test_the_trainers_buffer_has_every_end_and_all_reward():
    record("Hybrid")
    _, buffer = demo_to_buffer("it.demo", sequence_length=1)
    assert sum(buffer[BufferKey.DONE]) == 4
    total = sum(buffer[BufferKey.ENVIRONMENT_REWARDS])
    assert total == pytest.approx(4 * reference("Hybrid").optimal_return)


def test_images_fit_the_spec_that_the_trainers_get_from_the_environment():
    record("Visual")
    expected = ToMLAgents(make("Visual")).behavior_specs["Visual"]
    spec, _ = demo_to_buffer("it.demo", sequence_length=1, expected_behavior_spec=expected)
    assert spec.observation_specs[0].shape == (3, 36, 44)


def test_a_file_is_replaced_only_when_asked_and_only_when_whole(tmp_path, monkeypatch, capsys):
    def interrupt(self, behavior, agent_id):
        if agent_id == 2:
            raise KeyboardInterrupt

    assert record("Goal", episodes=1) == 0
    assert record("Goal", episodes=2) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert record("Goal", output="it.bin") == 2
    assert "end in .demo" in capsys.readouterr().err
    with monkeypatch.context() as patch:
        patch.setattr(Players, "forget", interrupt)
        assert record("Goal --overwrite") == 130
    assert [path.name for path in tmp_path.iterdir()] == ["it.demo"]
    assert_holds("it.demo", make("Goal"), 1)
    assert record("Goal --overwrite", episodes=2) == 0
    assert_holds("it.demo", make("Goal"), 2)


def imitate(env_id, teacher="expert", seed=0):
    """The score of a trainer that never sees the environment's reward."""
    assert record(f"{env_id} --policy {teacher} --seed {seed} --overwrite", episodes=30) == 0
    config = changed(PPO, max_steps=2000, behavioral_cloning={"demo_path": "it.demo"})
    config["reward_signals"] = {
        "gail": {
            "demo_path": "it.demo",
            "use_actions": True,
            "network_settings": {"hidden_units": 16},
        }
    }
    return solve(env_id, config, seed)


@pytest.mark.parametrize("env_id", ["Goal-v0", "GoalDiscrete-v0", "Hybrid-v0"])
def test_gail_with_behavioral_cloning_learns_the_task_from_the_file_alone(env_id):
    assert imitate(env_id).solved


def test_from_a_blind_teacher_it_does_not():
    assert not imitate("GoalDiscrete-v0", teacher="blind").solved
