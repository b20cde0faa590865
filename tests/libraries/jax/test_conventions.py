"""The wrappers of gymnax and JaxMARL take the environments, and bad input is never silent."""

import pickle
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import serialization
from gymnax.wrappers.gym import GymnaxToGymWrapper
from gymnax.wrappers.purerl import FlattenObservationWrapper, LogWrapper
from jaxmarl.wrappers import baselines

from simple_rl_envs import SimpleRLError
from simple_rl_envs.envs.rules import Outcome, cos, exp, floor, lookup, sin, sqrt
from simple_rl_envs.jax import make, spaces
from support import ids
from support.echo import echo_with, paying
from support.manual import ROOT, blocks, run_blocks

KEY = jax.random.key(0)


def test_gymnax_wrappers_log_the_experts_return():
    env, params = make("Goal", num_vector=0, num_var_len=1)
    env = LogWrapper(FlattenObservationWrapper(env))
    obs, state = env.reset(KEY, params)
    assert obs.shape == env.observation_space(params).shape == (50,)
    for key in jax.random.split(KEY, 5):
        obs, state, _, terminated, _, info = env.step(key, state, obs[:1], params)
    assert (terminated, info["discount"], info["returned_episode_lengths"]) == (True, 0, 5)
    assert info["returned_episode_returns"] == pytest.approx(1.02)


def test_the_legacy_step_merges_the_flags_and_old_keys_work():
    env, params = make("GoalDiscrete", legacy_step=True, max_steps=1)
    key = jax.random.PRNGKey(0)
    _, state, reward, done, info = env.step(key, env.reset(key)[1], 1, params)
    assert (done, info["terminated"], info["truncated"], state.time) == (True, False, True, 0)
    assert (reward, env.num_actions) == (np.float32(-0.01), 2)


def test_jaxmarl_wrappers_log_the_experts_return():
    env = baselines.LogWrapper(make("Group", num_agents=3)[0])
    obs, state = env.reset(KEY)
    for key in jax.random.split(KEY, 5):
        actions = {agent: (obs[agent] > 0).astype(int) for agent in env.agents}
        obs, state, _, dones, infos = env.step(key, state, actions)
    assert dones["__all__"]
    assert infos["returned_episode_returns"].tolist() == pytest.approx([1.02] * 3)
    assert {column.shape for column in infos.values()} == {(3,)}  # The baselines reshape them all.


def test_jaxmarls_rollout_manager_takes_teams():
    env = baselines.CTRolloutManager(make("Versus")[0], batch_size=4)
    _, state = env.batch_reset(KEY)
    actions = {agent: env.batch_sample(KEY, agent) for agent in env.agents}
    _, _, rewards, dones, _ = env.batch_step(KEY, state, actions)
    assert rewards["versus_team1_0"].shape == dones["__all__"].shape == (4,)


def test_reset_state_is_where_an_ended_episode_restarts():
    env, params = make("Versus", rounds=1)
    _, chosen = env.reset(KEY, params.replace(rounds=7))
    actions = dict.fromkeys(env.agents, 0)
    assert env.agent(env.step(KEY, env.reset(KEY)[1], actions, chosen)[1])["rounds"][0] == 7
    later = env.step(KEY, env.reset(KEY)[1], actions, params=params.replace(rounds=3))[1]
    assert env.agent(later)["rounds"][0] == 3


def test_the_key_of_each_step_decides_its_draws():
    env, params = make("Masked")
    _, state = env.reset(KEY)
    step = jax.vmap(env.step, (0, None, None, None))
    _, states, *_, info = step(jax.random.split(KEY, 3000), state, 0, params)
    assert info["action_mask"].mean(0).tolist() == pytest.approx([1 / 3] * 6, abs=0.04)
    assert np.array_equal(jax.vmap(env.action_mask)(states), info["action_mask"])


@pytest.mark.parametrize("with_gymnax", [True, False])
def test_samples_lie_in_their_spaces_and_can_be_played(with_gymnax, monkeypatch):
    if not with_gymnax:
        monkeypatch.setitem(sys.modules, "gymnax", None)
    env, params = make("Hybrid", num_var_len=1)
    assert isinstance(env.action_space(params), spaces.Dict) != with_gymnax
    action = env.action_space(params).sample(KEY)
    obs, state, reward, *_ = env.step(KEY, env.reset(KEY)[1], action, params)
    assert env.action_space(params).contains(action)
    assert not env.action_space(params).contains({**action, "discrete": jnp.array([2])})
    assert env.observation_space(params).contains(obs)
    assert reward == np.float32(-0.01)
    assert jax.tree.all(jax.tree.map(np.array_equal, env.get_obs(state), obs))


@ids.over(ids.ALL)
def test_no_id_leaves_the_compiled_program(env_id):
    assert not make(env_id)[0].paints_on_host


@pytest.mark.parametrize(
    "paint",
    [lambda signals: np.float32([0.25, 0.75])[signals.astype(int)], lambda x: np.sin(x) / 2 + 0.25],
)
def test_a_paint_that_needs_numpy_is_called_back(paint):
    env, _ = make(echo_with(paint=lambda self, signals: [paint(signals)]))
    obs, states = jax.vmap(jax.vmap(env.reset))(jax.random.split(KEY, (3, 5)))
    assert env.paints_on_host
    assert np.array_equal(obs, paint(np.float32(env.agent(states)["coin"])[..., None]))


