"""However a script for old `gym` tells a time limit from an end, it is not accused."""

import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.cli import main

if version("gym") < "0.26":
    SOUND = [("gym", way) for way in ("attribute", "spec", "info", "constant", "own-limit")]
else:
    SOUND = [("gym", "flag"), ("gymnasium", "flag")]


def check(capsys, *arguments):
    main(
        [
            "check",
            "--json",
            "--",
            sys.executable,
            str(Path(__file__).with_name("a2c.py")),
            *arguments,
        ]
    )
    return Report.from_json(capsys.readouterr().out)


@pytest.mark.parametrize(("library", "way"), SOUND)
def test_a_sound_script_passes(capsys, library, way):
    report = check(capsys, library, way)
    assert report.passed, report
    assert {line.topic: line.status for line in report.trace.lines}["at a truncation"] == "right"


def test_a_script_that_cannot_tell_is_faulty(capsys):
    report = check(capsys, "gym", "nothing")
    assert report.faults == ["truncation-as-terminal"], report
