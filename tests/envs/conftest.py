import pytest

from simple_rl_envs.envs.engine import simulator


@pytest.fixture(params=["python", "numpy", "numba"])
def backend(request, monkeypatch):
    """The `backend` argument under which a batch of any size runs on the named target."""
    if request.param == "numba":
        pytest.importorskip("numba")
        return "numba"
    monkeypatch.setattr(simulator, "FEW_SLOTS", 10**9 if request.param == "python" else 0)
    return "numpy"
