"""Takes over the program's environments, however it comes by them.

Each class is changed when the program first builds one of it. NumPy is imported no sooner than
that, so that the program has the first word on NumPy's threads.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Protocol

from ...trace.frames import stack
from . import named_class, vectors
from .imports import after_import

if TYPE_CHECKING:
    from ...trace.stand_in.shell import AnyShell, Facts, Game
    from ...trace.stand_in.team_shells import Team, TeamFacts

# These wrappers repeat or replace actions, or take their observations from the simulator. So they
# are part of the environment, and are bypassed. They go by name, since many projects have a copy.
_OF_THE_ENVIRONMENT = {
    # Atari's preprocessing
    *("AtariPreprocessing", "NoopResetEnv", "FireResetEnv", "EpisodicLifeEnv", "MaxAndSkipEnv"),
    *("MaxAndSkipObservation", "StickyActionEnv", "StickyAction"),
    # MiniGrid
    *("RGBImgObsWrapper", "RGBImgPartialObsWrapper", "FullyObsWrapper", "ViewSizeWrapper"),
    *("OneHotPartialObsWrapper", "SymbolicObsWrapper", "StochasticActionWrapper"),
}
# They ask what no game of ours keeps to, such as that a seed repeats an episode.
_CHECKERS = ("gymnasium.utils.env_checker", "gym.utils.env_checker")


class Host(Protocol):
    """The trace or a probe, in one process."""

    def new_game(self, env: Any, facts: Facts) -> Game:
        """The game for one more copy."""

    def new_team(self, facts: TeamFacts) -> Team:
        """The same for an environment of several agents. It may raise `UnfitError`."""

    def prepare(self) -> None:
        """Take note that an environment has been built."""

    def shown_limit(self, real: int) -> int:
        """The time limit that the program is to read."""

    def note_limit_read(self) -> None:
        """Take note that the program may count steps up to its time limit."""

    def announce(self, kind: str, content: Any = None) -> None:
        """Tell the check."""


class StandIn:
    """Keeps track of the classes that have been taken over."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._known: set[type[Any]] = set()

    def install(self, name: str | None) -> None:
        """It takes effect as the libraries are imported. `name` is the class that `--env` gave."""
        for library in ("gymnasium", "gym"):
            after_import(library, self.take_over_library)
        after_import("pettingzoo.utils.env", self._take_over_pettingzoo)
        for checker in _CHECKERS:
            after_import(checker, lambda module: setattr(module, "check_env", _check_nothing))
        vectors.install()
        if name is not None:
            named_class.when_defined(name, lambda kind: _when_built(kind, self._take_over_named))

    def take_over_library(self, library: Any) -> None:
        """Take over all environments of Gymnasium or `gym`."""
        _when_built(library.Env, partial(self._take_over_class, library))
        make = self._replaced_make(library.make)
        library.make = library.envs.make = library.envs.registration.make = make

    def _take_over_class(self, library: Any, kind: type[Any]) -> None:
        from ...trace.stand_in import shell

        if kind.__module__.startswith(shell.__package__):  # The stand-in for gymnax has its own.
            return
        if not issubclass(kind, library.Wrapper):
            if not vectors.is_vector(kind) and self._is_new(kind):
                self._take_over_environment(kind, named=False)
            return
        for base in filter(self._is_new, kind.__mro__):
            if base is library.wrappers.TimeLimit:
                shell.take_over_time_limit(base, library.Wrapper, self._read_limit)
            elif base.__name__ in _OF_THE_ENVIRONMENT:
                shell.bypass(base, library.Wrapper)

    def _take_over_pettingzoo(self, module: Any) -> None:
        def prepare(kind: type[Any]) -> None:
            if self._is_new(kind):
                self._take_over_environment(kind, named=False)

        for base in (module.ParallelEnv, module.AECEnv):
            _when_built(base, prepare)

    def _take_over_named(self, kind: type[Any]) -> None:
        if self._is_new(kind):
            self._take_over_environment(kind, named=True)

    def _is_new(self, kind: type[Any]) -> bool:
        is_new = kind not in self._known
        self._known.add(kind)
        return is_new

    def _take_over_environment(self, kind: type[Any], named: bool) -> None:
        from ...trace.stand_in import shell
        from .real_env import shorten_own_limit
        from .real_team import is_pettingzoo

        original = kind.__init__

        @wraps(original)
        def init(env: Any, *arguments: Any, **options: Any) -> None:
            with shell.for_real():  # A constructor may well reset, before it has set its spaces.
                original(env, *arguments, **options)
            self._host.prepare()
            if type(env) is kind and not is_pettingzoo(env):
                shorten_own_limit(env, self._read_limit)

        kind.__init__ = init
        shell.take_over(kind, partial(self._new_shell, named))

    def _new_shell(self, named: bool, env: Any, reset: Callable[[], Any]) -> AnyShell | None:
        from ...trace.stand_in.shell import Shell
        from .real_env import UnfitError, study
        from .real_team import hands_on, is_joint, is_pettingzoo, study_team

        if hands_on(env) and not named:
            return None
        try:
            if is_pettingzoo(env) or is_joint(env):
                team, team_form, kind = study_team(env, reset)
                shell = kind(env, self._host.new_team(team), team_form)
            else:
                facts, form, own_limit = study(env, reset, named)
                shell = Shell(self._host.new_game(env, facts), form, own_limit)
        except UnfitError as reason:
            self._host.announce("unfit", f"{type(env).__name__} was left to run, since {reason}")
            return None
        self._host.announce("made")
        return shell

    def _read_limit(self, real: int) -> int:
        # Libraries ask a wrapper for its spec all the time, and that holds the limit too.
        if not any(frame.f_code.co_name == "spec" for frame in stack()):
            self._host.note_limit_read()
        return real and self._host.shown_limit(real)

    def _replaced_make(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def make(*arguments: Any, **options: Any) -> Any:
            if options.get("render_mode") == "human":
                options["render_mode"] = None
            env = original(*arguments, **options)
            self._host.announce("made")
            for spec in filter(None, (env.unwrapped.spec, env.spec)):
                if spec.max_episode_steps:
                    spec.max_episode_steps = self._host.shown_limit(spec.max_episode_steps)
                if spec.reward_threshold is not None:  # The program might stop, as if it had won.
                    spec.reward_threshold = float("inf")
            return env

        return make


def _when_built(base: type[Any], prepare: Callable[[type[Any]], None]) -> None:
    """Call `prepare` with the class of each new instance of `base`, before its `__init__`."""
    own = base.__new__ if "__new__" in vars(base) else None

    def new(kind: type[Any], /, *arguments: Any, **options: Any) -> Any:
        prepare(kind)
        original = own or super(base, kind).__new__
        if original is object.__new__:
            return original(kind)
        return original(kind, *arguments, **options)

    base.__new__ = staticmethod(new)


def _check_nothing(*arguments: Any, **options: Any) -> None:
    pass
