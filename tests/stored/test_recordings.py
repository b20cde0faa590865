"""A saved recording is judged again with NumPy alone, and a damaged one is refused."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.cli import main

DATA = Path(__file__).parent / "data"
RECORDING = DATA / "recording_v1.npz"


def test_a_recording_gives_the_verdict_that_was_stored_with_it(capsys):
    assert main(["check", "--json", str(RECORDING)]) == 1
    trace = Report.from_json(capsys.readouterr().out).trace
    stored = Report.from_json((DATA / "report_v3.json").read_text(encoding="utf-8")).trace
    assert (trace.faults, trace.samples) == (stored.faults, stored.samples)
    assert (trace.rule["gamma"], trace.rule["tau"]) == (0.9, 0.05)


def test_judging_imports_no_pytorch():
    code = f"""if True:
        import sys
        sys.modules["torch"] = None
        from simple_rl_envs.cli import main
        sys.exit(main(["check", "--allow", "truncation-as-terminal", {str(RECORDING)!r}]))
    """
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:20_000] + bytes(64) + whole[20_064:],
    ],
    ids=["empty", "cut", "overwritten"],
)
def test_a_damaged_recording_is_refused(damage, tmp_path, capsys):
    (path := tmp_path / "run.npz").write_bytes(damage(RECORDING.read_bytes()))
    assert main(["check", str(path)]) == 2
    assert "is no whole recording of a check" in capsys.readouterr().err


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(tmp_path):
    with np.load(RECORDING) as archive:
        arrays = {**archive, "0": np.array([Trap(tmp_path / "ran")])}
    np.savez(tmp_path / "run.npz", **arrays)
    assert main(["check", str(tmp_path / "run.npz")]) == 2
    assert not (tmp_path / "ran").exists()
