"""`simple-rl record`, and the Minari datasets that it writes."""

import os
import signal
import subprocess
import sys
import weakref

import gymnasium
import numpy as np
import pytest
from gymnasium.vector.utils import batch_space, iterate

from simple_rl_envs import RecordEnvironment, SimpleRLError, make, reference
from simple_rl_envs.catalogue import find
from simple_rl_envs.cli import main
from simple_rl_envs.datasets import write_minari
from simple_rl_envs.envs import ActionTuple
from simple_rl_envs.envs.recording.scripted_policy import Players
from simple_rl_envs.wrappers import FromGymnasium
from support.ids import GYMNASIUM, PETTINGZOO, over

minari = pytest.importorskip("minari")

GOAL = "SimpleRL/Goal-expert-v0"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    root = tmp_path / "data sets é"
    root.mkdir()
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(root))
    monkeypatch.chdir(root)
    return root


def record(line, episodes=3):
    assert main(["record", *line.split(), f"--episodes={episodes}", "--output=test/it-v0"]) == 0
    return minari.load_dataset("test/it-v0")


def rows(space, batch, count):
    return list(iterate(batch_space(space, count), batch))


def assert_replays(dataset, seed=0):
    """The environment that the dataset names, given its actions, gives all its other fields."""
    env = dataset.recover_environment()
    assert dataset.action_space == env.action_space
    for number, episode in enumerate(dataset.iterate_episodes()):
        steps = len(episode.rewards)
        observations = rows(dataset.observation_space, episode.observations, steps + 1)
        observation, info = env.reset(seed=None if number else seed)
        for t, action in enumerate(rows(dataset.action_space, episode.actions, steps)):
            np.testing.assert_equal(observations[t], observation)
            assert action in dataset.action_space
            if "action_mask" in info:
                mask = env.unwrapped.action_masks()
                np.testing.assert_equal(episode.infos["action_mask"][t], mask)
            observation, reward, terminated, truncated, info = env.step(action)
            assert episode.rewards[t] == reward
            assert (episode.terminations[t], episode.truncations[t]) == (terminated, truncated)
        assert terminated or truncated
        np.testing.assert_equal(observations[-1], observation)


@over(GYMNASIUM)
def test_every_gymnasium_id_replays_exactly(env_id):
    dataset = record(env_id, episodes=2)
    assert dataset.total_episodes == 2
    assert_replays(dataset)


@pytest.mark.parametrize(
    "line",
    [
        "Hybrid --set action_sizes=(2,3) --set num_visual=1 --set uint8_visual=False",
        "Hybrid --set flatten_hybrid=True --set action_bounds=(0,10)",
        "Goal --set action_sizes=(0,2) --set max_episode_steps=3",
        "Goal --set action_sizes=(0,2) --set flatten_branched=True",
        "Memory --policy blind",
    ],
)
def test_options_and_every_kind_of_action_replay_too(line):
    assert_replays(record(f"{line} --seed 7"), seed=7)


@over(PETTINGZOO)
def test_a_pettingzoo_id_gives_an_episode_per_agent(env_id):
    count = 2 * make(env_id).task.members
    dataset, expected = (
        record(env_id, count),
        RecordEnvironment(make(env_id)).solve(episodes=count, seed=0),
    )
    agents = dataset.storage.get_episode_metadata(range(count))
    for episode, agent, own in zip(dataset.iterate_episodes(), agents, expected, strict=True):
        assert (agent["behavior"], agent["agent_id"]) == (own.behavior, own.agent_id)
        assert agent["group_id"] == own.group_id
        np.testing.assert_equal(episode.observations, own.obs[0])
        np.testing.assert_equal(episode.actions, own.action.discrete[:, 0])
        np.testing.assert_equal(episode.infos["group_reward"][1:], own.group_reward)
        assert episode.rewards.sum() == pytest.approx(own.total_reward)


def test_the_group_reward_can_be_kept_separate():
    episode = record("Group --set group_reward=separate")[0]
    assert episode.rewards[-1] == 0
    assert episode.infos["group_reward"][-1] == pytest.approx(1.06)


def test_by_default_minari_lists_it_and_it_says_how_it_was_made(capsys):
    assert main(["record", "Goal", "--episodes", "4", "--set", "step_size=0.5"]) == 0
    printed = capsys.readouterr()
    assert "4/4" in printed.err
    assert f"4 episodes, with a mean return of 1.050, to the dataset {GOAL}" in printed.out
    assert minari.namespace.list_local_namespaces() == ["SimpleRL"]
    ours = minari.list_local_datasets()[GOAL]["simple_rl_envs"]
    assert (ours["format_version"], ours["id"], ours["seed"]) == (1, find("Goal").id, 0)
    assert ours["options"] == {"step_size": 0.5, "max_steps": 100}
    best = reference("Goal", step_size=0.5).optimal_return
    assert minari.get_normalized_score(minari.load_dataset(GOAL), best) == pytest.approx(1)


