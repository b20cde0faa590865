"""Checks that say whether a trainer, or an environment, is broken, and name the bug."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .protocol.check import check_protocol
    from .protocol.report import Breach, ProtocolReport
    from .trainer.faults import FAULTS, Fault
    from .trainer.pytest_helper import trainer_tests
    from .trainer.ray_executor import RayExecutor
    from .trainer.reports.report import Report
    from .trainer.reports.results import ProbeResult
    from .trainer.runner import check_trainer
    from .trainer.trace.result import Trace
    from .trainer.training_task import TrainingTask

__all__ = [
    "FAULTS",
    "Breach",
    "Fault",
    "ProbeResult",
    "ProtocolReport",
    "RayExecutor",
    "Report",
    "Trace",
    "TrainingTask",
    "check_protocol",
    "check_trainer",
    "trainer_tests",
]

# Names are imported on use, because registering the probes imports this package for everyone.
_MODULES = {
    "FAULTS": "trainer.faults",
    "Breach": "protocol.report",
    "Fault": "trainer.faults",
    "ProbeResult": "trainer.reports.results",
    "ProtocolReport": "protocol.report",
    "RayExecutor": "trainer.ray_executor",
    "Report": "trainer.reports.report",
    "Trace": "trainer.trace.result",
    "TrainingTask": "trainer.training_task",
    "check_protocol": "protocol.check",
    "check_trainer": "trainer.runner",
    "trainer_tests": "trainer.pytest_helper",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)
