"""Trainer checks as pytest tests. This is no plugin: only a file that imports it is affected."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from typing import Any

from ...envs import validation
from ...envs.errors import InvalidValueError, import_extra
from .intent.comparison import NEEDS_THE_TRACE, Expected, read_intent
from .reports.cases import TRACE, probe_case, trace_case
from .runner import Runner
from .settings import Settings
from .training_task import Trainer


def trainer_tests(
    train: Trainer,
    *,
    methods: Collection[str] | None = None,
    algorithm: str | None = None,
    expect: Expected | None = None,
    baseline: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Callable[[str], None]:
    """A test function with a case for the trace and one for each probe. Name it `test_...`.

    The options are those of `check_trainer`. Nothing is trained until a case runs. A case fails,
    with the diagnosis as its message, unless its probe passes; an allowed fault is an `xfail`. The
    trace's case is skipped, with the reason, if it leaves the verdict to the probes.
    """
    pytest = import_extra("pytest", "test", "trainer_tests")
    known = [*Settings.__dataclass_fields__, "methods", "algorithm", "expect", "baseline"]
    validation.refuse_unknown_options(options, known)
    settings = Settings(**options)
    runner, (traced, names) = Runner(train, settings), settings.plan(methods, None)
    # The baseline is read by the test, so that its file can be imported to write a first one.
    read_intent(algorithm, expect, None, traced=traced)
    if baseline is not None and not traced:
        raise InvalidValueError(NEEDS_THE_TRACE)

    def test(probe: str) -> None:
        if probe == TRACE:
            intent = read_intent(algorithm, expect, baseline, traced=True)
            report = runner.check([], traced=True).held_to(intent)
        else:
            report = runner.check([probe])
        if report.interrupted:
            raise KeyboardInterrupt
        case = trace_case(report, bool(names)) if probe == TRACE else probe_case(report, probe)
        if case.outcome == "skipped":
            pytest.skip(case.summary)
        if case.outcome == "allowed":
            pytest.xfail(case.summary)
        if case.outcome != "passed":
            pytest.fail(case.details, pytrace=False)

    ids = [TRACE, *names] if traced else names
    cases: Callable[[str], None] = pytest.mark.parametrize("probe", ids)(test)
    return cases
