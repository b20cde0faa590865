"""A Ray cluster as an executor."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from ...envs.errors import InvalidValueError, StateError, import_extra

P = ParamSpec("P")
T = TypeVar("T")


class RayExecutor(Executor):
    """Runs calls as Ray tasks. Ray runs a task again if its worker dies.

    It never starts a cluster. Every node needs this package and the trainer's libraries.

    Args:
        address: A running cluster to join until `shutdown`, in any form that `ray.init` takes. By
            default the connection that this process already has is used.
        **options: For `ray.remote`, such as `num_gpus=1`.
    """

    def __init__(self, address: str | None = None, **options: Any) -> None:
        self._ray = ray = import_extra("ray", "ray", "RayExecutor")
        if address is None and not ray.is_initialized():
            raise StateError("Ray is not connected: give an address, or call ray.init() first.")
        if address is not None:
            if ray.is_initialized():
                raise StateError(f"Ray is already connected: leave out the address {address!r}.")
            _refuse_new_cluster(address)
            try:
                ray.init(address=address, log_to_driver=False)
            except (ConnectionError, ValueError) as error:
                raise StateError(f"Could not join a Ray cluster at {address}: {error}") from error
        self._joined = address is not None
        self._remote = ray.remote(**{"num_cpus": 1, **options})(_call)
        self._unfinished: set[Future[Any]] = set()
        self._open = True

    def send_by_value(self, module: ModuleType) -> None:
        """Send this module's functions along with each call, for nodes that cannot import it."""
        self._ray.cloudpickle.register_pickle_by_value(module)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        if not self._open:
            raise StateError("The executor has been shut down.")
        task = self._remote.remote(partial(fn, *args, **kwargs))
        # Cancelling Ray's own future would not stop the task.
        future: Future[T] = Future()
        self._unfinished.add(future)
        future.add_done_callback(partial(self._release, task))
        task.future().add_done_callback(partial(_pass_on, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._open = False
        for future in list(self._unfinished):
            # Leaving the cluster ends its tasks, whose futures would then never finish.
            if cancel_futures or (self._joined and not wait):
                future.cancel()
        if wait:
            futures.wait(list(self._unfinished))
        if self._joined:
            self._joined = False
            self._ray.shutdown()

    def _release(self, task: Any, future: Future[Any]) -> None:
        self._unfinished.discard(future)
        if future.cancelled():
            future.set_running_or_notify_cancel()
            self._ray.cancel(task, force=True)


def _refuse_new_cluster(address: str) -> None:
    """Refuse each address for which `ray.init` would start a cluster."""
    if address in ("", "local"):
        raise InvalidValueError(f"address must name a running cluster, got {address!r}.")
    if address == "auto" and os.environ.get("RAY_ADDRESS") == "local":
        raise InvalidValueError(
            "address must name a running cluster, but 'auto' stands for RAY_ADDRESS, which is "
            "'local'. Unset that variable, or give the cluster's address."
        )


def _call(function: Callable[[], T]) -> T:
    return function()


def _pass_on(target: Future[T], source: Future[T]) -> None:
    with suppress(InvalidStateError):  # The target was cancelled.
        if (error := source.exception()) is None:
            target.set_result(source.result())
        else:
            target.set_exception(error)
