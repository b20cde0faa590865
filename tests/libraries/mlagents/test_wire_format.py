"""Our messages and decoder against ML-Agents' own, on the same bytes. Nothing here listens."""

from functools import partial
from uuid import UUID

import numpy as np
import pytest
from mlagents.trainers.demo_loader import load_demonstration
from mlagents_envs import rpc_utils
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.environment import UnityEnvironment as TheirEnvironment
from mlagents_envs.side_channel import OutgoingMessage
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.raw_bytes_channel import RawBytesChannel
from mlagents_envs.side_channel.side_channel_manager import SideChannelManager
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from simple_rl_envs import make
from simple_rl_envs.envs.protocol.specs import own_spec
from simple_rl_envs.unity import messages, serve
from simple_rl_envs.unity.decoding import AgentTable, SceneReader, decode_actions
from simple_rl_envs.unity.encoding import encode_actions, encode_brain, encode_steps
from simple_rl_envs.unity.parameters import EnvironmentParameters
from simple_rl_envs.wrappers.mlagents import ToMLAgents
from support.ids import TASKS, over
from support.manual import ROOT
from support.unity import NAME, Script, agent, editor, message, pngs, report

RECORDINGS = ROOT.parent / "shared" / "unity-recordings"
SPEC = make("Hybrid", action_sizes=(2, 2)).task.spec.action_spec


def theirs(ours):
    return UnityMessageProto.FromString(ours.SerializeToString())


def their_steps(output, name=NAME):
    (brain,) = output.rl_initialization_output.brain_parameters
    agents = output.rl_output.agentInfos[name].value
    spec = rpc_utils.behavior_spec_from_proto(brain, agents[0])
    return spec, rpc_utils.steps_from_proto(agents, spec)


def our_steps(data):
    reader = SceneReader()
    reader.read(messages.parse(data).output)
    return reader.specs[NAME], reader.steps(NAME)


def assert_agree(ours, others):
    for own, other in zip(ours, others, strict=True):
        for field in ("reward", "agent_id", "group_id", "group_reward", "interrupted"):
            np.testing.assert_array_equal(getattr(own, field, 0), getattr(other, field, 0))
        for a, b in zip(own.obs, other.obs, strict=True):
            assert (a.shape, a.dtype) == (b.shape, b.dtype)
            np.testing.assert_allclose(a, b, atol=2e-7, rtol=0)  # Means of channels are rounded.
    np.testing.assert_equal(ours[0].action_mask, others[0].action_mask)


def without_bounds(spec):
    """ML-Agents' specs have none, and ours knows those of a PNG."""
    observations, actions = own_spec(spec)
    return [item._replace(low=None, high=None) for item in observations], actions


@over(TASKS)
def test_each_reads_the_steps_that_the_other_wrote(env_id):
    base = make(env_id, num_envs=3, max_steps=4, seed=0)
    env, behavior = ToMLAgents(base), next(iter(base.behavior_specs))
    env.reset()
    for _ in range(9):
        env.step()
        if not any(base.get_steps(behavior)):
            continue
        written = message()
        encode_brain(written.output.initialization.brains.add(), NAME, base.task.spec.action_spec)
        agents = written.output.rl.behaviors.add(name=NAME).agents
        for steps in base.get_steps(behavior):
            encode_steps(agents, base.task.spec, steps)
        read = theirs(written)
        read.DiscardUnknownFields()
        for spec, steps in (their_steps(read.unity_output), our_steps(read.SerializeToString())):
            assert without_bounds(spec) == without_bounds(env.behavior_specs[behavior])
            assert_agree(steps, env.get_steps(behavior))


@pytest.mark.parametrize(
    ("channels", "mapping"),
    [(1, []), (4, []), (6, []), (2, [0, 0, 0, 1, 1, 1]), (1, [-1] * 5 + [0])],
)
def test_both_decode_joined_and_mapped_pngs_alike(channels, mapping):
    pixels = np.random.default_rng(0).integers(256, size=(7, 9, 6), dtype=np.uint8)
    written = report(agent(0, pngs(pixels, (channels, 7, 9), channel_mapping=mapping)))
    _, expected = their_steps(theirs(written).unity_output)
    assert_agree(our_steps(written.SerializeToString())[1], expected)


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason=f"Needs ML-Agents' files in {RECORDINGS}.")
@pytest.mark.parametrize("name", ["ExpertBasic", "test", "testdcvis"])
def test_both_decode_what_a_real_unity_recorded_alike(name):
    spec, records, _ = load_demonstration(str(RECORDINGS / f"{name}.demo"))
    written = UnityMessageProto()
    agents = written.unity_output.rl_output.agentInfos[NAME].value
    agents.extend(record.agent_info for record in records)
    (behavior,) = messages.parse(written.SerializeToString()).output.rl.behaviors
    ours = AgentTable(NAME, own_spec(spec), behavior.agents.rows).steps()
    if name == "testdcvis":  # Its channels come last, which ML-Agents 1.1 no longer reads.
        spec.observation_specs[0] = spec.observation_specs[0]._replace(shape=(3, 84, 84))
        for info in agents:
            info.observations[0].shape[:] = (3, 84, 84)
        for batch in ours:
            batch.obs[0] = np.moveaxis(batch.obs[0], -1, 1)
    assert ours[0].obs[0].any()
    assert_agree(ours, rpc_utils.steps_from_proto(agents, spec))


