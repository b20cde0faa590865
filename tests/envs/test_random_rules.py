"""Whatever a task computes, every backend agrees with the others, and with plain Python."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simple_rl_envs.envs import TaskEnvironment
from simple_rl_envs.envs.engine import simulator
from support.playing import protocol_history
from support.random_rules import Arbitrary
from support.reference import assert_plays_as_plain_python
from support.same import assert_same


def history(task, backend, few_slots=0):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulator, "FEW_SLOTS", few_slots)
        env = TaskEnvironment(task, num_envs=3, max_steps=7, seed=0, backend=backend)
        env.reset()
    steps = protocol_history(env, 16)
    for batch in (batch for step in steps for batches in step.values() for batch in batches):
        batch.reward, batch.group_reward = batch.reward + 0, batch.group_reward + 0
    return steps, env.final_rewards


@given(st.integers(0, 2**32), st.sampled_from([(1,), (3,), (1, 2)]), st.booleans())
def test_loops_and_arrays_agree(recipe, sizes, silent):
    task = Arbitrary(recipe=recipe, sizes=sizes, silent=silent)
    assert_same(history(task, "numpy", few_slots=100), history(task, "numpy"))


@pytest.mark.parametrize("recipe", range(20))
def test_loops_and_plain_python_agree(recipe):
    assert_plays_as_plain_python(Arbitrary(recipe=recipe), "numpy", steps=16)


@pytest.mark.parametrize(
    ("sizes", "silent"), [((1,), False), pytest.param((1, 2), True, marks=pytest.mark.slow)]
)
def test_numba_agrees(sizes, silent):
    """Each recipe takes seconds to compile. For more of them, set SIMPLE_RL_RECIPES."""
    pytest.importorskip("numba")
    for recipe in range(int(os.environ.get("SIMPLE_RL_RECIPES", "1"))):
        task = Arbitrary(recipe=2 * recipe + silent, sizes=sizes, silent=silent)
        assert_same(history(task, "numba"), history(task, "numpy"))
