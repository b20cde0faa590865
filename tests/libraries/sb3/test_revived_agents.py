"""With `allow_idle`, an agent that Unity enables again asks before its teammates do."""

import numpy as np
import pytest

from simple_rl_envs.wrappers.sb3 import ToVecEnv
from support.foreign import Row, Scripted

END = "terminated"


def member(agent, end=None, paid=0):
    return Row(agent, agent, end=end, group=1, group_reward=paid)


#: Agent 1 dies, its group ends, and it is revived as agent 3.
REVIVAL = [
    [member(0), member(1), member(2)],
    [member(0), member(2), member(1, END)],
    [member(3), member(0, END), member(2, END)],
]


def returns_by_agent(script):
    """The return of each episode that ends, until agent 9 shows."""
    env = ToVecEnv(Scripted([*script, [member(9)]]), allow_idle=True)
    observations, earned, returns = env.reset(), np.zeros(3), {}
    while 9 not in observations:
        observations, rewards, dones, infos = env.step(np.zeros(3, int))
        earned += rewards
        for row in np.flatnonzero(dones):
            returns[infos[row]["terminal_observation"].item()], earned[row] = earned[row], 0
    return returns


@pytest.mark.parametrize(
    "death",
    [[[member(3, END)], [member(0), member(2)]], [[member(3, END), member(0), member(2)]]],
    ids=["before the others decide", "as they decide"],
)
def test_a_revived_agent_that_dies_at_once_shares_its_groups_reward(death):
    win = [member(0, END, paid=5), member(2, END, paid=5)]
    assert returns_by_agent([*REVIVAL, *death, win]) == {0: 5, 1: 0, 2: 5, 3: 5}


def test_a_group_that_really_had_one_member_does_not_share_the_next_ones_reward():
    strangers = [[member(4), member(5)], [member(4, END, paid=5), member(5, END, paid=5)]]
    returns = returns_by_agent([*REVIVAL, [member(3, END)], *strangers])
    assert (returns[3], returns[4], returns[5]) == (0, 5, 5)
