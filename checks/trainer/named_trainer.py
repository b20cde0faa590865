"""Finds a trainer from the way a command line names it."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType

from ...envs.errors import InvalidTypeError, InvalidValueError, UnknownNameError, unknown
from .training_task import Policy, Trainer, TrainingTask


@dataclass(frozen=True)
class NamedTrainer:
    """A trainer that pickles as its name, so that a new process can import it for itself.

    Attributes:
        source: The name of a module, or the path of a file.
        function: The trainer's name in there.
    """

    source: str
    function: str

    @classmethod
    def parse(cls, name: str) -> NamedTrainer:
        """Read `MODULE:FUNCTION` or `PATH:FUNCTION`. The function is `train` if left out."""
        source, _, function = name.rpartition(":")
        # A Windows path has a colon of its own.
        return cls(source, function) if source and function.isidentifier() else cls(name, "train")

    def module(self) -> ModuleType:
        """Import the source, or say why that fails."""
        return _import(self.source)

    def load(self) -> Trainer:
        """The function itself."""
        names = vars(self.module())
        if self.function not in names:
            public = [n for n, value in names.items() if callable(value) and not n.startswith("_")]
            raise UnknownNameError(
                f"In {self.source}: {unknown('function', self.function, public)}"
            )
        train: Trainer = names[self.function]
        if not callable(train):
            raise InvalidTypeError(f"{self.source}:{self.function} is no function, but {train!r}.")
        return train

    def __call__(self, task: TrainingTask) -> Policy:
        return self.load()(task)


@cache
def _import(source: str) -> ModuleType:
    path = Path(source)
    is_file = path.suffix == ".py" or len(path.parts) > 1
    if is_file and not (path.is_file() and path.suffix == ".py"):
        raise InvalidValueError(f"There is no Python file {source}.")
    # As when Python runs the file, or runs the module with -m, its neighbours can be imported.
    sys.path.insert(0, str(path.resolve().parent if is_file else Path.cwd()))
    try:
        return _run_file(path.absolute()) if is_file else importlib.import_module(source)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
            raise InvalidValueError(f"There is no module {source!r}.") from error
        stack = traceback.format_exc().rstrip()
        raise InvalidValueError(f"Importing {source} failed.\n{stack}") from error


def _run_file(path: Path) -> ModuleType:
    # A file called, say, random.py must not take the place of a module that is in use.
    name = f"checked_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None  # It is for a file that ends in .py.
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
