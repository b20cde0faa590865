"""The environments that programs have. None of these programs uses PyTorch."""

import runpy
import sys
from functools import partial

import pytest

from simple_rl_envs.checks.trainer.program import process
from simple_rl_envs.checks.trainer.program.boot.step_source import read_step
from support.programs import WORKERS, check_parts, maze

slow = pytest.mark.slow

#: `play(env)` acts at random, and resets at every end.
PLAY = """
import gymnasium as gym
def play(env, ends=lambda results: any(results[2:4])):
    env.reset()
    while True:
        if ends(env.step(env.action_space.sample())):
            env.reset()
"""
#: `learn(envs, steps)` is tabular Q-learning, on a vector that resets in the same step.
LEARN = """
import collections, numpy as np
def learn(envs, copies, steps):
    table, rng = collections.defaultdict(lambda: np.zeros(2)), np.random.default_rng(0)
    seen = envs.reset()[0]
    for _ in range(steps // copies):
        rows = [table[own.tobytes()] for own in seen]
        explores = rng.random(copies) < 0.4
        actions = np.where(explores, rng.integers(2, size=copies), np.argmax(rows, 1))
        seen, rewards, *_ = envs.step(actions)
        for row, action, reward in zip(rows, actions, rewards):
            row[action] += 0.2 * (reward - row[action])
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return partial(check_parts, capsys, PLAY, options="--methods trace")


def assert_played(report, copies=1):
    """It ran on the stand-in for as long as the trace wanted, and is not accused."""
    assert (report.error, report.faults, report.trace.copies) == ("", [], copies), str(report)
    assert report.trace.steps >= 1000


def test_a_class_of_its_own_keeps_its_type_its_attributes_and_its_info(check):
    main = """
        import copy, pickle
        from gymnasium.utils.env_checker import check_env
        env = Maze()
        check_env(env)
        env.reset()
        assert type(env) is Maze and env.place.shape == (4,)
        assert "keys" in env.step(0)[4]
        play(copy.deepcopy(pickle.loads(pickle.dumps(env))))
    """
    assert_played(check(maze(rest="self.steps > 50, {'keys': 0}"), main), copies=2)


@slow
@pytest.mark.parametrize(
    ("source", "main"),
    [
        (maze(first="self.place", rest="{}"), "play(Maze(), lambda results: results[-2])"),
        (maze(first="self.place", rest=""), "play(Maze(), lambda results: results[-1])"),
        (maze(), "play(Maze(), lambda results: results[2])"),
    ],
    ids=["four results", "three results", "a limit that the loop may know"],
)
def test_a_class_of_its_own_gives_its_results_in_its_own_form(check, source, main):
    assert_played(check(source, main))


@slow
def test_a_loop_need_not_look_for_an_ending_that_its_class_never_has(check):
    never_terminates = maze().replace("self.steps == 1000", "False")
    assert_played(check(never_terminates, "play(Maze(), lambda results: results[3])"))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return 0, 0, a, b, {}", (True, True, False)),
        ("return 0, 0, a, a, {}", (True, False, False)),
        ("return 0, 0, a, {}", (True, False, False)),
        ("c = False; return 0, 0, c, False, {}", (False, False, False)),
        ("c = False; c |= a; return 0, 0, False, c, {}", (False, True, False)),
        ("self.c = False; a(); return 0, 0, self.c, False, {}", (True, False, False)),
        ("return *a, False, False, {}", (True, True, False)),
        ("self.reset(); return super().step(a)", (True, True, True)),
    ],
)
def test_only_what_a_step_plainly_never_does_is_ruled_out(tmp_path, body, expected):
    (tmp_path / "own.py").write_text(f"class Own:\n    def step(self, a, b):\n        {body}")
    assert read_step(runpy.run_path(str(tmp_path / "own.py"))["Own"]()) == expected


@slow
def test_a_loop_that_never_resets_its_own_class_is_faulty(check):
    assert check(maze(), "play(Maze(), lambda results: False)").faults == ["step-after-end"]


@slow
@pytest.mark.parametrize("name", ["train:Maze", "train.py:Maze", "__main__:Maze"])
def test_a_class_with_no_known_base_is_named(check, name):
    source = maze(base="", first="self.place", rest="None")
    main = "play(Maze(), lambda results: results[3])"  # It tells an end by there being an info.
    assert_played(check(source, main, options=f"--methods trace --env {name}"))


@slow
def test_an_adapter_is_run_around_the_environment_that_it_holds(check):
    main = """
        class Adapter(gym.Env):
            def __init__(self):
                self.env = gym.make("CartPole-v1")
                self.observation_space = self.env.observation_space
                self.action_space = self.env.action_space
            def reset(self):
                return self.env.reset()
            def step(self, action):
                return *self.env.step(action)[:2], False, False, {}
        play(Adapter())
    """
    assert check(main).faults == ["step-after-end"]


def test_what_make_returns_is_as_it_is_alone(check):
    main = """
        from gymnasium.wrappers import Autoreset, TimeLimit
        gym.register("Maze-v0", Maze, additional_wrappers=(Autoreset.wrapper_spec(),))
        Maze._max_episode_steps = 50
        cartpole, env = gym.make("CartPole-v1"), gym.make("Maze-v0")
        assert isinstance(cartpole, TimeLimit) and isinstance(env, Autoreset)
        assert isinstance(cartpole.unwrapped, gym.envs.classic_control.CartPoleEnv)
        limit = env.unwrapped._max_episode_steps
        assert limit == cartpole._max_episode_steps == cartpole.spec.max_episode_steps
        age = 0
        def ends(results):
            global age
            age += 1
            assert results[3] == (age == limit)
            age = -1 if any(results[2:4]) else age
        play(env, ends)
    """
    assert_played(check(maze().replace("== 1,", "== 0,"), main))


@slow
@pytest.mark.parametrize(
    ("source", "option", "words"),
    [
        (maze(), "--env train:Mace", "It reset no train:Mace"),
        (maze().replace("(4,)", "(5,)"), "", "has the shape (4,), and its space has (5,)"),
        (maze().replace("self.action_space", "actions"), "", "it has no action_space"),
        (maze().replace("self.steps += 1", "self.reset()"), "", "its step resets it"),
    ],
    ids=["misspelt", "wrong space", "no space", "resets itself"],
)
def test_an_environment_that_cannot_be_replaced_is_told_why(check, source, option, words):
    source = source.replace("gym.Env", "") if option else source
    report = check(source, "Maze().reset()", options=option)
    assert report.status == "error"
    assert words in report.error.splitlines()[0]


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_program_that_computes_without_an_environment_is_soon_told_so(check, monkeypatch):
    monkeypatch.setattr(process, "_START_UP_SECONDS", 1.0)
    monkeypatch.setattr(process, "_START_UP_SHARE", 0.0)
    assert "worked for a while, and made no environment" in check("while True: pass").error


@slow
def test_a_crash_on_a_missing_info_is_explained(check):
    report = check("play(gym.make('CartPole-v1'), lambda results: results[4]['success'])")
    assert "KeyError" in report.error.splitlines()[0]
    assert "its info and its attributes may lack" in report.error


@slow
def test_the_probes_add_up_what_all_workers_saw(check):
    main = "if __name__ == '__main__': learn(Workers(3, None), 3, int(sys.argv[1]))"
    options = "--methods learn --probe Cue --budget 1"
    report = check("import sys", WORKERS, LEARN, main, options=options, arguments=["{steps}"])
    assert report.passed, str(report)
    assert all(trial.steps > 1700 for trial in report.results[0].trials)  # Of 2,048.


@slow
def test_the_probes_stand_in_for_a_class_of_its_own(check):
    main = """
        envs = gym.vector.SyncVectorEnv([Maze] * 2, autoreset_mode="SameStep")
        learn(envs, 2, 10**6)
    """
    report = check(maze(), LEARN, main, options="--methods learn --probe Cue --budget 1")
    assert report.passed, str(report)
    assert "took the spaces of Maze" in str(report)
