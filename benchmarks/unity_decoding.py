"""How fast the bytes of a player's message become steps, against `mlagents_envs`, as Markdown.

Run it where `mlagents_envs` is installed, so that both use the same protobuf and Pillow. The two
take turns on the same bytes, and are timed in CPU time. Nothing here opens a socket.
"""

import argparse
import platform
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version

import numpy as np
from google.protobuf.internal import api_implementation
from mlagents_envs import rpc_utils
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto

from simple_rl_envs import make
from simple_rl_envs.envs import ActionSpec, create_mock_steps, create_observation_specs_with_shapes
from simple_rl_envs.envs import BehaviorSpec as Spec
from simple_rl_envs.unity import messages
from simple_rl_envs.unity.decoding import SceneReader
from simple_rl_envs.unity.encoding import encode_brain, encode_steps

NAME = "Scene?team=0"
#: The observations' shapes and the actions, like those of ML-Agents' example scenes.
SCENES = {
    "8 floats (3DBall)": ([(8,)], ActionSpec(2, ())),
    "2 x 105 floats and a mask (PushBlock)": ([(105,), (105,)], ActionSpec(0, (7,))),
    "an 84 x 64 PNG and a mask (GridWorld)": ([(3, 64, 84)], ActionSpec(0, (5,))),
    "an 84 x 84 PNG of noise": ([(3, 84, 84)], ActionSpec(2, ())),
}


def message_bytes(shapes: list[tuple[int, ...]], actions: ActionSpec, agents: int) -> list[bytes]:
    """The behavior's first message, and a later one. In each, one agent in 12 has ended."""
    spec, rng = (
        Spec(create_observation_specs_with_shapes(shapes), actions),
        np.random.default_rng(0),
    )
    message = messages.new_message()
    rows = message.output.rl.behaviors.add(name=NAME).agents
    for done, count in enumerate([agents - agents // 12, agents // 12]):
        steps = create_mock_steps(count, spec.observation_specs, actions, done=bool(done))[done]
        steps.obs = [observations(shape, count, rng) for shape in shapes]
        steps.reward = rng.random(count, np.float32)
        encode_steps(rows, spec, steps)
    later = message.SerializeToString()
    encode_brain(message.output.initialization.brains.add(), NAME, actions)
    return [message.SerializeToString(), later]


def observations(shape: tuple[int, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    if len(shape) == 1:
        return rng.random((count, *shape), np.float32)
    if shape[1] == shape[2]:  # The scene of noise, the hardest that a PNG can be.
        return rng.integers(256, size=(count, *shape), dtype=np.uint8) / np.float32(255)
    with make("Visual", image_size=shape[1:], channels_first=True, num_envs=count, seed=0) as env:
        env.reset()
        return env.get_steps("Visual")[0].obs[0]


def ours(first: bytes, later: bytes) -> Callable[[], tuple]:
    reader = SceneReader()
    reader.read(messages.parse(first).output)

    def decode() -> tuple:
        reader.read(messages.parse(later).output)
        return reader.steps(NAME)

    return decode


def theirs(first: bytes, later: bytes) -> Callable[[], tuple]:
    output = UnityMessageProto.FromString(first).unity_output
    (brain,) = output.rl_initialization_output.brain_parameters
    spec = rpc_utils.behavior_spec_from_proto(brain, output.rl_output.agentInfos[NAME].value[0])

    def decode() -> tuple:
        output = UnityMessageProto.FromString(later).unity_output
        return rpc_utils.steps_from_proto(output.rl_output.agentInfos[NAME].value, spec)

    return decode


def seconds_each(decode: Callable[[], tuple]) -> float:
    """The CPU time of one call, over at least 50 ms."""
    began, calls = time.process_time(), 0
    while (seconds := time.process_time() - began) < 0.05:
        decode()
        calls += 1
    return seconds / calls


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.unity_decoding", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    print(f"Python {platform.python_version()}, mlagents-envs {version('mlagents-envs')},", end=" ")
    print(f"protobuf {version('protobuf')} ({api_implementation.Type()})\n")
    print("| each agent sends | agents | ours | `mlagents_envs` | ratio |\n|---|--:|--:|--:|--:|")
    for scene, (shapes, actions) in SCENES.items():
        for agents in (12, 1024):
            data = message_bytes(shapes, actions, agents)
            own, peer = ours(*data), theirs(*data)
            for a, b in zip(own(), peer(), strict=True):  # Warms both up, too.
                np.testing.assert_equal([a.obs, a.reward], [b.obs, b.reward])
            pairs = [(seconds_each(own), seconds_each(peer)) for _ in range(rounds)]
            times = [f"{statistics.median(t) * 1000:.3g} ms" for t in zip(*pairs, strict=True)]
            ratio = statistics.median(b / a for a, b in pairs)
            print(f"| {scene} | {agents:,} | {' | '.join(times)} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()