def test_params_change_the_next_episode_and_the_limit_at_once():
    env, params = make("GoalDiscrete", step_size=0.5)
    new = pickle.loads(pickle.dumps(params.replace(step_size=1.0)))
    (_, state), ends = env.reset(KEY, params), []
    for _ in range(4):
        _, state, _, terminated, _, _ = env.step(KEY, state, 1, new)
        ends.append(bool(terminated))
    assert ends == [False, True, True, True]
    assert env.step(KEY, env.reset(KEY)[1], 1, params.replace(max_steps_in_episode=1))[4]


def test_mathematics():
    def reward(agent, action, dice):
        x = agent.rounds / 3
        return sqrt(x) + exp(x) + sin(x) * cos(x) + floor(-x) + x**1.5 + x**2

    env, _ = make(paying(reward))
    x = 4 / 3
    expected = x**0.5 + np.exp(x) + np.sin(x) * np.cos(x) - 2 + x**1.5 + x**2
    assert env.step(KEY, env.reset(KEY)[1], 0)[2] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "action", "message"),
    [
        ("GoalDiscrete", 2, "not an option"),
        ("Goal", np.nan, "not finite"),
        (paying(lambda agent, *_: lookup([1, 2], agent.rounds)), 0, "outside its table"),
        (paying(lambda agent, *_: agent.rounds * 2**30), 0, "32 bits"),
        (paying(lambda agent, *_: agent.rounds < 2**40), 0, "32 bits"),
    ],
)
def test_an_error_at_run_time_turns_rewards_to_nan_and_can_be_raised(task, action, message):
    env, _ = make(task, max_steps=1)
    _, state = env.reset(KEY)
    env.check(state)
    for given in (action, 0):
        _, state, reward, *_ = env.step(KEY, state, given)
        assert np.isnan(reward)
    with pytest.raises(SimpleRLError, match=message):
        env.check(state)


def step(env_id, action):
    env, _ = make(env_id)
    return env.step(KEY, env.reset(KEY)[1], action)


def frozen_params():
    return make(echo_with(step=lambda self, agent, *_: Outcome(0, agent.age > self.rounds)))[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make("Goal", stepsize=1), "Did you mean 'step_size'"),
        (lambda: make("Goal", num_envs=4), "jax.vmap"),
        (lambda: make("Group", legacy_step=True), "unexpected keyword argument 'legacy_step'"),
        (lambda: make("Masked", rounds=2**40), "32 bits"),
        (lambda: make("Goal")[1].replace(step_size=-1), "greater than 0"),
        (lambda: make("Goal")[1].replace(num_vector=2), "unexpected keyword argument"),
        (lambda: setattr(make("Goal")[1], "step_size", 1), "params.replace"),
        (lambda: frozen_params().replace(rounds=9), "Write agent.rounds"),
        (lambda: jax.jit(lambda n: frozen_params().replace(rounds=n))(9), "Write agent.rounds"),
        (lambda: make("Goal")[0].reset(jax.random.split(KEY)), "jax.vmap"),
        (lambda: make(echo_with(observe=lambda *_: [0, 1])), "returns 2 values"),
        (lambda: step("GoalDiscrete", 0.5), "must hold integers"),
        (lambda: step("Goal", jnp.zeros(4)), "must have 1 elements"),
        (lambda: step("Hybrid", jnp.zeros(2)), "flatten_hybrid"),
        (lambda: step("Group", {"agent_0": 0}), "an action for each"),
        (lambda: step("Group", {"agent_0": 0, "agent1": 0}), "Did you mean 'agent_1'"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(SimpleRLError, match=message):
        call()


def test_the_manual(monkeypatch, tmp_path):
    page = ROOT / "docs" / "jax.md"
    assert blocks(page, "python")
    run_blocks(page, blocks(page, "python"), monkeypatch, tmp_path)


@pytest.mark.parametrize("env_id", ["Hybrid", "GoalDiscrete"])
def test_gymnax_takes_any_actions_to_gymnasium(env_id):
    env = GymnaxToGymWrapper(*make(env_id, action_sizes=(int(env_id == "Hybrid"), 2)))
    env.reset(seed=0)
    assert env.step(env.action_space.sample())[1] == np.float32(-0.01)


def through_flax(tree):
    return serialization.from_bytes(jax.tree.map(np.zeros_like, tree), serialization.to_bytes(tree))


@pytest.mark.parametrize("copy", [through_flax, lambda tree: pickle.loads(pickle.dumps(tree))])
def test_states_and_params_can_be_stored_and_replaced(copy):
    env, params = make("Goal")
    params = params.replace(step_size=0.5)
    state = env.step(KEY, env.reset(KEY, params)[1], jnp.ones(1), params)[1]
    state, params = copy((state, params))
    assert (env.agent(state)["position"], params.step_size) == (0.5, 0.5)
    assert env.step(KEY, state.replace(time=state.time + 98), jnp.zeros(1), params)[4]


def test_one_agent_follows_jaxmarl_on_request():
    env, _ = make("ProbeBandit", multi_agent=True)
    _, _, rewards, dones, _ = env.step(KEY, env.reset(KEY)[1], {"agent_0": 0})
    assert (rewards, dones) == ({"agent_0": 1}, {"agent_0": False, "__all__": False})
