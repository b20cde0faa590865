"""Our player, driven by our client, against the same environment in this process."""

import socket
from functools import partial

import gymnasium
import numpy as np
import pytest

from simple_rl_envs import Curriculum, SimpleRLError, make
from simple_rl_envs.checks import check_protocol
from simple_rl_envs.envs import ActionTuple
from simple_rl_envs.unity import UnityError, UnityTimeoutError, messages, serve
from simple_rl_envs.unity.listener import Listener
from simple_rl_envs.unity.parameters import EnvironmentParameters
from simple_rl_envs.unity.side_channels import ENGINE, PARAMETERS
from simple_rl_envs.wrappers import FromGymnasium
from support.ids import ALL, over
from support.same import assert_same
from support.unity import editor, framed


def maker(env_id, **options):
    return lambda seed, num_areas: make(env_id, seed=seed, num_envs=num_areas, **options)


def assert_same_steps(remote, local, steps=12):
    rng = np.random.default_rng(0)
    names = {name: name if "?" in name else f"{name}?team=0" for name in local.behavior_specs}
    for step in range(steps):
        for env in (remote, local):
            env.step() if step % 10 else env.reset()
        while not any(any(local.get_steps(name)) for name in names):
            local.step()  # Unity sends no empty message.
        for name, wire_name in names.items():
            decisions, terminals = local.get_steps(name)
            spec = local.behavior_specs[name].action_spec
            idle = [np.zeros((len(decisions), size), bool) for size in spec.discrete_branches]
            decisions.action_mask = (decisions.action_mask or idle or None) if decisions else None
            assert_same(remote.get_steps(wire_name), (decisions, terminals))
            action = spec.random_action(len(decisions), rng)
            local.set_actions(name, action)
            remote.set_actions(wire_name, action)


@over(ALL)
def test_every_id_gives_the_same_steps(env_id):
    turned = {"channels_first": True} if "Visual" in env_id else {}  # As a player sends images.
    local = make(env_id, seed=5, num_envs=2, max_steps=7, **turned)
    with editor(partial(serve, maker(env_id, max_steps=7)), seed=5, num_areas=2) as remote:
        assert_same_steps(remote, local)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Visual", {"channels": 1, "channels_first": True}),
        ("Visual", {"channels": 7, "channels_first": True}),
        ("Hybrid", {"num_visual": 1, "num_var_len": 1, "goal_indices": [0]}),
        ("Goal", {"brain_names": ["A", "B?team=2"]}),
    ],
)
def test_several_observations_and_behaviors_and_any_number_of_channels(env_id, options):
    with editor(partial(serve, maker(env_id, **options))) as remote:
        assert_same_steps(remote, make(env_id, seed=0, **options), steps=4)


def test_any_base_env_can_be_served():
    def make_env(seed, num_areas):
        env = FromGymnasium(gymnasium.make("CartPole-v1"))
        env.reset(seed=seed)
        return env

    with editor(partial(serve, make_env), seed=2) as remote:
        assert_same_steps(remote, make_env(2, 1))


def test_the_protocol_check_passes_and_does_not_expect_a_seed_to_work():
    with editor(partial(serve, maker("Hybrid", max_steps=5)), num_areas=2) as env:
        report = check_protocol(env, episodes=2)
    assert report.passed, str(report)


def test_a_curriculum_drives_the_scene():
    criteria = {"threshold": 0.5, "min_lesson_length": 2, "signal_smoothing": False}
    lessons = [{"value": 0.5, "completion_criteria": criteria}, {"value": 0.25}]
    curriculum, ends = Curriculum({"step_size": {"curriculum": lessons}}), []
    with editor(partial(serve, maker("Goal"))) as scene:
        env = curriculum.wrap(scene)
        env.reset()
        (name,) = env.behavior_specs
        for step in range(1, 15):
            env.set_actions(name, ActionTuple(env.get_steps(name)[0].obs[0]))
            env.step()
            ends += [step] * len(env.get_steps(name)[1])
    assert ends == [2, 4, 6, 10, 14]  # The third episode had begun when its lesson ended.


def drawn(env_id, name, layout, *values, count=300):
    """The parameter's values in as many steps after one message."""
    env, seen = make(env_id), []
    parameters = EnvironmentParameters(env)
    message = framed(ENGINE, "if", 2, 20) + framed(PARAMETERS, f"s{layout}", name.encode(), *values)
    for data in [message, *[b""] * (count - 1)]:
        parameters.receive(data)
        seen.append(env.parameters[name])
    return np.array(seen)


def test_a_constant_arrives_as_it_was_written():
    assert set(drawn("Goal", "step_size", "if", 0, 0.01)) == {0.01}
    assert set(drawn("Masked", "rounds", "if", 0, 3.0)) == {3}


def test_the_uniform_sampler_follows_its_seed():
    one, again, other = (drawn("Goal", "step_size", "iiiff", 1, s, 0, 0.1, 0.3) for s in (4, 4, -1))
    assert 0.1 <= one.min() < 0.11 < 0.29 < one.max() <= 0.3
    assert one.tolist() == again.tolist() != other.tolist()
    assert set(drawn("Masked", "rounds", "iiiff", 1, 0, 0, 2, 4)) == {2, 3, 4}


