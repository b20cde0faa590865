"""`simple-rl check` in CI: pyproject.toml, the baseline's file, JUnit and GitHub's annotations."""

import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from simple_rl_envs.checks import Report, Trace
from simple_rl_envs.checks.trainer.reports import github, junit
from simple_rl_envs.checks.trainer.settings import Settings
from simple_rl_envs.checks.trainer.trace.result import TraceFinding
from simple_rl_envs.cli import main
from simple_rl_envs.commands.check.named import _project_checks
from support.manual import ROOT, blocks

# The recording is of a DQN that takes a truncation for a termination.
PROJECT = """
[tool.simple-rl]
allow = ["truncation-as-terminal"]

[tool.simple-rl.plain]
trainer = "dqn.npz"
expect = { gamma = 0.9, tau = 0.05 }

[tool.simple-rl.double]
trainer = "dqn.npz"
algorithm = "double-dqn"
"""
HOSTILE = "\x1b[31m</failure>]]>&\x00\udc80\n::error::made up\r%0A"


@pytest.fixture
def check(tmp_path, monkeypatch, capfd):
    """Runs the command beside a pyproject.toml, and gives its exit code, output and errors."""
    shutil.copy(ROOT / "tests" / "stored" / "data" / "recording_v1.npz", tmp_path / "dqn.npz")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(project, *arguments):
        Path("pyproject.toml").write_text(project, encoding="utf-8-sig", newline="\r\n")
        return main(["check", *arguments]), *capfd.readouterr()

    return run


def outcomes(xml):
    cases = ElementTree.fromstring(xml).iter("testcase")
    return {f"{own.get('classname')} {own.get('name')}": [e.tag for e in own] for own in cases}


def test_every_check_runs_and_the_gravest_decides(check):
    broken = '[tool.simple-rl.lost]\ntrainer = "lost.py"\n'
    code, out, _ = check(broken + PROJECT, "--junit", "checks.xml")
    assert code == 1
    assert [line.split()[:2] for line in out.splitlines()[-3:]] == [
        ["lost", "COULD"],
        ["plain", "PASSED,"],
        ["double", "FAULTY:"],
    ]
    assert outcomes(Path("checks.xml").read_bytes()) == {
        "lost Trace": ["error"],
        "plain Trace": ["skipped"],
        "double Trace": ["failure"],
    }


def test_flags_win(check):
    assert check(PROJECT, "--only", "double", "--algorithm", "dqn")[0] == 0
    code, out, _ = check(PROJECT, "--only", "plain", "--expect", "tau = 0.5, ", "--json")
    assert (code, [own.name for own in Report.from_json(out).comparisons]) == (1, ["tau"])


