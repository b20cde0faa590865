import warnings

import pytest


@pytest.fixture(autouse=True)
def _earlier_probe_versions():
    """These tests play every id, and Gymnasium warns of those that have a newer version."""
    warnings.filterwarnings("ignore", ".*SimpleRL/Probe.* is out of date")
