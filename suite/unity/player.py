"""Any `BaseEnv` in the part of a Unity player, which dials a trainer and does as it is told."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

from simple_rl_envs.envs import validation
from simple_rl_envs.envs.errors import InvalidTypeError, InvalidValueError, import_extra
from simple_rl_envs.envs.protocol.duck_typing import require_protocol
from simple_rl_envs.envs.protocol.specs import own_spec
from simple_rl_envs.unity import arguments, messages
from simple_rl_envs.unity.decoding import decode_actions
from simple_rl_envs.unity.encoding import encode_brain, encode_steps
from simple_rl_envs.unity.errors import UnityError, UnityTimeoutError
from simple_rl_envs.unity.parameters import EnvironmentParameters

_FAREWELL_SECONDS = 1.0
_CHANNEL_OPTIONS = [
    *messages.NO_SIZE_LIMIT,
    ("grpc.enable_http_proxy", 0),  # Or `http_proxy` would take even loopback elsewhere.
    ("grpc.use_local_subchannel_pool", 1),  # A trainer tells players apart by their connections.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]

log = logging.getLogger(__name__)


@validation.checks_option_names
def serve(
    make_env: Callable[..., Any],
    port: int = messages.EDITOR_PORT,
    *,
    timeout_wait: float = 60,
    editor: bool = True,
) -> None:
    """Play an environment for the trainer on a port of this machine, until the trainer leaves.

    Args:
        make_env: Is called once with the trainer's `seed` and `num_areas`, by those names, and
            returns anything that behaves like a `BaseEnv`. That is closed at the end.
        port: Where the trainer listens.
        timeout_wait: How many seconds to wait for a trainer to be there.
        editor: Tell the trainer when an error or Ctrl-C ends the play, as the Editor does. A build
            should only exit, for `mlagents-learn` takes being told for a success.
    """
    if not callable(make_env):
        raise InvalidTypeError(
            f"make_env must be a function of seed and num_areas, got {make_env!r}."
        )
    port, editor = arguments.port("port", port), validation.flag("editor", editor)
    timeout = validation.number("timeout_wait", timeout_wait, above=0)
    with _connect(port, editor) as trainer:
        log.info("Waiting for a trainer on port %d.", port)
        settings = trainer.shake_hands(timeout)
        seed, num_areas = settings.seed % 2**32, max(settings.num_areas, 1)
        log.info("Connected, with seed %d and num_areas %d.", seed, num_areas)
        command = trainer.exchange(messages.new_message())
        env = make_env(seed=seed, num_areas=num_areas)
        scene = _Scene(env)
        with contextlib.closing(env) if hasattr(env, "close") else contextlib.nullcontext():
            while command is not None:
                command = trainer.exchange(scene.obey(command))
    log.info("The trainer has left.")


@contextlib.contextmanager
def _connect(port: int, editor: bool) -> Iterator[_Trainer]:
    grpc = import_extra("grpc", "unity", "A Unity player")
    with grpc.insecure_channel(f"ipv4:{messages.LOOPBACK}:{port}", _CHANNEL_OPTIONS) as channel:
        trainer = _Trainer(grpc, channel, port)
        try:
            yield trainer
        except BaseException as error:
            if editor:
                trainer.say_farewell(str(error))
            raise


class _Trainer:
    """The player's end of the connection."""

    def __init__(self, grpc: Any, channel: Any, port: int) -> None:
        self._error, self._codes, self._port = grpc.RpcError, grpc.StatusCode, port
        self._call = channel.unary_unary(f"/{messages.SERVICE}/{messages.METHOD}")
        self._connected = False

    def shake_hands(self, timeout: float) -> Any:
        """Introduce the player, and return the trainer's `InitializationInput`."""
        introduction = {
            "name": "simple-rl-envs",
            "communication_version": messages.COMMUNICATION_VERSION,
            "package_version": messages.PACKAGE_VERSION,
            "capabilities": messages.CAPABILITIES,
        }
        message = messages.UnityMessage(
            header={"status": messages.OK}, output={"initialization": introduction}
        )
        try:
            data = self._call(message.SerializeToString(), timeout=timeout, wait_for_ready=True)
        except self._error as error:
            if error.code() == self._codes.DEADLINE_EXCEEDED:
                raise UnityTimeoutError(
                    f"No trainer answered on port {self._port} within {timeout:g} s. Start one "
                    "that waits for the Editor, such as mlagents-learn without --env."
                ) from None
            raise self._refusal(error) from None
        self._connected, reply = True, messages.parse(data)
        if not reply.input.HasField("initialization"):
            raise UnityError(f"The trainer on port {self._port} turned this player away.")
        messages.require_version(reply.input.initialization.communication_version, "trainer")
        return reply.input.initialization

    def exchange(self, message: Any) -> Any:
        """Send a message, and return the next `RLInput`, or `None` if the trainer has left."""
        try:
            reply = messages.parse(self._call(message.SerializeToString()))
        except self._error as error:
            # ML-Agents often stops its server before its closing message has gone out.
            if error.code() in (self._codes.UNAVAILABLE, self._codes.CANCELLED):
                return None
            raise self._refusal(error) from None
        if reply.header.status != messages.OK or reply.input.rl.command == messages.QUIT:
            return None
        return reply.input.rl

    def say_farewell(self, reason: str) -> None:
        """Tell the trainer that the player stops, if it is there to hear it."""
        if self._connected:
            with contextlib.suppress(self._error):
                message = messages.closing_message(reason)
                self._call(message.SerializeToString(), timeout=_FAREWELL_SECONDS)

    def _refusal(self, error: Any) -> UnityError:
        text = f"The trainer on port {self._port} refused a message: {error.details()}"
        if error.code() == self._codes.RESOURCE_EXHAUSTED:
            text += ". ML-Agents takes 4 MB at most: use fewer areas, or smaller observations."
        return UnityError(text)