@pytest.mark.parametrize(
    ("old", "new", "flags", "words"),
    [
        ("algorithm", "algoritm", [], "[tool.simple-rl.double]: Unknown key 'algoritm'. Did you"),
        ("allow =", "alow =", [], "[tool.simple-rl]: Unknown key 'alow'"),
        ("algorithm =", "seed =", [], "seed: invalid int value: 'double-dqn'"),
        ("algorithm =", "unguarded =", [], "unguarded must be true or false"),
        ("algorithm =", "update-baseline =", [], "only a flag"),
        ("algorithm =", "command =", [], "needs either a command"),
        ('trainer = "dqn.npz"\nalg', "alg", [], "needs either a command"),
        ('trainer = "dqn.npz"\nalg', 'command = "python \'a"\nalg', [], "not closed"),
        ("double-dqn", "ddqn", [], "In the check double: Unknown algorithm"),
        ("tau =", "tau", [], "pyproject.toml is not TOML"),
        ("", "", ["--only", "plane"], "Did you mean 'plain'?"),
        ("", "", ["--json"], "--only"),
        ("", "", ["--html", "page.html"], "would be written twice"),
        ("", "", ["--junit", "pyproject.toml"], "would overwrite"),
        ("", "", ["--update-baseline"], "give --baseline"),
        ("", "", ["--update-baseline", "--baseline", "pyproject.toml"], "would overwrite"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(check, old, new, flags, words):
    code, out, err = check(PROJECT.replace(old, new), *flags)
    assert (code, out) == (2, "")
    assert words in err


def test_the_manuals_checks_and_a_windows_path_are_read(check):
    windows = r"""[tool.simple-rl.win]
    command = '.venv\Scripts\python "my train.py" #1'
    unguarded = true"""
    Path("pyproject.toml").write_text(blocks(ROOT / "docs" / "ci.md", "toml")[1] + windows)
    sac, dqn, win = _project_checks().values()
    assert (sac.seed, sac.timeout, sac.program[:2]) == (1, 600, ["python", "-m"])
    assert (dqn.features, dqn.unguarded, win.unguarded) == (["masks"], False, True)
    assert win.program == [r".venv\Scripts\python", "my train.py", "#1"]


def test_a_baseline_is_written_only_from_a_rule_without_faults(check):
    update, path = ["--baseline", "rule.toml", "--update-baseline"], Path("rule.toml")
    code, out, _ = check("", "dqn.npz", *update)
    assert (code, "was not written" in out, path.exists()) == (1, True, False)
    code, out, _ = check("", "--inject", "none", "--methods", "trace", *update)
    assert (code, "no rule for a baseline" in out, path.exists()) == (2, True, False)
    assert check(PROJECT, "--only", "plain", *update)[0] == 0
    path.write_text((written := path.read_text()).replace("gamma = 0.9", "gamma = 0.5"))
    assert check(PROJECT, "--only", "plain", *update[:2])[0] == 1
    code, out, _ = check(PROJECT, "--only", "plain", *update)
    assert (code, "gamma from 0.5 to 0.9" in out, path.read_text()) == (0, True, written)


def test_a_recording_keeps_what_it_was_held_to(check):
    check(PROJECT, "--only", "double", "--record", "again.npz")
    assert check("", "again.npz")[0] == 1
    assert check("", "again.npz", "--algorithm", "dqn")[0] == 0


def test_junit_has_a_case_for_each_probe(check):
    options = ["--inject", "truncation-as-terminal", "--budget", "0.1", "--junit", "out.xml"]
    assert check("", *options)[0] == 1
    found = outcomes(Path("out.xml").read_bytes())
    assert len(found) == 10
    assert [found[f"simple-rl {name}"] for name in ("Trace", "Cue", "Truncation")] == [
        ["skipped"],
        [],
        ["failure"],
    ]


def test_a_programs_text_stays_text_in_junit():
    report = Report(Settings(), (), trace=Trace("not seen"), error=f"it crashed\n{HOSTILE}")
    (error,) = ElementTree.fromstring(junit.render_junit({'"a" <b>': report})).iter("error")
    assert r"\x1b[31m</failure>]]>&\x00\udc80" in error.text


def test_an_annotation_is_one_line_on_a_file_of_the_workspace(tmp_path):
    places = {
        "no-learning": tmp_path / "a,b" / "ppo.py",
        "no-discounting": tmp_path.parent / "x.py",
    }
    found = [TraceFinding(own, "t", "f", "d", where=f"{path}:7") for own, path in places.items()]
    trace = Trace("failed", findings=tuple(found))
    report = Report(Settings(allow=["no-discounting"]), (), trace=trace, error=f"no\n{HOSTILE}")
    inside, outside, crash = github.annotated(report, "ppo", tmp_path.resolve())
    assert inside.startswith("::error file=a%2Cb/ppo.py,line=7,title=ppo%3A no-learning%3A ")
    assert outside.startswith("::notice title=")
    assert crash.endswith("%0A::error::made up%0D%250A")


def test_github_obeys_only_our_annotations(check, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    Path("noisy.py").write_text(r"raise ValueError('first\n::warning::made up')")
    _, out, _ = check('[tool.simple-rl.noisy]\ntrainer = "noisy.py"')
    assert "::warning::made up" in map(str.strip, out.splitlines())
    obeyed = re.sub(r"(?s)::stop-commands::(\w+)\n.*?\n::\1::\n", "", out)
    assert [line.split()[0] for line in obeyed.splitlines()] == ["::error"]