def test_the_gaussian_sampler_draws_again_what_the_task_refuses():
    narrow = drawn("Goal", "step_size", "iiiff", 1, 0, 1, 0.5, 0.05)
    assert (narrow.mean(), narrow.std()) == pytest.approx((0.5, 0.05), abs=0.01)
    assert drawn("Goal", "step_size", "iiiff", 1, 0, 1, 0.1, 0.2).min() > 0
    assert set(drawn("Masked", "rounds", "iiiff", 1, 0, 1, 5, 0.3)) == {4, 5, 6}


def test_the_sampler_of_ranges_weighs_them_by_length():
    values = drawn("Goal", "step_size", "iiiiffff", 1, 0, 2, 4, 0.1, 0.2, 0.6, 0.9)
    assert not ((values > 0.2) & (values < 0.6)).any()
    assert (values >= 0.6).mean() == pytest.approx(0.75, abs=0.1)


def test_a_constant_replaces_a_sampler():
    env = make("Goal")
    parameters = EnvironmentParameters(env)
    parameters.receive(framed(PARAMETERS, "siiiff", b"step_size", 1, 0, 0, 0.1, 0.3))
    parameters.receive(framed(PARAMETERS, "sif", b"step_size", 0, 0.5))
    assert env.parameters == {"step_size": 0.5}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (("if", 0, -1), "step_size must be"),
        (("if", 0, np.nan), "step_size must be finite"),
        (("iiiff", 1, 0, 0, -2, -1), "100 draws of step_size in a row were refused"),
        (("iiiff", 1, 0, 0, 0.3, 0.1), "from low to high"),
        (("iiiif", 1, 0, 2, 1, 0.1), "must be pairs"),
        (("iii", 1, 0, 7), "unknown sampler 7"),
        (("i", 2), "unknown kind 2"),
        (("i", 0), "needs 4 more bytes"),
    ],
)
def test_a_bad_parameter(values, words):
    with pytest.raises(SimpleRLError, match=words):
        drawn("Goal", "step_size", *values)


def test_both_ends_hear_of_a_misspelt_parameter():
    words = "Unknown environment parameter 'stepsize'. Did you mean 'step_size'"

    def player(port):
        with pytest.raises(SimpleRLError, match=words):
            serve(maker("Goal"), port)

    with editor(player) as env:
        env.set_parameters(stepsize=0.5)
        with pytest.raises(UnityError, match=f"The player has stopped. {words}"):
            env.reset()


def test_no_trainer():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # It does not listen, and keeps others off the port.
        with pytest.raises(UnityTimeoutError, match="No trainer answered on port"):
            serve(maker("Goal"), ours.getsockname()[1], timeout_wait=0.2)


def command(**input):
    return messages.UnityMessage(header={"status": 200}, input=input)


def actions(*rows, name="Simple?team=0"):
    return command(rl={"behaviors": [{"name": name, "actions": {"rows": rows}}]})


def obey(*replies, **options):
    """Run a player of GoalDiscrete against a trainer that gives these replies."""
    listener = Listener("127.0.0.1", 0)
    try:
        for reply in replies:
            listener.reply(reply)
        serve(maker("GoalDiscrete", **options), listener.port, editor=False)
    finally:
        listener.close()


HELLO = command(initialization={"communication_version": "1.2.0"})
RESET = command(rl={"command": 1})


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([command(initialization={"communication_version": "2.0.0"})], "trainer speaks version"),
        ([messages.closing_message()], "turned this player away"),
        ([HELLO, command(rl={"command": 0})], r"reset\(\) first"),
        ([HELLO, command(rl={"command": 9})], "its command is 9"),
        ([HELLO, RESET, actions()], "0 actions for the 1 deciding agents"),
        (
            [HELLO, RESET, actions({}, name="Other")],
            "1 actions for the 0 deciding agents of 'Other",
        ),
        ([HELLO, RESET, actions({"discrete": [0, 0]})], "2 discrete values, not 0 and 1"),
        ([HELLO, RESET, actions({"discrete": [2]})], "must be from 0 to 1"),
    ],
)
def test_a_bad_trainer(replies, words):
    with pytest.raises(SimpleRLError, match=words):
        obey(*replies)


def test_a_trainer_that_keeps_grpcs_limit_as_ml_agents_does(monkeypatch):
    monkeypatch.setattr("simple_rl_envs.unity.listener.NO_SIZE_LIMIT", [])
    with pytest.raises(UnityError, match="ML-Agents takes 4 MB at most"):
        obey(HELLO, RESET, num_visual=1, vis_obs_size=(3, 700, 700))


def test_the_command_to_quit(caplog):
    with caplog.at_level("INFO"):
        obey(HELLO, RESET, actions({"discrete": [1]}), command(rl={"command": 2}))
    assert caplog.messages[-2:] == [
        "Connected, with seed 0 and num_areas 1.",
        "The trainer has left.",
    ]
