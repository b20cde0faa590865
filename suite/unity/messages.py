"""The protobuf messages of Unity's protocol and of `.demo` files, and the protocol's constants.

The classes are built from the table below, in a descriptor pool of their own. Generated code would
tie us to one range of protobuf versions, and the default pool would clash with `mlagents_envs`.
"""

from __future__ import annotations

from importlib import metadata
from typing import Any

import numpy as np

from simple_rl_envs.envs.errors import import_extra
from simple_rl_envs.unity.errors import UnityError

SERVICE, METHOD = "communicator_objects.UnityToExternalProto", "Exchange"
COMMUNICATION_VERSION = "1.5.0"
PACKAGE_VERSION = metadata.version("simple-rl-envs")
EDITOR_PORT, BUILD_PORT = 5004, 5005
LOOPBACK = "127.0.0.1"
MAX_MESSAGE_BYTES = 2**30
#: gRPC would refuse a message over 4 MB, and not tell the receiver. `parse` applies our limit.
NO_SIZE_LIMIT = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]

OK, CLOSE = 200, 400  # Header.status
STEP, RESET, QUIT = 0, 1, 2  # RLInput.command
UNCOMPRESSED, PNG = 0, 1  # Observation.compression
FLOAT32 = np.dtype("<f4")

#: All that we can do. With training analytics, the Editor would expect reports for Unity's servers.
CAPABILITIES = dict.fromkeys(
    ("base", "joined_pngs", "channel_mapping", "hybrid_actions", "variable_length", "groups"), True
)

# Each field is "NUMBER TYPE NAME", and a star marks a repeated one. Only numbers and types reach
# the wire, where a map is repeated pairs, an enum is an int32, and packed floats or bools are plain
# bytes. Declared as bytes, they go to and from NumPy without a Python object for each value.
# An agent's observations are `Observation` messages, left as bytes because few need parsing.
_SCHEMA = {
    "UnityMessage": "1 Header header, 2 UnityOutput output, 3 UnityInput input",
    "Header": "1 int32 status, 2 string message",
    "UnityOutput": "1 RLOutput rl, 2 InitializationOutput initialization",
    "UnityInput": "1 RLInput rl, 2 InitializationInput initialization",
    "InitializationOutput": """1 string name, 2 string communication_version, 3 string log_path,
        5 BrainParameters* brains, 7 string package_version, 8 Capabilities capabilities""",
    "InitializationInput": """1 int32 seed, 2 string communication_version,
        3 string package_version, 4 Capabilities capabilities, 5 int32 num_areas""",
    "Capabilities": """1 bool base, 2 bool joined_pngs, 3 bool channel_mapping,
        4 bool hybrid_actions, 5 bool analytics, 6 bool variable_length, 7 bool groups""",
    "BrainParameters": """3 int32* old_action_sizes, 6 int32 old_action_type, 7 string name,
        8 bool is_training, 9 ActionSpec action_spec""",
    "ActionSpec": "1 int32 continuous_size, 2 int32 discrete_size, 3 int32* discrete_branches",
    "RLOutput": "2 BehaviorAgents* behaviors, 3 bytes side_channel",
    "BehaviorAgents": "1 string name, 2 AgentInfos agents",
    "AgentInfos": "1 AgentInfo* rows",
    "AgentInfo": """7 float reward, 8 bool done, 9 bool interrupted, 10 int32 id,
        11 bytes action_mask, 13 bytes* observations, 14 int32 group_id,
        15 float group_reward""",
    "Observation": """1 int32* shape, 2 int32 compression, 3 bytes pngs, 4 Floats floats,
        5 int32* channel_mapping, 6 int32* dimension_properties, 7 int32 type, 8 string name""",
    "Floats": "1 bytes data",
    "RLInput": "1 BehaviorActions* behaviors, 4 int32 command, 5 bytes side_channel",
    "BehaviorActions": "1 string name, 2 AgentActions actions",
    "AgentActions": "1 AgentAction* rows",
    "AgentAction": "1 bytes old_floats, 6 bytes continuous, 7 int32* discrete",
    "DemonstrationHeader": """1 int32 api_version, 2 string name, 3 int32 steps, 4 int32 episodes,
        5 float mean_reward""",
    "DemonstrationRecord": "1 AgentInfo agent, 2 AgentAction action",
}


def _protobuf(module: str) -> Any:
    return import_extra(f"google.protobuf.{module}", "unity", "Unity's protocol")


def _message_classes() -> dict[str, Any]:
    descriptors, package = _protobuf("descriptor_pb2"), "simple_rl_envs"
    constants = descriptors.FieldDescriptorProto
    file = descriptors.FileDescriptorProto(name="unity.proto", package=package, syntax="proto3")
    for message, fields in _SCHEMA.items():
        definition = file.message_type.add(name=message)
        for number, starred, name in map(str.split, fields.split(",")):
            kind = starred.removesuffix("*")
            field = definition.field.add(name=name, number=int(number))
            field.label = constants.LABEL_OPTIONAL if kind == starred else constants.LABEL_REPEATED
            if kind in _SCHEMA:
                field.type, field.type_name = constants.TYPE_MESSAGE, f".{package}.{kind}"
            else:
                field.type = constants.Type.Value(f"TYPE_{kind.upper()}")
    pool, factory = _protobuf("descriptor_pool").DescriptorPool(), _protobuf("message_factory")
    pool.Add(file)
    # Protobuf 4.22 brought the first of these, and 6 took the second away.
    build = getattr(factory, "GetMessageClass", None) or factory.MessageFactory(pool).GetPrototype
    return {name: build(pool.FindMessageTypeByName(f"{package}.{name}")) for name in _SCHEMA}


_CLASSES = _message_classes()
_DecodeError = _protobuf("message").DecodeError

UnityMessage = _CLASSES["UnityMessage"]
Observation = _CLASSES["Observation"]
BrainParameters = _CLASSES["BrainParameters"]
DemonstrationHeader = _CLASSES["DemonstrationHeader"]
DemonstrationRecord = _CLASSES["DemonstrationRecord"]


def new_message() -> Any:
    """An empty `UnityMessage` that keeps the connection open."""
    message = UnityMessage()
    message.header.status = OK
    return message


def closing_message(reason: str = "") -> Any:
    """The `UnityMessage` with which either end closes the connection."""
    return UnityMessage(header={"status": CLOSE, "message": reason})


def parse(data: bytes, kind: Any = UnityMessage) -> Any:
    """The message of this class in these bytes."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise UnityError(
            f"A message of {len(data):,} bytes is over the limit of {MAX_MESSAGE_BYTES:,}. "
            "Use fewer agents, or smaller or compressed observations."
        )
    message = kind()
    try:
        if message.MergeFromString(data) < len(data):  # Protobuf 3.20 would only warn.
            raise _DecodeError("they end too early")
    except (_DecodeError, UnicodeDecodeError) as error:
        raise malformed(f"{len(data)} bytes are no {kind.DESCRIPTOR.name} ({error})") from error
    return message


def malformed(problem: str) -> UnityError:
    """The error for a message that breaks the protocol."""
    return UnityError(f"A message is malformed: {problem}.")


def require_version(version: str, peer: str) -> None:
    """Raise unless the peer's version of the protocol has the same major number as ours."""
    if version.partition(".")[0] != COMMUNICATION_VERSION.partition(".")[0]:
        raise UnityError(
            f"The {peer} speaks version {version!r} of ML-Agents' protocol, and this package "
            f"speaks {COMMUNICATION_VERSION}. The first numbers must be the same."
        )
