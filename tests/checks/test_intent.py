"""A rule against what was meant, on traces that are written out here."""

import dataclasses
import shlex

import pytest

from simple_rl_envs import SimpleRLError
from simple_rl_envs.checks import Report, Trace, check_trainer, trainer_tests
from simple_rl_envs.checks.trainer.intent.algorithms import ALGORITHMS
from simple_rl_envs.checks.trainer.intent.baseline_file import baseline_text, read_baseline
from simple_rl_envs.checks.trainer.intent.comparison import read_intent
from simple_rl_envs.checks.trainer.intent.rules import rule_of
from simple_rl_envs.checks.trainer.intent.vocabulary import FIGURES
from simple_rl_envs.checks.trainer.settings import Settings
from simple_rl_envs.checks.trainer.trace.result import Line
from simple_rl_envs.cli import main
from support.manual import ROOT, blocks

TD3 = {
    "policy": "actor",
    "gamma": 0.99,
    "bootstraps_from": "target",
    "twins": "min",
    "target_noise": 0.2,
    "policy_delay": 2,
    "alpha": None,
    "updates_per_batch": 1,
}
UNEXPLAINED = {
    "status": "inconclusive",
    "reason": "actor: no known form",
    "doubts": ("actor",),
    "lines": (Line("actor", "unexplained", "no known form", where="td3.py:9"),),
}


def trace(figures, **fields):
    """A figure of `None` is absent, and a triple is a value with its bounds."""
    given = {name: own for name, own in figures.items() if own is not None}
    parts = {
        "status": "passed",
        "samples": 100,
        "rule": {name: own[0] if isinstance(own, tuple) else own for name, own in given.items()},
        "intervals": {name: own[1:] for name, own in given.items() if isinstance(own, tuple)},
        "absent": dict.fromkeys(figures.keys() - given.keys()),
        "where": dict.fromkeys(figures, "td3.py:7"),
    }
    return Trace(**parts | fields)


def held(found, algorithm=None, expect=None, baseline=None, allow=()):
    report = Report(Settings(allow=allow), (), trace=found, command="simple-rl check td3.py")
    return report.held_to(read_intent(algorithm, expect, baseline, traced=True))


@pytest.fixture
def stored(tmp_path):
    def store(found):
        (path := tmp_path / "rule.toml").write_text(baseline_text(rule_of(found)))
        return path

    return store


@pytest.mark.parametrize(
    ("changes", "nearest", "differ"),
    [
        ({}, "TD3", []),
        ({"target_noise": 0.0}, "TD3, but with no target noise", ["target_noise"]),
        ({"policy_delay": (1, 0.97, 1.03)}, "TD3, but with no policy delay", ["policy_delay"]),
        ({"twins": None, "target_noise": 0.0}, "DDPG", ["twins", "target_noise"]),
        ({"policy": "greedy", "twins": None}, "DQN, as far as it was seen", ["policy"]),
    ],
)
def test_a_method_is_held_to_what_defines_it(changes, nearest, differ):
    report = held(trace(TD3 | changes), "TD3")
    assert [own.name for own in report.compared("differs")] == differ
    assert (report.nearest, report.faults) == (nearest, ["unexpected-rule"] * bool(differ))
    assert held(trace(TD3 | changes)).passed


def test_reinforce_may_learn_its_baseline_by_bootstrapping():
    figures = {"policy": "gradient", "next_value": "state", "clip": None, "epochs": 1.0}
    assert held(trace(figures | {"advantage_next_value": None}), "reinforce").passed
    assert not held(trace(figures), "reinforce").passed


def test_a_difference_gives_both_values_the_line_and_a_way_to_see_it_again():
    report = held(trace(TD3), expect={"gamma": "0.9", "twins": "min"})
    text = str(report)
    assert all(own in text for own in ("gamma is 0.99.", "0.9, by the expected", "td3.py:7"))
    rerun = shlex.split(text.partition("Rerun:")[2].splitlines()[0])
    assert rerun[rerun.index("--expect") + 1] == "gamma=0.9,twins=min"
    assert Report.from_json(report.to_json()) == report


