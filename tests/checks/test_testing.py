"""The pytest helper, used from a user's test file."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from simple_rl_envs.checks import trainer_tests

USER_FILE = """
from simple_rl_envs.checks import trainer_tests
from simple_rl_envs.checks import FAULTS

train = FAULTS["truncation-as-terminal"].learner()
test_strict = trainer_tests(train, budget=0.1)
test_lenient = trainer_tests(train, budget=0.1, allow=["truncation-as-terminal"])
"""


def run_pytest(folder, *options):
    """Each case's outcome and message, from the JUnit file."""
    (folder / "test_mine.py").write_text(USER_FILE)
    command = [sys.executable, "-m", "pytest", "--junit-xml=junit.xml", *options]
    subprocess.run(command, cwd=folder, capture_output=True, check=False)
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    return {
        case.get("name"): (case[0].tag, case[0].text) if len(case) else ("passed", "")
        for case in cases
    }


@pytest.mark.slow
def test_each_probe_is_a_test_whose_failure_is_the_diagnosis(tmp_path):
    cases = run_pytest(tmp_path, "-n2")
    assert len(cases) == 20
    assert {name: outcome for name, (outcome, _) in cases.items() if outcome != "passed"} == {
        "test_strict[Trace]": "skipped",
        "test_lenient[Trace]": "skipped",
        "test_strict[Truncation]": "failure",
        "test_strict[Reset]": "failure",
        "test_strict[Autoreset]": "failure",
        "test_lenient[Autoreset]": "skipped",
        "test_lenient[Truncation]": "skipped",
        "test_lenient[Reset]": "skipped",
    }
    assert "treats a time limit as a terminal state" in cases["test_strict[Truncation]"][1]


def test_a_selected_probe_still_names_the_fault_behind_it(tmp_path):
    ((name, (_, message)),) = run_pytest(tmp_path, "-k", "strict and [Reset]").items()
    assert name == "test_strict[Reset]"
    assert message.startswith("truncation-as-terminal")


def test_an_inconclusive_probe_fails_and_ctrl_c_stops_the_run(wrong_in):
    def interrupted(task):
        raise KeyboardInterrupt

    with pytest.raises(pytest.fail.Exception, match="Truncation is inconclusive"):
        trainer_tests(wrong_in("Truncation", controls=False))("Truncation")
    with pytest.raises(KeyboardInterrupt):
        trainer_tests(interrupted)("Bandit")
