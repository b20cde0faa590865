"""Into the protocol and out again, an environment is what it was."""

import importlib
import pkgutil

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

from simple_rl_envs.envs import ActionTuple, SimpleRLError
from simple_rl_envs.wrappers import FromGymnasium, FromPettingZoo, ToGymnasium, ToPettingZooParallel
from support import ids
from support.playing import parallel_history

TAXI = max(env_id for env_id in gym.registry if env_id.startswith("Taxi-v"))


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def scaled(action, space):
    """An action of the round trip as the original takes it."""
    if not isinstance(space, spaces.Box):
        return action
    low, high = space.low.astype(float), space.high.astype(float)
    return (low + (action.astype(float) + 1) / 2 * (high - low)).astype(space.dtype)


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1", TAXI])
def test_gymnasium(env_id):
    original, trip = gym.make(env_id), ToGymnasium(FromGymnasium(gym.make(env_id)))
    trip.action_space.seed(0)
    theirs, ours, ends = original.reset(seed=3), trip.reset(seed=3), 0
    for _ in range(450):
        close(ours[0], spaces.flatten(original.observation_space, theirs[0]))
        if len(ours) == 5:
            close(ours[1], theirs[1])
            assert ours[2:4] == theirs[2:4]
            if any(ours[2:4]):
                theirs, ours, ends = original.reset(), trip.reset(), ends + 1
                continue
        mask = theirs[-1].get("action_mask")
        assert np.array_equal(ours[-1].get("action_mask"), mask)
        action = trip.action_space.sample(mask)
        theirs, ours = original.step(scaled(action, original.action_space)), trip.step(action)
    assert ends >= 2


@pytest.mark.parametrize("name", ["simple_spread", "simple_speaker_listener"])
@pytest.mark.parametrize("continuous", [False, True])
def test_pettingzoo(name, continuous):
    modules = [module.name for module in pkgutil.iter_modules(pytest.importorskip("mpe2").__path__)]
    module = importlib.import_module("mpe2." + max(m for m in modules if m.startswith(f"{name}_v")))
    original, inner = (module.parallel_env(continuous_actions=continuous) for _ in range(2))
    trip = ToPettingZooParallel(FromPettingZoo(inner))
    assert trip.possible_agents == original.possible_agents
    for number, agent in enumerate(trip.possible_agents):
        trip.action_space(agent).seed(number)
    theirs, ours = original.reset(seed=3), trip.reset(seed=3)
    for _ in range(60):
        assert trip.agents == original.agents
        for mine, other in zip(ours[:-1], theirs[:-1], strict=True):
            assert mine.keys() == other.keys()
            for agent in other:
                close(mine[agent], other[agent])
        if not trip.agents:
            theirs, ours = original.reset(), trip.reset()
            continue
        actions = {agent: trip.action_space(agent).sample() for agent in trip.agents}
        ours = trip.step(actions)
        theirs = original.step({a: scaled(actions[a], original.action_space(a)) for a in actions})


@ids.over(ids.PETTINGZOO)
def test_agents_that_leave_enter_or_keep_silent(env_id):
    original = pettingzoo.make("parallel", env_id)
    trip = ToPettingZooParallel(FromPettingZoo(pettingzoo.make("parallel", env_id)))
    ends, returns = [], []
    for env in (original, trip):
        env.reset(seed=0)
        steps = [result for result in parallel_history(env, 60) if type(result) is tuple]
        ends.append([step[2:4] for step in steps])
        # A silent agent's rewards wait for its next report, so only whole episodes compare.
        last_reset = max(number for number, step in enumerate(steps) if len(step) == 2)
        rewards = [step[1] for step in steps[:last_reset] if len(step) == 5]
        returns.append([sum(own.get(name, 0) for own in rewards) for name in env.possible_agents])
    assert ends[0] == ends[1]
    close(*returns)


