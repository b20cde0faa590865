"""Python runs this at start-up, because the check puts this folder first on `PYTHONPATH`.

The checks are loaded under a name of their own, so that the program's Python need not have this
package, and a program that imports it finds it untouched.
"""

import importlib
import os
import sys
import traceback
import types
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry or ".") != here]
    try:
        if sys.version_info < (3, 10):  # noqa: UP036 (this may be any Python)
            raise RuntimeError("simple-rl check needs the program to run on Python 3.10 or later.")
        package = sys.modules["_simple_rl"] = types.ModuleType("_simple_rl")
        package.__path__ = [os.path.dirname(os.path.dirname(here))]
        importlib.import_module("_simple_rl.program.boot.child").start()
    except Exception:
        # Python would print this and go on, and the program would run for real.
        traceback.print_exc()
        os._exit(70)
    hidden = PathFinder.find_spec("sitecustomize")
    if hidden is not None and hidden.loader is not None:
        hidden.loader.exec_module(module_from_spec(hidden))


if "SIMPLE_RL_CHECK" in os.environ:
    _start()
