"""BenchMARL's MAPPO, with no glue but this package's options."""

import benchmarl_mappo
import pytest

from simple_rl_envs import reference

pytestmark = [
    # TorchRL warns about every PettingZoo but 1.24.3, and about a class that BenchMARL uses.
    pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested using version"),
    pytest.mark.filterwarnings("ignore:SyncDataCollector has been deprecated"),
]


def test_mappo_solves_group():
    assert benchmarl_mappo.train("SimpleRL/Group-v0") >= reference("Group").threshold


def test_mappo_runs_staggered():
    assert -1 < benchmarl_mappo.train("SimpleRL/Staggered-v0", batches=1) < 1