class Echo(gym.Env):
    observation_space = spaces.Dict(
        cell=spaces.Discrete(3, start=1),
        inner=spaces.Dict(
            dials=spaces.MultiDiscrete([2, 3]), image=spaces.Box(0, 255, (2, 4, 3), np.uint8)
        ),
    )
    action_space = spaces.Dict(
        gear=spaces.Discrete(3, start=-1),
        keys=spaces.MultiDiscrete([2, 4]),
        torque=spaces.Box(np.float32([2, -np.inf]), np.float32([6, np.inf])),
    )
    reward = 0.5

    def reset(self, *, seed=None, options=None):
        inner = {"dials": np.array([1, 0]), "image": np.full((2, 4, 3), 200, np.uint8)}
        mask = {"gear": np.int8([1, 1, 0]), "keys": None, "torque": None}
        return {"cell": 3, "inner": inner}, {"action_mask": mask}

    def step(self, action):
        self.action = action
        return self.reset()[0], self.reward, True, True, {}


def test_nested_spaces_map_leaf_by_leaf():
    env = FromGymnasium(Echo(), "Echo")
    spec = env.behavior_specs["Echo"]
    assert [item.name for item in spec.observation_specs] == ["cell", "inner.dials", "inner.image"]
    assert spec.action_spec == (2, (3, 2, 4))
    env.reset()
    (first,) = env.get_steps("Echo")[0].values()
    assert [obs.ravel()[:5].tolist() for obs in first.obs] == [
        [0, 0, 1],
        [0, 1, 1, 0, 0],
        [200] * 5,
    ]
    assert [mask.tolist() for mask in first.action_mask] == [[0, 0, 1], [0, 0], [0, 0, 0, 0]]
    env.set_actions("Echo", ActionTuple([[0.5, -0.25]], [[0, 1, 3]]))
    env.step()
    action = env.env.action
    assert action in Echo.action_space
    assert (action["gear"], action["keys"].tolist(), action["torque"].tolist()) == (
        -1,
        [1, 3],
        [5, -0.25],
    )
    decisions, terminals = env.get_steps("Echo")
    assert terminals[first.agent_id][1:3] == (0.5, False)
    assert (first.agent_id in decisions, decisions.reward.tolist()) == (False, [0])


def test_bad_environments_are_refused():
    wordy, broken = Echo(), Echo()
    wordy.observation_space, broken.reward = spaces.Text(5), np.nan
    env = FromGymnasium(broken)
    env.reset()
    for call, message in [
        (env.step, "reward .* not NaN"),
        (lambda: FromGymnasium(wordy), "got Text"),
        (lambda: FromGymnasium(gym.make_vec("CartPole-v1", 2)), "one gymnasium.Env"),
        (lambda: FromPettingZoo("SimpleRL/Group-v0"), "as pettingzoo.make returns"),
    ]:
        with pytest.raises(SimpleRLError, match=message):
            call()


@pytest.mark.parametrize("cell", [0, 4, np.nan, 1.5])
def test_a_discrete_observation_outside_its_space_is_refused(cell):
    class Stray(Echo):
        def reset(self, *, seed=None, options=None):
            return {**super().reset()[0], "cell": cell}, {}

    with pytest.raises(SimpleRLError, match="observation 'cell' must be"):
        FromGymnasium(Stray()).reset()


def test_specs_compare():
    first, second = (FromGymnasium(gym.make("CartPole-v1")).behavior_specs for _ in range(2))
    assert first["CartPole"] == second["CartPole"]


def test_sloppy_pettingzoo_steps_lose_no_reward():
    class Sloppy(pettingzoo.ParallelEnv):
        possible_agents = ("old", "new")

        def observation_space(self, agent):
            return spaces.Discrete(2)

        def action_space(self, agent):
            return spaces.Box(2, np.inf)

        def reset(self, seed=None, options=None):
            self.agents = ["old"]
            return {"old": 1}, {}

        def step(self, actions):
            self.agents, ended = [], {"old": True, "new": True}
            return {"new": 0}, {"old": actions["old"], "new": 5}, ended, {}, {}

    env = ToPettingZooParallel(FromPettingZoo(Sloppy()))
    env.reset()
    observations, rewards, *_ = env.step({"old": 0.5})
    assert (observations["old"].tolist(), rewards) == ([0, 1], {"old": 3.5, "new": 5})
