"""BenchMARL's MAPPO, with no glue but this package's options."""

import warnings

import pytest

from simple_rl_envs import reference

with warnings.catch_warnings():
    # TorchRL defines classes on bases that it has deprecated.
    warnings.simplefilter("ignore", DeprecationWarning)
    import benchmarl_mappo

pytestmark = [
    # TorchRL warns about every PettingZoo but 1.24.3, and about a class that BenchMARL uses.
    pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested using version"),
    pytest.mark.filterwarnings("ignore:SyncDataCollector has been deprecated"),
]


def test_mappo_solves_group():
    assert benchmarl_mappo.train("Group-v0") >= reference("Group").threshold


def test_mappo_runs_staggered():
    assert -1 < benchmarl_mappo.train("Staggered-v0", batches=1) < 1
