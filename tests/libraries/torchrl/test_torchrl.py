"""TorchRL's Gymnasium and PettingZoo wrappers."""

import gymnasium as gym
import pettingzoo
import pytest
import torch
import torchrl_train
from gymnasium.vector import AutoresetMode
from torchrl.data import Binary
from torchrl.envs import (
    GymEnv,
    GymWrapper,
    PettingZooWrapper,
    check_env_specs,
    default_info_dict_reader,
)

import simple_rl_envs
from simple_rl_envs.wrappers import ToPettingZooAEC, ToPettingZooParallel
from support.ids import GYMNASIUM, PETTINGZOO, TASKS, over

# It warns about every PettingZoo but 1.24.3.
pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested using version")

SOLO_TASKS = [env_id for env_id in GYMNASIUM if env_id in TASKS]
# TorchRL wants every possible agent at reset, and some of Staggered's enter later.
TEAM_TASKS = [env_id for env_id in PETTINGZOO if env_id in TASKS and "Staggered" not in env_id]


def vector(env_id, **options):
    envs = gym.make_vec(env_id, 3, autoreset_mode=AutoresetMode.SAME_STEP, **options)
    return GymWrapper(envs, categorical_action_encoding=True)


def multi_agent(env):
    return PettingZooWrapper(env, use_mask=True, return_state=True, done_on_any=False, seed=0)


@over(SOLO_TASKS)
def test_an_expert_earns_the_optimum_in_a_rollout(env_id):
    env = GymEnv(env_id, categorical_action_encoding=True)
    (shown,) = env.observation_keys
    if "Masked" in env_id:  # By name, since its reader of all infos fails on a Python bool.
        env.set_info_dict_reader(default_info_dict_reader(["action_mask"], [Binary(6)]))
    check_env_specs(env)
    known = simple_rl_envs.reference(env_id)
    expert = known.expert()

    def policy(td):
        mask = td["action_mask"].numpy() if "action_mask" in td else None
        action = expert(td[shown].numpy(), mask)
        return td.update(action if isinstance(action, dict) else {"action": action})

    episode = env.rollout(100, policy)["next"]
    assert episode["terminated"][-1]
    assert episode["reward"].sum() == pytest.approx(known.optimal_return)


@over(SOLO_TASKS)
def test_vector_environments_meet_their_specs(env_id):
    # TorchRL cannot batch the spec of Dict actions, whoever offers them.
    env = vector(env_id, max_episode_steps=8, flatten_hybrid="Hybrid" in env_id)
    check_env_specs(env)
    done = env.rollout(16, break_when_any_done=False)["next", "done"]
    assert (done.sum(dim=1) >= 2).all()


def test_a_vector_rollout_keeps_the_last_observation_apart_from_the_next_first():
    env = vector("SimpleRL/Memory-v0", max_episode_steps=4)
    steps = env.rollout(8, break_when_any_done=False)
    assert steps["next", "truncated"][:, 3].all()
    assert not steps["next", "terminated"].any()
    assert (steps["next", "observation"][:, 3] == 0).all()  # The cue has gone.
    assert (steps["observation"][:, 4].abs() == 1).all()


def test_ppo_learns_with_masks_from_a_vector_environment():
    score = torchrl_train.solve()
    assert score.solved, score


@over(TEAM_TASKS)
def test_parallel_environments_meet_their_specs(env_id):
    env = multi_agent(pettingzoo.make("parallel", env_id, max_cycles=12))
    check_env_specs(env)
    assert env.rollout(24, break_when_any_done=False)["next", "done"].sum() >= 2


# Not Sacrifice: TorchRL never sends the None with which AEC removes an agent that leaves early.
@over([env_id for env_id in TEAM_TASKS if "Sacrifice" not in env_id])
def test_aec_environments_meet_their_specs(env_id):
    env = multi_agent(pettingzoo.make("aec", env_id, max_cycles=6))
    check_env_specs(env)
    assert env.rollout(24, break_when_any_done=False)["next", "done"].sum() >= 2


@pytest.mark.parametrize("api", ["parallel", "aec"])
@over(["SimpleRL/Sacrifice-v0", "SimpleRL/Staggered-v0"])
def test_agents_that_come_and_go_meet_their_specs_once_they_are_fixed(env_id, api):
    env = multi_agent(pettingzoo.make(api, env_id, fixed_agents=True))
    check_env_specs(env)
    assert env.rollout(48, break_when_any_done=False)["next", "done"].sum() >= 2


def test_a_group_that_walks_to_its_goals_shares_the_reward():
    env = multi_agent(pettingzoo.make("parallel", "SimpleRL/Group-v0"))

    def policy(td):
        return td.set(("agent", "action"), (td["agent", "observation"][:, 0] > 0).long())

    returns = env.rollout(100, policy)["next", "agent", "reward"].sum(dim=0)
    torch.testing.assert_close(returns, torch.full((2, 1), 1.02))


@pytest.mark.parametrize("adapter", [ToPettingZooParallel, ToPettingZooAEC])
def test_random_actions_keep_to_the_masks_of_several_agents(adapter):
    env = multi_agent(adapter(simple_rl_envs.make("Masked-v0", num_envs=2), strict_masks=True))
    check_env_specs(env)
    steps = env.rollout(30, break_when_any_done=False)
    for group in env.group_map:
        allowed = steps[group, "action_mask"]
        assert not allowed.all()
        assert allowed.gather(-1, steps[group, "action"].unsqueeze(-1)).all()