@pytest.mark.parametrize(
    ("found", "expect", "status"),
    [
        (trace({"gamma": 0.99}), {"gamma": 0.995}, "failed"),
        (trace({"learning_rate": 1e-6}), {"learning_rate": 3e-6}, "failed"),
        (trace({"clip": (0.2, 0.19, 0.22)}), {"clip": 0.21}, "passed"),
        (trace({"clip": (0.2, 0.19, 0.22)}), {"clip": 0.25}, "failed"),
        (trace({"clip": 0.2, "clip_below": 0.1}), {"clip": 0.2}, "failed"),
        (trace({"clip": 0.2, "clip_below": 0.1}), {"clip": 0.2, "clip_below": 0.1}, "passed"),
        (trace({"gamma": 0.99}), {"clip": 0.2}, "inconclusive"),
        (trace({"clip": None}), {"clip": 0.2}, "failed"),
        (trace({}, absent={"clip": 0.1}), {"clip": 0.2}, "inconclusive"),
        (trace({}, absent={"clip": 0.5}), {"clip": 0.2}, "failed"),
        (trace({"kl_coef": None, "alpha": 0.0}), {"kl_coef": 0, "alpha": None}, "passed"),
        (trace({"twins": "one"}, varying=("twins",)), {"twins": "min"}, "inconclusive"),
        (trace({"value_loss": "huber"}), {"value_loss": "squared"}, "failed"),
        (
            trace({"value_loss": "squared", "value_coef": 0.5}),
            {"value_loss": "huber", "value_coef": 1},
            "inconclusive",
        ),
        (trace({"gae_lambda": 1.0, "advantage_gae_lambda": 0.97}), {"gae_lambda": 0.97}, "passed"),
        (trace({"learner_0.tau": 0.1, "learner_1.tau": 0.2}), {"tau": 0.1}, "failed"),
        (trace({"learner_0.tau": 0.1, "learner_1.tau": 0.2}), {"learner_1.tau": 0.2}, "passed"),
        (trace({"learner_0.tau": 0.1, "learner_1.gamma": 0.9}), {"tau": 0.1}, "inconclusive"),
        (Trace("not seen", "no loss"), {"gamma": 0.99}, "inconclusive"),
    ],
)
def test_only_what_was_seen_can_differ(found, expect, status):
    assert held(found, expect=expect).status == status


def test_probes_do_not_make_up_for_a_figure_that_was_not_seen(expert):
    options = {"budget": 0.1, "expect": {"gamma": 0.9}}
    report = check_trainer(expert, methods=["trace", "learn"], probes=["Cue"], **options)
    assert (report.status, report.results[-1].status) == ("inconclusive", "passed")
    with pytest.raises(pytest.fail.Exception, match="Meant, but not seen: gamma"):
        trainer_tests(expert, **options)("Trace")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"algorithm": "dobule-dqn"}, "Did you mean 'double-dqn'?"),
        ({"expect": {"gama": 0.9}}, "Did you mean 'gamma'?"),
        ({"expect": {"twins": "mni"}}, "Expected one of: min"),
        ({"expect": {"clip": "wide"}}, "clip must be a number"),
        ({"expect": {"clip": "nan"}}, "clip must be a number"),
        ({"expect": {"clip": True}}, "clip must be a number"),
        ({"expect": "clip=0.2"}, "expect must be a dict"),
        ({"baseline": "missing.toml"}, "--update-baseline"),
        ({"algorithm": "ppo", "methods": ["learn"]}, "need the trace"),
    ],
)
def test_bad_intent_is_refused_before_training(options, words):
    with pytest.raises(SimpleRLError) as raised:
        check_trainer(pytest.fail, **options)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (trace(TD3), trace(TD3 | {"gamma": 0.98}), "failed"),
        (trace(TD3), trace(TD3 | {"alpha": 0.2}), "failed"),
        (trace(TD3), trace(TD3, **UNEXPLAINED), "failed"),
        (trace(TD3, **UNEXPLAINED), trace(TD3, **UNEXPLAINED), "passed"),
        (trace(TD3, **UNEXPLAINED), trace(TD3), "passed"),
        (trace(TD3, **UNEXPLAINED), trace(TD3 | {"gamma": 0.9}, **UNEXPLAINED), "failed"),
        (trace(TD3, **UNEXPLAINED), trace(TD3, **UNEXPLAINED | {"doubts": ()}), "inconclusive"),
        (trace(TD3 | {"max_grad_norm": 0.5}), trace(TD3, absent={"max_grad_norm": 0.1}), "passed"),
        (trace(TD3 | {"max_grad_norm": 0.5}), trace(TD3, absent={"max_grad_norm": 2}), "failed"),
        (trace(TD3, absent={"value_clip": 0.39}), trace(TD3 | {"value_clip": 0.4}), "passed"),
        (trace(TD3, absent={"value_clip": 0.39}), trace(TD3 | {"value_clip": 0.2}), "failed"),
        (trace(TD3 | {"tau": 0.005}), trace(TD3), "inconclusive"),
        (trace({"value_loss": "squared"}), trace({"value_loss": "huber"}), "passed"),
        (trace({"clip": (0.2, 0.1234, 0.2)}), trace({"clip": (0.1, 0.1, 0.1234)}), "passed"),
        (trace(TD3 | {"epochs": 3.4}, varying=("epochs",)), trace(TD3 | {"epochs": 2}), "passed"),
        (trace({"learner_0.tau": 0.1}), trace({"learner_0.tau": 0.2}), "failed"),
    ],
)
def test_a_baseline(before, after, status, stored):
    assert held(after, baseline=stored(before)).status == status


