"""With `fixed_agents`, every possible agent is in every dict, and nothing else changes."""

from collections import Counter

import pettingzoo
import pytest
from pettingzoo.utils.wrappers import BaseParallelWrapper, BaseWrapper

from simple_rl_envs import SimpleRLError, evaluate, make, reference
from simple_rl_envs.wrappers import ToPettingZooParallel
from support import ids
from support.foreign import Row, Scripted, spec
from support.same import assert_same


def episode(env, seed):
    """Each step's five dicts, for actions that depend on nothing but the step and the agent."""
    steps, (observations, infos) = [], env.reset(seed=seed)
    while env.agents:
        actions = {a: (seed + len(steps) // 3 + int(a[-1])) % 2 for a in env.agents}
        steps.append(env.step(actions))
    return observations, infos, steps


@ids.over(ids.PETTINGZOO)
@pytest.mark.parametrize("max_cycles", [1, 100])
def test_all_agents_are_there_until_the_end_and_earn_what_they_would(env_id, max_cycles):
    plain, fixed = (
        pettingzoo.make("parallel", env_id, max_cycles=max_cycles, fixed_agents=option)
        for option in (False, True)
    )
    everyone = fixed.possible_agents
    for seed in range(4):
        observations, infos, steps = episode(fixed, seed)
        assert list(observations) == list(infos) == everyone
        ends = {}
        for before, after in zip(episode(plain, seed)[2], steps, strict=True):
            assert all(list(part) == everyone for part in after)
            observations, rewards, terminated, truncated, infos = after
            assert_same(before[0], {agent: observations[agent] for agent in before[0]})
            assert Counter(before[1]) == Counter(rewards)
            acting = [agent for agent in before[4] if before[4][agent]["acting"]]
            assert [agent for agent in infos if infos[agent]["acting"]] == acting
            assert {terminated[a] or truncated[a] for a in everyone} == {after is steps[-1]}
            ends |= {agent: before[3][agent] for agent in before[0]}
        assert truncated == {agent: ends.get(agent, True) for agent in everyone}


def test_an_agent_that_left_keeps_its_own_flag_when_time_runs_out():
    env = pettingzoo.make("parallel", "SimpleRL/Sacrifice-v0", fixed_agents=True, max_cycles=3)
    (leaver,) = (agent for agent, seen in env.reset(seed=0)[0].items() if seen[0])
    for _ in range(3):
        _, _, terminated, truncated, _ = env.step({leaver: 1})
    assert terminated == {agent: agent == leaver for agent in env.possible_agents}
    assert truncated == {agent: agent != leaver for agent in env.possible_agents}


def test_aec_lists_everyone_and_gives_turns_only_to_those_who_decide():
    env = pettingzoo.make("aec", "SimpleRL/Staggered-v0", fixed_agents=True)
    env.reset(seed=0)
    turns, returns = Counter(), Counter()
    for agent in env.agent_iter():
        observation, reward, terminated, _, _ = env.last()
        assert terminated or env.agents == env.possible_agents
        turns[agent] += 1
        returns[agent] += reward
        env.step(None if terminated else observation.argmax())
    assert list(turns.values()) == [5 + 1] * 3
    assert list(returns.values()) == pytest.approx([1] * 3)


@pytest.mark.parametrize(
    ("env_id", "options"), [("Sacrifice", {}), ("Staggered", {"max_cycles": 2})]
)
def test_scores_are_the_same(env_id, options):
    expert = reference(env_id).expert()
    fixed = evaluate(expert, env_id, episodes=8, fixed_agents=True, **options)
    assert fixed == evaluate(expert, env_id, episodes=8, **options)


@pytest.mark.parametrize("num_envs", [1, 2])
def test_those_who_enter_late_have_names_without_being_counted(num_envs):
    env = ToPettingZooParallel(make("Staggered", num_envs=num_envs), fixed_agents=True)
    assert len(env.reset()[0]) == 3 * num_envs


def test_a_behavior_that_shows_up_later_is_refused():
    script = [[Row(0)], [Row(0), Row(1, behavior="B")]]
    env = ToPettingZooParallel(Scripted(script, A=spec(), B=spec()), fixed_agents=True)
    env.reset()
    with pytest.raises(SimpleRLError, match=r"fixed as \['agent_0'\]"):
        env.step({})


@pytest.mark.parametrize("env_id", ["Staggered-v0", "Versus-v0", "Goal-v0"])
def test_holding_is_refused_where_it_can_have_no_effect(env_id):
    with pytest.raises(SimpleRLError, match=r"has no groups.*fixed_agents=True"):
        pettingzoo.make("parallel", f"SimpleRL/{env_id}", hold_finished=True)


@pytest.mark.parametrize(("api", "wrap"), [("parallel", BaseParallelWrapper), ("aec", BaseWrapper)])
def test_the_spaces_of_all_agents_are_there_as_dicts(api, wrap):
    env = pettingzoo.make(api, "SimpleRL/Staggered-v0")
    assert list(env.observation_spaces) == list(wrap(env).action_spaces) == env.possible_agents
    for agent in env.possible_agents:
        assert env.observation_spaces[agent] is env.observation_space(agent)
        assert env.action_spaces[agent] is env.action_space(agent)
