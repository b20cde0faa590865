"""Sets a checked process up, and reports back through files in the scratch folder."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import gc
import json
import os
import signal
import sys
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import named_class, torch_script, trackers, workers
from .imports import after_import
from .stand_in import StandIn

if TYPE_CHECKING:
    from ...trace.stand_in.shell import Facts, Game
    from ...trace.stand_in.team_shells import Team, TeamFacts

#: The variable that holds the check's options as JSON.
VARIABLE = "SIMPLE_RL_CHECK"
#: A process may train for this share of the timeout before it steps an environment.
PRETRAINING_SHARE = 1 / 30

# A full collection of garbage walks all that a framework has imported. At Python's own interval,
# of 10 partial ones, that takes a tenth of a trace's time.
_FULL_COLLECTION_EVERY = 200
_MODULES, _OPTIMIZERS = "torch.nn.modules.module", "torch.optim.optimizer"


def start() -> None:
    """Stand in for environments, switch trackers off, and tell the check that this was done."""
    options = json.loads(os.environ[VARIABLE])
    if copy := options.get("refusals"):
        from .refusals import Refusals

        Refusals(Path(copy["workspace"]), copy["taken_ports"]).install()
    trackers.switch_off(Path(options["scratch"]))
    child = _Probed(options) if "probe" in options else _Traced(options)
    StandIn(child).install(options.get("env"))
    torch_script.install()
    _hook(_OPTIMIZERS, "register_optimizer_step_post_hook", child.after_update)
    atexit.register(child.report)
    if hasattr(signal, "SIGUSR2"):  # The check asks where a program hangs before it ends it.
        stack = os.open(child.path("stack"), os.O_WRONLY | os.O_CREAT)
        faulthandler.register(signal.SIGUSR2, stack, all_threads=False)
    child.announce("loaded")


def _hook(module: str, registration: str, call: Callable[[], None]) -> None:
    """Use one of the hooks that PyTorch has for the whole process, since version 2.0."""

    def register(found: Any) -> None:
        if hasattr(found, registration):
            getattr(found, registration)(lambda *arguments: call())

    after_import(module, register)


class _Child(ABC):
    """Each process that plays a game has a session, which a fork does not inherit."""

    _has_reported: bool
    _first_update: float

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._begin()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._begin)

    def path(self, kind: str) -> str:
        return os.path.join(self._options["scratch"], f"{os.getpid()}.{kind}")

    def announce(self, kind: str, content: Any = None) -> None:
        """Write a report, unless this process has written one of the kind."""
        if kind not in self._announced:
            self._announced.add(kind)
            self._write(kind, content)

    def report(self) -> None:
        if self._session is not None and not self._has_reported:
            self._has_reported = True
            with self._busy():
                self._save()

    def after_update(self) -> None:
        """End a process that trains and trains, but not on a game of ours."""
        if self._session is not None:
            return
        if not self._first_update:
            self._first_update = time.monotonic()
            self.announce("trains", named_class.candidates())
        if time.monotonic() - self._first_update > PRETRAINING_SHARE * self._options["timeout"]:
            self._trained_in_vain()

    def _begin(self) -> None:
        self._session: Any = None
        self._announced: set[str] = set()
        self._has_reported, self._first_update = False, 0.0

    def _own_session(self) -> Any:
        if self._session is None:
            self._session = self._new_session()
        return self._session

    @contextlib.contextmanager
    def _busy(self) -> Iterator[None]:
        """Tell the check that this process is at work for it, and so does not hang."""
        self._write("busy", None)
        try:
            yield
        finally:
            os.remove(self.path("busy"))

    def _any_has(self, kind: str) -> bool:
        return any(Path(self._options["scratch"]).glob(f"*.{kind}"))

    def _trained_in_vain(self) -> None:
        if not self._any_has("made"):
            self._stop()

    @abstractmethod
    def new_game(self, env: Any, facts: Facts) -> Game: ...

    @abstractmethod
    def new_team(self, facts: TeamFacts) -> Team: ...

    @abstractmethod
    def prepare(self) -> None: ...

    @abstractmethod
    def shown_limit(self, real: int) -> int: ...

    @abstractmethod
    def note_limit_read(self) -> None: ...

    @abstractmethod
    def _new_session(self) -> Any: ...

    @abstractmethod
    def _save(self) -> None: ...

    def _stop(self) -> None:
        """End at once. The program's own last acts, such as saving a model, are not wanted."""
        code = 0
        try:
            self.report()
            self._write("done", None)
        except Exception:
            traceback.print_exc()
            code = 70
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        os._exit(code)

    def _write(self, kind: str, content: Any) -> None:
        with open(self.path("part"), "w", encoding="utf-8") as file:
            json.dump(content, file)
        os.replace(self.path("part"), self.path(kind))


