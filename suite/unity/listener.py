"""The trainer's end of the connection.

The trainer is the gRPC server. Each call of the player brings its latest steps, and is held open
until the trainer replies with the next command.
"""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from simple_rl_envs.envs.errors import import_extra
from simple_rl_envs.unity.errors import UnityError
from simple_rl_envs.unity.messages import METHOD, NO_SIZE_LIMIT, SERVICE, closing_message

_GRACE_SECONDS = 1.0  # For the closing message to go out.


class Listener:
    """Listens for one player.

    Attributes:
        port: The port, which the system has chosen if 0 was asked for.
    """

    def __init__(self, host: str, port: int) -> None:
        self._grpc = grpc = import_extra("grpc", "unity", "UnityEnvironment")
        self._calls: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # None: it hung up.
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._closing: bytes = closing_message().SerializeToString()
        self._player: dict[str, str] = {}
        handlers = {METHOD: grpc.unary_unary_rpc_method_handler(self._exchange)}
        self._server = grpc.server(
            _DaemonThreads(),
            [grpc.method_handlers_generic_handler(SERVICE, handlers)],
            # By default, a second server would share the port and get some of the connections.
            options=[*NO_SIZE_LIMIT, ("grpc.so_reuseport", 0)],
        )
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            self.port: int = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise UnityError(
                f"Cannot listen on {address}: the port is in use, or not open to this program. "
                "Close the environment that holds it, or choose another worker_id or base_port."
            ) from error
        self._server.start()

    def receive(self, seconds: float) -> bytes | None:
        """The player's next message, or `None` if none comes in this time."""
        try:
            data = self._calls.get(timeout=seconds)
        except queue.Empty:
            return None
        if data is None:
            raise UnityError("The player has dropped the connection.")
        return data

    def reply(self, message: Any) -> None:
        """Answer the message that was last received."""
        self._replies.put(message.SerializeToString())

    def close(self) -> None:
        """Tell a waiting player to quit, and free the port."""
        self._replies.put(self._closing)
        self._server.stop(_GRACE_SECONDS).wait()

    def _exchange(self, data: bytes, context: Any) -> bytes:
        # Two players' steps would be taken for one's. `setdefault` is atomic among the threads.
        if self._player.setdefault("address", context.peer()) != context.peer():
            context.abort(
                self._grpc.StatusCode.FAILED_PRECONDITION, "It already has another player."
            )
        answered = threading.Event()

        def call_ended() -> None:
            if not answered.is_set():
                self._calls.put(None)
                self._replies.put(self._closing)  # Frees the thread that waits below.

        self._calls.put(data)
        if not context.add_callback(call_ended):
            call_ended()
        reply = self._replies.get()
        answered.set()
        return reply


class _DaemonThreads(Executor):
    """Python would wait for a `ThreadPoolExecutor`'s threads at exit, and so for a held call."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        threading.Thread(target=lambda: future.set_result(fn(*args, **kwargs)), daemon=True).start()
        return future
