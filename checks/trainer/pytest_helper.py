"""Trainer checks as pytest tests. This is no plugin: only a file that imports it is affected."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from ...envs import validation
from ...envs.errors import import_extra
from .function_trace import NAME as TRACE
from .reports.findings import finding
from .reports.text import render_finding
from .runner import Runner
from .settings import Settings
from .training_task import Trainer


def trainer_tests(
    train: Trainer, *, methods: Collection[str] | None = None, **options: Any
) -> Callable[[str], None]:
    """A test function with a case for the trace and one for each probe. Name it `test_...`.

    The options are those of `check_trainer`. Nothing is trained until a case runs. A case fails,
    with the diagnosis as its message, unless its probe passes; an allowed fault is an `xfail`. The
    trace's case is skipped, with the reason, if it leaves the verdict to the probes.
    """
    pytest = import_extra("pytest", "test", "trainer_tests")
    validation.refuse_unknown_options(options, [*Settings.__dataclass_fields__, "methods"])
    settings = Settings(**options)
    runner, (traced, names) = Runner(train, settings), settings.plan(methods, None)

    def test_trace() -> None:
        report = runner.check([], traced=True)
        if report.interrupted:
            raise KeyboardInterrupt
        trace = report.trace
        if report.status == "inconclusive" and names and trace and not trace.strays:
            pytest.skip(f"The trace could not decide: {trace.reason}.")
        if not report.passed:
            pytest.fail(str(report), pytrace=False)
        if report.faults:
            pytest.xfail(f"{', '.join(report.faults)} is allowed")

    def test(probe: str) -> None:
        if probe == TRACE:
            test_trace()
            return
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

    ids = [TRACE, *names] if traced else names
    cases: Callable[[str], None] = pytest.mark.parametrize("probe", ids)(test)
    return cases
