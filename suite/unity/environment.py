"""A Unity scene as a `BaseEnv`."""

from __future__ import annotations

import inspect
import os
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from simple_rl_envs.envs import (
    ActionTuple,
    BehaviorName,
    DecisionSteps,
    TerminalSteps,
    validation,
)
from simple_rl_envs.envs.errors import InvalidTypeError, InvalidValueError
from simple_rl_envs.envs.protocol.actions import with_empty_branches
from simple_rl_envs.envs.protocol.arrays import Array
from simple_rl_envs.envs.protocol.duck_typing import reset_arguments
from simple_rl_envs.envs.protocol.validated_env import ValidatedEnv
from simple_rl_envs.unity import arguments, messages
from simple_rl_envs.unity.connection import PlayerConnection
from simple_rl_envs.unity.decoding import SceneReader
from simple_rl_envs.unity.encoding import encode_actions
from simple_rl_envs.unity.errors import UnityError
from simple_rl_envs.unity.process import find_executable
from simple_rl_envs.unity.side_channels import TrainerChannels


class UnityEnvironment(ValidatedEnv):
    """A build of a Unity scene, or the scene in the Editor.

    A behavior is in `behavior_specs` from the step in which its first agent reports, so there is
    none before `reset`. If the player fails, or Ctrl-C comes while it is being waited for, the
    environment closes itself.

    Args:
        file_name: The build to start. Without one, this waits for Play in the Editor.
        worker_id: Is added to `base_port`, so that several builds can run at once.
        base_port: By default 5005 for a build and 5004 for the Editor. 0 takes any free port.
        seed: The seed of the scene. Unity takes one only here, and not at `reset`.
        no_graphics: Run the build without rendering. Its cameras then see nothing.
        timeout_wait: How many seconds to wait for each message of the player.
        additional_args: More arguments for the build's command line.
        side_channels: ML-Agents' `SideChannel` objects, or any with the same members.
        log_folder: Where the build writes `Player-{worker_id}.log`. By default it logs to its
            output, which is kept only for error messages.
        num_areas: How many training areas a scene with an area replicator makes.
        host: The IP address to listen on. The protocol has no authentication, so anyone who can
            reach another address than loopback can pose as the player.

    Attributes:
        port: The port that is listened on.
        requested_parameters: What `set_parameters` has been given so far. It is not called
            `parameters`, which would claim that the scene has no others.
    """

    @validation.checks_option_names
    def __init__(
        self,
        file_name: str | os.PathLike[str] | None = None,
        worker_id: int = 0,
        base_port: int | None = None,
        seed: int = 0,
        no_graphics: bool = False,
        timeout_wait: float = 60,
        additional_args: Sequence[str] | None = None,
        side_channels: Sequence[Any] | None = None,
        log_folder: str | os.PathLike[str] | None = None,
        num_areas: int = 1,
        *,
        host: str = messages.LOOPBACK,
    ) -> None:
        self._scene = SceneReader()
        super().__init__(self._scene.specs)
        self.requested_parameters: dict[str, float] = {}
        self._channels = TrainerChannels(arguments.sequence("side_channels", side_channels))
        port = _port(file_name is None, validation.integer("worker_id", worker_id), base_port)
        timeout = validation.number("timeout_wait", timeout_wait, above=0)
        greeting = _greeting(seed, num_areas)
        flags = _flags(no_graphics, additional_args, log_folder, worker_id)
        executable = None
        if file_name is not None:
            executable = find_executable(arguments.path("file_name", file_name))

        self._player = PlayerConnection(arguments.ip_address("host", host), port, timeout)
        self._release = weakref.finalize(self, self._player.close)  # Also runs when Python exits.
        self.port = self._player.port
        with self._closing_on_failure():
            if executable:
                self._player.launch(executable, ["--mlagents-port", str(self.port), *flags])
            else:
                print(f"Listening on port {self.port}. Press Play in Unity.", file=sys.stderr)
            self._shake_hands(greeting)

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Start a new episode for every agent. A seed or options have no effect, and warn."""
        seed, options = validation.optional_integer("seed", seed), validation.reset_options(options)
        super().reset(**reset_arguments(self, seed, options))

    # `check_protocol` goes by the signature, and would blame the scene for ignoring its seed.
    reset.__signature__ = inspect.signature(lambda self: None)  # type: ignore[attr-defined]

    def set_parameters(self, **parameters: float) -> None:
        """Set the scene's environment parameters, from the next `step` or `reset` on."""
        self._require_open()
        values = {name: arguments.float32(name, value) for name, value in parameters.items()}
        if foreign := [name for name in values if not name.isascii()]:
            raise InvalidValueError(f"Unity takes only ASCII names, got {foreign[0]!r}.")
        for name, value in values.items():
            self._channels.set_parameter(name, value)
        self.requested_parameters.update(values)

    def set_time_scale(self, scale: float) -> None:
        """Run the scene this many times as fast as real time, from the next `step` or `reset`."""
        self._require_open()
        if (checked := arguments.float32("scale", scale)) < 1:
            raise InvalidValueError(f"scale must be at least 1, or Unity makes it 1; got {scale}.")
        self._channels.set_time_scale(checked)

    def take_statistics(self) -> dict[str, float]:
        """What the scene's `StatsRecorder` has reported since the last call.

        Each name has one value: the mean, the sum or the most recent, as the scene asked.
        """
        return self._channels.take_statistics()

    def close(self) -> None:
        """Tell the player to quit, end its process if it does not, and free the port."""
        super().close()
        self._release()

    def _shake_hands(self, greeting: Any) -> None:
        first = self._player.receive()
        if not first.HasField("initialization"):
            raise messages.malformed("the player's first message does not introduce it")
        self._player.log_path = first.initialization.log_path
        messages.require_version(first.initialization.communication_version, "player")
        self._old_actions = not first.initialization.capabilities.hybrid_actions
        self._scene.read(first)
        self._player.exchange(greeting)

    def _reset(self, seed: int | None, options: Mapping[str, Any]) -> None:
        message = messages.new_message()
        message.input.rl.command = messages.RESET
        self._exchange(message)

    def _step(self, actions: Mapping[BehaviorName, ActionTuple]) -> None:
        message = messages.new_message()
        message.input.rl.command = messages.STEP
        for behavior, spec in self._scene.specs.items():
            if count := len(self._deciding(behavior)):
                action = actions.get(behavior) or spec.action_spec.empty_action(count)
                rows = message.input.rl.behaviors.add(name=behavior).actions
                action = with_empty_branches(action, self._scene.declared_branches[behavior], count)
                encode_actions(rows, action, old=self._old_actions)
        self._exchange(message)

    def _exchange(self, message: Any) -> None:
        message.input.rl.side_channel = self._channels.outgoing()
        with self._closing_on_failure():
            output = self._player.exchange(message)
            self._scene.read(output)
            self._channels.receive(output.rl.side_channel)

    def _steps(self, behavior: BehaviorName) -> tuple[DecisionSteps, TerminalSteps]:
        return self._scene.steps(behavior)

    def _deciding(self, behavior: BehaviorName) -> Array:
        return self._scene.deciding_ids(behavior)

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        """Half an exchange cannot be taken back, so nothing could follow it."""
        try:
            yield
        except BaseException as error:
            if isinstance(error, UnityError):
                error.args = (f"{error}{self._player.last_words()}",)
            self.close()
            raise


