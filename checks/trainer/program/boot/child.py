"""Sets a checked process up, and reports back through files in the scratch folder."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import json
import os
import signal
import sys
import traceback
from abc import ABC, abstractmethod
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from . import stand_in, torch_script, torch_use, trackers
from .imports import after_import

#: The variable that holds the check's options as JSON.
VARIABLE = "SIMPLE_RL_CHECK"


def start() -> None:
    """Stand in for environments, switch trackers off, and tell the check that this was done."""
    options = json.loads(os.environ[VARIABLE])
    if copy := options.get("refusals"):
        from .refusals import Refusals

        Refusals(Path(copy["workspace"]), copy["taken_ports"]).install()
    trackers.switch_off(Path(options["scratch"]))
    child = _Probed(options) if "probe" in options else _Traced(options)
    stand_in.install(child.make_env)
    torch_script.install()
    torch_use.on_first_use(lambda: child.announce("torch"))
    atexit.register(child.report)
    if hasattr(signal, "SIGUSR2"):  # The check asks where a program hangs before it ends it.
        stack = os.open(child.path("stack"), os.O_WRONLY | os.O_CREAT)
        faulthandler.register(signal.SIGUSR2, stack, all_threads=False)
    child.announce("loaded")


class _Child(ABC):
    """Each process that makes an environment has a session, which a fork does not inherit."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._session: Any = None
        self._owner = 0

    def path(self, kind: str) -> str:
        return os.path.join(self._options["scratch"], f"{os.getpid()}.{kind}")

    def announce(self, kind: str) -> None:
        self._write(kind, {})

    def make_env(self, library: ModuleType, real: Any, four_results: bool) -> Any:
        self._begin()
        return self._stand_in(library, real, four_results)

    def _begin(self) -> None:
        if self._owner != os.getpid():
            self._session, self._owner = self._new_session(), os.getpid()
            self._write("made", {})

    def report(self) -> None:
        if self._owner == os.getpid():
            self._owner = 0
            self._save()

    @abstractmethod
    def _new_session(self) -> Any:
        """It imports NumPy only now, so that the program has the first word on NumPy's threads."""

    @abstractmethod
    def _stand_in(self, library: ModuleType, real: Any, four_results: bool) -> Any: ...

    @abstractmethod
    def _save(self) -> None: ...

    def _stop(self) -> None:
        """End at once. The program's own last acts, such as saving a model, are not wanted."""
        code = 0
        try:
            self.report()
            self._write("done", {})
        except Exception:
            traceback.print_exc()
            code = 70
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        os._exit(code)

    def _write(self, kind: str, content: dict[str, Any]) -> None:
        with open(self.path("part"), "w", encoding="utf-8") as file:
            json.dump(content, file)
        os.replace(self.path("part"), self.path(kind))


class _Traced(_Child):
    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options)
        after_import("gymnax", self._take_over_gymnax)

    def _take_over_gymnax(self, gymnax: Any) -> None:
        original = gymnax.make

        def make(*arguments: Any, **options: Any) -> Any:
            real, params = original(*arguments, **options)
            self._begin()
            return self._session.make_pure_env(import_module("gymnasium"), real, params), params

        gymnax.make = gymnax.registration.make = make

    def _new_session(self) -> Any:
        from ...trace.recording import Options
        from ...trace.session import Session

        session = Session(self._stop, Options(**self._options["trace"]))
        session.deadline = self._options["deadline"]
        return session

    def _stand_in(self, library: ModuleType, real: Any, four_results: bool) -> Any:
        from ...trace.stand_in.marked_env import make_marked_env

        masks = hasattr(real.unwrapped, "action_masks")
        spaces = real.observation_space, real.action_space
        return make_marked_env(
            library, self._session, *spaces, masks=masks, real=real, four_results=four_results
        )

    def _save(self) -> None:
        from ...trace.storage import save

        with open(self.path("part"), "wb") as file:
            save(self._session.recording(), file)
        os.replace(self.path("part"), self.path("recording"))


class _Probed(_Child):
    def _new_session(self) -> Any:
        from .probe.session import Session

        options = self._options
        return Session(self._save, self._stop, **options["probe"], deadline=options["deadline"])

    def _stand_in(self, library: ModuleType, real: Any, four_results: bool) -> Any:
        from .probe.environment import make_probe_env

        return make_probe_env(library, self._session, real, four_results)

    def _save(self) -> None:
        self._write("answers", self._session.result())
