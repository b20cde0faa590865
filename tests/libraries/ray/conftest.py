"""A local Ray that cannot reach beyond this machine. Run these tests under `.ci/loopback`."""

import socket

import pytest
from local_ray import local_ray  # Before any test imports Ray, which reads its settings then.


@pytest.fixture(scope="session")
def loopback_only():
    """Fails unless this process is in a network namespace with no way out."""
    if others := {name for _, name in socket.if_nameindex()} - {"lo"}:
        pytest.fail(
            f"Ray could reach {sorted(others)}. Use: bash .ci/loopback python -m pytest ..."
        )


@pytest.fixture(scope="session")
def ray_address(loopback_only):
    """The address of a cluster of two CPUs, to which this process is connected."""
    with local_ray() as address:
        yield address