class _Scene:
    """Carries out a trainer's commands on an environment."""

    def __init__(self, env: Any) -> None:
        require_protocol(env)
        self._env, self._parameters = env, EnvironmentParameters(env)
        self._behaviors: dict[str, tuple[str, Any]] = {}  # By wire name, those that were announced.
        self._deciding: dict[str, int] = {}

    def obey(self, command: Any) -> Any:
        """Carry out an `RLInput`, and return the message that reports on it."""
        self._parameters.receive(command.side_channel)
        if command.command == messages.RESET:
            self._env.reset()
        elif command.command == messages.STEP:
            self._set_actions({own.name: own.actions.rows for own in command.behaviors})
            self._env.step()
        else:
            raise messages.malformed(f"its command is {command.command}")
        while not (message := self._report()).output.rl.behaviors:
            self._env.step()  # Unity sends nothing while no agent has anything to say.
        return message

    def _set_actions(self, actions: dict[str, Any]) -> None:
        for name in sorted({*actions, *self._deciding}):
            rows, count = actions.get(name, ()), self._deciding.get(name, 0)
            if len(rows) != count:
                raise messages.malformed(
                    f"it has {len(rows)} actions for the {count} deciding agents of {name!r}"
                )
            if count:
                behavior, spec = self._behaviors[name]
                self._env.set_actions(behavior, decode_actions(name, spec.action_spec, rows))

    def _report(self) -> Any:
        message, self._deciding = messages.new_message(), {}
        for behavior in list(self._env.behavior_specs):
            decisions, terminals = self._env.get_steps(behavior)
            if not len(decisions.agent_id) and not len(terminals.agent_id):
                continue
            name = behavior if "?" in behavior else f"{behavior}?team=0"
            if name not in self._behaviors:
                self._announce(message, name, behavior)
            known, spec = self._behaviors[name]
            if known != behavior:
                raise InvalidValueError(f"To Unity, {known!r} and {behavior!r} are the same name.")
            agents = message.output.rl.behaviors.add(name=name).agents
            encode_steps(agents, spec, terminals)  # First, for a restart may keep the agent's id.
            encode_steps(agents, spec, decisions)
            self._deciding[name] = len(decisions.agent_id)
        return message

    def _announce(self, message: Any, name: str, behavior: str) -> None:
        spec = own_spec(self._env.behavior_specs[behavior])
        self._behaviors[name] = (behavior, spec)
        brain = message.output.initialization.brains.add(is_training=True)
        encode_brain(brain, name, spec.action_spec)
