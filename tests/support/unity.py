"""Players for the tests of Unity's protocol. Each dials only the port of the test's own trainer."""

import contextlib
import io
import struct
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from simple_rl_envs.cli import main
from simple_rl_envs.unity import UnityEnvironment, connection, messages

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Builds are shell scripts.")
NAME = "Ball?team=0"


def build(folder, *arguments):
    """The path of what `simple-rl build` writes."""
    path = folder / "player"
    assert main(["build", *arguments, "--output", str(path)]) == 0
    return path


@contextlib.contextmanager
def editor(player, **options):
    """A `UnityEnvironment` on a free port, and `player(port)` in a thread as its Editor."""
    threads, listen = [], connection.Listener

    def listen_and_press_play(host, port):
        listener = listen(host, port)
        threads.append(threading.Thread(target=player, args=[listener.port], daemon=True))
        threads[0].start()
        return listener

    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(connection, "Listener", listen_and_press_play)
            env = UnityEnvironment(base_port=0, **options)
        with env:
            yield env
    finally:
        for thread in threads:
            thread.join(60)
            assert not thread.is_alive()


class Script:
    """A player that shakes hands, and then sends the given messages, as objects or as bytes.

    Attributes:
        replies: All that the trainer has answered.
    """

    def __init__(self, *outputs, version="1.5.0", capabilities=messages.CAPABILITIES, **more):
        hello = {"communication_version": version, "capabilities": capabilities, **more}
        self.outputs = [message(initialization=hello), message(), *outputs]
        self.replies = []

    def __call__(self, port):
        with dial(port) as call:
            for output in self.outputs:
                self.replies.append(messages.parse(call(as_bytes(output))))
                if self.replies[-1].header.status != messages.OK:
                    return


@contextlib.contextmanager
def dial(port):
    import grpc

    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        yield channel.unary_unary("/communicator_objects.UnityToExternalProto/Exchange")


def as_bytes(output):
    return output if isinstance(output, bytes) else output.SerializeToString()


def message(**output):
    return messages.UnityMessage(header={"status": 200}, output=output)


def report(*agents, name=NAME, brain=None, side_channel=b""):
    """A message with these agents, and their behavior's parameters unless `brain` is False."""
    actions = {"continuous_size": 1, "discrete_size": 2, "discrete_branches": [2, 3]}
    brains = [] if brain is False else [{"name": name, **(brain or {"action_spec": actions})}]
    behaviors = [{"name": name, "agents": {"rows": agents}}]
    return message(
        initialization={"brains": brains}, rl={"behaviors": behaviors, "side_channel": side_channel}
    )


def agent(id=0, *observations, **fields):
    sensors = [messages.Observation(**own) for own in observations or [floats([1, 2])]]
    return {"id": id, "observations": list(map(as_bytes, sensors)), **fields}


def floats(values, **fields):
    values = np.asarray(values, "<f4")
    return {"name": "sensor", "shape": values.shape, "floats": {"data": values.tobytes()}, **fields}


def pngs(pixels, shape, **fields):
    """An observation from uint8 of shape (height, width, a multiple of 3)."""
    from PIL import Image

    data = io.BytesIO()
    for rgb in np.split(pixels, pixels.shape[2] // 3, axis=2):
        Image.fromarray(rgb).save(data, "PNG")
    return {"name": "camera", "shape": shape, "compression": 1, "pngs": data.getvalue(), **fields}


def framed(channel, layout, *values):
    """One message on a side channel. A bytes value stands for a string."""
    body = b"".join(
        struct.pack("<i", len(value)) + value if code == "s" else struct.pack(f"<{code}", value)
        for code, value in zip(layout, values, strict=True)
    )
    return channel.bytes_le + struct.pack("<i", len(body)) + body


def eventually(condition):
    """Whether the condition comes true, given ample time."""
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def runs(pid):
    """Whether the process exists, and is more than a zombie. Only for Linux."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
