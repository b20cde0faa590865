"""With one key for every call, JAX plays the episodes that the same seed gives on NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.catalogue import find
from simple_rl_envs.envs import TaskEnvironment
from simple_rl_envs.envs.engine.prng import mix
from simple_rl_envs.jax import make
from simple_rl_envs.jax.arithmetic import hash_bits
from simple_rl_envs.making import make_parallel, make_vector
from simple_rl_envs.wrappers import ToGymnasiumVector, ToPettingZooParallel
from support import ids
from support.echo import echo_with
from support.random_rules import Arbitrary

SEED = 11
NEWEST = {find(env_id.rpartition("-v")[0]).id for env_id in ids.ALL}


def assert_close(got, expected, tolerance=1e-6):
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert a.shape == np.shape(b)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def play(env, params, actions, rows):
    """The first observations, and the results of each step without the state."""

    def one(key, own_actions):
        def step(state, action):
            obs, state, *rest = env.step(key, state, action, params)
            return state, (obs, *rest)

        obs, state = env.reset(key, params)
        return obs, jax.lax.scan(step, state, own_actions)[1]

    keys = jax.vmap(jax.random.key)(SEED + np.arange(rows))
    return jax.device_get(jax.jit(jax.vmap(one, (0, 1), (0, 1)))(keys, actions))


def assert_same_as_vector(env, params, vector, steps=40, tolerance=1e-6):
    vector.action_space.seed(0)
    actions = [vector.action_space.sample() for _ in range(steps)]
    stacked = jax.tree.map(lambda *parts: np.stack(parts), *actions)
    first, results = play(env, params, stacked, vector.num_envs)
    expected = vector.reset(seed=SEED)[0]
    assert_close(first, expected, tolerance)
    assert [x.dtype for x in jax.tree.leaves(first)] == [x.dtype for x in jax.tree.leaves(expected)]
    ends = 0
    for t, action in enumerate(actions):
        *got, info = jax.tree.map(lambda column, t=t: column[t], results)
        *expected, infos = vector.step(action)
        assert_close(got, expected, tolerance)
        assert ("action_mask" in info) == ("action_mask" in infos)
        if "action_mask" in infos:
            assert_close(info["action_mask"], infos["action_mask"])
        for row in np.flatnonzero(expected[2] | expected[3]):
            final = jax.tree.map(lambda x, row=row: x[row], info["final_observation"])
            assert_close(final, infos["final_obs"][row], tolerance)
            ends += 1
    assert ends


def assert_id_is_the_same(env_id, limit=25, rows=8, steps=40, **options):
    vector = make_vector(env_id, limit, num_envs=rows, autoreset_mode="SameStep", **options)
    assert_same_as_vector(*make(env_id, max_steps=limit, **options), vector, steps)


@ids.over([env_id for env_id in ids.GYMNASIUM if env_id in NEWEST])
def test_one_agent(env_id):
    assert_id_is_the_same(env_id)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Hybrid", {"flatten_hybrid": True, "action_bounds": (-2, 6), "step_size": 0.5}),
        ("Masked", {"branches": (4, 5), "flatten_branched": True}),
        ("Masked", {"branches": (4, 5), "flatten_hybrid": True}),
        ("Goal", {"num_visual": 1, "num_var_len": 1, "uint8_visual": True}),
        ("Visual", {"channels_first": True, "uint8_visual": False, "image_size": (9, 20)}),
        ("ProbeParts", {"actions": "hybrid", "variant": 3}),
    ],
)
def test_options(env_id, options):
    assert_id_is_the_same(env_id, **options)


@pytest.mark.parametrize("step_size", [0.1, 1 / 30])
def test_long_random_walks_end_in_the_same_step(step_size):
    assert_id_is_the_same("Memory", limit=5000, rows=32, steps=1500, step_size=step_size)


@pytest.mark.parametrize("env_id", ["Goal", "GoalDiscrete"])
def test_a_straight_walk_takes_as_many_steps_as_in_float64(env_id):
    sizes = [1 / n for n in range(1, 400)]
    sizes += [round(size, digits) for size in sizes[:60] for digits in (5, 6, 7)]
    env, params = make(env_id, max_steps=None)
    key, action = jax.random.key(0), jnp.ones((), env.action_space().dtype)

    def length(own):
        def step(state, _):
            _, state, _, terminated, _, _ = env.step(key, state, action, own)
            return state, terminated

        return jax.lax.scan(step, env.reset(key, own)[1], length=401)[1].argmax() + 1

    many = params.replace(step_size=sizes, max_steps_in_episode=[1000] * len(sizes))
    expected = [simple_rl_envs.make(env_id, step_size=size).task.steps_to_wall for size in sizes]
    assert jax.vmap(length)(many).tolist() == expected


def assert_same_as_parallel(env, parallel, episodes=6, tolerance=1e-6):
    """PettingZoo passes over steps in which nobody decides, and holds back silent agents' pay."""
    assert env.agents == parallel.possible_agents
    key, step = jax.random.key(SEED), jax.jit(env.step)
    obs, state = env.reset(key)
    for number, agent in enumerate(env.agents):
        parallel.action_space(agent).seed(number)
    for episode in range(episodes):
        expected, _ = parallel.reset(seed=None if episode else SEED)
        assert_close({agent: obs[agent] for agent in expected}, expected, tolerance)
        owed = dict.fromkeys(env.agents, 0.0)
        while parallel.agents:
            actions = {agent: parallel.action_space(agent).sample() for agent in env.agents}
            expected, paid, terminated, truncated, _ = parallel.step(actions)
            flags, due = np.zeros((2, env.num_agents), bool), False
            while not due:
                obs, state, rewards, dones, infos = jax.device_get(step(key, state, actions))
                flags |= [infos["terminated"], infos["truncated"]]
                owed = {agent: owed[agent] + rewards[agent] for agent in owed}
                due = infos["acting"].any()
            assert dones["__all__"] == (not parallel.agents)
            for agent in paid:
                owed[agent] -= paid[agent]
                own = flags[:, env.agents.index(agent)].tolist()
                assert own == [terminated[agent], truncated[agent]]
                assert dones[agent] == any(own)
                if parallel.agents:
                    assert_close(obs[agent], expected[agent], tolerance)
        assert list(owed.values()) == pytest.approx([0] * env.num_agents, abs=1e-5)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        *((env_id, {}) for env_id in ids.PETTINGZOO),
        ("Group", {"num_agents": 3, "step_size": 0.5, "max_steps": 5, "action_sizes": (1, 1)}),
        ("Group", {"num_agents": 3, "step_size": 0.5, "hold_finished": False}),
        ("Group", {"num_agents": 1}),
        ("Sacrifice", {"hold_finished": True}),
        ("Staggered", {"max_steps": 7}),
        ("Versus", {"team_sizes": (2, 1)}),
    ],
    ids=str,
)
def test_several_agents(env_id, options):
    options = {"max_steps": 100, **options}
    assert_same_as_parallel(make(env_id, **options)[0], make_parallel(find(env_id).id, **options))


