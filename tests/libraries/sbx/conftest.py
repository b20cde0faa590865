import gc
import os

import jax
import pytest


def pytest_configure(config):
    """SBX and Distrax build on TensorFlow Probability, which lags behind JAX."""
    config.addinivalue_line("filterwarnings", "ignore::DeprecationWarning:tensorflow_probability")
    config.addinivalue_line("filterwarnings", r"ignore:jax\.core\.:DeprecationWarning")


def pytest_collection_finish():
    """Each trace searches all live objects for optimizers. Spare it those that imports made."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _compile_quickly(tmp_path_factory):
    """Compiling takes far longer than tracing does. Checked programs inherit these too."""

    options = {
        "jax_disable_most_optimizations": True,
        "jax_compilation_cache_dir": str(tmp_path_factory.mktemp("jax")),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    for name, value in options.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)
