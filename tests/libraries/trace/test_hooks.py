"""The trace leaves PyTorch as it found it, and keeps to its own thread."""

import contextlib
import copy
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import distributions
from torch.nn.modules import module
from torch.optim import optimizer

from simple_rl_envs.checks import check_trainer, trainer_tests
from support.trainers.common import Variations
from support.trainers.off_policy import COPIES, dqn
from support.trainers.on_policy import ppo
from support.trainers.tracing import traced

SLOW_COPY = "tau=1 period=150"


def state_of_torch():
    kinds = (distributions.Distribution, distributions.Categorical, distributions.Normal)
    return (
        torch.Tensor.backward,
        [dict(vars(kind)) for kind in kinds],
        len(module._global_forward_pre_hooks),
        len(optimizer._global_optimizer_pre_hooks) + len(optimizer._global_optimizer_post_hooks),
        torch.overrides._get_current_function_mode_stack(),
    )


def learns_a_line():
    layer, inputs = torch.nn.Linear(8, 1), torch.rand(32, 8)
    descent = torch.optim.Adam(layer.parameters(), 0.1)
    for _ in range(300):
        descent.zero_grad()
        (loss := (layer(inputs) - inputs[:, :1]).square().mean()).backward()
        descent.step()
    return loss.item() < 1e-3


@pytest.mark.parametrize("error", [None, ValueError, KeyboardInterrupt])
def test_every_hook_is_removed(error):
    def train(task):
        if error is None:
            return ppo(task, Variations(""))
        task.make_env().reset()
        assert state_of_torch() != before
        raise error

    before = state_of_torch()
    report = check_trainer(train, methods=["trace"])
    assert (report.passed, report.interrupted) == (error is None, error is KeyboardInterrupt)
    assert state_of_torch() == before
    assert learns_a_line()


def test_a_trainer_that_fails_while_a_target_network_is_awaited_leaves_no_hook():
    def train(task):
        def fail_in_the_pause(*arguments):
            assert torch.overrides._get_current_function_mode_stack(), "no mode is active"

        with optimizer.register_optimizer_step_pre_hook(fail_in_the_pause):
            return dqn(task, Variations(SLOW_COPY))

    before = state_of_torch()
    report = check_trainer(train, methods=["trace"])
    assert "no mode is active" in report.trace.reason, report
    assert state_of_torch() == before


@pytest.mark.parametrize("way", ["plain", "within a mode", "autograd.backward"])
def test_a_target_network_is_timed_whether_or_not_the_recorder_can_step_aside(way, monkeypatch):
    if way == "autograd.backward":
        monkeypatch.setattr(torch.Tensor, "backward", torch.autograd.backward)

    def train(task):
        with torch.device("cpu") if way == "within a mode" else contextlib.nullcontext():
            return dqn(task, Variations(SLOW_COPY))

    before = state_of_torch()
    report = check_trainer(train, methods=["trace"])
    assert report.passed, report
    assert (report.trace.rule["tau"], report.trace.rule["target_period"]) == (1, 150 * COPIES)
    assert state_of_torch() == before


def test_another_threads_trainer_learns_meanwhile():
    learned = []

    def train(task):
        task.make_env().reset()
        other = threading.Thread(target=lambda: learned.append(learns_a_line()))
        other.start()
        other.join()
        return ppo(task, Variations(""))

    assert check_trainer(train, methods=["trace"]).passed
    assert set(learned) == {True}


def test_two_traces_at_once_keep_apart():
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(traced, ["dqn: flags-merged", "ppo: clip-inverted"]))
    assert [report.faults for report in reports] == [["truncation-as-terminal"], ["clip-inverted"]]


def test_a_followed_tensor_can_be_copied_and_pickled():
    def train(task):
        observation = torch.as_tensor(task.make_env().reset()[0])
        hidden = torch.nn.Linear(8, 4)(observation).detach()
        assert torch.equal(pickle.loads(pickle.dumps(copy.deepcopy(hidden))), hidden)
        return ppo(task, Variations(""))

    assert check_trainer(train, methods=["trace"]).passed


def test_a_crash_on_the_marked_environment_is_not_seen_and_the_probes_run():
    def train(task):
        assert task.name != "Trace", "only one-hot observations"
        return lambda observation: 0

    report = check_trainer(train, methods=["trace", "learn"], probes=["Bandit"], budget=0.01)
    assert report.trace.status == "not seen"
    assert "AssertionError: only one-hot observations" in report.trace.reason
    assert report.results[0].trials


def test_pytorch_is_not_imported_for_a_trainer_that_does_without():
    code = """if True:
        import sys
        from simple_rl_envs.checks import check_trainer
        from simple_rl_envs.checks.trainer.baseline.learner import Learner
        print(check_trainer(Learner(), methods=["trace"]).status, "torch" in sys.modules)
    """
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.split() == ["inconclusive", "False"]


@pytest.mark.parametrize(
    ("allow", "outcome"), [([], pytest.fail), (["clip-inverted"], pytest.xfail)]
)
def test_the_trace_is_a_case_of_trainer_tests(allow, outcome):
    test = trainer_tests(lambda task: ppo(task, Variations("clip-inverted")), allow=allow)
    with pytest.raises(outcome.Exception, match="clip-inverted") as raised:
        test("Trace")
    assert raised.type is outcome.Exception
