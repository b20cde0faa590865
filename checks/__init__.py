"""Checks that say whether a trainer, or an environment, is broken, and name the bug."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .cluster import RayExecutor
    from .faults import FAULTS, Fault
    from .protocol import check_protocol
    from .protocol_report import Breach, ProtocolReport
    from .report import ProbeResult, Report
    from .runner import check_trainer
    from .testing import trainer_tests
    from .training import TrainingTask

__all__ = [
    "FAULTS",
    "Breach",
    "Fault",
    "ProbeResult",
    "ProtocolReport",
    "RayExecutor",
    "Report",
    "TrainingTask",
    "check_protocol",
    "check_trainer",
    "trainer_tests",
]

# Names are imported on use, because registering the probes imports this package for everyone.
_MODULES = {
    "FAULTS": "faults",
    "Breach": "protocol_report",
    "Fault": "faults",
    "ProbeResult": "report",
    "ProtocolReport": "protocol_report",
    "RayExecutor": "cluster",
    "Report": "report",
    "TrainingTask": "training",
    "check_protocol": "protocol",
    "check_trainer": "runner",
    "trainer_tests": "testing",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)
