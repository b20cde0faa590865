"""Trainer checks as pytest tests. This is no plugin: only a file that imports it is affected."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...envs import validation
from ...envs.errors import import_extra
from .reports.findings import finding
from .reports.text import render_finding
from .runner import Runner
from .settings import Settings
from .training_task import Trainer


def trainer_tests(train: Trainer, **options: Any) -> Callable[[str], None]:
    """A test function with one case for each probe. Assign it to a name that starts with `test`.

    The options are those of `check_trainer`. Nothing is trained until a case runs. A case fails,
    with the diagnosis as its message, unless its probe passes; an allowed fault is an `xfail`.
    """
    pytest = import_extra("pytest", "test", "trainer_tests")
    validation.refuse_unknown_options(options, Settings.__dataclass_fields__)
    settings = Settings(**options)
    runner = Runner(train, settings)

    def test(probe: str) -> None:
        report = runner.check([probe])
        if report.interrupted:
            raise KeyboardInterrupt
        results = {result.name: result for result in report.results}
        result = results[probe]
        if result.status == "passed":
            return
        cause = results[result.blocked_by or probe]
        if cause.fault in settings.allow:
            untested = "" if cause is result else f", and leaves {probe} untested"
            pytest.xfail(f"{cause.fault} is allowed{untested}")
        message = render_finding(finding(report, cause))
        if result.blocked_by is not None:
            message += f"\nIn {probe}: {result.evidence}"
        pytest.fail(message, pytrace=False)

    cases: Callable[[str], None] = pytest.mark.parametrize("probe", settings.routine)(test)
    return cases
