"""Unmodified PyTorch programs, through the command."""

import re
import shlex
import sys

import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.program import process
from simple_rl_envs.cli import main
from support.manual import PAGES, ROOT, blocks

SCRIPT = str(ROOT / "examples" / "ppo_script.py")
SB3 = """
import sys
import sb3_contrib, stable_baselines3
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

name, env_id, options = sys.argv[1:]
envs = VecNormalize(make_vec_env(env_id, 4, vec_env_cls=SubprocVecEnv, monitor_dir="logs"))
algorithm = getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)
model = algorithm("MlpPolicy", envs, seed=0, **eval(options))
stable_baselines3.common.utils.th.save(model.policy.state_dict(), "best.pt")
model.learn(10**6, callback=CheckpointCallback(50, "logs", save_vecnormalize=True))
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*command, options=""):
        code = main(["check", "--json", *shlex.split(options), "--", sys.executable, *command])
        return code, Report.from_json(capsys.readouterr().out)

    return run


def test_the_readme_shows_what_its_command_prints(check):
    code, report = check(SCRIPT)
    assert (code, report.faults) == (1, ["truncation-as-terminal", "autoreset-step-stored"])
    assert report.results == ()
    # These depend on how the processor rounds.
    counts = re.compile(r"[\d,]+ (steps|samples|times) *|to \de-\d+")
    shown, printed = (
        set(counts.sub("", text).splitlines())
        for text in (blocks(PAGES[0], "text")[0], str(report))
    )
    assert shown - printed == {"..."}
    assert 'class="missing"' in report.to_html()
    assert Report.from_json(report.to_json()) == report


def test_the_mended_script_passes_and_is_held_to_a_gamma_only_if_one_is_given(check):
    assert check(SCRIPT, "--mended")[0] == 0
    assert check(SCRIPT, "--mended", options="--gamma 0.999")[1].faults == ["over-discounting"]


def test_a_layer_as_wide_as_the_batch_is_long_is_read_exactly(check):
    small = "batch_size=32, policy_kwargs={'net_arch': {'pi': [32], 'qf': [32]}}"
    source = f"import sb3_contrib as c; c.CrossQ('MlpPolicy', 'Pendulum-v1', {small}).learn(10**6)"
    code, report = check("-c", source, options="--methods trace")
    assert (code, report.trace.exact) == (0, True)
    assert report.trace.gamma == pytest.approx(0.99, abs=1e-3)


def test_a_trainer_without_gradients_is_soon_given_up(check):
    source = "import sb3_contrib; sb3_contrib.ARS('MlpPolicy', 'CartPole-v1').learn(10**6)"
    code, report = check("-c", source, options="--methods trace")
    assert (code, report.trace.reason) == (3, "no PyTorch loss was differentiated")
    assert report.trace.steps < 5000


@pytest.mark.parametrize(
    "arguments",
    [
        ("PPO", "Acrobot-v1", "dict(n_steps=128)"),
        ("SAC", "Pendulum-v1", "dict(policy_kwargs=dict(net_arch=[32]))"),
        ("QRDQN", "CartPole-v1", "dict(policy_kwargs=dict(n_quantiles=20))"),
        ("TRPO", "Pendulum-v1", "dict(n_steps=128)"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_stable_baselines3_passes_and_its_files_go_elsewhere(check, tmp_path, arguments):
    (tmp_path / "train.py").write_text(SB3)
    (tmp_path / "best.pt").write_text("precious")
    code, report = check("train.py", *arguments, options="--methods trace")
    assert (code, report.trace.copies) == (0, 4), report
    assert report.trace.gamma == pytest.approx(0.99, abs=0.05)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["best.pt", "train.py"]
    assert (tmp_path / "best.pt").read_text() == "precious"


def test_a_recording_is_judged_to_the_same_report(check, capsys):
    _, report = check(SCRIPT, options="--record run.npz")
    assert main(["check", "--json", "run.npz"]) == 1
    assert Report.from_json(capsys.readouterr().out) == report


def test_a_timeout_is_no_verdict(check):
    source = """if True:
        import gymnasium, time, torch
        env, network = gymnasium.make("CartPole-v1"), torch.nn.Linear(4, 2)
        while True:
            network(torch.as_tensor(env.reset()[0]))
            env.step(0)
            time.sleep(0.1)
    """
    code, report = check("-c", source, options="--timeout 20")
    assert (code, report.faults) == (3, []), report
    assert "time" in report.trace.reason


def test_a_timeout_that_falls_while_the_recording_is_explained_keeps_it(check, monkeypatch):
    source = """if True:
        import json, os, sys, time, stable_baselines3
        model = stable_baselines3.A2C("MlpPolicy", "CartPole-v1")
        model.env.reset()
        (session,) = (own for name, own in sys.modules.items() if name.endswith(".trace.session"))
        deadline = json.loads(os.environ["SIMPLE_RL_CHECK"])["deadline"]
        explain = session.explain
        def slowly(recording):
            time.sleep(deadline + 2 - time.time())
            return explain(recording)
        session.explain, session.needs = slowly, lambda rule: [session.Need.EVIDENCE]
        model.learn(10**6)
    """
    monkeypatch.setattr(process, "_GRACE", 1.0)
    code, report = check("-c", source, options="--timeout 25")
    assert (code, report.faults) == (3, []), report
    assert "the time ran out" in report.trace.reason
    assert report.trace.rule["gamma"] == 0.99
