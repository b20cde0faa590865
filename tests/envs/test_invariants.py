"""What holds for every task, under random settings and actions."""

import copy
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simple_rl_envs
from simple_rl_envs.envs import SimpleEnvironment
from simple_rl_envs.envs.engine.agent_ids import AgentIds
from support import ids
from support.playing import protocol_history
from support.same import arrays_in, assert_same

WALK = {
    "step_size": st.sampled_from([0.1, 0.3, 0.5, 1.0, 1.5]),
    "action_sizes": st.sampled_from([(1, 0), (0, 1), (1, 1), (2, 0), (0, 2)]),
}
GOAL = {
    **WALK,
    "brain_names": st.sampled_from([("A",), ("A", "B")]),
    "num_visual": st.integers(0, 1),
    "num_var_len": st.integers(0, 1),
    "vec_obs_size": st.integers(1, 3),
}
OPTIONS = {
    "Goal": GOAL,
    "Memory": {**GOAL, "cue_steps": st.integers(1, 4)},
    "Group": {**GOAL, "num_agents": st.integers(1, 4), "cue_steps": st.sampled_from([None, 2])},
    "Masked": {"branches": st.sampled_from([(4,), (5, 8)]), "rounds": st.integers(1, 6)},
    "Visual": {**WALK, "image_size": st.just((8, 11)), "channels_first": st.booleans()},
    "Entities": {**WALK, "max_entities": st.integers(4, 6)},
    "Sacrifice": {"num_agents": st.integers(2, 4), "rounds": st.integers(2, 5)},
    "Staggered": {"num_agents": st.integers(2, 5), "num_late": st.integers(0, 1)},
    "Versus": {"team_sizes": st.sampled_from([(1, 1), (2, 2), (1, 3)])},
}


@st.composite
def environments(draw):
    name = draw(st.sampled_from(sorted(OPTIONS)))
    options = draw(st.fixed_dictionaries(OPTIONS[name]))
    num_envs = draw(st.sampled_from([1, 3, 25]))
    max_steps = draw(st.sampled_from([None, 1, 4, 7, 100]))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*tests no memory")
        env = simple_rl_envs.make(name, num_envs=num_envs, max_steps=max_steps, **options)
    env.reset(seed=draw(st.integers(0, 2**70)))
    return env


@given(environments())
def test_batches_fit_their_spec(env):
    for step in protocol_history(env, 12):
        for name, spec in env.behavior_specs.items():
            for batch in step[name]:
                for obs, own in zip(batch.obs, spec.observation_specs, strict=True):
                    assert (obs.shape, obs.dtype) == ((len(batch), *own.shape), np.float32)
                    assert np.all((own.low <= obs) & (obs <= own.high))
                columns = [batch.reward, batch.group_reward, batch.agent_id, batch.group_id]
                assert [column.shape for column in columns] == [(len(batch),)] * 4
                assert [column.dtype for column in columns] == [np.float32] * 2 + [np.int32] * 2
            decisions, branches = step[name][0], spec.action_spec.discrete_branches
            masks = decisions.action_mask or []
            assert [mask.shape for mask in masks] == [(len(decisions), n) for n in branches]
            assert not any(mask.all(axis=1).any() for mask in masks)


@given(environments())
def test_every_agent_decides_first_ends_once_and_is_logged(env):
    live, gone, returns = {}, set(), {name: [] for name in env.behavior_specs}
    for now, step in enumerate(protocol_history(env, 25)):
        for name, (decisions, terminals) in step.items():
            for agent, row in terminals.items():
                born, total = live.pop(agent)
                returns[name].append(total + row.reward + row.group_reward)
                assert now - born <= (env.max_steps or now)
                assert env.max_steps or not row.interrupted
                gone.add(agent)
            assert len(set(decisions)) == len(decisions)
            for agent, row in decisions.items():
                assert agent not in gone
                assert agent in live or row.reward == row.group_reward == 0
                born, total = live.get(agent, (now, 0.0))
                live[agent] = (born, total + row.reward + row.group_reward)
    for name, logged in env.final_rewards.items():
        np.testing.assert_allclose(logged, returns[name][-1000:], atol=1e-5)


@given(environments(), st.integers(0, 9))
def test_a_pickle_or_a_copy_carries_on_identically(env, steps):
    protocol_history(env, steps)
    for name, spec in env.behavior_specs.items():  # An action that is set travels too.
        env.set_actions(name, spec.action_spec.random_action(len(env.get_steps(name)[0]), 1))
    twins = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    env.step()
    expected = protocol_history(env, 12)
    for twin in twins:
        twin.step()
        assert_same(protocol_history(twin, 12), expected)


@given(environments())
def test_results_belong_to_the_caller(env):
    twin, rng = copy.deepcopy(env), np.random.default_rng(0)
    expected = protocol_history(twin, 10)
    kept = []
    for _ in expected:
        kept.append({name: env.get_steps(name) for name in env.behavior_specs})
        for name, spec in env.behavior_specs.items():
            action = spec.action_spec.random_action(len(kept[-1][name][0]), rng)
            env.set_actions(name, action)
            for array in (*arrays_in(env.get_steps(name)), action.continuous, action.discrete):
                array[...] = 1
        env.step()
    assert_same(kept, expected)


@ids.over(ids.ALL)
def test_a_seed_fixes_everything(env_id):
    env, other = (
        simple_rl_envs.make(env_id, num_envs=2),
        simple_rl_envs.make(env_id, num_envs=2, seed=5),
    )
    env.reset()
    protocol_history(env, 7)
    env.reset(seed=np.int64(5))
    other.reset()
    assert_same(protocol_history(env, 20), protocol_history(other, 20))


def goals(env, episodes=64):
    rows = []
    for _ in range(episodes):
        env.reset()
        rows.append(env.get_steps("Simple")[0].obs[0][:, 0])
    return np.array(rows)


@pytest.mark.parametrize("seed", [0, 2**32 - 20, 2**200])
def test_a_copy_plays_the_episodes_of_its_own_seed(seed):
    batch = goals(SimpleEnvironment(num_envs=40, seed=seed))
    for copy_index in (0, 19, 20, 39):
        alone = goals(SimpleEnvironment(seed=seed + copy_index))
        assert np.array_equal(batch[:, copy_index], alone[:, 0])


def test_seeds_that_differ_only_in_high_bits_differ():
    streams = {goals(SimpleEnvironment(seed=1 + 2**bit)).tobytes() for bit in (32, 33, 64, 100)}
    assert len(streams | {goals(SimpleEnvironment(seed=1)).tobytes()}) == 5


@pytest.mark.parametrize("limit", [24, 40])
def test_ids_stay_unique_when_they_run_out(monkeypatch, limit):
    monkeypatch.setattr(AgentIds, "LIMIT", limit)
    env = SimpleEnvironment(["A", "B"], step_size=0.5, num_envs=4, seed=0)
    env.reset()
    ended = 0
    for step in protocol_history(env, 200):
        seen = [agent for batches in step.values() for batch in batches for agent in batch]
        assert len(set(seen)) == len(seen)
        assert 0 <= min(seen) <= max(seen) < limit
        ended += len(seen) - 8
    assert ended > 4 * limit
