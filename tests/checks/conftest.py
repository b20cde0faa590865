"""The scripted trainers, as fixtures."""

import pytest

from support import scripted


@pytest.fixture
def expert():
    """A trainer that is right everywhere."""
    return scripted.expert


@pytest.fixture
def contrarian():
    """A trainer for discrete actions that is wrong everywhere."""
    return scripted.contrarian


@pytest.fixture
def wrong_in():
    """Makes a trainer that is wrong in the named probes, up to a number of steps."""

    def make(*names, up_to=float("inf"), controls=True):
        def train(task):
            wrong = task.name in names and task.steps <= up_to
            return scripted.contrarian(task, controls) if wrong else scripted.expert(task)

        return train

    return make
