"""The libraries' own checkers, on every id. Each warning that is let through has its reason."""

import warnings
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.utils import aec_to_parallel

from simple_rl_envs import make
from simple_rl_envs.catalogue import find
from simple_rl_envs.envs import UnityTiming
from simple_rl_envs.wrappers import FromPettingZoo, ToPettingZooAEC
from simple_rl_envs.wrappers.common import window
from support import ids
from support.foreign import Opaque
from support.playing import parallel_history
from support.same import assert_same

with warnings.catch_warnings():
    # It imports its own example environments in a way that it has deprecated.
    warnings.simplefilter("ignore", DeprecationWarning)
    from pettingzoo import test as checkers
    from pettingzoo.test.state_test import state_test


def allow(message):
    return pytest.mark.filterwarnings(f"ignore:{message}")


@pytest.fixture
def _quick_window(monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setattr(window, "FRAMES_PER_SECOND", 0)


def both_apis(env_id):
    return partial(pettingzoo.make, "aec", env_id), partial(pettingzoo.make, "parallel", env_id)


@ids.over(ids.ALL)
@pytest.mark.usefixtures("_quick_window")
def test_gymnasium_check_env(env_id):
    options = {"joint_reward": "mean"} if "Versus" in env_id else {}
    with gym.make(env_id, **options) as env, warnings.catch_warnings():
        if "action_bounds" in find(env_id).adapter:  # Odd bounds are what that probe is for.
            warnings.filterwarnings("ignore", ".*symmetric and normalized space")
        check_env(env.unwrapped)


# A hidden cue, or an agent that is not the chosen one, rightly observes zeros.
@allow("Observation numpy array is all zeros")
# The goal is one number.
@allow("Observation is a single number")
# Its pattern allows no digit in the descriptor, and versus_team0_0 names its team.
@allow("We recommend agents to be named in the format")
# It lets only its own games have a dict that holds the mask.
@allow("Observation (space for each agent probably should|is not a NumPy array)")
@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        *((env_id, {}) for env_id in ids.PETTINGZOO),
        ("SimpleRL/Memory-v0", {}),
        ("SimpleRL/Sacrifice-v0", {"fixed_agents": True}),
        ("SimpleRL/Staggered-v0", {"fixed_agents": True}),
        ("SimpleRL/MaskedGroup-v0", {"mask_format": "observation"}),
    ],
    ids=str,
)
def test_pettingzoo_api(env_id, options):
    checkers.api_test(pettingzoo.make("aec", env_id, **options), num_cycles=100)
    checkers.parallel_api_test(pettingzoo.make("parallel", env_id, **options), num_cycles=100)


@ids.over(ids.PETTINGZOO)
def test_pettingzoo_seed(env_id):
    aec, parallel = both_apis(env_id)
    checkers.seed_test(aec)
    checkers.parallel_seed_test(parallel)


@ids.over(ids.PETTINGZOO)
def test_pettingzoo_state(env_id):
    state_test(*(make() for make in both_apis(env_id)))


@ids.over(ids.PETTINGZOO)
def test_pettingzoo_max_cycles(env_id):
    aec, parallel = both_apis(env_id)
    if reason := find(env_id).exemptions.get("max_cycles_test"):
        pytest.skip(reason)
    checkers.max_cycles_test(SimpleNamespace(env=aec, parallel_env=parallel))


@ids.over(ids.PETTINGZOO)
@pytest.mark.usefixtures("_quick_window")
def test_pettingzoo_render(env_id):
    checkers.render_test(both_apis(env_id)[0])


@ids.over(ids.PETTINGZOO)
@pytest.mark.parametrize("keep", [False, True])
def test_aec_is_parallelizable_exactly_where_it_says_so(env_id, keep):
    option = "hold_finished" if make(env_id).task.grouped else "fixed_agents"
    aec, parallel = (api(**{option: keep}) for api in both_apis(env_id))
    if not aec.metadata["is_parallelizable"]:
        assert keep or "Staggered" in env_id
        return
    histories = []
    for env in (aec_to_parallel(aec), parallel):
        env.reset(seed=0)
        steps = [step for step in parallel_history(env, 40) if type(step) is tuple]
        histories.append([[dict(part) for part in step] for step in steps])
    assert_same(*histories)


def test_only_an_environment_known_to_have_no_silent_agents_is_parallelizable():
    def claims(env):
        return ToPettingZooAEC(env).metadata["is_parallelizable"]

    assert claims(UnityTiming(make("Versus")))
    assert claims(FromPettingZoo(pettingzoo.make("parallel", "SimpleRL/Versus-v0")))
    assert not claims(FromPettingZoo(pettingzoo.make("parallel", "SimpleRL/Group-v0")))
    assert not claims(Opaque(make("Versus")))
