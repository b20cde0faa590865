"""Under any protocol-abiding environment, every reward comes out once and every action arrives.

Each life has a serial number, which it observes. The right action for it is derived from that
number, so an action that reaches another agent shows.
"""

import random
from collections import Counter
from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from simple_rl_envs.wrappers import (
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooAEC,
    ToPettingZooParallel,
)
from support.foreign import Row, Scripted, spec

SPECS = {"A": spec(branches=(1000,)), "B": spec(2, branches=(1000,))}
seeds = st.integers(0, 2**32)


def free_for_all(seed, steps=25):
    """Spawns, exits, silence, empty steps, reused ids, groups and shuffled rows."""
    rng, serials = random.Random(seed), count(1)
    live, script, paid = {}, [], Counter()  # `paid` is each group's total reward so far.

    def report(agent, end=None):
        serial, behavior, group, seen = live[agent]
        live[agent] = (serial, behavior, group, paid[group])
        return Row(
            agent, serial, rng.randint(-9, 9), end, None, group, paid[group] - seen, behavior
        )

    for step in range(steps + 1):
        rows, last = [], step == steps
        paid[rng.choice([1, 2])] += rng.randint(0, 3)
        for number, agent in enumerate(list(live)):  # The first stays, so the episode goes on.
            if last or (number and rng.random() < 0.15):
                rows.append(report(agent, rng.choice(["terminated", "interrupted"])))
                del live[agent]
            elif rng.random() < 0.5:
                rows.append(report(agent))
        for behavior in (
            [] if last else rng.choices("AB", k=rng.choice([0, 0, 1, 2])) if step else "AB"
        ):
            agent = rng.choice([free for free in range(len(live) + 2) if free not in live])
            group = rng.choice([0, 1, 2])
            live[agent] = (next(serials), behavior, group, paid[group])
            rows.append(report(agent))
        rng.shuffle(rows)
        script.append(rows)
    return script


def in_lock_step(seed, agents, steps=25):
    """Agents decide together, and may end in a step of their own between two decisions."""
    rng, serials = random.Random(seed), count(1)
    live, script = {agent: next(serials) for agent in range(agents)}, []
    for step in range(steps):
        ends = []
        for agent in [agent for agent in live if step and rng.random() < 0.3]:
            end = rng.choice(["terminated", "interrupted"])
            ends.append(Row(agent, live.pop(agent), rng.randint(-9, 9), end))
        while len(live) < agents:
            live.setdefault(rng.randrange(2 * agents), next(serials))
        rows = [Row(agent, serial, rng.randint(-9, 9)) for agent, serial in live.items()]
        rng.shuffle(rows)
        script += (
            rng.choice([[rows + ends], [ends, rows], [[], ends, [], rows]]) if step else [rows]
        )
    return script


def totals(script, group_rewards=True):
    """What comes with the reset is left over from before it."""
    result = Counter()
    for row in (row for rows in script[1:] for row in rows):
        result[row.obs] += row.reward + row.group_reward * group_rewards
    return result


def endings(script):
    return {row.obs: row.end for rows in script for row in rows if row.end}


def ending(terminated, truncated):
    assert not (terminated and truncated)
    return "terminated" if terminated else "interrupted"


def assert_actions_arrived(script, env):
    received = env.base_env.received
    assert len(received) >= 20
    for rows, actions in zip(script, received, strict=False):
        assert actions == {row.id: [row.obs % 1000] for row in rows if not row.end}


@given(seeds, st.booleans())
def test_parallel(seed, hold):
    script = free_for_all(seed)
    options = {"hold_finished": True, "group_reward": "separate"} if hold else {}
    env = ToPettingZooParallel(Scripted(script, **SPECS), max_agents=60, **options)
    observations, _ = env.reset()
    earned, ends, serial_of = Counter(), {}, {}
    while env.agents:
        step = env.step({agent: int(observations[agent][0]) for agent in env.agents})
        observations, rewards, terminated, truncated, _ = step
        for agent, observation in observations.items():
            serial = serial_of.setdefault(agent, int(observation[0]))
            assert serial == observation[0]
            assert serial not in ends
            earned[serial] += rewards[agent]
            if terminated[agent] or truncated[agent]:
                ends[serial] = ending(terminated[agent], truncated[agent])
    assert earned == totals(script, group_rewards=not hold)
    assert ends.keys() == endings(script).keys()
    assert hold or ends == endings(script)
    assert_actions_arrived(script, env)


@given(seeds)
def test_aec(seed):
    script = free_for_all(seed)
    env = ToPettingZooAEC(Scripted(script, **SPECS), max_agents=60)
    env.reset()
    earned, ends = Counter(), {}
    for _ in env.agent_iter():
        observation, reward, terminated, truncated, _ = env.last()
        serial = int(observation[0])
        earned[serial] += reward
        if terminated or truncated:
            ends[serial] = ending(terminated, truncated)
        env.step(None if serial in ends else serial)
    assert (earned, ends) == (totals(script), endings(script))
    assert_actions_arrived(script, env)


def assert_ended_lives_match(script, earned, ends):
    assert ends == endings(script)
    assert {serial: earned[serial] for serial in ends} == {s: totals(script)[s] for s in ends}


@given(seeds, st.integers(1, 5))
def test_vector(seed, agents):
    script = in_lock_step(seed, agents)
    env = ToGymnasiumVector(Scripted(script, **SPECS))
    observations, _ = env.reset()
    earned, ends = Counter(), {}
    for _ in range(24):
        serials = observations[:, 0].astype(int)
        observations, rewards, terminated, truncated, infos = env.step(serials)
        for row, serial in enumerate(serials.tolist()):
            earned[serial] += rewards[row]
            if terminated[row] or truncated[row]:
                assert infos["final_obs"][row] == [serial]
                ends[serial] = ending(terminated[row], truncated[row])
    assert_ended_lives_match(script, earned, ends)
    assert_actions_arrived(script, env)


@given(seeds)
def test_vector_with_idle_rows(seed):
    script = free_for_all(seed)
    source = Scripted([*script, [Row(0, 999)]], A=SPECS["A"], B=SPECS["A"])
    env = ToGymnasiumVector(source, behavior=["A", "B"], max_agents=30, allow_idle=True)
    observations, _ = env.reset()
    earned, ends = Counter(), {}
    while 999 not in observations:
        serials = observations[:, 0].astype(int)
        observations, rewards, terminated, truncated, _ = env.step(serials)
        for row, serial in enumerate(serials.tolist()):
            earned[serial] += rewards[row]
            if terminated[row] or truncated[row]:
                ends[serial] = ending(terminated[row], truncated[row])
    assert (earned, ends) == (totals(script), endings(script))
    assert_actions_arrived(script, env)


@given(seeds)
def test_single(seed):
    script = in_lock_step(seed, 1)
    env = ToGymnasium(Scripted(script, **SPECS))
    observation, _ = env.reset()
    earned, ends = Counter(), {}
    for _ in range(24):
        serial = int(observation[0])
        observation, reward, terminated, truncated, _ = env.step(serial)
        earned[serial] += reward
        if terminated or truncated:
            ends[serial] = ending(terminated, truncated)
            observation, _ = env.reset()
    assert_ended_lives_match(script, earned, ends)
    assert_actions_arrived(script, env)
