"""Turn Group into a vector environment with SuperSuit: a row per agent, for one shared policy."""

import numpy as np
import pettingzoo
import supersuit

import simple_rl_envs  # noqa: F401  (It registers the ids.)


def make(copies=4, processes=0):
    # The conversion takes no early leavers, and Group-v0 holds its agents until the group ends.
    env = pettingzoo.make("parallel", "SimpleRL/Group-v0")
    rows = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.frame_stack_v2(env, 2))
    return supersuit.concat_vec_envs_v1(rows, copies, processes, base_class="gymnasium")


def walk_to_the_goals(envs):
    """Each row's return over one episode."""
    observations, _ = envs.reset(seed=0)
    returns, ended = np.zeros(envs.num_envs), np.zeros(envs.num_envs)
    while not ended.all():
        observations, rewards, ended, _, _ = envs.step((observations[:, -1] > 0).astype(int))
        returns += rewards
    return returns


if __name__ == "__main__":
    print(walk_to_the_goals(make()))
