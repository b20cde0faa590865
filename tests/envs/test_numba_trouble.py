"""The default backend turns to Numba without a stall, and no trouble with it ends a run."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time

import pytest

from simple_rl_envs.envs import SimpleEnvironment
from simple_rl_envs.envs.engine import simulator
from simple_rl_envs.envs.engine.compiler import numba_build
from support.playing import protocol_history
from support.same import assert_same

numba = pytest.importorskip("numba")

# Steps two behaviors until they run on Numba or have given up, and reports what happened.
LONG_RUN = """if True:
    import json, time, warnings
    from simple_rl_envs.envs import SimpleEnvironment
    from simple_rl_envs.envs.engine import simulator

    simulator.WORK_BEFORE_COMPILING = simulator.WORK_BETWEEN_POLLS = 0
    env = SimpleEnvironment(["A", "B"], num_envs=8)
    env.reset()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        while any(s._poll_at >= 0 for s in env._simulators):
            env.step()
            time.sleep(0.02)
        env.step()
    print(json.dumps([[s._target for s in env._simulators], [str(w.message) for w in caught]]))
"""
FIRST_STEP = """if True:
    import simple_rl_envs
    env = simple_rl_envs.make("Goal", backend="numba", step_size=0.5)
    env.reset()
    env.step()
    loop = env._simulators[0]._step.__globals__.get("step_loop_dispatcher")
    print(sum(loop.stats.cache_hits.values()) if loop else "null")
"""


def run(script, cache, **variables):
    env = {**os.environ, "XDG_CACHE_HOME": str(cache), **variables}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_auto_turns_to_numba_without_compiling_and_without_a_trace(monkeypatch):
    monkeypatch.setattr(simulator, "WORK_BEFORE_COMPILING", 30_000)
    monkeypatch.setattr(simulator, "WORK_BETWEEN_POLLS", 0)
    with numba.core.event.install_recorder("numba:compile") as compilations:
        for num_envs in (8, 30):
            auto, plain = envs = [
                SimpleEnvironment(num_envs=num_envs, action_sizes=(2, 1), seed=0, backend=backend)
                for backend in ("auto", "numpy")
            ]
            for env in envs:
                env.reset()
            while auto._simulators[0]._poll_at >= 0:
                assert_same(protocol_history(auto, 2), protocol_history(plain, 2))
                time.sleep(0.02)
            assert [env._simulators[0]._target == "numba" for env in envs] == [True, False]
            envs.append(pickle.loads(pickle.dumps(auto)))
            first, *others = [(protocol_history(env, 40), env.final_rewards) for env in envs]
            assert_same(others, [first, first])
    assert not compilations.buffer


@pytest.mark.slow
def test_a_damaged_cache_is_rebuilt(tmp_path):
    assert run(FIRST_STEP, tmp_path) == 0
    (source,) = tmp_path.rglob("*.py")
    for pattern in ("*.step_loop*.nbi", "*.restart_loop*.nbc"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(path.read_bytes()[:40])
    assert run(LONG_RUN, tmp_path) == [["numba", "numba"], []]
    assert run(FIRST_STEP, tmp_path) == 1
    assert list(tmp_path.rglob("*.py")) == [source]


def test_without_a_cache_or_a_compiler_auto_warns_once_and_numba_does_without(tmp_path):
    (tmp_path / "file").touch()  # Nobody, not even root, can make a folder inside a file.
    for cache, variables, cause in [
        (tmp_path / "file", {}, "file"),
        (tmp_path, {"NUMBA_DISABLE_JIT": "1"}, "NUMBA_DISABLE_JIT is set"),
    ]:
        targets, (warning,) = run(LONG_RUN, cache, **variables)
        assert targets == ["python", "python"]
        assert cause in warning
        assert "stays on NumPy" in warning
    assert run(FIRST_STEP, tmp_path / "file", NUMBA_DISABLE_JIT="1") is None


@pytest.mark.parametrize(
    ("child", "cause"),
    [("import os; os._exit(9)", "ended with code 9"), ("pass", "did not reach the cache")],
)
def test_a_compiler_that_crashes_or_stores_nothing_leaves_the_run_alone(
    child, cause, monkeypatch, tmp_path
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(numba_build, "_CHILD", child)
    monkeypatch.setattr(simulator, "WORK_BEFORE_COMPILING", 0)
    monkeypatch.setattr(simulator, "WORK_BETWEEN_POLLS", 0)
    env = SimpleEnvironment(num_envs=30, action_sizes=(3, len(child)))
    env.reset()

    def step_until_settled():
        while env._simulators[0]._poll_at >= 0:
            env.step()
            time.sleep(0.01)

    with pytest.warns(RuntimeWarning, match=cause):
        step_until_settled()
    shutil.rmtree(tmp_path)
    env.step()
    assert env._simulators[0]._target == "numpy"