def test_the_hash_gives_the_same_bits():
    keys = np.random.default_rng(0).integers(2**32, size=1000)
    assert np.array_equal(hash_bits(jnp.asarray(keys.astype(np.uint32))), mix(keys))


def test_a_large_bound_gives_the_same_draw():
    def start(self, agent, dice):
        agent.coin, agent.draw = 0, dice.below(1 + dice.below(2**31 - 1))

    task = echo_with(start=start)
    env, _ = make(task)
    states = jax.vmap(lambda seed: env.reset(jax.random.key(seed))[1])(np.arange(200))
    numpy = TaskEnvironment(task, num_envs=200, seed=0)
    numpy.reset()
    expected = [numpy._simulators[0].agent(slot).draw for slot in range(200)]
    assert env.agent(states)["draw"].tolist() == expected


@pytest.fixture
def x64():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


@pytest.mark.parametrize("recipe", range(4))
def test_random_rules_in_64_bits(recipe, x64):
    task = Arbitrary(recipe=recipe, sizes=(1 + recipe % 2 * 2,), silent=recipe == 3)
    env, params = make(task, max_steps=7)
    if task.members > 1:
        assert_same_as_parallel(env, ToPettingZooParallel(TaskEnvironment(task, max_steps=7)))
    else:
        options = {"autoreset_mode": "SameStep", "max_episode_steps": 7}
        vector = ToGymnasiumVector(TaskEnvironment(task, num_envs=4), **options)
        assert_same_as_vector(env, params, vector)