def test_a_dataset_is_replaced_only_when_asked(capsys):
    assert main(["record", "Goal", "--episodes", "1"]) == 0
    assert main(["record", "Goal", "--episodes", "2"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert minari.load_dataset(GOAL).total_episodes == 1
    assert main(["record", "Goal", "--episodes", "2", "--overwrite"]) == 0
    assert minari.load_dataset(GOAL).total_episodes == 2


def contents(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.mark.parametrize("earlier", [False, True])
def test_an_interruption_leaves_the_folder_as_it_was(root, monkeypatch, earlier):
    if earlier:
        main(["record", "Goal", "--episodes", "1"])
    before = contents(root)

    def interrupt(self, behavior, agent_id):
        if agent_id == 3:
            assert contents(root) != before
            assert list(minari.list_local_datasets()) == [GOAL] * earlier
            raise KeyboardInterrupt

    monkeypatch.setattr(Players, "forget", interrupt)
    assert main(["record", "Goal", "--overwrite"]) == 130
    assert contents(root) == before


def test_ctrl_c_is_not_lost_in_a_callback_of_h5py(root, monkeypatch):
    """h5py frees its objects in such callbacks, where Python ignores what is raised."""
    import h5py

    create_dataset = h5py.Group.create_dataset

    def interrupted(*arguments, **options):
        weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
        return create_dataset(*arguments, **options)

    monkeypatch.setattr(h5py.Group, "create_dataset", interrupted)
    assert main(["record", "Goal"]) == 130
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert not contents(root)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on the size of files")
def test_a_write_that_fails_is_reported_and_leaves_nothing(root):
    script = """
import resource
from simple_rl_envs.cli import main
for size in (3_000, 30_000, 300_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    assert main(["record", "Visual", "--episodes", "1000"]) == 2
"""
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("File too large")) == (0, 3), done.stderr
    assert "Traceback" not in done.stderr
    assert not contents(root)


def test_a_failure_while_replacing_puts_the_old_dataset_back(root, monkeypatch):
    main(["record", "Goal", "--episodes", "1"])
    before = contents(root)

    def fail(source, target):
        raise OSError("The disk has gone.")

    monkeypatch.setattr("os.replace", fail)
    assert main(["record", "Goal", "--episodes", "2", "--overwrite"]) == 2
    assert contents(root) == before


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("Gaol", "Did you mean"),
        ("Goal --episodes 0", "--episodes must be at least 1"),
        ("Goal --seed -1", "--seed must be at least 0"),
        ("Goal --set stepsize=1", "Did you mean 'step_size'"),
        ("Goal --output unversioned", "a name with a version"),
        ("Goal --output ../outside-v0", "a name with a version"),
        ("Goal --output folder-v0 --overwrite", "is not a dataset"),
        ("Goal --format demo --set uint8_visual=True", "has no use for it"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(root, capsys, line, words):
    (root / "folder-v0").mkdir()
    assert main(["record", *line.split()]) == 2
    assert words in capsys.readouterr().err
    assert list(contents(root)) == [root / "folder-v0"]


@pytest.mark.parametrize(
    ("module", "kind", "extra"),
    [
        ("h5py", "minari", "minari"),
        ("google.protobuf", "demo", "unity"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, capsys, module, kind, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert main(["record", "Goal", "--format", kind]) == 2
    assert f'pip install ".[{extra}]"' in capsys.readouterr().err


def test_any_environment_can_be_written_from_python():
    env = RecordEnvironment(FromGymnasium(gymnasium.make("CartPole-v1")))
    episodes = env.solve(
        lambda behavior, decisions: ActionTuple(discrete=[[1]]), episodes=2, seed=0
    )
    (spec,) = env.behavior_specs.values()
    write_minari("cartpole-v0", spec, episodes, env_spec=gymnasium.spec("CartPole-v1"))
    dataset = minari.load_dataset("cartpole-v0")
    assert dataset.storage.metadata["simple_rl_envs"] == {"format_version": 1}
    assert_replays(dataset)


def test_episodes_that_are_absent_or_do_not_fit_the_spec_are_refused(root):
    spec, hybrid = make("Goal").task.spec, RecordEnvironment(make("Hybrid")).solve()
    for episodes, words in (([], "is empty"), (hybrid, "does not fit"), ([{}], "hold Episodes")):
        with pytest.raises(SimpleRLError, match=words):
            write_minari("mine/it-v0", spec, episodes)
    assert not contents(root)


@pytest.mark.parametrize(("teacher", "solved"), [("expert", True), ("blind", False)])
def test_the_example_clones_its_teacher(teacher, solved):
    from clone_policy import record_and_clone

    assert record_and_clone(teacher).solved == solved