def _port(editor: bool, worker_id: int, base_port: int | None) -> int:
    if base_port is None:
        if editor and worker_id:
            raise InvalidValueError(
                f"The Editor always dials port {messages.EDITOR_PORT}, so without a file_name "
                f"worker_id must be 0, got {worker_id}."
            )
        base_port = messages.EDITOR_PORT if editor else messages.BUILD_PORT
    if validation.integer("base_port", base_port) == 0:
        return 0
    return arguments.port("base_port + worker_id", base_port + worker_id)


def _greeting(seed: int, num_areas: int) -> Any:
    settings = {
        "seed": arguments.int32("seed", seed),
        "num_areas": arguments.int32("num_areas", num_areas, minimum=1),
        "communication_version": messages.COMMUNICATION_VERSION,
        "package_version": messages.PACKAGE_VERSION,
        "capabilities": messages.CAPABILITIES,
    }
    return messages.UnityMessage(header={"status": messages.OK}, input={"initialization": settings})


def _flags(no_graphics: bool, additional: object, log_folder: object, worker_id: int) -> list[str]:
    """The build's command line, but for its port."""
    given = arguments.sequence("additional_args", additional)
    if not all(isinstance(argument, str) for argument in given):
        raise InvalidTypeError(f"additional_args must be a list of strings, got {additional!r}.")
    flags = ["-nographics", "-batchmode"] if validation.flag("no_graphics", no_graphics) else []
    if "-logfile" in map(str.lower, given):
        return flags + given
    log = "-"  # Its output, which errors can quote. Left alone, it logs to a folder of Unity's.
    if log_folder is not None:
        folder = arguments.path("log_folder", log_folder).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        log = str(folder / f"Player-{worker_id}.log")
    return [*flags, "-logFile", log, *given]
