"""The example PPO learns in JAX, passes the checks, and is caught when it is broken."""

import jax
import jax_ppo
import pytest

from simple_rl_envs.checks import check_trainer


@pytest.fixture(autouse=True)
def _compile_quickly():
    """Compiling takes far longer than training does."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.mark.parametrize("env_id", ["Goal", "Hybrid"])
def test_it_solves(env_id):
    assert jax_ppo.solve(env_id).solved


def test_it_passes_the_probes():
    report = check_trainer(jax_ppo.train, actions="hybrid", features=["masks"])
    assert report.passed, str(report)


def test_truncation_treated_as_terminal_is_named():
    def train(task):
        env, params = task.make_jax_env()
        sound_step = env.step

        def step(*arguments):
            obs, state, reward, terminated, truncated, info = sound_step(*arguments)
            return obs, state, reward, terminated | truncated, truncated, info

        env.step = step
        return jax_ppo.learn(env, params, task.gamma, task.steps, task.seed)

    assert check_trainer(train, probes=["Truncation"]).faults == ["truncation-as-terminal"]
