"""Parameters, the time scale and statistics, and channel objects of the user's."""

from uuid import UUID

import pytest

from simple_rl_envs import SimpleRLError
from support.unity import Script, agent, editor, framed, message, report

PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400")
ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
STATISTICS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")
OWN = UUID(int=0x0123456789ABCDEF << 64)


class Channel:
    def __init__(self, channel_id):
        self.channel_id, self.message_queue, self.received = channel_id, [], []

    def on_message_received(self, incoming):
        self.received.append(incoming)


def test_the_latest_settings_go_once_with_the_next_command():
    script = Script(message(), message(), message())
    with editor(script) as env:
        env.set_parameters(mass=1)
        env.set_parameters(mass=2.5)
        env.set_time_scale(20)
        env.reset()
        env.step()
        env.set_parameters(**{"wall.height": 3})
        env.step()
    assert env.requested_parameters == {"mass": 2.5, "wall.height": 3}
    assert [reply.input.rl.side_channel for reply in script.replies[1:4]] == [
        framed(PARAMETERS, "sif", b"mass", 0, 2.5) + framed(ENGINE, "if", 2, 20),
        b"",
        framed(PARAMETERS, "sif", b"wall.height", 0, 3),
    ]


def test_a_bad_setting_is_refused_and_nothing_of_it_is_sent():
    script = Script(message())
    with editor(script) as env:
        for value, words in [("1", "a number"), (float("nan"), "finite"), (1e39, "32-bit")]:
            with pytest.raises(SimpleRLError, match=f"size must .*{words}"):
                env.set_parameters(mass=1, size=value)
        with pytest.raises(SimpleRLError, match="ASCII"):
            env.set_parameters(mass=1, größe=1)
        with pytest.raises(SimpleRLError, match="at least 1"):
            env.set_time_scale(0.5)
        env.reset()
    assert not script.replies[1].input.rl.side_channel


def test_statistics_are_aggregated_as_the_scene_asks_and_reach_a_channel_object_too():
    names, own = [b"mean", b"latest", b"sum", b"histogram"], Channel(STATISTICS)

    def output(value):
        parts = (framed(STATISTICS, "sfi", name, value, how) for how, name in enumerate(names))
        return report(agent(), side_channel=b"".join(parts))

    with editor(Script(output(1), output(4)), side_channels=[own]) as env:
        env.reset()
        env.step()
        assert env.take_statistics() == {"mean": 2.5, "latest": 4, "sum": 5, "histogram": 2.5}
        assert env.take_statistics() == {}
    assert [incoming.read_string().encode() for incoming in own.received] == names * 2


def test_a_channel_object_sends_and_receives():
    own = Channel(OWN)
    own.message_queue.append(bytearray(b"\x07\0\0\0"))
    data = framed(UUID(int=5), "i", 1) + framed(OWN, "?ifsiff", True, -2, 0.5, b"hi", 2, 1, 2)
    script = Script(report(agent(), side_channel=data))
    with editor(script, side_channels=[own]) as env:
        env.reset()
    assert (script.replies[1].input.rl.side_channel, own.message_queue) == (framed(OWN, "i", 7), [])
    (incoming,) = own.received
    kinds = ("bool", "int32", "float32", "string", "float32_list")
    reads = [getattr(incoming, f"read_{kind}") for kind in kinds]
    assert [read() for read in reads] == [True, -2, 0.5, "hi", [1, 2]]
    assert [read() for read in reads] == [False, 0, 0, "", []]
    assert incoming.read_int32(9) == 9
    assert incoming.get_raw_bytes() == data[44:]


@pytest.mark.parametrize(
    ("channels", "words"),
    [
        ([object()], "object has no channel_id"),
        ([Channel("id")], "must be a UUID"),
        ([Channel(OWN), Channel(OWN)], "Two side channels"),
        (Channel(OWN), "must be a list"),
    ],
)
def test_what_is_no_list_of_channels_is_refused(channels, words):
    with pytest.raises(SimpleRLError, match=words), editor(Script(), side_channels=channels):
        pass
