"""The trace on our own trainers in Flax."""

import flax.linen as nn
import gymnasium as gym
import jax
import jax.numpy as jnp
import jax_ppo
import numpy as np
import optax
import pytest

from simple_rl_envs.checks import check_trainer
from simple_rl_envs.checks.trainer.trace.recording import Options
from simple_rl_envs.checks.trainer.trace.session import Session
from simple_rl_envs.checks.trainer.trace.stand_in.marked_env import make_marked_env
from support import flax_trainers
from support.flax_trainers import about
from support.trainers.common import Variations


def traced(line):
    """The trace, from a line such as "pure_ppo continuous: seeds"."""
    setup, _, names = line.partition(":")
    (name, *words), has = setup.split(), Variations(names)

    def train(task):
        getattr(flax_trainers, name)(task, has)

    actions = "continuous" if "continuous" in words else "discrete"
    features = ["masks"] * has("masks")
    report = check_trainer(train, actions=actions, features=features, methods=["trace"])
    assert not has.unused, report
    return report.trace


DQN = {"gamma": 0.9, "bootstraps_from": "target", "tau": 1, "target_period": 20}
PPO = {"gae_lambda": 0.9, "clip": 0.2, "entropy_coef": 0.01, "max_grad_norm": 0.1}


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("dqn", DQN | {"next_value": "max", "learning_rate": 0.01}),
        ("dqn: dueling double huber", DQN | {"next_value": "double", "value_loss": "huber"}),
        ("dqn: own-sgd", DQN),
        ("dqn: no-jit", DQN),
        ("td3 continuous", {"next_value": "actor", "twins": "min", "tau": 0.05}),
        ("pure_ppo: masks five-results", PPO | {"at_truncation": "next"}),
        ("pure_ppo continuous: seeds", PPO | {"batch_size": 64}),
    ],
)
def test_a_sound_trainer_passes_with_its_own_figures(line, rule):
    trace = traced(line)
    assert trace.status == "passed", trace.reason
    assert {name: trace.rule[name] for name in rule} == about(rule)


@pytest.mark.parametrize(
    ("line", "faults"),
    [
        ("dqn: one-done-flag", ["truncation-as-terminal"]),
        ("dqn: undetached", ["target-not-detached"]),
        ("td3 continuous: larger", ["twin-critic-unused"]),
        ("pure_ppo: masks five-results entropy-sign", ["entropy-wrong"]),
    ],
)
def test_a_bug_is_named_at_a_line_of_the_trainer(line, faults):
    trace = traced(line)
    assert list(trace.faults) == faults, trace.reason
    assert flax_trainers.__file__ in trace.findings[0].where


def test_steps_that_are_thrown_away_are_no_learning():
    trace = traced("dqn: step-dropped")
    assert list(trace.faults) == ["no-learning"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("pure_ppo: ahead-of-time", "compiled ahead of time"),
        ("pure_ppo continuous: by-hand", "written out by hand"),
    ],
)
def test_what_cannot_be_read_is_not_seen_with_the_cause(line, cause):
    trace = traced(line)
    assert trace.status == "not seen"
    assert cause in trace.reason


def test_networks_of_plain_arrays_are_not_seen_before_a_step_is_taken():

    trace = check_trainer(jax_ppo.train, methods=["trace"]).trace
    assert (trace.status, trace.steps) == ("not seen", 0)
    assert "only Flax's are read" in trace.reason


@pytest.fixture
def session():
    """A trace that never ends by itself."""
    session = Session(lambda: None, Options())
    yield session
    session.close()


def begin(session):

    spaces = gym.spaces.Box(0, 1, (3,)), gym.spaces.Discrete(2)
    make_marked_env(gym, session, *spaces).reset()


NETWORK, ROWS = flax_trainers.Network(2), np.linspace(0, 1, 12, dtype="f4").reshape(4, 3)


def loss(params):
    return jax.nn.log_softmax(NETWORK.apply(params, ROWS))[:, 0].mean()


def descended(params):
    optimizer = optax.chain(optax.clip_by_global_norm(0.1), optax.adam(0.01))

    def step(carry, _):
        (value, aux), gradients = jax.value_and_grad(
            lambda own: (loss(own), {"rate": 0.5, "none": None}), has_aux=True
        )(carry[0])
        change, moments = optimizer.update(gradients, carry[1])
        return (optax.apply_updates(carry[0], change), moments), (value, aux)

    return jax.lax.scan(step, (params, optimizer.init(params)), length=3, reverse=True)


def until_low(params, limit):
    def step(carry):
        return carry[0] + 1, jax.tree.map(jnp.subtract, carry[1], jax.grad(loss)(carry[1]))

    return jax.lax.while_loop(lambda carry: carry[0] < limit, step, (0, params))


def recurrent(params):
    cell = nn.RNN(nn.SimpleCell(2))
    own = cell.init(jax.random.key(0), ROWS[None])
    return jax.grad(lambda own: cell.apply(own, ROWS[None]).sum())(own)


def branching(params):
    return jax.grad(lambda own: loss(own) if loss(own) < 0 else 0.0)(params)


@pytest.mark.parametrize(
    ("program", "trouble"),
    [
        (descended, ""),
        (lambda params: jax.vmap(until_low, (None, 0))(params, jnp.arange(3)), ""),
        (lambda params: jax.jit(jax.grad(jax.checkpoint(loss)))(params), ""),
        (lambda params: jax.vjp(jax.jit(loss), params)[1](1.0), "no loss was differentiated"),
        (lambda params: jax.jvp(jax.jit(jax.grad(loss)), [params], [params]), "of a gradient"),
        (lambda params: jax.pmap(lambda _: jax.grad(loss)(params))(np.zeros(1)), "pmap"),
        (jax.jit(recurrent), "recurrent"),
        (branching, "branches on its own values"),
    ],
)
def test_the_hooks_change_no_number(session, program, trouble):
    params = NETWORK.init(jax.random.key(0), ROWS)
    due = program(params)
    begin(session)
    found = program(params)
    assert trouble in session.recorder.trouble
    assert bool(session.recorder.updates) == (not trouble)
    assert jax.tree.structure(found) == jax.tree.structure(due)
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(due), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-7, strict=True)


def test_every_hook_is_taken_out(session):
    def state():
        program = str(jax.make_jaxpr(jitted)(params))
        return nn.Dense.__call__, jax.value_and_grad, optax.apply_updates, "simple_rl" in program

    jitted, params = jax.jit(loss), NETWORK.init(jax.random.key(0), ROWS)
    before = state()
    begin(session)
    assert all(now != then for now, then in zip(state(), before, strict=True))
    session.close()
    assert state() == before