def test_each_reads_the_actions_that_the_other_wrote():
    action = SPEC.random_action(3, rng=0)
    written = messages.new_message()
    encode_actions(written.input.rl.behaviors.add(name=NAME).actions, action, old=True)
    sender = TheirEnvironment.__new__(TheirEnvironment)  # Without its server.
    sender._env_state, sender._side_channel_manager = {NAME: ["abc"]}, SideChannelManager([])
    expected = UnityMessageProto(header={"status": 200})
    batch = ActionTuple(action.continuous, action.discrete)
    expected.unity_input.CopyFrom(sender._generate_step_input({NAME: batch}))
    assert theirs(written) == expected
    (behavior,) = messages.parse(expected.SerializeToString()).input.rl.behaviors
    np.testing.assert_equal(vars(decode_actions(NAME, SPEC, behavior.actions.rows)), vars(action))


def test_our_handshake_and_settings_are_what_theirs_would_be():
    script = Script(message())
    with editor(script, seed=4, num_areas=6) as env:
        env.set_parameters(mass=2.5)
        env.set_time_scale(20)
        env.reset()
    greeting, reset, _ = (theirs(reply).unity_input for reply in script.replies)
    settings, capabilities = (
        greeting.rl_initialization_input,
        TheirEnvironment._get_capabilities_proto(),
    )
    capabilities.trainingAnalytics = False
    assert (settings.seed, settings.num_areas, settings.capabilities) == (4, 6, capabilities)
    assert settings.communication_version == TheirEnvironment.API_VERSION
    parameters, engine = EnvironmentParametersChannel(), EngineConfigurationChannel()
    parameters.set_float_parameter("mass", 2.5)
    engine.set_configuration_parameters(time_scale=20)
    expected = SideChannelManager([parameters, engine]).generate_side_channel_messages()
    assert (reset.rl_input.command, reset.rl_input.side_channel) == (1, expected)


def test_their_channel_objects_receive_from_our_client():
    sending = RawBytesChannel(UUID(int=1)), StatsSideChannel()
    sending[0].send_raw_data(b"hello")
    statistic = OutgoingMessage()
    statistic.write_string("Goals")
    statistic.write_float32(3)
    statistic.write_int32(2)
    sending[1].queue_message_to_send(statistic)
    data = bytes(SideChannelManager(sending).generate_side_channel_messages())
    raw, stats = RawBytesChannel(UUID(int=1)), StatsSideChannel()
    with editor(Script(report(agent(), side_channel=data)), side_channels=[raw, stats]) as env:
        env.reset()
        assert env.take_statistics() == {"Goals": 3}
    assert raw.get_and_clear_received_messages() == [b"hello"]
    assert [(value, how.name) for value, how in stats.get_and_reset_stats()["Goals"]] == [
        (3, "SUM")
    ]


def test_their_channel_object_sets_our_players_parameter():
    scene, channel = make("Goal"), EnvironmentParametersChannel()
    channel.set_float_parameter("step_size", 0.1)
    with editor(partial(serve, lambda **_: scene), side_channels=[channel]) as env:
        env.reset()
    assert scene.parameters == {"step_size": 0.1}


@pytest.mark.parametrize(
    ("sampler", "arguments", "mean", "deviation"),
    [
        ("uniform", (0.2, 0.8), 0.5, 0.173),
        ("gaussian", (0.4, 0.05), 0.4, 0.05),
        ("multirangeuniform", ([(0.1, 0.2), (0.8, 0.9)],), 0.5, 0.351),
    ],
)
def test_our_player_draws_from_their_samplers(sampler, arguments, mean, deviation):
    env, channel, values = make("Goal"), EnvironmentParametersChannel(), []
    parameters, manager = EnvironmentParameters(env), SideChannelManager([channel])
    getattr(channel, f"set_{sampler}_sampler_parameters")("step_size", *arguments, seed=0)
    for _ in range(2000):
        parameters.receive(bytes(manager.generate_side_channel_messages()))
        values.append(env.parameters["step_size"])
    assert (np.mean(values), np.std(values)) == pytest.approx((mean, deviation), rel=0.06)
