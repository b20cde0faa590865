"""The compiled rules: one stream of dice, and one result on every backend."""

import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.envs import Goal, SimpleEnvironment, SimpleRLError, TaskEnvironment
from simple_rl_envs.envs.engine import simulator
from simple_rl_envs.envs.engine.prng import mix
from simple_rl_envs.envs.rules import Outcome, group_sum, lookup, maximum, where
from support import ids
from support.playing import protocol_history
from support.same import assert_same


def history(env_id, backend, **options):
    env = simple_rl_envs.make(env_id, num_envs=30, max_steps=9, seed=3, backend=backend, **options)
    env.reset()
    return protocol_history(env, 40), env.final_rewards, env.state()


def test_the_stream_is_pinned(backend):
    assert [mix(1), mix(2**32 + 1), int(mix(np.array([1], np.int64))[0])] == [0x86D2FA73] * 3
    env = SimpleEnvironment(num_envs=4, seed=2**40 + 7, backend=backend)
    goals = ""
    for _ in range(12):
        env.reset()
        goals += "".join("-+"[int(goal > 0)] for goal in env.get_steps("Simple")[0].obs[0].flat)
    assert goals == "--++-+--+-+---++-+--++----++-+++++-----+--+---++"


def test_goals_are_fair_and_unrelated():
    env = simple_rl_envs.make("Group", brain_names=["A", "B"], num_envs=500, seed=0)
    goals = []
    for _ in range(100):
        env.reset()
        goals.append([env.get_steps(name)[0].obs[0].reshape(500, 2) for name in "AB"])
    goals = np.array(goals)  # Episode, behavior, copy, member.
    assert abs(goals.mean()) < 0.01
    for axis in range(4):
        assert abs((goals * np.roll(goals, 1, axis)).mean()) < 0.015


@ids.over(ids.ALL)
def test_numbers_and_arrays_agree(env_id, monkeypatch):
    expected = history(env_id, "numpy")
    monkeypatch.setattr(simulator, "FEW_SLOTS", 10**9)
    assert_same(history(env_id, "numpy"), expected)


ONE_OF_EACH_KIND = ("SimpleRL/Goal-v0", "SimpleRL/Group-v0", "SimpleRL/Masked-v0")


@ids.over(
    [i if i in ONE_OF_EACH_KIND else pytest.param(i, marks=pytest.mark.slow) for i in ids.TASKS]
)
def test_numba_agrees(env_id):
    pytest.importorskip("numba")
    assert_same(history(env_id, "numba"), history(env_id, "numpy"))


def run(script, cache):
    env = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_what_is_imported_on_first_use_is_found_without_an_import(tmp_path):
    script = """if True:
        import sys, simple_rl_envs as suite
        print("simple_rl_envs.wrappers.curriculum" in sys.modules, "evaluate" in dir(suite))
        print(suite.wrappers.curriculum.Curriculum is suite.Curriculum, hasattr(suite, "Curiculum"))
    """
    assert run(script, tmp_path).split() == ["False", "True", "True", "False"]


def test_a_short_run_imports_nothing_heavy(tmp_path):
    script = """if True:
        import sys, gymnasium
        env = gymnasium.make_vec("simple_rl_envs:SimpleRL/Goal-v0", 4096)
        env.reset()
        for _ in range(100):
            env.step(env.action_space.sample())
        heavy = {"numba", "torch", "pygame", "PIL", "tqdm", "minari"}
        print(sorted({*heavy, "simple_rl_envs.wrappers.tracking.tracker"} & set(sys.modules)))
    """
    assert run(script, tmp_path) == "[]"


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(SimpleRLError, match=r"pip install \"\.\[fast\]\""):
        SimpleEnvironment(backend="numba")


@dataclass(frozen=True)
class Arithmetic(Goal):
    """Uses every operation, swaps two fields, and sums a sum."""

    vec_obs_size: int = 12
    teams = (3,)

    def start(self, agent, dice):
        super().start(agent, dice)
        agent.a, agent.b, agent.x = dice.below(9) - 4, agent.member + 1, dice.uniform()

    def step(self, agent, action, dice):
        agent.a, agent.b = agent.b, agent.a
        return Outcome(group_sum(agent.x), finished=agent.age >= agent.member + 2)

    def observe(self, agent):
        a, b, x = agent.a, agent.b, agent.x
        odd = a % 2 == 1
        return [
            a,
            b,
            x,
            a // 3 - (-b),
            7 / (abs(a) + 1),
            odd + (b > 1),
            where(~odd | (a != b) & (x <= 0.5), 1 - x, 2),
            maximum(a, x),
            lookup([0.5, 2, True], abs(a) % 3),
            group_sum(group_sum(agent.member) * agent.member),
            agent.step_size * 2,
            3,
        ]

    def paint(self, signals):
        return [signals]


def test_operations_mean_what_they_do_in_python(backend):
    env = TaskEnvironment(Arithmetic(), num_envs=20, seed=0, backend=backend)
    env.reset()
    first, second = (step["Arithmetic"][0] for step in protocol_history(env, 1))
    for row in [*first.obs[0].tolist(), *second.obs[0].tolist()]:
        a, b, x = int(row[0]), int(row[1]), row[2]
        choice = 1 - x if a % 2 == 0 or (a != b and x <= 0.5) else 2
        expected = [a // 3 + b, 7 / (abs(a) + 1), a % 2 + (b > 1), choice, max(a, x)]
        assert row[3:] == pytest.approx([*expected, [0.5, 2, 1][abs(a) % 3], 9, 0.4, 3], abs=1e-6)
    assert np.array_equal(first.obs[0][:, :2], second.obs[0][:, 1::-1])
    sums = first.obs[0][:, 2].reshape(20, 3).sum(axis=1).repeat(3)
    np.testing.assert_allclose(second.reward, sums, atol=1e-6)


@dataclass(frozen=True)
class Pay(Goal):
    prize: float = 1
    times: int = 1
    tunable = ("step_size", "prize", "times")

    def step(self, agent, action, dice):
        (x,) = agent.position
        guarded = where(x > 0, maximum(1 / x, 2), 0.0)
        return Outcome(agent.prize * agent.times / group_sum(agent.playing) + guarded)

    def observe(self, agent):
        return [1 / group_sum(2)]


def test_declared_types_lone_sums_and_guarded_divisions(backend):
    env = TaskEnvironment(Pay(), num_envs=3, backend=backend)
    env.set_parameters(prize=0.25, times=3)
    with pytest.raises(SimpleRLError, match="times must be an integer"):
        env.set_parameters(times=0.5)
    env.reset()
    env.step()
    decisions = env.get_steps("Pay")[0]
    assert (decisions.reward.tolist(), decisions.obs[0].tolist()) == ([0.75] * 3, [[0.5]] * 3)


def test_hundreds_of_dimensions_compile():
    env = SimpleEnvironment(action_sizes=(600, 600))
    env.reset()
    env.step()
    assert env.get_steps("Simple")[0].reward.tolist() == [np.float32(-0.01)]
