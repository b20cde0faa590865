"""The guard, on programs that use trackers, uv and PyTorch. Run them under .ci/loopback."""

import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.program.tracing import failure
from simple_rl_envs.cli import main
from support.guard import GUARDS, PLAYS, assert_ran, run_harmlessly, under, use_guard, write

TRACKS = """
    import os
    address = os.environ["TRACKER"]

    import comet_ml
    comet_ml.Experiment(api_key="key").log_metric("return", 1)
    comet_ml.start(api_key="key", online=True).log_metric("return", 1)

    import mlflow
    mlflow.log_metric("with no address", 1)
    mlflow.end_run()
    mlflow.set_tracking_uri(address)
    mlflow.set_experiment("ppo")
    with mlflow.start_run():
        mlflow.log_metric("return", 1)
        mlflow.log_artifact("train.py")
    mlflow.MlflowClient(address, address).create_registered_model("policy")

    import wandb
    wandb.login(key="k" * 40, host=address)
    wandb.init(project="ppo", mode="online", settings={"base_url": address})
    wandb.log({"return": 1})
    wandb.finish()
"""


@pytest.fixture(scope="module", autouse=True)
def _only_loopback():
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        pytest.skip("These start trackers, and so need .ci/loopback.")


@pytest.fixture
def disk(tmp_path, monkeypatch):
    for name in ("project/best.pt", "results/best.pt"):
        write(tmp_path / name, "precious")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path


@pytest.fixture(params=GUARDS)
def guard(request, disk, monkeypatch):
    use_guard(request.param, monkeypatch)


@pytest.fixture
def run(guard, disk):
    return partial(run_harmlessly, disk)


@pytest.fixture
def tracker(monkeypatch):
    """The requests that reach a mock of all three trackers."""
    requests = []

    class Refuses(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(403)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuses) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name in ("TRACKER", "COMET_URL_OVERRIDE", "WANDB_BASE_URL"):
            monkeypatch.setenv(name, address)
        yield requests
        server.shutdown()


def test_unchecked_each_tracker_does_reach_the_mock(disk, tracker, monkeypatch):
    monkeypatch.setenv("HOME", str(disk))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for source in (
        "import comet_ml; comet_ml.Experiment(api_key='key')",
        "import mlflow, os; mlflow.MlflowClient(os.environ['TRACKER']).create_experiment('ppo')",
        "import wandb; wandb.login(key='k' * 40, verify=True)",
    ):
        tracker.clear()
        subprocess.run([sys.executable, "-c", source], capture_output=True)
        assert tracker, source


def test_trackers_send_nothing_and_the_program_goes_on(run, tracker):
    assert_ran(run(TRACKS))
    assert tracker == []


@pytest.mark.parametrize("package", ["torch.utils.tensorboard", "tensorboardX"])
def test_tensorboard_keeps_the_first_values_of_every_tag_in_every_run(run, package):
    outcome = run(f"""
        from {package} import SummaryWriter
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
        for folder in ("first", "second"):
            with SummaryWriter(folder) as writer:
                for step in range(300):
                    writer.add_scalar("return", 1, step)
                writer.add_scalar("score", 2, 0)
            events = EventAccumulator(folder).Reload()
            assert [own.step for own in events.Scalars("return")] == list(range(100))
            assert [own.value for own in events.Scalars("score")] == [2]
    """)
    assert_ran(outcome)


def test_pytorch_saves_and_reloads(run):
    outcome = run("""
        import torch, safetensors.torch
        model = torch.nn.Linear(2, 2)
        torch.save(model.state_dict(), "best.pt")
        assert torch.load("best.pt", mmap=True)["bias"].equal(model.bias)
        safetensors.torch.save_file(model.state_dict(), "best.safetensors")
        assert safetensors.torch.load_file("best.safetensors")["bias"].equal(model.bias)
        torch.jit.save(torch.jit.script(model), "scripted.pt")
        torch.jit.trace(model, torch.zeros(2)).save("traced.pt")
        assert torch.jit.load("scripted.pt")(torch.zeros(2)).equal(model.bias)
    """)
    assert_ran(outcome)


@under("unguarded")
def test_even_with_no_kernel_guard_torch_save_overwrites_no_checkpoint(run, disk):
    outcome = run(f"import torch; torch.save([], {str(disk / 'results' / 'best.pt')!r})")
    assert "The check refused a write" in failure(outcome, 0)


def test_uv_starts_the_program_in_the_projects_environment(run, disk, monkeypatch):
    uv = str(Path(sys.executable).with_name("uv"))
    monkeypatch.setenv("UV_CACHE_DIR", str(disk / "cache"))
    write("pyproject.toml", '[project]\nname = "mine"\nversion = "1"\nrequires-python = ">=3.10"')
    subprocess.run([uv, "sync", "-q", "--offline", "--python", sys.executable], check=True)
    write(next(Path(".venv").glob("lib/*/site-packages")) / "only_here.py", "")
    assert_ran(run("import only_here", uv, "run", "train.py"))


def test_a_pytorch_program_that_the_trace_cannot_read_is_not_probed_unasked(disk, capsys):
    # It ends, since one that plays on may only be in a long warm-up.
    plays = PLAYS.replace("while True:", "for _ in range(1000):")
    write("train.py", "import torch; sgd = torch.optim.SGD([torch.zeros(1)])" + plays)
    main(["check", "--json", "--unguarded", "--", sys.executable, "train.py"])
    report = Report.from_json(capsys.readouterr().out)
    assert (report.status, report.results) == ("inconclusive", ())
    assert "--methods learn" in report.notes[0]
