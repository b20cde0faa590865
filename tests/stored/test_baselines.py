"""A baseline that an earlier release wrote still holds its trainer."""

from pathlib import Path

from simple_rl_envs.checks import Report
from simple_rl_envs.cli import main

DATA = Path(__file__).parent / "data"


def test_every_line_of_a_stored_baseline_holds(capsys):
    baseline = DATA / "baseline_v1.toml"
    main(["check", "--json", "--baseline", str(baseline), str(DATA / "recording_v1.npz")])
    comparisons = Report.from_json(capsys.readouterr().out).comparisons
    lines = baseline.read_text(encoding="utf-8").partition("[rule]\n")[2].splitlines()
    assert [(own.name, own.outcome) for own in comparisons] == [
        (line.split()[0], "holds") for line in lines
    ]