def test_an_update_changes_only_the_lines_that_no_longer_fit(stored):
    path = stored(trace({"gamma": 0.99, "epochs": 4, "epsilon": (0.3, 0.1, 0.5)}))
    path.write_text(before := path.read_text().replace("epochs = 4", 'epochs = "any"'))
    now = trace({"gamma": 0.9, "epochs": 3, "epsilon": (0.35, 0.15, 0.55)})
    assert baseline_text(rule_of(now), read_baseline(path)) == before.replace("0.99", "0.9")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("gamma = 0.99", "gama = 0.99", "Did you mean 'gamma'?"),
        ("gamma = 0.99", "gamma = 0,99", "line 10"),
        ("gamma = 0.99", "gamma = { about = 0.99 }", "gamma must be a number"),
        ("gamma = 0.99", "gamma = [0.99]", "gamma must be a number"),
        ("version = 1", "version = 2", "Its version is 2"),
        ("[rule]", "[rules]", "Did you mean 'rule'?"),
        ("unexplained = []", 'unexplained = "actor"', "must be a list"),
    ],
)
def test_a_damaged_baseline_is_refused(old, new, words, stored):
    path = stored(trace(TD3))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(SimpleRLError, match=r"rule\.toml") as raised:
        read_baseline(path)
    assert words in str(raised.value)


def test_a_baseline_as_windows_saves_it_is_the_same(stored):
    clean = read_baseline(path := stored(trace(TD3)))
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_baseline(path) == clean


@pytest.mark.parametrize(
    ("found", "fault", "is_stale"),
    [
        (trace(TD3), "truncation-as-terminal", True),
        (trace(TD3), "unexplained", True),
        (trace(TD3), "memory-leak", False),  # Only a probe could have found it.
        (trace(TD3, **UNEXPLAINED), "truncation-as-terminal", False),
        (trace(TD3, **UNEXPLAINED), "unexplained", False),
        (trace(TD3), "unexpected-rule", True),
        (trace(TD3 | {"twins": "one"}), "unexpected-rule", False),
    ],
)
def test_an_allowance_that_no_longer_applies_is_mentioned(found, fault, is_stale):
    report = held(found, "td3", allow=[fault])
    assert (f"Allowed, but not found: {fault}." in str(report)) == is_stale


def test_diff_puts_differences_first_and_keeps_names_as_text(stored, tmp_path, capsys):
    baseline, page = stored(trace(TD3 | {"tau": 0.005})), tmp_path / "diff.html"
    other = held(trace(TD3 | {"target_noise": 0.0}))
    (report := tmp_path / "a&b.json").write_text(other.to_json(), encoding="utf-16")
    assert main(["diff", str(baseline), str(report), "--html", str(page)]) == 1
    first, second, third, verdict = capsys.readouterr().out.split("\n\n")
    assert first.splitlines()[1].split() == ["target_noise", "0.2", "0,", "td3.py:7"]
    assert ("tau" in second, "gamma" in third, "alpha" in third) == (True, True, False)
    assert verdict == "The rules differ in target_noise.\n"
    assert "a&amp;b.json" in page.read_text()
    assert "a&b.json" not in page.read_text()
    assert main(["diff", str(report), str(report), "--html", str(page)]) == 0
    assert main(["diff", str(report), str(report), "--html", str(baseline)]) == 2


def test_diff_reads_recordings_and_refuses_what_has_no_rule(tmp_path, capsys):
    data = ROOT / "tests" / "stored" / "data"
    recording = str(data / "recording_v1.npz")
    assert main(["diff", recording, str(data / "baseline_v1.toml")]) == 0
    (empty := tmp_path / "empty.json").write_text(
        dataclasses.replace(held(trace({})), trace=None).to_json()
    )
    refused = {empty: "has no rule", ROOT / "README.md": "is no report", tmp_path: "no file"}
    for path, words in refused.items():
        assert main(["diff", str(path), recording]) == 2
        assert words in capsys.readouterr().err


def test_the_manual_has_every_method_and_figure_and_a_baseline_that_opens(tmp_path):
    text = (page := ROOT / "docs" / "intent.md").read_text(encoding="utf-8")
    for name, algorithm in ALGORITHMS.items():
        assert any(f"| `{name}` " in row and algorithm.paper in row for row in text.splitlines())
    lasting = [name for name in FIGURES if not name.endswith(("_last", "_updates"))]
    assert [name for name in lasting if f"`{name}`" not in text] == []
    (path := tmp_path / "rule.toml").write_text(blocks(page, "toml")[0])
    assert str(read_baseline(path).figures["value_clip"]) == "none up to 0.7"