class _Traced(_Child):
    """A worker plays in the session of the process that started it, if the options let it."""

    _trainer: Any
    _has_network: bool

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options)
        gc.set_threshold(*gc.get_threshold()[:2], _FULL_COLLECTION_EVERY)
        after_import("gymnax", self._take_over_gymnax)
        if options.get("one_journal"):
            after_import("multiprocessing.connection", workers.Lines(self._answer).install)
            _hook(_MODULES, "register_module_parameter_registration_hook", self._uses_network)
            _hook(_MODULES, "register_module_forward_pre_hook", self._uses_network)

    def new_game(self, env: Any, facts: Facts) -> Game:
        return self._marked(facts)

    def new_team(self, facts: TeamFacts) -> Team:
        from .scout import adapters_raise

        if workers.line_to_trainer() is None:  # A worker's fork might answer in its place.
            self._own_session().raises_at_termination = adapters_raise
        return self._marked(facts)

    def prepare(self) -> None:
        if "jax" in sys.modules and workers.line_to_trainer() is None:
            self._own_session().prepare()

    def shown_limit(self, real: int) -> int:
        from ...trace.stand_in.episodes import LIMIT

        return real if self._session is not None and self._session.long_episodes else LIMIT

    def note_limit_read(self) -> None:
        """What it reads is true of the marked game."""

    def _begin(self) -> None:
        super()._begin()
        self._trainer = None
        self._games: Any = None
        self._has_network = False

    def _marked(self, facts: Facts | TeamFacts) -> Any:
        from .remote_game import RemoteGame, TrainerLine, marked_game

        line = workers.line_to_trainer()
        if line is None or self._has_network:
            self.announce("plays")
            return marked_game(self._own_session(), facts)
        self._trainer = self._trainer or TrainerLine(line, self._part)
        return RemoteGame(self._trainer, facts)

    def _take_over_gymnax(self, gymnax: Any) -> None:
        original = gymnax.make

        def make(*arguments: Any, **options: Any) -> Any:
            real, params = original(*arguments, **options)
            self.announce("made")
            gymnasium = import_module("gymnasium")
            return self._own_session().make_pure_env(gymnasium, real, params), params

        gymnax.make = gymnax.registration.make = make

    def _answer(self, worker: int, request: Any) -> Any:
        from .remote_game import WorkerGames

        self._games = self._games or WorkerGames(self._own_session())
        return self._games.answer(worker, request)

    def _uses_network(self) -> None:
        """A worker with a network acts or learns by itself, unseen by the other's recorder."""
        if self._trainer is not None:
            self._part()
        self._has_network = workers.line_to_trainer() is not None

    def _part(self) -> None:
        """Ask for another run, in which each process has a journal of its own."""
        self.announce("apart")
        self._stop()

    def _trained_in_vain(self) -> None:
        if self._any_has("plays"):
            self._own_session().before_step()  # Its recording then shows that it uses PyTorch.
            self._stop()
        super()._trained_in_vain()

    def _new_session(self) -> Any:
        from ...trace.recording import Options
        from ...trace.session import Session

        session = Session(self._stop, Options(**self._options["trace"]))
        session.deadline, session.explaining = self._options["deadline"], self._busy
        return session

    def _save(self) -> None:
        from ...trace.storage import save

        with open(self.path("part"), "wb") as file:
            save(self._session.recording(), file)
        os.replace(self.path("part"), self.path("recording"))


class _Probed(_Child):
    def new_game(self, env: Any, facts: Facts) -> Game:
        from .probe.environment import ProbeGame

        return ProbeGame(self._own_session(), env, facts)

    def new_team(self, facts: TeamFacts) -> Team:
        from .real_env import UnfitError

        raise UnfitError("a program's probes are for one agent. Write a train function for them")

    def prepare(self) -> None:
        """The probes hook no framework."""

    def shown_limit(self, real: int) -> int:
        return real

    def note_limit_read(self) -> None:
        self.announce("counts")

    def _new_session(self) -> Any:
        from .probe.session import Session

        options = self._options
        return Session(self._save, self._stop, **options["probe"], deadline=options["deadline"])

    def _save(self) -> None:
        self._write("answers", self._session.result())
