"""Checks that say whether a trainer, or an environment, is broken, and name the bug."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..envs.lazy import on_first_use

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

# Making a probe's id imports this package, and needs none of these.
if not TYPE_CHECKING:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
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
        },
    )
